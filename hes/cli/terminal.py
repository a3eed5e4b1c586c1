"""The terminal: its streams, messages, JSON, tables and progress bars. Rich loads only where it is needed."""

import codecs
import errno
import io
import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from hes.render.text import ROLE_STYLES, Block, Blocks, Paragraph, TextTable, printable

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

    from hes.api import Options, Result, TextLine

_WIDEST = 110  # Longer lines are hard to read, however wide the window.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# For hes's own typography. Any other character is shown by its number, so nothing is lost.
_PLAIN_SIGNS = str.maketrans(
    dict(zip("“”„‘’−–—×·─═│┤└▲░▁▂▃▄▅▆▇█", '"""\'\'---x.-=||+^:__--==##', strict=True))
    | {"…": "...", "→": "->", "≥": ">=", "≤": "<=", "≠": "<>", "²": "^2"}
)
_BARE_ON_WINDOWS = re.compile(r"[\w./\\:=+-]+")
_SPECIAL_TO_POWERSHELL = re.compile('[$`"“”„]')  # Even within double quotes.


def tell(*messages: str) -> None:
    """On standard error. Users' text in them stays text."""
    for message in messages:
        click.echo(printable(message), err=True)


def print_json(content: object, *, one_line: bool = False) -> None:
    click.echo(json.dumps(content, indent=None if one_line else 2, allow_nan=False))


def show_result(result: "Result[Any]", as_json: bool = False) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        show(result.summary())


def console(*, stderr: bool = False) -> "Console":
    """Results go to standard output, messages and progress to standard error."""
    from rich.console import Console
    from rich.segment import Segment

    class PlainConsole(Console):
        """Whatever is printed, a string is only text: never markup, emoji codes or terminal escapes."""

        def render(self, *args: Any, **kwargs: Any) -> Iterable[Segment]:
            for segment in super().render(*args, **kwargs):
                yield segment if segment.control else Segment(printable(segment.text), segment.style)

    return PlainConsole(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(blocks: Blocks) -> None:
    screen = console()
    for block in blocks:
        screen.print(to_rich(block), soft_wrap=isinstance(block, Paragraph) and not block.wrap)


def show_quickly(blocks: Blocks) -> None:
    """As `show`, but Rich takes long to load, and a line that does not wrap can do without."""
    for block in blocks:
        if isinstance(block, Paragraph) and not block.wrap:
            click.echo("".join(_apply_style(printable(text), style or block.style) for text, style in block.parts))
        else:
            show([block])


def _apply_style(text: str, style: str) -> str:
    colour = style.removeprefix("bold").strip() or None
    return click.style(text, fg=colour, bold=style.startswith("bold") or None) if style else text


def to_rich(block: Block) -> "RenderableType":
    from rich import box
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    if isinstance(block, Paragraph):
        text = Text.assemble(*block.parts, style=block.style)
        return Padding(text, (0, 0, 0, block.indent), expand=False) if block.indent else text
    if not isinstance(block, TextTable):
        return block
    table = Table(title=block.title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    if block.compact:
        table.padding = 0
    for heading, is_right in zip(block.headings, block.is_right, strict=True):
        table.add_column(heading, justify="right" if is_right else "left", overflow="fold")
    for row in block.rows:
        table.add_row(*(Text(*cell) for cell in row))
    return table


def show_lines(lines: Iterable["TextLine"]) -> None:
    """In a terminal, coloured and wrapped. Into a pipe or a file each line goes whole, and Rich need not load."""
    if not sys.stdout.isatty():
        click.echo(printable("\n".join(map(str, lines))))
        return
    from rich.cells import cell_len
    from rich.text import Text

    screen, rows = console(), []
    for line in lines:
        style, indent = ROLE_STYLES.get(line.role, ""), cell_len(line.lead)
        width = max(min(screen.width, _WIDEST) - indent, 20)
        for number, row in enumerate(Text(line.text, style).wrap(screen, width)):
            row.rstrip()
            rows.append(Text.assemble((" " * indent if number else line.lead, style), row))
    screen.print(Text("\n").join(rows), soft_wrap=True)


@contextmanager
def feedback() -> Iterator["Options"]:
    """A job's `progress`, as a bar where standard error is a terminal, and its `notify`, which clears the bar first."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console(stderr=True), transient=True)
    with ExitStack() as shown:

        def progress(stage: str, done: int, total: int) -> None:
            task = bar.task_ids[0] if bar.task_ids else bar.add_task(stage)
            bar.update(task, description=stage, completed=done, total=total)
            if bar.console.is_terminal and not bar.live.is_started:
                shown.enter_context(bar)

        def notify(note: str) -> None:
            shown.close()
            tell(note)

        yield {"progress": progress, "notify": notify}


def hes_command(arguments: Sequence[str]) -> str:
    """As this system's shells take it: on Windows one line for both cmd.exe and PowerShell, if there can be one."""
    if sys.platform != "win32":
        return shlex.join(["hes", *arguments])
    rest = " ".join(map(_quoted_for_windows, arguments))
    if any(map(_SPECIAL_TO_POWERSHELL.search, arguments)):
        return f"hes {rest}\nOr, in PowerShell:\nhes --% {rest}"  # After that sign it passes the line on untouched.
    return f"hes {rest}"


def _quoted_for_windows(argument: str) -> str:
    """`subprocess.list2cmdline` will not do: it leaves & and < bare, and cmd.exe does not know its \\"."""
    if _BARE_ON_WINDOWS.fullmatch(argument):
        return argument
    doubled = re.sub(r'(\\+)(?="|$)', r"\1\1", argument).replace('"', '""')
    return f'"{doubled}"'


def _in_ascii(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    return error.object[error.start : error.end].translate(_PLAIN_SIGNS).encode("ascii", "backslashreplace"), error.end


codecs.register_error("hes.ascii", _in_ascii)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Pipes are UTF-8, a terminal may lack a character, and output may be full or closed: none gives a traceback."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
        elif isinstance(stream, io.TextIOWrapper):
            # PowerShell may start a pipe with a byte-order mark.
            piped, errors = ("utf-8", "hes.ascii") if mode == "w" else ("utf-8-sig", "replace")
            with suppress(io.UnsupportedOperation):  # A program that calls `main` may have begun to read.
                stream.reconfigure(encoding=None if stream.isatty() else piped, errors=errors)
    try:
        yield
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
            sys.exit(1)  # That is how Windows reports a closed pipe, as after `| more`.
        if error.errno not in _NO_ROOM:
            raise
        with suppress(OSError):  # Files are written through `hes.files`, which names them.
            print(f"{error.filename or 'standard output'}: cannot write this file: {error.strerror}.", file=sys.stderr)
        sys.exit(1)
    finally:
        _drop_unwritten()


def _drop_unwritten() -> None:
    """Python would try it again on the way out, complain, and change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        except ValueError:
            pass  # The language server closes it.
