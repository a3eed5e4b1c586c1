"""`hes report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hes.cli.chosen_case import case_number_option, index_of_case
from hes.cli.loading import open_base
from hes.cli.options import case_options, guard_output, open_cases, similar_option
from hes.cli.printing import tell
from hes.counting import counted
from hes.errors import CaseError

if TYPE_CHECKING:
    from hes.views.report import Report


@click.command("report")
@click.argument("base")
@click.argument("cases")
@click.option(
    "-o", "--output", required=True, metavar="DIR", help="The folder. With --case, maybe an .html or .md file."
)
@click.option("--format", "form", type=click.Choice(["html", "md"]), help="Of the pages in a folder.  [default: html]")
@case_number_option
@click.option("--why-not", metavar="CLASS", help="Say on each page what stopped this class.")
@similar_option
@click.option("--id", "id_column", metavar="COLUMN", help="The column that names each case, if hes does not find it.")
@case_options
def command(
    base: str,
    cases: str,
    output: str,
    form: str | None,
    number: int | None,
    why_not: str | None,
    similar: str | None,
    id_column: str | None,
    **reading: Any,
) -> None:
    """Write a page for each case, fit to print and sign, and an index."""
    from hes.views.pages import FORMATS
    from hes.views.report import Report, write_case_report

    page_format = None if Path(output).is_dir() else FORMATS.get(Path(output).suffix.lower())
    if page_format and (number is None or (form and page_format != f".{form}")):
        raise click.UsageError("After -o, name a folder. One page needs --case N, and gets its format from its name.")
    if page_format:
        guard_output(output, base, cases, similar)
    hybrid = open_base(base)
    table = past = open_cases(cases, hybrid.rules, **reading)
    if not len(table):
        raise CaseError(f"{table.name}: there are no cases to report on.")
    if similar is not None and Path(similar).resolve() != Path(cases).resolve():
        past = open_cases(similar, hybrid.rules, **reading | {"sheet": None})
    if number is not None:
        index_of_case(table, number)  # Refuses a case that is missing or was skipped.
    report = Report(hybrid, table, None if similar is None else past, id_column, why_not)
    if page_format and number:
        write_case_report(hybrid, report.explain(number), output, report.origin(number))
        tell(f"Wrote {output}.")
    else:
        _write_folder(report, output, f".{form or 'html'}", number)


def _write_folder(report: "Report", folder: str, suffix: str, number: int | None) -> None:
    from hes.views.report_folder import INDEX, write_folder
    from hes.views.terminal import progress_bar

    numbers = [number] if number else range(1, len(report.table) + 1)
    with progress_bar() as show:
        pages = report.pages(numbers, suffix, lambda done: show("Writing the pages", done, len(numbers)))
        removed = write_folder(folder, suffix, pages)
    written = counted(1 if number else len(report.table.cases), "page")
    removal = f" Removed {counted(removed, 'page')} of the earlier report." if removed else ""
    tell(f"Wrote {written}.{removal} Start at {Path(folder, INDEX + suffix)}")
