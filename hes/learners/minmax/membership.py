"""How far points belong to boxes. Points are rows, and boxes are rows of their lower and upper corners."""

import numpy as np
from scipy.spatial.distance import cdist

from hes.arrays import Floats
from hes.learners.space import blocks

_CACHED_CELLS = 2**15


def mean_gap(points: Floats, lows: Floats, highs: Floats, gamma: float) -> Floats:
    """Points × boxes: what is lost from a membership of 1, which is the sum of min(1, γ × gap) over twice the axes."""
    # Where nothing is unknown and no gap reaches the cap, gap = (|x - v| + |x - w| - (w - v)) / 2, a plain distance.
    plain = (np.maximum(lows.max(axis=0) - points, points - highs.min(axis=0)) <= 1 / gamma).all(axis=1)
    widths = (highs - lows).sum(axis=1)
    totals: Floats = cdist(points, lows, "cityblock")
    wide = widths.nonzero()[0]  # In a table of many columns, most boxes may be single points.
    to_highs = totals.copy()
    to_highs[:, wide] = cdist(points, highs[wide], "cityblock") - widths[wide]
    totals += to_highs
    if not plain.all():
        totals[~plain] = 2 * _over_axes(np.add, points[~plain], lows, highs, 1 / gamma)
    totals *= gamma / (4 * points.shape[1])
    return totals


def worst_gap(points: Floats, lows: Floats, highs: Floats, gamma: float) -> Floats:
    """Points × boxes: what is lost from a membership of 1, which is min(1, γ × the largest gap)."""
    return gamma * _over_axes(np.maximum, points, lows, highs, 1 / gamma)


def from_centres(points: Floats, lows: Floats, highs: Floats) -> Floats:
    """The distance from each point to the centre of the box in the same row, over the axes that are known."""
    distances: Floats = np.sqrt(np.nansum((points - (lows + highs) / 2) ** 2, axis=-1))
    return distances


def _over_axes(combine: np.ufunc, points: Floats, lows: Floats, highs: Floats, cap: float) -> Floats:
    combined = np.empty((len(points), len(lows)))
    lows, highs = lows.T.copy(), highs.T.copy()
    for part in blocks(len(points), lows.size, _CACHED_CELLS):
        block = points[part, :, None]
        gaps = np.fmin(np.fmax(block, lows), highs)
        gaps -= block
        np.minimum(np.abs(gaps, out=gaps), cap, out=gaps)
        gaps[np.isnan(points[part])] = 0
        combine.reduce(gaps, axis=1, out=combined[part])
    return combined
