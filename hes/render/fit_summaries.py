"""How well rules fit cases: an evaluation, a refinement, a pruning and a comparison of methods."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hes.counting import counted, listed, shorten
from hes.render.rule_summaries import describe_changes
from hes.render.text import Blocks, Paragraph, TextTable, amount, percent

if TYPE_CHECKING:
    from hes.evaluation.evaluate import ClassEvaluation, EstimateEvaluation, Evaluation
    from hes.evaluation.rule_records import RuleRecord
    from hes.evaluation.scoring import Accuracy, Calibration, Errors
    from hes.language.tree import RuleBase
    from hes.learners.compare import MethodComparison, MethodResult
    from hes.learners.pruning import Pruning
    from hes.learners.pruning.search import PruningState, PruningTrial
    from hes.refinement.result import ErrorEstimate, Estimate, Refinement

_MOST_COLUMNS = 6  # With more classes, the confusion matrix is written as a list.
_MOST_RULES, _MOST_CUTS = 60, 4
_BY_SCORE = (
    "By score: the error among as many cases picked by the lead of their best score alone, the widest leads for "
    "concluded and the narrowest for the others. The verdicts tell you more than that lead does where their error is "
    "lower for concluded, and higher for the others.\n"
)
_AGREEMENT = "One was made from the other, so agreement says only how alike they are, and is no second opinion.\n"
_LEGEND = {
    "hes": "rules from the main method",
    "expert": "your rules as they stand",
    "nefclass": "NEFCLASS's rules",
    "boxes": "rules from min-max boxes",
    "minmax": "a min-max network",
    "knn": "fuzzy nearest neighbours, per feature",
    "keller": "Keller's fuzzy nearest neighbours",
    "majority": "always the commonest class",
}


def describe_evaluation(evaluation: Evaluation) -> Blocks:
    from hes.evaluation.evaluate import ClassEvaluation

    for name, each in evaluation.outputs.items():
        verb = "has" if each.labelled == 1 else "have"
        some = f"{each.labelled:,} of the {evaluation.cases:,} cases {verb} a true outcome"
        scope = counted(evaluation.cases, "case") if each.labelled == evaluation.cases else some
        yield Paragraph(f"{name}: {scope}", style="bold")
        yield from _describe_classes(each) if isinstance(each, ClassEvaluation) else _describe_estimates(each)
    if evaluation.rules:
        yield from _describe_rules(evaluation.rules, name_outputs=len(evaluation.outputs) > 1)


def _describe_classes(evaluation: ClassEvaluation) -> Blocks:
    if evaluation.rules.total:
        yield from (_accuracy_table(evaluation), _confusion_table(evaluation), _class_table(evaluation))
    if evaluation.mean_cost is not None:
        costs = ", ".join(f"missing {value} counts {cost:g}" for value, cost in evaluation.output.costs)
        yield f"The errors cost {evaluation.mean_cost:.3f} per case, where {costs} and any other error 1.\n"
    table = TextTable("verdict", ">cases", ">share", ">errors", ">error", ">by score", title="By verdict")
    for word, each in evaluation.verdicts.items():
        errors = f"{each.errors:,}" if each.labelled else "-", percent(each.error), percent(each.error_by_score)
        table.add_row(word, f"{each.cases:,}", percent(each.share), *errors)
    yield table
    if evaluation.rules.total:
        yield _BY_SCORE
    if evaluation.agreement is not None:
        yield f"Rules and network agree on {percent(evaluation.agreement)} of the cases. {_AGREEMENT}"
    if evaluation.calibration:
        yield from _describe_calibration(evaluation.calibration)


def _describe_estimates(evaluation: EstimateEvaluation) -> Blocks:
    def cells(errors: Errors) -> list[str]:
        return [*map(amount, (errors.mae, errors.rmse, errors.largest_error, errors.bias)), f"{errors.estimated:,}"]

    rules, unit = evaluation.rules, evaluation.output.unit
    if rules.estimated:
        table = TextTable(
            f"error in {unit}" if unit else "error", ">mean (MAE)", ">RMSE", ">largest", ">bias", ">cases"
        )
        table.add_row("Rules", *cells(rules), style="bold")
        if 0 < evaluation.unseen.estimated < rules.estimated:
            table.add_row("Rules, on cases not in training", *cells(evaluation.unseen))
        if evaluation.network:
            table.add_row("Network", *cells(evaluation.network))
        table.add_row("Always the mean outcome", *cells(evaluation.mean_guess._replace(bias=0.0)))
        yield table
    if rules.unanswered:
        yield f"The rules give no estimate in {counted(rules.unanswered, 'case')}, which the errors leave out.\n"
    table = TextTable("verdict", ">cases", ">share", ">mean error", title="By verdict")
    for word, each in evaluation.verdicts.items():
        table.add_row(word, f"{each.cases:,}", percent(each.share), amount(each.mae))
    yield table
    if evaluation.agreement is not None:
        yield f"The network is within the margin of {percent(evaluation.agreement)} of the estimates. {_AGREEMENT}"


def _accuracy_table(evaluation: ClassEvaluation) -> TextTable:
    def cells(accuracy: Accuracy) -> list[str]:
        return [
            percent(accuracy.share),
            _interval(accuracy.interval or ()),
            f"{accuracy.right:,} of {accuracy.total:,}",
        ]

    table = TextTable("", ">accuracy", ">95% interval", ">right")
    table.add_row("Rules", *cells(evaluation.rules), style="bold")
    if 0 < evaluation.unseen.total < evaluation.rules.total:
        table.add_row("Rules, on cases not in training", *cells(evaluation.unseen))
    if evaluation.network:
        table.add_row("Network", *cells(evaluation.network))
    table.add_row("Rules, balanced over the classes", percent(evaluation.balanced_accuracy))
    table.add_row("Always the commonest class", percent(evaluation.commonest_share))
    return table


def _interval(ends: Iterable[float]) -> str:
    return " to ".join(map(percent, ends))


def _confusion_table(evaluation: ClassEvaluation) -> TextTable:
    values, rows = evaluation.output.values, evaluation.confusion
    answers = [*values, "(none)"] if any(row[-1] for row in rows) else values
    if len(values) > _MOST_COLUMNS:
        table = TextTable("truly", ">right", "answered instead", title="Confusion matrix")
        for at, row in enumerate(rows):
            others = sorted((-count, column) for column, count in enumerate(row) if count and column != at)
            table.add_row(values[at], f"{row[at]:,}", ", ".join(f"{answers[each]} ({-n:,})" for n, each in others))
        return table
    table = TextTable("truly \\ answered", *(f">{answer}" for answer in answers), title="Confusion matrix")
    for at, row in enumerate(rows):
        counts = enumerate(row[: len(answers)])
        table.add_row(values[at], *((f"{count:,}", "bold" if column == at else "") for column, count in counts))
    return table


def _class_table(evaluation: ClassEvaluation) -> TextTable:
    table = TextTable("class", ">cases", ">missed", ">found", ">false\nalarms", ">answers\nright", title="By class")
    for value, each in evaluation.classes.items():
        cells = f"{each.cases:,}", f"{each.missed:,}", percent(each.recall), f"{each.false_alarms:,}"
        table.add_row(value, *cells, percent(each.precision))
    return table


def _describe_calibration(calibration: Calibration) -> Blocks:
    table = TextTable("probability", ">cases", ">stated", ">right", title="Calibration")
    for band in calibration.bands:
        shares = percent(band.stated), percent(band.observed)
        table.add_row(f"{band.low:.0%} to {band.high:.0%}", f"{band.cases:,}", *shares)
    yield table
    yield (
        f"Stated and right differ by {100 * calibration.error:.1f} points on average. "
        f"Brier score {calibration.brier:.3f}, log loss {calibration.log_loss:.3f}.\n"
    )


def _describe_rules(records: Sequence[RuleRecord], *, name_outputs: bool) -> Blocks:
    worst = sorted(range(len(records)), key=lambda at: (-(records[at].breaks or 0), -(records[at].wrong or 0)))
    has_classes = any(record.right is not None for record in records)
    has_estimates = any(record.right is None and record.fixes is not None for record in records)
    columns = ["fires", *(["right", "wrong"] if has_classes or not has_estimates else []), "fixes", "breaks"]
    table = TextTable("rule", "concludes", *(f">{column}" for column in columns), title="By rule", compact=True)
    for record in (records[at] for at in sorted(worst[:_MOST_RULES])):
        said = f"{f'{record.about}: ' * name_outputs}{'not ' * record.against}{record.value}"
        counts = ("" if (count := getattr(record, column)) is None else f"{count:,}" for column in columns)
        table.add_row(record.rule, record.about if record.value is None else said, *counts)
    yield table
    if has_classes:
        yield "Fixes: cases that would be answered wrongly without that vote. Breaks: the reverse."
    if has_estimates:
        yield "A rule fixes an estimate if its error would be noticeably larger without it, and breaks it if smaller."
    if len(records) > _MOST_RULES:
        yield f"These are the {_MOST_RULES} of {len(records):,} that do most harm. With --json you get them all."


def describe_refinement(result: Refinement) -> Blocks:
    if result.changes:
        yield Paragraph(f"Changes, from {counted(result.cases, 'case')}\n", style="bold")
        yield from describe_changes(result.changes)
        yield f"\nBefore: {', '.join(_sizes(result.before))}. After: {', '.join(_sizes(result.base.rules))}."
    for output in dict.fromkeys(each.output for each in result.generations):
        own = [each for each in result.generations if each.output == output]
        yield (
            f"The search for concepts behind {output} ran for {counted(own[-1].number, 'generation')}; "
            f"its best fitness went from {own[0].best:.3f} to {own[-1].best:.3f}."
        )
    yield from (Paragraph(note, style="yellow") for note in result.notes)
    if result.estimate:
        yield from _describe_accuracy(result.estimate)


def _sizes(base: RuleBase) -> list[str]:
    parts = (len(base.rules), "rule"), (base.condition_count, "condition"), (len(base.concepts), "concept")
    return [counted(*part) for part in parts]


def _describe_accuracy(estimate: Estimate) -> Blocks:
    method = f"on unseen cases ({estimate.folds}-fold cross-validation)"
    for name, each in estimate.outputs.items():
        yield Paragraph(f"\nAccuracy for {name} {method}", style="bold")
        table = TextTable("", ">before", ">after")
        table.add_row("right", percent(each.before), percent(each.after))
        table.add_row("95% interval", _interval(each.before_interval), _interval(each.after_interval))
        for value, misses in each.misses.items():
            table.add_row(f"missed, of {misses.cases:,} {value}", f"{misses.before:,}", f"{misses.after:,}")
        yield table
        yield (
            f"The network was right on {percent(each.network)}, and agreed with the rules on "
            f"{percent(each.agreement)}. It starts from those rules, so agreement is no independent confirmation."
        )
    for name, errors in estimate.errors.items():
        yield Paragraph(f"\nError of {name}{f', in {errors.unit},' if errors.unit else ''} {method}", style="bold")
        table = TextTable("", ">before", ">after")
        for row in error_rows(errors):
            table.add_row(*row)
        yield table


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
        counts = f"{errors.unanswered_before:,}", f"{errors.unanswered_after:,}"
        rows.append(("cases left out for want of an estimate", *counts))
    return rows


def describe_pruning(pruning: Pruning) -> Blocks:
    kept = [trial for trial in pruning.trials if not trial.refusal]
    was, now = (" and ".join(_sizes(state.rules)[:2]) for state in (pruning.before, pruning.after))
    if kept:
        table = TextTable("step", "taken out", ">rules", ">conditions", *_pruning_figures(pruning.before))
        for step, cuts, state in [("start", "", pruning.before), *((t.step, _cuts(t), t.after) for t in kept)]:
            sizes = f"{len(state.rules.rules):,}", f"{state.rules.condition_count:,}"
            table.add_row(step, cuts, *sizes, *_pruning_figures(state).values())
        yield table
    if undone := len(pruning.trials) - len(kept):
        yield f"{counted(undone, 'trial')} did harm and {'was' if undone == 1 else 'were'} undone; --json lists all."
    yield f"That leaves {now}, from {was}." if kept else f"Nothing was taken out of the {now}."
    yield from _describe_pruning_effects(pruning)


def _pruning_figures(state: PruningState) -> dict[str, str]:
    """By their headings."""
    results = state.results
    counts = zip((">right", ">wrong", ">neither"), results.counts, strict=True) if results.classes else ()
    errors = {f">RMSE of\n{name}": amount(each.rmse) for name, each in results.numbers.items()}
    return {heading: f"{count:,}" for heading, count in counts} | errors


def _cuts(trial: PruningTrial) -> str:
    named = {cut.name for cut in trial.cuts if cut.kind == "rule"}
    lines = [*map(str, trial.cuts), *(f"and so the rule {name}" for name in trial.rules_deleted if name not in named)]
    return "\n".join(lines if trial.step == "request" else shorten(lines, _MOST_CUTS, "and {:,} more"))


def _describe_pruning_effects(pruning: Pruning) -> Blocks:
    def move(old: int, new: int) -> str:
        return f"stay at {new:,}" if old == new else f"{'rise' if new > old else 'fall'} from {old:,} to {new:,}"

    before, after = pruning.before.results, pruning.after.results
    yield f"\nOn the {counted(pruning.cases, 'case')} that guided the pruning:"
    for name, was in before.classes.items():
        now = after.classes[name]
        yield (
            f"  {name}: right conclusions {move(was.right, now.right)}, wrong ones {move(was.wrong, now.wrong)}, "
            f"and cases without a conclusion {move(was.unconcluded, now.unconcluded)}."
        )
    for name, old in before.numbers.items():
        new = after.numbers[name]
        was_error, error = amount(old.rmse), amount(new.rmse)
        moves = f"stays at {error}" if error == was_error else f"goes from {was_error} to {error}"
        start = "" if new.rmse is None else f"the error (RMSE) {moves}, and "
        yield f"  {name}: {start}cases without an estimate {move(old.unanswered, new.unanswered)}."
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


def describe_methods(comparison: MethodComparison) -> Blocks:
    title = f"{comparison.target}: {counted(comparison.cases, 'case')}, cross-validated in {comparison.folds} folds"
    headings = "method", ">accuracy", ">95% interval", ">size", ">conditions", ">fit\ns", ">answer\nms"
    table = TextTable(*headings, title=title)
    for name, result in sorted(comparison.methods.items(), key=lambda each: -(each[1].accuracy or 0)):
        table.add_row(name, *_method_cells(result))
    yield table
    yield Paragraph("; ".join(f"{name}: {_LEGEND[name]}" for name in comparison.methods) + ".\n", style="dim")
    yield "Each case was answered by a model fitted without it. Size and CPU time are means over the folds."
    yield "Where two intervals overlap widely, this table does not show that one method is better."
    yield from comparison.notes
    yield from (f"{name} failed on a fold: {each.error}" for name, each in comparison.methods.items() if each.error)


def _method_cells(result: MethodResult) -> list[str]:
    if result.interval is None or result.size is None:
        return ["failed"]
    sizes = [f"{count:,.0f} {unit}".removesuffix(" conditions") for unit, count in result.size.items()]
    times = f"{result.fit_seconds:,.2f}", f"{1000 * (result.predict_seconds or 0):,.1f}"
    return [percent(result.accuracy), "–".join(map(percent, result.interval)), *[*sizes, "", ""][:2], *times]
