"""Accuracy before and after, from whole fits that never saw the cases they are scored on."""

from collections.abc import Sequence

import numpy as np

from hes.analysis.statistics import wilson_interval
from hes.arrays import Ints
from hes.cases.cases import Cases
from hes.language.tree import Output
from hes.network.network import Hybrid
from hes.network.training import labelled
from hes.refinement.fitting import Fitter
from hes.refinement.result import Estimate, Misses, OutputEstimate
from hes.refinement.settings import Settings
from hes.refinement.translation import written_votes


def fold_answers(
    fit: Fitter, start: Hybrid, cases: Cases, settings: Settings, taught: Ints, unseen: Ints
) -> dict[str, Ints]:
    """For each output, rows of: the truth, and the answers of the old rules, the new rules and their network."""
    training, scored = cases.take(taught), cases.take(unseen)
    before, after = start.program.run(scored), fit(start, training, settings).base.answer(scored)
    found = {}
    for name in labelled(start.rules, cases)[0]:
        old, new = before[name].answer, after[name]
        if not written_votes(start.rules, name) and training.labelled(name).any():
            # With no rules, the fair starting point is the commonest class.
            old = np.full_like(old, np.bincount(training.labels[name][training.labelled(name)].astype(int)).argmax())
        assert new.network is not None
        rows = np.array([np.nan_to_num(scored.labels[name]).astype(np.intp), old, new.answer, new.network])
        found[name] = rows[:, scored.labelled(name)]
    return found


def estimate_from(start: Hybrid, by_fold: Sequence[dict[str, Ints]]) -> Estimate:
    pooled = {name: np.hstack([fold[name] for fold in by_fold]) for name in by_fold[0]}
    outputs = {name: _of_output(start.rules.outputs[name], *rows) for name, rows in pooled.items() if rows.size}
    return Estimate(len(by_fold), outputs)


def _of_output(output: Output, truth: Ints, before: Ints, after: Ints, network: Ints) -> OutputEstimate:
    count, was_right, is_right = len(truth), before == truth, after == truth
    members = {value: truth == code for code, value in enumerate(output.values)}
    return OutputEstimate(
        cases=count,
        before=float(was_right.mean()),
        after=float(is_right.mean()),
        before_interval=wilson_interval(int(was_right.sum()), count),
        after_interval=wilson_interval(int(is_right.sum()), count),
        network=float((network == truth).mean()),
        agreement=float((network == after).mean()),
        misses={
            value: Misses(int(rows.sum()), int((rows & ~was_right).sum()), int((rows & ~is_right).sum()))
            for value, rows in members.items()
        },
    )
