"""The boxes of a network while it learns, and how far points belong to them.

A box with corners v and w is kept as its sides, the row (-v, w), and a point x as (-x, x). A box then holds a point
where no side is less than the point's, and grows to hold it by taking the larger of each pair. An unknown value is
minus infinity in both places, so that it is never beyond a side and never moves one.
"""

import numpy as np
from scipy.spatial.distance import cdist

from hes.arrays import Flags, Floats, Ints
from hes.learners.space import TIE, blocks

_CACHED_CELLS = 2**15
_FIRST_ROOM = 64  # Boxes. The room doubles as it fills.
_LARGE: Floats = np.array(2.0**22)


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


def as_sides(points: Floats) -> Floats:
    sides: Floats = np.fmax(np.concatenate([-points, points], axis=-1), -np.inf)
    return sides


def rows_all_true(flags: Flags) -> Ints:
    """Several times quicker than `all`: `argmin` stops at a row's first False, and gives 0 if there is none."""
    rows: Ints = (flags.argmin(1) < flags[:, 0]).nonzero()[0]
    return rows


def sort_keys(gaps: Floats) -> Floats:
    """Keys that order the gaps, and are equal for those that differ only by rounding: the sum keeps nine decimals."""
    return gaps + _LARGE


class Boxes:
    """Boxes in the order made: `sides` has a row for each, and `classes` an entry."""

    def __init__(self, axes: int, class_count: int) -> None:
        self.axes = axes
        self._room, self._class_room = np.empty((_FIRST_ROOM, 2 * axes)), np.empty(_FIRST_ROOM, dtype=np.intp)
        self.count = 0
        self._opposite = np.arange(axes, 3 * axes) % (2 * axes)
        self._totals, self._known = np.zeros((2, class_count, 2 * axes))
        self.cases_seen = np.zeros(class_count)
        self._typical = np.zeros((class_count, 2 * axes))

    @property
    def sides(self) -> Floats:
        return self._room[: self.count]

    @property
    def classes(self) -> Ints:
        return self._class_room[: self.count]

    @property
    def commonest_class(self) -> int:
        return int(self.cases_seen.argmax())

    def of_class(self, label: int) -> Ints:
        found: Ints = (self.classes == label).nonzero()[0]
        return found

    def note(self, points: Floats, labels: Ints) -> None:
        """Keep each class's mean up to date, from points given as sides."""
        known, members = points > -np.inf, (labels == np.arange(len(self._known))[:, None]).astype(float)
        self.cases_seen += members.sum(axis=1)
        self._totals += members @ np.where(known, points, 0)
        self._known += members @ known
        middle = as_sides(np.full(self.axes, 0.5))
        self._typical = np.where(self._known > 0, self._totals / np.maximum(self._known, 1), middle)

    def placed(self, points: Floats, labels: Ints | int) -> Floats:
        """Where a new box for a point starts: at the class's mean where a value is unknown.

        A box left open on that axis would claim all of it on no evidence.
        """
        return np.where(points == -np.inf, self._typical[labels], points)

    def add(self, sides: Floats, label: int) -> None:
        self._make_room(1)
        self._room[self.count], self._class_room[self.count] = sides, label
        self.count += 1

    def extend(self, sides: Floats, labels: Ints) -> None:
        self._make_room(len(labels))
        first, self.count = self.count, self.count + len(labels)
        self.sides[first:], self.classes[first:] = sides, labels

    def _make_room(self, more: int) -> None:
        while self.count + more > len(self._class_room):
            self._room, self._class_room = np.tile(self._room, (2, 1)), np.tile(self._class_room, 2)

    def facing(self, sides: Floats) -> Floats:
        """What another box's sides must reach to touch these: (-w, v)."""
        facing: Floats = -sides.take(self._opposite, -1)
        return facing

    def holding(self, point: Floats) -> Ints:
        return rows_all_true(self.sides >= point - TIE)

    def rescale(self, stretch: Floats, shift: Floats) -> None:
        """Follow a change of scale that takes each coordinate x to stretch × x + shift."""
        stretch, shift = np.tile(stretch, 2), as_sides(shift)
        self.sides[:] = self.sides * stretch + shift
        self._totals = self._totals * stretch + self._known * shift
