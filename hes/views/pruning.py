"""What `hes prune` shows."""

from collections.abc import Iterator

from rich.table import Table

from hes.counting import counted, listed
from hes.learners.pruning import Pruning
from hes.learners.pruning.search import PruningState, PruningTrial
from hes.views.figures import amount, percent
from hes.views.terminal import console, table

_MOST_LISTED = 4


def show_pruning(pruning: Pruning) -> None:
    screen, before, after = console(), pruning.before, pruning.after
    kept = [trial for trial in pruning.trials if not trial.refusal]
    if kept:
        screen.print(_steps(before, kept))
    if undone := len(pruning.trials) - len(kept):
        screen.print(
            f"{counted(undone, 'trial')} did harm and {'was' if undone == 1 else 'were'} undone; --json lists all."
        )
    if kept:
        screen.print(f"That leaves {_size(after)}, from {_size(before)}.")
    else:
        screen.print(f"Nothing was taken out of the {_size(after)}.")
    for line in _effects(pruning):
        screen.print(line)


def _effects(pruning: Pruning) -> Iterator[str]:
    before, after = pruning.before.results, pruning.after.results
    yield f"\nOn the {counted(pruning.cases, 'case')} that guided the pruning:"
    for name, was in before.classes.items():
        now = after.classes[name]
        yield (
            f"  {name}: right conclusions {_change(was.right, now.right)}, wrong ones {_change(was.wrong, now.wrong)}, "
            f"and cases without a conclusion {_change(was.unconcluded, now.unconcluded)}."
        )
    for name, old in before.numbers.items():
        new = after.numbers[name]
        was_error, error = amount(old.rmse), amount(new.rmse)
        moves = f"stays at {error}" if error == was_error else f"goes from {was_error} to {error}"
        start = "" if new.rmse is None else f"the error (RMSE) {moves}, and "
        yield f"  {name}: {start}cases without an estimate {_change(old.unanswered, new.unanswered)}."
    if names := pruning.never_concluded:
        yield f"The pruned rules can never conclude {listed(names, 'or')}."
    if names := pruning.unmeasured:
        yield f"The rules for {listed(names)} changed, but the cases have no true outcomes to measure that by."
    if before.classes:
        yield (
            "Training accuracy, counting only right conclusions: "
            f"{percent(before.accuracy)} before, {percent(after.accuracy)} after."
        )
    yield "To learn the accuracy on new cases, run hes evaluate on others."


def _change(before: int, after: int) -> str:
    if before == after:
        return f"stay at {after:,}"
    return f"{'rise' if after > before else 'fall'} from {before:,} to {after:,}"


def _steps(start: PruningState, trials: list[PruningTrial]) -> Table:
    made = table("step", "taken out", ">rules", ">conditions", *(f">{heading}" for heading in _figures(start)))
    for step, removed, state in [("start", "", start), *((each.step, _removed(each), each.after) for each in trials)]:
        sizes = f"{len(state.rules.rules):,}", f"{state.rules.condition_count:,}"
        made.add_row(step, removed, *sizes, *_figures(state).values())
    return made


def _figures(state: PruningState) -> dict[str, str]:
    """By their headings."""
    results = state.results
    counts = zip(("right", "wrong", "neither"), results.counts, strict=True) if results.classes else ()
    errors = {f"RMSE of\n{name}": amount(each.rmse) for name, each in results.numbers.items()}
    return {heading: f"{count:,}" for heading, count in counts} | errors


def _removed(trial: PruningTrial) -> str:
    named = {cut.name for cut in trial.cuts if cut.kind == "rule"}
    lines = [*map(str, trial.cuts), *(f"and so the rule {name}" for name in trial.rules_deleted if name not in named)]
    if len(lines) > _MOST_LISTED and trial.step != "request":
        lines[_MOST_LISTED - 1 :] = [f"and {len(lines) - _MOST_LISTED + 1:,} more"]
    return "\n".join(lines)


def _size(state: PruningState) -> str:
    return f"{counted(len(state.rules.rules), 'rule')} and {counted(state.rules.condition_count, 'condition')}"
