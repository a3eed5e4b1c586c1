"""Fuzzy k nearest neighbours: Keller, Gray and Givens (1985), and the per-feature form of Khandelwal et al. (2023)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hes.arrays import Flags, Floats, Ints
from hes.engine.cases import Cases
from hes.errors import check_count
from hes.language.tree import RuleBase
from hes.learners.checks import check_choice, check_number, check_two_classes, labelled_cases, sole_output
from hes.learners.nearest import NeighbourSearch
from hes.learners.space import TIE, Space, blocks, extent, scaled, with_winners


@dataclass(frozen=True)
class NeighbourSettings:
    n_neighbors: int = 5
    m: float = 1.1  # The fuzzifier: the nearer to 1, the more the nearest neighbour counts.
    variant: str = "per_feature"
    scale: bool = True  # Whether each number's training range counts as 1.
    soft_labels: int | None = None  # How many of a training case's own neighbours share in its label.

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_number("m", self.m, above=1)
        check_choice("variant", self.variant, ("per_feature", "keller"))
        check_choice("scale", self.scale, (True, False))
        if self.soft_labels is not None:
            check_count("soft_labels", self.soft_labels)


class _Neighbourhoods(NamedTuple):
    """Some cases with their neighbours. In what is summed, cases come last, as sums over a short last axis are slow."""

    points: Floats  # Cases × inputs.
    rows: Ints  # Cases × neighbours.
    distances: Floats  # Neighbours × cases.
    labels: Floats  # Classes × neighbours × cases.


class FuzzyNeighbours:
    """Keeps the labelled cases of a base with one output, and answers others by the nearest of them."""

    def __init__(self, base: RuleBase, cases: Cases, settings: NeighbourSettings | None = None) -> None:
        self.settings = settings or NeighbourSettings()
        output = sole_output(base)
        cases, labels = labelled_cases(output, cases)
        check_two_classes(output, labels)
        self.space = Space(base, cases)
        points = self.space.points(cases)
        low, high = np.nan_to_num(extent(points))
        spans, categories = high - low, list(self.space.categories)
        low[categories], spans[categories] = 0, np.minimum(spans[categories], 1)  # Their codes stay as they are.
        self._origin = low
        self._unit = np.where(spans > 0, spans, 1) if self.settings.scale else np.ones(len(low))
        self._least_difference = TIE * spans / self._unit  # 0 marks a constant input.
        stored = scaled(points, self._origin, self._unit)
        self._search = NeighbourSearch(stored, self.space.categories, self.settings.n_neighbors)
        self._labels = np.eye(len(output.values))[labels]  # Cases × classes.
        self._shares = self._labels.mean(axis=0)
        if self.settings.soft_labels is not None:
            self._labels = self._softened(self.settings.soft_labels)

    @property
    def size(self) -> int:
        """The number of cases kept."""
        return len(self._labels)

    def predict(self, cases: Cases) -> Ints:
        """The position of each case's class among the output's."""
        return np.asarray(self.scores(cases).argmax(axis=1))

    def scores(self, cases: Cases) -> Floats:
        """Cases × classes, each row summing to 1. A case with no neighbour gets the classes' shares in training."""
        scores = np.empty((len(cases), len(self._shares)))
        for part, around in self._neighbourhoods(cases):
            keller = self._keller(around)
            if self.settings.variant == "keller":
                scores[part] = with_winners(keller.T, _first_best(keller))
            else:
                scores[part] = self._per_feature(around, keller)
        return scores

    def feature_memberships(self, cases: Cases) -> Floats:
        """Cases × inputs × classes: how each input divides its vote. An input that had no say has a row of NaN."""
        memberships = np.empty((len(self._shares), len(self._unit), len(cases)))
        for part, around in self._neighbourhoods(cases):
            logs, spoke = self._log_votes(around)
            with np.errstate(divide="ignore", invalid="ignore"):
                memberships[..., part] = np.where(spoke, np.exp(logs - _log_sum(logs)), np.nan)
        return memberships.T

    def nearest(self, cases: Cases) -> tuple[Ints, Floats]:
        """Each case's neighbours among the labelled cases, and their distances. -1 and infinity where it has none."""
        return self._search.nearest(self._points(cases))

    @property
    def _power(self) -> float:
        return 2 / (self.settings.m - 1)

    def _points(self, cases: Cases) -> Floats:
        return scaled(self.space.points(cases), self._origin, self._unit)

    def _neighbourhoods(self, cases: Cases) -> Iterator[tuple[slice, _Neighbourhoods]]:
        """The search is quickest on long stretches of cases, and the scoring on blocks that fit the cache."""
        count = self._search.count
        for stretch in blocks(len(cases), max(count, len(self._unit)), 2**21):
            points = self._points(cases.take(stretch))
            rows, distances = self._search.nearest(points)
            for part in blocks(len(points), count * max(points.shape[1], len(self._shares)), 2**16):
                start = stretch.start + part.start
                labels = self._labels.take(rows[part].T, axis=0).transpose(2, 0, 1).copy()
                around = _Neighbourhoods(points[part], rows[part], distances[part].T.copy(), labels)
                yield slice(start, start + len(around.points)), around

    def _keller(self, around: _Neighbourhoods) -> Floats:
        """Classes × cases."""
        nearest: Floats = around.distances.min(axis=0)
        with np.errstate(invalid="ignore"):
            weights = np.where(around.distances == nearest, 1, (nearest / around.distances) ** self._power)
        scores: Floats = (weights * around.labels).sum(axis=1) / weights.sum(axis=0)
        return np.where(np.isfinite(nearest), scores, self._shares[:, None])

    def _per_feature(self, around: _Neighbourhoods, keller: Floats) -> Floats:
        """Cases × classes. Keller's scores settle a tie, and stand in where no input had a say."""
        logs, spoke = self._log_votes(around)
        totals = np.where(spoke, logs, 0).sum(axis=1)
        winners = _first_best(np.where(totals >= totals.max(axis=0) - TIE, keller, -1))
        scores = np.where(spoke.any(axis=0), softmax(totals, axis=0), keller)
        return with_winners(scores.T, winners)

    def _log_votes(self, around: _Neighbourhoods) -> tuple[Floats, Flags]:
        """Classes × inputs × cases: the logarithm of the weight that each input gives to each class's neighbours.

        And inputs × cases: whether the input has a say.
        """
        found = np.isfinite(around.distances)
        differences = self._search.differences(around.points, around.rows).transpose(1, 2, 0).copy()
        np.maximum(differences, self._least_difference[:, None], out=differences)
        labels = around.labels * found
        present = np.asarray(labels.any(axis=1))
        logs = np.full((len(labels), *differences.shape[1:]), -np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_weights = np.where(differences > 0, -self._power * np.log(differences), -np.inf)
            for label, which in enumerate(map(np.flatnonzero, present)):
                shares = labels[label].take(which, axis=1)[:, None]
                logs[label][:, which] = _log_sum(log_weights.take(which, axis=2) + np.log(shares))
        each_class_known = (np.isfinite(logs) | ~present[:, None]).all(axis=0)
        return logs, each_class_known & (self._least_difference > 0)[:, None] & found[0]

    def _softened(self, count: int) -> Floats:
        """0.51 for a case's own class, and 0.49 shared out as the classes of its nearest other cases are."""
        stored = self._search.stored
        rows, _ = NeighbourSearch(stored, self.space.categories, count + 1).nearest(stored)
        others = (rows != np.arange(len(rows))[:, None]) & (rows >= 0)
        others &= others.cumsum(axis=1) <= count
        votes = sum(self._labels[rows[:, rank]] * others[:, [rank]] for rank in range(rows.shape[1]))
        counts = others.sum(axis=1, keepdims=True)
        return np.where(counts > 0, 0.51 * self._labels + 0.49 * votes / np.maximum(counts, 1), self._labels)


def _first_best(scores: Floats) -> Ints:
    """From classes × cases: each case's first class among those that tie for the highest score."""
    best: Ints = (scores >= scores.max(axis=0) * (1 - TIE)).argmax(axis=0)
    return best


def _log_sum(logs: Floats) -> Floats:
    """Log-sum-exp over the first axis. SciPy's takes several times as long on arrays of this shape."""
    top = logs.max(axis=0)
    # Terms below the floor add nothing to the largest, and `exp` is slow where it underflows.
    total: Floats = top + np.log(np.exp(np.fmax(logs - top, -100)).sum(axis=0))
    return total
