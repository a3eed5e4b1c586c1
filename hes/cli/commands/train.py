"""`hes train`."""

from typing import Any

import click

from hes.cli.loading import open_for_refitting
from hes.cli.options import case_options, open_cases


@click.command("train")
@click.argument("base")
@click.argument("cases")
@case_options
def command(base: str, cases: str, **reading: Any) -> None:
    """Fit a new network to the rules as they stand.

    Only the NETWORK line of BASE changes. A numeric output needs no second network: hes refine tunes its rules.
    """
    from hes.network.file import save_pair
    from hes.network.train import train
    from hes.views.refinement import show_training
    from hes.views.terminal import console, progress_bar

    old = open_for_refitting(base)
    table = open_cases(cases, old.rules, labels=True, **reading)
    with progress_bar() as report:
        report("Training the network", 0, 1)
        new = train(old, table.cases)
    save_pair(new, base)
    show_training(console(), new, table.cases, base)
