"""`hes explain`."""

import os
from pathlib import Path
from typing import Any

import click

from hes.cli.chosen_case import case_from, case_number_option, chosen_index, open_similar, set_option
from hes.cli.loading import open_base
from hes.cli.options import case_options, open_cases, similar_option
from hes.cli.printing import print_json


@click.command("explain")
@click.argument("base_path", metavar="BASE", type=click.Path(path_type=Path, readable=False))
@click.argument("rest", metavar="[CASES]", nargs=-1)
@case_number_option
@set_option
@click.option("--why-not", metavar="CLASS", help="Say what stopped this class.")
@similar_option
@click.option("--depth", type=click.IntRange(0), default=0, metavar="N", help="Trace each vote through N levels.")
@click.option("--full", is_flag=True, help="Trace every vote down to its findings.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole explanation as JSON.")
@case_options
def command(
    base_path: Path,
    rest: tuple[str, ...],
    number: int | None,
    settings: tuple[str, ...],
    why_not: str | None,
    similar: str | None,
    depth: int,
    full: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Justify the answers to one case.

    The case is a row of CASES, or is given with --set. With both, --set changes that row. Inputs that are not
    given are unknown.
    """
    source, pairs = _case_arguments(rest, settings, number)
    from hes.explanation.explanation import Explainer
    from hes.explanation.similar import PastCases
    from hes.explanation.text import WHOLE, explanation_lines

    base = open_base(base_path)
    table = None if source is None else open_cases(source, base.rules, **reading)
    past = open_similar(similar, base.rules, source, table, **reading)
    if table is None or pairs:
        cases, index = case_from(base.rules, table, number, pairs), 0
    else:  # Only its whole table tells whether a row was in training.
        cases, index = table.cases, chosen_index(table, number)
    explanation = Explainer(base).explain(
        cases,
        index,
        why_not=why_not,
        similar=None if past is None else PastCases(base.rules, past),
        skip=(number or 1) if past is table else None,
    )
    if as_json:
        print_json(explanation.to_dict())
    else:
        from hes.views.explanation import show_lines

        show_lines(explanation_lines(explanation, WHOLE if full else depth))


def _case_arguments(
    rest: tuple[str, ...], settings: tuple[str, ...], number: int | None
) -> tuple[str | None, list[str]]:
    """The case file, and the `NAME=VALUE` pairs: one `--set` may be followed by several."""
    pairs = [each for each in rest if settings and "=" in each and not os.path.exists(each)]  # noqa: PTH110
    sources = [each for each in rest if each not in pairs]
    if len(sources) > 1:
        raise click.UsageError("Give one case file at most. Put quotes round a --set value that has a space in it.")
    if not sources and (number is not None or not settings):
        raise click.UsageError("Give a case, either as CASES --case N or as --set NAME=VALUE.")
    return sources[0] if sources else None, [*settings, *pairs]
