"""Where a condition can hold at all, and where it must hold in full. No degree is needed, whatever the logic."""

import math
from collections import defaultdict
from graphlib import TopologicalSorter

from hes.analysis.weak_spots.axes import UNKNOWN, Axis, Choices, Line, outline
from hes.analysis.weak_spots.claims import Claim, all_of, quorum, within
from hes.language.conditions import (
    And,
    AtLeast,
    Compare,
    Condition,
    HasTerm,
    Holds,
    IsUnknown,
    Leaf,
    Not,
    OneOf,
    Or,
    Proved,
    leaves,
    needed,
)
from hes.language.lexer import tidy_name
from hes.language.meaning import sources
from hes.language.tree import Rule, RuleBase, Variable

_LARGEST_CONCEPT, _DEEPEST_CONCEPT = 300, 40  # Past these, a concept is taken as a free degree.
_MOST_CUTS, _MOST_CUTS_IN_ALL = 1_000, 20_000
_FREE = Choices(["none", "part", "full"])


class Regions:
    """Whatever is worked out by a formula or a verdict is an axis of its own, free of the inputs.

    So what is impossible here is impossible, but a box is sure to hold a real case only if it names inputs alone.
    """

    def __init__(self, base: RuleBase, *, with_degrees: bool = False) -> None:
        """Facts are yes or no, unless `with_degrees` lets them hold in part."""
        self.base = base
        self.tests = [leaf for each in sources(base).values() for source in each for leaf in leaves(source)]
        thresholds = _thresholds(self.tests)
        self.axes = {name: _axis(each, thresholds.get(name, []), with_degrees) for name, each in base.variables.items()}
        self._tested: dict[tuple[Leaf, bool, bool], Claim] = {}
        self._concepts: dict[tuple[str, bool, bool], Claim] = {}
        self._expand_concepts()

    def some(self, condition: Condition) -> Claim:
        """Its degree is above 0."""
        return self._claim(condition, full=False, denied=False)

    def full(self, condition: Condition) -> Claim:
        return self._claim(condition, full=True, denied=False)

    def none(self, condition: Condition) -> Claim:
        """Its degree is 0, whatever the unknown inputs are."""
        return self._claim(condition, full=True, denied=True)

    def _claim(self, condition: Condition, full: bool, denied: bool) -> Claim:
        if isinstance(condition, Not):
            return self._claim(condition.operand, full, not denied)
        if isinstance(condition, And | Or | AtLeast):
            parts = [self._claim(operand, full, denied) for operand in condition.operands]
            return quorum(len(parts) - needed(condition) + 1 if denied else needed(condition), parts)
        if isinstance(condition, Holds):
            return self._concepts[condition.name, full, denied]
        if (claim := self._tested.get((condition, full, denied))) is None:
            # The denial holds in full where the test does not hold at all, and the other way round.
            axis, cells, decided = self._cells(condition, full != denied)
            claim = self._tested[condition, full, denied] = within(axis, decided & ~cells if denied else cells)
        return claim

    def _cells(self, test: Leaf, full: bool) -> tuple[str, int, int]:
        """The test's axis, the cells where it holds, and all those where it has a degree."""
        variable, axis = self.base.variables[test.name], self.axes[test.name]
        if isinstance(test, IsUnknown):
            if test.name in self.base.inputs and not self.base.inputs[test.name].only_if:
                return test.name, UNKNOWN, axis.known | UNKNOWN
            return f"{test.name}\nunknown", _FREE.among(["full"]), _FREE.among(["none", "full"])
        if isinstance(axis, Choices):
            if isinstance(test, OneOf | Proved):
                return test.name, axis.among(test.values), axis.known
            return test.name, axis.among([1.0]) if full else axis.known & ~axis.among([0.0]), axis.known
        if isinstance(test, Compare):
            return test.name, axis.passing(test.operator, test.threshold, throughout=full), axis.known
        assert isinstance(test, HasTerm)
        if test.name not in self.base.outputs and (shape := outline(variable.term(test.term))):
            return test.name, axis.plateau(shape) if full else axis.support(shape), axis.known
        return f"{test.name}\nis {test.term}", _free_cells(full), _FREE.known

    def _expand_concepts(self) -> None:
        rules: dict[str, list[tuple[Rule, float]]] = {name: [] for name in self.base.concepts}
        for rule in self.base.rules.values():
            for conclusion in rule.conclusions:
                if conclusion.name in rules:
                    rules[conclusion.name].append((rule, conclusion.weight))
        uses = {
            name: [leaf.name for rule, _ in each for leaf in leaves(rule.condition) if isinstance(leaf, Holds)]
            for name, each in rules.items()
        }
        for name in TopologicalSorter(uses).static_order():
            for full, denied in ((False, False), (True, False), (False, True), (True, True)):
                # Only a rule of full weight can make a concept hold in full.
                able = [rule for rule, weight in rules[name] if weight == 1 or full == denied]
                parts = [self._claim(rule.condition, full, denied) for rule in able]
                claim = all_of(parts) if denied else quorum(1, parts)
                if claim.size > _LARGEST_CONCEPT or claim.depth > _DEEPEST_CONCEPT:
                    cells = _free_cells(full != denied)
                    claim = within(name, _FREE.known & ~cells if denied else cells)
                self._concepts[name, full, denied] = claim


def _thresholds(tests: list[Leaf]) -> dict[str, list[float]]:
    """Those at which each number's axis is cut. Of very many only some, or memory would grow with their square."""
    found: dict[str, set[float]] = defaultdict(set)
    for test in tests:
        if isinstance(test, Compare):
            found[test.name].add(test.threshold)
    crowding = sum(map(len, found.values())) / _MOST_CUTS_IN_ALL
    return {name: sorted(each)[:: math.ceil(max(crowding, len(each) / _MOST_CUTS))] for name, each in found.items()}


def _free_cells(full: bool) -> int:
    return _FREE.among(["full"] if full else ["part", "full"])


def _axis(variable: Variable, thresholds: list[float], with_degrees: bool) -> Axis:
    if variable.kind == "number":
        return Line(variable, thresholds)
    if variable.kind == "fact":
        return Choices([0.0, 1.0, 0.5] if with_degrees else [0.0, 1.0])
    others = [tidy_name("other", variable.values)] if getattr(variable, "allows_others", False) else []
    return Choices([*variable.values, *others])
