"""Fuzzy k nearest neighbours as a scikit-learn classifier."""

from typing import Any, Self

from hes.arrays import Floats, Ints
from hes.estimators.base import MembershipClassifier
from hes.learners.neighbours import FuzzyNeighbours, NeighbourSettings


class FuzzyKNNClassifier(MembershipClassifier):
    """Answers by the nearest training cases, each weighted by its distance.

    Parameters
    ----------
    n_neighbors : how many training cases vote.
    m : the fuzzifier, above 1. The nearer to 1, the more the nearest neighbour counts.
    variant : "per_feature" weighs the neighbours anew for each feature, and "keller" once.
    scale : whether each number's training range counts as 1. Otherwise the largest unit decides who is near.
    soft_labels : how many of a training case's own neighbours share in its label, or None for crisp labels.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        m: float = 1.1,
        variant: str = "per_feature",
        scale: bool = True,
        soft_labels: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.m = m
        self.variant = variant
        self.scale = scale
        self.soft_labels = soft_labels

    def fit(self, X: Any, y: Any) -> Self:
        settings = NeighbourSettings(self.n_neighbors, self.m, self.variant, self.scale, self.soft_labels)
        cases = self._training_cases(X, y)
        self.model_ = FuzzyNeighbours(self.declarations_, cases, settings)
        return self

    def membership_matrix(self, X: Any) -> Floats:
        """Cases × features × classes: how each feature divides its vote, or NaN where it had no say."""
        cases = self._new_cases(X)
        return self.model_.feature_memberships(cases)

    def kneighbors(self, X: Any) -> tuple[Floats, Ints]:
        """The distances to each case's neighbours, and their rows in the training table."""
        cases = self._new_cases(X)
        rows, distances = self.model_.nearest(cases)
        return distances, rows
