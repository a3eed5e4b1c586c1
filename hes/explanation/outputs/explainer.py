"""What explaining an output takes, whether it has classes or is a number."""

from functools import cached_property

from hes.explanation.counterfactuals.levers import Levers
from hes.explanation.outputs.chain_plan import ChainPlan
from hes.explanation.structure import Finding, OutputExplanation
from hes.explanation.working.dials import Dials
from hes.explanation.working.situation import Machine, Situation
from hes.language.conditions import IsUnknown


class OutputExplainer:
    """It is worked out once for all cases."""

    def __init__(self, machine: Machine, dials: Dials, name: str) -> None:
        self.name, self._machine, self.dials = name, machine, dials
        self.plan = ChainPlan(machine.rules, name)
        below = [(circuit, circuit.below([name])) for circuit in machine.circuits]
        self.needs = set().union(*(circuit.names_of(nodes) for circuit, nodes in below))
        parts = (circuit.graph.parts[node] for circuit, nodes in below for node in nodes)
        self.tested_for_absence = {part.name for part in parts if isinstance(part, IsUnknown)}

    @cached_property
    def own_machine(self) -> Machine:
        """For trying variants of a case."""
        return self._machine.part_for(self.name)

    @cached_property
    def levers(self) -> Levers:
        return Levers(self.own_machine, self.dials, self.name, self.needs)

    def explain(
        self, situation: Situation, found: dict[str, Finding], rival: int | None, *, search: bool
    ) -> OutputExplanation:
        """`rival` is the class or term to ask "why not?" about. Without `search` no changes to the case are tried."""
        raise NotImplementedError
