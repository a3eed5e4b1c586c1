"""First terms for a column of numbers, in figures that a person would choose."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hes.language.tree import Term

_SHARES = (0.15, 0.5, 0.85)  # Where low, medium and high reach their full degree.


def round_number(value: float, scale: float) -> float:
    """The nearest multiple of a round step (1 or 5 times a power of ten) that is at most a tenth of `scale`.

    `scale` is a distance that matters for this quantity, such as the spread of its values.
    """
    if not (math.isfinite(value) and 1e-300 < scale < math.inf):
        return float(value)
    leading, _, exponent = f"{scale / 10:e}".partition("e")
    step = 5 if float(leading) >= 5 else 1
    steps = float(value) / (step * 10.0 ** int(exponent))
    rounded = float(f"{round(steps) * step}e{exponent}") if abs(steps) < 2**53 else math.inf
    return rounded if math.isfinite(rounded) else float(value)


def draft_terms(values: ArrayLike) -> tuple[Term, ...]:
    """Low, medium and high, whose degrees add up to 1. Two distinct values get two terms, and one gets none."""
    numbers = np.asarray(values, dtype=np.float64)
    numbers = numbers[np.abs(numbers) < 1e300]
    distinct = np.unique(numbers)
    if len(distinct) < 2:
        return ()
    # Where most cases share one value, such as zero, the distinct values show the spread better.
    for sample, shares in ((numbers, _SHARES), (distinct, _SHARES), (distinct, (0, 0.5, 1))):
        points = np.quantile(sample, shares, method="nearest").tolist()
        if (gap := min(points[1] - points[0], points[2] - points[1])) > 0:
            low, medium, high = (round_number(point, min(points[2] - points[0], 4 * gap) * 1.5) for point in points)
            return (
                Term("low", "falling", (low, medium)),
                Term("medium", "triangle", (low, medium, high)),
                Term("high", "rising", (medium, high)),
            )
    least, most = distinct[[0, -1]].tolist()
    ends = round_number(least, most - least), round_number(most, most - least)
    return Term("low", "falling", ends), Term("high", "rising", ends)
