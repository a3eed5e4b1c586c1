"""Statements about which cells a case lies in, and a search for a case that makes one true."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

Box = Mapping[str, int]  # For some axes, the cells that are allowed. The others are free.
_EFFORT = 100_000  # How many tests one search may look at, beyond a few passes over its claim.


class Within(NamedTuple):
    axis: str
    cells: int
    size: int = 1
    depth: int = 1


class Quorum(NamedTuple):
    """At least `needed` of the parts are true."""

    needed: int
    parts: tuple["Claim", ...]
    size: int  # Its number of tests, with a shared part counted each time.
    depth: int


Claim = Within | Quorum
TRUE, FALSE = Quorum(0, (), 0, 0), Quorum(1, (), 0, 0)


def within(axis: str, cells: int) -> Claim:
    return Within(axis, cells) if cells else FALSE


def quorum(needed: int, parts: Iterable[Claim]) -> Claim:
    kept, size, depth = [], 0, 0
    for part in parts:
        if part is TRUE:
            needed -= 1
        elif part is not FALSE:
            kept.append(part)
            size, depth = size + part.size, max(depth, part.depth)
    if needed <= 0 or needed > len(kept):
        return TRUE if needed <= 0 else FALSE
    return kept[0] if len(kept) == 1 else Quorum(needed, tuple(kept), size, depth + 1)


def all_of(parts: Iterable[Claim]) -> Claim:
    listed = list(parts)
    return quorum(len(listed), listed)


def given(claim: Claim, box: Box) -> Claim:
    """What is still to be shown, for a case inside the box."""
    if isinstance(claim, Quorum):
        return quorum(claim.needed, [given(part, box) for part in claim.parts])
    if (allowed := box.get(claim.axis)) is None:
        return claim
    shared = allowed & claim.cells
    return TRUE if shared == allowed else claim if shared else FALSE


def narrow(box: dict[str, int], claim: Claim) -> list[Quorum] | None:
    """Narrow the box by all that the claim plainly demands. Gives the choices that are left, or None if it is false."""
    choices, waiting = [], [claim]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Within):
            box[part.axis] = cells = box.get(part.axis, -1) & part.cells
            if not cells:
                return None
        elif part is FALSE:
            return None
        elif part.needed == len(part.parts):
            waiting += part.parts
        else:
            choices.append(part)
    return choices


class SearchOutcome(NamedTuple):
    box: Box | None  # Every case inside it makes the claim true.
    finished: bool = True

    @property
    def impossible(self) -> bool:
        return self.box is None and self.finished


def search(claim: Claim, start: Box | None = None, effort: int = _EFFORT) -> SearchOutcome:
    """Depth first, always on the choice with the least slack."""
    effort += 4 * claim.size
    waiting = [(claim, start or {})]
    while waiting and effort > 0:
        rest, outer = waiting.pop()
        effort -= rest.size + 1
        box = dict(outer)
        choices = narrow(box, given(rest, outer) if outer else rest)
        if choices is None:
            continue
        if not choices:
            return SearchOutcome(box)
        if box != outer:
            waiting.append((all_of(choices), box))
            continue
        choices.sort(key=lambda choice: len(choice.parts) - choice.needed)
        tightest, *later = choices
        needed, (first, *others) = tightest.needed, tightest.parts
        # Either its first part is true, which is tried first, or the others make up the quorum.
        waiting.append((all_of([quorum(needed, others), *later]), box))
        waiting.append((all_of([first, quorum(needed - 1, others), *later]), box))
    return SearchOutcome(None, finished=not waiting)
