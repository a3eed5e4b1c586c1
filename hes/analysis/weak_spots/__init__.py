"""What is valid in a rule base, but probably not what its author meant.

A finding is made only where it is proved, so a search that runs out of time finds nothing. NumPy and the engine load
only for an example that has to be run.
"""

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
            *coverage.impossible_conditions(regions),
            *redundancy.needless_votes(votes),
            *ballot.hopeless_classes(votes),
            *unused.unused_declarations(base),
            *confirmed(regions, suspicions),
        ]
    )
