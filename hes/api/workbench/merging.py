"""A three-way merge of texts, line by line."""

from difflib import SequenceMatcher
from itertools import product
from typing import NamedTuple


class Replacement(NamedTuple):
    start: int
    end: int
    lines: tuple[str, ...]

    def clashes_with(self, other: "Replacement") -> bool:
        return self != other and self.start < other.end and other.start < self.end


def prefer_edits(original: str, preferred: str, other: str) -> str:
    """With all edits of the one, and those of the other that do not clash with them."""
    lines, kept = original.split("\n"), find_replacements(original, preferred)
    added = (each for each in find_replacements(original, other) if not any(map(each.clashes_with, kept)))
    for start, end, new in sorted({*kept, *added}, reverse=True):
        lines[start:end] = new
    return "\n".join(lines)


def find_clashes(original: str, ours: str, theirs: str) -> list[tuple[Replacement, Replacement]]:
    pairs = product(find_replacements(original, ours), find_replacements(original, theirs))
    return [(one, other) for one, other in pairs if one.clashes_with(other)]


def find_replacements(old: str, new: str) -> list[Replacement]:
    """In the order of the text. Lines count from 0."""
    before, after = old.split("\n"), new.split("\n")
    replacements = []
    for tag, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "replace" and end - start == last - first:  # Line for line, so that less clashes.
            pairs = enumerate(zip(before[start:end], after[first:last], strict=True), start)
            replacements += [Replacement(at, at + 1, (now,)) for at, (was, now) in pairs if was != now]
        elif tag != "equal":
            replacements.append(Replacement(start, end, tuple(after[first:last])))
    return replacements
