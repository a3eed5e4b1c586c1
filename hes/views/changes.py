"""Changes to a rule base, as a terminal shows them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from hes.counting import counted
from hes.evaluation.changes import Change, group_changes
from hes.evaluation.scoring import Errors
from hes.language.printer import quoted
from hes.language.tree import Value
from hes.views.figures import amount, percent
from hes.views.terminal import table

if TYPE_CHECKING:
    from hes.evaluation.effects import OutputComparison

_MOST_CASES = 30
_BEYOND_SCORES = {  # What a change does that no count of cases shows.
    "unit changed": "Check that its numbers in terms, rules and case files are in the new unit.",
    "advice changed": "The same answer now comes with other advice.",
    "question changed": "Check that the rules still fit the answers that this question will get.",
}


def show_changes(console: Console, changes: Sequence[Change]) -> None:
    if not changes:
        console.print("No change in meaning.")
        return
    for group in group_changes(changes):
        show_group(console, group, f"{group[0].group}.")
    if changes[0].fixes is not None:
        console.print("Fixes and breaks compare the new rules with and without that one change.", style="dim")


def show_group(console: Console, group: Sequence[Change], label: str) -> None:
    """Changes that go together, and then their evidence."""
    indent = len(label) + 1
    for position, change in enumerate(group):
        lead = f"{label} " if position == 0 else f"{'+':>{indent - 1}} "
        console.print(Text.assemble(lead, (change.subject, "bold"), f": {change.kind}"))
        for line in _details(change):
            console.print(Padding(line, (0, 0, 0, indent), expand=False))
    if group[0].covers is not None:
        console.print(Padding(_evidence(group), (0, 0, 0, indent), expand=False))
    console.print()


def _details(change: Change) -> Iterator[Text]:
    if change.kind == "rule added":
        yield Text(_from_if(change.after), "green")
    else:
        yield Text(change.summary)
    if change.kind == "condition changed":
        # A reason that has stayed the same is quoted once, below.
        reason = f" BECAUSE {quoted(change.doubtful_because)}" if change.doubtful_because else ""
        yield Text(f"was: {_from_if(change.before).removesuffix(reason)}", "red")
        yield Text(f"now: {_from_if(change.after).removesuffix(reason)}", "green")
    if change.kind in _BEYOND_SCORES:
        yield Text(_BEYOND_SCORES[change.kind], "yellow")
    if change.doubtful_because:
        yield Text(f"Check its reason, which may no longer be true: {quoted(change.doubtful_because)}", "yellow")


def _from_if(rule: str | None) -> str:
    """A printed rule on one line, without its name."""
    line = " ".join(each.strip() for each in (rule or "").split("\n"))
    return line[line.index(" IF ") + 1 :]


def _evidence(group: Sequence[Change]) -> Text:
    first = group[0]
    opening = "These go together, as one change. It" if len(group) > 1 else "This"
    if not first.covers:
        return Text(f"{opening} moves no score, answer or verdict in these cases.", "dim")
    text = Text(f"{opening} covers {counted(first.covers, 'case')}, wholly or in part")
    if first.fixes is None:
        assert first.effect
        return text.append(f", and changes the answer in {len(first.effect.answered_otherwise):,}.")
    fixes = f"fixes {first.fixes:,}", "green" if first.fixes else ""
    breaks = f"breaks {first.breaks:,}", "red" if first.breaks else ""
    return Text.assemble(text, ": it ", fixes, " and ", breaks, ".")


def _answer(value: Value, absent: str) -> str:
    return absent if value is None else value if isinstance(value, str) else f"{value:.6g}"


def mean_error(errors: Errors | None) -> str:
    """With the number of cases that have no estimate, since a base could lower it by not answering."""
    if errors is None:
        return ""
    return f"{amount(errors.mae)} ({errors.unanswered:,} left out)" if errors.unanswered else amount(errors.mae)


def show_comparison(console: Console, comparison: "OutputComparison", count: int) -> None:
    """Which of `count` cases change their answer."""
    changed, name = comparison.changed, comparison.output
    console.print(f"\n{name}: the answer changes in {len(changed):,} of {counted(count, 'case')}.", style="bold")
    if comparison.other_verdicts:
        console.print(f"The answer stays but the verdict changes in {comparison.other_verdicts:,}.")
    fixed, broken = (sum(case.effect == word for case in changed) for word in ("fixed", "broken"))
    if comparison.accuracy_before is not None and comparison.accuracy_after is not None:
        console.print(
            f"Accuracy on these cases: {percent(comparison.accuracy_before)} → {percent(comparison.accuracy_after)} "
            f"({fixed:,} fixed, {broken:,} broken)."
        )
    if comparison.errors_before and comparison.errors_after:
        console.print(
            f"Mean error on these cases: {mean_error(comparison.errors_before)} → "
            f"{mean_error(comparison.errors_after)}. It falls noticeably in {fixed:,}, and rises in {broken:,}."
        )
    if not changed:
        return
    listing = table(">case", "old answer", "new answer", *(["true outcome", ""] if comparison.labelled else []))
    # What got worse is what an expert most needs to see.
    for case in sorted(sorted(changed, key=lambda each: each.effect != "broken")[:_MOST_CASES]):
        outcome: list[str | Text] = [
            _answer(case.truth, ""),
            Text(case.effect or "", "green" if case.effect == "fixed" else "red"),
        ]
        answers = [_answer(case.before, "(none)"), _answer(case.after, "(none)")]
        listing.add_row(str(case.case), *answers, *(outcome if comparison.labelled else []))
    console.print(listing)
    if len(changed) > _MOST_CASES:
        console.print(f"And {len(changed) - _MOST_CASES:,} more. --json lists them all.")
