"""How well scores fit the true classes, whatever the cut-off. So a rule counts even where it changes no answer."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.answers import TOLERANCE
from hes.evaluation.scoring import Truth, count_effective
from hes.fitting.calibration import case_losses, fit_calibration

_CELLS = 3_000_000  # Scores that are judged in about a second.
_LEAST_CASES, _MOST_CASES = 2000, 50_000
_CLEAR = 2.0  # Standard errors.
_SLIGHT = 0.5  # In log-likelihood over all the cases: what fitting one more number gains by chance.


class Gain(NamedTuple):
    """By how much the mean log loss falls. Below 0, it rises."""

    size: float = 0.0
    error: float = 0.0  # Its standard error.
    total: float = 0.0  # Over the effective number of cases, which makes it the logarithm of a likelihood ratio.

    @property
    def word(self) -> str:
        if abs(self.total) < _SLIGHT:
            return "same"
        return "clearly " * (abs(self.size) > _CLEAR * self.error) + ("better" if self.size > 0 else "worse")


class Likelihood:
    """Judges versions of one output's scores. Each gets the scale and shifts that suit it best, whatever its file says.

    In a large table, or with many `versions` to judge, a sample of the cases serves, in which rare classes stay whole.
    """

    def __init__(self, truth: Truth, versions: int = 1) -> None:
        least = _LEAST_CASES if versions * _LEAST_CASES < 3 * _CELLS else _LEAST_CASES // 4
        most = min(max(_CELLS // (max(versions, 1) * len(truth.output.values)), least), _MOST_CASES)
        self.rows, stand_for = sample_by_class(truth.classes, most)
        self.labels, weights = truth.classes[self.rows], truth.weights[self.rows] * stand_for
        self.cases = count_effective(truth.weights[truth.known])
        self._shares, self._class_count = weights / weights.sum(), len(truth.output.values)
        self._first: tuple[float, Floats] | None = None

    def calibrate(self, scores: Floats) -> tuple[float, Floats]:
        """The scale and shifts. `scores` are those of the sample's `rows`."""
        fitted = fit_calibration(scores, self.labels, self._shares * self.cases, start=self._first)
        self._first = self._first or fitted  # The versions are alike, so the first is a good start for the others.
        return fitted

    def measure_losses(self, scores: Floats) -> Floats:
        """For each case of the sample."""
        scale, shifts = self.calibrate(scores)
        return case_losses(scale * scores + shifts[:, None], self.labels)

    def average(self, losses: Floats) -> float:
        return float(self._shares @ losses)

    def average_by_class(self, losses: Floats) -> list[float]:
        """0 for a class with no cases."""
        sums, totals = (np.bincount(self.labels, self._shares * each, self._class_count) for each in (losses, 1))
        return list((sums / np.maximum(totals, 1e-300)).tolist())

    def compare(self, before: Floats, after: Floats) -> Gain:
        """From the losses of two versions."""
        if abs(size := self.average(before - after)) < 100 * TOLERANCE:
            return Gain()
        parts = self._shares * (before - after - size)
        return Gain(size, sqrt(parts @ parts), size * self.cases)


def sample_by_class(classes: Ints, most: int) -> tuple[Ints, Floats]:
    """About so many rows with a class, and how many each stands for. Only the largest classes are thinned."""
    rows = np.flatnonzero(classes >= 0)
    if len(rows) <= most:
        return rows, np.ones(len(rows))
    sizes = np.bincount(classes[rows])
    ordered = np.sort(sizes)
    limit = max(((most - np.cumsum(ordered) + ordered) / np.arange(len(sizes), 0, -1)).max(), 1)
    random, chosen = np.random.default_rng(0), []
    for at, size in enumerate(sizes.tolist()):
        chosen.append(random.choice(rows[classes[rows] == at], min(size, int(limit)), replace=False))
    rows = np.sort(np.concatenate(chosen))
    return rows, (sizes / np.maximum(np.minimum(sizes, int(limit)), 1))[classes[rows]]
