"""`hes evaluate`."""

from typing import Any

import click

from hes.cli.loading import open_base
from hes.cli.options import case_options, open_cases
from hes.cli.printing import print_json


@click.command("evaluate")
@click.argument("base")
@click.argument("cases")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@case_options
def command(base: str, cases: str, as_json: bool, **reading: Any) -> None:
    """Compare the answers with the true outcomes of some cases."""
    from hes.evaluation.evaluate import evaluate

    hybrid = open_base(base)
    evaluation = evaluate(hybrid, open_cases(cases, hybrid.rules, labels=True, **reading).cases)
    if as_json:
        print_json(evaluation.to_dict())
    else:
        from hes.views.evaluation import show_evaluation

        show_evaluation(evaluation)
    if evaluation.warning:
        click.echo(f"Warning: {evaluation.warning}", err=True)
