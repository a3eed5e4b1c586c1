"""`hes prune`."""

from typing import Any

import click

from hes.cli.loading import open_base
from hes.cli.nefclass_options import constraints_option
from hes.cli.options import case_options, force_option, guard_output, listed_choices, new_rules_option, open_cases
from hes.cli.printing import print_json, tell
from hes.counting import listed

_STEPS = ("variable", "term", "set", "rule")


@click.command("prune")
@click.argument("base")
@click.argument("cases")
@new_rules_option
@click.option(
    "--steps",
    metavar="LIST",
    callback=listed_choices(*_STEPS),
    help=f"The steps in order, between commas, or none.  [default: {','.join(_STEPS)}, but none with a --drop option]",
)
@click.option("--drop-variable", multiple=True, metavar="NAME", help="Take this input out of every rule.")
@click.option("--drop-term", multiple=True, metavar="NAME.TERM", help="Take this term out of every rule.")
@click.option("--drop-rule", multiple=True, metavar="NAME", help="Delete this rule.")
@constraints_option
@click.option("--seed", default=0, type=click.IntRange(min=0), metavar="N", help="For the order of cases in training.")
@click.option("--json", "as_json", is_flag=True, help="Print every trial as JSON.")
@force_option
@case_options
def command(
    base: str,
    cases: str,
    output: str,
    steps: tuple[str, ...] | None,
    drop_variable: tuple[str, ...],
    drop_term: tuple[str, ...],
    drop_rule: tuple[str, ...],
    constraints: tuple[str, ...] | None,
    seed: int,
    as_json: bool,
    force: bool,
    **options: Any,
) -> None:
    """Make a rule base smaller, without making it worse on the cases.

    The steps take out weak variables, idle terms of a rule, wide fuzzy sets and idle rules. Each is followed by
    retraining. What a --drop option names goes even if accuracy falls. Locked rules and tests are respected.
    """
    from hes.learners.nefclass.settings import SetTraining
    from hes.learners.pruning import PruneSettings, prune
    from hes.network.file import save_pair
    from hes.views.pruning import show_pruning
    from hes.views.terminal import progress_bar

    guard_output(output, base, cases, force=force, rules=True)
    if steps is None:
        steps = () if drop_variable or drop_term or drop_rule else _STEPS
    training = SetTraining(SetTraining.constraints if constraints is None else constraints, seed=seed)
    settings = PruneSettings(steps, drop_variable, drop_term, drop_rule, training=training)
    hybrid = open_base(base)
    table = open_cases(cases, hybrid.rules, labels=True, **options)
    with progress_bar() as report:
        pruning = prune(hybrid, table.cases, settings, report)
    save_pair(pruning.base, output)
    if as_json:
        print_json(pruning.to_dict())
    else:
        show_pruning(pruning)
    if names := pruning.doubtful_reasons:
        tell(f"Check the BECAUSE of {listed(names)}: it was written for a longer condition, and is now a comment.")
    if names := list(pruning.untried):
        tell(f"Kept {listed(names)}, since the cases do not try every condition there. --drop-rule removes a rule.")
    tell(f"Wrote {output}.")
