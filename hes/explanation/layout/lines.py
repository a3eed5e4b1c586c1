"""The lines that a layout is made of."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

Role = Literal["concluded", "disputed", "unsettled", "undecided", "heading", "text", "aside", "for", "against"]


class Line(NamedTuple):
    text: str = ""
    role: Role = "text"
    lead: str = ""  # What stands to the left. Wrapped text stays clear of it.

    def __str__(self) -> str:
        return self.lead + self.text


def section(heading: str, lines: Iterable[Line]) -> list[Line]:
    """Nothing, if there are no lines."""
    lines = list(lines)
    return [Line(), Line(heading, "heading"), *lines] if lines else []


def bullets(texts: Iterable[str]) -> Iterator[Line]:
    return (Line(text, lead="  - ") for text in texts)
