"""A refinement from start to end: the fit, the list of changes, and the cross-validated estimate of accuracy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hes import hyperparameters as hp
from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import Answers
from hes.engine.cases import Cases
from hes.evaluation.changes import list_changes
from hes.evaluation.scoring import accuracy_interval, rmse_interval, root_mean_square
from hes.fitting.folds import folds
from hes.language.edits import with_network_file
from hes.language.tree import Output, RuleBase
from hes.network.network import Hybrid
from hes.network.seen import SeenCases
from hes.network.train import select_labelled, train
from hes.progress import Progress, ignore_progress
from hes.refinement.pipeline import Fitted, Fitter, check_limits, fit
from hes.refinement.polishing import recalibrate
from hes.refinement.result import ErrorEstimate, Estimate, Misses, OutputEstimate, Refinement
from hes.refinement.settings import FitSettings
from hes.refinement.translation.translation import written_votes
from hes.workers import Task, run_all

Rows = NDArray[Any]  # Positions of classes, or numbers.


def refine(
    start: Hybrid, cases: Cases, settings: FitSettings, report: Progress = ignore_progress, fit: Fitter = fit
) -> Refinement:
    """Refine the rules by the method `fit`, which runs once on all the cases, and once without each fold."""
    outputs, training = select_labelled(start.rules, cases)
    splits, why_not = _split_cases(start, training, settings) if settings.estimate else ([], None)
    fitted, by_fold = _run_fits(fit, start, training, settings, splits, report)
    changes = list_changes(start.rules, fitted.base.rules, cases)
    estimate = _pool_folds(start, by_fold) if by_fold else None
    if by_fold and not estimate:
        why_not = "the rules give an estimate for too few of the cases"
    notes = [*_note_missing_outcomes(start, outputs, len(cases) - len(training)), *fitted.notes]
    if estimate and start.seen and not mark_seen_cases(start, training).any():
        notes.append("The given rules were fitted to cases before. If any of those are here, the estimate is too high.")
    if why_not:
        notes.append(f"There is no estimate of accuracy: {why_not}.")
    return Refinement(start.rules, fitted.base, len(training), changes, fitted.generations, estimate, notes)


def fit_reviewed(rules: RuleBase, cases: Cases, seen: Sequence[SeenCases], *, calibrate: bool) -> Hybrid:
    """The reviewed rules with a network of their own, so that nothing of a rejected change lives on in it."""
    hybrid = Hybrid(with_network_file(rules, None), seen=SeenCases.merge(seen))
    if not any(cases.labelled(name).any() for name in rules.outputs):
        return hybrid
    return train(replace(hybrid, rules=recalibrate(hybrid.rules, cases)) if calibrate else hybrid, cases)


def mark_seen_cases(base: Hybrid, cases: Cases) -> Flags:
    """The cases that the base was fitted to, and the others of their groups."""
    seen = base.seen.includes(base.rules, cases)
    return seen if cases.groups is None else np.isin(cases.groups, cases.groups[seen])


def _note_missing_outcomes(start: Hybrid, outputs: list[str], unlabelled: int) -> list[str]:
    lacking = [name for name in start.rules.outputs if name not in outputs]
    notes = [f"No case has a true outcome for {name}, so its rules are kept." for name in lacking]
    if unlabelled:
        notes.append(f"Cases with no true outcome, which were left out: {unlabelled:,}.")
    return notes


def _split_cases(start: Hybrid, cases: Cases, settings: FitSettings) -> tuple[list[tuple[Ints, Ints]], str | None]:
    """Training and test rows, or else why there are none. A case that shaped the starting rules is never tested."""
    if len(cases) < hp.Pipeline.least_for_estimate:
        return [], f"it needs at least {hp.Pipeline.least_for_estimate} cases"
    seen = mark_seen_cases(start, cases)
    if (~seen).sum() < hp.Pipeline.least_for_estimate:
        return [], "the rules were already fitted to these cases. Use hes evaluate with new ones"
    splits = [(training, unseen[~seen[unseen]]) for training, unseen in folds(cases, hp.Pipeline.folds, settings.seed)]
    return [split for split in splits if len(split[1])], None if splits else "all the cases are in one group"


def _run_fits(
    fit: Fitter, start: Hybrid, cases: Cases, settings: FitSettings, splits: list[tuple[Ints, Ints]], report: Progress
) -> tuple[Fitted, list[dict[str, Rows]]]:
    """The fit to all the cases, and the answers of each fold. A limit that cannot be met ends it after the first."""
    total = 1 + len(splits)
    # Only a fit in this process can report its stages.
    is_here = settings.jobs == 1 and not settings.scheduler
    report_stage = (lambda stage: report(stage, 0, total)) if is_here else ignore_progress
    tasks: list[Task] = [(fit, (start, cases, settings, report_stage))]
    tasks += [(_answer_fold, (fit, start, cases, settings, *split)) for split in splits]
    report("Refining", 0, total)
    results: list[Any] = []
    for result in run_all(tasks, settings.jobs, settings.scheduler):
        if not results:
            check_limits(result.base.rules, settings)
        results.append(result)
        report("Estimating the accuracy on unseen cases", len(results), total)
    return results[0], results[1:]


def _answer_fold(
    fit: Fitter, start: Hybrid, cases: Cases, settings: FitSettings, rows: Ints, unseen: Ints
) -> dict[str, Rows]:
    """For each output, rows with a column for each unseen case that has a true outcome."""
    training, scored = cases.take(rows), cases.take(unseen)
    before, after = start.program.run(scored), fit(start, training, settings).base.answer(scored)
    groups = unseen if scored.groups is None else scored.groups
    found: dict[str, Rows] = {}
    for name in select_labelled(start.rules, cases)[0]:
        known = training.outcomes(name)[training.labelled(name)]
        if start.rules.outputs[name].kind == "number":
            table = _tabulate_numbers(scored.labels[name], before[name], after[name], known, groups)
        else:
            old = before[name].answer
            if not written_votes(start.rules, name) and len(known):
                # With no rules, the fair starting point is the commonest class.
                old = np.full_like(old, np.bincount(known.astype(int)).argmax())
            table = _tabulate_classes(scored.labels[name], old, after[name], groups)
        found[name] = table[:, scored.labelled(name)]
    return found


def _tabulate_numbers(truth: Floats, before: Answers, after: Answers, known: Floats, groups: Ints) -> Rows:
    """The truth, the old and the new estimate, the mean of the `known` outcomes, and each case's group."""
    guess = np.full(len(truth), known.mean() if len(known) else 0.0)
    return np.array([truth, before.scores[0], after.scores[0], guess, groups])


def _tabulate_classes(truth: Floats, old: Ints, after: Answers, groups: Ints) -> Rows:
    """The truth, the answers of the old rules, the new rules and their network, and each case's group."""
    network = after.answer if after.network is None else after.network  # None if no training case had an outcome.
    return np.array([np.nan_to_num(truth).astype(np.intp), old, after.answer, network, groups])


def _pool_folds(start: Hybrid, by_fold: Sequence[dict[str, Rows]]) -> Estimate | None:
    """None where the rules estimate too few of the cases to tell."""
    pooled = {name: np.hstack([fold[name] for fold in by_fold]) for name in by_fold[0]}
    scored = [(start.rules.outputs[name], rows) for name, rows in pooled.items() if rows.size]
    outputs = {output.name: _estimate_accuracy(output, *rows) for output, rows in scored if output.values}
    errors = {
        output.name: each for output, rows in scored if not output.values and (each := _estimate_error(output, rows))
    }
    return Estimate(len(by_fold), outputs, errors) if outputs or errors else None


def _estimate_error(output: Output, rows: Floats) -> ErrorEstimate | None:
    lacking = np.isnan(rows[1:3])
    truth, *answers, groups = rows[:, ~lacking.any(axis=0)]
    if len(np.unique(groups)) < 2:
        return None
    before, after, constant = np.abs(np.array(answers) - truth)
    return ErrorEstimate(
        cases=len(truth),
        before=root_mean_square(before),
        after=root_mean_square(after),
        before_interval=rmse_interval(before, groups),
        after_interval=rmse_interval(after, groups),
        mean_absolute_before=float(before.mean()),
        mean_absolute_after=float(after.mean()),
        constant=root_mean_square(constant),
        unanswered_before=int(lacking[0].sum()),
        unanswered_after=int(lacking[1].sum()),
        unit=output.unit,
    )


def _estimate_accuracy(
    output: Output, truth: Ints, before: Ints, after: Ints, network: Ints, groups: Ints
) -> OutputEstimate:
    count, was_right, is_right = len(truth), before == truth, after == truth
    members = {value: truth == code for code, value in enumerate(output.values)}
    return OutputEstimate(
        cases=count,
        before=float(was_right.mean()),
        after=float(is_right.mean()),
        before_interval=accuracy_interval(was_right, groups),
        after_interval=accuracy_interval(is_right, groups),
        network=float((network == truth).mean()),
        agreement=float((network == after).mean()),
        misses={
            value: Misses(int(rows.sum()), int((rows & ~was_right).sum()), int((rows & ~is_right).sum()))
            for value, rows in members.items()
        },
    )
