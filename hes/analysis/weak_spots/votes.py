"""Every conclusion of every rule, indexed so that one rule is held against all others without a loop over them.

A set of votes is a bit mask of their numbers.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from hes.analysis.weak_spots.axes import UNKNOWN
from hes.analysis.weak_spots.claims import Box, Claim, Within, narrow
from hes.analysis.weak_spots.masks import bits, mask_of
from hes.analysis.weak_spots.regions import Regions
from hes.analysis.weak_spots.sweep import Sweep
from hes.language.conditions import And, Condition, HasTerm, Or
from hes.language.meaning import canonical
from hes.language.tree import Conclusion, Output, Rule

_MOST_MASKS = 4096  # That are kept, since each is as long as the base.
Target = tuple[str, str | None, bool]  # A concept or output, its class, and whether a vote is against that.


class Vote(NamedTuple):
    number: int
    rule: Rule
    conclusion: Conclusion
    box: Box  # Outside it, the rule does not hold at all.
    gist: Hashable  # The same for conditions that have the same degree.

    @property
    def decisive(self) -> bool:
        return self.rule.standing == "decisive"

    @property
    def target(self) -> Target:
        return self.conclusion.name, self.conclusion.value, self.conclusion.against

    def excludes(self, value: str | None) -> bool:
        """Whether it speaks against this class."""
        return (self.conclusion.value == value) == self.conclusion.against


class _Demand(NamedTuple):
    """One of the conditions that a rule joins with AND."""

    full: Claim
    text: str  # Its canonical form. A crisp one has none, as its cells say it all.


class Votes:
    """Rules that plainly can never hold are left out. Votes are numbered from the lightest up."""

    def __init__(self, regions: Regions) -> None:
        self.regions, self.base = regions, regions.base
        self.about: dict[str, list[Vote]] = defaultdict(list)  # For each concept and output, in the file's order.
        self.defaults: dict[str, list[Conclusion]] = defaultdict(list)
        for default in self.base.defaults:
            self.defaults[default.conclusion.name].append(default.conclusion)
        self._demands: dict[str, list[_Demand]] = {}  # Of each rule.
        self._demand = cache(self._new_demand)
        self._demanders: dict[str, list[int]] = defaultdict(list)  # For each demand that is not crisp.
        self._demanding = lru_cache(_MOST_MASKS)(lambda text: mask_of(self._demanders.get(text, ())))
        self._sweeps: dict[str, Sweep] = defaultdict(Sweep)
        self._numbered: dict[int, Vote] = {}
        pairs = [(rule, conclusion) for rule in self.base.rules.values() for conclusion in rule.conclusions]
        ranks = sorted(range(len(pairs)), key=lambda index: pairs[index][1].weight)
        self._weights = [pairs[index][1].weight for index in ranks]
        numbers = {index: number for number, index in enumerate(ranks)}
        for index, (rule, conclusion) in enumerate(pairs):
            self._add(numbers[index], rule, conclusion)

    def class_outputs(self) -> list[Output]:
        return [output for output in self.base.outputs.values() if output.kind == "category"]

    def among(self, chosen: int) -> Iterator[Vote]:
        """From the lightest up."""
        return (self._numbered[number] for number in bits(chosen))

    def no_heavier_than(self, weight: float) -> int:
        return (1 << bisect_right(self._weights, weight)) - 1

    def meeting(self, box: Box, chosen: int) -> int:
        """The chosen votes, less those that plainly cannot fire inside the box."""
        for axis, cells in box.items():
            if chosen and (sweep := self._sweeps.get(axis)):
                chosen &= ~sweep.bounded | sweep.touching(cells | UNKNOWN)
        return chosen

    def narrower_than(self, vote: Vote, chosen: int) -> int:
        """The chosen votes whose degree can never be above this one's."""
        condition = vote.rule.condition
        found = self._meeting_all(self._demands[vote.rule.name], chosen)
        for alternative in condition.operands if isinstance(condition, Or) else ():
            found |= self._meeting_all([self._demand(part) for part in _conjuncts(alternative)], chosen)
        return found & ~(1 << vote.number)

    def _meeting_all(self, demands: list[_Demand], chosen: int) -> int:
        """The chosen votes that make each of these demands too, or that lie where it is met in full."""
        for full, text in demands:
            if not chosen:
                break
            meeting = self._demanding(text) if text else 0
            if isinstance(full, Within) and (sweep := self._sweeps.get(full.axis)):
                meeting |= sweep.bounded & ~sweep.touching(~full.cells)
            chosen &= meeting
        return chosen

    def _new_demand(self, condition: Condition) -> _Demand:
        full = self.regions.full(condition)
        crisp = isinstance(full, Within) and full.axis in self.base.variables and full == self.regions.some(condition)
        return _Demand(full, "" if crisp else canonical(condition))

    def _add(self, number: int, rule: Rule, conclusion: Conclusion) -> None:
        box: dict[str, int] = {}
        if narrow(box, self.regions.some(rule.condition)) is None:
            return
        for axis, cells in box.items():
            self._sweeps[axis].add(number, cells)
        parts = list(_conjuncts(rule.condition))
        demands = self._demands[rule.name] = [self._demand(part) for part in parts]
        graded = sorted(demand.text for demand in demands if demand.text)
        plainer = (replace(part, hedges=()) for part in parts if isinstance(part, HasTerm) and part.hedges == ("very",))
        for text in (*graded, *map(canonical, plainer)):
            self._demanders[text].append(number)
        crisp: dict[str, int] = {}
        for demand in demands:
            if not demand.text:
                narrow(crisp, demand.full)
        gist = (*sorted((axis, hex(cells)) for axis, cells in crisp.items()), *graded)  # Such integers hash badly.
        vote = self._numbered[number] = Vote(number, rule, conclusion, box, gist)
        self.about[conclusion.name].append(vote)


def set_of(votes: Iterable[Vote]) -> int:
    return mask_of([vote.number for vote in votes])


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, And):
        for operand in condition.operands:
            yield from _conjuncts(operand)
    else:
        yield condition
