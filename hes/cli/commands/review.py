"""`hes review`."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hes import files
from hes.cli.loading import open_for_refitting
from hes.cli.options import case_options, force_option, guard_output
from hes.cli.printing import tell
from hes.cli.shell import hes_command
from hes.cli.two_bases import open_shared_rows
from hes.errors import HesError

if TYPE_CHECKING:
    from hes.engine.cases import Cases
    from hes.evaluation.review import Review
    from hes.network.network import Hybrid


@click.command("review")
@click.argument("old_path", metavar="OLD")
@click.argument("new_path", metavar="NEW")
@click.argument("cases")
@click.option("-o", "--output", required=True, metavar="FINAL.rules", help="Where to write the reviewed rules.")
@click.option("--decisions", metavar="FILE", help='Decisions made already, one a line, such as "some_rule: reject".')
@click.option(
    "--rest", type=click.Choice(["accept", "reject"]), help="Decide all that is left in this way, without asking."
)
@force_option
@case_options
def command(
    old_path: str,
    new_path: str,
    cases: str,
    output: str,
    decisions: str | None,
    rest: str | None,
    force: bool,
    **reading: Any,
) -> None:
    """Accept, reject or edit each change from OLD to NEW, with its evidence from CASES.

    The tests are then run again, and network and calibration are fitted to what you accepted.
    """
    guard_output(output, old_path, new_path, cases, decisions, force=force)
    from hes.cases.reader import read_cases
    from hes.cases.tables import open_table
    from hes.evaluation.review import Decision, Review, ReviewError, follow_decisions
    from hes.views.review import ask_for_decisions
    from hes.views.terminal import console

    old, new = open_for_refitting(old_path), open_for_refitting(new_path)
    table = open_table(cases, sheet=reading.pop("sheet"), encoding=reading.pop("encoding"))
    review = Review(old.rules, new.rules, open_shared_rows(table, old.rules, new.rules, labels=True, **reading))
    if decisions is not None:
        follow_decisions(review, decisions)
    if rest is not None:
        review.decide(dict.fromkeys(review.undecided, Decision(rest == "accept")))
    given = dict(review.decisions)
    try:
        ask_for_decisions(console(), review)
        if left := len(review.undecided):
            raise ReviewError(f"The review stopped with {left:,} undecided, so {output} was not written.")
        as_read = read_cases(table, review.rules(), labels=True, **reading).cases
        broke_a_test = _finish(review, as_read, [old, new], output)
    except (HesError, KeyboardInterrupt) as stop:
        tell(str(stop) or "The review was interrupted.")
        if review.decisions != given:
            _keep_decisions(review, output)
        raise click.exceptions.Exit(1) from None
    if broke_a_test:
        raise click.exceptions.Exit(1)


def _finish(review: "Review", cases: "Cases", sources: list["Hybrid"], output: str) -> bool:
    """Fit, save and report. Whether a test fails that did not fail in the old rules."""
    from hes.checks.tests import examine
    from hes.evaluation.scoring import score_outputs
    from hes.language.parser import read_rules
    from hes.network.file import save_pair
    from hes.refinement.refine import fit_reviewed
    from hes.views.failures import show_tests
    from hes.views.review import show_outcome
    from hes.views.terminal import console, progress_bar

    with progress_bar() as report:
        report("Fitting the network", 0, 1)
        final = fit_reviewed(
            review.rules(), cases, [each.seen for each in sources], calibrate=not review.keeps_old_rules
        )
    save_pair(final, output)
    screen = console()
    show_outcome(screen, review, score_outputs(final.rules, cases))
    examination = examine(read_rules(output) if Path(output).is_file() else final.rules)  # For its line numbers.
    if examination.tests:
        show_tests(screen, examination, output)
    tell(f"Wrote {output}{', with a network fitted to it' if final.network else ''}.")
    return bool(examination.failed - examine(review.old).failed)


def _keep_decisions(review: "Review", output: str) -> None:
    from hes.evaluation.review import decisions_text

    names = (Path(output).with_suffix(f".decisions{f'-{n}' if n > 1 else ''}.txt") for n in count(1))
    path, text = next(name for name in names if not name.exists()), decisions_text(review)
    try:
        files.write_text(path, text)
    except HesError as error:
        tell(f"{error}\nPut these decisions in a file, and go on with --decisions:\n{text}")
    else:
        command = hes_command([*_given_arguments(), "--decisions", str(path)])
        tell(f"Your decisions so far are kept. This command goes on from there:\n{command}")


def _given_arguments() -> list[str]:
    """This review's command line, without the decisions."""
    context, arguments = click.get_current_context(), ["review"]
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if value and parameter.name not in ("decisions", "rest"):
            arguments += parameter.opts[:1] if isinstance(parameter, click.Option) else []
            arguments += [] if value is True else [value]
    return arguments
