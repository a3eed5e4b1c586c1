"""Learning by expansion and contraction: FMMN (Simpson 1992) and EFMMN (Mohammed and Lim 2015)."""

import numpy as np

from hes.arrays import Floats, Ints
from hes.learners.minmax.store import Boxes, rounded, rows_all_true
from hes.learners.space import TIE


def learn_bounded(boxes: Boxes, points: Floats, labels: Ints, theta: float, gamma: float, enhanced: bool) -> None:
    """One pass over points given as sides. A box's mean width stays within theta; if `enhanced`, each width does.

    The time goes by the number of NumPy calls for each point, so the loop makes as few as it can.
    """
    ones, most = np.ones(2 * boxes.axes), np.array(boxes.axes * theta + TIE)
    reaches = boxes.facing(points) + (theta + TIE)  # A side beyond these is too far from the point for EFMMN.
    starts = boxes.placed(points, labels)
    owned = {label: boxes.of_class(label) for label in set(labels.tolist())}
    every, classes = boxes.sides, boxes.classes.tolist()
    for row, (point, label) in enumerate(zip(points, labels.tolist(), strict=True)):
        own = owned[label]
        if enhanced:
            own = own[rows_all_true(every.take(own, 0) <= reaches[row])]
        if len(own):
            sides = every.take(own, 0)
            grown = np.maximum(sides, point)
            gaps = (grown - sides if gamma <= 1 else np.minimum(grown - sides, 1 / gamma)).dot(ones)
            if not enhanced:
                gaps[grown.dot(ones) > most] = np.inf
            gap = gaps.item(best := rounded(gaps).argmin())
            if 0 < gap < np.inf:
                every[box := own.item(best)] = widened = grown[best]
                facing = boxes.facing(widened)
                for other in rows_all_true(every > facing).tolist():
                    if classes[other] != label:
                        _separate(every[box], every[other], facing, point, enhanced)
            if gap < np.inf:
                continue
        boxes.add(starts[row], label)
        classes.append(label)
        every, owned[label] = boxes.sides, boxes.of_class(label)


def _separate(mine: Floats, theirs: Floats, facing: Floats, point: Floats, enhanced: bool) -> None:
    """Contract the grown box, with what faces it, and a box of another class, on the axis where they overlap least."""
    axes, depths = len(mine) // 2, theirs - facing
    # An earlier contraction may have parted them already, and FMMN overlooks boxes that share an edge.
    if depths.item(depths.argmin()) > 0 and (enhanced or not np.count_nonzero(mine == theirs)):
        low = int(rounded(np.minimum(depths[:axes], depths[axes:])).argmin())
        high = low + axes
        ends = _contracted(-mine.item(low), mine.item(high), -theirs.item(low), theirs.item(high), point.item(high))
        mine[low], mine[high], theirs[low], theirs[high] = -ends[0], ends[1], -ends[2], ends[3]
        facing[high], facing[low] = ends[0], -ends[1]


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
