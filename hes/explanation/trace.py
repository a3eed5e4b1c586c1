"""Rules and network side by side: ready for any case, run on a block of cases, and worked through for one."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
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
from hes.language.conditions import Condition, Fact, Holds, Not, OneOf
from hes.language.meaning import only_about
from hes.language.tree import Conclusion, Input, Rule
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
    """A program, with what it takes to walk its graph from the outputs down. Rules and network each have one."""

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
    """The bounds of every node of the rules, or of the network, in one case."""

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


class ExclusiveVotes:
    """The votes on one output of an additive base that exclude each other, such as those on the values of a category.

    Plain bounds let them all fire at once. A network has many, and would seem open long after its answer is certain.
    """

    def __init__(self, program: Program, output: str) -> None:
        base, classes = program.base, program.base.outputs[output].values
        votes: dict[str, list[tuple[Condition, Conclusion]]] = {}
        for link in program.graph.votes[output] if base.logic == "additive" else ():
            if link.rule and (name := _only_input(link.rule.condition)) and not base.inputs[name].only_if:
                votes.setdefault(name, []).append((link.rule.condition, link.conclusion))
        votes = {name: each for name, each in votes.items() if len(each) > 1}
        self._rows = [row for row, name in enumerate(base.inputs) if name in votes]
        self._excess = np.zeros((len(classes), len(classes), len(votes)))
        if votes:
            table = program.trace(_every_value(list(base.inputs.values()), votes)).table
            for at, name in enumerate(name for name in base.inputs if name in votes):
                degrees = table[[program.row(condition) for condition, _ in votes[name]], 0]
                self._excess[..., at] = _excess(classes, [conclusion for _, conclusion in votes[name]], degrees)

    def excess(self, cases: Cases) -> Floats:
        """By how much plain bounds overstate the lead that one class could get over another: (class, class, case)."""
        return self._excess @ np.isnan(cases.values[self._rows])


def _only_input(condition: Condition) -> str | None:
    test = condition.operand if isinstance(condition, Not) else condition
    return test.name if isinstance(test, Fact | OneOf) else None


def _every_value(inputs: Sequence[Input], wanted: Container[str]) -> Cases:
    """Cases that take each wanted input through all its values. A fact's votes are extreme at no and at yes."""
    counts = [(len(each.values) + each.allows_others or 2) if each.name in wanted else np.nan for each in inputs]
    lasts = np.array(counts) - 1
    return Cases(tuple(each.name for each in inputs), np.minimum(lasts[:, None], np.arange(np.nanmax(lasts) + 1)))


def _excess(classes: Sequence[str], conclusions: Sequence[Conclusion], degrees: Floats) -> Floats:
    """`degrees` is shaped (vote, value). The input may also stay unknown, and then none of them fires."""
    weights = np.array([[each.weight * (each.value == value) for each in conclusions] for value in classes])
    against = np.array([each.against for each in conclusions])
    plain = (weights @ ~against)[:, None] + weights @ against
    scores = (weights * np.where(against, -1, 1)) @ degrees
    excess: Floats = plain - (scores[:, None] - scores).max(axis=2, initial=0)
    return excess * (1 - np.eye(len(classes)))


@dataclass(frozen=True, eq=False)
class BatchTrace:
    """A block of cases, through the rules and the network. Tables have a row for each class."""

    cases: Cases
    rules: Activations
    network: Activations | None
    answers: Mapping[str, Answers]
    exclusions: Mapping[str, ExclusiveVotes]  # The network's.

    def estimates(self, output: str) -> Estimates:
        """Those of a numeric output."""
        estimates = self.answers[output]
        assert isinstance(estimates, Estimates)
        return estimates

    def eligible(self, output: str) -> tuple[Flags, Flags]:
        """The classes that no decisive rule can rule out, and those that none has ruled out for certain."""
        if eligibility := self.rules.eligibility.get(output):
            return eligibility.safe, eligibility.possible
        every = np.ones(self.answers[output].scores.shape, dtype=bool)
        return every, every

    def score_bounds(self, output: str, *, network: bool = False) -> tuple[Floats, Floats]:
        """The lowest and highest that each score could become."""
        return score_bounds((self.network if network and self.network else self.rules).votes[output])

    def network_leads(self, output: str) -> Floats:
        """The most by which the network could yet put one class above another: (class, other class, case)."""
        lowest, highest = self.score_bounds(output, network=True)
        return highest[:, None] - lowest - self.exclusions[output].excess(self.cases)


class ModelPair:
    """The rules and their network, indexed so that a case can be traced through both."""

    def __init__(self, hybrid: Hybrid) -> None:
        self.base, self._network = hybrid.rules, hybrid.network
        self.rules = GraphIndex(hybrid.program)
        self.network = GraphIndex(hybrid.network.program) if hybrid.network else None
        self.indexes = [self.rules, self.network] if self.network else [self.rules]
        self.positions = {name: position for position, name in enumerate(self.base.inputs)}
        self.size = sum(len(index.rows) for index in self.indexes)

    @cached_property
    def _exclusions(self) -> dict[str, ExclusiveVotes]:
        assert self.network
        return {
            name: ExclusiveVotes(self.network.program, name) for name, each in self.base.outputs.items() if each.values
        }

    def part_for(self, output: str) -> "ModelPair":
        """A smaller pair that answers this output alike, without working out much else. It has all the inputs."""
        starts = {output, *(name for name, each in self.base.inputs.items() if each.only_if)}
        while True:  # Rules and network may test different outputs.
            nodes = [index.graph.nodes_behind(starts) for index in self.indexes]
            names = set().union(*map(GraphIndex.names_of, self.indexes, nodes))
            if not (tested := (names & self.base.outputs.keys()) - starts):
                break
            starts |= tested
        if sum(map(len, nodes)) >= _SMALL_PART * self.size:
            return self
        network = self._network and Network(only_about(self._network.wiring, names))
        return ModelPair(Hybrid(only_about(self.base, names), network))

    def run(self, cases: Cases) -> BatchTrace:
        activations = self.rules.program.trace(cases)
        if self._network is None:
            return BatchTrace(cases, activations, None, activations.answers, {})
        units = self._network.trace(cases, activations.answers)
        answers = {name: each.checked_by(units.scores(name)) for name, each in activations.answers.items()}
        return BatchTrace(cases, activations, units, answers, self._exclusions)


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
    def network(self) -> ModelTrace | None:
        index, activations = self.models.network, self.run.network
        return ModelTrace(index, activations) if index and activations else None

    @cached_property
    def probability_bounds(self) -> dict[str, tuple[Floats, Floats]]:
        return bound_probabilities(self.models.rules.program, self.case, self.run.answers)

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
