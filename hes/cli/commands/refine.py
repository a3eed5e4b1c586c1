"""`hes refine`."""

from typing import Any

import click

from hes.cli.loading import open_base
from hes.cli.options import case_options, open_cases
from hes.cli.refining import Job, refinement_options


@click.command("refine")
@click.argument("base")
@click.argument("cases")
@refinement_options
@case_options
def command(
    base: str, cases: str, sheet: str | None, encoding: str | None, skip_bad: bool, allow_missing: bool, **flags: Any
) -> None:
    """Improve the rules from cases whose true outcomes are known.

    BASE stays as it is. The new rules are written with their network, and each change is listed with its evidence.
    """
    job = Job(flags, base, cases)
    start = open_base(base)
    table = open_cases(
        cases,
        start.rules,
        labels=True,
        group=flags["group"],
        sheet=sheet,
        encoding=encoding,
        skip_bad=skip_bad,
        allow_missing=allow_missing,
    )
    from hes.refinement.refine import refine
    from hes.views.terminal import progress_bar

    with progress_bar() as report:
        result = refine(start, table.cases, job.settings, report)
    job.deliver(result)
