"""Proposing neighbours by a pass over the stored points, as matrix products."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats, Ints
from hes.learners.space import TIE, blocks, spread

Rough = NDArray[np.floating[Any]]  # Good enough to propose by. Exact distances decide.

_MARK = 0.5**0.5  # Two different values of a category are then 1 apart.
_LARGEST_SINGLE = 1e15  # Beyond this, sums of squares may not fit in single precision.
_BLOCK_CELLS = 2**20


def as_axes(points: Floats, categories: Mapping[int, int]) -> Floats:
    """The points in a space where plain Euclidean distance is theirs."""
    return spread(points, categories, _MARK)


def scan(
    stored: Floats, points: Floats, categories: Mapping[int, int], count: int, usual: Floats
) -> Iterator[tuple[slice, Ints]]:
    """Blocks of the points, and for each point the stored rows that may be among its nearest, padded with -1.

    `usual` is the squared difference that counts for each input where a stored point lacks it.
    """
    gaps = bool(np.isnan(stored).any() or np.isnan(points).any())
    largest = max(np.nanmax(np.abs(each), initial=0) for each in (stored, points))
    precision = np.finfo(np.float32 if largest < _LARGEST_SINGLE else np.float64)
    stored_axes = as_axes(stored, categories)
    centre = _centre(stored_axes)
    ones, axes, squares = _terms(stored_axes - centre, gaps)
    stored_terms = np.hstack([squares, -2 * axes, ones]).T.astype(precision.dtype, order="C")
    lacking = (np.isnan(stored) * usual).T.astype(precision.dtype)
    # A squared distance d² is off by at most `error` × (|x|² + |y|²), and |y|² is at most 2|x|² + 2d².
    error = (len(stored_terms) + 4) * float(precision.eps)
    for part in blocks(len(points), max(stored_terms.shape), _BLOCK_CELLS):
        ones, axes, squares = _terms(as_axes(points[part], categories) - centre, gaps)
        rough = np.hstack([ones, axes, squares], dtype=precision.dtype) @ stored_terms
        if gaps:
            rough += (~np.isnan(points[part])).astype(precision.dtype) @ lacking
        slack = 8 * error * squares.sum(axis=1) + len(stored_terms) * float(precision.tiny)
        yield part, _smallest(rough, count, 1 + 6 * error + 4 * TIE, slack)


def _centre(axes: Floats) -> Floats:
    """About the median of each axis. Products of numbers near 0 lose least in rounding."""
    sample = np.sort(axes[:: len(axes) // 100 + 1], axis=0)  # Unknowns sort last.
    middles = np.count_nonzero(~np.isnan(sample), axis=0) // 2
    centre: Floats = np.nan_to_num(sample[middles, np.arange(len(middles))])
    return centre


def _terms(axes: Floats, gaps: bool) -> tuple[Floats, Floats, Floats]:
    """1, x and x², for (x - y)² = x² - 2xy + y². Without unknowns, the squares can be summed beforehand."""
    if gaps:
        known = ~np.isnan(axes)
        axes = np.where(known, axes, 0)
        return known.astype(float), axes, axes**2
    return np.ones((len(axes), 1)), axes, (axes**2).sum(axis=1, keepdims=True)


def _smallest(values: Rough, count: int, factor: float, slack: Floats) -> Ints:
    """In each row, the columns up to `factor` times the `count`-th smallest value plus `slack`, padded with -1.

    The columns are dealt into groups. The least of each group gives a bound, and shows which groups to look into, so
    one pass over the values is enough. NaN is never among the smallest.
    """
    height, width = values.shape
    groups = min(width, max(2 * count, 2 * int((width * count) ** 0.5)))
    depth = width // groups
    least = np.fmin.reduce(values[:, : depth * groups].reshape(height, depth, groups), axis=1)
    rest = values[:, depth * groups :]
    np.fmin(least[:, : rest.shape[1]], rest, out=least[:, : rest.shape[1]])
    last = min(count, groups) - 1
    kth = np.partition(least, last, axis=1)[:, last]
    bound = np.where(np.isnan(kth), np.inf, np.maximum(kth, 0) * np.float64(factor) + slack)

    rows, group = np.divmod(np.flatnonzero(least <= bound[:, None]), groups)
    columns = group[:, None] + groups * np.arange(depth + 1)
    close = (values.take(width * rows[:, None] + columns, mode="clip") <= bound[rows, None]) & (columns < width)
    counts = np.bincount(rows, close.sum(axis=1), minlength=height).astype(np.intp)
    found = np.full((height, counts.max()), -1)
    found[np.arange(counts.max()) < counts[:, None]] = columns[close]
    return found
