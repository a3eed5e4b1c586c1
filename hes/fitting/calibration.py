"""Fitting the calibration that turns an output's scores into probabilities: one scale, and a shift for each class."""

from dataclasses import replace

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.answers import softmax
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.fitting.training_set import effective_weights, find_open_cases
from hes.language.meaning import needed_by, only_about, score_fingerprint
from hes.language.tree import Output, RuleBase

_SCALES = (0.02, 150.0)
_DOUBT = 0.5  # Imagined cases that had their class by chance: no table, however clean, proves certainty.
_STEPS = 40
_LONGEST_STEP = 4.0  # In log-odds. Newton's method overshoots where the loss is nearly flat.


def case_losses(logits: Floats, labels: Ints) -> Floats:
    """Minus the logarithm of the probability that each case's true class gets."""
    shifted = logits - logits.max(axis=0)
    return np.asarray(np.log(np.exp(shifted).sum(axis=0)) - shifted[labels, np.arange(len(labels))])


def fit_calibration(
    scores: Floats, labels: Ints, weights: Floats, scale: float | None = None, start: tuple[float, Floats] | None = None
) -> tuple[float, Floats]:
    """The likeliest scale, unless it is given, and shifts that make each class's mean probability its true share.

    The result for similar scores may serve as a `start`, which saves steps.
    """
    count, total = len(scores), weights.sum()
    one_hot = np.arange(count)[:, None] == labels
    shares = ((one_hot * weights).sum(axis=1, keepdims=True) + _DOUBT / count) / (total + _DOUBT)
    targets = (one_hot * total + shares * _DOUBT) / (total + _DOUBT)
    centre = scores @ weights / total
    scores = scores - centre[:, None]
    spread = float(np.abs(scores).max()) or 1.0

    def loss_at(point: Floats) -> float:
        logits = point[-1] * scores + point[:-1, None]
        logits -= logits.max(axis=0)
        return float((np.log(np.exp(logits).sum(axis=0)) - (targets * logits).sum(axis=0)) @ weights)

    point, free = np.append(np.log(shares), scale or min(1 / spread, 1.0)), count + (scale is None)
    loss = loss_at(point)
    if start and not scale and (lower := loss_at(near := np.append(start[1] + start[0] * centre, start[0]))) < loss:
        point, loss = near, lower
    for _ in range(_STEPS):
        stated = softmax(point[-1] * scores + point[:-1, None])
        weighted, apart = stated * weights, scores - (stated * scores).sum(axis=0)
        gradient = np.append((stated - targets) @ weights, ((stated - targets) * scores).sum(axis=0) @ weights)
        hessian = np.diag(np.append(weighted.sum(axis=1), (weighted * apart**2).sum()) + 1e-9 * total)
        hessian[:-1, :-1] -= weighted @ stated.T
        hessian[-1, :-1] = hessian[:-1, -1] = (weighted * apart).sum(axis=1)
        step = np.zeros(count + 1)
        step[:free] = np.linalg.solve(hessian[:free, :free], -gradient[:free])
        if free > count and not _SCALES[0] <= point[-1] + step[-1] <= _SCALES[1] and point[-1] in _SCALES:
            free = count
            continue
        step *= min(1.0, _LONGEST_STEP / max(np.abs(step[:-1]).max(), abs(step[-1]) * spread / 4, 1e-12))
        for share in (1.0, 0.3, 0.1, 0.01, 0.0):
            tried = point + share * step
            tried[-1] = tried[-1] if scale else np.clip(tried[-1], *_SCALES)
            if (lower := loss_at(tried)) <= loss:
                break
        point, gain, loss = tried, loss - lower, lower
        if gain < 1e-9 * total:
            break
    return float(point[-1]), point[:-1] - point[-1] * centre


def round_scale(scale: float) -> float:
    """A calibration is written with two significant digits."""
    return float(f"{scale:.2g}")


def with_calibration(base: RuleBase, name: str, scale: float, shifts: Floats) -> RuleBase:
    """The base with this calibration, marked as fitted to its rules. The commonest shift becomes none."""
    rounded = (shifts - np.sort(shifts)[len(shifts) // 2]).round(2).tolist()
    named = tuple((value, shift) for value, shift in zip(base.outputs[name].values, rounded, strict=True) if shift)
    output = replace(
        base.outputs[name], calibration=scale, shifts=named, fitted_to=score_fingerprint(base, name), is_stale=False
    )
    return base.with_each(Output, lambda each: output if each.name == name else each)


def calibrate(base: RuleBase, name: str, cases: Cases, scale: float | None = None) -> RuleBase:
    """With a calibration for this output, fitted to the cases with a true class that no decisive rule settles."""
    cases = cases.take(cases.labelled(name))
    conditional = [each.name for each in base.inputs.values() if each.only_if]
    answers = Program(only_about(base, needed_by(base, [name, *conditional]))).run(cases)[name]
    cases = cases.take(is_open := find_open_cases(answers))
    scores, labels, weights = answers.scores[:, is_open], cases.labels[name].astype(np.intp), effective_weights(cases)
    scale = scale or round_scale(fit_calibration(scores, labels, weights)[0])
    return with_calibration(base, name, scale, fit_calibration(scores, labels, weights, scale)[1])


def recalibrate(base: RuleBase, cases: Cases) -> RuleBase:
    """With each `CALIBRATION` fitted again. An output that has none gets none, since that would change its `NEEDS`."""
    for name in sorted(base.outputs, key=lambda name: len(needed_by(base, [name]))):  # Those that others test first.
        if base.outputs[name].calibration is not None and cases.labelled(name).any():
            base = calibrate(base, name, cases)
    return base
