"""Learning with no limit on a box's size: URFMN (Waghmare and Kulkarni 2019), as Shinde et al. (2025) outline it."""

import numpy as np

from hes.arrays import Floats, Ints
from hes.learners.minmax.rivals import WITNESSES, Rivals, ranked, rivals_of
from hes.learners.minmax.store import Boxes, rounded, rows_all_true


def learn_offline(boxes: Boxes, points: Floats, labels: Ints) -> None:
    """Cover each class with boxes that hold no training point of another. The points are given as sides."""
    starts = boxes.placed(points, labels)
    start_ranks = ranked(starts)
    ranks = start_ranks * (points > -np.inf)
    for label in np.unique(labels).tolist():
        own = labels == label
        _cover(boxes, label, points[own], starts[own], rivals_of(ranks[own], start_ranks[own], ranks[~own]))


def _cover(boxes: Boxes, label: int, points: Floats, starts: Floats, rivals: Rivals) -> None:
    """For each point that no box holds yet, grow the nearest box that the rivals allow, or else start one."""
    first, sides = boxes.count, points[:0]
    for row, point in enumerate(points):
        if len(sides):
            gaps = np.maximum.reduce(point - sides, 1)
            if gaps.item(gaps.argmin()) <= 0:
                continue
            if (box := rivals.grow_first_clear(rounded(gaps).argsort(kind="stable"), row)) is not None:
                np.maximum(grown := sides[box], point, out=grown)
                continue
        boxes.add(starts[row], label)
        rivals.open_box(row)
        sides = boxes.sides[first:]


def learn_online(boxes: Boxes, point: Floats, label: int, discrete: Boxes) -> bool:
    """Learn one point with no stored cases. False if it lies in another class's box, and needs a discrete box."""
    if len(holding := boxes.holding(point)):
        return bool((boxes.classes[holding] == label).all())
    own = boxes.of_class(label)
    sides = boxes.sides[own]
    others = np.vstack([boxes.sides[boxes.classes != label], discrete.sides[discrete.classes != label]])
    grown = np.maximum(sides, point)
    if (box := _nearest_clear(boxes, sides, grown, others)) is None:
        boxes.add(boxes.placed(point, label), label)
    else:
        boxes.sides[own[box]] = grown[box]
    return True


def _nearest_clear(boxes: Boxes, sides: Floats, grown: Floats, others: Floats) -> int | None:
    """Of the boxes that touch no more of the `others` once grown, the one that has to grow least."""
    order = rounded((grown - sides).max(axis=1)).argsort(kind="stable")
    while len(order):
        box, order = order[0], order[1:]
        touched = others[rows_all_true(others >= boxes.facing(grown[box]))]
        new = touched[(touched < boxes.facing(sides[box])).any(axis=1)][:WITNESSES, None]
        if not new.size:
            return int(box)
        # What stopped this box stops many of those behind it.
        met, meets = ((new >= boxes.facing(each[order])).all(axis=2) for each in (sides, grown))
        order = order[~(meets & ~met).any(axis=0)]
    return None
