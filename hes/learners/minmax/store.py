"""The boxes of a network while it learns.

A box with corners v and w is kept as its sides, the row (-v, w), and a point x as (-x, x). A box then holds a point
where no side is less than the point's, and grows to hold it by taking the larger of each pair. An unknown value is
minus infinity in both places, so that it is never beyond a side and never moves one.
"""

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.learners.space import TIE

_FIRST_ROOM = 64  # Boxes. The room doubles as it fills.
_LARGE: Floats = np.array(2.0**22)


def as_sides(points: Floats) -> Floats:
    sides: Floats = np.fmax(np.concatenate([-points, points], axis=-1), -np.inf)
    return sides


def rows_all_true(flags: Flags) -> Ints:
    """Several times quicker than `all`: `argmin` stops at a row's first False, and gives 0 if there is none."""
    rows: Ints = (flags.argmin(1) < flags[:, 0]).nonzero()[0]
    return rows


def rounded(gaps: Floats) -> Floats:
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
