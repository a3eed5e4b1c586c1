"""One output's rules while they are being edited, and the degrees of their conditions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import networkx as nx
import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Floats
from hes.engine.operators import chosen_operator
from hes.engine.program import Program
from hes.evaluation.changes import pool_votes
from hes.fitting.editable import EditableParts
from hes.language.conditions import Condition, Holds, Junction, Not, OneOf, count_needed, leaves, names_in
from hes.language.meaning import needed_by
from hes.language.tree import RuleBase
from hes.refinement.teacher import DistillationSet

_MOST_KEPT = 2**24  # Cells of degrees that are remembered.
_NOT = 0  # In a recipe, in the place of a count.


class DraftVote(NamedTuple):
    rule: str | None  # None for a default.
    value: int
    against: bool = False


@dataclass(frozen=True, eq=False)
class RuleDraft:
    conditions: Mapping[str, Condition]  # Of the rules for the output and for its open concepts, by name.
    weights: Mapping[DraftVote, float]  # In logits. Under additive logic a weight may turn negative.
    scale: float  # Logits for a weight of 1.

    def reworded(self, changes: Mapping[str, Condition | None]) -> "RuleDraft":
        """None removes a rule, and its votes with it."""
        conditions = {name: each for name, each in {**self.conditions, **changes}.items() if each}
        weights = {vote: w for vote, w in self.weights.items() if vote.rule is None or vote.rule in conditions}
        return RuleDraft(conditions, weights, self.scale)


@dataclass(frozen=True, eq=False)
class Edit:
    """A change to a draft, with the change in logits that it is expected to make: `direction` times `shift`."""

    direction: Floats  # By class.
    shift: Floats  # By case.
    conditions: Mapping[str, Condition | None] = field(default_factory=dict)  # None removes a rule.
    added: DraftVote | None = None
    removed: DraftVote | None = None
    voters: tuple[str, ...] = ()  # The rules whose degrees it changes.

    @property
    def rules(self) -> set[str | None]:
        """Those whose condition or votes it changes."""
        return {*self.conditions, *(vote.rule for vote in (self.added, self.removed) if vote)}

    @property
    def only_rewords(self) -> bool:
        return not self.removed and all(self.conditions.values())

    @property
    def removes_its_voter(self) -> bool:
        """Whether it changes the degrees of just one voting rule, by removing that."""
        return len(self.voters) == 1 and self.voters[0] in self.conditions and not self.conditions[self.voters[0]]


_Recipe = tuple[int, tuple[int, ...], tuple[float, ...]]  # At least so many of these nodes, with weights for a concept.
Feeders = dict[str, list[tuple[str, float]]]  # For each open concept, its rules and their weights.


class Degrees:
    """Each distinct condition is a numbered node. The engine works out the leaves, and the others follow a recipe."""

    def __init__(
        self, base: RuleBase, editable: EditableParts, examples: DistillationSet, tests: list[Condition]
    ) -> None:
        self.logic, self._base, self._size = base.logic, base, len(examples.cases)
        self.feeders = _open_concepts(base, editable, examples.output)
        rules = _rules_in_play(base, editable, examples.output, self.feeders)
        given = _given_leaves([*rules.values(), *tests], self.feeders)
        fixed_votes = _pool_fixed_votes(base, editable, examples)
        pooled_rules = {str(vote.rule): Holds(str(vote.rule)) for vote in fixed_votes}  # Each has a made-up leaf.
        self.fixed_votes = list(fixed_votes)
        self.conditions: dict[str, Condition] = {**rules, **pooled_rules}  # As the expert wrote them.
        self._leaves = np.concatenate(
            [Program(base, watched=given).bounds(examples.cases, given), *fixed_votes.values()]
        )
        self._leaf_nodes = {leaf: node for node, leaf in enumerate([*given, *pooled_rules.values()])}
        self._numbers: dict[_Recipe, int] = {}
        self._recipes: list[_Recipe] = []
        self._settled: dict[int, tuple[int, Condition]] = {}  # By identity, for conditions with no open concept.
        self._known: dict[tuple[int, bool], Floats] = {}

    def can_work_out(self, condition: Condition) -> bool:
        return all(self._is_known(leaf) for leaf in leaves(condition))

    def _is_known(self, leaf: Condition) -> bool:
        if isinstance(leaf, OneOf):
            return all(OneOf(leaf.name, (value,)) in self._leaf_nodes for value in leaf.values)
        return isinstance(leaf, Holds) or leaf in self._leaf_nodes

    def nodes(self, conditions: Mapping[str, Condition], wanted: list[Condition]) -> list[int]:
        """A number for each wanted condition, the same for the same degrees, given the rules of the concepts."""
        concepts: dict[str, int] = {}
        return [self._node(part, conditions, concepts) for part in wanted]

    def _node(self, part: Condition, conditions: Mapping[str, Condition], concepts: dict[str, int]) -> int:
        """`concepts` gathers the nodes of open concepts, which hold only for these `conditions`."""
        if settled := self._settled.get(id(part)):
            return settled[0]
        if isinstance(part, Holds) and part.name in self.feeders:
            if part.name not in concepts:
                concepts[part.name] = self._concept_node(part.name, conditions, concepts)
            return concepts[part.name]
        operands: tuple[Condition, ...] = ()
        if isinstance(part, (Junction, Not)):
            count, operands = (_NOT, (part.operand,)) if isinstance(part, Not) else (count_needed(part), part.operands)
            node = self._number(count, tuple([self._node(each, conditions, concepts) for each in operands]))
        elif isinstance(part, OneOf) and part not in self._leaf_nodes:
            node = self._number(1, tuple(self._leaf_nodes[OneOf(part.name, (value,))] for value in part.values))
        else:
            node = self._leaf_nodes[part]
        if all(id(each) in self._settled for each in operands):
            self._settled[id(part)] = node, part
        return node

    def _concept_node(self, name: str, conditions: Mapping[str, Condition], concepts: dict[str, int]) -> int:
        links = [(conditions[rule], weight) for rule, weight in self.feeders[name] if rule in conditions]
        operands = tuple(self._node(condition, conditions, concepts) for condition, _ in links)
        return self._number(1, operands, tuple(weight for _, weight in links))

    def of(self, node: int, upper: bool = False) -> Floats:
        """The lower bound, which is what a vote counts, or else the upper."""
        if node < len(self._leaves):
            leaf: Floats = self._leaves[node, int(upper)]
            return leaf
        if (known := self._known.get((node, upper))) is not None:
            return known
        degrees = self._worked_out(self._recipes[node - len(self._leaves)], upper)
        if len(self._known) * self._size > _MOST_KEPT:
            self._known.clear()
        self._known[node, upper] = degrees
        return degrees

    def _worked_out(self, recipe: _Recipe, upper: bool) -> Floats:
        count, operands, weights = recipe
        if count == _NOT:
            return 1 - self.of(operands[0], not upper)
        if not operands:
            return np.zeros(self._size)
        stack = np.array([self.of(operand, upper) for operand in operands])
        if weights:
            stack *= np.array(weights)[:, None]
        return chosen_operator(self._base, count, len(operands)).degree(stack)

    def table(self, conditions: Mapping[str, Condition], wanted: list[Condition]) -> Floats:
        """Shaped (wanted condition, case)."""
        return np.array([self.of(node) for node in self.nodes(conditions, wanted)]).reshape(-1, self._size)

    def _number(self, count: int, operands: tuple[int, ...], weights: tuple[float, ...] = ()) -> int:
        recipe = count, operands, weights
        if recipe not in self._numbers:
            self._numbers[recipe] = len(self._leaves) + len(self._recipes)
            self._recipes.append(recipe)
        return self._numbers[recipe]


def _rules_in_play(base: RuleBase, editable: EditableParts, output: str, feeders: Feeders) -> dict[str, Condition]:
    """Those of the open concepts, and those of the output that are not fixed."""
    return {
        name: rule.condition
        for name, rule in base.rules.items()
        if any(each.name in feeders for each in rule.conclusions)
        or (name not in editable.fixed_rules and any(each.name == output for each in rule.conclusions))
    }


def _given_leaves(conditions: list[Condition], feeders: Feeders) -> list[Condition]:
    """The leaves whose degrees no edit can change."""
    found = dict.fromkeys(leaf for condition in conditions for leaf in leaves(condition))
    return [leaf for leaf in found if not (isinstance(leaf, Holds) and leaf.name in feeders)]


def _pool_fixed_votes(base: RuleBase, editable: EditableParts, examples: DistillationSet) -> dict[DraftVote, Floats]:
    """However many rules are fixed, those for or against one class vote as a single rule of weight 1."""
    voters = [rule for name, rule in base.rules.items() if name in editable.fixed_rules and rule.standing != "decisive"]
    voters = [rule for rule in voters if any(each.name == examples.output for each in rule.conclusions)]
    if not voters:
        return {}
    values = base.outputs[examples.output].values
    return {
        DraftVote(f" fixed {each.value} {each.against}", values.index(each.value or ""), each.against): strengths[None]
        for each, strengths in pool_votes(Program(base), voters, [examples.output], examples.cases).items()
    }


def _open_concepts(base: RuleBase, editable: EditableParts, output: str) -> Feeders:
    """The concepts whose rules may be edited, from the output down, each with its rules and their weights."""
    uses, reachable = base.dependencies, needed_by(base, [output])
    names = [output, *(name for name in base.concepts if name in reachable)]
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_edges_from((name, used) for name in names for used in uses[name] if used in base.concepts)
    layers = [sorted(layer) for layer in nx.topological_generations(graph)][1 : hp.Editing.deepest + 1]
    feeders: Feeders = {name: [] for layer in layers for name in layer if name not in editable.fixed_concepts}
    for name, rule in base.rules.items():
        for each in rule.conclusions:
            if each.name in feeders:
                feeders[each.name].append((name, each.weight))
    return feeders


def concepts_in(condition: Condition, feeders: Feeders) -> list[str]:
    return [name for name in names_in(condition) if name in feeders]
