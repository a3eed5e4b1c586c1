"""Explanations in the terminal."""

from collections.abc import Iterable

from rich.cells import cell_len
from rich.text import Text

from hes.explanation.layout import Line
from hes.views.terminal import console

_WIDEST = 110  # Longer lines are hard to read, however wide the window.
_STYLES = {
    "concluded": "bold green",
    "disputed": "bold red",
    "unsettled": "bold yellow",
    "undecided": "bold magenta",
    "heading": "bold",
    "aside": "dim",
    "for": "cyan",
    "against": "red",
}


def show_lines(lines: Iterable[Line], *, stderr: bool = False) -> None:
    """In a terminal, coloured and wrapped. Into a pipe or a file, each line goes whole."""
    screen, rows = console(stderr=stderr), []
    for line in lines:
        style, indent = _STYLES.get(line.role, ""), cell_len(line.lead)
        text, width = Text(line.text, style), max(min(screen.width, _WIDEST) - indent, 20)
        for number, row in enumerate(text.wrap(screen, width) if screen.is_terminal else [text]):
            row.rstrip()
            rows.append(Text.assemble((" " * indent if number else line.lead, style), row))
    screen.print(Text("\n").join(rows), soft_wrap=True)
