"""Fuzzy k nearest neighbours: Keller, Gray and Givens (1985), and the per-feature form of Khandelwal et al. (2023)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from hes.arrays import Flags, Floats, Ints
from hes.cases.cases import Cases
from hes.errors import check_count
from hes.language.tree import RuleBase
from hes.learners.checks import check_choice, check_number, check_two_classes, labelled_cases, sole_output
from hes.learners.neighbours.search import NeighbourSearch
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
        places = list(self.space.categories)
        low[places], high[places] = 0, np.minimum(high - low, 1)[places]
        self._origin = low
        self._unit = np.where(high > low, high - low, 1) if self.settings.scale else np.ones(len(low))
        self._least_difference = TIE * (high - low) / self._unit  # 0 marks a constant input.
        self._search = NeighbourSearch(self._points(cases), self.space.categories, self.settings.n_neighbors)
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
        for part, points, rows, distances in self._neighbourhoods(cases):
            scores[part] = keller = self._keller(rows, distances)
            if self.settings.variant == "per_feature":
                logs, spoke = self._log_memberships(points, rows, np.isfinite(distances))
                totals = np.where(spoke[..., None], logs, 0).sum(axis=1)
                winners = _first_best(np.where(totals >= totals.max(axis=1, keepdims=True) - TIE, keller, -1))
                shares = np.where(spoke.any(axis=1, keepdims=True), softmax(totals, axis=1), keller)
                scores[part] = with_winners(shares, winners)
            else:
                with_winners(scores[part], _first_best(keller))
        return scores

    def feature_memberships(self, cases: Cases) -> Floats:
        """Cases × inputs × classes: how each input divides its vote. An input that had no say has a row of NaN."""
        memberships = np.empty((len(cases), len(self._unit), len(self._shares)))
        for part, points, rows, distances in self._neighbourhoods(cases):
            logs, spoke = self._log_memberships(points, rows, np.isfinite(distances))
            memberships[part] = np.where(spoke[..., None], np.exp(logs), np.nan)
        return memberships

    def nearest(self, cases: Cases) -> tuple[Ints, Floats]:
        """Each case's neighbours among the labelled cases, and their distances. -1 and infinity where it has none."""
        return self._search.nearest(self._points(cases))

    @property
    def _power(self) -> float:
        return 2 / (self.settings.m - 1)

    def _points(self, cases: Cases) -> Floats:
        return scaled(self.space.points(cases), self._origin, self._unit)

    def _neighbourhoods(self, cases: Cases) -> Iterator[tuple[slice, Floats, Ints, Floats]]:
        count = self._search.count
        for stretch in blocks(len(cases), max(count, len(self._unit)), 2**21):
            points = self._points(cases.take(stretch))
            rows, distances = self._search.nearest(points)
            for part in blocks(len(points), count * max(points.shape[1], len(self._shares))):
                start = stretch.start + part.start
                yield slice(start, start + len(rows[part])), points[part], rows[part], distances[part]

    def _keller(self, rows: Ints, distances: Floats) -> Floats:
        nearest = distances.min(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            weights = np.where(distances == nearest, 1, (nearest / distances) ** self._power)
        scores = np.einsum("pn,pnc->pc", weights, self._labels[rows]) / weights.sum(axis=1, keepdims=True)
        return np.asarray(np.where(np.isfinite(nearest), scores, self._shares))

    def _log_memberships(self, points: Floats, rows: Ints, found: Flags) -> tuple[Floats, Flags]:
        """The logarithms of the membership matrices, and which of their rows count."""
        # Neighbours come first in these arrays, as sums over a short last axis are slow.
        differences = np.maximum(self._search.differences(points, rows), self._least_difference).swapaxes(0, 1).copy()
        labels = (self._labels[rows] * found[..., None]).swapaxes(0, 1)
        present = np.logical_or.reduce(labels > 0)
        logs = np.full((labels.shape[2], *points.shape), -np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_weights = np.where(differences > 0, -self._power * np.log(differences), -np.inf)
            for label, which in enumerate(present.T):
                logs[label, which] = _log_sum(log_weights[:, which] + np.log(labels[:, which, label, None]))
            spoke = (np.isfinite(logs) | ~present.T[..., None]).all(axis=0)
            logs -= _log_sum(logs)
        return logs.transpose(1, 2, 0), spoke & (self._least_difference > 0) & found[:, :1]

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
    best: Ints = (scores >= scores.max(axis=1, keepdims=True) * (1 - TIE)).argmax(axis=1)
    return best


def _log_sum(logs: Floats) -> Floats:
    """Log-sum-exp over the first axis. SciPy's takes several times as long on arrays of this shape."""
    top = np.maximum(logs.max(axis=0), -1e300)
    total: Floats = top + np.log(np.exp(logs - top).sum(axis=0))
    return total
