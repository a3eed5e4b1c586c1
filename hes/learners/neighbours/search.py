"""Finding the nearest stored points, where values may be unknown and equal distances go to the earlier point."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.spatial import KDTree

from hes.arrays import Floats, Ints
from hes.learners.space import TIE, blocks, spread

_TREE_AXES = 12  # With more, a k-d tree visits most points anyway, and matrix products are quicker.
_MARK = 0.5**0.5  # Two different values of a category are then 1 apart.
# Rows of the points asked about, and for each a row of stored points that includes its nearest. -1 is padding.
Proposals = Iterator[tuple[Ints, Ints]]


class NeighbourSearch:
    """Euclidean distance over the inputs known in both points, times sqrt(all / known).

    A tree or a scan proposes neighbours, and their exact distances decide.
    """

    def __init__(self, stored: Floats, categories: Mapping[int, int], count: int) -> None:
        self.stored, self.categories, self.count = np.ascontiguousarray(stored), categories, min(count, len(stored))
        self._rows = _first_copies(self.stored, self.count)
        whole = ~np.isnan(self.stored[self._rows]).any(axis=1)
        self._in_tree, self._beside_tree = self._rows[whole], self._rows[~whole]
        self._tree = None
        self._axis_count = self.axes(stored[:1]).shape[1]
        if self._axis_count <= _TREE_AXES and len(self._in_tree) > self.count:
            self._tree = KDTree(self.axes(self.stored[self._in_tree]), balanced_tree=False)

    def nearest(self, points: Floats) -> tuple[Ints, Floats]:
        """For each point, its neighbours' rows and distances, nearest first.

        Where too few stored points share a known input with a point, the distances left over are infinite.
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
        differences: Floats = np.abs(points[:, None] - self.stored[rows])
        places = list(self.categories)
        differences[..., places] = np.minimum(differences[..., places], 1)
        return differences

    def axes(self, points: Floats) -> Floats:
        return spread(points, self.categories, _MARK)

    def _distances(self, points: Floats, rows: Ints) -> Floats:
        distances = np.empty(rows.shape)
        for columns in blocks(rows.shape[1], points.size):
            differences = self.differences(points, rows[:, columns])
            unknown = np.isnan(differences)
            differences[unknown] = 0
            known = points.shape[1] - unknown.sum(axis=2)
            squares = np.einsum("pni,pni->pn", differences, differences) * (points.shape[1] / np.maximum(known, 1))
            distances[:, columns] = np.where((known > 0) & (rows[:, columns] >= 0), np.sqrt(squares), np.inf)
        return distances

    def _proposals(self, points: Floats) -> Proposals:
        unknown = np.isnan(points)
        quick = ~unknown.any(axis=1) & (self._tree is not None)
        yield from self._ask_tree(points, np.flatnonzero(quick))
        for asked, rows in (quick, self._beside_tree), (~quick & ~unknown.all(axis=1), self._rows):
            for part in blocks(len(rows) if asked.any() else 0, self._axis_count, 2**20):
                yield from self._scan(points, np.flatnonzero(asked), rows[part])

    def _ask_tree(self, points: Floats, asked: Ints) -> Proposals:
        """Ask for more neighbours until the farthest of them does not tie with the last that counts."""
        width = self.count + 1
        if len(asked) > 1000:  # Near points, asked in turn, find their part of the tree still in the cache.
            asked = asked[KDTree(points[asked], leafsize=64, balanced_tree=False, compact_nodes=False).indices]
        while self._tree is not None and len(asked):
            unsure = []
            for part in blocks(len(asked), width * points.shape[1]):
                distances, found = self._tree.query(self.axes(points[asked[part]]), width)
                tied = (distances[:, -1] <= distances[:, self.count - 1] * (1 + 2 * TIE)) & (width < self._tree.n)
                unsure.append(asked[part][tied])
                yield asked[part][~tied], self._in_tree[found[~tied]]
            asked, width = np.concatenate(unsure), min(4 * width, self._tree.n)

    def _scan(self, points: Floats, asked: Ints, rows: Ints) -> Proposals:
        """Compare with all these stored points, by matrix products."""
        stored = self.stored[rows]
        gaps = bool(np.isnan(stored).any() or np.isnan(points.sum(axis=1)[asked]).any())
        ones, axes, squares = _terms(self.axes(stored), gaps)
        terms, known = np.hstack([squares, -2 * axes, ones]).T.copy(), (~np.isnan(stored)).T.astype(np.float32)
        largest = squares.sum(axis=1).max()
        for part in blocks(len(asked), max(len(rows), len(terms)), 2**21):
            block = points[asked[part]]
            ones, axes, squares = _terms(self.axes(block), gaps)
            rough = np.hstack([ones, axes, squares]) @ terms
            if gaps:
                shared = (~np.isnan(block)).astype(np.float32) @ known
                with np.errstate(divide="ignore", invalid="ignore"):
                    rough /= shared  # 0 / 0 where no input is shared.
            rounding = 1e-15 * len(terms) * (largest + squares.sum(axis=1))
            found = _smallest(rough, self.count, rounding)
            yield asked[part], np.where(found < 0, -1, rows[found])


def _terms(axes: Floats, gaps: bool) -> tuple[Floats, Floats, Floats]:
    """1, x and x², for (x - y)² = x² - 2xy + y². Without unknowns, the squares can be summed beforehand."""
    if gaps:
        known = ~np.isnan(axes)
        axes = np.where(known, axes, 0)
        return known.astype(float), axes, axes**2
    return np.ones((len(axes), 1)), axes, (axes**2).sum(axis=1, keepdims=True)


def _smallest(values: Floats, count: int, rounding: Floats) -> Ints:
    """In each row, the columns that may be among the `count` smallest, padded with -1. NaN is never among them.

    The least of each group of columns bounds them, so that one pass over the values is enough.
    """
    height, width = values.shape
    groups = min(width, max(2 * count, int((width * count) ** 0.5) * 2))
    depth = width // groups
    least = np.fmin.reduce(values[:, : depth * groups].reshape(height, depth, groups), axis=1)
    rest = values[:, depth * groups :]
    np.fmin(least[:, : rest.shape[1]], rest, out=least[:, : rest.shape[1]])
    last = min(count, groups) - 1
    bound = np.nan_to_num(np.partition(least, last, axis=1)[:, last], nan=1e300) * (1 + 4 * TIE) + 2 * rounding
    rows, group = np.nonzero(least <= bound[:, None])
    columns = group[:, None] + groups * np.arange(depth + 1)
    close = (values[rows[:, None], np.minimum(columns, width - 1)] <= bound[rows, None]) & (columns < width)
    counts = np.bincount(rows[close.nonzero()[0]], minlength=height)
    found = np.full((height, counts.max()), -1)
    found[np.arange(counts.max()) < counts[:, None]] = columns[close]
    return found


def _first_copies(points: Floats, count: int) -> Ints:
    """The rows that can be a neighbour: of equal points, only the first `count`."""
    keys = points.view(np.dtype((np.void, points.itemsize * points.shape[1]))).ravel()
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    return np.sort(np.concatenate([order[:count], order[count:][ordered[count:] != ordered[:-count]]]))
