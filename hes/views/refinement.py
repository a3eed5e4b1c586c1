"""A refinement, and a network's training, as a terminal shows them."""

from rich.console import Console
from rich.text import Text

from hes.counting import counted
from hes.engine.cases import Cases
from hes.language.tree import RuleBase
from hes.network.network import Hybrid
from hes.refinement.result import ErrorEstimate, Estimate, Generation, Refinement
from hes.views.changes import show_changes
from hes.views.figures import amount, percent
from hes.views.terminal import table


def show_refinement(console: Console, result: Refinement) -> None:
    after = result.base.rules
    if result.changes:
        console.print(Text(f"Changes, from {counted(result.cases, 'case')}", "bold"), end="\n\n")
        show_changes(console, result.changes)
        console.print(f"\nBefore: {_size(result.before)}. After: {_size(after)}.")
    for output in dict.fromkeys(each.output for each in result.generations):
        console.print(_search([each for each in result.generations if each.output == output]))
    for note in result.notes:
        console.print(Text(note, "yellow"))
    if result.estimate:
        _show_estimate(console, result.estimate)


def show_training(console: Console, trained: Hybrid, cases: Cases, path: str) -> None:
    taught = [name for name in trained.rules.outputs if cases.labelled(name).any()]
    has_classes = any(trained.rules.outputs[name].values for name in taught)
    console.print(f"{'Trained a network' if has_classes else 'Recorded the cases'} for {path}.", soft_wrap=True)
    for name, answers in trained.answer(cases).items():
        if name in taught and not answers.output.values:
            console.print(f"{name} is a number, so it needs no second network. To tune its rules, run hes refine.")
        elif (known := cases.labelled(name)).any():
            agreeing = int((answers.answer == answers.network)[known].sum())
            console.print(
                f"{name}: it agrees with the rules on {agreeing:,} of the {counted(int(known.sum()), 'case')}."
            )
    console.print("To measure its accuracy, run hes evaluate on other cases.")


def _size(base: RuleBase) -> str:
    parts = (len(base.rules), "rule"), (base.condition_count, "condition"), (len(base.concepts), "concept")
    return ", ".join(counted(*part) for part in parts)


def _search(generations: list[Generation]) -> str:
    first, last = generations[0], generations[-1]
    return (
        f"The search for concepts behind {first.output} ran for {counted(last.number, 'generation')}; "
        f"its best fitness went from {first.best:.3f} to {last.best:.3f}."
    )


def _show_estimate(console: Console, estimate: Estimate) -> None:
    for name, each in estimate.outputs.items():
        console.print(Text(f"\nAccuracy for {name} on unseen cases ({estimate.folds}-fold cross-validation)", "bold"))
        made = table("", ">before", ">after")
        made.add_row("right", percent(each.before), percent(each.after))
        made.add_row(
            "95% interval", *(" to ".join(map(percent, ends)) for ends in (each.before_interval, each.after_interval))
        )
        for value, misses in each.misses.items():
            made.add_row(f"missed, of {misses.cases:,} {value}", f"{misses.before:,}", f"{misses.after:,}")
        console.print(made)
        console.print(
            f"The network was right on {percent(each.network)}, and agreed with the rules on "
            f"{percent(each.agreement)}. It starts from those rules, so agreement is no independent confirmation."
        )
    for name, errors in estimate.errors.items():
        unit = f", in {errors.unit}," if errors.unit else ""
        console.print(Text(f"\nError of {name}{unit} on unseen cases ({estimate.folds}-fold cross-validation)", "bold"))
        made = table("", ">before", ">after")
        for row in error_rows(errors):
            made.add_row(*row)
        console.print(made)


def error_rows(errors: ErrorEstimate) -> list[tuple[str, str, str]]:
    """Each is a label, and its figure before and after."""
    before, after = (" to ".join(map(amount, ends)) for ends in (errors.before_interval, errors.after_interval))
    rows = [
        ("root mean square error", amount(errors.before), amount(errors.after)),
        ("95% interval", before, after),
        ("that of always answering the mean", amount(errors.constant), amount(errors.constant)),
        ("mean absolute error", amount(errors.mean_absolute_before), amount(errors.mean_absolute_after)),
    ]
    if errors.unanswered_before or errors.unanswered_after:
        rows.append(
            ("cases left out for want of an estimate", f"{errors.unanswered_before:,}", f"{errors.unanswered_after:,}")
        )
    return rows
