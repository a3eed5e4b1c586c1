"""The choices of operator and method that a base may make."""

from typing import Literal, NamedTuple

_FAMILIES = ("einstein", "bounded", "hamacher", "drastic", "nilpotent")  # Each has an AND and an OR.
CONJUNCTIONS = ("min", "product", *_FAMILIES)
DISJUNCTIONS = ("max", "probabilistic", *_FAMILIES)
USUAL_OPERATORS = {"additive": ("product", "probabilistic"), "minmax": ("min", "max")}
WEIGHTED_METHODS = ("weighted_average", "weighted_sum")
# The clauses of a numeric output that choose among words.
CHOICES = {
    "METHOD": ("centroid", "bisector", "mean_of_maxima", "smallest_of_maxima", "largest_of_maxima", *WEIGHTED_METHODS),
    "IMPLICATION": CONJUNCTIONS,
    "AGGREGATION": (*DISJUNCTIONS, "sum"),
    "HEDGING": ("term", "strength"),
}


class Settings(NamedTuple):
    """How a numeric output is estimated, with the defaults filled in."""

    style: Literal["mamdani", "sugeno", "tsukamoto"]
    method: str
    implication: str
    aggregation: str
    hedging: str  # What a hedge or NOT in a conclusion acts on.
