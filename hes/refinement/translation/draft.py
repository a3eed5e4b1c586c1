"""One output's rules while they are being edited."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import networkx as nx
import numpy as np

from hes.arrays import Floats
from hes.engine.operators import chosen_operator
from hes.engine.program import Program
from hes.language.conditions import Condition, Holds, Junction, Not, OneOf, leaves, names_in, needed
from hes.language.meaning import dependencies, needed_by
from hes.language.tree import RuleBase
from hes.network.freedom import Freedom
from hes.refinement.teaching.lessons import Lessons

_DEEPEST = 4  # Concepts further than this from the output are taken as they are.
_MOST_KEPT = 2**24  # Cells of degrees that are remembered.


class Vote(NamedTuple):
    rule: str | None  # None for a default.
    value: int
    against: bool = False


@dataclass(frozen=True, eq=False)
class Draft:
    conditions: Mapping[str, Condition]  # Of the rules for the output and for its open concepts, by name.
    weights: Mapping[Vote, float]  # In logits. Under additive logic a weight may turn negative.
    scale: float  # Logits for a weight of 1.

    def reworded(self, changes: Mapping[str, Condition | None]) -> "Draft":
        """None removes a rule, and its votes with it."""
        conditions = {name: each for name, each in {**self.conditions, **changes}.items() if each}
        weights = {vote: w for vote, w in self.weights.items() if vote.rule is None or vote.rule in conditions}
        return Draft(conditions, weights, self.scale)


@dataclass(frozen=True, eq=False)
class Edit:
    """A change to a draft, with the change in logits that it is expected to make: `direction` times `shift`."""

    direction: Floats  # By class.
    shift: Floats  # By case.
    conditions: Mapping[str, Condition | None] = field(default_factory=dict)  # None removes a rule.
    added: Vote | None = None
    removed: Vote | None = None
    voters: tuple[str, ...] = ()  # The rules whose degrees it changes.


class Degrees:
    """The degrees of a draft's conditions on the lessons. An edit costs only the junctions that it changes."""

    def __init__(self, base: RuleBase, freedom: Freedom, lessons: Lessons, tests: list[Condition]) -> None:
        self.logic, self._base = base.logic, base
        self.feeders = _open_concepts(base, freedom, lessons.output)
        self.conditions = {
            name: rule.condition
            for name, rule in base.rules.items()
            if any(each.name in self.feeders for each in rule.conclusions)
            or (name not in freedom.fixed_rules and any(each.name == lessons.output for each in rule.conclusions))
        }
        found = (leaf for condition in (*self.conditions.values(), *tests) for leaf in leaves(condition))
        given = [leaf for leaf in dict.fromkeys(found) if not (isinstance(leaf, Holds) and leaf.name in self.feeders)]
        blocs = _blocs(base, freedom, lessons)
        self._leaves = np.concatenate([Program(base, watched=given).bounds(lessons.cases, given), *blocs.values()])
        self.blocs = list(blocs)
        for vote in self.blocs:
            given.append(Holds(str(vote.rule)))
            self.conditions[str(vote.rule)] = given[-1]
        self._leaf_nodes: dict[Condition, int] = {leaf: node for node, leaf in enumerate(given)}
        self._numbers: dict[tuple[int, tuple[int, ...], tuple[float, ...]], int] = {}
        self._recipes: list[tuple[int, tuple[int, ...], tuple[float, ...]]] = []  # A count of 0 stands for NOT.
        self._settled: dict[int, tuple[int, Condition]] = {}  # By identity, for conditions with no open concept.
        self._known: dict[tuple[int, bool], Floats] = {}
        self._size = len(lessons.cases)

    def can_work_out(self, condition: Condition) -> bool:
        return all(self._is_known(leaf) for leaf in leaves(condition))

    def _is_known(self, leaf: Condition) -> bool:
        if isinstance(leaf, OneOf):
            return all(OneOf(leaf.name, (value,)) in self._leaf_nodes for value in leaf.values)
        return isinstance(leaf, Holds) or leaf in self._leaf_nodes

    def nodes(self, conditions: Mapping[str, Condition], wanted: list[Condition]) -> list[int]:
        """A number for each wanted condition, the same for the same degrees, given the rules of the concepts."""
        concepts: dict[str, int] = {}
        uses = 0

        def node(part: Condition) -> int:
            nonlocal uses
            if settled := self._settled.get(id(part)):
                return settled[0]
            if isinstance(part, Holds) and part.name in self.feeders:
                uses += 1
                if part.name not in concepts:
                    links = [
                        (conditions[rule], weight) for rule, weight in self.feeders[part.name] if rule in conditions
                    ]
                    operands = tuple(node(condition) for condition, _ in links)
                    concepts[part.name] = self._number(1, operands, tuple(weight for _, weight in links))
                return concepts[part.name]
            before = uses
            if isinstance(part, Junction):
                number = self._number(needed(part), tuple(map(node, part.operands)), ())
            elif isinstance(part, OneOf) and part not in self._leaf_nodes:
                number = self._number(1, tuple(self._leaf_nodes[OneOf(part.name, (v,))] for v in part.values), ())
            else:
                number = self._number(0, (node(part.operand),), ()) if isinstance(part, Not) else self._leaf_nodes[part]
            if uses == before:
                self._settled[id(part)] = number, part
            return number

        return [node(part) for part in wanted]

    def of(self, node: int, upper: bool = False) -> Floats:
        """The lower bound, which is what a vote counts, or else the upper."""
        if node < len(self._leaves):
            return self._leaves[node, int(upper)]  # type: ignore[no-any-return]
        if (known := self._known.get((node, upper))) is not None:
            return known
        count, operands, weights = self._recipes[node - len(self._leaves)]
        if not count:
            degrees = 1 - self.of(operands[0], not upper)
        elif not operands:
            degrees = np.zeros(self._size)
        else:
            stack = np.array([self.of(operand, upper) for operand in operands])
            if weights:
                stack *= np.array(weights)[:, None]
            degrees = chosen_operator(self._base, count, len(operands)).degree(stack)
        if len(self._known) * self._size > _MOST_KEPT:
            self._known.clear()
        self._known[node, upper] = degrees
        return degrees

    def table(self, conditions: Mapping[str, Condition], wanted: list[Condition]) -> Floats:
        """Shaped (wanted condition, case)."""
        return np.array([self.of(node) for node in self.nodes(conditions, wanted)]).reshape(-1, self._size)

    def _number(self, count: int, operands: tuple[int, ...], weights: tuple[float, ...]) -> int:
        recipe = count, operands, weights
        if recipe not in self._numbers:
            self._numbers[recipe] = len(self._leaves) + len(self._recipes)
            self._recipes.append(recipe)
        return self._numbers[recipe]


def _blocs(base: RuleBase, freedom: Freedom, lessons: Lessons) -> dict[Vote, Floats]:
    """However many rules are fixed, those for or against one class vote as a single rule of weight 1."""
    voters = [rule for name, rule in base.rules.items() if name in freedom.fixed_rules and rule.standing != "decisive"]
    voters = [rule for rule in voters if any(each.name == lessons.output for each in rule.conclusions)]
    if not voters:
        return {}
    gather, values = np.add if base.logic == "additive" else np.maximum, base.outputs[lessons.output].values
    blocs: dict[Vote, Floats] = {}
    for rule, bounds in zip(voters, Program(base).bounds(lessons.cases, [r.condition for r in voters]), strict=True):
        for each in rule.conclusions:
            if each.name == lessons.output:
                vote = Vote(f" bloc {each.value} {each.against}", values.index(each.value or ""), each.against)
                blocs[vote] = gather(blocs.get(vote, 0.0), each.weight * bounds[None])
    return blocs


def _open_concepts(base: RuleBase, freedom: Freedom, output: str) -> dict[str, list[tuple[str, float]]]:
    """The concepts whose rules may be edited, from the output down, each with its rules and their weights."""
    uses, in_play = dependencies(base), needed_by(base, [output])
    names = [output, *(name for name in base.concepts if name in in_play)]
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_edges_from((name, used) for name in names for used in uses[name] if used in base.concepts)
    layers = [sorted(layer) for layer in nx.topological_generations(graph)][1 : _DEEPEST + 1]
    feeders: dict[str, list[tuple[str, float]]] = {
        name: [] for layer in layers for name in layer if name not in freedom.fixed_concepts
    }
    for name, rule in base.rules.items():
        for each in rule.conclusions:
            if each.name in feeders:
                feeders[each.name].append((name, each.weight))
    return feeders


def concepts_in(condition: Condition, feeders: Mapping[str, object]) -> list[str]:
    return [name for name in names_in(condition) if name in feeders]
