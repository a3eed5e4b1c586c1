"""How far the unknown inputs of a case could move its probabilities."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hes.arrays import Floats
from hes.engine.answers import Answers, calibrated_logits, score_bounds
from hes.engine.cases import Cases
from hes.engine.program import Program


def bound_probabilities(
    program: Program, cases: Cases, answers: Mapping[str, Answers]
) -> dict[str, tuple[Floats, Floats]]:
    """For each output that has probabilities, the least and the most that each could be, shaped (class, case).

    Whatever the unknowns turn out to be, and also if they stay unknown, it lies within.
    """
    least = {name: shares for name, each in answers.items() if (shares := each.probabilities()) is not None}
    if not least:
        return {}
    most = {name: shares.copy() for name, shares in least.items()}
    rows = program.read_inputs
    incomplete = np.flatnonzero((cases.values[rows] != cases.upper_ends[rows]).any(axis=0))  # NaN differs from itself.
    for which, block in program.blocks(cases.take(incomplete)) if len(incomplete) else ():
        # As if not yet asked, since finding out a value would also turn its `IS UNKNOWN`.
        votes = program.trace(replace(block, unasked=np.isnan(block.values))).votes
        for name in least:
            low, high = (calibrated_logits(answers[name].output, each) for each in score_bounds(votes[name]))
            least[name][:, incomplete[which]] = _share_against(low, high)
            most[name][:, incomplete[which]] = _share_against(high, low)
    return {name: (least[name], most[name]) for name in least}


def _share_against(own: Floats, others: Floats) -> Floats:
    """Each class's probability, if it had its log-odds in `own` and every other class those in `others`."""
    rivals = np.full_like(others, -np.inf)
    rivals[1:] = np.logaddexp.accumulate(others[:-1])
    rivals[:-1] = np.logaddexp(rivals[:-1], np.logaddexp.accumulate(others[:0:-1])[::-1])
    return np.asarray(np.exp(-np.logaddexp(0, rivals - own)))


def probability_columns(program: Program, cases: Cases, answers: Mapping[str, Answers]) -> dict[str, Floats]:
    """A stale calibration keeps its columns, and leaves them empty."""
    bounds, columns = bound_probabilities(program, cases, answers), dict[str, Floats]()
    for name, each in answers.items():
        classes = each.output.values
        if each.output.calibration is not None:
            empty = np.full(each.scores.shape, np.nan)
            shares = each.probabilities()
            headings = (f"{name}_probability_{value}" for value in classes)
            columns |= dict(zip(headings, empty if shares is None else shares, strict=True))
            for end, table in zip(("least", "most"), bounds.get(name, (empty, empty)), strict=True):
                of_answer = table[each.answer, np.arange(len(cases))]
                columns[f"{name}_{end}_probability"] = np.where(each.answer < 0, np.nan, of_answer)
        if each.network_probabilities is not None:
            headings = (f"{name}_network_probability_{value}" for value in classes)
            columns |= dict(zip(headings, each.network_probabilities, strict=True))
    return {heading: column.round(12) for heading, column in columns.items()}
