"""Every conclusion of every rule, indexed so that one rule is held against all others without a loop over them.

A set of votes is a bit mask of their numbers.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from operator import or_, xor
from typing import NamedTuple

from hes.analysis.weak_spots.axes import UNKNOWN, bits, runs
from hes.analysis.weak_spots.claims import Box, Claim, Within, narrow
from hes.analysis.weak_spots.regions import Regions
from hes.language.conditions import And, Condition, HasTerm, Or
from hes.language.meaning import canonical
from hes.language.tree import Conclusion, Output, Rule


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
    def target(self) -> tuple[str, str | None, bool]:
        return self.conclusion.name, self.conclusion.value, self.conclusion.against

    def excludes(self, value: str | None) -> bool:
        """Whether it speaks against this class."""
        return (self.conclusion.value == value) == self.conclusion.against


class _Demand(NamedTuple):
    """One of the conditions that a rule joins with AND."""

    key: Hashable
    full: Claim
    crisp: bool


class Votes:
    """Rules that plainly can never hold are left out. Votes are numbered from the lightest up."""

    def __init__(self, regions: Regions) -> None:
        self.regions, self.base = regions, regions.base
        self.all: list[Vote] = []
        self.about: dict[str, list[Vote]] = defaultdict(list)  # For each concept and output, in the file's order.
        self.defaults: dict[str, list[Conclusion]] = defaultdict(list)
        for default in self.base.defaults:
            self.defaults[default.conclusion.name].append(default.conclusion)
        self._demanding: dict[Hashable, int] = defaultdict(int)
        self._demands: dict[str, list[_Demand]] = {}
        pairs = [(rule, conclusion) for rule in self.base.rules.values() for conclusion in rule.conclusions]
        ranks = sorted(range(len(pairs)), key=lambda index: pairs[index][1].weight)
        self._weights = [pairs[index][1].weight for index in ranks]
        numbers = {index: number for number, index in enumerate(ranks)}
        for index, (rule, conclusion) in enumerate(pairs):
            self._add(numbers[index], rule, conclusion)
        self._numbered = {vote.number: vote for vote in self.all}
        edges: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for vote in self.all:
            for axis, cells in vote.box.items():
                edges[axis].append((vote.number, cells))
        self._sweeps = {axis: _Sweep(each) for axis, each in edges.items()}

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
        for key, full, _ in demands:
            meeting = self._demanding.get(key, 0)
            if chosen and isinstance(full, Within) and (sweep := self._sweeps.get(full.axis)):
                meeting |= sweep.bounded & ~sweep.touching(~full.cells)
            chosen &= meeting
        return chosen

    def _demand(self, condition: Condition) -> _Demand:
        full = self.regions.full(condition)
        crisp = isinstance(full, Within) and full.axis in self.base.variables and full == self.regions.some(condition)
        return _Demand(full if crisp else canonical(condition), full, crisp)

    def _add(self, number: int, rule: Rule, conclusion: Conclusion) -> None:
        box: dict[str, int] = {}
        if narrow(box, self.regions.some(rule.condition)) is None:
            return
        parts = list(_conjuncts(rule.condition))
        demands = self._demands[rule.name] = [self._demand(part) for part in parts]
        plainer = (replace(part, hedges=()) for part in parts if isinstance(part, HasTerm) and part.hedges == ("very",))
        for key in (*(demand.key for demand in demands), *map(canonical, plainer)):
            self._demanding[key] |= 1 << number
        crisp: dict[str, int] = {}
        for demand in demands:
            if demand.crisp:
                narrow(crisp, demand.full)
        gist = frozenset(crisp.items()), tuple(sorted(str(demand.key) for demand in demands if not demand.crisp))
        self.all.append(Vote(number, rule, conclusion, box, gist))
        self.about[conclusion.name].append(self.all[-1])


def mask_of(votes: Iterable[Vote]) -> int:
    return reduce(or_, (1 << vote.number for vote in votes), 0)


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, And):
        for operand in condition.operands:
            yield from _conjuncts(operand)
    else:
        yield condition


class _Sweep:
    """The votes whose boxes bound one axis, by the cells that they allow."""

    def __init__(self, allowed: list[tuple[int, int]]) -> None:
        toggles = [0] * (max(cells.bit_length() for _, cells in allowed) + 1)
        for number, cells in allowed:
            for edge in bits(cells ^ (cells << 1)):
                toggles[edge] ^= 1 << number
        self._at = list(accumulate(toggles, xor))
        self._up_to = list(accumulate(self._at, or_))
        self._from = list(accumulate(reversed(self._at), or_))[::-1]
        self.bounded = self._up_to[-1]

    def touching(self, cells: int) -> int:
        found = 0
        for start, stop in runs(cells & ((1 << len(self._at)) - 1)):
            if start == 0:
                found |= self._up_to[stop - 1]
            elif stop >= len(self._at) - 1:
                found |= self._from[start]
            else:
                found = reduce(or_, self._at[start:stop], found)
        return found
