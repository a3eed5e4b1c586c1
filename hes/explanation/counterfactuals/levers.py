"""What a search for counterfactuals may change, and what leads it. The same for every case."""

from collections import defaultdict
from collections.abc import Container

import numpy as np

from hes.arrays import Floats, Ints
from hes.cases.values import spellings_of
from hes.explanation.working.circuit import Circuit, Shares
from hes.explanation.working.dials import Dials
from hes.explanation.working.situation import Machine
from hes.language.conditions import Holds, Junction, Not

_RIVAL_SHARE = 0.2  # Silencing the rule of another class helps less than firing one's own.


class Levers:
    """The inputs that may be changed to move one output, and which way each test pulls."""

    def __init__(self, machine: Machine, dials: Dials, output: str, needs: Container[str]) -> None:
        """`needs` are the names that the output rests on, in the rules or in the network."""
        self.machine, self.dials, self.output = machine, dials, output
        base, used = machine.base, machine.rules.names_of(machine.rules.below([output]))
        self.inputs = [name for name in dials.free if name in used]
        # An input with an ONLY IF may have to be struck out, whatever the output.
        self.movable = [name for name in dials.free if name in needs or base.inputs[name].only_if]
        # Each input with an ONLY IF: its row, its condition's row, and its ELSE value.
        self.conditional = [
            (row, machine.rules.program.row(only.condition), spellings_of(base)[name].bounds(only.otherwise)[0])
            for row, (name, each) in enumerate(base.inputs.items())
            if (only := each.only_if)
        ]
        self._pulls: dict[int, tuple[Ints, Floats]] = {}

    def pull(self, target: int) -> tuple[Ints, Floats]:
        """The tests' rows, and how much each helps a class. This leads across the flat stretches of a long AND."""
        if target not in self._pulls:
            circuit = self.machine.rules
            seeds: dict[int, float] = defaultdict(float)
            for voter in (*circuit.voters[self.output], *circuit.deciders[self.output]):
                if voter.node is not None:
                    size = voter.conclusion.weight * (1.0 if voter.choice == target else -_RIVAL_SHARE)
                    seeds[voter.node] += -size if voter.conclusion.against else size
            amounts = circuit.spread(seeds, lambda node: _signed_shares(circuit, node))
            tests = [node for node in amounts if not isinstance(circuit.graph.parts[node], Holds | Junction | Not)]
            self._pulls[target] = circuit.rows[tests], np.array([amounts[node] for node in tests])
        return self._pulls[target]


def _signed_shares(circuit: Circuit, node: int) -> Shares:
    part = circuit.graph.parts[node]
    if isinstance(part, Not):
        return [(circuit.graph.operands[node][0], -1.0)]
    return circuit.evenly(node) if isinstance(part, Holds | Junction) else []
