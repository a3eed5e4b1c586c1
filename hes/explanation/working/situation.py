"""The engine's working on a case, arranged by the nodes of the AND/OR graph."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.cases.cases import Cases
from hes.engine.answers import Answers, score_bounds
from hes.engine.columns import VERDICTS
from hes.engine.decisive import fires
from hes.engine.estimates import Estimates
from hes.engine.graph import Given, Link, Part, Reading, Tally
from hes.engine.program import Program
from hes.engine.step import Sheet
from hes.explanation.working.exclusions import Exclusions
from hes.language.tree import Conclusion, Rule
from hes.network.network import Hybrid

Shares = list[tuple[int, float]]  # Some operands of a node, each with its share of what the node passes down.


class Voter(NamedTuple):
    """A rule or default that speaks on a class, or on a term of a numeric output."""

    rule: Rule | None
    conclusion: Conclusion
    choice: int  # The position of the class or term.
    node: int | None  # The rule's condition in the graph.


class Circuit:
    """A program, with what it takes to walk its graph from the outputs down. Rules and network each have one."""

    def __init__(self, program: Program) -> None:
        self.program, self.graph, self.base = program, program.graph, program.base
        self.rows = np.array([program.row(part) for part in self.graph.parts], dtype=np.intp)
        self.downward = [node for layer in reversed(self.graph.layers()) for node in layer]
        self.voters = {name: self._voters(Tally(name), self.graph.votes[name], 0) for name in self.base.outputs}
        self.deciders = {name: self._voters(Reading(name), self.graph.decisive[name], 1) for name in self.base.outputs}
        for default in self.base.defaults:
            self.voters[default.conclusion.name].append(self._voter(None, default.conclusion, None))

    def spread(self, seeds: Mapping[int, float], shares: Callable[[int], Shares]) -> dict[int, float]:
        """Pass amounts down the graph, visiting each node once. The result holds every node that is reached."""
        amounts = dict(seeds)
        for node in self.downward if seeds else ():
            if node in amounts:
                for operand, share in shares(node):
                    amounts[operand] = amounts.get(operand, 0.0) + amounts[node] * share
        return amounts

    def evenly(self, node: int) -> Shares:
        operands = self.graph.operands[node]
        return [(operand, 1 / len(operands)) for operand in operands]

    def inputs_among(self, amounts: Mapping[int, float]) -> dict[str, float]:
        parts = self.graph.parts
        return {part.name: amount for node, amount in amounts.items() if isinstance(part := parts[node], Given)}

    def _voters(self, part: Part, links: list[Link], skipped: int) -> list[Voter]:
        nodes = self.graph.operands[self.graph.nodes[part]][skipped : skipped + len(links)]
        return [self._voter(link.rule, link.conclusion, node) for link, node in zip(links, nodes, strict=True)]

    def _voter(self, rule: Rule | None, conclusion: Conclusion, node: int | None) -> Voter:
        return Voter(rule, conclusion, self.base.outputs[conclusion.name].members.index(conclusion.value), node)


class Working:
    """The bounds of every node of one circuit, in one case."""

    def __init__(self, circuit: Circuit, sheet: Sheet) -> None:
        self.circuit, self.sheet = circuit, sheet
        self.low: list[float] = sheet.table[circuit.rows, 0, 0].tolist()
        self.high: list[float] = sheet.table[circuit.rows, -1, 0].tolist()

    def bounds(self, part: Part) -> tuple[float, float]:
        node = self.circuit.graph.nodes[part]
        return self.low[node], self.high[node]

    def degree(self, voter: Voter) -> float:
        return 1.0 if voter.node is None else self.low[voter.node]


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
        self.base, self._network = hybrid.rules, hybrid.network
        self.rules = Circuit(hybrid.program)
        self.network = Circuit(hybrid.network.program) if hybrid.network else None
        self.circuits = [self.rules, self.network] if self.network else [self.rules]
        self.positions = {name: position for position, name in enumerate(self.base.inputs)}
        self.size = sum(len(circuit.rows) for circuit in self.circuits)

    @cached_property
    def _exclusions(self) -> dict[str, Exclusions]:
        assert self.network
        return {name: Exclusions(self.network.program, name) for name, each in self.base.outputs.items() if each.values}

    def run(self, cases: Cases) -> Run:
        sheet = self.rules.program.trace(cases)
        if self._network is None:
            return Run(cases, sheet, None, sheet.answers, {})
        units = self._network.trace(cases, sheet.answers)
        answers = {name: each.checked_by(units.scores(name)) for name, each in sheet.answers.items()}
        return Run(cases, sheet, units, answers, self._exclusions)

    def variants(self, case: Cases, values: Floats) -> Iterator[Run]:
        """Run the case with each column of `values` in place of its own."""
        highs = None if case.highs is None else np.where(values == case.values, case.highs, values)
        unasked = None if case.unasked is None else case.unasked & np.isnan(values)
        for _, block in self.rules.program.blocks(Cases(case.inputs, values, highs, unasked=unasked)):
            yield self.run(block)


class Situation:
    """One case, worked through."""

    def __init__(self, machine: Machine, case: Cases) -> None:
        self.machine, self.base, self.case = machine, machine.base, case
        self.run = machine.run(case)
        self.rules = Working(machine.rules, self.run.rules)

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
