"""Membership functions, each beside its derivatives by its own points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hes.arrays import Floats
from hes.language.tree import Term


@dataclass(frozen=True)
class Shape:
    """Each function takes the term's points last, as numbers or as arrays that broadcast."""

    degree: Callable[..., Floats]
    slopes: Callable[..., list[Floats]]
    peak: Callable[..., Floats]  # Where the degree is highest; it never rises on the way out from there.


def _rising(x: Floats, foot: Floats, top: Floats) -> Floats:
    return _ramp(x - foot, top - foot)


def _falling(x: Floats, top: Floats, foot: Floats) -> Floats:
    return _ramp(foot - x, foot - top)


def _ramp(height: Floats, width: Floats) -> Floats:
    # At a vertical edge this is 0 / 0, which `fmin` turns into 1.
    return np.maximum(np.fmin(height / width, 1.0), 0.0)


def _ramp_slopes(degree: Floats, foot: Floats, top: Floats) -> list[Floats]:
    """By the foot and by the top."""
    steepness = np.where((degree > 0) & (degree < 1), 1 / (top - foot), 0.0)
    return [(degree - 1) * steepness, -degree * steepness]


def _rising_slopes(x: Floats, foot: Floats, top: Floats) -> list[Floats]:
    return _ramp_slopes(_rising(x, foot, top), foot, top)


def _falling_slopes(x: Floats, top: Floats, foot: Floats) -> list[Floats]:
    return _ramp_slopes(_falling(x, top, foot), foot, top)[::-1]


def _trapezoid(x: Floats, a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    return np.maximum(np.fmin(np.fmin((x - a) / (b - a), (d - x) / (d - c)), 1.0), 0.0)


def _trapezoid_slopes(x: Floats, a: Floats, b: Floats, c: Floats, d: Floats) -> list[Floats]:
    return _rising_slopes(x, a, b) + _falling_slopes(x, c, d)


def _triangle(x: Floats, a: Floats, b: Floats, c: Floats) -> Floats:
    return _trapezoid(x, a, b, b, c)


def _triangle_slopes(x: Floats, a: Floats, b: Floats, c: Floats) -> list[Floats]:
    by_a, by_left_top, by_right_top, by_c = _trapezoid_slopes(x, a, b, b, c)
    return [by_a, by_left_top + by_right_top, by_c]


def _gaussian(x: Floats, mean: Floats, sd: Floats) -> Floats:
    return np.exp(-0.5 * ((x - mean) / sd) ** 2)


def _gaussian_slopes(x: Floats, mean: Floats, sd: Floats) -> list[Floats]:
    distance = np.clip((x - mean) / sd, -40, 40)  # The slope is 0 out there, but infinity times 0 is not.
    by_mean = _gaussian(x, mean, sd) * distance / sd
    return [by_mean, by_mean * distance]


def _first(*points: Floats) -> Floats:
    return points[0]


def _second(*points: Floats) -> Floats:
    return points[1]


SHAPES = {
    "rising": Shape(_rising, _rising_slopes, _second),
    "falling": Shape(_falling, _falling_slopes, _first),
    "triangle": Shape(_triangle, _triangle_slopes, _second),
    "trapezoid": Shape(_trapezoid, _trapezoid_slopes, _second),
    "gaussian": Shape(_gaussian, _gaussian_slopes, _first),
}


def membership(term: Term, x: Floats) -> Floats:
    """The term's degree at each of these known values."""
    with np.errstate(all="ignore"):
        return SHAPES[term.shape].degree(x, *np.array(term.points))
