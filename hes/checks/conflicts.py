"""Decisive rules that can leave no class, and locked rules that can lose the vote."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from hes.checks.examples import MOST_SUSPICIONS, Suspicion
from hes.checks.findings import Diagnostic, cited, place_of
from hes.checks.regions import TRUE, Box, Claim, all_of, given, narrow, quorum, search
from hes.checks.votes import MOST_WEIGHED, SLACK, IndexedVote, Side, VoteBounds, VoteIndex, set_of
from hes.counting import listed
from hes.language.conditions import Condition, Not
from hes.language.lexer import print_label, print_name
from hes.language.tree import Output, Rule

if TYPE_CHECKING:
    from hes.checks.tests import ExampleRun


_MOST_PARTNERS = 30
_MOST_ABOVE = 100  # No case is looked for that has to slip past more rules of a higher priority.
_EFFORT = 3_000
Region = Callable[[Condition], Claim]
_MOST_RIVALS = 3
_MOST_PROVED = 1_000  # With more votes than these, running the examples is quicker than proving them.
_LOCK_EFFORT = 500


def decisive_conflicts(votes: VoteIndex) -> Iterator[Suspicion]:
    for output in votes.class_outputs():
        yield from islice(_conflicts(votes, output), MOST_SUSPICIONS)


def _conflicts(votes: VoteIndex, output: Output) -> Iterator[Suspicion]:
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
            if all(wanted) and (suspicion := _suspicion(votes, vote, wanted, votes.meeting(vote.box, higher))):
                yield suspicion
            for value in filter(vote.excludes, output.values):
                excluding[value] |= 1 << vote.number
        higher |= set_of(levels[priority])


def _suspicion(votes: VoteIndex, vote: IndexedVote, wanted: list[int], higher: int) -> Suspicion | None:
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
        box = search(all_of([holding(vote.rule.condition), *exclusions, *map(failing, above)]), effort=_EFFORT).box
        if box is not None:
            found = [next(rule for rule in rules if given(holding(rule.condition), box) is TRUE) for rules in partners]
            rules = list({rule.name: rule for rule in (vote.rule, *found)}.values())
            check = partial(_is_conflict, vote.conclusion.name, rules)
            return Suspicion(_finding(vote, rules[1:]), [box], check, vote.conclusion.name, holding == regions.full)
    return None


def _finding(vote: IndexedVote, others: list[Rule]) -> Diagnostic:
    whom = listed(map(cited, others)) if others else "itself"
    message = (
        f"The decisive rule {print_name(vote.rule.name)} can conflict with {whom}: "
        f"where they fire together, no class of {print_name(vote.conclusion.name)} is left."
    )
    remedy = "Give one of them a higher PRIORITY, or make their conditions exclude each other."
    return Diagnostic("conflict", "warning", vote.rule.name, place_of(vote.rule), message, remedy)


def _is_conflict(output: str, rules: list[Rule], trial: "ExampleRun") -> str | None:
    return "" if trial.is_conflict(output) and all(trial.fires(rule) for rule in rules) else None


def outvoted_locks(votes: VoteIndex) -> Iterator[Suspicion]:
    """A rule that holds only in part is meant to give way, so each is tried where it holds in full."""
    for output in votes.class_outputs():
        locked = [vote for vote in votes.about[output.name] if vote.rule.standing == "locked"]
        if locked:
            contest = _Contest(votes, VoteBounds(votes, output))
            yield from islice(filter(None, map(contest.suspicion, locked[: 5 * MOST_SUSPICIONS])), MOST_SUSPICIONS)


class _Upset:
    """One class overtaking another."""

    def __init__(self, winner: str | None, loser: str | None) -> None:
        self.gains: tuple[Side, ...] = (winner, False), (loser, True)
        self.losses: tuple[Side, ...] = (winner, True), (loser, False)


class _Contest:
    def __init__(self, votes: VoteIndex, ballot: VoteBounds) -> None:
        self.votes, self.ballot, self.regions = votes, ballot, votes.regions
        self.masks = {side: set_of(ballot.cast[side]) for side in ballot.most}
        self.decisive = set_of(ballot.decisive)
        self.is_small = len(votes.about[ballot.output.name]) <= _MOST_PROVED
        self.strongest = sorted(ballot.output.values, key=ballot.highest, reverse=True)

    def suspicion(self, vote: IndexedVote) -> Suspicion | None:
        condition, (output, value, against) = vote.rule.condition, vote.target
        start, degree = search(self.regions.full(condition)).box, 1.0
        if start is None:
            start, degree = search(self.regions.some(condition)).box, 0.5
        if start is None:
            return None
        finding, boxes, check = _lock_finding(vote), [], partial(_is_outvoted, vote, degree)
        for rival in [each for each in self.strongest if each != value][:_MOST_RIVALS]:
            upset = _Upset(value, rival) if against else _Upset(rival, value)
            for silence_first in (True, False) if self._could_happen(upset, vote, degree) else ():
                boxes.append(box := self._favouring(upset, start, silence_first=silence_first))
                if self.is_small and degree == 1 and not against and self._must_happen(upset, box):
                    message = f"{finding.message} {_outcome(rival, 'gets a higher score')}"
                    if box.keys() <= self.votes.base.inputs.keys():
                        return Suspicion(replace(finding, message=message), [box], check, output, follows=True)
        return Suspicion(finding, boxes, check, output) if boxes else None

    def _live(self, chosen: int, box: Box) -> list[IndexedVote]:
        """Those that may fire in the box, the heaviest first."""
        return list(self.votes.among(self.votes.meeting(box, chosen)))[::-1]

    def _could_happen(self, upset: _Upset, locked: IndexedVote, degree: float) -> bool:
        ballot, box = self.ballot, dict(locked.box)
        if degree == 1:
            narrow(box, self.regions.full(locked.rule.condition))
        sure = {locked.target[1:]: degree * locked.conclusion.weight}
        gains = sum(ballot.most_of(side, self._live(self.masks[side], box)) for side in upset.gains)
        return gains > sum(ballot.combine([ballot.least[side], sure.get(side, 0)]) for side in upset.losses) + SLACK

    def _must_happen(self, upset: _Upset, box: Box) -> bool:
        def total(side: Side, counted: Callable[[Condition], bool]) -> float:
            live = self._live(self.masks[side], box)
            weights = (vote.conclusion.weight for vote in live if counted(vote.rule.condition))
            return self.ballot.combine([self.ballot.least[side], *weights])

        def is_sure(condition: Condition) -> bool:
            return given(self.regions.full(condition), box) is TRUE

        def is_possible(condition: Condition) -> bool:
            return given(self.regions.none(condition), box) is not TRUE

        if any(is_possible(vote.rule.condition) for vote in self._live(self.decisive, box)):
            return False
        gains = sum(total(side, is_sure) for side in upset.gains)
        return gains > sum(total(side, is_possible) for side in upset.losses) + 2 * SLACK

    def _favouring(self, upset: _Upset, box: Box, *, silence_first: bool) -> Box:
        """Narrow the box, vote by vote, to where no decisive rule fires, the winner gets much and the loser little."""
        gains, losses = (sum(self.masks[side] for side in sides) for sides in (upset.gains, upset.losses))
        stages = [(self.regions.full, gains), (self.regions.none, losses)]
        for wish, chosen in [(self.regions.none, self.decisive), *(stages[::-1] if silence_first else stages)]:
            for vote in self._live(chosen, box)[:MOST_WEIGHED]:
                box = search(wish(vote.rule.condition), box, _LOCK_EFFORT).box or box
        return box


def _lock_finding(vote: IndexedVote) -> Diagnostic:
    name = print_name(vote.rule.name)
    message = f"The LOCKED rule {name} can be outvoted: LOCKED only keeps refinement from changing it."
    remedy = "If it must always win, make it DECISIVE."
    return Diagnostic("outvoted", "warning", vote.rule.name, place_of(vote.rule), message, remedy)


def _outcome(winner: str, what: str) -> str:
    return f"In the example it holds, yet {print_label(winner)} {what}."


def _is_outvoted(vote: IndexedVote, degree: float, trial: "ExampleRun") -> str | None:
    output, value, against = vote.target
    answer = trial.clear_answer(output)
    if answer is None or trial.degree(vote.rule) < degree - SLACK or not vote.excludes(answer):
        return None
    return None if trial.is_ruled_out(output, None if against else value) else _outcome(answer, "is the answer")
