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
    """None if the command line gives no case."""
    from hes.cases.values import cases_from_values, parse_given

    if (source is None) != (number is None) or (source is not None and settings):
        raise click.UsageError("Give a case either as CASES --case N, or with --set NAME=VALUE.")
    if number is not None:
        table = open_cases(source, base, **reading)
        index = index_of_case(table, number)
        return table.cases.take(slice(index, index + 1))
    return cases_from_values(base, [parse_given(base, _pairs(settings))]) if settings else None


def index_of_case(table: "CaseTable", number: int) -> int:
    """Its place among the good cases. Skipped rows keep their numbers, so that a number means the same everywhere."""
    if number > len(table):
        raise CaseError(f"{table.name}: there is no case {number}, as the file has {counted(len(table), 'case')}.")
    if not table.valid[number - 1]:
        raise CaseError(f"{table.name}: case {number} is in row {table.all_rows[number - 1]}, which was skipped.")
    return int(table.valid[: number - 1].sum())


def _pairs(settings: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for setting in settings:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or name in pairs:
            raise click.UsageError(f"--set {setting}: write NAME=VALUE, once for each input.")
        pairs[name] = value
    return pairs
