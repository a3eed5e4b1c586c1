"""The votes that allow each cell of one axis."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, reduce
from operator import or_

from hes.analysis.weak_spots.masks import edges, mask_of, runs


class Sweep:
    """Of the votes whose boxes bound the axis. A mask is as long as the base, so each is made late, and shared."""

    def __init__(self) -> None:
        self._allowed: dict[int, int] = {}

    def add(self, vote: int, cells: int) -> None:
        self._allowed[vote] = cells

    @cached_property
    def bounded(self) -> int:
        return mask_of(self._allowed)

    def touching(self, cells: int) -> int:
        """The votes that allow any of these cells."""
        found, count = 0, len(self._at)
        for start, stop in runs(cells & ((1 << count) - 1)):
            if start == 0:
                found |= self._up_to[stop - 1]
            elif stop >= count - 1:
                found |= self._from[start]
            else:
                found = reduce(or_, self._at[start:stop], found)
        return found

    @cached_property
    def _at(self) -> list[int]:
        """For each cell, and for one beyond them that no vote allows."""
        turning: dict[int, list[int]] = defaultdict(list)
        for vote, cells in self._allowed.items():
            for edge in edges(cells):
                turning[edge].append(vote)
        masks, allowing = [], 0
        for cell in range(max(turning) + 1):
            if cell in turning:
                allowing ^= mask_of(turning[cell])
            masks.append(allowing)
        return masks

    @cached_property
    def _up_to(self) -> list[int]:
        return _unions(self._at)

    @cached_property
    def _from(self) -> list[int]:
        return _unions(reversed(self._at))[::-1]


def _unions(masks: Iterable[int]) -> list[int]:
    """Of each mask with all before it. One that adds nothing takes no memory."""
    unions, union = [], 0
    for mask in masks:
        if mask & ~union:
            union |= mask
        unions.append(union)
    return unions
