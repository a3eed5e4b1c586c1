"""Bounds on the votes that an output's classes can get, and the classes that always lose."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from hes.analysis.weak_spots.claims import Box
from hes.analysis.weak_spots.finding import Finding, place_of
from hes.analysis.weak_spots.votes import Vote, Votes
from hes.language.lexer import print_label, print_name
from hes.language.printer import print_number
from hes.language.tree import Output

SLACK = 1e-9
MOST_WEIGHED = 60  # How many of the heaviest votes a search or a bound looks at one by one.
Side = tuple[str | None, bool]  # A class, and whether the votes are against it.


class Ballot:
    """The most and the least that each class of an output can get."""

    def __init__(self, votes: Votes, output: Output) -> None:
        self.output, self.additive = output, votes.base.logic == "additive"
        self.decisive = [vote for vote in votes.about[output.name] if vote.decisive]
        self.cast: dict[Side, list[Vote]] = defaultdict(list)
        for vote in votes.about[output.name]:
            if not vote.decisive:
                self.cast[vote.conclusion.value, vote.conclusion.against].append(vote)
        self.least: dict[Side, float] = defaultdict(float)
        for default in votes.defaults[output.name]:
            key = default.value, default.against
            self.least[key] = self.together([self.least[key], default.weight])
        sides = [(value, against) for value in output.values for against in (False, True)]
        self.most: dict[Side, float] = {side: self.most_of(side, self.cast[side]) for side in sides}

    def together(self, weights: Iterable[float]) -> float:
        return sum(weights) if self.additive else max(weights)

    def most_of(self, side: Side, cast: list[Vote]) -> float:
        """The most that these votes and the defaults can come to. Of rules that exclude each other, one counts."""
        heaviest = sorted(cast, key=lambda vote: -vote.conclusion.weight)
        groups: list[list[Vote]] = []
        for vote in heaviest[:MOST_WEIGHED]:
            home = next((group for group in groups if all(_apart(vote.box, each.box) for each in group)), None)
            if home is None:
                groups.append(home := [])
            home.append(vote)
        counting = [group[0] for group in groups] + heaviest[MOST_WEIGHED:]
        return self.together([self.least[side], *(vote.conclusion.weight for vote in counting)])

    def highest(self, value: str | None) -> float:
        return self.most[value, False] - self.least[value, True]

    def lowest(self, value: str | None, with_weight: float = 0.0) -> float:
        return self.together([self.least[value, False], with_weight]) - self.most[value, True]

    def settled_by(self, vote: Vote) -> bool:
        """Whether this vote, in full, outweighs all that could be cast otherwise."""
        value, weight = vote.conclusion.value, vote.conclusion.weight
        rivals = (self.highest(rival) for rival in self.output.values if rival != value)
        if vote.conclusion.against or weight < self.output.support_needed:
            return False
        return self.lowest(value, weight) > max(rivals, default=0.0) + (self.output.margin or 0) + SLACK


def _apart(first: Box, second: Box) -> bool:
    return any(not cells & second.get(axis, -1) for axis, cells in first.items())


def hopeless_classes(votes: Votes) -> Iterator[Finding]:
    for output in votes.class_outputs():
        ballot, name = Ballot(votes, output), print_name(output.name)
        if not votes.about[output.name] and not any(ballot.least.values()):
            message = f"No rule that can hold concludes {name}, so none of its classes can win."
            remedy = f"Write a rule that ends in THEN {name} IS {print_label(output.values[-1])}."
            yield Finding("cannot win", "warning", output.name, place_of(output), message, remedy)
            continue
        for value in output.values:
            if reason := _why_hopeless(ballot, value):
                subject = f"{name} IS {print_label(value)}"
                message = f"{subject} can never be concluded, so this class cannot win: {reason[0]}."
                yield Finding("cannot win", "warning", subject, place_of(output), message, reason[1])


def _why_hopeless(ballot: Ballot, value: str) -> tuple[str, str] | None:
    """The reason and the remedy."""
    output = ballot.output
    sparing = [vote for vote in ballot.decisive if not vote.excludes(value)]
    rivals = [rival for rival in output.values if rival != value and not any(each.excludes(rival) for each in sparing)]
    if not rivals:
        return None
    support, needed = ballot.most[value, False], output.support_needed
    rival = max(rivals, key=ballot.lowest)
    beaten = ballot.highest(value) <= ballot.lowest(rival) + (output.margin or 0) + SLACK
    if not support and (beaten or needed > SLACK):
        return "no rule that can hold votes for it", "Add a rule or a DEFAULT for it, or remove the class."
    if support < needed - SLACK:
        reason = f"its votes come to at most {_amount(support)}, and a conclusion needs {_amount(needed)}"
        return reason, "Raise its rules' weights, or lower NEEDS."
    if not beaten:
        return None
    margin = f", with a MARGIN of {_amount(output.margin)} to beat" if output.margin else ""
    reason = f"its score is at most {_amount(ballot.highest(value))}, and {print_label(rival)} always has at least"
    return f"{reason} {_amount(ballot.lowest(rival))}{margin}", "Raise its rules' weights, or lower the DEFAULT."


def _amount(number: float) -> str:
    return print_number(round(number, 6))
