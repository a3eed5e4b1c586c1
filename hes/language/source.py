"""What ties a piece of the syntax tree to its text. None of it counts when trees are compared."""

import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

_STRAIGHT = str.maketrans(dict.fromkeys("’‘ʼ´′", "'") | dict.fromkeys("“”„″", '"') | dict.fromkeys("‐‑–—−", "-"))


class Place(NamedTuple):
    """A stretch of a file. Lines and columns count from 1, and the end is just past the last character."""

    line: int
    column: int
    end_line: int
    end_column: int
    file: str = ""  # What messages call it, if it is an included one.

    def cite(self) -> str:
        return f"line {self.line} of {self.file}" if self.file else f"line {self.line}"


class Comments(NamedTuple):
    """The comments that travel with a statement or term, each with its `#`."""

    above: tuple[str, ...] = ()  # The lines before it; "" is a blank line.
    beside: tuple[str, ...] = ()  # Those within it or at the end of its last line.


class Written(NamedTuple):
    """A statement as its author typed it. The text stands only for `statement`, never for an edited copy."""

    statement: "Commented"
    above: tuple[str, ...]  # The lines before it.
    text: str
    has_inner_comments: bool  # They belong to one part, so another layout would misplace them.


@dataclass(frozen=True)
class SyntaxNode:
    place: Place | None = field(default=None, compare=False, repr=False, kw_only=True)

    @property
    def is_included(self) -> bool:
        """Whether it stands in another file than the base's own."""
        return bool(self.place and self.place.file)


@dataclass(frozen=True)
class Commented(SyntaxNode):
    comments: Comments = field(default=Comments(), compare=False, repr=False, kw_only=True)
    written: Written | None = field(default=None, compare=False, repr=False, kw_only=True)


def straighten(text: str) -> str:
    """With the plain apostrophes, quotes and hyphens that phones and word processors replace as one types."""
    return text if text.isascii() else text.translate(_STRAIGHT)


def fold(name: str) -> str:
    """The form in which names and values are compared: letter case and Unicode form do not count."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())
