"""The rules beside their network: ready for any case, run on a block of cases, and worked through for one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import VERDICTS, Answers, Estimates, fires, score_bounds
from hes.engine.cases import Cases
from hes.engine.graph import Aggregation, Computed, Given, Part, RuleLink
from hes.engine.probabilities import bound_probabilities
from hes.engine.program import Program
from hes.engine.step import Activations
from hes.language.conditions import Holds
from hes.language.meaning import only_about
from hes.language.tree import Conclusion, Rule
from hes.network.network import Hybrid, Network

Shares = list[tuple[int, float]]  # Some operands of a node, each with its share of what the node passes down.
_SMALL_PART = 1 / 8  # Of a base's nodes. An output that needs no more is worth a program of its own.
_MANY_OUTPUTS = 10
_MOST_REMEMBERED = 8


class Voter(NamedTuple):
    """A rule or default that speaks on a class, or on a term of a numeric output."""

    rule: Rule | None
    conclusion: Conclusion
    choice: int  # The position of the class or term.
    node: int | None  # The rule's condition in the graph.


class GraphIndex:
    """A program, with what it takes to walk its graph from the outputs down."""

    def __init__(self, program: Program) -> None:
        self.program, self.graph, self.base = program, program.graph, program.base
        self.rows = np.array([program.row(part) for part in self.graph.parts], dtype=np.intp)
        self.downward = [node for layer in reversed(self.graph.layers()) for node in layer]
        self.voters = {name: self._voters(Aggregation(name), self.graph.votes[name], 0) for name in self.base.outputs}
        self.deciders = {name: self._voters(Computed(name), self.graph.decisive[name], 1) for name in self.base.outputs}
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

    def names_of(self, nodes: Iterable[int]) -> set[str]:
        """The inputs, derived numbers, concepts and outputs among them."""
        parts = (self.graph.parts[node] for node in nodes)
        return {part.name for part in parts if isinstance(part, Given | Computed | Holds)}

    def evenly(self, node: int) -> Shares:
        operands = self.graph.operands[node]
        return [(operand, 1 / len(operands)) for operand in operands]

    def inputs_among(self, amounts: Mapping[int, float]) -> dict[str, float]:
        parts = self.graph.parts
        return {part.name: amount for node, amount in amounts.items() if isinstance(part := parts[node], Given)}

    def _voters(self, part: Part, links: list[RuleLink], skipped: int) -> list[Voter]:
        """Their conditions are the part's operands, after so many others."""
        nodes = self.graph.operands[self.graph.nodes[part]][skipped : skipped + len(links)]
        return [self._voter(link.rule, link.conclusion, node) for link, node in zip(links, nodes, strict=True)]

    def _voter(self, rule: Rule | None, conclusion: Conclusion, node: int | None) -> Voter:
        return Voter(rule, conclusion, self.base.outputs[conclusion.name].members.index(conclusion.value), node)


class ModelTrace:
    """The bounds of every node of the rules in one case."""

    def __init__(self, index: GraphIndex, activations: Activations) -> None:
        self.index, self.activations = index, activations
        self.low: list[float] = activations.table[index.rows, 0, 0].tolist()
        self.high: list[float] = activations.table[index.rows, -1, 0].tolist()

    def bounds(self, part: Part) -> tuple[float, float]:
        node = self.index.graph.nodes[part]
        return self.low[node], self.high[node]

    def degree(self, voter: Voter) -> float:
        return 1.0 if voter.node is None else self.low[voter.node]

    def contributions(self, output: str) -> list[float]:
        """What each voter adds to its class's score."""
        voters = self.index.voters[output]
        sizes = [voter.conclusion.weight * self.degree(voter) for voter in voters]
        if self.index.base.logic == "minmax":
            strongest: dict[tuple[int, bool], int] = {}
            for position in sorted(range(len(sizes)), key=lambda at: -sizes[at]):
                strongest.setdefault((voters[position].choice, voters[position].conclusion.against), position)
            counted = set(strongest.values())
            sizes = [size if position in counted else 0.0 for position, size in enumerate(sizes)]
        return [-size if voter.conclusion.against else size for voter, size in zip(voters, sizes, strict=True)]


@dataclass(frozen=True, eq=False)
class BatchTrace:
    """A block of cases, through the rules and the network. Tables have a row for each class."""

    cases: Cases
    rules: Activations
    hybrid: Hybrid

    @cached_property
    def answers(self) -> Mapping[str, Answers]:
        """With the network's. It is not run for those who need only the rules' own."""
        return self.hybrid.judge(self.cases, self.rules.answers)

    def estimates(self, output: str) -> Estimates:
        """Those of a numeric output."""
        estimates = self.rules.answers[output]
        assert isinstance(estimates, Estimates)
        return estimates

    def eligible(self, output: str) -> tuple[Flags, Flags]:
        """The classes that no decisive rule can rule out, and those that none has ruled out for certain."""
        if eligibility := self.rules.eligibility.get(output):
            return eligibility.safe, eligibility.possible
        every = np.ones(self.rules.answers[output].scores.shape, dtype=bool)
        return every, every

    def score_bounds(self, output: str) -> tuple[Floats, Floats]:
        """The lowest and highest that each of the rules' scores could become."""
        return score_bounds(self.rules.votes[output])


class ModelPair:
    """The rules, indexed so that a case can be traced through them, and their network, which only answers."""

    def __init__(self, hybrid: Hybrid) -> None:
        self.hybrid, self.base, self.rules = hybrid, hybrid.rules, GraphIndex(hybrid.program)
        self.networks = hybrid.network.outputs if hybrid.network else {}
        self.positions = {name: position for position, name in enumerate(self.base.inputs)}
        self.size = len(self.rules.rows) + sum(len(each.program.graph.parts) for each in self.networks.values())

    def needs(self, output: str) -> set[str]:
        """The names that an output rests on, in the rules or in its network."""
        read = self.networks[output].reads if output in self.networks else set()
        tested = {output, *(read & self.base.outputs.keys())}
        return self.rules.names_of(self.rules.graph.nodes_behind(tested)) | read

    def part_for(self, output: str) -> "ModelPair":
        """A smaller pair that answers this output alike, without working out much else. It has all the inputs."""
        conditional = [name for name, each in self.base.inputs.items() if each.only_if]
        own = {output: self.networks[output]} if output in self.networks else {}
        tested = own[output].program.tested_outputs if own else ()
        nodes = self.rules.graph.nodes_behind({output, *conditional, *tested})
        promise = {name: error for name, error in self.hybrid.max_errors.items() if name == output}
        part = Hybrid(self.base, Network(own) if own else None, max_errors=promise)
        if len(nodes) < _SMALL_PART * len(self.rules.rows):
            return ModelPair(replace(part, rules=only_about(self.base, self.rules.names_of(nodes))))
        if len(own) == len(self.networks):
            return self
        pair = copy(self)
        pair.hybrid, pair.networks = part, own
        return pair

    def run(self, cases: Cases) -> BatchTrace:
        return BatchTrace(cases, self.rules.program.trace(cases), self.hybrid)


class CaseTrace:
    """One case, through the rules and the network."""

    def __init__(self, models: ModelPair, case: Cases) -> None:
        self.models, self.base, self.case = models, models.base, case
        self.run = models.run(case)
        self.rules = ModelTrace(models.rules, self.run.rules)
        self._remembered: dict[bytes, list[BatchTrace]] = {}

    def on(self, models: ModelPair) -> "CaseTrace":
        """The same case, on the models for a part of the base."""
        return self if models is self.models else CaseTrace(models, self.case)

    def variants(self, values: Floats) -> Iterable[BatchTrace]:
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

    def _runs(self, values: Floats) -> Iterator[BatchTrace]:
        case = self.case
        highs = None if case.highs is None else np.where(values == case.values, case.highs, values)
        unasked = None if case.unasked is None else case.unasked & np.isnan(values)
        for _, block in self.models.rules.program.blocks(Cases(case.inputs, values, highs, unasked=unasked)):
            yield self.models.run(block)

    @cached_property
    def probability_bounds(self) -> dict[str, tuple[Floats, Floats]]:
        return bound_probabilities(self.models.rules.program, self.case, self.run.rules.answers)

    def verdict(self, output: str) -> str:
        return VERDICTS[int(self.run.answers[output].verdict[0])]

    def is_unasked(self, name: str) -> bool:
        return self.case.unasked is not None and bool(self.case.unasked[self.models.positions[name], 0])

    def applies(self, name: str) -> bool | None:
        """Whether an input's `ONLY IF` holds, or None while that is open."""
        only_if = self.base.inputs[name].only_if
        if only_if is None:
            return True
        surely, maybe = fires(np.array(self.rules.bounds(only_if.condition)))
        return bool(surely) if surely == maybe else None
