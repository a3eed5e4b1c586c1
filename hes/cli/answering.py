"""`hes run`, `evaluate`, `cutoff`, `explain`, `graph` and `report`."""

import io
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
@click.option("--reasons", type=int, default=0, metavar="N", help="Add each answer's N strongest reasons.")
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
@click.option("--by", metavar="COLUMN", help="Also give the figures for each value in this column.")
@options.weight_option
@click.option("--time", metavar="COLUMN", help="Dates or numbers. Also give the figures for each period.")
@options.json_option("the figures")
@options.case_options
def evaluate(base: str, cases: str, as_json: bool, **reading: Any) -> None:
    """Compare the answers with the true outcomes of some cases."""
    show_result(result := api.evaluate(base, cases, notify=tell, **reading), as_json)
    tell(*result.notes)


@command
@click.argument("base")
@click.argument("cases")
@click.option("--find", metavar="CLASS=SHARE", help="Find at least this share of the class, such as bad=0.8.")
@click.option("--flag", metavar="CLASS=SHARE", help="Give this class to at most this share of all cases.")
@click.option("--for", "conclusion", metavar="NAME", help="Show only the cut-offs of one output or class.")
@click.option("-o", "--output", metavar="NEW.rules", help="The file to write, with the new cut-off.")
@options.weight_option
@options.force_option
@options.json_option("the figures")
@options.case_options
def cutoff(base: str, cases: str, output: str | None, force: bool, as_json: bool, **flags: Any) -> None:
    """Show what each cut-off finds and flags, and set one.

    BASE stays as it is. The cut-off is set by moving the defaults, and every probability stays the same.
    """
    is_setting = flags["find"] is not None or flags["flag"] is not None
    if output is not None:
        if not is_setting:
            raise click.UsageError("Say which cut-off to write, with --find CLASS=SHARE or --flag CLASS=SHARE.")
        api.guard_output(output, base, cases, force=force, rules=True)
    result = api.cutoff(base, cases, notify=tell, **flags)
    if output is not None and result.base:
        result.base.save(output)
    show_result(result, as_json)
    if is_setting:
        unwritten = "Nothing was written." + " To keep this cut-off, add -o NEW.rules." * bool(result)
        tell(f"Wrote {output}." if output is not None and result else unwritten)
    options.exit_if(not result)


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
    cases, values = options.split_pairs(rest, values)
    if cases is None and (flags["number"] is not None or not values):
        raise click.UsageError("Give a case, either as CASES --case N or as --set NAME=VALUE.")
    explanation = api.explain(base, cases, values=values, notify=tell, **flags)
    if as_json:
        print_json(explanation.to_dict())
    else:
        show_lines(explanation.lines(None if full else depth))


@command
@click.argument("base")
@click.argument("rest", metavar="[CASES]", nargs=-1)
@click.option("-o", "--output", metavar="FILE", help="An .svg, .dot, .mmd or .md file. Without it, DOT is printed.")
@click.option("--for", "conclusion", metavar="NAME", help="Draw only what an output, class or concept rests on.")
@options.case_number_option
@options.set_option
@options.force_page_option
@options.case_options
def graph(
    base: str, rest: tuple[str, ...], values: tuple[str, ...], output: str | None, force: bool, **flags: Any
) -> None:
    """Draw the AND/OR graph, with the degrees of a case if one is given."""
    from hes.render.graph import WRITERS

    cases, values = options.split_pairs(rest, values)
    suffix = ".dot" if output is None else Path(output).suffix.lower()
    if suffix not in WRITERS:
        raise click.UsageError(f"The name after -o must end in one of {', '.join(WRITERS)}.")
    if output is not None:
        api.guard_output(output, base, cases)
        api.guard_page(output, force=force)
    text = api.graph(base, cases, format=suffix[1:], values=values, notify=tell, **flags).text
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
