"""A refinement from start to end: the fit, the list of changes, and the estimate of accuracy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hes.arrays import Flags, Ints
from hes.engine.cases import Cases
from hes.evaluation.changes import changes_between
from hes.evaluation.folds import folds
from hes.language.edits import with_network_file
from hes.language.tree import RuleBase
from hes.network.network import Hybrid
from hes.network.seen import SeenCases
from hes.network.train import labelled, train
from hes.progress import Progress, unreported
from hes.refinement.estimate import Rows, estimate_from, fold_answers
from hes.refinement.pipeline import Fitted, Fitter, check_limits, fit
from hes.refinement.polishing import calibrated
from hes.refinement.result import Refinement
from hes.refinement.settings import Settings
from hes.workers import Task, run_all

_LEAST_CASES = 10  # For an estimate.
_FOLDS = 5


def refine(
    start: Hybrid, cases: Cases, settings: Settings, report: Progress = unreported, fit: Fitter = fit
) -> Refinement:
    """`fit` is the method. It runs once on all the cases, and once without each fold."""
    outputs, taught = labelled(start.rules, cases)
    splits, why_not = _splits(start, taught, settings) if settings.estimate else ([], None)
    fitted, by_fold = _run_fits(fit, start, taught, settings, splits, report)
    changes = changes_between(start.rules, fitted.base.rules, cases)
    estimate = estimate_from(start, by_fold) if by_fold else None
    if by_fold and not estimate:
        why_not = "the rules give an estimate for too few of the cases"
    notes = [*_notes_on_outcomes(start, outputs, len(cases) - len(taught)), *fitted.notes]
    if estimate and start.seen and not unfit_to_test(start, taught).any():
        notes.append("The given rules were fitted to cases before. If any of those are here, the estimate is too high.")
    if why_not:
        notes.append(f"There is no estimate of accuracy: {why_not}.")
    return Refinement(start.rules, fitted.base, len(taught), changes, fitted.generations, estimate, notes)


def _run_fits(
    fit: Fitter, start: Hybrid, cases: Cases, settings: Settings, splits: list[tuple[Ints, Ints]], report: Progress
) -> tuple[Fitted, list[dict[str, Rows]]]:
    """The fit to all the cases, and the answers of each fold. A limit that cannot be met ends it after the first."""
    total = 1 + len(splits)
    # Only a fit in this process can report its stages.
    is_here = settings.jobs == 1 and not settings.scheduler
    report_stage = (lambda stage: report(stage, 0, total)) if is_here else unreported
    tasks: list[Task] = [(fit, (start, cases, settings, report_stage))]
    tasks += [(fold_answers, (fit, start, cases, settings, *split)) for split in splits]
    report("Refining", 0, total)
    results: list[Any] = []
    for result in run_all(tasks, settings.jobs, settings.scheduler):
        if not results:
            check_limits(result.base.rules, settings)
        results.append(result)
        report("Estimating the accuracy on unseen cases", len(results), total)
    return results[0], results[1:]


def _notes_on_outcomes(start: Hybrid, outputs: list[str], unlabelled: int) -> list[str]:
    lacking = [name for name in start.rules.outputs if name not in outputs]
    notes = [f"No case has a true outcome for {name}, so its rules are kept." for name in lacking]
    if unlabelled:
        notes.append(f"Cases with no true outcome, which were left out: {unlabelled:,}.")
    return notes


def unfit_to_test(base: Hybrid, cases: Cases) -> Flags:
    """The cases that the base was fitted to, and the others of their groups."""
    seen = base.seen.includes(base.rules, cases)
    return seen if cases.groups is None else np.isin(cases.groups, cases.groups[seen])


def _splits(start: Hybrid, cases: Cases, settings: Settings) -> tuple[list[tuple[Ints, Ints]], str | None]:
    """Training and test rows, or else why there are none. A case that shaped the starting rules is never tested."""
    if len(cases) < _LEAST_CASES:
        return [], f"it needs at least {_LEAST_CASES} cases"
    seen = unfit_to_test(start, cases)
    if (~seen).sum() < _LEAST_CASES:
        return [], "the rules were already fitted to these cases. Use hes evaluate with new ones"
    splits = [(taught, unseen[~seen[unseen]]) for taught, unseen in folds(cases, _FOLDS, settings.seed)]
    return [split for split in splits if len(split[1])], None if splits else "all the cases are in one group"


def fit_reviewed(rules: RuleBase, cases: Cases, seen: Sequence[SeenCases], *, calibrate: bool) -> Hybrid:
    """The reviewed rules with a network of their own, so that nothing of a rejected change lives on in it."""

    hybrid = Hybrid(with_network_file(rules, None), seen=SeenCases.pooled(seen))
    if not any(cases.labelled(name).any() for name in rules.outputs):
        return hybrid
    return train(replace(hybrid, rules=calibrated(hybrid.rules, cases)) if calibrate else hybrid, cases)
