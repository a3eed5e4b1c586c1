"""What is valid in a rule base, but probably not what its author meant.

A finding is made only where it is proved, so a search that runs out of time finds nothing. NumPy and the engine load
only for an example that has to be run.
"""

from dataclasses import replace

from hes.analysis.weak_spots import ballot, conflicts, coverage, locks, redundancy, unused
from hes.analysis.weak_spots.examples import confirmed
from hes.analysis.weak_spots.finding import Finding, in_order
from hes.analysis.weak_spots.regions import Regions
from hes.analysis.weak_spots.votes import Votes
from hes.language.tree import RuleBase


def weak_spots(base: RuleBase) -> list[Finding]:
    """Those that show without cases, in the order of the file."""
    regions = Regions(base)
    votes = Votes(regions)
    suspicions = [
        *coverage.gaps(regions),
        *coverage.silences(votes),
        *conflicts.decisive_conflicts(votes),
        *locks.outvoted_locks(votes),
    ]
    return in_order(
        [
            *_qualified(base, _impossibilities(votes)),
            *redundancy.needless_votes(votes),
            *unused.unused_declarations(base),
            *confirmed(regions, suspicions),
        ]
    )


def _impossibilities(votes: Votes) -> list[Finding]:
    return [*coverage.impossible_conditions(votes.regions), *ballot.hopeless_classes(votes)]


def _qualified(base: RuleBase, findings: list[Finding]) -> list[Finding]:
    """`fever AND NOT fever` is surely a slip, but it does hold for "maybe". A finding claims only what is true."""
    if not findings or not any(each.kind == "fact" for each in base.inputs.values()):
        return findings
    always = {each.message for each in _impossibilities(Votes(Regions(base, with_degrees=True)))}
    proviso = "This takes each fact as a plain yes or no: a degree such as maybe could change it."
    return [each if each.message in always else replace(each, message=f"{each.message} {proviso}") for each in findings]
