"""`hes compare`."""

from typing import TYPE_CHECKING, Any

import click

from hes.cli.loading import open_base
from hes.cli.options import case_options, group_option, listed_choices, open_cases, report_skipped
from hes.cli.printing import print_json, tell
from hes.errors import CaseError

if TYPE_CHECKING:
    from hes.cases import tables
    from hes.network.network import Hybrid

_METHODS = ("hes", "expert", "nefclass", "boxes", "minmax", "knn", "keller", "majority")


@click.command("compare")
@click.argument("cases")
@click.argument("base", required=False)
@click.option("--target", metavar="COLUMN", help="What to conclude.  [default: the output of BASE, or the last column]")
@click.option(
    "--methods",
    metavar="LIST",
    callback=listed_choices(*_METHODS),
    help=f"Some of {', '.join(_METHODS)}, between commas.",
)
@click.option("--folds", default=5, show_default=True, type=click.IntRange(min=2), metavar="N", help="How many folds.")
@group_option
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Without BASE, a column to leave out. May be repeated.")
@click.option("--seed", default=0, type=click.IntRange(min=0), metavar="N", help="For the folds and the methods.")
@click.option("--jobs", default=1, type=click.IntRange(min=-1), metavar="N", help="Processes to use; -1 is every core.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@case_options
def command(
    cases: str,
    base: str | None,
    target: str | None,
    methods: tuple[str, ...] | None,
    folds: int,
    ignore: tuple[str, ...],
    seed: int,
    jobs: int,
    as_json: bool,
    **reading: Any,
) -> None:
    """Cross-validate every method on one table: accuracy, size and time.

    With BASE, hes refines those rules, and they are also scored as they stand.
    """
    if jobs == 0:
        raise click.UsageError("--jobs cannot be 0.")
    if methods == ():
        raise click.UsageError("--methods needs at least one method.")
    if base and ignore:
        raise click.UsageError("--ignore is for a table without BASE. With one, only its inputs are used.")
    from hes.cases.tables import open_table
    from hes.learners.checks import chosen_output
    from hes.learners.compare import compare_methods
    from hes.learners.methods import DraftedTable
    from hes.views.contenders import show_comparison
    from hes.views.terminal import progress_bar

    table = open_table(cases, sheet=reading.pop("sheet"), encoding=reading.pop("encoding"))
    if base:
        hybrid: Hybrid = open_base(base)
        read = open_cases(table, hybrid.rules, labels=True, **reading)
    else:
        target = target or _last_column(table, [reading["group"], *ignore])
        hybrid, read, notes = DraftedTable.drafted(
            table, target, group=reading["group"], ignore=ignore, skip_bad=reading["skip_bad"]
        )
        report_skipped(read.name, read.faults)
        for note in notes:
            tell(note)
    output = chosen_output(hybrid.rules, target if base else None)
    with progress_bar() as report:
        comparison = compare_methods(
            hybrid,
            read.cases,
            target=output.name,
            methods=methods,
            fold_count=folds,
            seed=seed,
            jobs=jobs,
            report=report,
        )
    if as_json:
        print_json(comparison.to_dict())
    else:
        show_comparison(comparison)
    if all(each.error for each in comparison.methods.values()):
        raise click.exceptions.Exit(1)


def _last_column(table: "tables.CaseSource", excluded: list[str | None]) -> str:
    from hes.cases.headings import find_column

    try:
        headings = next(iter(table.batches([]))).headings
        left_out = {find_column(headings, name, "to leave out") for name in excluded if name}
    except CaseError as error:
        raise table.fault(error) from error
    others = [each for position, each in enumerate(headings) if each and position not in left_out]
    if not others:
        raise table.fault(CaseError("no column is left to take as the target."))
    heading = others[-1]
    tell(f"The target is the last column, {heading}. Choose another with --target.")
    return heading
