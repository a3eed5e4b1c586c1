"""Learning with no limit on a box's size: URFMN (Waghmare and Kulkarni 2019), as Shinde et al. (2025) outline it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats, Ints
from hes.learners.minmax.store import Boxes, rounded

_WITNESSES = 8


def learn_offline(boxes: Boxes, points: Floats, labels: Ints) -> None:
    """Cover each class with boxes that hold no training point of another. The points are given as sides."""
    for label in np.unique(labels).tolist():
        first, rivals = boxes.count, _Rivals(points[labels != label])
        own, sides = points[labels == label], boxes.sides[:, first:]
        for point, start in zip(own[:, :, None], boxes.placed(own, label), strict=True):
            if not _take_in(point, sides, rivals):
                boxes.add(start, label)
                sides = boxes.sides[:, first:]


class _Rivals:
    """The training points of other classes, which no box may grow over.

    Each box remembers the last few that stopped it. As boxes never shrink, one of these witnesses mostly stops it
    again, which saves nine in ten of the passes over all rivals. Single precision halves the cost of the rest.
    """

    def __init__(self, points: Floats) -> None:
        self._points = np.fmax(points.T, -np.inf).astype(np.float32, order="C")
        self._witnesses = np.empty((0, len(self._points), _WITNESSES), dtype=np.float32)

    def allow(self, box: int, sides: Floats, grown: Floats) -> bool:
        """Whether the box would hold none of them once grown."""
        held = np.logical_and.reduce(self._points <= grown[:, box, None].astype(np.float32)).nonzero()[0]
        if not len(held):
            return True
        found = self._points[:, held[:200]]
        memory = self._memory(box + 1)[box]
        memory[:, 1:] = memory[:, :-1]
        memory[:, 0] = found[:, np.add.reduce(np.maximum(found, sides[:, box, None])).argmin()]
        return False

    def unstopped(self, gaps: Floats, grown: Floats) -> Iterator[int]:
        """The boxes after the nearest, by their gaps, that would not hold one of their witnesses once grown."""
        order = rounded(gaps).argsort(kind="stable")[1:]
        for start in range(0, len(order), 64):
            some = order[start : start + 64]
            held = self._memory(grown.shape[1])[some] <= grown.T[some, :, None].astype(np.float32)
            yield from some[~np.logical_and.reduce(held, axis=1).any(axis=1)].tolist()

    def _memory(self, count: int) -> NDArray[np.float32]:
        if len(self._witnesses) < count:
            room = np.full((count, *self._witnesses.shape[1:]), np.inf, dtype=np.float32)
            self._witnesses = np.concatenate([self._witnesses, room])
        return self._witnesses


def _take_in(point: Floats, sides: Floats, rivals: _Rivals) -> bool:
    """Grow the nearest box that can take the point, a column, unless one holds it already. False if none can."""
    if not sides.size:
        return False
    grown = np.fmax(sides, point)
    gaps = np.maximum.reduce(grown - sides)
    box = int(rounded(gaps).argmin())
    if gaps.item(box) == 0:
        return True
    others = rivals.unstopped(gaps, grown)
    while not rivals.allow(box, sides, grown):
        if (box := next(others, -1)) < 0:
            return False
    sides[:, box] = grown[:, box]
    return True


def learn_online(boxes: Boxes, point: Floats, label: int, discrete: Boxes) -> bool:
    """Learn one point with no stored cases. False if it lies in another class's box, and needs a discrete box."""
    holding, foreign = boxes.holding(point), boxes.classes != label
    if holding.any():
        return not (holding & foreign).any()
    own = boxes.of_class(label)
    sides = boxes.sides[:, own]
    others = np.hstack([boxes.sides[:, foreign], discrete.sides[:, discrete.classes != label]])
    grown = np.fmax(sides, point[:, None])
    order = rounded(np.maximum.reduce(grown - sides)).argsort(kind="stable")
    while len(order):
        box, order = order[0], order[1:]
        touched = others[:, (others >= boxes.facing(grown[:, box])[:, None]).all(axis=0)]
        new = touched[:, (touched < boxes.facing(sides[:, box])[:, None]).any(axis=0)][:, :_WITNESSES, None]
        if not new.size:
            boxes.sides[:, own[box]] = grown[:, box]
            return True
        # What stopped this box stops many of those behind it.
        met, meets = ((new >= boxes.facing(each[:, None, order])).all(axis=0) for each in (sides, grown))
        order = order[~(meets & ~met).any(axis=0)]
    boxes.add(boxes.placed(point, label), label)
    return True
