"""Learning by expansion and contraction: FMMN (Simpson 1992) and EFMMN (Mohammed and Lim 2015)."""

import numpy as np

from hes.arrays import Floats, Ints
from hes.learners.minmax.boxes import Boxes, rows_all_true, sort_keys
from hes.learners.space import TIE


def learn_bounded(boxes: Boxes, points: Floats, labels: Ints, theta: float, gamma: float, enhanced: bool) -> None:
    """One pass over points given as sides. A box's mean width stays within theta; if `enhanced`, each width does."""
    growth = _Growth(boxes, theta, gamma, enhanced)
    reaches = boxes.facing(points) + (theta + TIE)  # A side beyond these is too far from the point for EFMMN.
    for point, label, reach, start in zip(points, labels.tolist(), reaches, boxes.placed(points, labels), strict=True):
        if not growth.take_in(point, label, reach):
            growth.open_box(start, label)


class _Growth:
    """The time goes by the number of NumPy calls for each point, so this keeps at hand whatever saves one."""

    def __init__(self, boxes: Boxes, theta: float, gamma: float, enhanced: bool) -> None:
        self._boxes, self._gamma, self._enhanced = boxes, gamma, enhanced
        self._ones = np.ones(2 * boxes.axes)  # A product with these is a quicker sum.
        self._most_width = np.array(boxes.axes * theta + TIE)  # Summed over the axes.
        self._sides, self._classes = boxes.sides, boxes.classes.tolist()
        self._by_class = {label: boxes.of_class(label) for label in set(self._classes)}

    def open_box(self, sides: Floats, label: int) -> None:
        self._boxes.add(sides, label)
        self._classes.append(label)
        self._sides, self._by_class[label] = self._boxes.sides, self._boxes.of_class(label)

    def take_in(self, point: Floats, label: int, reach: Floats) -> bool:
        """Grow the nearest box of the class that may hold the point. False if none may."""
        own = self._by_class.get(label)
        if own is not None and self._enhanced:
            own = own[rows_all_true(self._sides.take(own, 0) <= reach)]
        if own is None or not len(own):
            return False
        sides = self._sides.take(own, 0)
        grown = np.maximum(sides, point)
        gaps = (grown - sides if self._gamma <= 1 else np.minimum(grown - sides, 1 / self._gamma)).dot(self._ones)
        if not self._enhanced:
            gaps[grown.dot(self._ones) > self._most_width] = np.inf
        best = sort_keys(gaps).argmin()
        gap = gaps.item(best)
        if 0 < gap < np.inf:
            self._grow(own.item(best), grown[best], point)
        return bool(gap < np.inf)

    def _grow(self, box: int, grown: Floats, point: Floats) -> None:
        """And part it from each box of another class that it then overlaps."""
        sides, classes, facing = self._sides, self._classes, self._boxes.facing(grown)
        sides[box], label = grown, classes[box]
        for other in rows_all_true(sides > facing).tolist():
            if classes[other] != label:
                _separate(sides[box], sides[other], facing, point, self._enhanced)


def _separate(mine: Floats, theirs: Floats, facing: Floats, point: Floats, enhanced: bool) -> None:
    """Contract the grown box, with what faces it, and a box of another class, on the axis where they overlap least."""
    axes, depths = len(mine) // 2, theirs - facing
    # An earlier contraction may have parted them already, and FMMN overlooks boxes that share an edge.
    if depths.item(depths.argmin()) > 0 and (enhanced or not np.count_nonzero(mine == theirs)):
        low = int(sort_keys(np.minimum(depths[:axes], depths[axes:])).argmin())
        high = low + axes
        ends = _contracted(-mine.item(low), mine.item(high), -theirs.item(low), theirs.item(high), point.item(high))
        mine[low], mine[high], theirs[low], theirs[high] = -ends[0], ends[1], -ends[2], ends[3]
        facing[high], facing[low] = ends[0], -ends[1]


def _contracted(vj: float, wj: float, vk: float, wk: float, x: float) -> tuple[float, float, float, float]:
    """The overlapping intervals of the grown box j and another box k, moved as little as parts them.

    As in the papers, v is a box's lower end and w its upper. x is the point that made j grow.
    """
    same = vj == vk and wj == wk
    if (vj < vk and wj < wk) or (same and x == wj):
        return vj, (wj + vk) / 2, (wj + vk) / 2, wk
    if (vk < vj and wk < wj) or same:
        return (wk + vj) / 2, wj, vk, (wk + vj) / 2
    if vj <= vk and wk <= wj:
        return (wk, wj, vk, wk) if wk - vj < wj - vk else (vj, vk, vk, wk)
    return (vj, wj, wj, wk) if wj - vk < wk - vj else (vj, wj, vk, vj)
