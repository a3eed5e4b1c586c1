"""`hes graph`."""

from pathlib import Path
from typing import Any

import click

from hes.cli.chosen_case import case_number_option, chosen_case, set_option
from hes.cli.loading import open_base
from hes.cli.options import case_options, force_page_option, guard_output
from hes.cli.printing import tell


@click.command("graph")
@click.argument("base")
@click.argument("cases", required=False)
@click.option("-o", "--output", metavar="FILE", help="An .svg, .dot, .mmd or .md file. Without it, DOT is printed.")
@click.option("--for", "conclusion", metavar="NAME", help="Draw only what an output, class or concept rests on.")
@case_number_option
@set_option
@force_page_option
@case_options
def command(
    base: str, cases: str | None, output: str | None, conclusion: str | None, force: bool, **choice: Any
) -> None:
    """Draw the AND/OR graph, with the degrees of a case if one is given."""
    from hes.views.diagram import diagram_of
    from hes.views.graph import WRITERS
    from hes.views.own_files import check_own, sealed, write_own

    suffix = ".dot" if output is None else Path(output).suffix.lower()
    if suffix not in WRITERS:
        raise click.UsageError(f"The name after -o must end in one of {', '.join(WRITERS)}.")
    if output is not None:
        guard_output(output, base, cases)
        check_own(output, force=force)
    hybrid = open_base(base)
    text = WRITERS[suffix](diagram_of(hybrid, conclusion, chosen_case(hybrid.rules, cases, **choice)))
    if output is None:
        click.echo(sealed(text, suffix, "file").encode(), nl=False)  # DOT is UTF-8, whatever the terminal is.
    else:
        write_own(output, text, force=force)
        tell(f"Wrote {output}.")
