"""How well rules fit cases: an evaluation, a refinement, a pruning and a comparison of methods."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hes.counting import counted, listed, shorten
from hes.render.rule_summaries import FIT_STYLES, describe_changes
from hes.render.text import Blocks, Paragraph, TextTable, amount, figure, percent, signed

if TYPE_CHECKING:
    from hes.evaluation.evaluate import Breakdown, Calibration, ClassEvaluation, EstimateEvaluation, Evaluation
    from hes.evaluation.measures import Measures
    from hes.evaluation.rule_records import RuleRecord
    from hes.evaluation.scoring import Accuracy, Band, Errors
    from hes.language.tree import RuleBase
    from hes.learners.compare import MethodComparison, MethodResult
    from hes.learners.pruning import Pruning
    from hes.learners.pruning.search import PruningState, PruningTrial
    from hes.refinement.result import ErrorEstimate, Estimate, OutputEstimate, Refinement

_MOST_COLUMNS = 6  # With more classes, the confusion matrix is written as a list.
_MOST_RULES, _MOST_CUTS, _MOST_PARTS = 60, 4, 60
_MOST_SOUGHT = 2  # Classes that get a table each.
_BY_SCORE = (
    "By score: the error among as many cases picked by the lead of their best score alone, the widest leads for "
    "concluded and the narrowest for the others. The verdicts tell you more than that lead does where their error is "
    "lower for concluded, and higher for the others.\n"
)
ON_MEASURES = (
    "AUC is how often a case of a class is ranked above one of another: 0.5 is chance, and 1 is perfect. Log loss "
    "judges the probabilities: lower is better."
)
_ON_STATED = "Stated/true is a class's mean probability over its true share, and should be near 1."
SIZE_HEADINGS = ("rules", "conditions", "right", "AUC", "log loss")
_WEIGHTED = "Shares and errors go by the weights. Counts are of rows."
METHOD_LEGEND = {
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
        for breakdown in filter(None, (evaluation.by, evaluation.periods)):
            yield from describe_breakdown(breakdown, name, each)
    if evaluation.weighted:
        yield f"{_WEIGHTED}\n"
    if evaluation.rules:
        yield from _describe_rules(evaluation.rules, name_outputs=len(evaluation.outputs) > 1)


def _describe_classes(evaluation: ClassEvaluation) -> Blocks:
    if measures := evaluation.measures:
        yield from (_accuracy_table(evaluation), *_describe_ranking(evaluation, measures))
        yield from (_confusion_table(evaluation), _class_table(evaluation, measures))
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
        yield f"Rules and network agree on {percent(evaluation.agreement)} of the cases.\n"
    if evaluation.max_error and (concluded := evaluation.verdicts["concluded"]).error is not None:
        counts = f"{concluded.errors:,} of {concluded.labelled:,} are wrong ({percent(concluded.error)})"
        text = f"The base promises at most {100 * evaluation.max_error:g}% errors in its conclusions. Here {counts}."
        yield from (Paragraph(text, style="yellow" * (concluded.error > evaluation.max_error)), "")
    yield from _describe_suggestions(evaluation)
    if evaluation.calibration and measures:
        yield from _describe_calibration(evaluation.calibration, measures)


def _describe_suggestions(evaluation: ClassEvaluation) -> Blocks:
    for each in evaluation.suggested_rules:
        yield (
            f"The network gives {each.value} against the rules in {each.disputes:,} cases. This rule would end "
            f"{each.settled:,} of those disputes{f', and begin {each.raised:,}' * bool(each.raised)}:"
        )
        yield from (Paragraph(f"  {line}", style="bold", wrap=False) for line in each.text.splitlines())
        share = percent(evaluation.classes[each.value].cases / evaluation.labelled)
        yield (
            f"Of the {each.fires:,} cases where it fires, {each.right:,} ({percent(each.right / each.fires)}) are "
            f"{each.value}, against {share} of all. It would fix {counted(each.fixes, 'answer')} and break "
            f"{each.breaks:,}. It was picked on these cases, so add it only if it makes sense. Then run hes train.\n"
        )


def _describe_ranking(evaluation: ClassEvaluation, rules: Measures) -> Blocks:
    table = TextTable("", ">AUC", ">95% interval", ">log loss")
    for label, each in (("Rules", rules), ("Network", evaluation.network_measures)):
        if each:
            cells = figure(each.auc), _auc_interval(each), figure(each.log_loss)
            table.add_row(label, *cells, style="bold" * (each is rules))
    table.add_row("Always the classes' shares", figure(rules.auc and 0.5), "", figure(rules.base_log_loss))
    yield table
    lack = (
        "have been edited since their calibration was fitted" if evaluation.output.is_stale else "have no calibration"
    )
    yield ON_MEASURES + f" The rules state none, as they {lack}." * (rules.log_loss is None)
    if rules.effective_cases < 0.9 * rules.cases:
        yield f"With their weights or repeats, the cases count as about {rules.effective_cases:,.0f} in the intervals."
    yield ""


def _auc_interval(measures: Measures) -> str:
    return " to ".join(map(figure, measures.auc_interval or ()))


def describe_breakdown(breakdown: Breakdown, name: str, whole: ClassEvaluation | EstimateEvaluation) -> Blocks:
    parts: Mapping[str, Any] = breakdown.outputs.get(name, {})
    largest = set(sorted(parts, key=lambda label: -breakdown.cases[label])[:_MOST_PARTS])
    shown, title = {label: each for label, each in parts.items() if label in largest}, f"By {breakdown.column}"
    if measures := getattr(whole, "measures", None):
        yield from _describe_parts(shown, title, measures)
    elif parts:
        table = TextTable("", ">cases", ">mean (MAE)", ">RMSE", ">bias", title=title)
        for label, errors in shown.items():
            table.add_row(label, f"{errors.estimated:,}", *map(amount, (errors.mae, errors.rmse, errors.bias)))
        yield table
    if len(parts) > len(shown):
        yield f"These are the {len(shown)} largest of {len(parts):,} groups. With --json you get them all.\n"


def _describe_parts(parts: Mapping[str, Measures], title: str, whole: Measures) -> Blocks:
    stated = whole.log_loss is not None
    table = TextTable("", ">cases", ">accuracy", ">95% interval", ">AUC", *[">log loss"] * stated, title=title)
    for label, each in parts.items():
        accuracy = percent(each.accuracy), _interval(each.interval)
        table.add_row(label, f"{each.cases:,}", *accuracy, figure(each.auc), *[figure(each.log_loss)] * stated)
    yield table
    if len(whole.sought) > _MOST_SOUGHT:
        yield "With --json you get each class's figures in each group.\n"
        return
    for value in whole.sought:
        headings = ">cases", ">true\nshare", ">share of\nanswers", ">found", ">false alarms\namong others"
        table = TextTable("", *headings, *[">stated/\ntrue"] * stated, title=f"{title}: {value}")
        for label, own in ((label, each.classes[value]) for label, each in parts.items()):
            shares = map(percent, (own.share, own.answered, own.found, own.false_alarm_rate))
            table.add_row(label, f"{own.cases:,}", *shares, *[figure(own.stated_over_true, 2)] * stated)
        yield table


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
        table.add_row("Always the mean outcome", *cells(evaluation.mean_guess._replace(bias=0.0)))
        yield table
    if rules.unanswered:
        yield f"The rules give no estimate in {counted(rules.unanswered, 'case')}, which the errors leave out.\n"
    table = TextTable("verdict", ">cases", ">share", ">mean error", title="By verdict")
    for word, each in evaluation.verdicts.items():
        table.add_row(word, f"{each.cases:,}", percent(each.share), amount(each.mae))
    yield table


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


def _class_table(evaluation: ClassEvaluation, measures: Measures) -> TextTable:
    more = [*[">AUC"] * (len(evaluation.classes) > 2), *[">stated/\ntrue"] * bool(evaluation.calibration)]
    headings = ">cases", ">missed", ">found", ">false\nalarms", ">answers\nright", *more
    table = TextTable("class", *headings, title="By class", compact=len(more) > 1)
    for value, each in evaluation.classes.items():
        cells = f"{each.cases:,}", f"{each.missed:,}", percent(each.recall), f"{each.false_alarms:,}"
        own = measures.classes[value]
        figures = [figure(own.auc) if heading == ">AUC" else figure(own.stated_over_true, 2) for heading in more]
        table.add_row(value, *cells, percent(each.precision), *figures)
    return table


def _describe_calibration(calibration: Calibration, measures: Measures) -> Blocks:
    """A table for each sought class or, if they are many, one for the likeliest class of each case."""
    tables = {value: measures.classes[value].bands for value in measures.sought}
    for value, bands in (tables if 0 < len(tables) <= _MOST_SOUGHT else {"likeliest class": calibration.bands}).items():
        table = TextTable("probability", ">cases", ">stated", ">true", title=f"Calibration: {value}")
        for row in band_rows(bands):
            table.add_row(*row)
        yield table
    yield f"{_ON_STATED} The Brier score is {calibration.brier:.3f}.\n"


def band_rows(bands: Iterable[Band]) -> list[tuple[str, str, str, str]]:
    """Each is a range of probabilities, its cases, their mean probability, and how often it came true."""
    return [
        (
            " to ".join(dict.fromkeys(map(_chance, (band.low, band.high)))),
            f"{band.cases:,}",
            _chance(band.stated),
            percent(band.observed),
        )
        for band in bands
    ]


def _chance(probability: float) -> str:
    return "<0.1%" if probability < 0.0005 else percent(probability)


def _describe_rules(records: Sequence[RuleRecord], *, name_outputs: bool) -> Blocks:
    def harm(at: int) -> tuple[float, int, int]:
        return min(records[at].gain or 0, 0), -(records[at].breaks or 0), -(records[at].wrong or 0)

    has_classes = any(record.right is not None for record in records)
    has_estimates = any(record.right is None and record.fixes is not None for record in records)
    has_fit = any(record.fit for record in records)
    columns = ["fires", *(["right", "wrong"] if has_classes or not has_estimates else []), "fixes", "breaks"]
    headings = [*(f">{column}" for column in columns), *[">log loss"] * has_fit]
    table = TextTable("rule", "concludes", *headings, title="By rule", compact=True)
    for record in (records[at] for at in sorted(sorted(range(len(records)), key=harm)[:_MOST_RULES])):
        said = f"{f'{record.about}: ' * name_outputs}{'not ' * record.against}{record.value}"
        counts = ("" if (count := getattr(record, column)) is None else f"{count:,}" for column in columns)
        fit = "" if record.gain is None else "0" if record.fit == "same" else signed(-record.gain)
        style = FIT_STYLES.get(record.fit or "", "")
        table.add_row(record.rule, record.about if record.value is None else said, *counts, *[(fit, style)] * has_fit)
    yield table
    if has_classes:
        yield "Fixes: cases that would be answered wrongly without that vote. Breaks: the reverse."
    if has_fit:
        yield "Log loss: what the vote does to it. Below 0 the vote helps to rank the cases, even if it fixes none."
    if harmful := listed(dict.fromkeys(record.rule for record in records if record.fit == "clearly worse")):
        yield Paragraph(f"The fit would be clearly better without {harmful}.", style="yellow")
    if has_estimates:
        yield "A rule fixes an estimate if its error would be noticeably larger without it, and breaks it if smaller."
    if len(records) > _MOST_RULES:
        yield f"These are the {_MOST_RULES} of {len(records):,} that do most harm. With --json you get them all."


def describe_refinement(result: Refinement) -> Blocks:
    if result.changes:
        yield Paragraph(f"Changes, from {counted(result.cases, 'case')}\n", style="bold")
        yield from describe_changes(result.changes)
        yield f"\nBefore: {', '.join(_sizes(result.before))}. After: {', '.join(_sizes(result.base.rules))}."
    if result.contradictions:
        yield Paragraph("\nWhere the cases contradict the given rules", style="bold")
        yield from (f"  - {each.text}" for each in result.contradictions)
        yield ""
    for output in dict.fromkeys(each.output for each in result.generations):
        own = [each for each in result.generations if each.output == output]
        yield (
            f"The search for concepts behind {output} ran for {counted(own[-1].number, 'generation')}; "
            f"its best fitness went from {own[0].best:.3f} to {own[-1].best:.3f}."
        )
    yield from (Paragraph(note, style="yellow") for note in result.notes)
    if result.estimate:
        yield from _describe_accuracy(result.estimate)
    if result.sizes:
        yield Paragraph("\nSizes on offer, on the same unseen cases. Choose one with --size.", style="bold")
        table = TextTable("size", *(f">{each}" for each in SIZE_HEADINGS))
        for row in size_rows(result):
            table.add_row(*row)
        yield table


def size_rows(result: Refinement) -> Iterator[list[str]]:
    for each in result.sizes:
        figures = percent(each.accuracy), figure(each.auc), figure(each.log_loss)
        yield [f"{each.size}{' (this one)' * each.chosen}", f"{each.rules:,}", f"{each.conditions:,}", *figures]


def _sizes(base: RuleBase) -> list[str]:
    parts = (len(base.rules), "rule"), (base.condition_count, "condition"), (len(base.concepts), "concept")
    return [counted(*part) for part in parts]


def _describe_accuracy(estimate: Estimate) -> Blocks:
    method = f"on unseen cases ({estimate.folds}-fold cross-validation)"
    if estimate.by_time:
        method = f"on later cases, from earlier ones ({counted(estimate.folds, 'period')})"
    for name, each in estimate.outputs.items():
        yield Paragraph(f"\nAccuracy for {name} {method}", style="bold")
        table = TextTable("", ">before", ">after", ">network")
        for row in estimate_rows(each, brief=True):
            table.add_row(*row)
        yield table
        yield f"The network agreed with the rules on {percent(each.agreement)} of the cases."
    if estimate.outputs:
        yield Paragraph(f"{ON_MEASURES} {_ON_STATED}{f' {_WEIGHTED}' * estimate.weighted}", style="dim")
    for name, errors in estimate.errors.items():
        yield Paragraph(f"\nError of {name}{f', in {errors.unit},' if errors.unit else ''} {method}", style="bold")
        table = TextTable("", ">before", ">after")
        for cells in error_rows(errors):
            table.add_row(*cells)
        yield table


def estimate_rows(estimate: OutputEstimate, *, brief: bool = False) -> list[list[str]]:
    """Each is a label, and its figure for the old rules, the new ones and the network."""
    models = list(estimate.measures.values())
    after, last = estimate.measures["after"], 2 if brief else 3  # A terminal has no room for a third interval.
    rows = [
        ["right", *(percent(each.accuracy) for each in models)],
        ["  95% interval", *(_interval(each.interval) for each in models[:last])],
        ["AUC", *(figure(each.auc) for each in models)],
        *[["  95% interval", *map(_auc_interval, models)]] * (not brief),
        ["log loss", *(figure(each.log_loss) for each in models)],
    ]
    for value, own in after.classes.items():
        if own.cases:
            rows.append([f"found, of {own.cases:,} {value}", *(percent(each.classes[value].found) for each in models)])
    if len(after.classes) > 2 and not brief:
        rows += ([f"AUC, {value}", *(figure(each.classes[value].auc) for each in models)] for value in after.classes)
    # In brief, the class that is furthest from the truth stands for all.
    worst = sorted(after.sought, key=lambda value: -abs((after.classes[value].stated_over_true or 1) - 1))
    for value in worst[:1] if brief else after.classes:
        rows.append([f"stated/true, {value}", *(figure(each.classes[value].stated_over_true, 2) for each in models)])
    return rows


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
    kept = [x for x in pruning.trials if not x.refusal and (x.cuts or x.after.rules != x.before.rules)]
    was, now = (" and ".join(_sizes(state.rules)[:2]) for state in (pruning.before, pruning.after))
    if kept:
        table = TextTable("step", "taken out", ">rules", ">conditions", *_pruning_figures(pruning.before), compact=True)
        for step, cuts, state in [("start", "", pruning.before), *((t.step, _cuts(t), t.after) for t in kept)]:
            sizes = f"{len(state.rules.rules):,}", f"{state.rules.condition_count:,}"
            table.add_row(step, cuts, *sizes, *_pruning_figures(state).values())
        yield table
    if undone := sum(bool(trial.refusal) for trial in pruning.trials):
        yield f"{counted(undone, 'trial')} did harm and {'was' if undone == 1 else 'were'} undone; --json lists all."
    yield f"That leaves {now}, from {was}." if kept else f"Nothing was taken out of the {now}."
    yield from _describe_pruning_effects(pruning)


def _pruning_figures(state: PruningState) -> dict[str, str]:
    """By their headings."""
    results = state.results
    counts = zip((">right", ">wrong", ">neither"), results.counts, strict=True) if results.classes else ()
    errors = {f">RMSE of\n{name}": amount(each.rmse) for name, each in results.numbers.items()}
    fit = {">log\nloss": figure(results.log_loss, 4)} if results.classes else {}
    return fit | {heading: f"{count:,}" for heading, count in counts} | errors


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
        shares = (f"{value} {percent(x)} → {percent(now.shares_found[value])}" for value, x in was.shares_found.items())
        yield f"  Log loss: {figure(was.log_loss)} → {figure(now.log_loss)}. Found: {listed(shares)}."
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
    how = f"cross-validated in {comparison.folds} folds"
    if comparison.by_time:
        how = f"the later ones tested in {counted(comparison.folds, 'period')}"
    methods = dict(sorted(comparison.methods.items(), key=lambda each: -(each[1].auc or each[1].accuracy or 0)))
    measured = {name: each.measures for name, each in methods.items() if each.measures}
    sought = next((each.sought for each in measured.values() if len(each.sought) == 1), [])
    found = [f">{value}\n{word}" for value in sought for word in ("found", "stated/true")] or [">mean\nfound"]
    title = f"{comparison.target}: {counted(comparison.cases, 'case')}, {how}"
    table = TextTable("method", ">AUC", ">95% interval", ">log loss", *found, title=title)
    for name, each in measured.items():
        table.add_row(
            name, figure(each.auc), "–".join(map(figure, each.auc_interval or ())), *_class_cells(each, sought)
        )
    yield from [table] * bool(measured)
    table = TextTable("method", ">accuracy", ">95% interval", ">size", ">conditions", ">fit\ns", ">answer\nms")
    for name, result in methods.items():
        table.add_row(name, *_method_cells(result))
    yield table
    yield Paragraph("; ".join(f"{name}: {METHOD_LEGEND[name]}" for name in comparison.methods) + ".\n", style="dim")
    yield f"{ON_MEASURES}{f' {_ON_STATED}' * bool(sought)}{f' {_WEIGHTED}' * comparison.weighted}"
    yield "Each case was answered by a model fitted without it. Size and CPU time are means over the folds."
    yield "Where two intervals overlap widely, this table does not show that one method is better."
    yield from comparison.notes
    yield from (f"{name} failed on a fold: {each.error}" for name, each in comparison.methods.items() if each.error)


def _class_cells(measures: Measures, sought: Sequence[str]) -> list[str]:
    """The log loss, and the figures of the one sought class or the mean share found of all."""
    for own in (measures.classes[value] for value in sought):
        return [figure(measures.log_loss), percent(own.found), figure(own.stated_over_true, 2)]
    return [figure(measures.log_loss), percent(measures.mean_found)]


def _method_cells(result: MethodResult) -> list[str]:
    if result.interval is None or result.size is None:
        return ["failed"]
    sizes = [f"{count:,.0f} {unit}".removesuffix(" conditions") for unit, count in result.size.items()]
    times = f"{result.fit_seconds:,.2f}", f"{1000 * (result.predict_seconds or 0):,.1f}"
    return [percent(result.accuracy), "–".join(map(percent, result.interval)), *[*sizes, "", ""][:2], *times]
