"""Learning by expansion and contraction: FMMN (Simpson 1992) and EFMMN (Mohammed and Lim 2015)."""

import numpy as np

from hes.arrays import Floats, Ints
from hes.learners.minmax.store import Boxes, rounded
from hes.learners.space import TIE


def learn_bounded(boxes: Boxes, points: Floats, labels: Ints, theta: float, gamma: float, enhanced: bool) -> None:
    """One pass over points given as sides. A box's mean width stays within theta; if `enhanced`, each width does."""
    axes, ones = boxes.axes, np.ones(2 * boxes.axes)
    limit = (theta if enhanced else axes * theta) + TIE
    owned = {label: boxes.of_class(label) for label in set(labels.tolist())}
    every, classes = boxes.sides, boxes.classes.tolist()
    starts = boxes.placed(points, labels)
    for point, start, label in zip(points[:, :, None], starts, labels.tolist(), strict=True):
        if len(own := owned[label]):
            sides = every.take(own, 1)
            grown = np.fmax(sides, point)
            gaps = ones.dot(grown - sides if gamma <= 1 else np.minimum(grown - sides, 1 / gamma))
            sizes = np.maximum.reduce(grown[:axes] + grown[axes:]) if enhanced else ones.dot(grown)
            gaps[sizes > limit] = np.inf
            gap = gaps.item(best := rounded(gaps).argmin())
            if 0 < gap < np.inf:
                box, column = own.item(best), grown[:, best, None]
                every[:, box, None] = column
                crossing = np.logical_and.reduce(every > boxes.facing(column)).nonzero()[0].tolist()
                _separate(boxes, box, [other for other in crossing if classes[other] != label], point[:, 0], enhanced)
            if gap < np.inf:
                continue
        boxes.add(start, label)
        classes.append(label)
        every, owned[label] = boxes.sides, boxes.of_class(label)


def _separate(boxes: Boxes, grown: int, others: list[int], point: Floats, enhanced: bool) -> None:
    """Contract the grown box and each of these boxes of other classes, which it overlaps."""
    for other in others:
        sides, axes = boxes.sides, boxes.axes
        mine, theirs = sides[:, grown], sides[:, other]
        depths = theirs - boxes.facing(mine)
        overlaps = np.minimum(depths[:axes], depths[axes:])
        # An earlier contraction may have parted them already, and FMMN overlooks boxes that share an edge.
        if overlaps.min() > 0 and (enhanced or (mine != theirs).all()):
            axis = rounded(overlaps).argmin()
            ends = _contracted(-mine[axis], mine[axis + axes], -theirs[axis], theirs[axis + axes], point[axis + axes])
            mine[axis], mine[axis + axes], theirs[axis], theirs[axis + axes] = -ends[0], ends[1], -ends[2], ends[3]


def _contracted(vj: float, wj: float, vk: float, wk: float, x: float) -> tuple[float, float, float, float]:
    """The overlapping intervals of the grown box j and another box k, moved as little as parts them."""
    same = vj == vk and wj == wk
    if (vj < vk and wj < wk) or (same and x == wj):
        return vj, (wj + vk) / 2, (wj + vk) / 2, wk
    if (vk < vj and wk < wj) or same:
        return (wk + vj) / 2, wj, vk, (wk + vj) / 2
    if vj <= vk and wk <= wj:
        return (wk, wj, vk, wk) if wk - vj < wj - vk else (vj, vk, vk, wk)
    return (vj, wj, wj, wk) if wj - vk < wk - vj else (vj, wj, vk, vj)
