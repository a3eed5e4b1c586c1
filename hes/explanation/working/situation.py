"""Rules and network side by side: ready for any case, run on a block of cases, and worked through for one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import Answers, fires, score_bounds
from hes.engine.cases import Cases
from hes.engine.columns import VERDICTS
from hes.engine.estimates import Estimates
from hes.engine.step import Sheet
from hes.explanation.working.circuit import Circuit, Working
from hes.explanation.working.excerpt import excerpt
from hes.explanation.working.exclusions import Exclusions
from hes.network.network import Hybrid

_SMALL_PART = 1 / 8  # Of a base's nodes. An output that needs no more is worth a program of its own.
_MANY_OUTPUTS = 10
_MOST_REMEMBERED = 8


@dataclass(frozen=True, eq=False)
class Run:
    """A block of cases, through the rules and the network. Tables have a row for each class."""

    cases: Cases
    rules: Sheet
    network: Sheet | None
    answers: Mapping[str, Answers]
    exclusions: Mapping[str, Exclusions]  # The network's.

    def estimates(self, output: str, *, network: bool = False) -> Estimates:
        """Those of a numeric output."""
        estimates = (self.network.answers if network and self.network else self.answers)[output]
        assert isinstance(estimates, Estimates)
        return estimates

    def standing(self, output: str) -> tuple[Flags, Flags]:
        """The classes that no decisive rule can rule out, and those that none has ruled out for certain."""
        if standing := self.rules.standings.get(output):
            return standing.safe, standing.possible
        every = np.ones(self.answers[output].scores.shape, dtype=bool)
        return every, every

    def reach(self, output: str, *, network: bool = False) -> tuple[Floats, Floats]:
        """The lowest and highest that each score could become."""
        return score_bounds((self.network if network and self.network else self.rules).votes[output])

    def network_leads(self, output: str) -> Floats:
        """The most by which the network could yet put one class above another: (class, other class, case)."""
        lowest, highest = self.reach(output, network=True)
        return highest[:, None] - lowest - self.exclusions[output].excess(self.cases)


class Machine:
    """A hybrid, ready to be looked into."""

    def __init__(self, hybrid: Hybrid) -> None:
        self.base, self._hybrid, self._network = hybrid.rules, hybrid, hybrid.network
        self.rules = Circuit(hybrid.program)
        self.network = Circuit(hybrid.network.program) if hybrid.network else None
        self.circuits = [self.rules, self.network] if self.network else [self.rules]
        self.positions = {name: position for position, name in enumerate(self.base.inputs)}
        self.size = sum(len(circuit.rows) for circuit in self.circuits)

    @cached_property
    def _exclusions(self) -> dict[str, Exclusions]:
        assert self.network
        return {name: Exclusions(self.network.program, name) for name, each in self.base.outputs.items() if each.values}

    def part_for(self, output: str) -> "Machine":
        """A machine that answers this output alike, without working out much else. It has all the inputs."""
        starts = {output, *(name for name, each in self.base.inputs.items() if each.only_if)}
        while True:  # Rules and network may test different outputs.
            nodes = [circuit.below(starts) for circuit in self.circuits]
            names = set().union(*map(Circuit.names_of, self.circuits, nodes))
            if not (tested := (names & self.base.outputs.keys()) - starts):
                break
            starts |= tested
        return Machine(excerpt(self._hybrid, names)) if sum(map(len, nodes)) < _SMALL_PART * self.size else self

    def run(self, cases: Cases) -> Run:
        sheet = self.rules.program.trace(cases)
        if self._network is None:
            return Run(cases, sheet, None, sheet.answers, {})
        units = self._network.trace(cases, sheet.answers)
        answers = {name: each.checked_by(units.scores(name)) for name, each in sheet.answers.items()}
        return Run(cases, sheet, units, answers, self._exclusions)


class Situation:
    """One case, worked through."""

    def __init__(self, machine: Machine, case: Cases) -> None:
        self.machine, self.base, self.case = machine, machine.base, case
        self.run = machine.run(case)
        self.rules = Working(machine.rules, self.run.rules)
        self._remembered: dict[bytes, list[Run]] = {}

    def on(self, machine: Machine) -> "Situation":
        """The same case, on the machine for a part of the base."""
        return self if machine is self.machine else Situation(machine, self.case)

    def variants(self, values: Floats) -> Iterable[Run]:
        """Run the case with each column of `values` in place of its own.

        Outputs that rest on each other try the same variants, so the latest are remembered where there are many.
        """
        if len(self.base.outputs) < _MANY_OUTPUTS:
            return self._runs(values)
        key = values.tobytes()  # Taken out and put back, so that the first is the one longest unused.
        self._remembered[key] = self._remembered.pop(key, []) or list(self._runs(values))
        if len(self._remembered) > _MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        return self._remembered[key]

    def _runs(self, values: Floats) -> Iterator[Run]:
        case = self.case
        highs = None if case.highs is None else np.where(values == case.values, case.highs, values)
        unasked = None if case.unasked is None else case.unasked & np.isnan(values)
        for _, block in self.machine.rules.program.blocks(Cases(case.inputs, values, highs, unasked=unasked)):
            yield self.machine.run(block)

    @cached_property
    def network(self) -> Working | None:
        circuit, sheet = self.machine.network, self.run.network
        return Working(circuit, sheet) if circuit and sheet else None

    def verdict(self, output: str) -> str:
        return VERDICTS[int(self.run.answers[output].verdict[0])]

    def is_unasked(self, name: str) -> bool:
        return self.case.unasked is not None and bool(self.case.unasked[self.machine.positions[name], 0])

    def applies(self, name: str) -> bool | None:
        """Whether an input's `ONLY IF` holds, or None while that is open."""
        only_if = self.base.inputs[name].only_if
        if only_if is None:
            return True
        surely, maybe = fires(np.array(self.rules.bounds(only_if.condition)))
        return bool(surely) if surely == maybe else None
