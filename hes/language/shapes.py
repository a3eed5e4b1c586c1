"""The shapes that a term may have, and the hedges that may stand before it."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import isfinite
from typing import NamedTuple

HEDGES = ("very", "somewhat")


def _in_order(points: Sequence[float]) -> str | None:
    if any(left > right for left, right in pairwise(points)):
        return "are out of order: write them from the smallest to the largest"
    return None if isfinite(points[-1] - points[0]) else "are too far apart to compute with"


def _has_spread(points: Sequence[float]) -> str | None:
    return None if points[1] > 0 else "give it no width: the second, the standard deviation, must be above 0"


class Shape(NamedTuple):
    points: tuple[str, ...]  # What each number stands for.
    flaw: Callable[[Sequence[float]], str | None] = _in_order  # Ends the sentence "The points of this term …".


SHAPES = {
    "rising": Shape(("start", "full")),
    "falling": Shape(("full", "end")),
    "triangle": Shape(("start", "peak", "end")),
    "trapezoid": Shape(("start", "full from", "full to", "end")),
    "gaussian": Shape(("mean", "standard deviation"), _has_spread),
}
