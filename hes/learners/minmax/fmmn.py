"""Learning by expansion and contraction: FMMN (Simpson 1992) and EFMMN (Mohammed and Lim 2015)."""

import numpy as np

from hes.arrays import Floats, Ints
from hes.learners.minmax.store import Boxes, rounded
from hes.learners.space import TIE


def learn_bounded(boxes: Boxes, points: Floats, labels: Ints, theta: float, gamma: float, enhanced: bool) -> None:
    """One pass over points given as sides. A box's mean width stays within theta; if `enhanced`, each width does."""
    axes, ones = boxes.axes, np.ones(2 * boxes.axes)
    limit = (theta if enhanced else axes * theta) + TIE
    for point, label in zip(points, labels.tolist(), strict=True):
        own = boxes.of_class(label)
        if len(own):
            sides = boxes.sides.take(own, axis=1)
            grown = np.fmax(sides, point[:, None])
            gaps = ones.dot(grown - sides if gamma <= 1 else np.minimum(grown - sides, 1 / gamma))
            sizes = np.maximum.reduce(grown[:axes] + grown[axes:]) if enhanced else ones.dot(grown)
            gaps[sizes > limit] = np.inf
            best = rounded(gaps).argmin()
            if gaps[best] == 0:
                continue
            if gaps[best] < np.inf:
                boxes.sides[:, own[best]] = grown[:, best]
                _separate(boxes, own[best], point, enhanced)
                continue
        boxes.add(boxes.placed(point, label), label)


def _separate(boxes: Boxes, grown: int, point: Floats, enhanced: bool) -> None:
    """Contract the grown box and each box of another class that it overlaps."""
    sides, classes, axes = boxes.sides, boxes.classes, boxes.axes
    crossing = np.logical_and.reduce(sides > boxes.facing(sides[:, grown])[:, None])
    for other in (crossing & (classes != classes[grown])).nonzero()[0].tolist():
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
