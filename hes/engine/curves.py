"""The curved membership functions that other fuzzy tools offer, and the inverses of the monotone shapes."""

from collections.abc import Callable

import numpy as np

from hes.arrays import Floats


def ramp(height: Floats, width: Floats) -> Floats:
    # At a vertical edge this is 0 / 0, which `fmin` turns into 1.
    return np.maximum(np.fmin(height / width, 1.0), 0.0)


def gaussian(x: Floats, mean: Floats, sd: Floats) -> Floats:
    exponent = np.asarray((x - mean) / sd)
    exponent *= exponent
    exponent *= -0.5
    return np.exp(exponent, out=exponent)


def eased(degree: Floats) -> Floats:
    """Two parabolas that push a degree away from a half."""
    return np.where(degree <= 0.5, 2 * degree**2, 1 - 2 * (1 - degree) ** 2)


def uneased(degree: Floats) -> Floats:
    return np.where(degree <= 0.5, np.sqrt(degree / 2), 1 - np.sqrt((1 - degree) / 2))


def smooth_rising(x: Floats, foot: Floats, top: Floats) -> Floats:
    return eased(ramp(x - foot, top - foot))


def smooth_falling(x: Floats, top: Floats, foot: Floats) -> Floats:
    return eased(ramp(foot - x, foot - top))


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
    "smooth_rising": lambda degree, foot, top: along(uneased(degree), foot, top),
    "smooth_falling": lambda degree, top, foot: along(uneased(degree), foot, top),
    "sigmoid": lambda degree, middle, steepness: middle - np.log(1 / degree - 1) / steepness,
    "concave": lambda degree, half, full: along(2 - 1 / degree, half, full),
    "arc": lambda degree, start, full: along(1 - np.sqrt(1 - degree**2), start, full),
}
