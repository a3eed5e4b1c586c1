"""Every vote of every rule, indexed by where it can be cast, and bounds on the votes that a class can get.

A set of votes is a bit mask of their numbers, so that one rule is held against all others without a loop over them.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache, reduce
from operator import or_
from typing import NamedTuple

from hes.checks.findings import Diagnostic, place_of
from hes.checks.regions import UNKNOWN, Box, Constraint, InCells, Regions, bits, edges, mask_of, narrow, runs
from hes.language.conditions import And, Condition, HasTerm, Or
from hes.language.lexer import print_label, print_name
from hes.language.meaning import canonicalise
from hes.language.printer import print_number
from hes.language.tree import Conclusion, Output, Rule

_MOST_MASKS = 4096  # That are kept, since each is as long as the base.
Target = tuple[str, str | None, bool]  # A concept or output, its class, and whether a vote is against that.
SLACK = 1e-9
MOST_WEIGHED = 60  # How many of the heaviest votes a search or a bound looks at one by one.


class IndexedVote(NamedTuple):
    number: int
    rule: Rule
    conclusion: Conclusion
    box: Box  # Outside it, the rule does not hold at all.
    signature: Hashable  # The same for conditions that have the same degree.

    @property
    def decisive(self) -> bool:
        return self.rule.standing == "decisive"

    @property
    def target(self) -> Target:
        return self.conclusion.name, self.conclusion.value, self.conclusion.against

    def excludes(self, value: str | None) -> bool:
        """Whether it speaks against this class."""
        return (self.conclusion.value == value) == self.conclusion.against


class _Conjunct(NamedTuple):
    """One of the conditions that a rule joins with AND."""

    full: Constraint
    text: str  # Its canonical form. A crisp one has none, as its cells say it all.


class VoteIndex:
    """Rules that plainly can never hold are left out. Votes are numbered from the lightest up."""

    def __init__(self, regions: Regions) -> None:
        self.regions, self.base = regions, regions.base
        self.about: dict[str, list[IndexedVote]] = defaultdict(
            list
        )  # For each concept and output, in the file's order.
        self.defaults: dict[str, list[Conclusion]] = defaultdict(list)
        for default in self.base.defaults:
            self.defaults[default.conclusion.name].append(default.conclusion)
        self._demands: dict[str, list[_Conjunct]] = {}  # Of each rule.
        self._demand = cache(self._new_demand)
        self._demanders: dict[str, list[int]] = defaultdict(list)  # For each demand that is not crisp.
        self._demanding = lru_cache(_MOST_MASKS)(lambda text: mask_of(self._demanders.get(text, ())))
        self._axes: dict[str, AxisIndex] = defaultdict(AxisIndex)
        self._numbered: dict[int, IndexedVote] = {}
        pairs = [(rule, conclusion) for rule in self.base.rules.values() for conclusion in rule.conclusions]
        ranks = sorted(range(len(pairs)), key=lambda index: pairs[index][1].weight)
        self._weights = [pairs[index][1].weight for index in ranks]
        numbers = {index: number for number, index in enumerate(ranks)}
        for index, (rule, conclusion) in enumerate(pairs):
            self._add(numbers[index], rule, conclusion)

    def among(self, chosen: int) -> Iterator[IndexedVote]:
        """From the lightest up."""
        return (self._numbered[number] for number in bits(chosen))

    def no_heavier_than(self, weight: float) -> int:
        return (1 << bisect_right(self._weights, weight)) - 1

    def meeting(self, box: Box, chosen: int) -> int:
        """The chosen votes, less those that plainly cannot fire inside the box."""
        for axis, cells in box.items():
            if chosen and (index := self._axes.get(axis)):
                chosen &= ~index.bounded | index.touching(cells | UNKNOWN)
        return chosen

    def narrower_than(self, vote: IndexedVote, chosen: int) -> int:
        """The chosen votes whose degree can never be above this one's."""
        condition = vote.rule.condition
        found = self._meeting_all(self._demands[vote.rule.name], chosen)
        for alternative in condition.operands if isinstance(condition, Or) else ():
            found |= self._meeting_all([self._demand(part) for part in _conjuncts(alternative)], chosen)
        return found & ~(1 << vote.number)

    def _meeting_all(self, demands: list[_Conjunct], chosen: int) -> int:
        """The chosen votes that make each of these demands too, or that lie where it is met in full."""
        for full, text in demands:
            if not chosen:
                break
            meeting = self._demanding(text) if text else 0
            if isinstance(full, InCells) and (index := self._axes.get(full.axis)):
                meeting |= index.bounded & ~index.touching(~full.cells)
            chosen &= meeting
        return chosen

    def _new_demand(self, condition: Condition) -> _Conjunct:
        full = self.regions.full(condition)
        crisp = isinstance(full, InCells) and full.axis in self.base.variables and full == self.regions.some(condition)
        return _Conjunct(full, "" if crisp else canonicalise(condition))

    def _add(self, number: int, rule: Rule, conclusion: Conclusion) -> None:
        box: dict[str, int] = {}
        if narrow(box, self.regions.some(rule.condition)) is None:
            return
        for axis, cells in box.items():
            self._axes[axis].add(number, cells)
        parts = list(_conjuncts(rule.condition))
        demands = self._demands[rule.name] = [self._demand(part) for part in parts]
        graded = sorted(demand.text for demand in demands if demand.text)
        plainer = (replace(part, hedges=()) for part in parts if isinstance(part, HasTerm) and part.hedges == ("very",))
        for text in (*graded, *map(canonicalise, plainer)):
            self._demanders[text].append(number)
        crisp: dict[str, int] = {}
        for demand in demands:
            if not demand.text:
                narrow(crisp, demand.full)
        signature = (*sorted((axis, hex(cells)) for axis, cells in crisp.items()), *graded)  # Such integers hash badly.
        vote = self._numbered[number] = IndexedVote(number, rule, conclusion, box, signature)
        self.about[conclusion.name].append(vote)


def vote_mask(votes: Iterable[IndexedVote]) -> int:
    return mask_of([vote.number for vote in votes])


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, And):
        for operand in condition.operands:
            yield from _conjuncts(operand)
    else:
        yield condition


class AxisIndex:
    """Of the votes whose boxes bound the axis. A mask is as long as the base, so each is made late, and shared."""

    def __init__(self) -> None:
        self._allowed: dict[int, int] = {}

    def add(self, vote: int, cells: int) -> None:
        self._allowed[vote] = cells

    @cached_property
    def bounded(self) -> int:
        return mask_of(self._allowed)

    def touching(self, cells: int) -> int:
        """The votes that allow any of these cells."""
        found, count = 0, len(self._at)
        for start, stop in runs(cells & ((1 << count) - 1)):
            if start == 0:
                found |= self._up_to[stop - 1]
            elif stop >= count - 1:
                found |= self._from[start]
            else:
                found = reduce(or_, self._at[start:stop], found)
        return found

    @cached_property
    def _at(self) -> list[int]:
        """For each cell, and for one beyond them that no vote allows."""
        turning: dict[int, list[int]] = defaultdict(list)
        for vote, cells in self._allowed.items():
            for edge in edges(cells):
                turning[edge].append(vote)
        masks, allowing = [], 0
        for cell in range(max(turning) + 1):
            if cell in turning:
                allowing ^= mask_of(turning[cell])
            masks.append(allowing)
        return masks

    @cached_property
    def _up_to(self) -> list[int]:
        return _unions(self._at)

    @cached_property
    def _from(self) -> list[int]:
        return _unions(reversed(self._at))[::-1]


def _unions(masks: Iterable[int]) -> list[int]:
    """Of each mask with all before it. One that adds nothing takes no memory."""
    unions, union = [], 0
    for mask in masks:
        if mask & ~union:
            union |= mask
        unions.append(union)
    return unions


Side = tuple[str | None, bool]  # A class, and whether the votes are against it.


class VoteBounds:
    """The most and the least that each class of an output can get."""

    def __init__(self, votes: VoteIndex, output: Output) -> None:
        self.output, self.combine = output, votes.base.combine_votes
        self.decisive = [vote for vote in votes.about[output.name] if vote.decisive]
        self.cast: dict[Side, list[IndexedVote]] = defaultdict(list)
        for vote in votes.about[output.name]:
            if not vote.decisive:
                self.cast[vote.conclusion.value, vote.conclusion.against].append(vote)
        self.least: dict[Side, float] = defaultdict(float)
        for default in votes.defaults[output.name]:
            key = default.value, default.against
            self.least[key] = self.combine([self.least[key], default.weight])
        sides = [(value, against) for value in output.values for against in (False, True)]
        self.most: dict[Side, float] = {side: self.most_of(side, self.cast[side]) for side in sides}

    def most_of(self, side: Side, cast: list[IndexedVote]) -> float:
        """The most that these votes and the defaults can come to. Of rules that exclude each other, one counts."""
        heaviest = sorted(cast, key=lambda vote: -vote.conclusion.weight)
        groups: list[list[IndexedVote]] = []
        for vote in heaviest[:MOST_WEIGHED]:
            home = next((group for group in groups if all(_are_disjoint(vote.box, each.box) for each in group)), None)
            if home is None:
                groups.append(home := [])
            home.append(vote)
        counting = [group[0] for group in groups] + heaviest[MOST_WEIGHED:]
        return self.combine([self.least[side], *(vote.conclusion.weight for vote in counting)])

    def highest(self, value: str | None) -> float:
        return self.most[value, False] - self.least[value, True]

    def lowest(self, value: str | None, with_weight: float = 0.0) -> float:
        return self.combine([self.least[value, False], with_weight]) - self.most[value, True]

    def settled_by(self, vote: IndexedVote) -> bool:
        """Whether this vote, in full, outweighs all that could be cast otherwise."""
        value, weight = vote.conclusion.value, vote.conclusion.weight
        rivals = (self.highest(rival) for rival in self.output.values if rival != value)
        if vote.conclusion.against or weight < self.output.support_needed:
            return False
        return self.lowest(value, weight) > max(rivals, default=0.0) + (self.output.margin or 0) + SLACK


def _are_disjoint(first: Box, second: Box) -> bool:
    return any(not cells & second.get(axis, -1) for axis, cells in first.items())


def find_hopeless_classes(votes: VoteIndex) -> Iterator[Diagnostic]:
    for output in votes.base.class_outputs:
        bounds, name = VoteBounds(votes, output), print_name(output.name)
        if not votes.about[output.name] and not any(bounds.least.values()):
            message = f"No rule that can hold concludes {name}, so none of its classes can win."
            remedy = f"Write a rule that ends in THEN {name} IS {print_label(output.values[-1])}."
            yield Diagnostic("cannot win", "warning", output.name, place_of(output), message, remedy)
            continue
        for value in output.values:
            if reason := _why_hopeless(bounds, value):
                subject = f"{name} IS {print_label(value)}"
                message = f"{subject} can never be concluded, so this class cannot win: {reason[0]}."
                yield Diagnostic("cannot win", "warning", subject, place_of(output), message, reason[1])


def _why_hopeless(bounds: VoteBounds, value: str) -> tuple[str, str] | None:
    """The reason and the remedy."""
    output = bounds.output
    sparing = [vote for vote in bounds.decisive if not vote.excludes(value)]
    rivals = [rival for rival in output.values if rival != value and not any(each.excludes(rival) for each in sparing)]
    if not rivals:
        return None
    support, needed = bounds.most[value, False], output.support_needed
    rival = max(rivals, key=bounds.lowest)
    beaten = bounds.highest(value) <= bounds.lowest(rival) + (output.margin or 0) + SLACK
    if not support and (beaten or needed > SLACK):
        return "no rule that can hold votes for it", "Add a rule or a DEFAULT for it, or remove the class."
    if support < needed - SLACK:
        reason = f"its votes come to at most {_amount(support)}, and a conclusion needs {_amount(needed)}"
        return reason, "Raise its rules' weights, or lower NEEDS."
    if not beaten:
        return None
    margin = f", with a MARGIN of {_amount(output.margin)} to beat" if output.margin else ""
    reason = f"its score is at most {_amount(bounds.highest(value))}, and {print_label(rival)} always has at least"
    return f"{reason} {_amount(bounds.lowest(rival))}{margin}", "Raise its rules' weights, or lower the DEFAULT."


def _amount(number: float) -> str:
    return print_number(round(number, 6))
