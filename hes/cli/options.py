"""Options and guards that the commands share."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from hes.cli.printing import tell
from hes.counting import counted
from hes.errors import FileError
from hes.files import PathLike

if TYPE_CHECKING:
    from hes.cases.cells import CaseFaults
    from hes.cases.reader import CaseTable
    from hes.language.tree import RuleBase

_Command = TypeVar("_Command", bound=Callable[..., Any])
_DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9]) *\.", re.IGNORECASE)  # Whatever suffix follows.

skip_bad_option = click.option("--skip-bad", is_flag=True, help="Go on without the rows that have bad cells.")
allow_missing_option = click.option(
    "--allow-missing", is_flag=True, help="Treat an input that has no column as unknown throughout."
)
force_option = click.option("--force", is_flag=True, help="Replace an existing .rules file.")
force_table_option = click.option("--force", is_flag=True, help="Replace a file that this command did not write.")
target_option = click.option(
    "--target", required=True, metavar="COLUMN", help="The column that the rules are to conclude."
)
ignore_option = click.option(
    "--ignore", multiple=True, metavar="COLUMN", help="A column to leave out. May be repeated."
)
group_option = click.option("--group", metavar="COLUMN", help="Rows with the same value here stay in one fold.")
force_page_option = click.option("--force", is_flag=True, help="Replace a file that is edited, or is not from hes.")
similar_option = click.option(
    "--similar", metavar="CASES", help="Show the most similar cases in this file, and their outcomes."
)
new_rules_option = click.option("-o", "--output", required=True, metavar="NEW.rules", help="The file to write.")


def together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    """One decorator for several options, which `--help` lists in this order."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


file_options = together(
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that holds the cases."),
    click.option("--encoding", metavar="NAME", help="That of a text file, if it is not UTF-8 or Windows-1252."),
)
case_options = together(file_options, skip_bad_option, allow_missing_option)  # To be passed on to `open_cases`.


def listed_choices(*choices: str) -> Callable[[click.Context, click.Parameter, str | None], tuple[str, ...] | None]:
    """A callback for an option that takes several choices between commas, or `none`."""

    def split(context: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...] | None:
        if text is None:
            return None
        choice = click.Choice([*choices, "none"], case_sensitive=False)
        chosen = (choice.convert(word.strip(), option, context) for word in text.split(","))
        return tuple(word.replace("-", "_") for word in chosen if word != "none")

    return split


def open_cases(source: Any, base: "RuleBase", **options: Any) -> "CaseTable":
    """`read_cases`, with any skipped rows reported on standard error."""
    from hes.cases.reader import read_cases

    table = read_cases(source, base, **options)
    report_skipped(table.name, table.faults, table.notes)
    return table


def report_skipped(name: str, faults: "CaseFaults", notes: Sequence[str] = ()) -> None:
    for note in notes:
        tell(f"{name}: {note}")
    if faults:
        tell(f"{faults.describe(name)}\nSkipped {counted(faults.rows, 'bad row')}.")


def guard_output(
    path: PathLike,
    *read: PathLike | None,
    force: bool | None = None,
    rules: bool = False,
    what: str = "this command's output",
) -> None:
    """Refuse, before any work is done, to write over a file in `read`, or over rules without `force`.

    `rules` says that rules will be written, whatever the suffix. A command that writes something else gives no
    `force`, and may say `what` it writes.
    """
    name = os.fspath(path)
    if sys.platform == "win32" and (device := _DEVICE.match(Path(name).name)):
        raise FileError(f"{name}: Windows keeps the name {device[1]} for a device. Choose another name.")
    target = Path(os.path.realpath(path))
    if any(source is not None and _overlaps(target, source) for source in read):
        raise FileError(f"{name}: this command reads that file, so it cannot write to it. Choose another name.")
    if not os.path.isdir(target.parent):  # noqa: PTH112 - `Path.is_dir` can raise.
        raise FileError(f"{name}: cannot write this file, as its folder does not exist.")
    if os.path.isdir(target):  # noqa: PTH112
        raise FileError(f"{name}: cannot write this file, as a folder has that name.")
    if not os.access(target if os.path.exists(target) else target.parent, os.W_OK):  # noqa: PTH110
        raise FileError(f"{name}: cannot write this file: it is read-only, or its folder is.")
    rules = rules or ".rules" in (target.suffix.lower(), Path(name).suffix.lower())
    if rules and os.path.isfile(target) and not force:  # noqa: PTH113
        if force is None:
            raise FileError(f"{name}: {what} cannot replace a .rules file. Choose another name.")
        raise FileError(f"{name}: this file already exists. Choose another name, or replace it with --force.")


def _overlaps(target: Path, source: PathLike) -> bool:
    """Whether the target is the source under any name, or would be read as part of a folder of Parquet files."""
    with suppress(OSError, ValueError):
        if Path(source).is_dir():
            return target.suffix.lower() == ".parquet" and target.is_relative_to(os.path.realpath(source))
        status = os.fstat(0) if source == "-" else Path(source).stat()
        return target.is_file() and os.path.samestat(target.stat(), status)
    return False
