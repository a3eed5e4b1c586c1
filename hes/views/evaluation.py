"""An evaluation in the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hes.counting import counted
from hes.evaluation.evaluate import ClassEvaluation, EstimateEvaluation, Evaluation
from hes.evaluation.rule_records import RuleRecord
from hes.evaluation.scoring import Accuracy, Calibration, Errors
from hes.views.figures import amount, percent
from hes.views.terminal import console, table

_MOST_COLUMNS = 6  # With more classes, the confusion matrix is written as a list.
_MOST_RULES = 60
_BY_SCORE = (
    "By score: the error among as many cases picked by the lead of their best score alone, the widest leads for "
    "concluded and the narrowest for the others. The verdicts tell you more than that lead does where their error is "
    "lower for concluded, and higher for the others.\n"
)
_AGREEMENT = "One was made from the other, so agreement says only how alike they are, and is no second opinion.\n"


def show_evaluation(evaluation: Evaluation) -> None:
    screen = console()
    for name, each in evaluation.outputs.items():
        screen.print(Text(f"{name}: {_scope(each.labelled, evaluation.cases)}", style="bold"))
        screen.print(Group(*_class_output(each) if isinstance(each, ClassEvaluation) else _numeric_output(each)))
    screen.print(Group(*_rules(evaluation.rules, name_outputs=len(evaluation.outputs) > 1)))


def _scope(labelled: int, cases: int) -> str:
    if labelled == cases:
        return counted(cases, "case")
    return f"{labelled:,} of the {cases:,} cases {'has' if labelled == 1 else 'have'} a true outcome"


def _class_output(evaluation: ClassEvaluation) -> Iterator[RenderableType]:
    if evaluation.rules.total:
        yield _headline(evaluation)
        yield _confusion(evaluation)
        yield _classes(evaluation)
    if evaluation.mean_cost is not None:
        yield _cost(evaluation)
    yield _verdicts(evaluation)
    if evaluation.rules.total:
        yield _BY_SCORE
    if evaluation.agreement is not None:
        yield f"Rules and network agree on {percent(evaluation.agreement)} of the cases. {_AGREEMENT}"
    if evaluation.calibration:
        yield from _calibration(evaluation.calibration)


def _numeric_output(evaluation: EstimateEvaluation) -> Iterator[RenderableType]:
    rules, unit = evaluation.rules, evaluation.output.unit
    if rules.estimated:
        made = table(f"error in {unit}" if unit else "error", ">mean (MAE)", ">RMSE", ">largest", ">bias", ">cases")
        made.add_row("Rules", *_errors(rules), style="bold")
        if 0 < evaluation.unseen.estimated < rules.estimated:
            made.add_row("Rules, on cases not in training", *_errors(evaluation.unseen))
        if evaluation.network:
            made.add_row("Network", *_errors(evaluation.network))
        made.add_row("Always the mean outcome", *_errors(evaluation.mean_guess._replace(bias=0.0)))
        yield made
    if rules.unanswered:
        yield f"The rules give no estimate in {counted(rules.unanswered, 'case')}, which the errors leave out.\n"
    made = table("verdict", ">cases", ">share", ">mean error", title="By verdict")
    for word, each in evaluation.verdicts.items():
        made.add_row(word, f"{each.cases:,}", percent(each.share), amount(each.mae))
    yield made
    if evaluation.agreement is not None:
        yield f"The network is within the margin of {percent(evaluation.agreement)} of the estimates. {_AGREEMENT}"


def _errors(errors: Errors) -> list[str]:
    return [*map(amount, (errors.mae, errors.rmse, errors.largest_error, errors.bias)), f"{errors.estimated:,}"]


def _headline(evaluation: ClassEvaluation) -> Table:
    made = table("", ">accuracy", ">95% interval", ">right")
    made.add_row("Rules", *_accuracy(evaluation.rules), style="bold")
    if 0 < evaluation.unseen.total < evaluation.rules.total:
        made.add_row("Rules, on cases not in training", *_accuracy(evaluation.unseen))
    if evaluation.network:
        made.add_row("Network", *_accuracy(evaluation.network))
    made.add_row("Rules, balanced over the classes", percent(evaluation.balanced_accuracy))
    made.add_row("Always the commonest class", percent(evaluation.commonest_share))
    return made


def _accuracy(accuracy: Accuracy) -> list[str]:
    interval = " to ".join(map(percent, accuracy.interval or ()))
    return [percent(accuracy.share), interval, f"{accuracy.right:,} of {accuracy.total:,}"]


def _confusion(evaluation: ClassEvaluation) -> Table:
    values = evaluation.output.values
    if len(values) > _MOST_COLUMNS:
        return _listed_confusion(evaluation)
    answers = [*values, "(none)"] if any(row[-1] for row in evaluation.confusion) else values
    made = table("truly \\ answered", *(f">{answer}" for answer in answers), title="Confusion matrix")
    for at, (value, row) in enumerate(zip(values, evaluation.confusion, strict=True)):
        counts = enumerate(row[: len(answers)])
        made.add_row(value, *(Text(f"{count:,}", style="bold" if column == at else "") for column, count in counts))
    return made


def _listed_confusion(evaluation: ClassEvaluation) -> Table:
    answers = [*evaluation.output.values, "(none)"]
    made = table("truly", ">right", "answered instead", title="Confusion matrix")
    for at, row in enumerate(evaluation.confusion):
        others = sorted((-count, column) for column, count in enumerate(row) if count and column != at)
        made.add_row(answers[at], f"{row[at]:,}", ", ".join(f"{answers[each]} ({-count:,})" for count, each in others))
    return made


def _classes(evaluation: ClassEvaluation) -> Table:
    made = table("class", ">cases", ">missed", ">found", ">false\nalarms", ">answers\nright", title="By class")
    for value, each in evaluation.classes.items():
        cells = f"{each.cases:,}", f"{each.missed:,}", percent(each.recall), f"{each.false_alarms:,}"
        made.add_row(value, *cells, percent(each.precision))
    return made


def _cost(evaluation: ClassEvaluation) -> str:
    costs = ", ".join(f"missing {value} counts {cost:g}" for value, cost in evaluation.output.costs)
    return f"The errors cost {evaluation.mean_cost:.3f} per case, where {costs} and any other error 1.\n"


def _verdicts(evaluation: ClassEvaluation) -> Table:
    made = table("verdict", ">cases", ">share", ">errors", ">error", ">by score", title="By verdict")
    for word, each in evaluation.verdicts.items():
        errors = f"{each.errors:,}" if each.labelled else "-"
        cells = percent(each.share), errors, percent(each.error), percent(each.error_by_score)
        made.add_row(word, f"{each.cases:,}", *cells)
    return made


def _calibration(calibration: Calibration) -> Iterator[RenderableType]:
    made = table("probability", ">cases", ">stated", ">right", title="Calibration")
    for band in calibration.bands:
        made.add_row(
            f"{band.low:.0%} to {band.high:.0%}", f"{band.cases:,}", *map(percent, (band.stated, band.observed))
        )
    yield made
    yield (
        f"Stated and right differ by {100 * calibration.error:.1f} points on average. "
        f"Brier score {calibration.brier:.3f}, log loss {calibration.log_loss:.3f}.\n"
    )


def _rules(records: Sequence[RuleRecord], *, name_outputs: bool) -> Iterator[RenderableType]:
    if not records:
        return
    worst = sorted(range(len(records)), key=lambda at: (-(records[at].breaks or 0), -(records[at].wrong or 0)))
    has_classes = any(record.right is not None for record in records)
    has_estimates = any(record.right is None and record.fixes is not None for record in records)
    judged = ["right", "wrong"] if has_classes or not has_estimates else []
    columns = ["fires", *judged, "fixes", "breaks"]
    made = table("rule", "concludes", *(f">{column}" for column in columns), title="By rule")
    made.padding = 0  # Leaves the room to the names.
    for record in (records[at] for at in sorted(worst[:_MOST_RULES])):
        counts = (getattr(record, column) for column in columns)
        made.add_row(
            record.rule, _conclusion(record, name_outputs), *("" if count is None else f"{count:,}" for count in counts)
        )
    yield made
    if has_classes:
        yield "Fixes: cases that would be answered wrongly without that vote. Breaks: the reverse."
    if has_estimates:
        yield "A rule fixes an estimate if its error would be noticeably larger without it, and breaks it if smaller."
    if len(records) > _MOST_RULES:
        yield f"These are the {_MOST_RULES} of {len(records):,} that do most harm. With --json you get them all."


def _conclusion(record: RuleRecord, name_output: bool) -> str:
    if record.value is None:
        return record.about
    said = f"not {record.value}" if record.against else record.value
    return f"{record.about}: {said}" if name_output else said
