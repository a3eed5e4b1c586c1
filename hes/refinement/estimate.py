"""Accuracy before and after, from whole fits that never saw the cases they are scored on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats, Ints
from hes.engine.answers import Answers
from hes.engine.cases import Cases
from hes.evaluation.scoring import accuracy_interval
from hes.language.tree import Output
from hes.network.network import Hybrid
from hes.network.train import labelled
from hes.refinement.pipeline import Fitter
from hes.refinement.result import ErrorEstimate, Estimate, Misses, OutputEstimate
from hes.refinement.settings import Settings
from hes.refinement.translation.translation import written_votes

Rows = NDArray[Any]  # Positions of classes, or numbers.


def fold_answers(
    fit: Fitter, start: Hybrid, cases: Cases, settings: Settings, taught: Ints, unseen: Ints
) -> dict[str, Rows]:
    """For each output, rows with a column for each unseen case that has a true outcome."""
    training, scored = cases.take(taught), cases.take(unseen)
    before, after = start.program.run(scored), fit(start, training, settings).base.answer(scored)
    groups = unseen if scored.groups is None else scored.groups
    found: dict[str, Rows] = {}
    for name in labelled(start.rules, cases)[0]:
        known = training.outcomes(name)[training.labelled(name)]
        if start.rules.outputs[name].kind == "number":
            rows = _number_rows(scored.labels[name], before[name], after[name], known, groups)
        else:
            old = before[name].answer
            if not written_votes(start.rules, name) and len(known):
                # With no rules, the fair starting point is the commonest class.
                old = np.full_like(old, np.bincount(known.astype(int)).argmax())
            rows = _class_rows(scored.labels[name], old, after[name], groups)
        found[name] = rows[:, scored.labelled(name)]
    return found


def _number_rows(truth: Floats, before: Answers, after: Answers, known: Floats, groups: Ints) -> Rows:
    """The truth, the old and the new estimate, the mean of the `known` outcomes, and each case's group."""
    guess = np.full(len(truth), known.mean() if len(known) else 0.0)
    return np.array([truth, before.scores[0], after.scores[0], guess, groups])


def _class_rows(truth: Floats, old: Ints, after: Answers, groups: Ints) -> Rows:
    """The truth, the answers of the old rules, the new rules and their network, and each case's group."""
    network = after.answer if after.network is None else after.network  # None if no training case had an outcome.
    return np.array([np.nan_to_num(truth).astype(np.intp), old, after.answer, network, groups])


def estimate_from(start: Hybrid, by_fold: Sequence[dict[str, Rows]]) -> Estimate | None:
    """None where the rules estimate too few of the cases to tell."""
    pooled = {name: np.hstack([fold[name] for fold in by_fold]) for name in by_fold[0]}
    scored = [(start.rules.outputs[name], rows) for name, rows in pooled.items() if rows.size]
    outputs = {output.name: _of_output(output, *rows) for output, rows in scored if output.values}
    errors = {output.name: each for output, rows in scored if not output.values and (each := _of_number(output, rows))}
    return Estimate(len(by_fold), outputs, errors) if outputs or errors else None


def _of_number(output: Output, rows: Floats) -> ErrorEstimate | None:
    lacking = np.isnan(rows[1:3])
    truth, *answers, groups = rows[:, ~lacking.any(axis=0)]
    if len(np.unique(groups)) < 2:
        return None
    before, after, constant = np.abs(np.array(answers) - truth)
    return ErrorEstimate(
        cases=len(truth),
        before=_root_mean_square(before),
        after=_root_mean_square(after),
        before_interval=_error_interval(before, groups),
        after_interval=_error_interval(after, groups),
        mean_absolute_before=float(before.mean()),
        mean_absolute_after=float(after.mean()),
        constant=_root_mean_square(constant),
        unanswered_before=int(lacking[0].sum()),
        unanswered_after=int(lacking[1].sum()),
        unit=output.unit,
    )


def _root_mean_square(errors: Floats) -> float:
    return float(np.hypot.reduce(errors) / np.sqrt(len(errors)))


def _error_interval(errors: Floats, groups: Floats) -> tuple[float, float]:
    """95%, by Student's t on the logarithm of the mean square. Cases of one group count as one draw."""
    from scipy.special import stdtrit

    if not (error := _root_mean_square(errors)):
        return 0.0, 0.0
    excess = np.bincount(np.unique(groups, return_inverse=True)[1], (errors / error) ** 2 - 1)
    doubt = np.std(excess, ddof=1) * np.sqrt(len(excess)) / len(errors)
    factor = float(np.exp(stdtrit(len(excess) - 1, 0.975) * doubt / 2))
    return error / factor, error * factor


def _of_output(output: Output, truth: Ints, before: Ints, after: Ints, network: Ints, groups: Ints) -> OutputEstimate:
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
