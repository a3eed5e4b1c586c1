"""Membership functions, each beside its derivatives by its own points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hes.arrays import Floats
from hes.language.tree import Term

_STEP, _LEAST_SIZE = 1e-7, 1e-2  # A difference steps by the first times the size of a point, plus the second.


def ramp(height: Floats, width: Floats) -> Floats:
    # At a vertical edge this is 0 / 0, which `fmin` turns into 1.
    return np.maximum(np.fmin(height / width, 1.0), 0.0)


def gaussian(x: Floats, mean: Floats, sd: Floats) -> Floats:
    exponent = np.asarray((x - mean) / sd)
    exponent *= exponent
    exponent *= -0.5
    return np.exp(exponent, out=exponent)


def intensify(degree: Floats) -> Floats:
    """Two parabolas that push a degree away from a half."""
    return np.where(degree <= 0.5, 2 * degree**2, 1 - 2 * (1 - degree) ** 2)


def diffuse(degree: Floats) -> Floats:
    return np.where(degree <= 0.5, np.sqrt(degree / 2), 1 - np.sqrt((1 - degree) / 2))


def smooth_rising(x: Floats, foot: Floats, top: Floats) -> Floats:
    return intensify(ramp(x - foot, top - foot))


def smooth_falling(x: Floats, top: Floats, foot: Floats) -> Floats:
    return intensify(ramp(foot - x, foot - top))


def smooth_trapezoid(x: Floats, a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    return smooth_rising(x, a, b) * smooth_falling(x, c, d)


def bell(x: Floats, centre: Floats, half_width: Floats, steepness: Floats) -> Floats:
    degree: Floats = 1 / (1 + np.abs((x - centre) / half_width) ** (2 * steepness))
    return degree


def two_gaussians(x: Floats, left: Floats, left_sd: Floats, right: Floats, right_sd: Floats) -> Floats:
    return gaussian(np.minimum(x, left), left, left_sd) * gaussian(np.maximum(x, right), right, right_sd)


def two_gaussians_peak(left: Floats, left_sd: Floats, right: Floats, right_sd: Floats) -> Floats:
    return np.minimum(left, left + (right - left) / (1 + (right_sd / left_sd) ** 2))


def notch(x: Floats, mean: Floats, sd: Floats) -> Floats:
    return 1 - gaussian(x, mean, sd)


def sigmoid(x: Floats, middle: Floats, steepness: Floats) -> Floats:
    degree: Floats = 1 / (1 + np.exp(steepness * (middle - x)))
    return degree


def sigmoid_product(x: Floats, *points: Floats) -> Floats:
    return sigmoid(x, *points[:2]) * sigmoid(x, *points[2:])


def _sigmoid_gap(x: Floats, first: Floats, first_slope: Floats, second: Floats, second_slope: Floats) -> Floats:
    """Where both are near 1, subtracting one from the other would leave only rounding."""
    one, other = first_slope * (x - first), second_slope * (x - second)
    side = np.where(one + other > 0, -1.0, 1.0)
    gap: Floats = side * (1 / (1 + np.exp(-side * one)) - 1 / (1 + np.exp(-side * other)))
    return gap


def sigmoid_difference(x: Floats, *points: Floats) -> Floats:
    return np.abs(_sigmoid_gap(x, *points))


def sigmoid_excess(x: Floats, *points: Floats) -> Floats:
    return np.maximum(_sigmoid_gap(x, *points), 0.0)


def cosine(x: Floats, centre: Floats, width: Floats) -> Floats:
    degree: Floats = (1 + np.cos(np.pi * np.clip(2 * (x - centre) / width, -1, 1))) / 2
    return degree


def spike(x: Floats, centre: Floats, width: Floats) -> Floats:
    return np.exp(-np.abs(10 * (x - centre) / width))


def concave(x: Floats, half: Floats, full: Floats) -> Floats:
    degree: Floats = 1 / (1 + np.maximum((full - x) / (full - half), 0.0))
    return degree


def arc(x: Floats, start: Floats, full: Floats) -> Floats:
    return np.sqrt(1 - (1 - ramp(x - start, full - start)) ** 2)


def semi_ellipse(x: Floats, start: Floats, end: Floats) -> Floats:
    along = ramp(x - start, end - start)
    degree: Floats = 2 * np.sqrt(along * (1 - along))
    return degree


def joined_points(x: Floats, *points: Floats) -> Floats:
    """Straight lines through pairs of a value and its degree. At a vertical edge the higher degree holds."""
    values, degrees = points[::2], points[1::2]
    degree: Floats = degrees[0] + np.zeros_like(x)
    for start, end, first, last in zip(values, values[1:], degrees, degrees[1:], strict=False):
        along = first + (last - first) * ramp(x - start, end - start)
        degree = np.where(x > start, along, np.where(x == start, np.maximum(degree, along), degree))
    return degree


def along(degree: Floats, foot: Floats, top: Floats) -> Floats:
    """Where a straight line from the foot to the top has this degree."""
    return foot + degree * (top - foot)


INVERSES: dict[str, Callable[..., Floats]] = {
    "rising": along,
    "falling": lambda degree, top, foot: along(degree, foot, top),
    "smooth_rising": lambda degree, foot, top: along(diffuse(degree), foot, top),
    "smooth_falling": lambda degree, top, foot: along(diffuse(degree), foot, top),
    "sigmoid": lambda degree, middle, steepness: middle - np.log(1 / degree - 1) / steepness,
    "concave": lambda degree, half, full: along(2 - 1 / degree, half, full),
    "arc": lambda degree, start, full: along(1 - np.sqrt(1 - degree**2), start, full),
}


@dataclass(frozen=True)
class MembershipFunction:
    """Each function takes the term's points last, as numbers or as arrays that broadcast."""

    degree: Callable[..., Floats]
    gradients: Callable[..., list[Floats]]
    # Where the degree is highest; it never rises on the way out from there. None where no such place is known.
    peak: Callable[..., Floats] | None


def _rising(x: Floats, foot: Floats, top: Floats) -> Floats:
    return ramp(x - foot, top - foot)


def _falling(x: Floats, top: Floats, foot: Floats) -> Floats:
    return ramp(foot - x, foot - top)


def _ramp_gradients(degree: Floats, foot: Floats, top: Floats) -> list[Floats]:
    """By the foot and by the top."""
    rate = 1 / (top - foot)
    steepness = ((degree > 0) & (degree < 1)) * np.where(np.isfinite(rate), rate, 0.0)  # A vertical edge has none.
    return [(degree - 1) * steepness, -degree * steepness]


def _rising_gradients(x: Floats, foot: Floats, top: Floats) -> list[Floats]:
    return _ramp_gradients(_rising(x, foot, top), foot, top)


def _falling_gradients(x: Floats, top: Floats, foot: Floats) -> list[Floats]:
    return _ramp_gradients(_falling(x, top, foot), foot, top)[::-1]


def _trapezoid(x: Floats, a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    return np.maximum(np.fmin(np.fmin((x - a) / (b - a), (d - x) / (d - c)), 1.0), 0.0)


def _trapezoid_gradients(x: Floats, a: Floats, b: Floats, c: Floats, d: Floats) -> list[Floats]:
    return _rising_gradients(x, a, b) + _falling_gradients(x, c, d)


def _triangle(x: Floats, a: Floats, b: Floats, c: Floats) -> Floats:
    return _trapezoid(x, a, b, b, c)


def _triangle_gradients(x: Floats, a: Floats, b: Floats, c: Floats) -> list[Floats]:
    by_a, by_left_top, by_right_top, by_c = _trapezoid_gradients(x, a, b, b, c)
    return [by_a, by_left_top + by_right_top, by_c]


def _gaussian_gradients(x: Floats, mean: Floats, sd: Floats) -> list[Floats]:
    distance = np.clip((x - mean) / sd, -40, 40)  # The gradient is 0 out there, but infinity times 0 is not.
    by_mean = gaussian(x, mean, sd) * distance / sd
    return [by_mean, by_mean * distance]


def _first(*points: Floats) -> Floats:
    return points[0]


def _second(*points: Floats) -> Floats:
    return points[1]


def _curve(degree: Callable[..., Floats], peak: Callable[..., Floats] | None = None) -> MembershipFunction:
    """A shape whose gradients are central differences."""

    def gradients(x: Floats, *points: Floats) -> list[Floats]:
        found = []
        for at, point in enumerate(points):
            step = _STEP * (np.abs(point) + _LEAST_SIZE)
            below, above = (degree(x, *points[:at], point + move, *points[at + 1 :]) for move in (-step, step))
            found.append((above - below) / (2 * step))
        return found

    return MembershipFunction(degree, gradients, peak)


MEMBERSHIP_FUNCTIONS = {
    "rising": MembershipFunction(_rising, _rising_gradients, _second),
    "falling": MembershipFunction(_falling, _falling_gradients, _first),
    "triangle": MembershipFunction(_triangle, _triangle_gradients, _second),
    "trapezoid": MembershipFunction(_trapezoid, _trapezoid_gradients, _second),
    "gaussian": MembershipFunction(gaussian, _gaussian_gradients, _first),
    "points": _curve(joined_points),
    "smooth_rising": _curve(smooth_rising, _second),
    "smooth_falling": _curve(smooth_falling, _first),
    "smooth_trapezoid": _curve(smooth_trapezoid, _second),
    "bell": _curve(bell, _first),
    "two_gaussians": _curve(two_gaussians, two_gaussians_peak),
    "notch": _curve(notch),
    "cosine": _curve(cosine, _first),
    "spike": _curve(spike, _first),
    "sigmoid": _curve(sigmoid, lambda middle, steepness: steepness * np.inf),
    "sigmoid_product": _curve(sigmoid_product),
    "sigmoid_difference": _curve(sigmoid_difference),
    "sigmoid_excess": _curve(sigmoid_excess),
    "concave": _curve(concave, _second),
    "arc": _curve(arc, _second),
    "semi_ellipse": _curve(semi_ellipse, lambda start, end: (start + end) / 2),
}


def membership(term: Term, x: Floats) -> Floats:
    """The term's degree at each of these known values."""
    with np.errstate(all="ignore"):
        return term.height * MEMBERSHIP_FUNCTIONS[term.shape].degree(x, *np.array(term.points))


def landmarks(term: Term) -> list[float]:
    """Values that include every corner of the term and its peak."""
    peak = MEMBERSHIP_FUNCTIONS[term.shape].peak
    with np.errstate(all="ignore"):
        peaks = [float(peak(*np.array(term.points)))] if peak else []
    return [*term.points[:: 2 if term.shape == "points" else 1], *filter(np.isfinite, peaks)]
