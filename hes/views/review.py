"""A review in the terminal: the questions, and what came of the answers."""

import sys
from collections import Counter
from contextlib import suppress

from rich.console import Console

from hes.errors import HesError
from hes.evaluation.changes import Change
from hes.evaluation.review import Decision, Review, offered_text
from hes.evaluation.scoring import ScoredAnswers, ScoredOutputs
from hes.views.changes import mean_error, show_group
from hes.views.figures import percent
from hes.views.terminal import table
from hes.views.text import printable

_QUESTION = "(a)ccept, (r)eject, (e)dit, (b)ack or (q)uit? "
_ANSWERS = {
    spelling: word
    for word, others in {"accept": "y yes", "reject": "n no", "edit": "", "back": "", "quit": ""}.items()
    for spelling in (word, word[0], *others.split())
}


def ask_for_decisions(console: Console, review: Review) -> None:
    """Until every group is decided, or the expert stops by quitting, Ctrl-C or the end of input."""
    asked: list[int] = []
    with suppress(EOFError, KeyboardInterrupt):
        while review.undecided:
            number = review.undecided[0]
            show_group(console, review.groups[number], f"{number}/{len(review.groups)}")
            answer = _answer(console)
            if answer == "quit":
                return
            if answer != "back":
                if _carry_out(console, review, number, answer):
                    asked.append(number)
            elif asked:
                del review.decisions[asked.pop()]
            console.print()


def _answer(console: Console) -> str:
    while (answer := _ANSWERS.get(_read(console, _QUESTION).lower())) is None:
        console.print("Type a, r, e, b or q.")
    return answer


def _carry_out(console: Console, review: Review, number: int, answer: str) -> bool:
    edits = _edits(console, review.groups[number]) if answer == "edit" else {}
    if answer == "edit" and not edits:
        console.print("Nothing was edited.")
        return False
    try:
        review.decide({number: Decision(answer != "reject", edits)})
    except HesError as error:
        console.print(str(error), style="red", soft_wrap=True)
        return False
    if answer != "accept" and review.undecided:
        for result in review.results(review.rules()).values():
            if result.labelled:
                outlook = f"the {_measure(result)} for {result.answers.output.name} is {_figure(result)} on these cases"
                console.print(f"If you accept the rest, {outlook}.", style="dim")
    return True


def _edits(console: Console, group: list[Change]) -> dict[int, str]:
    edits = {}
    for position, change in enumerate(group):
        if (offered := offered_text(change)) is None:
            console.print(f"{change.subject}: this kind of change can only be accepted or rejected.")
            continue
        console.print(f"Write what should stand for {change.subject}, on one line. An empty line takes the proposal.")
        typed = _read(console, "> ", printable(offered))
        if typed and (typed != offered or change.after is None):
            edits[position] = typed
    return edits


def _read(console: Console, question: str, start: str = "") -> str:
    if sys.stdin.isatty() and console.is_terminal:
        from prompt_toolkit import prompt

        return prompt(question, default=start).strip()
    console.print(question, end="")
    line = sys.stdin.readline()
    console.print(line.strip(), soft_wrap=True)
    if not line:
        raise EOFError
    return line.strip()


def show_outcome(console: Console, review: Review, accepted: ScoredOutputs) -> None:
    """What was decided, and how accurate that is beside the old and the proposed rules."""
    counts = Counter(decision.word for decision in review.decisions.values())
    tally = ", ".join(f"{counts[word]:,} {word}" for word in ("accepted", "edited", "rejected"))
    console.print(f"Changes: {tally}." if review.groups else "There was no change to review.", style="bold")
    old, proposed = review.results(review.old), review.results(review.new)
    labelled = {key: result for key, result in accepted.items() if result.labelled}
    measures = " or ".join(dict.fromkeys(map(_measure, labelled.values())))
    listing = table(f"{measures} on these cases", ">old", ">proposed", ">yours")
    for key, result in labelled.items():
        listing.add_row(result.answers.output.name, *map(_figure, (old.get(key), proposed.get(key), result)))
    worse = [each.answers.output.name for key, each in labelled.items() if key in old and _is_worse(each, old[key])]
    if listing.rows:
        console.print(listing)
        console.print("If the proposal was fitted to these cases, expect it to do worse on new ones.", style="dim")
    if worse:
        console.print(
            f"What you accepted is less accurate than the old rules for {', '.join(worse)}. Refinement fits weights "
            "together, so some of its changes may not work without the others. Review again, or run hes refine on it.",
            style="yellow",
        )


def _measure(result: ScoredAnswers) -> str:
    return "mean error" if result.estimate_errors else "accuracy"


def _figure(result: ScoredAnswers | None) -> str:
    if result is None:
        return ""
    return mean_error(result.estimate_errors) if result.accuracy is None else percent(result.accuracy)


def _is_worse(result: ScoredAnswers, old: ScoredAnswers) -> bool:
    if (now := result.estimate_errors) and (was := old.estimate_errors):
        return (now.unanswered, now.mae or 0) > (was.unanswered, was.mae or 0)
    return (result.accuracy or 0) < (old.accuracy or 0)
