"""Decisive rules that can fire together and leave no class."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from hes.analysis.weak_spots.claims import TRUE, Claim, all_of, given, quorum, search
from hes.analysis.weak_spots.examples import MOST_SUSPICIONS, Suspicion
from hes.analysis.weak_spots.finding import Finding, cited, place_of
from hes.analysis.weak_spots.votes import Vote, Votes, set_of
from hes.counting import listed
from hes.language.conditions import Condition, Not
from hes.language.lexer import print_name
from hes.language.tree import Output, Rule

if TYPE_CHECKING:
    from hes.analysis.weak_spots.trials import Trial

_MOST_PARTNERS = 30
_MOST_ABOVE = 100  # No case is looked for that has to slip past more rules of a higher priority.
_EFFORT = 3_000
Region = Callable[[Condition], Claim]


def decisive_conflicts(votes: Votes) -> Iterator[Suspicion]:
    for output in votes.class_outputs():
        yield from islice(_conflicts(votes, output), MOST_SUSPICIONS)


def _conflicts(votes: Votes, output: Output) -> Iterator[Suspicion]:
    """Each rule is held against the earlier ones of its priority. Between priorities there is no conflict."""
    levels: dict[int, list[Vote]] = defaultdict(list)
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


def _suspicion(votes: Votes, vote: Vote, wanted: list[int], higher: int) -> Suspicion | None:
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


def _finding(vote: Vote, others: list[Rule]) -> Finding:
    whom = listed(map(cited, others)) if others else "itself"
    message = (
        f"The decisive rule {print_name(vote.rule.name)} can conflict with {whom}: "
        f"where they fire together, no class of {print_name(vote.conclusion.name)} is left."
    )
    remedy = "Give one of them a higher PRIORITY, or make their conditions exclude each other."
    return Finding("conflict", "warning", vote.rule.name, place_of(vote.rule), message, remedy)


def _is_conflict(output: str, rules: list[Rule], trial: "Trial") -> str | None:
    return "" if trial.is_conflict(output) and all(trial.fires(rule) for rule in rules) else None
