"""How the values of one variable are spread, in each class."""

import math
from typing import NamedTuple

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.cases import Cases
from hes.language.tree import Variable

_FARTHEST = 1e300  # Keeps the arithmetic finite.


class Distribution(NamedTuple):
    edges: tuple[float, ...]  # For a number, one more than there are bins. Otherwise empty.
    classes: tuple[str | None, ...]  # One for each row. None, at the end, stands for the cases that have no class.
    counts: Ints  # By class and bin. A fact's bins are no and yes; a category's are its values, then any other.
    unknown: int
    outside: int  # The numbers beyond the edges.


def count_by_class(
    variable: Variable,
    values: Floats,
    cases: Cases,
    output: Variable | None,
    across: tuple[float, float] | None = None,
    most_bins: int = 30,
) -> Distribution:
    """`values` has one for each of the cases. A number's bins cover `across`, by default all but far outliers."""
    is_known, edges = ~np.isnan(values), np.empty(0)
    if variable.kind == "number":
        edges = _find_edges(values[np.abs(values) < _FARTHEST], across, most_bins)
        is_counted = (values >= edges[0]) & (values <= edges[-1])
        width, bins = len(edges) - 1, np.searchsorted(edges[1:-1], values[is_counted], side="right")
    else:
        is_counted = is_known
        width, bins = max(len(variable.values) + 1, 2), np.rint(values[is_known]).astype(np.intp)
    names = output.values if output else ()
    labels = cases.outcomes(output.name) if output and names else np.full(len(values), np.nan)
    rows = np.nan_to_num(labels, nan=len(names)).astype(np.intp)
    classes = (*names, None) if (rows == len(names)).any() or not names else names
    counts = np.bincount(rows[is_counted] * width + bins, minlength=len(classes) * width).reshape(-1, width)
    return Distribution(
        tuple(edges.tolist()), classes, counts, int((~is_known).sum()), int((is_known ^ is_counted).sum())
    )


def _find_edges(numbers: Floats, across: tuple[float, float] | None, most_bins: int) -> Floats:
    """At round numbers. Each bin holds equally many whole numbers, as otherwise their histogram would be a comb."""
    low, high = np.clip(across or _find_bulk(numbers), -_FARTHEST, _FARTHEST).tolist()
    most_bins = min(most_bins, max(10, 2 * math.isqrt(len(numbers))))
    is_whole = not (numbers % 1).any()
    rough = max((high - low) / most_bins or abs(low) / most_bins, abs(low) * 1e-12, 1.0 if is_whole else 1 / _FARTHEST)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10, 20) if power * each >= rough)
    shift = 0.5 if is_whole else step * 1e-6  # So that 0.3 lies in the bin that starts at 3 * 0.1.
    first, last = (math.floor((end + shift) / step) for end in (low, high))
    return np.arange(first, last + 2) * step - shift


def _find_bulk(numbers: Floats) -> tuple[float, float]:
    if not len(numbers):
        return 0.0, 1.0
    least, low, high, most = np.quantile(numbers, [0, 0.01, 0.99, 1], method="nearest").tolist()
    reach = high - low or math.inf
    near = numbers[(numbers >= max(least, low - reach)) & (numbers <= min(most, high + reach))]
    return float(near.min()), float(near.max())
