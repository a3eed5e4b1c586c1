"""Decisive rules that can leave no class, and locked rules that can lose the vote."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from hes.checks.findings import MOST_CANDIDATES, CandidateFinding, Diagnostic, cite, place_of
from hes.checks.regions import TRUE, Box, Constraint, all_of, narrow, quorum, restrict, search
from hes.checks.votes import MOST_WEIGHED, SLACK, IndexedVote, Side, VoteBounds, VoteIndex, vote_mask
from hes.counting import listed
from hes.language.conditions import Condition, Not
from hes.language.lexer import print_label, print_name
from hes.language.tree import Output, Rule

if TYPE_CHECKING:
    from hes.checks.tests import ExampleRun


Region = Callable[[Condition], Constraint]
_MOST_PARTNERS = 30
_MOST_ABOVE = 100  # No case is looked for that has to slip past more rules of a higher priority.
_MOST_RIVALS = 3
_MOST_PROVED = 1_000  # With more votes than these, running the examples is quicker than proving them.
_EFFORT_PER_CONFLICT, _EFFORT_PER_VOTE = 3_000, 500  # Tests that one search may look at.


def find_conflicts(votes: VoteIndex) -> Iterator[CandidateFinding]:
    for output in votes.base.class_outputs:
        yield from islice(_conflicts(votes, output), MOST_CANDIDATES)


def _conflicts(votes: VoteIndex, output: Output) -> Iterator[CandidateFinding]:
    """Each rule is held against the earlier ones of its priority. Between priorities there is no conflict."""
    levels: dict[int, list[IndexedVote]] = defaultdict(list)
    for vote in votes.about[output.name]:
        if vote.decisive:
            levels[vote.rule.priority].append(vote)
    higher = 0
    for priority in sorted(levels, reverse=True):
        excluding = dict.fromkeys(output.values, 0)
        for vote in levels[priority]:
            wanted = [votes.meeting(vote.box, excluding[value]) for value in output.values if not vote.excludes(value)]
            if all(wanted) and (candidate := _find_conflict(votes, vote, wanted, votes.meeting(vote.box, higher))):
                yield candidate
            for value in filter(vote.excludes, output.values):
                excluding[value] |= 1 << vote.number
        higher |= vote_mask(levels[priority])


def _find_conflict(votes: VoteIndex, vote: IndexedVote, wanted: list[int], higher: int) -> CandidateFinding | None:
    """`wanted` holds, for each class that the vote leaves, the votes that could rule it out."""
    if higher.bit_count() > _MOST_ABOVE:
        return None
    regions = votes.regions
    partners = [[each.rule for each in islice(votes.among(mask), _MOST_PARTNERS)] for mask in wanted]
    above = [each.rule.condition for each in votes.among(higher)]
    # Rules that overlap only on their terms' slopes may not both reach a half there, so such a case must be run.
    attempts: list[tuple[Region, Region]] = [
        (regions.full, regions.none),
        (regions.some, lambda condition: regions.some(Not(condition))),
    ]
    for holding, failing in attempts:
        exclusions = [quorum(1, (holding(rule.condition) for rule in rules)) for rules in partners]
        together = all_of([holding(vote.rule.condition), *exclusions, *map(failing, above)])
        box = search(together, effort=_EFFORT_PER_CONFLICT).box
        if box is not None:
            found = [
                next(rule for rule in rules if restrict(holding(rule.condition), box) is TRUE) for rules in partners
            ]
            rules = list({rule.name: rule for rule in (vote.rule, *found)}.values())
            check = partial(_is_conflict, vote.conclusion.name, rules)
            return CandidateFinding(
                _finding(vote, rules[1:]), [box], check, vote.conclusion.name, holding == regions.full
            )
    return None


def _finding(vote: IndexedVote, others: list[Rule]) -> Diagnostic:
    whom = listed(map(cite, others)) if others else "itself"
    message = (
        f"The decisive rule {print_name(vote.rule.name)} can conflict with {whom}: "
        f"where they fire together, no class of {print_name(vote.conclusion.name)} is left."
    )
    remedy = "Give one of them a higher PRIORITY, or make their conditions exclude each other."
    return Diagnostic("conflict", "warning", vote.rule.name, place_of(vote.rule), message, remedy)


def _is_conflict(output: str, rules: list[Rule], run: "ExampleRun") -> str | None:
    return "" if run.is_conflict(output) and all(run.fires(rule) for rule in rules) else None


def find_outvoted_locks(votes: VoteIndex) -> Iterator[CandidateFinding]:
    """A rule that holds only in part is meant to give way, so each is tried where it holds in full."""
    for output in votes.base.class_outputs:
        locked = [vote for vote in votes.about[output.name] if vote.rule.standing == "locked"]
        if locked:
            outvoting = _OutvoteSearch(votes, VoteBounds(votes, output))
            yield from islice(filter(None, map(outvoting.candidate, locked[: 5 * MOST_CANDIDATES])), MOST_CANDIDATES)


class _Overtaking:
    """One class overtaking another."""

    def __init__(self, winner: str | None, loser: str | None) -> None:
        self.gains: tuple[Side, ...] = (winner, False), (loser, True)
        self.losses: tuple[Side, ...] = (winner, True), (loser, False)


class _OutvoteSearch:
    def __init__(self, votes: VoteIndex, bounds: VoteBounds) -> None:
        self.votes, self.bounds, self.regions = votes, bounds, votes.regions
        self.masks = {side: vote_mask(bounds.cast[side]) for side in bounds.most}
        self.decisive = vote_mask(bounds.decisive)
        self.is_small = len(votes.about[bounds.output.name]) <= _MOST_PROVED
        self.strongest = sorted(bounds.output.values, key=bounds.highest, reverse=True)

    def candidate(self, vote: IndexedVote) -> CandidateFinding | None:
        condition, (output, value, against) = vote.rule.condition, vote.target
        start, degree = search(self.regions.full(condition)).box, 1.0
        if start is None:
            start, degree = search(self.regions.some(condition)).box, 0.5
        if start is None:
            return None
        finding, boxes, check = _lock_finding(vote), [], partial(_is_outvoted, vote, degree)
        for rival in [each for each in self.strongest if each != value][:_MOST_RIVALS]:
            overtaking = _Overtaking(value, rival) if against else _Overtaking(rival, value)
            for silence_first in (True, False) if self._could_happen(overtaking, vote, degree) else ():
                boxes.append(box := self._narrow_towards(overtaking, start, silence_first=silence_first))
                if self.is_small and degree == 1 and not against and self._must_happen(overtaking, box):
                    message = f"{finding.message} {_outcome(rival, 'gets a higher score')}"
                    if box.keys() <= self.votes.base.inputs.keys():
                        return CandidateFinding(replace(finding, message=message), [box], check, output, follows=True)
        return CandidateFinding(finding, boxes, check, output) if boxes else None

    def _live(self, chosen: int, box: Box) -> list[IndexedVote]:
        """Those that may fire in the box, the heaviest first."""
        return list(self.votes.among(self.votes.meeting(box, chosen)))[::-1]

    def _could_happen(self, overtaking: _Overtaking, locked: IndexedVote, degree: float) -> bool:
        bounds, box = self.bounds, dict(locked.box)
        if degree == 1:
            narrow(box, self.regions.full(locked.rule.condition))
        sure = {locked.target[1:]: degree * locked.conclusion.weight}
        gains = sum(bounds.most_of(side, self._live(self.masks[side], box)) for side in overtaking.gains)
        losses = sum(bounds.combine([bounds.least[side], sure.get(side, 0)]) for side in overtaking.losses)
        return gains > losses + SLACK

    def _must_happen(self, overtaking: _Overtaking, box: Box) -> bool:
        def total(side: Side, counted: Callable[[Condition], bool]) -> float:
            live = self._live(self.masks[side], box)
            weights = (vote.conclusion.weight for vote in live if counted(vote.rule.condition))
            return self.bounds.combine([self.bounds.least[side], *weights])

        def is_sure(condition: Condition) -> bool:
            return restrict(self.regions.full(condition), box) is TRUE

        def is_possible(condition: Condition) -> bool:
            return restrict(self.regions.none(condition), box) is not TRUE

        if any(is_possible(vote.rule.condition) for vote in self._live(self.decisive, box)):
            return False
        gains = sum(total(side, is_sure) for side in overtaking.gains)
        return gains > sum(total(side, is_possible) for side in overtaking.losses) + 2 * SLACK

    def _narrow_towards(self, overtaking: _Overtaking, box: Box, *, silence_first: bool) -> Box:
        """Narrow the box, vote by vote, to where no decisive rule fires, the winner gets much and the loser little."""
        gains, losses = (sum(self.masks[side] for side in sides) for sides in (overtaking.gains, overtaking.losses))
        stages = [(self.regions.full, gains), (self.regions.none, losses)]
        for wish, chosen in [(self.regions.none, self.decisive), *(stages[::-1] if silence_first else stages)]:
            for vote in self._live(chosen, box)[:MOST_WEIGHED]:
                box = search(wish(vote.rule.condition), box, _EFFORT_PER_VOTE).box or box
        return box


def _lock_finding(vote: IndexedVote) -> Diagnostic:
    name = print_name(vote.rule.name)
    message = f"The LOCKED rule {name} can be outvoted: LOCKED only keeps refinement from changing it."
    remedy = "If it must always win, make it DECISIVE."
    return Diagnostic("outvoted", "warning", vote.rule.name, place_of(vote.rule), message, remedy)


def _outcome(winner: str, what: str) -> str:
    return f"In the example it holds, yet {print_label(winner)} {what}."


def _is_outvoted(vote: IndexedVote, degree: float, run: "ExampleRun") -> str | None:
    output, value, against = vote.target
    answer = run.clear_answer(output)
    if answer is None or run.degree(vote.rule) < degree - SLACK or not vote.excludes(answer):
        return None
    return None if run.is_ruled_out(output, None if against else value) else _outcome(answer, "is the answer")
