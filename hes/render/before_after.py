"""How two versions of the rules do on some cases, as JSON that a page can show. There is an entry for each output."""

from typing import Any

from hes.counting import counted
from hes.evaluation.measures import Measures, measure_versions
from hes.evaluation.scoring import ScoredOutputs
from hes.explanation.wording import capitalise, word_name, word_value
from hes.language.tree import Output, RuleBase
from hes.refinement.result import Estimate
from hes.render.text import amount, figure, percent

Figures = list[dict[str, Any]]


def compare_held_out(rules: RuleBase, estimate: Estimate, after: Measures | None = None) -> Figures:
    """`after` stands in for the figures of the only output."""
    figures = [
        _compare_classes(rules.outputs[name], each.measures["before"], after or each.measures["after"])
        for name, each in estimate.outputs.items()
    ]
    for name, each in estimate.errors.items():
        errors = each.mean_absolute_before, each.mean_absolute_after
        figures.append(
            _compare_errors(rules.outputs[name], each.cases, errors, each.unanswered_before, each.unanswered_after)
        )
    return figures


def describe_method(estimate: Estimate) -> str:
    weighted = " Shares go by the case weights." * estimate.weighted
    if estimate.by_time:
        periods = counted(estimate.folds, "period")
        return f"Measured on later cases, in {periods}, by rules fitted to earlier ones.{weighted}"
    return (
        f"Measured on cases that had no part in the fit: the whole search was repeated {estimate.folds} times, "
        f"each time with other cases held back.{weighted}"
    )


def compare_scored(before: ScoredOutputs, after: ScoredOutputs) -> Figures:
    figures = []
    for key, now in after.items():
        if not now.labelled:
            continue
        was = before[key] if key in before and before[key].labelled else now
        if (old := was.estimate_errors) and (new := now.estimate_errors):
            output, errors = now.truth.output, (old.mae, new.mae)
            figures.append(_compare_errors(output, now.labelled, errors, old.unanswered, new.unanswered))
        else:
            figures.append(_compare_classes(now.truth.output, *measure_versions([was, now])))
    return figures


def _compare_classes(output: Output, before: Measures, after: Measures) -> dict[str, Any]:
    classes: list[dict[str, Any]] = [
        {
            "value": word_value(output, value),
            "cases": now.cases,
            "before": was.cases - was.missed if (was := before.classes.get(value)) else 0,
            "after": now.cases - now.missed,
            "shares": {"before": was.found if was else 0, "after": now.found},  # By the weights.
        }
        for value, now in after.classes.items()
        if now.cases
    ]
    gainer = max(classes, key=lambda each: each["after"] - each["before"], default=None)
    is_trade = gainer and gainer["after"] > gainer["before"] and after.accuracy < before.accuracy
    return {
        "output": capitalise(word_name(output)),
        "measure": "right",
        "traded_for": gainer["value"] if gainer and is_trade else "",
        "cases": after.cases,
        "before": percent(before.accuracy),
        "after": percent(after.accuracy),
        "gain": after.accuracy - before.accuracy,
        "interval": " to ".join(map(percent, after.interval)),
        "may_be_chance": after.interval[0] <= before.accuracy <= after.interval[1],
        "ranks_better": bool(before.auc and after.auc_interval and before.auc < after.auc_interval[0]),
        "auc": [figure(before.auc), figure(after.auc)],
        "log_loss": [figure(before.log_loss), figure(after.log_loss)],
        "classes": classes,
    }


def _compare_errors(
    output: Output, cases: int, errors: tuple[float | None, float | None], *unanswered: int
) -> dict[str, Any]:
    before, after = (f"{amount(each)} {output.unit}".strip() for each in errors)
    return {
        "output": capitalise(word_name(output)),
        "measure": "mean error",
        "cases": cases,
        "before": before,
        "after": after,
        "gain": (errors[0] or 0) - (errors[1] or 0),
        "unanswered": unanswered,
        "classes": [],
    }
