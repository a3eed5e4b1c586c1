"""What `hes prune` shows."""

from rich.table import Table

from hes.counting import counted
from hes.learners.pruning.prune import Pruning
from hes.learners.pruning.search import State, Trial
from hes.views.figures import percent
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
    screen.print(
        f"Training accuracy, on the {counted(pruning.cases, 'case')} that guided the pruning: "
        f"{percent(before.record.accuracy)} before, {percent(after.record.accuracy)} after. "
        "To learn the accuracy on new cases, run hes evaluate on others."
    )


def _steps(start: State, trials: list[Trial]) -> Table:
    with_costs = any(output.costs for output in start.rules.outputs.values())
    made = table("step", "taken out", ">rules", ">conditions", ">training\naccuracy")
    if with_costs:
        made.add_column("cost", justify="right")
    for step, removed, state in [("start", "", start), *((each.step, _removed(each), each.after) for each in trials)]:
        sizes = f"{len(state.rules.rules):,}", f"{state.rules.condition_count:,}"
        cost = [f"{state.record.missed:,g}"] if with_costs else []
        made.add_row(step, removed, *sizes, percent(state.record.accuracy), *cost)
    return made


def _removed(trial: Trial) -> str:
    named = {cut.name for cut in trial.cuts if cut.kind == "rule"}
    lines = [*map(str, trial.cuts), *(f"and so the rule {name}" for name in trial.rules_deleted if name not in named)]
    if len(lines) > _MOST_LISTED and trial.step != "request":
        lines[_MOST_LISTED - 1 :] = [f"and {len(lines) - _MOST_LISTED + 1:,} more"]
    return "\n".join(lines)


def _size(state: State) -> str:
    return f"{counted(len(state.rules.rules), 'rule')} and {counted(state.rules.condition_count, 'condition')}"
