"""The shapes that a term may have, and the hedges that may stand before it."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import inf, isfinite
from typing import NamedTuple

HEDGES = ("very", "somewhat")
RARE_HEDGES = ("extremely", "seldom", "highly", "slightly")  # Keywords only before a term.
Points = Sequence[float]
Interval = tuple[float, float]


def _in_order(points: Points) -> str | None:
    if any(left > right for left, right in pairwise(points)):
        return "are out of order: write them from the smallest to the largest"
    return None if isfinite(points[-1] - points[0]) else "are too far apart to compute with"


def _has_spread(points: Points) -> str | None:
    return None if points[1] > 0 else "give it no width: the second, the standard deviation, must be above 0"


def _has_width(points: Points) -> str | None:
    return None if min(points[1:]) > 0 else "give it no width: all but the first must be above 0"


def _has_two_spreads(points: Points) -> str | None:
    return None if min(points[1::2]) > 0 else "give it no width: the second and the fourth must be above 0"


def _has_steepness(points: Points) -> str | None:
    return None if all(points[1::2]) else "give it no slope: a steepness cannot be 0"


def _distinct(points: Points) -> str | None:
    return _in_order(sorted(points)) if points[0] != points[1] else "give it no width: they must differ"


def _in_pairs(points: Points) -> str | None:
    if len(points) % 2 or not all(0 <= degree <= 1 for degree in points[1::2]):
        return "must be pairs of a value and its degree, which is from 0 to 1"
    return _in_order(points[::2])


def _at_first(points: Points) -> Interval:
    return points[0], points[0]


def _beyond(points: Points) -> Interval:
    return (points[1], inf) if points[1] >= points[0] else (-inf, points[1])


def _before(points: Points) -> Interval:
    return -inf, points[0]


def _between(points: Points) -> Interval:
    return points[1], points[-2]


def _highest_points(points: Points) -> Interval | None:
    values, degrees = (-inf, *points[::2], inf), (points[1], *points[1::2], points[-1])
    full = [at for at, degree in enumerate(degrees) if degree == 1]
    return (values[full[0]], values[full[-1]]) if full and full[-1] - full[0] < len(full) else None


class Shape(NamedTuple):
    points: tuple[str, ...]  # What each number stands for. Empty where there may be any number of them.
    flaw: Callable[[Points], str | None] = _in_order  # Ends the sentence "The points of this term …".
    plateau: Callable[[Points], Interval | None] = lambda points: None  # The one interval where the degree is 1.
    positions: slice = slice(None)  # Which of the points are values on the scale.


_FIRST, _EVERY_OTHER = slice(1), slice(0, None, 2)
_RISING = Shape(("start", "full"), plateau=_beyond)
_FALLING = Shape(("full", "end"), plateau=_before)
_TRAPEZOID = Shape(("start", "full from", "full to", "end"), plateau=_between)
_TWO_SIGMOIDS = Shape(
    ("first middle", "first steepness", "second middle", "second steepness"), _has_steepness, positions=_EVERY_OTHER
)
SHAPES = {
    "rising": _RISING,
    "falling": _FALLING,
    "triangle": Shape(("start", "peak", "end"), plateau=_between),
    "trapezoid": _TRAPEZOID,
    "gaussian": Shape(("mean", "standard deviation"), _has_spread, _at_first, _FIRST),
    "points": Shape((), _in_pairs, _highest_points, _EVERY_OTHER),
    "smooth_rising": _RISING,
    "smooth_falling": _FALLING,
    "smooth_trapezoid": _TRAPEZOID,
    "bell": Shape(("centre", "half width", "steepness"), _has_width, _at_first, _FIRST),
    "two_gaussians": Shape(
        ("left mean", "left deviation", "right mean", "right deviation"),
        _has_two_spreads,
        lambda points: (points[0], points[2]) if points[0] <= points[2] else None,
        _EVERY_OTHER,
    ),
    "notch": Shape(("mean", "standard deviation"), _has_spread, positions=_FIRST),
    "cosine": Shape(("centre", "width"), _has_width, _at_first, _FIRST),
    "spike": Shape(("centre", "width"), _has_width, _at_first, _FIRST),
    "sigmoid": Shape(("middle", "steepness"), _has_steepness, positions=_FIRST),
    "sigmoid_product": _TWO_SIGMOIDS,
    "sigmoid_difference": _TWO_SIGMOIDS,
    "sigmoid_excess": _TWO_SIGMOIDS,
    "concave": Shape(("half", "full"), _distinct, _beyond),
    "arc": Shape(("start", "full"), _distinct, _beyond),
    "semi_ellipse": Shape(
        ("start", "end"),
        lambda points: _distinct(points) or _in_order(points),
        lambda points: (sum(points) / 2, sum(points) / 2),
    ),
}
STRAIGHT = ("rising", "falling", "triangle", "trapezoid", "points")
MONOTONE = ("rising", "falling", "smooth_rising", "smooth_falling", "sigmoid", "concave", "arc")
