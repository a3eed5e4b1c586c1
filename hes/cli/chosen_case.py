"""The one case that a command is about: `CASES --case N`, or `--set NAME=VALUE`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hes.cli.options import open_cases
from hes.counting import counted
from hes.errors import CaseError

if TYPE_CHECKING:
    from hes.cases.reader import CaseTable
    from hes.engine.cases import Cases
    from hes.language.tree import RuleBase


def _pairs(_context: click.Context, _option: click.Parameter, settings: tuple[str, ...]) -> tuple[str, ...]:
    if bad := [each for each in settings if "=" not in each]:
        raise click.UsageError(f"--set takes NAME=VALUE, such as age=63, not {bad[0]!r}.")
    return settings


case_number_option = click.option("--case", "number", type=int, metavar="N", help="One case of CASES, counted from 1.")
set_option = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", callback=_pairs, help="An input's value in the case."
)


def chosen_case(
    base: "RuleBase", source: str | None, number: int | None, settings: Sequence[str], **reading: Any
) -> "Cases | None":
    """None if the command line gives no case."""
    if source is None and number is not None:
        raise click.UsageError("Give a case as CASES --case N, or with --set NAME=VALUE for each input.")
    table = None if source is None else open_cases(source, base, **reading)
    return None if table is None and not settings else case_from(base, table, number, settings)


def case_from(base: "RuleBase", table: "CaseTable | None", number: int | None, settings: Sequence[str]) -> "Cases":
    """With both a row and settings, the settings change the row."""
    from hes.cases.values import OnlyIfs, cases_from_values, given_values
    from hes.explanation.typed import parse_settings

    given = {} if table is None else given_values(base, table.cases, chosen_index(table, number))
    return OnlyIfs(base).checked(cases_from_values(base, [given | parse_settings(base, settings)]))


def chosen_index(table: "CaseTable", number: int | None) -> int:
    """A table of one case needs no number."""
    if number is None and len(table) > 1:
        raise click.UsageError(f"Say which of the {len(table):,} cases you mean, with --case N.")
    return index_of_case(table, 1 if number is None else number)


def open_similar(
    similar: str | None, base: "RuleBase", source: str | None, table: "CaseTable | None", **reading: Any
) -> "CaseTable | None":
    """The past cases of `--similar`. They are `table` itself if it came from the same file."""
    if similar is None:
        return None
    if source is not None and Path(similar).resolve() == Path(source).resolve():
        return table
    if source is not None and reading["sheet"] is not None and not _has_sheet(similar, reading["sheet"]):
        reading["sheet"] = None  # It was meant for the other file.
    return open_cases(similar, base, **reading)


def _has_sheet(path: str, sheet: str) -> bool:
    from hes.cases.tables import open_table

    try:
        return Path(path).is_file() and any(True for _ in open_table(path, sheet=sheet).batches(()))
    except CaseError:
        return False


def index_of_case(table: "CaseTable", number: int) -> int:
    """Its place among the good cases. Skipped rows keep their numbers, so that a number means the same everywhere."""
    if not 1 <= number <= len(table):
        has = counted(len(table), "case") + f", numbered from 1 to {len(table):,}" * (len(table) > 1)
        raise CaseError(f"{table.name}: there is no case {number}, as the file has {has}.")
    if not table.valid[number - 1]:
        raise CaseError(f"{table.name}: case {number} is in row {table.all_rows[number - 1]}, which was skipped.")
    return int(table.valid[: number - 1].sum())
