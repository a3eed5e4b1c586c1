"""`hes run`, `evaluate`, `explain`, `graph` and `report`."""

import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from hes import api
from hes.cli import options
from hes.cli.options import FILE, command
from hes.cli.terminal import feedback, print_json, show_lines, show_result, tell
from hes.render.text import printable


@command
@click.argument("base")
@click.argument("cases")
@click.option("-o", "--output", metavar="ANSWERS", help="A .csv, .tsv, .xlsx or .parquet file. [default: print CSV]")
@options.force_table_option
@options.case_options
def run(base: str, cases: str, output: str | None, **flags: Any) -> None:
    """Answer every case in a table. CASES may be - for standard input."""
    for_terminal = io.BytesIO()
    stream = for_terminal if sys.stdout.isatty() else sys.stdout.buffer
    result = api.run(base, cases, stream if output is None or output == "-" else output, notify=tell, **flags)
    for_terminal.seek(0)
    for line in for_terminal:
        click.echo(printable(line.decode()), nl=False)
    tell(str(result))


@command
@click.argument("base")
@click.argument("cases")
@options.json_option("the figures")
@options.case_options
def evaluate(base: str, cases: str, as_json: bool, **reading: Any) -> None:
    """Compare the answers with the true outcomes of some cases."""
    show_result(result := api.evaluate(base, cases, notify=tell, **reading), as_json)
    tell(*result.notes)


@command
@click.argument("base", type=FILE)
@click.argument("rest", metavar="[CASES]", nargs=-1)
@options.case_number_option
@options.set_option
@click.option("--why-not", metavar="CLASS", help="Say what stopped this class.")
@options.similar_option
@click.option("--depth", type=click.IntRange(0), default=0, metavar="N", help="Trace each vote through N levels.")
@click.option("--full", is_flag=True, help="Trace every vote down to its findings.")
@options.json_option("the whole explanation")
@options.case_options
def explain(
    base: Path, rest: tuple[str, ...], values: tuple[str, ...], depth: int, full: bool, as_json: bool, **flags: Any
) -> None:
    """Justify the answers to one case.

    The case is a row of CASES, or is given with --set. With both, --set changes that row. Inputs that are not
    given are unknown.
    """
    # One --set may be followed by several pairs.
    pairs = [each for each in rest if values and "=" in each and not os.path.exists(each)]  # noqa: PTH110
    sources = [each for each in rest if each not in pairs]
    if len(sources) > 1:
        raise click.UsageError("Give one case file at most. Put quotes round a --set value that has a space in it.")
    if not sources and (flags["number"] is not None or not values):
        raise click.UsageError("Give a case, either as CASES --case N or as --set NAME=VALUE.")
    explanation = api.explain(base, *sources, values=[*values, *pairs], notify=tell, **flags)
    if as_json:
        print_json(explanation.to_dict())
    else:
        show_lines(explanation.lines(None if full else depth))


@command
@click.argument("base")
@click.argument("cases", required=False)
@click.option("-o", "--output", metavar="FILE", help="An .svg, .dot, .mmd or .md file. Without it, DOT is printed.")
@click.option("--for", "conclusion", metavar="NAME", help="Draw only what an output, class or concept rests on.")
@options.case_number_option
@options.set_option
@options.force_page_option
@options.case_options
def graph(base: str, cases: str | None, output: str | None, force: bool, **flags: Any) -> None:
    """Draw the AND/OR graph, with the degrees of a case if one is given."""
    from hes.render.graph import WRITERS

    suffix = ".dot" if output is None else Path(output).suffix.lower()
    if suffix not in WRITERS:
        raise click.UsageError(f"The name after -o must end in one of {', '.join(WRITERS)}.")
    if output is not None:
        api.guard_output(output, base, cases)
        api.guard_page(output, force=force)
    text = api.graph(base, cases, format=suffix[1:], notify=tell, **flags).text
    if output is None:
        click.echo(api.seal(text, suffix, "file").encode(), nl=False)  # DOT is UTF-8, whatever the terminal is.
    else:
        api.write_page(output, text, force=force)
        tell(f"Wrote {output}.")


@command
@click.argument("base")
@click.argument("cases")
@click.option(
    "-o", "--output", required=True, metavar="DIR", help="The folder. With --case, maybe an .html or .md file."
)
@click.option("--format", type=click.Choice(["html", "md"]), help="Of the pages in a folder.  [default: html]")
@options.case_number_option
@click.option("--why-not", metavar="CLASS", help="Say on each page what stopped this class.")
@options.similar_option
@click.option(
    "--similar-details", is_flag=True, help="Also show those cases' numbers and values, which may be private."
)
@click.option("--id", "id_column", metavar="COLUMN", help="The column that names each case, if hes does not find it.")
@options.force_page_option
@options.case_options
def report(**flags: Any) -> None:
    """Write a page for each case, fit to print and sign, and an index."""
    with feedback() as informed:
        result = api.report(**flags, **informed)
    tell(str(result))
