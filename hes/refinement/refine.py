"""A refinement from start to end: the fit, the list of changes, and the cross-validated estimate of accuracy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Flags, Floats, Ints
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.evaluation.changes import list_changes
from hes.evaluation.effects import BaseCases, adapt_cases
from hes.evaluation.measures import Outcomes, Predictions, measure, predict_by_rules, predict_commonest
from hes.evaluation.scoring import rmse_interval, root_mean_square
from hes.fitting.folds import Split, explain_no_split, find_copies, find_groups, split_for_estimate
from hes.language.edits import with_network_file
from hes.language.tree import Input, Output, RuleBase
from hes.network.network import Hybrid
from hes.network.promise import choose_promises, describe_promises, warn_of_promises
from hes.network.record import UnseenAnswers
from hes.network.seen import SeenCases
from hes.network.train import keep_fences, select_labelled, set_promises, train
from hes.progress import Progress, ignore_progress
from hes.refinement.pipeline import Fitted, Fitter, check_limits, fit
from hes.refinement.result import ErrorEstimate, Estimate, OutputEstimate, Refinement, SizeOffer
from hes.refinement.settings import FitSettings
from hes.workers import Task, run_all


class _ClassFold(NamedTuple):
    rows: Ints  # The tested cases that have a true class.
    before: Predictions
    after: Predictions
    network: Predictions
    verdicts: UnseenAnswers
    sizes: dict[str, Predictions]


class _NumberFold(NamedTuple):
    rows: Ints
    estimates: Floats  # A row each for the old rules, the new ones, and the mean of the training cases.


_Fold = dict[str, Any]  # One of those for each output.


def refine(
    start: Hybrid, cases: Cases, settings: FitSettings, report: Progress = ignore_progress, fit: Fitter = fit
) -> Refinement:
    """Refine the rules by the method `fit`, which runs once on all the cases, and once without each fold."""
    outputs, training = select_labelled(start.rules, cases)
    promises = choose_promises(start, outputs, settings.max_error)
    splits, why_not = _split_cases(start, training, settings) if settings.estimate or promises else ([], None)
    fitted, by_fold = _run_fits(fit, start, training, settings, splits, report)
    fitted = _record_folds(fitted, by_fold, promises, training, settings.seed)
    if not settings.estimate:
        by_fold, why_not = [], None
    # A learner may list fewer of a category's values than it was given, which is no change to anyone's rules.
    rules = fitted.base.rules
    before = start.rules.with_each(Input, lambda each: replace(each, values=rules.declaration_of(each.name).values))
    changes = list_changes(before, rules, adapt_cases(rules, BaseCases(start.rules, cases)))
    estimate = _pool_folds(start.rules, training, by_fold) if by_fold else None
    if by_fold and not estimate:
        why_not = "the rules give an estimate for too few of the cases"
    notes = [*_note_cases(start, outputs, cases, training), *fitted.notes]
    if estimate and start.seen and not mark_seen_cases(start, training).any():
        notes.append("The given rules were fitted to cases before. If any of those are here, the estimate is too high.")
    if why_not:
        notes.append(f"There is no estimate of accuracy: {why_not}.")
    offers = _offer_sizes(fitted.sizes, settings.size, training, by_fold) if estimate else []
    return Refinement(
        before, fitted.base, len(training), changes, fitted.generations, estimate, notes, fitted.contradictions, offers
    )


def _offer_sizes(sizes: Mapping[str, RuleBase], chosen: str, cases: Cases, by_fold: Sequence[_Fold]) -> list[SizeOffer]:
    """A fold with no rules of some size counts with those that it kept. Sizes that are all alike are no offer."""
    if len({each.condition_count for each in sizes.values()}) < 2:
        return []
    (name,), groups, offers = by_fold[0], find_groups(cases), []
    own = [fold[name] for fold in by_fold if len(fold[name].rows)]
    for size, rules in sizes.items():
        tested = [(Outcomes.of(cases, name, groups, fold.rows), fold.sizes.get(size, fold.after)) for fold in own]
        figures = measure(rules.outputs[name].values, tested)
        counts = len(rules.rules), rules.condition_count
        offers.append(
            SizeOffer(size, size == chosen, *counts, figures.accuracy, figures.auc, figures.log_loss, figures, rules)
        )
    return offers


def _record_folds(
    fitted: Fitted, by_fold: Sequence[_Fold], promises: Mapping[str, float], cases: Cases, seed: int
) -> Fitted:
    """The folds show how verdicts go on cases that neither rules nor network have seen."""
    base, unseen = fitted.base, {}
    if base.network and by_fold:
        names = (name for name in base.network.outputs if name in by_fold[0])
        unseen = {name: UnseenAnswers.join([fold[name].verdicts for fold in by_fold]) for name in names}
        unseen = {name: each for name, each in unseen.items() if len(each.labels)}
        base = replace(base, network=base.network.with_records(unseen))
    base = set_promises(base, promises, cases, unseen, seed)
    return fitted._replace(base=base, notes=[*fitted.notes, *describe_promises(base), *warn_of_promises(base)])


def fit_reviewed(rules: RuleBase, cases: Cases, bases: Sequence[Hybrid]) -> Hybrid:
    """The reviewed rules with a network of their own, so that nothing of a rejected change lives on in it."""
    promises = {name: error for each in bases for name, error in each.max_errors.items() if name in rules.outputs}
    hybrid = Hybrid(with_network_file(rules, None), None, SeenCases.merge(x.seen for x in bases), max_errors=promises)
    if not any(cases.labelled(name).any() for name in rules.outputs):
        return hybrid
    reviewed = train(hybrid, cases)
    for each in reversed(bases):  # The first has the last word: it is the one in use.
        reviewed = keep_fences(reviewed, each, len(cases))
    return reviewed


def mark_seen_cases(base: Hybrid, cases: Cases) -> Flags:
    """The cases that the base was fitted to, and the others of their groups."""
    seen = base.seen.includes(base.rules, cases)
    return seen if cases.groups is None else np.isin(cases.groups, cases.groups[seen])


def _note_cases(start: Hybrid, outputs: list[str], cases: Cases, training: Cases) -> list[str]:
    lacking = [name for name in start.rules.outputs if name not in outputs]
    notes = [f"No case has a true outcome for {name}, so its rules are kept." for name in lacking]
    if unused := len(cases) - len(training):
        why = "no true outcome" if cases.weights is None else "no true outcome or a weight of 0"
        notes.append(f"Cases with {why}, which were left out: {unused:,}.")
    return notes + note_copies(training)


def note_copies(cases: Cases) -> list[str]:
    if (copies := len(cases) - 1 - int(find_copies(cases).max())) < len(cases) / 100:
        return []
    return [f"Rows that repeat another in every input and outcome: {copies:,}. Each stays in one fold with its copies."]


def _split_cases(start: Hybrid, cases: Cases, settings: FitSettings) -> tuple[list[Split], str | None]:
    """Training and test rows, or else why there are none. A case that shaped the starting rules is never tested."""
    if len(cases) < hp.Pipeline.least_for_estimate:
        return [], f"it needs at least {hp.Pipeline.least_for_estimate} cases"
    seen = mark_seen_cases(start, cases)
    if (~seen).sum() < hp.Pipeline.least_for_estimate:
        return [], "the rules were already fitted to these cases. Use hes evaluate with new ones"
    if not (splits := split_for_estimate(cases, hp.Pipeline.folds, settings.seed)):
        return [], explain_no_split(cases)
    splits = [(training, tested[~seen[tested]]) for training, tested in splits if not seen[tested].all()]
    return splits, None if splits else "the rules were already fitted to the later cases"


def _run_fits(
    fit: Fitter, start: Hybrid, cases: Cases, settings: FitSettings, splits: list[Split], report: Progress
) -> tuple[Fitted, list[_Fold]]:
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


def _answer_fold(fit: Fitter, start: Hybrid, cases: Cases, settings: FitSettings, rows: Ints, unseen: Ints) -> _Fold:
    training, tested = cases.take(rows), cases.take(unseen)
    result = fit(start, training, settings)
    fitted, sizes = result.base, {size: Program(each) for size, each in result.sizes.items()}
    own_training, own_tested = (adapt_cases(fitted.rules, BaseCases(start.rules, each)) for each in (training, tested))
    before, after = start.program.run(tested), fitted.answer(own_tested)
    found: _Fold = {}
    for name in select_labelled(start.rules, cases)[0]:
        output, known = start.rules.outputs[name], np.flatnonzero(tested.labelled(name))
        if output.kind == "number":
            taught = training.take(training.labelled(name))
            mean = np.average(taught.labels[name], weights=taught.weights) if len(taught) else 0.0
            estimates = np.array([before[name].scores[0], after[name].scores[0], np.full(len(tested), mean)])
            found[name] = _NumberFold(unseen[known], estimates[:, known])
            continue
        if start.rules.concluding[name] or any(each.conclusion.name == name for each in start.rules.defaults):
            old = predict_by_rules(before[name], start.program, training, refit=True)
        else:
            old = predict_commonest(training, output, len(tested))
        new = predict_by_rules(after[name], fitted.program, own_training)
        network = Predictions.by_network(after[name]) or new  # There is none if no training case had an outcome.
        verdicts = UnseenAnswers.of(after[name], tested.outcomes(name), tested.weights)
        others = {
            size: predict_by_rules(x.run(own_tested)[name], x, own_training).take(known) for size, x in sizes.items()
        }
        found[name] = _ClassFold(unseen[known], old.take(known), new.take(known), network.take(known), verdicts, others)
    return found


def _pool_folds(base: RuleBase, cases: Cases, by_fold: Sequence[_Fold]) -> Estimate | None:
    """None where the rules estimate too few of the cases to tell."""
    groups, outputs, errors = find_groups(cases), {}, {}
    for output in (base.outputs[name] for name in by_fold[0]):
        if not (own := [fold[output.name] for fold in by_fold if len(fold[output.name].rows)]):
            continue
        if output.values:
            outputs[output.name] = _estimate_accuracy(output, cases, groups, own)
        elif error := _estimate_error(output, cases, groups, own):
            errors[output.name] = error
    if not (outputs or errors):
        return None
    return Estimate(len(by_fold), outputs, errors, cases.times is not None, cases.weights is not None)


def _estimate_error(output: Output, cases: Cases, groups: Ints, folds: Sequence[_NumberFold]) -> ErrorEstimate | None:
    rows, estimates = map(np.hstack, zip(*folds, strict=True))
    lacking = np.isnan(estimates[:2])
    rows, estimates = rows[~lacking.any(axis=0)], estimates[:, ~lacking.any(axis=0)]
    if len(np.unique(groups[rows])) < 2:
        return None
    (before, after, constant), weights = (
        np.abs(estimates - cases.labels[output.name][rows]),
        cases.relative_weights()[rows],
    )
    return ErrorEstimate(
        cases=len(rows),
        before=root_mean_square(before, weights),
        after=root_mean_square(after, weights),
        before_interval=rmse_interval(before, weights, groups[rows]),
        after_interval=rmse_interval(after, weights, groups[rows]),
        mean_absolute_before=float(np.average(before, weights=weights)),
        mean_absolute_after=float(np.average(after, weights=weights)),
        constant=root_mean_square(constant, weights),
        unanswered_before=int(lacking[0].sum()),
        unanswered_after=int(lacking[1].sum()),
        unit=output.unit,
    )


def _estimate_accuracy(output: Output, cases: Cases, groups: Ints, folds: Sequence[_ClassFold]) -> OutputEstimate:
    outcomes = [Outcomes.of(cases, output.name, groups, fold.rows) for fold in folds]
    models = zip(*((fold.before, fold.after, fold.network) for fold in folds), strict=True)
    before, after, network = (measure(output.values, list(zip(outcomes, each, strict=True))) for each in models)
    agrees = np.concatenate([fold.network.answer == fold.after.answer for fold in folds])
    agreement = np.average(agrees, weights=np.concatenate([each.weights for each in outcomes]))
    return OutputEstimate.of(before, after, network, float(agreement))
