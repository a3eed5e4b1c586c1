"""The Rich consoles, tables and progress bars that every command shares."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.segment import Segment
from rich.table import Table

from hes import progress
from hes.views.text import printable


class _PlainConsole(Console):
    """Whatever is printed, a string is only text: never markup, emoji codes or terminal escapes."""

    def render(self, *args: Any, **kwargs: Any) -> Iterable[Segment]:
        for segment in super().render(*args, **kwargs):
            yield segment if segment.control else Segment(printable(segment.text), segment.style)


def console(*, stderr: bool = False) -> Console:
    """Results go to standard output, messages and progress to standard error. Style with `rich.text.Text`."""
    return _PlainConsole(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(*headings: str, title: str | None = None) -> Table:
    """A table in the house style. A heading that starts with `>` is for numbers, and aligned right."""
    made = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        made.add_column(heading.removeprefix(">"), justify="right" if heading[:1] == ">" else "left", overflow="fold")
    return made


@contextmanager
def progress_bar() -> Iterator[progress.Progress]:
    """Yield `report(stage, done, total)`, which moves a bar on standard error where that is a terminal."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    messages = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
