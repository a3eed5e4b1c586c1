"""Locked rules that can lose the vote."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from hes.analysis.weak_spots.ballot import MOST_WEIGHED, SLACK, Ballot, Side
from hes.analysis.weak_spots.claims import TRUE, Box, given, narrow, search
from hes.analysis.weak_spots.examples import MOST_SUSPICIONS, Suspicion
from hes.analysis.weak_spots.finding import Finding, place_of
from hes.analysis.weak_spots.votes import Vote, Votes, set_of
from hes.language.conditions import Condition
from hes.language.lexer import print_label, print_name

if TYPE_CHECKING:
    from hes.analysis.weak_spots.trials import Trial

_MOST_RIVALS = 3
_MOST_PROVED = 1_000  # With more votes than these, running the examples is quicker than proving them.
_EFFORT = 500


def outvoted_locks(votes: Votes) -> Iterator[Suspicion]:
    """A rule that holds only in part is meant to give way, so each is tried where it holds in full."""
    for output in votes.class_outputs():
        locked = [vote for vote in votes.about[output.name] if vote.rule.standing == "locked"]
        if locked:
            contest = _Contest(votes, Ballot(votes, output))
            yield from islice(filter(None, map(contest.suspicion, locked[: 5 * MOST_SUSPICIONS])), MOST_SUSPICIONS)


class _Upset:
    """One class overtaking another."""

    def __init__(self, winner: str | None, loser: str | None) -> None:
        self.gains: tuple[Side, ...] = (winner, False), (loser, True)
        self.losses: tuple[Side, ...] = (winner, True), (loser, False)


class _Contest:
    def __init__(self, votes: Votes, ballot: Ballot) -> None:
        self.votes, self.ballot, self.regions = votes, ballot, votes.regions
        self.masks = {side: set_of(ballot.cast[side]) for side in ballot.most}
        self.decisive = set_of(ballot.decisive)
        self.is_small = len(votes.about[ballot.output.name]) <= _MOST_PROVED
        self.strongest = sorted(ballot.output.values, key=ballot.highest, reverse=True)

    def suspicion(self, vote: Vote) -> Suspicion | None:
        condition, (output, value, against) = vote.rule.condition, vote.target
        start, degree = search(self.regions.full(condition)).box, 1.0
        if start is None:
            start, degree = search(self.regions.some(condition)).box, 0.5
        if start is None:
            return None
        finding, boxes, check = _finding(vote), [], partial(_is_outvoted, vote, degree)
        for rival in [each for each in self.strongest if each != value][:_MOST_RIVALS]:
            upset = _Upset(value, rival) if against else _Upset(rival, value)
            for silence_first in (True, False) if self._could_happen(upset, vote, degree) else ():
                boxes.append(box := self._favouring(upset, start, silence_first=silence_first))
                if self.is_small and degree == 1 and not against and self._must_happen(upset, box):
                    message = f"{finding.message} {_outcome(rival, 'gets a higher score')}"
                    if box.keys() <= self.votes.base.inputs.keys():
                        return Suspicion(replace(finding, message=message), [box], check, output, follows=True)
        return Suspicion(finding, boxes, check, output) if boxes else None

    def _live(self, chosen: int, box: Box) -> list[Vote]:
        """Those that may fire in the box, the heaviest first."""
        return list(self.votes.among(self.votes.meeting(box, chosen)))[::-1]

    def _could_happen(self, upset: _Upset, locked: Vote, degree: float) -> bool:
        ballot, box = self.ballot, dict(locked.box)
        if degree == 1:
            narrow(box, self.regions.full(locked.rule.condition))
        sure = {locked.target[1:]: degree * locked.conclusion.weight}
        gains = sum(ballot.most_of(side, self._live(self.masks[side], box)) for side in upset.gains)
        return gains > sum(ballot.together([ballot.least[side], sure.get(side, 0)]) for side in upset.losses) + SLACK

    def _must_happen(self, upset: _Upset, box: Box) -> bool:
        def total(side: Side, counted: Callable[[Condition], bool]) -> float:
            live = self._live(self.masks[side], box)
            weights = (vote.conclusion.weight for vote in live if counted(vote.rule.condition))
            return self.ballot.together([self.ballot.least[side], *weights])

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
                box = search(wish(vote.rule.condition), box, _EFFORT).box or box
        return box


def _finding(vote: Vote) -> Finding:
    name = print_name(vote.rule.name)
    message = f"The LOCKED rule {name} can be outvoted: LOCKED only keeps refinement from changing it."
    remedy = "If it must always win, make it DECISIVE."
    return Finding("outvoted", "warning", vote.rule.name, place_of(vote.rule), message, remedy)


def _outcome(winner: str, what: str) -> str:
    return f"In the example it holds, yet {print_label(winner)} {what}."


def _is_outvoted(vote: Vote, degree: float, trial: "Trial") -> str | None:
    output, value, against = vote.target
    answer = trial.clear_answer(output)
    if answer is None or trial.degree(vote.rule) < degree - SLACK or not vote.excludes(answer):
        return None
    return None if trial.is_ruled_out(output, None if against else value) else _outcome(answer, "is the answer")
