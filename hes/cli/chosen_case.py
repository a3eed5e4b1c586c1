"""The one case that a command is about: `CASES --case N`, or `--set NAME=VALUE`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from hes.cli.options import open_cases
from hes.counting import counted
from hes.errors import CaseError

if TYPE_CHECKING:
    from hes.cases.cases import Cases
    from hes.cases.reader import CaseTable
    from hes.language.tree import RuleBase

case_number_option = click.option(
    "--case", "number", type=click.IntRange(min=1), metavar="N", help="One case of CASES, counted from 1."
)
set_option = click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="An input of the case.")


def chosen_case(
    base: "RuleBase", source: str | None, number: int | None, settings: Sequence[str], **reading: Any
) -> "Cases | None":
    """None if the command line gives no case. With both, the settings change the row."""
    from hes.cases.values import cases_from_values, given_values
    from hes.explanation.typed import parse_settings

    if (source is None) != (number is None) or any("=" not in each for each in settings):
        raise click.UsageError("Give a case as CASES --case N, or with --set NAME=VALUE for each input.")
    given = parse_settings(base, settings)
    if number is not None:
        table = open_cases(source, base, **reading)
        given = given_values(base, table.cases, index_of_case(table, number)) | given
    return cases_from_values(base, [given]) if given or number else None


def index_of_case(table: "CaseTable", number: int) -> int:
    """Its place among the good cases. Skipped rows keep their numbers, so that a number means the same everywhere."""
    if number > len(table):
        raise CaseError(f"{table.name}: there is no case {number}, as the file has {counted(len(table), 'case')}.")
    if not table.valid[number - 1]:
        raise CaseError(f"{table.name}: case {number} is in row {table.all_rows[number - 1]}, which was skipped.")
    return int(table.valid[: number - 1].sum())
