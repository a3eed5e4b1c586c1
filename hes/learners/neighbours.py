"""Fuzzy k nearest neighbours: Keller, Gray and Givens (1985), and the per-feature form of Khandelwal et al. (2023)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import softmax

from hes.arrays import Flags, Floats, Ints
from hes.engine.cases import Cases
from hes.errors import check_count
from hes.language.tree import RuleBase
from hes.learners.checks import check_choice, check_number, check_training_cases
from hes.learners.space import TIE, Space, blocks, encode_categories, extent, rescale_points, with_winners

_MARK = 0.5**0.5  # Two different values of a category are then 1 apart.
_LARGEST_SINGLE = 1e15  # Beyond this, sums of squares may not fit in single precision.
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class NeighbourSettings:
    n_neighbors: int = 5
    m: float = 1.1  # The fuzzifier: the nearer to 1, the more the nearest neighbour counts.
    variant: str = "per_feature"
    scale: bool = True  # Whether each number's training range counts as 1.
    soft_labels: int | None = None  # How many of a training case's own neighbours share in its label.

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_number("m", self.m, above=1)
        check_choice("variant", self.variant, ("per_feature", "keller"))
        check_choice("scale", self.scale, (True, False))
        if self.soft_labels is not None:
            check_count("soft_labels", self.soft_labels)


class _Neighbourhoods(NamedTuple):
    """Some cases with their neighbours. In what is summed, cases come last, as sums over a short last axis are slow."""

    points: Floats  # Cases × inputs.
    rows: Ints  # Cases × neighbours.
    distances: Floats  # Neighbours × cases.
    labels: Floats  # Classes × neighbours × cases.


class FuzzyNeighbours:
    """Keeps the labelled cases of a base with one output, and answers others by the nearest of them."""

    def __init__(self, base: RuleBase, cases: Cases, settings: NeighbourSettings | None = None) -> None:
        self.settings = settings or NeighbourSettings()
        output, cases, labels = check_training_cases(base, cases)
        self.space = Space(base, cases)
        points = self.space.points(cases)
        low, high = np.nan_to_num(extent(points))
        spans, categories = high - low, list(self.space.categories)
        low[categories], spans[categories] = 0, np.minimum(spans[categories], 1)  # Their codes stay as they are.
        self._origin = low
        self._unit = np.where(spans > 0, spans, 1) if self.settings.scale else np.ones(len(low))
        self._least_difference = TIE * spans / self._unit  # 0 marks a constant input.
        stored = rescale_points(points, self._origin, self._unit)
        self._search = NeighbourSearch(stored, self.space.categories, self.settings.n_neighbors)
        self._labels = np.eye(len(output.values))[labels]  # Cases × classes.
        self._shares = self._labels.mean(axis=0)
        if self.settings.soft_labels is not None:
            self._labels = self._softened(self.settings.soft_labels)

    @property
    def size(self) -> int:
        """The number of cases kept."""
        return len(self._labels)

    def predict(self, cases: Cases) -> Ints:
        """The position of each case's class among the output's."""
        return np.asarray(self.scores(cases).argmax(axis=1))

    def scores(self, cases: Cases) -> Floats:
        """Cases × classes, each row summing to 1. A case with no neighbour gets the classes' shares in training."""
        scores = np.empty((len(cases), len(self._shares)))
        for part, around in self._neighbourhoods(cases):
            keller = self._keller(around)
            if self.settings.variant == "keller":
                scores[part] = with_winners(keller.T, _first_best(keller))
            else:
                scores[part] = self._per_feature(around, keller)
        return scores

    def feature_memberships(self, cases: Cases) -> Floats:
        """Cases × inputs × classes: how each input divides its vote. An input that had no say has a row of NaN."""
        memberships = np.empty((len(self._shares), len(self._unit), len(cases)))
        for part, around in self._neighbourhoods(cases):
            logs, spoke = self._log_votes(around)
            with np.errstate(divide="ignore", invalid="ignore"):
                memberships[..., part] = np.where(spoke, np.exp(logs - _log_sum(logs)), np.nan)
        return memberships.T

    def nearest(self, cases: Cases) -> tuple[Ints, Floats]:
        """Each case's neighbours among the labelled cases, and their distances. -1 and infinity where it has none."""
        return self._search.nearest(self._points(cases))

    @property
    def _power(self) -> float:
        return 2 / (self.settings.m - 1)

    def _points(self, cases: Cases) -> Floats:
        return rescale_points(self.space.points(cases), self._origin, self._unit)

    def _neighbourhoods(self, cases: Cases) -> Iterator[tuple[slice, _Neighbourhoods]]:
        """The search is quickest on long stretches of cases, and the scoring on blocks that fit the cache."""
        count = self._search.count
        for stretch in blocks(len(cases), max(count, len(self._unit)), 2**21):
            points = self._points(cases.take(stretch))
            rows, distances = self._search.nearest(points)
            for part in blocks(len(points), count * max(points.shape[1], len(self._shares)), 2**16):
                start = stretch.start + part.start
                labels = self._labels.take(rows[part].T, axis=0).transpose(2, 0, 1).copy()
                around = _Neighbourhoods(points[part], rows[part], distances[part].T.copy(), labels)
                yield slice(start, start + len(around.points)), around

    def _keller(self, around: _Neighbourhoods) -> Floats:
        """Classes × cases."""
        nearest: Floats = around.distances.min(axis=0)
        with np.errstate(invalid="ignore"):
            weights = np.where(around.distances == nearest, 1, (nearest / around.distances) ** self._power)
        scores: Floats = (weights * around.labels).sum(axis=1) / weights.sum(axis=0)
        return np.where(np.isfinite(nearest), scores, self._shares[:, None])

    def _per_feature(self, around: _Neighbourhoods, keller: Floats) -> Floats:
        """Cases × classes. Keller's scores settle a tie, and stand in where no input had a say."""
        logs, spoke = self._log_votes(around)
        totals = np.where(spoke, logs, 0).sum(axis=1)
        winners = _first_best(np.where(totals >= totals.max(axis=0) - TIE, keller, -1))
        scores = np.where(spoke.any(axis=0), softmax(totals, axis=0), keller)
        return with_winners(scores.T, winners)

    def _log_votes(self, around: _Neighbourhoods) -> tuple[Floats, Flags]:
        """Classes × inputs × cases: the logarithm of the weight that each input gives to each class's neighbours.

        And inputs × cases: whether the input has a say.
        """
        found = np.isfinite(around.distances)
        differences = self._search.differences(around.points, around.rows).transpose(1, 2, 0).copy()
        np.maximum(differences, self._least_difference[:, None], out=differences)
        labels = around.labels * found
        present = np.asarray(labels.any(axis=1))
        logs = np.full((len(labels), *differences.shape[1:]), -np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_weights = np.where(differences > 0, -self._power * np.log(differences), -np.inf)
            for label, which in enumerate(map(np.flatnonzero, present)):
                shares = labels[label].take(which, axis=1)[:, None]
                logs[label][:, which] = _log_sum(log_weights.take(which, axis=2) + np.log(shares))
        each_class_known = (np.isfinite(logs) | ~present[:, None]).all(axis=0)
        return logs, each_class_known & (self._least_difference > 0)[:, None] & found[0]

    def _softened(self, count: int) -> Floats:
        """0.51 for a case's own class, and 0.49 shared out as the classes of its nearest other cases are."""
        stored = self._search.stored
        rows, _ = NeighbourSearch(stored, self.space.categories, count + 1).nearest(stored)
        others = (rows != np.arange(len(rows))[:, None]) & (rows >= 0)
        others &= others.cumsum(axis=1) <= count
        votes = sum(self._labels[rows[:, rank]] * others[:, [rank]] for rank in range(rows.shape[1]))
        counts = others.sum(axis=1, keepdims=True)
        return np.where(counts > 0, 0.51 * self._labels + 0.49 * votes / np.maximum(counts, 1), self._labels)


def _first_best(scores: Floats) -> Ints:
    """From classes × cases: each case's first class among those that tie for the highest score."""
    best: Ints = (scores >= scores.max(axis=0) * (1 - TIE)).argmax(axis=0)
    return best


def _log_sum(logs: Floats) -> Floats:
    """Log-sum-exp over the first axis. SciPy's takes several times as long on arrays of this shape."""
    top = logs.max(axis=0)
    # Terms below the floor add nothing to the largest, and `exp` is slow where it underflows.
    total: Floats = top + np.log(np.exp(np.fmax(logs - top, -100)).sum(axis=0))
    return total


Rough = NDArray[np.floating[Any]]  # Good enough to propose by. Exact distances decide.


def _as_axes(points: Floats, categories: Mapping[int, int]) -> Floats:
    """The points in a space where plain Euclidean distance is theirs."""
    return encode_categories(points, categories, _MARK)


def _scan_block(
    stored: Floats, points: Floats, categories: Mapping[int, int], count: int, usual: Floats
) -> Iterator[tuple[slice, Ints]]:
    """Blocks of the points, and for each point the stored rows that may be among its nearest, padded with -1.

    `usual` is the squared difference that counts for each input where a stored point lacks it.
    """
    gaps = bool(np.isnan(stored).any() or np.isnan(points).any())
    largest = max(np.nanmax(np.abs(each), initial=0) for each in (stored, points))
    precision = np.finfo(np.float32 if largest < _LARGEST_SINGLE else np.float64)
    stored_axes = _as_axes(stored, categories)
    centre = _centre(stored_axes)
    ones, axes, squares = _terms(stored_axes - centre, gaps)
    stored_terms = np.hstack([squares, -2 * axes, ones]).T.astype(precision.dtype, order="C")
    lacking = (np.isnan(stored) * usual).T.astype(precision.dtype)
    # A squared distance d² is off by at most `error` × (|x|² + |y|²), and |y|² is at most 2|x|² + 2d².
    error = (len(stored_terms) + 4) * float(precision.eps)
    for part in blocks(len(points), max(stored_terms.shape), _BLOCK_CELLS):
        ones, axes, squares = _terms(_as_axes(points[part], categories) - centre, gaps)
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
        self._axis_count = _as_axes(stored[:1], categories).shape[1]
        if len(self._in_tree) > self.count and _tree_pays(len(self._in_tree), self._axis_count):
            self._tree = KDTree(_as_axes(self.stored[self._in_tree], categories), leafsize=24, balanced_tree=False)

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
            for part, found in _scan_block(self.stored[some], points[asked], self.categories, self.count, self._usual):
                yield asked[part], np.where(found < 0, -1, some[found])

    def _ask_tree(self, points: Floats, asked: Ints) -> Proposals:
        """Ask for more neighbours until the farthest of them does not tie with the last that counts."""
        width = self.count + 1
        if len(asked) > 1000:  # Near points, asked in turn, find their part of the tree still in the cache.
            asked = asked[KDTree(points[asked], leafsize=64, balanced_tree=False, compact_nodes=False).indices]
        while self._tree is not None and len(asked):
            unsure = []
            for part in blocks(len(asked), width * points.shape[1]):
                distances, found = self._tree.query(_as_axes(points[asked[part]], self.categories), width)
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
