"""`hes report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hes.cli.chosen_case import case_number_option, index_of_case, open_similar
from hes.cli.loading import open_base
from hes.cli.options import case_options, force_page_option, guard_output, open_cases, similar_option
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
@click.option(
    "--similar-details", is_flag=True, help="Also show those cases' numbers and values, which may be private."
)
@click.option("--id", "id_column", metavar="COLUMN", help="The column that names each case, if hes does not find it.")
@force_page_option
@case_options
def command(
    base: str,
    cases: str,
    output: str,
    form: str | None,
    number: int | None,
    why_not: str | None,
    similar: str | None,
    similar_details: bool,
    id_column: str | None,
    force: bool,
    **reading: Any,
) -> None:
    """Write a page for each case, fit to print and sign, and an index."""
    from hes.views.own_files import check_own
    from hes.views.pages import FORMATS
    from hes.views.report import Report

    page_format = None if Path(output).is_dir() else FORMATS.get(Path(output).suffix.lower())
    if page_format and (number is None or (form and page_format != f".{form}")):
        raise click.UsageError("After -o, name a folder. One page needs --case N, and gets its format from its name.")
    if similar_details and similar is None:
        raise click.UsageError("--similar-details goes with --similar CASES.")
    if page_format:
        guard_output(output, base, cases, similar)
        check_own(output, force=force)
    hybrid = open_base(base)
    table = open_cases(cases, hybrid.rules, **reading)
    if not len(table):
        raise CaseError(f"{table.name}: there are no cases to report on.")
    if number is not None:
        index_of_case(table, number)  # Refuses a case that is missing or was skipped.
    report = Report(
        hybrid,
        table,
        page_format or f".{form or 'html'}",
        rules_file=base,
        past=open_similar(similar, hybrid.rules, cases, table, **reading),
        shows_past_cases=similar_details,
        id_column=id_column,
        why_not=why_not,
    )
    if number is None:
        _write_all(report, output, force)
    elif page_format:
        report.write_page(number, output, force=force)
        tell(f"Wrote {output}.")
    else:
        tell(f"Wrote {report.write_one(number, output, force=force)}, and its line in the index.")


def _write_all(report: "Report", folder: str, force: bool) -> None:
    from hes.views.report_folder import INDEX
    from hes.views.terminal import progress_bar

    with progress_bar() as progress:
        removed = report.write_all(folder, progress, force=force)
    written, index = counted(len(report.table.cases), "page"), Path(folder, INDEX + report.suffix)
    removal = f" Removed {counted(removed, 'page')} of the earlier report." if removed else ""
    tell(f"Wrote {written}.{removal} Start at {index}")
