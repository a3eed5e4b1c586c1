"""What an analyst measures of an output with classes: for `evaluate`, the estimate of a fit, and `compare` alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import Answers, softmax
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.evaluation.likelihood import Likelihood
from hes.evaluation.scoring import (
    DECIMALS,
    Band,
    ScoredAnswers,
    Truth,
    count_effective,
    share,
    share_interval,
    sum_variance,
    wilson_interval,
)
from hes.fitting.calibration import fit_calibration
from hes.language.tree import Output

_LEAST_PROBABILITY = 1e-15  # Keeps the log loss finite.
_BANDS, _CASES_PER_BAND = 10, 25
_SURE = 0.001  # Probabilities nearer than this to 0 or 1 share a band, unless the class is about as rare.
_MOST_PAIRS = 6  # However sure an AUC looks, each case of the smaller side counts for at most so many comparisons.


class Outcomes(NamedTuple):
    """Of cases that all have a true class."""

    classes: Ints
    weights: Floats
    groups: Ints  # Cases with the same number tend to fare alike.

    @classmethod
    def of(cls, cases: Cases, output: str, groups: Ints, rows: Ints) -> Self:
        """Those of some rows. Every part of a table must weigh its cases on the same scale."""
        return cls(cases.labels[output][rows].astype(np.intp), cases.relative_weights()[rows], groups[rows])


@dataclass(frozen=True, eq=False)
class Predictions:
    """What one model says of some cases. Tables are shaped (class, case)."""

    answer: Ints
    ranks: Floats  # Higher where the class is likelier.
    probabilities: Floats | None = None

    @classmethod
    def of(cls, answer: Ints, scores: Floats, probabilities: Floats | None = None) -> Self:
        """A class is ranked by its odds or, without probabilities, by its lead over the best other class."""
        if probabilities is None:
            second, best = np.sort(np.vstack([scores.min(axis=0), scores]), axis=0)[-2:]
            return cls(answer, (scores - np.where(scores == best, second, best)).round(DECIMALS))
        # One less the highest probability would lose the digits that tell sure cases apart.
        is_best = np.arange(len(scores))[:, None] == probabilities.argmax(axis=0)
        others = np.where(is_best, (probabilities * ~is_best).sum(axis=0), 1 - probabilities)
        odds = np.log(np.maximum(probabilities, 1e-300)) - np.log(np.maximum(others, 1e-300))
        return cls(answer, odds.round(DECIMALS), probabilities)

    @classmethod
    def by_rules(cls, answers: Answers) -> Self:
        return cls.of(answers.answer, answers.scores, answers.probabilities())

    @classmethod
    def by_network(cls, answers: Answers) -> Self | None:
        if answers.network is None or answers.network_scores is None:
            return None
        return cls.of(answers.network, answers.network_scores, answers.network_probabilities)

    def take(self, rows: Ints) -> Self:
        probabilities = None if self.probabilities is None else self.probabilities[:, rows]
        return replace(self, answer=self.answer[rows], ranks=self.ranks[:, rows], probabilities=probabilities)


def predict_by_rules(answers: Answers, program: Program, training: Cases, *, refit: bool = False) -> Predictions:
    """Rules that state no probabilities, or with `refit` any, get those of a calibration on the training cases."""
    predictions, name = Predictions.by_rules(answers), answers.output.name
    if (predictions.probabilities is not None and not refit) or not training.labelled(name).any():
        return predictions
    training = training.take(training.labelled(name))
    scores, labels = program.run(training)[name].scores, training.labels[name].astype(np.intp)
    return _calibrated(predictions, answers.scores, fit_calibration(scores, labels, training.relative_weights()))


def _calibrated(predictions: Predictions, scores: Floats, calibration: tuple[float, Floats]) -> Predictions:
    scale, shifts = calibration
    return replace(predictions, probabilities=softmax(scale * scores + shifts[:, None]))


def predict_commonest(training: Cases, output: Output, count: int) -> Predictions:
    """With no rules: the commonest class, and each class's share as its probability."""
    totals = Truth(output, training).count_classes()
    shares = (totals + 0.5 / len(totals)) / (totals.sum() + 0.5)  # A class that training lacks is not impossible.
    probabilities = np.repeat(shares[:, None], count, axis=1)
    return Predictions(np.full(count, totals.argmax()), np.zeros_like(probabilities), probabilities)


@dataclass(frozen=True)
class ClassMeasures:
    """Shares go by the cases' weights. A figure is None where no case, or no probability, gives it a meaning."""

    cases: int  # That truly are of this class,
    missed: int  # and get another answer.
    share: float  # Of all cases, those that are of this class,
    answered: float  # and those that get it as their answer.
    found: float | None  # Recall.
    precision: float | None
    false_alarm_rate: float | None  # Of the other cases, the share that gets this answer.
    auc: float | None  # Against all other classes.
    stated: float | None  # Its mean probability,
    stated_over_true: float | None  # and that over its share.
    bands: Sequence[Band]


@dataclass(frozen=True)
class Measures:
    cases: int
    effective_cases: float  # So many independent cases of equal weight would tell as much.
    accuracy: float
    interval: tuple[float, float]
    auc: float | None  # The mean over the classes.
    auc_interval: tuple[float, float] | None
    log_loss: float | None
    base_log_loss: float  # Of stating each class's share in every case.
    classes: Mapping[str, ClassMeasures]

    @property
    def mean_found(self) -> float:
        """Over the classes that occur: the balanced accuracy."""
        return float(np.mean([each.found for each in self.classes.values() if each.found is not None]))

    @property
    def sought(self) -> list[str]:
        """The classes that occur, but for the commonest."""
        commonest = max(self.classes, key=lambda value: self.classes[value].share)
        return [value for value, each in self.classes.items() if each.cases and value != commonest]


def measure(values: Sequence[str], folds: Sequence[tuple[Outcomes, Predictions]]) -> Measures:
    """The folds are pooled, but for AUC: each model has a scale of its own, so that is a mean over the folds."""
    folds = [fold for fold in folds if len(fold[0].classes)]
    truth, weights, groups = map(np.concatenate, zip(*(outcomes for outcomes, _ in folds), strict=True))
    answer = np.concatenate([each.answer for _, each in folds])
    stated = [each.probabilities for _, each in folds if each.probabilities is not None]
    probabilities = np.hstack(stated) if len(stated) == len(folds) else None
    areas, auc, auc_interval = _measure_auc(folds, Outcomes(truth, weights, groups))
    classes = {
        value: _measure_class(truth == at, answer == at, weights, areas.get(at), each)
        for at, value in enumerate(values)
        for each in [None if probabilities is None else probabilities[at]]
    }
    return Measures(
        cases=len(truth),
        effective_cases=count_effective(weights, groups),
        accuracy=float(np.average(answer == truth, weights=weights)),
        interval=share_interval(answer == truth, weights, groups),
        auc=auc,
        auc_interval=auc_interval,
        log_loss=None if probabilities is None else _measure_log_loss(probabilities, truth, weights),
        base_log_loss=float(sum(each.share * np.log(1 / each.share) for each in classes.values() if each.share)),
        classes=classes,
    )


def measure_versions(versions: Sequence[ScoredAnswers]) -> list[Measures]:
    """Of several versions of one output. Unless all state probabilities, each is calibrated on these cases."""
    found, own = [], [Predictions.by_rules(each.answers) for each in versions]
    for scored, predictions in zip(versions, own, strict=True):
        truth, rows = scored.truth, np.flatnonzero(scored.truth.known)
        outcomes, predictions = Outcomes(truth.classes[rows], truth.weights[rows], rows), predictions.take(rows)
        if any(each.probabilities is None for each in own):
            scores, likelihood = scored.answers.scores, Likelihood(truth)
            predictions = _calibrated(predictions, scores[:, rows], likelihood.calibrate(scores[:, likelihood.rows]))
        found.append(measure(truth.output.values, [(outcomes, predictions)]))
    return found


def _measure_log_loss(probabilities: Floats, truth: Ints, weights: Floats) -> float:
    of_truth = np.maximum(probabilities[truth, np.arange(len(truth))], _LEAST_PROBABILITY)
    return float(np.average(-np.log(of_truth), weights=weights))


def _measure_class(
    is_true: Flags, is_answer: Flags, weights: Floats, auc: float | None, probabilities: Floats | None
) -> ClassMeasures:
    total, own, answered, found = (weights[each].sum() for each in (..., is_true, is_answer, is_true & is_answer))
    stated = None if probabilities is None else float(weights @ probabilities / total)
    return ClassMeasures(
        cases=int(is_true.sum()),
        missed=int((is_true & ~is_answer).sum()),
        share=float(own / total),
        answered=float(answered / total),
        found=share(found, own),
        precision=share(found, answered),
        false_alarm_rate=share(weights[is_answer & ~is_true].sum(), weights[~is_true].sum()),
        auc=auc,
        stated=stated,
        stated_over_true=None if stated is None else share(stated, own / total),
        bands=[] if probabilities is None else sum_up_bands(_band(probabilities), probabilities, is_true, weights),
    )


def _band(probabilities: Floats) -> Ints:
    """Each case's band. Equal probabilities share one.

    Bands of equally many cases would put nearly all of a rare class into one. So half of a case's width goes by how
    uncertain it is.
    """
    mean = probabilities.mean()
    told_apart = probabilities.clip(min(mean / 20, _SURE), 1 - min((1 - mean) / 20, _SURE)).round(DECIMALS)
    levels, positions, counts = np.unique(told_apart, return_inverse=True, return_counts=True)
    doubts = counts * levels * (1 - levels)
    widths = counts / counts.sum() + doubts / (doubts.sum() or 1)
    middles = (np.cumsum(widths) - widths / 2) / widths.sum()
    count = min(max(len(probabilities) // _CASES_PER_BAND, 2), _BANDS)
    return np.asarray(middles * count, dtype=np.intp)[positions]


def sum_up_bands(band_of: Ints, stated: Floats, came_true: Flags, weights: Floats) -> list[Band]:
    bands = []
    for rows in (np.flatnonzero(band_of == at) for at in np.flatnonzero(np.bincount(band_of))):
        own, means = stated[rows], (np.average(each[rows], weights=weights[rows]) for each in (stated, came_true))
        bands.append(Band(float(own.min()), float(own.max()), len(rows), *map(float, means)))
    return bands


def _measure_auc(
    folds: Sequence[tuple[Outcomes, Predictions]], pooled: Outcomes
) -> tuple[dict[int, float], float | None, tuple[float, float] | None]:
    """For each class that some fold can set against others; and their mean, with its interval by DeLong's method."""
    class_count, ends = len(folds[0][1].ranks), np.cumsum([len(outcomes.classes) for outcomes, _ in folds])
    areas, parts, pairs = {}, np.zeros(ends[-1]), 0.0
    for at in range(1 if class_count == 2 else class_count):  # Two classes have the same.
        found = {
            end: _rank(each.ranks[at], outcomes.classes == at, outcomes.weights)
            for (outcomes, each), end in zip(folds, ends, strict=True)
            if 0 < (outcomes.classes == at).sum() < len(outcomes.classes)
        }
        for end, (_, own) in found.items():
            parts[end - len(own) : end] += own / len(found)
        if found:
            areas[at] = float(np.mean([area for area, _ in found.values()]))
            sides = pooled.classes == at, pooled.classes != at
            pairs += min(count_effective(pooled.weights[side], pooled.groups[side]) for side in sides)
    if not areas:
        return {}, None, None
    mean, variance = float(np.mean(list(areas.values()))), sum_variance(parts / len(areas), pooled.groups)
    effective = min(mean * (1 - mean) / variance, _MOST_PAIRS * pairs) if variance > 1e-20 else pairs
    return areas | ({1: mean} if class_count == 2 else {}), mean, wilson_interval(mean * effective, effective)


def _rank(ranks: Floats, is_own: Flags, weights: Floats) -> tuple[float, Floats]:
    """How often a case of the class is ranked above another, with ties as halves; and each case's part in its error."""
    levels = np.unique(ranks, return_inverse=True)[1]
    shares = weights / np.where(is_own, weights[is_own].sum(), weights[~is_own].sum())
    ours, theirs = (np.bincount(levels, shares * side) for side in (is_own, ~is_own))
    beaten, beating = np.cumsum(theirs) - theirs / 2, 1 - np.cumsum(ours) + ours / 2
    area = min(round(float(ours @ beaten), 12), 1.0)
    return area, shares * (np.where(is_own, beaten[levels], beating[levels]) - area)
