"""Finding the nearest stored points, where values may be unknown and equal distances must not depend on chance."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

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


# Rows of the points asked about, and for each a row of stored points that includes its nearest. -1 is padding.
Proposals = Iterator[tuple[Ints, Ints]]


class NeighbourSearch:
    """Euclidean distance over the inputs known in the point asked about, times sqrt(all / known).

    Where a stored point lacks one of them, the two are as far apart there as two stored points usually are.
    A tree or a scan proposes neighbours, and their exact distances decide.
    """

    def __init__(self, stored: Floats, categories: Mapping[int, int], count: int) -> None:
        self.stored, self.categories = np.ascontiguousarray(stored), categories
        self.count = min(count, len(stored))
        self._rows = _first_copies(self.stored, self.count)
        whole = ~np.isnan(self.stored[self._rows]).any(axis=1)
        self._in_tree, self._beside_tree = self._rows[whole], self._rows[~whole]
        self._usual = _usual_squares(self.stored, categories)
        self._tree = None
        self._axis_count = as_axes(stored[:1], categories).shape[1]
        if len(self._in_tree) > self.count and _tree_pays(len(self._in_tree), self._axis_count):
            self._tree = KDTree(as_axes(self.stored[self._in_tree], categories), leafsize=24, balanced_tree=False)

    def nearest(self, points: Floats) -> tuple[Ints, Floats]:
        """For each point, its neighbours' rows and distances, nearest first.

        For a point of which nothing is known, the distances are infinite.
        """
        rows = np.full((len(points), self.count), -1)
        distances = np.full(rows.shape, np.inf)
        for asked, proposed in self._proposals(points):
            found = np.hstack([rows[asked], proposed])
            apart = np.hstack([distances[asked], self._distances(points[asked], proposed)])
            last = np.partition(apart, self.count - 1, axis=1)[:, [self.count - 1]]
            tied = (apart >= last * (1 - TIE)) & (apart <= last * (1 + TIE))
            order = np.lexsort((found, np.where(tied, last, apart)))[:, : self.count]
            rows[asked], distances[asked] = np.take_along_axis(found, order, 1), np.take_along_axis(apart, order, 1)
        return rows, distances

    def differences(self, points: Floats, rows: Ints) -> Floats:
        """Points × neighbours × inputs: how far apart they are, which is 0 or 1 in a category, or NaN."""
        differences: Floats = np.abs(points[:, None] - self.stored.take(rows, axis=0))
        places = list(self.categories)
        differences[..., places] = np.minimum(differences[..., places], 1)
        return differences

    def _distances(self, points: Floats, rows: Ints) -> Floats:
        distances, is_known = np.empty(rows.shape), ~np.isnan(points)
        known = is_known.sum(axis=1, keepdims=True)
        for columns in blocks(rows.shape[1], points.size):
            differences = self.differences(points, rows[:, columns])
            unknown = np.isnan(differences)
            differences[unknown] = 0
            squares = np.einsum("pni,pni->pn", differences, differences)
            if len(self._beside_tree):
                squares += np.einsum("pni,pi->pn", unknown, is_known * self._usual)
            squares *= points.shape[1] / np.maximum(known, 1)
            distances[:, columns] = np.where((known > 0) & (rows[:, columns] >= 0), np.sqrt(squares), np.inf)
        return distances

    def _proposals(self, points: Floats) -> Proposals:
        unknown = np.isnan(points)
        quick = ~unknown.any(axis=1) & (self._tree is not None)
        yield from self._ask_tree(points, np.flatnonzero(quick))
        yield from self._scan(points, np.flatnonzero(quick), self._beside_tree)
        yield from self._scan(points, np.flatnonzero(~quick & ~unknown.all(axis=1)), self._rows)

    def _scan(self, points: Floats, asked: Ints, rows: Ints) -> Proposals:
        """Compare the points that are asked about with these stored rows, a stretch of them at a time."""
        if not len(asked):
            return
        for stretch in blocks(len(rows), self._axis_count, 2**20):
            some = rows[stretch]
            for part, found in scan(self.stored[some], points[asked], self.categories, self.count, self._usual):
                yield asked[part], np.where(found < 0, -1, some[found])

    def _ask_tree(self, points: Floats, asked: Ints) -> Proposals:
        """Ask for more neighbours until the farthest of them does not tie with the last that counts."""
        width = self.count + 1
        if len(asked) > 1000:  # Near points, asked in turn, find their part of the tree still in the cache.
            asked = asked[KDTree(points[asked], leafsize=64, balanced_tree=False, compact_nodes=False).indices]
        while self._tree is not None and len(asked):
            unsure = []
            for part in blocks(len(asked), width * points.shape[1]):
                distances, found = self._tree.query(as_axes(points[asked[part]], self.categories), width)
                tied = (distances[:, -1] <= distances[:, self.count - 1] * (1 + 2 * TIE)) & (width < self._tree.n)
                unsure.append(asked[part][tied])
                yield asked[part][~tied], self._in_tree[found[~tied]]
            asked, width = np.concatenate(unsure), min(4 * width, self._tree.n)


def _usual_squares(stored: Floats, categories: Mapping[int, int]) -> Floats:
    """For each input, the mean squared difference between two points that have it."""
    squares = np.zeros(stored.shape[1])
    for place in np.flatnonzero(np.isnan(stored).any(axis=0)).tolist():
        if len(values := stored[~np.isnan(stored[:, place]), place]) and place in categories:
            squares[place] = 1 - ((np.bincount(values.astype(np.intp)) / len(values)) ** 2).sum()
        elif len(values):
            squares[place] = 2 * values.var()
    return squares


def _tree_pays(points: int, axes: int) -> bool:
    """Among fewer points, a k-d tree visits so many of them that a scan is quicker."""
    return bool(points > 4 * 3**axes)


def _first_copies(points: Floats, count: int) -> Ints:
    """The rows that can be a neighbour: of equal points, only the first `count`."""
    keys = points.view(np.dtype((np.void, points.itemsize * points.shape[1]))).ravel()
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    is_surplus = ordered[count:] == ordered[:-count]
    return np.sort(np.concatenate([order[:count], order[count:][~is_surplus]]))
