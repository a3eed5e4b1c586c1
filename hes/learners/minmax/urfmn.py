"""Learning with no limit on a box's size: URFMN (Waghmare and Kulkarni 2019), as Shinde et al. (2025) outline it."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats, Ints
from hes.learners.minmax.boxes import Boxes, rows_all_true, sort_keys
from hes.learners.space import blocks

WITNESSES = 8
_FEW = 4096  # `_FewRivals` keeps a word for each box and rival, which would be too much memory beyond this.
_CELLS = 2**20
_ABREAST = 8  # So many rivals to a row make NumPy's inner loop long enough.
_WITNESS_CHOICE = 200  # Of the rivals that stop a box, the one nearest to it among the first so many is remembered.
_BOXES_AT_ONCE = 32

Ranks = NDArray[np.unsignedinteger[Any]]
Words = NDArray[np.unsignedinteger[Any]]


class Rivals(Protocol):
    """The training points of other classes, which no box may grow over.

    Only the order on each axis decides what a box holds, so sides are ranks here, which take a quarter of the room.
    Points and boxes are numbered within their class, and the points come in order.
    """

    def grow_first_clear(self, order: Ints, row: int) -> int | None:
        """Grow the first of these boxes that can hold the point and no rival, and say which."""

    def open_box(self, row: int) -> None:
        """Start a box at the point."""


def _to_ranks(sides: Floats) -> Ranks:
    """Points given as sides, with each number's rank from 1. No rank is the greatest number of its type."""
    values = sides[:, sides.shape[1] // 2 :].T.copy()
    order = values.argsort() + np.arange(0, values.size, len(sides))[:, None]
    steps = np.diff(values.take(order), prepend=-np.inf) > 0
    ranks = np.empty(values.shape, dtype=np.min_scalar_type(len(sides) + 1))
    ranks.put(order, steps.cumsum(axis=1, dtype=ranks.dtype))
    return np.hstack([len(sides) + 1 - ranks.T, ranks.T])


def _out_of_reach(ranks: Ranks) -> int:
    return int(np.iinfo(ranks.dtype).max)


class _FewRivals:
    """A box has a word for each rival, with a bit for each side that the rival lies beyond.

    Growing to a point leaves the bits that the box's word shares with the point's, and a word of 0 is a rival inside.
    """

    def __init__(self, own: Ranks, starts: Ranks, rivals: Ranks) -> None:
        sides = own.shape[1]
        self._bits = next((bits for bits in (8, 16, 32) if sides <= bits), 64)
        self._words = math.ceil(sides / self._bits)
        self._own, self._starts = self._in_words(own), self._in_words(starts)
        padding = np.full((_ABREAST - len(rivals) % _ABREAST, sides), _out_of_reach(own), dtype=own.dtype)
        by_word = self._in_words(np.vstack([rivals, padding])).swapaxes(0, 1)
        self._rivals = by_word.reshape(self._words, -1, _ABREAST * self._bits)
        self._boxes: list[Words] = []
        self._ready: dict[int, Words] = {}  # The words of the next few points, which are worked out together.

    def grow_first_clear(self, order: Ints, row: int) -> int | None:
        if row not in self._ready:
            coming = self._own[row : row + 1 + _CELLS // self._rivals.size]
            self._ready = dict(enumerate(self._beyond(coming), row))
        point = self._ready[row]
        for box in order.tolist():
            grown = self._boxes[box] & point
            beyond = grown if self._words == 1 else np.bitwise_or.reduce(grown)
            if beyond.item(beyond.argmin()):  # Quicker than `all`.
                self._boxes[box] = grown
                return int(box)
        return None

    def open_box(self, row: int) -> None:
        self._boxes.append(self._beyond(self._starts[row : row + 1])[0])

    def _in_words(self, points: Ranks) -> Ranks:
        """Points × words × bits, with zeros to fill the last word."""
        padded = np.zeros((len(points), self._words * self._bits), dtype=points.dtype)
        padded[:, : points.shape[1]] = points
        return padded.reshape(len(points), self._words, self._bits)

    def _beyond(self, points: Ranks) -> Words:
        """Points × words × rivals."""
        flags = self._rivals > np.concatenate([points] * _ABREAST, axis=2)[:, :, None]
        return np.packbits(flags).view(f"u{self._bits // 8}").reshape(len(points), self._words, -1)


class _ManyRivals:
    """Each box remembers the last few rivals that stopped it.

    As boxes never shrink, one of these witnesses mostly stops it again, which saves nine in ten passes over all rivals.
    """

    def __init__(self, own: Ranks, starts: Ranks, rivals: Ranks) -> None:
        self._own, self._starts, self._rivals = own[:, :, None], starts[:, :, None], rivals.T.copy()
        self._boxes = np.empty_like(self._starts)
        self._witnesses = np.empty((*own.shape, WITNESSES), dtype=own.dtype)
        self._count = 0

    def grow_first_clear(self, order: Ints, row: int) -> int | None:
        for box, grown in self._unstopped(order, self._own[row]):
            held = np.logical_and.reduce(self._rivals <= grown).nonzero()[0]
            if not len(held):
                self._boxes[box] = grown
                return box
            found, memory = self._rivals[:, held[:_WITNESS_CHOICE]], self._witnesses[box]
            memory[:, 1:] = memory[:, :-1]
            memory[:, 0] = found[:, np.maximum(found, self._boxes[box]).sum(axis=0).argmin()]
        return None

    def open_box(self, row: int) -> None:
        self._boxes[self._count], self._witnesses[self._count] = self._starts[row], _out_of_reach(self._own)
        self._count += 1

    def _unstopped(self, order: Ints, point: Ranks) -> Iterator[tuple[int, Ranks]]:
        """The boxes that would hold none of their witnesses once grown, and what they would become."""
        for part in blocks(len(order), 1, _BOXES_AT_ONCE):
            some = order[part]
            grown = np.maximum(self._boxes[some], point)
            clear = ~np.logical_and.reduce(self._witnesses[some] <= grown, axis=1).any(axis=1)
            yield from zip(some[clear].tolist(), grown[clear], strict=True)


def learn_offline(boxes: Boxes, points: Floats, labels: Ints) -> None:
    """Cover each class with boxes that hold no training point of another. The points are given as sides."""
    starts = boxes.placed(points, labels)
    start_ranks = _to_ranks(starts)
    ranks = start_ranks * (points > -np.inf)
    for label in np.unique(labels).tolist():
        own = labels == label
        others = ranks[~own]
        near = others[rows_all_true(others <= start_ranks[own].max(axis=0))]
        rivals = (_FewRivals if len(near) <= _FEW else _ManyRivals)(ranks[own], start_ranks[own], near)
        _cover(boxes, label, points[own], starts[own], rivals)


def _cover(boxes: Boxes, label: int, points: Floats, starts: Floats, rivals: Rivals) -> None:
    """For each point that no box holds yet, grow the nearest box that the rivals allow, or else start one."""
    first, sides = boxes.count, points[:0]
    for row, point in enumerate(points):
        if len(sides):
            gaps = np.maximum.reduce(point - sides, 1)
            if gaps.item(gaps.argmin()) <= 0:
                continue
            if (box := rivals.grow_first_clear(sort_keys(gaps).argsort(kind="stable"), row)) is not None:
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
    order = sort_keys((grown - sides).max(axis=1)).argsort(kind="stable")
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
