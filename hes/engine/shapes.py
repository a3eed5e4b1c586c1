"""Membership functions, each beside its derivatives by its own points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hes.arrays import Floats
from hes.engine import curves
from hes.engine.curves import gaussian, ramp
from hes.language.tree import Term

_STEP, _LEAST_SIZE = 1e-7, 1e-2  # A difference steps by the first times the size of a point, plus the second.


@dataclass(frozen=True)
class Shape:
    """Each function takes the term's points last, as numbers or as arrays that broadcast."""

    degree: Callable[..., Floats]
    slopes: Callable[..., list[Floats]]
    # Where the degree is highest; it never rises on the way out from there. None where no such place is known.
    peak: Callable[..., Floats] | None


def _rising(x: Floats, foot: Floats, top: Floats) -> Floats:
    return ramp(x - foot, top - foot)


def _falling(x: Floats, top: Floats, foot: Floats) -> Floats:
    return ramp(foot - x, foot - top)


def _ramp_slopes(degree: Floats, foot: Floats, top: Floats) -> list[Floats]:
    """By the foot and by the top."""
    rate = 1 / (top - foot)
    steepness = ((degree > 0) & (degree < 1)) * np.where(np.isfinite(rate), rate, 0.0)  # A vertical edge has none.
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


def _gaussian_slopes(x: Floats, mean: Floats, sd: Floats) -> list[Floats]:
    distance = np.clip((x - mean) / sd, -40, 40)  # The slope is 0 out there, but infinity times 0 is not.
    by_mean = gaussian(x, mean, sd) * distance / sd
    return [by_mean, by_mean * distance]


def _first(*points: Floats) -> Floats:
    return points[0]


def _second(*points: Floats) -> Floats:
    return points[1]


def _curve(degree: Callable[..., Floats], peak: Callable[..., Floats] | None = None) -> Shape:
    """A shape whose slopes are central differences."""

    def slopes(x: Floats, *points: Floats) -> list[Floats]:
        found = []
        for at, point in enumerate(points):
            step = _STEP * (np.abs(point) + _LEAST_SIZE)
            below, above = (degree(x, *points[:at], point + move, *points[at + 1 :]) for move in (-step, step))
            found.append((above - below) / (2 * step))
        return found

    return Shape(degree, slopes, peak)


SHAPES = {
    "rising": Shape(_rising, _rising_slopes, _second),
    "falling": Shape(_falling, _falling_slopes, _first),
    "triangle": Shape(_triangle, _triangle_slopes, _second),
    "trapezoid": Shape(_trapezoid, _trapezoid_slopes, _second),
    "gaussian": Shape(gaussian, _gaussian_slopes, _first),
    "points": _curve(curves.joined_points),
    "smooth_rising": _curve(curves.smooth_rising, _second),
    "smooth_falling": _curve(curves.smooth_falling, _first),
    "smooth_trapezoid": _curve(curves.smooth_trapezoid, _second),
    "bell": _curve(curves.bell, _first),
    "two_gaussians": _curve(curves.two_gaussians, curves.two_gaussians_peak),
    "notch": _curve(curves.notch),
    "cosine": _curve(curves.cosine, _first),
    "spike": _curve(curves.spike, _first),
    "sigmoid": _curve(curves.sigmoid, lambda middle, steepness: steepness * np.inf),
    "sigmoid_product": _curve(curves.sigmoid_product),
    "sigmoid_difference": _curve(curves.sigmoid_difference),
    "sigmoid_excess": _curve(curves.sigmoid_excess),
    "concave": _curve(curves.concave, _second),
    "arc": _curve(curves.arc, _second),
    "semi_ellipse": _curve(curves.semi_ellipse, lambda start, end: (start + end) / 2),
}


def membership(term: Term, x: Floats) -> Floats:
    """The term's degree at each of these known values."""
    with np.errstate(all="ignore"):
        return term.height * SHAPES[term.shape].degree(x, *np.array(term.points))


def landmarks(term: Term) -> list[float]:
    """Values that include every corner of the term and its peak."""
    peak = SHAPES[term.shape].peak
    with np.errstate(all="ignore"):
        peaks = [float(peak(*np.array(term.points)))] if peak else []
    return [*term.points[:: 2 if term.shape == "points" else 1], *filter(np.isfinite, peaks)]
