"""Scoring answers against the true outcomes, case by case. `measures` sums up an output with classes.

`Truth` holds the outcomes and what each case counts for, and `ScoredAnswers` sets a base's answers beside them.
The plain functions work on arrays, and so also serve for answers that were pooled over folds.
"""

from collections.abc import Mapping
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


def share(part: float, whole: float) -> float | None:
    """None where there is nothing to take a share of."""
    return float(part / whole) if whole else None


class Accuracy(NamedTuple):
    right: int
    total: int
    share: float | None  # By weight.
    interval: tuple[float, float] | None


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    """The 95% interval for a share, which stays sensible for few cases. With none it is all of 0 to 1."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    spread = right * (total - right) / total if total else 0.0
    reach = _Z * sqrt(spread + _Z**2 / 4) / (total + _Z**2)
    return 0.0 if right == 0 else centre - reach, 1.0 if right == total else centre + reach


def count_effective(weights: Floats, groups: Ints | None = None) -> float:
    """Kish's effective sample size: so many cases of equal weight would tell as much. A group counts as one case."""
    sums = weights if groups is None else np.bincount(groups, weights)
    return float(sums.sum() ** 2 / (sums @ sums))


def sum_variance(parts: Floats, groups: Ints) -> float:
    """The variance of a sum of parts that are centred on 0, where only those of one group depend on each other."""
    sums = np.bincount(groups, parts)
    return float(sums @ sums)


def share_interval(holds: Flags, weights: Floats, groups: Ints) -> tuple[float, float]:
    """The 95% interval for a share. Cases count as fewer where weights are uneven, or a group fares alike."""
    found = float(np.average(holds, weights=weights))
    if holds.all() or not holds.any():  # Nothing shows how alike they fare, so a group counts as one case.
        found, effective = float(holds[0]), count_effective(weights, groups)
    else:
        variance = sum_variance(weights * (holds - found) / weights.sum(), groups)
        effective = min(found * (1 - found) / (variance or 1e-300), count_effective(weights))
    return wilson_interval(found * effective, effective)


@dataclass(frozen=True)
class Band:
    """The cases whose stated probability lies in one range."""

    low: float
    high: float
    cases: int
    stated: float  # Their mean probability.
    observed: float  # How often what it was stated for came true.


class Errors(NamedTuple):
    """In the output's unit, over the cases that have both an estimate and a true outcome."""

    estimated: int
    unanswered: int  # Cases with a true outcome and no estimate.
    mae: float | None = None
    rmse: float | None = None
    largest_error: float | None = None
    bias: float | None = None  # Above 0 where the estimates run high.


def measure_errors(estimates: Floats, truth: Floats, weights: Floats | None = None) -> Errors:
    labelled = ~np.isnan(truth)
    scored = labelled & ~np.isnan(estimates)
    gaps, weights = (estimates - truth)[scored], None if weights is None else weights[scored]
    counts = len(gaps), int(labelled.sum()) - len(gaps)
    if not len(gaps):
        return Errors(*counts)
    largest = float(np.abs(gaps).max())
    scaled = gaps / (largest or 1.0)  # So that no square overflows.
    mae, square, bias = (float(np.average(each, weights=weights)) for each in (np.abs(scaled), scaled**2, scaled))
    return Errors(*counts, largest * mae, largest * sqrt(square), largest, largest * bias)


def root_mean_square(errors: Floats, weights: Floats | None = None) -> float:
    return measure_errors(errors, np.zeros(len(errors)), weights).rmse or 0.0


def rmse_interval(errors: Floats, weights: Floats, groups: Ints) -> tuple[float, float]:
    """95%, by Student's t on the logarithm of the mean square. Cases of one group count as one draw."""
    from scipy.special import stdtrit

    if not (error := root_mean_square(errors, weights)):
        return 0.0, 0.0
    excess = np.bincount(np.unique(groups, return_inverse=True)[1], weights * ((errors / error) ** 2 - 1))
    standard_error = np.std(excess, ddof=1) * np.sqrt(len(excess)) / weights.sum()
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
        self.output, self.weights = output, cases.relative_weights()
        self.values = cases.outcomes(output.name)  # NaN where the cases do not say.
        self.known: Flags = ~np.isnan(self.values)

    @cached_property
    def classes(self) -> Ints:
        """The position of each case's class, or -1."""
        return np.nan_to_num(self.values, nan=-1).astype(np.intp)

    @cached_property
    def costs(self) -> Floats:
        """What missing each case costs: its weight times the `COST` of its class, or nothing where that is unknown."""
        return np.asarray(np.array([*map(self.output.cost, self.output.values), 0.0])[self.classes] * self.weights)

    @cached_property
    def one_hot(self) -> Flags:
        """Shaped (class, case)."""
        return np.asarray(np.arange(len(self.output.values))[:, None] == self.classes)

    def count_classes(self, among: Flags | bool = True) -> Floats:
        """The weight of each true class."""
        among = self.known & among
        return np.bincount(self.classes[among], self.weights[among], len(self.output.values)).astype(float)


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
        return share(self.truth.count_classes(self.is_right).sum(), self.truth.count_classes().sum())

    @property
    def estimate_errors(self) -> Errors | None:
        """Only for a numeric output with true outcomes."""
        return None

    def count_confusion(self) -> Ints:
        """A row for each true class, a column for each answer, and a last one for none."""
        count, answer = len(self.answers.output.values), self.answers.answer
        cells = self.truth.classes * (count + 1) + np.where(answer == NO_CLASS, count, answer)
        return np.bincount(cells[self.truth.known], minlength=count * (count + 1)).reshape(count, count + 1)

    def measure_found(self) -> dict[str, float]:
        """The share that is found of each class that occurs."""
        found, totals = self.truth.count_classes(self.is_right), self.truth.count_classes()
        return {value: float(found[at] / totals[at]) for at, value in enumerate(self.truth.output.values) if totals[at]}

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

    def scores_for(self, output: Output) -> Floats:
        """The scores in the order of another version's classes. One that this version lacks scores nothing."""
        own = dict(zip(map(fold, self.answers.output.values), self.answers.scores, strict=True))
        return np.array([own.get(fold(value), np.zeros(len(self.is_right))) for value in output.values])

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
        return measure_errors(self.answers.scores[0], self.truth.values, self.truth.weights) if self.labelled else None

    def gains_since(self, earlier: ScoredAnswers) -> Floats:
        noticeable = noticeable_change(self.answers.output, self.truth.values)
        return estimate_gains(earlier.answers.scores[0], self.answers.scores[0], self.truth.values, noticeable)

    @property
    def accuracy(self) -> None:
        return None

    def measure_found(self) -> dict[str, float]:
        return {}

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
    """By the rules alone."""
    return score_answers(Program(base).run(cases), cases)


def score_answers(by_output: Mapping[str, Answers], cases: Cases) -> ScoredOutputs:
    results = {}
    for name, answers in by_output.items():
        kind = answers.output.kind
        results[fold(name), kind] = (ScoredEstimates if kind == "number" else ScoredAnswers)(answers, cases)
    return results
