"""How far each of a block of cases is from a verdict that no further finding can change."""

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import TOLERANCE
from hes.explanation.working.situation import Run


def contenders(run: Run, output: str, *, network: bool = False) -> Flags:
    """The classes that may yet win, or keep another from winning."""
    safe, possible = run.standing(output)
    if network:
        return possible & ~(safe & (run.network_leads(output) < -TOLERANCE)).any(axis=1)
    (lowest, highest), margin = run.reach(output), run.answers[output].output.margin or 0.0
    in_reach: Flags = highest + margin + TOLERANCE >= np.where(safe, lowest, -np.inf).max(axis=0)
    return possible & in_reach


def doubt(run: Run, output: str) -> Floats:
    """It is 0 for a case that is there."""
    if output in run.rules.firings:
        return _estimate_doubt(run, output)
    answers, (safe, possible) = run.answers[output], run.standing(output)
    lowest, highest = run.reach(output)
    left = ((highest - lowest) * contenders(run, output) + (possible & ~safe)).sum(axis=0)
    total: Floats = np.where(answers.proved, 0.0, left)
    if run.network:
        lowest, highest = run.reach(output, network=True)
        rivals = contenders(run, output, network=True)
        total += np.where(rivals.sum(axis=0) > 1, ((highest - lowest) * rivals).sum(axis=0), 0.0)
    return total


def _estimate_doubt(run: Run, output: str) -> Floats:
    """The width of the interval. Open strengths count a little, since an interval often narrows only at the end."""
    estimates, total = run.estimates(output), np.zeros(len(run.cases))
    extent = estimates.output.extent
    for sheet, is_open in ((run.rules, ~estimates.proved), (run.network, may_dispute(run, output))):
        if sheet:
            low, high = run.estimates(output, network=sheet is run.network).bounds
            gap, strengths = np.nan_to_num(high - low), sheet.firings[output].strengths
            share = gap / np.maximum(gap, extent[1] - extent[0]) if extent else gap / (gap + 1)
            total += is_open * (share + 0.1 * (strengths[:, -1] - strengths[:, 0]).sum(axis=0) / (len(strengths) or 1))
    return total


def may_dispute(run: Run, output: str) -> Flags:
    """Where what is unknown could still decide whether the network disputes the rules."""
    if run.network is None:
        return np.zeros(len(run.cases), dtype=bool)
    if output not in run.rules.firings:
        return np.asarray(contenders(run, output, network=True).sum(axis=0) > 1)
    ours, (low, high) = run.rules.answers[output], run.estimates(output, network=True).bounds
    at_low, at_high = (ours.checked_by(end[None]).verdict != ours.verdict for end in (low, high))
    return np.asarray((low < high) & (at_low | at_high | ~ours.proved))
