"""Explanations in the terminal."""

import sys
from collections.abc import Iterable

import click

from hes.explanation.text import TextLine
from hes.views.text import printable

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


def show_lines(lines: Iterable[TextLine]) -> None:
    """In a terminal, coloured and wrapped. Into a pipe or a file each line goes whole, and Rich need not load."""
    if not sys.stdout.isatty():
        click.echo(printable("\n".join(map(str, lines))))
        return
    from rich.cells import cell_len
    from rich.text import Text

    from hes.views.terminal import console

    screen, rows = console(), []
    for line in lines:
        style, indent = _STYLES.get(line.role, ""), cell_len(line.lead)
        width = max(min(screen.width, _WIDEST) - indent, 20)
        for number, row in enumerate(Text(line.text, style).wrap(screen, width)):
            row.rstrip()
            rows.append(Text.assemble((" " * indent if number else line.lead, style), row))
    screen.print(Text("\n").join(rows), soft_wrap=True)
