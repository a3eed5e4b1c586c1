"""A three-way merge of texts, line by line."""

from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple


class Replacement(NamedTuple):
    start: int
    end: int
    lines: tuple[str, ...]


def merge_texts(original: str, ours: str, theirs: str) -> str | None:
    """The original with the edits of both. None if they changed the same lines in different ways."""
    lines = original.split("\n")
    edits = sorted({*find_replacements(original, ours), *find_replacements(original, theirs)})
    if any(second.start < first.end for first, second in pairwise(edits)):
        return None
    for start, end, new in reversed(edits):
        lines[start:end] = new
    return "\n".join(lines)


def find_replacements(old: str, new: str) -> list[Replacement]:
    """In the order of the text. Lines count from 0."""
    lines = new.split("\n")
    opcodes = SequenceMatcher(None, old.split("\n"), lines).get_opcodes()
    return [Replacement(start, end, tuple(lines[a:b])) for tag, start, end, a, b in opcodes if tag != "equal"]
