"""`hes diff`, and `hes review` with its questions."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hes import api
from hes.cli import options
from hes.cli.options import command, exit_if
from hes.cli.terminal import console, feedback, hes_command, show, show_result, tell
from hes.errors import HesError
from hes.render.text import Paragraph, printable

if TYPE_CHECKING:
    from hes.api.reviewing import ReviewSession
    from hes.evaluation.changes import Change

_QUESTION = "(a)ccept, (r)eject, (e)dit, (b)ack or (q)uit? "
_ANSWERS = {
    spelling: word
    for word, others in {"accept": "y yes", "reject": "n no", "edit": "", "back": "", "quit": ""}.items()
    for spelling in (word, word[0], *others.split())
}


@command
@click.argument("old")
@click.argument("new")
@click.argument("cases", required=False)
@options.weight_option
@options.json_option("the changes")
@options.case_options
def diff(as_json: bool, **flags: Any) -> None:
    """Show how two rule bases differ in meaning, and which cases change their answer."""
    show_result(api.diff(**flags, notify=tell), as_json)


@command
@click.argument("old")
@click.argument("new")
@click.argument("cases")
@click.option("-o", "--output", required=True, metavar="FINAL.rules", help="Where to write the reviewed rules.")
@click.option("--decisions", metavar="FILE", help='Decisions made already, one a line, such as "some_rule: reject".')
@click.option(
    "--rest", type=click.Choice(["accept", "reject"]), help="Decide all that is left in this way, without asking."
)
@options.weight_option
@options.force_option
@options.case_options
def review(
    old: str, new: str, cases: str, output: str, decisions: str | None, rest: str | None, force: bool, **reading: Any
) -> None:
    """Accept, reject or edit each change from OLD to NEW, with its evidence from CASES.

    The tests are then run again, and calibration, cut-off and network are fitted to what you accepted.
    With -o OLD --force the result replaces OLD, of which a copy is kept.
    """
    is_in_place = os.path.realpath(output) == os.path.realpath(old)
    api.guard_output(output, None if is_in_place else old, new, cases, decisions, force=force, rules=is_in_place)
    in_place = api.ReviewInPlace(output) if is_in_place else None
    session = api.review(old, new, cases, notify=tell, **reading)
    if decisions is not None:
        session.load(decisions)
    if rest is not None:
        session.decide_rest(accept=rest == "accept")
    given = dict(session.decisions)
    try:
        with suppress(EOFError, KeyboardInterrupt):
            while session.undecided and _ask_for_decision(session):
                show([""])
        if left := len(session.undecided):
            raise HesError(f"The review stopped with {left:,} undecided, so {output} was not written.")
        broken_tests = _finish(session, output, in_place)
    except (HesError, KeyboardInterrupt) as stop:
        tell(str(stop) or "The review was interrupted.")
        if session.decisions != given:
            _keep_decisions(session, output)
        raise click.exceptions.Exit(1) from None
    exit_if(broken_tests)


def _ask_for_decision(session: "ReviewSession") -> bool:
    """On the current group. False if the expert quits."""
    from hes.render.rule_summaries import describe_outlook

    show(session.summary())
    while (answer := _ANSWERS.get(_read(_QUESTION).lower())) is None:
        show(["Type a, r, e, b or q."])
    try:
        if answer in ("accept", "reject", "back"):
            getattr(session, answer)()
        elif answer == "quit":
            return False
        elif edits := _ask_for_edits(session, session.groups[session.undecided[0]]):
            session.edit(edits)
        else:
            show(["Nothing was edited."])
            return True
    except HesError as error:
        show([Paragraph(str(error), style="red", wrap=False)])
    else:
        show(describe_outlook(session) if answer in ("reject", "edit") and session.undecided else ())
    return True


def _ask_for_edits(session: "ReviewSession", group: Sequence["Change"]) -> dict[int, str]:
    edits = {}
    for position, change in enumerate(group):
        if (offered := session.editable_text(change)) is None:
            show([f"{change.subject}: this kind of change can only be accepted or rejected."])
            continue
        show([f"Write what should stand for {change.subject}, on one line. An empty line takes the proposal."])
        typed = _read("> ", printable(offered))
        if typed and (typed != offered or change.after is None):
            edits[position] = typed
    return edits


def _read(question: str, start: str = "") -> str:
    screen = console()
    if sys.stdin.isatty() and screen.is_terminal:
        from prompt_toolkit import prompt

        return prompt(question, default=start).strip()
    screen.print(question, end="")
    line = sys.stdin.readline()
    screen.print(line.strip(), soft_wrap=True)
    if not line:
        raise EOFError
    return line.strip()


def _finish(session: "ReviewSession", output: str, in_place: "api.ReviewInPlace | None") -> list[str]:
    """Fit, save and report. Returns the tests that the review broke."""
    from hes.render.rule_summaries import describe_tests

    with feedback() as informed:
        result = session.finish(informed["progress"])
    if in_place:
        tell(f"The old rules are kept as {in_place.save(result.details).name}.")
    else:
        result.details.save(output)
    show_result(result)
    if result.base.rules.tests:
        tested = api.run_tests(output if Path(output).is_file() else result.base)  # The file, for its line numbers.
        show(describe_tests(tested.details, output, coverage=False))
    tell(f"Wrote {output}{', with a network fitted to it' if result.base.network else ''}.")
    return result.details.broken_tests


def _keep_decisions(session: "ReviewSession", output: str) -> None:
    try:
        path = session.save_beside(output)
    except HesError as error:
        tell(f"{error}\nPut these decisions in a file, and go on with --decisions:\n{session.to_text()}")
    else:
        line = hes_command([*_given_arguments(), "--decisions", str(path)])
        tell(f"Your decisions so far are kept. This command goes on from there:\n{line}")


def _given_arguments() -> list[str]:
    """This review's command line, without the decisions."""
    context, arguments = click.get_current_context(), ["review"]
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if value and parameter.name not in ("decisions", "rest"):
            arguments += parameter.opts[:1] if isinstance(parameter, click.Option) else []
            arguments += [] if value is True else [value]
    return arguments
