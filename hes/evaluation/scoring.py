"""Scoring answers against the true outcomes. Every measure that hes reports or prunes by is defined here.

`Truth` holds the outcomes and what each case counts for, and `ScoredAnswers` sets a base's answers beside them.
The plain functions work on arrays, and so also serve for answers that were pooled over folds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import FAR_BELOW, NO_CLASS, TOLERANCE, Answers
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.source import fold
from hes.language.tree import Kind, Output, RuleBase, Value

DECIMALS = 9  # Numbers that agree to so many differ only by the order of a sum.
_Z = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations.
_NOTICEABLE = 0.01  # As a share of the spread of the true outcomes.
_BANDS = 10  # Of probability, in which stated and observed rates are compared.
_LEAST_PROBABILITY = 1e-15  # A true class that was ruled out would make the log loss infinite.


def share(part: float, whole: float) -> float | None:
    """None where there is nothing to take a share of."""
    return float(part / whole) if whole else None


class Accuracy(NamedTuple):
    right: int
    total: int
    interval: tuple[float, float] | None

    @property
    def share(self) -> float | None:
        return share(self.right, self.total)


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    """The 95% interval for a share, which stays sensible for few cases. With none it is all of 0 to 1."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    spread = right * (total - right) / total if total else 0.0
    reach = _Z * sqrt(spread + _Z**2 / 4) / (total + _Z**2)
    return 0.0 if right == 0 else centre - reach, 1.0 if right == total else centre + reach


def accuracy_interval(is_right: Flags, groups: Ints | None) -> tuple[float, float]:
    """The 95% interval for the share right. Cases of one group tend to fare alike, so they count as fewer."""
    if groups is None:
        return wilson_interval(int(is_right.sum()), len(is_right))
    positions, accuracy = np.unique(groups, return_inverse=True)[1], float(is_right.mean())
    sizes, surpluses = np.bincount(positions), np.bincount(positions, is_right - accuracy)
    if 0 < accuracy < 1:
        cases_for_one = max(float(surpluses @ surpluses) / (len(is_right) * accuracy * (1 - accuracy)), 1)
    else:  # Nothing shows how alike they fare, so a group counts as one case.
        cases_for_one = float(sizes @ sizes) / len(is_right)
    effective = len(is_right) / cases_for_one
    return wilson_interval(accuracy * effective, effective)


@dataclass(frozen=True)
class Band:
    low: float
    high: float
    cases: int
    stated: float  # The mean probability of the rules' answer.
    observed: float  # How often that answer was right.


@dataclass(frozen=True)
class Calibration:
    error: float  # The mean gap between stated and observed, over the cases.
    brier: float
    log_loss: float
    bands: Sequence[Band]


class Errors(NamedTuple):
    """In the output's unit, over the cases that have both an estimate and a true outcome."""

    estimated: int
    unanswered: int  # Cases with a true outcome and no estimate.
    mae: float | None = None
    rmse: float | None = None
    largest_error: float | None = None
    bias: float | None = None  # Above 0 where the estimates run high.


def measure_errors(estimates: Floats, truth: Floats) -> Errors:
    labelled = ~np.isnan(truth)
    gaps = (estimates - truth)[labelled & ~np.isnan(estimates)]
    counts = len(gaps), int(labelled.sum()) - len(gaps)
    if not len(gaps):
        return Errors(*counts)
    largest = float(np.abs(gaps).max())
    scaled = gaps / (largest or 1.0)  # So that no square overflows.
    mae, rmse, bias = (largest * float(x) for x in (np.abs(scaled).mean(), np.sqrt((scaled**2).mean()), scaled.mean()))
    return Errors(*counts, mae, rmse, largest, bias)


def root_mean_square(errors: Floats) -> float:
    return float(np.hypot.reduce(errors) / np.sqrt(len(errors)))


def rmse_interval(errors: Floats, groups: Floats) -> tuple[float, float]:
    """95%, by Student's t on the logarithm of the mean square. Cases of one group count as one draw."""
    from scipy.special import stdtrit

    if not (error := root_mean_square(errors)):
        return 0.0, 0.0
    excess = np.bincount(np.unique(groups, return_inverse=True)[1], (errors / error) ** 2 - 1)
    standard_error = np.std(excess, ddof=1) * np.sqrt(len(excess)) / len(errors)
    factor = float(np.exp(stdtrit(len(excess) - 1, 0.975) * standard_error / 2))
    return error / factor, error * factor


def noticeable_change(output: Output, truth: Floats) -> float:
    """The least change in a case's error that counts as fixing or breaking it."""
    known = truth[~np.isnan(truth)]
    spread = float(np.ptp(known)) if len(known) else 0.0
    return _NOTICEABLE * (spread or float(np.ptp(output.extent or 0.0))) or TOLERANCE


def estimate_gains(before: Floats, after: Floats, truth: Floats, noticeable: float) -> Floats:
    """1 where the estimate comes noticeably closer or is new, -1 where it moves away or is lost, and otherwise 0."""
    was, now = (np.where(np.isnan(each), np.inf, np.abs(each - truth)) for each in (before, after))
    return np.where(np.isnan(truth), 0.0, (now + noticeable < was).astype(float) - (was + noticeable < now))


class Truth:
    """The true outcomes of one output. All but `values` and `known` is for an output with classes."""

    def __init__(self, output: Output, cases: Cases) -> None:
        self.output, self.groups = output, cases.groups
        self.values = cases.outcomes(output.name)  # NaN where the cases do not say.
        self.known: Flags = ~np.isnan(self.values)

    @cached_property
    def classes(self) -> Ints:
        """The position of each case's class, or -1."""
        return np.nan_to_num(self.values, nan=-1).astype(np.intp)

    @cached_property
    def costs(self) -> Floats:
        """What missing each case costs: the `COST` of its class, or nothing where that is not known."""
        return np.array([*map(self.output.cost, self.output.values), 0.0])[self.classes]

    @cached_property
    def one_hot(self) -> Flags:
        """Shaped (class, case)."""
        return np.asarray(np.arange(len(self.output.values))[:, None] == self.classes)

    def measure_accuracy(self, answer: Ints, among: Flags | bool = True) -> Accuracy:
        among = self.known & among
        is_right, groups = (answer == self.values)[among], None if self.groups is None else self.groups[among]
        interval = accuracy_interval(is_right, groups) if among.any() else None
        return Accuracy(int(is_right.sum()), len(is_right), interval)


def labelled_class_outputs(base: RuleBase, cases: Cases) -> list[Output]:
    """The outputs with classes for which some case has a true outcome."""
    return [each for each in base.outputs.values() if each.kind == "category" and cases.labelled(each.name).any()]


class ScoredAnswers:
    """One output's answers beside the true outcomes. The rules' answer is scored whatever the verdict."""

    def __init__(self, answers: Answers, cases: Cases) -> None:
        self.answers, self.truth = answers, Truth(answers.output, cases)
        self.labelled = int(self.truth.known.sum())
        self.is_right: Flags = answers.answer == self.truth.values

    @property
    def accuracy(self) -> float | None:
        return 1 - float((~self.is_right[self.truth.known]).mean()) if self.labelled else None

    @property
    def estimate_errors(self) -> Errors | None:
        """Only for a numeric output with true outcomes."""
        return None

    def count_confusion(self) -> Ints:
        """A row for each true class, a column for each answer, and a last one for none."""
        count, answer = len(self.answers.output.values), self.answers.answer
        cells = self.truth.classes * (count + 1) + np.where(answer == NO_CLASS, count, answer)
        return np.bincount(cells[self.truth.known], minlength=count * (count + 1)).reshape(count, count + 1)

    def measure_calibration(self) -> Calibration | None:
        """How true the probabilities are. None without probabilities, or without outcomes."""
        if not self.labelled or (probabilities := self.answers.probabilities()) is None:
            return None
        known = self.truth.known
        probabilities, right = probabilities[:, known], self.is_right[known]
        stated, of_truth = probabilities.max(axis=0), probabilities[self.truth.classes[known], np.arange(len(right))]
        band_of = np.minimum(np.round(stated * _BANDS, DECIMALS).astype(np.intp), _BANDS - 1)
        bands = [
            Band(at / _BANDS, (at + 1) / _BANDS, int(own.sum()), float(stated[own].mean()), float(right[own].mean()))
            for at in range(_BANDS)
            if (own := band_of == at).any()
        ]
        return Calibration(
            error=sum(band.cases * abs(band.stated - band.observed) for band in bands) / len(right),
            brier=float(((probabilities**2).sum(axis=0) - 2 * of_truth + 1).mean()),
            log_loss=float(-np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).mean()),
            bands=bands,
        )

    def gains_since(self, earlier: "ScoredAnswers") -> Floats:
        """1 for each case that is fixed, -1 for each that is broken, and otherwise 0."""
        return np.where(self.truth.known & earlier.truth.known, self.is_right.astype(float) - earlier.is_right, 0.0)

    def answer_in(self, case: int) -> Value:
        return self._decode(self.answers.answer[case])

    def truth_in(self, case: int) -> Value:
        return self._decode(self.truth.values[case]) if self.truth.known[case] else None

    def answers_otherwise(self, other: "ScoredAnswers") -> Flags:
        theirs = {fold(value): position for position, value in enumerate(other.answers.output.values)}
        positions = [theirs.get(fold(value), len(theirs)) for value in self.answers.output.values]
        as_theirs = np.array([*positions, NO_CLASS])  # `NO_CLASS` is -1, and so finds itself.
        return np.asarray(as_theirs[self.answers.answer] != other.answers.answer)

    def scores_otherwise(self, other: "ScoredAnswers") -> Flags:
        ours, theirs = self._scores_by_class(), other._scores_by_class()
        moved = self.answers.verdict != other.answers.verdict
        for value in ours.keys() | theirs.keys():
            moved |= np.abs(ours.get(value, 0.0) - theirs.get(value, 0.0)) > TOLERANCE
        return np.asarray(moved)

    def _scores_by_class(self) -> dict[str, Floats]:
        answers = self.answers
        scores = answers.scores if answers.ruled_out is None else np.where(answers.ruled_out, FAR_BELOW, answers.scores)
        return dict(zip(map(fold, answers.output.values), scores, strict=True))

    def _decode(self, code: float) -> Value:
        return None if code == NO_CLASS else self.answers.output.values[int(code)]


class ScoredEstimates(ScoredAnswers):
    """For a numeric output, a case is fixed where its error falls noticeably, and broken where it rises."""

    @property
    def estimate_errors(self) -> Errors | None:
        return measure_errors(self.answers.scores[0], self.truth.values) if self.labelled else None

    def gains_since(self, earlier: ScoredAnswers) -> Floats:
        noticeable = noticeable_change(self.answers.output, self.truth.values)
        return estimate_gains(earlier.answers.scores[0], self.answers.scores[0], self.truth.values, noticeable)

    @property
    def accuracy(self) -> None:
        return None

    def answer_in(self, case: int) -> Value:
        return self._decode(self.answers.scores[0, case])

    def answers_otherwise(self, other: ScoredAnswers) -> Flags:
        ours, theirs = self.answers.scores[0], other.answers.scores[0]
        return np.asarray(~np.isclose(ours, theirs, TOLERANCE, TOLERANCE, equal_nan=True))

    def _scores_by_class(self) -> dict[str, Floats]:
        return {}

    def _decode(self, code: float) -> Value:
        return None if np.isnan(code) else float(code)


ScoredOutputs = Mapping[tuple[str, Kind], ScoredAnswers]  # By the output's name, folded, and its kind.


def score_outputs(base: RuleBase, cases: Cases) -> ScoredOutputs:
    results = {}
    for name, answers in Program(base).run(cases).items():
        kind = answers.output.kind
        results[fold(name), kind] = (ScoredEstimates if kind == "number" else ScoredAnswers)(answers, cases)
    return results
