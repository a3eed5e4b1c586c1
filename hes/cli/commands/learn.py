"""`hes learn`."""

from typing import TYPE_CHECKING, Any

import click

from hes.cli.loading import open_base
from hes.cli.nefclass_options import NEFCLASS_FLAGS, nefclass_options, nefclass_settings
from hes.cli.options import file_options, ignore_option, report_skipped, skip_bad_option, target_option
from hes.cli.refining import Job, refinement_options
from hes.errors import CaseError

if TYPE_CHECKING:
    from hes.learners.methods import DraftedTable


@click.command("learn")
@click.argument("cases")
@target_option
@click.option("--method", type=click.Choice(["hes", "nefclass", "boxes"], case_sensitive=False), default="hes")
@ignore_option
@refinement_options
@file_options
@skip_bad_option
@nefclass_options
def command(cases: str, target: str, method: str, ignore: tuple[str, ...], **flags: Any) -> None:
    """Learn rules from cases, with none to start from."""
    if method != "nefclass" and (given := [name for name in NEFCLASS_FLAGS if flags[name] is not None]):
        raise click.UsageError(f"--{given[0].replace('_', '-')} goes with --method nefclass.")
    if ignore and flags["prior"]:
        raise click.UsageError("--ignore cannot go with --prior. The inputs are those that the prior rules declare.")
    job = Job(flags, cases, flags["prior"])
    nefclass = nefclass_settings(**flags) if method == "nefclass" else None
    from hes.cases.reader import read_cases
    from hes.learners.methods import DraftedTable, learn_rules
    from hes.views.terminal import progress_bar

    reading = {name: flags[name] for name in ("group", "sheet", "encoding", "skip_bad")}
    if flags["prior"]:
        start = open_base(flags["prior"])
        table = DraftedTable(start, read_cases(cases, start.rules, labels=True, **reading), [])
        table.notes.extend(table.read.notes)
        _check_target(table, target)
    else:
        table = DraftedTable.drafted(cases, target, ignore=ignore, **reading)
    report_skipped(table.read.name, table.read.faults)
    with progress_bar() as report:
        result = learn_rules(table, method, job.settings, report, nefclass)
    job.deliver(result)


def _check_target(table: "DraftedTable", target: str) -> None:
    from hes.cases.headings import find_column

    column = find_column(table.read.headings, target, "to take as the target")
    if all(table.read.positions.get(name) != column for name in table.start.rules.outputs):
        raise CaseError(f"{table.read.name}: the prior rules do not conclude the column {target}.")
