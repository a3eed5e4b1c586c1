"""The learners that give each case a membership in each class, as scikit-learn classifiers."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from hes import api
from hes.api.arrays import Cases, Labels, UnfitCasesError
from hes.arrays import Floats, Ints
from hes.estimators.base import CaseClassifier, draw_seed, read_labels


class MembershipClassifier(CaseClassifier):
    """One whose `model_` gives each case a membership in each class."""

    def predict(self, X: Any) -> Labels:
        cases = self._new_cases(X)
        answers: Labels = self.classes_[self.model_.predict(cases)]
        return answers

    def predict_proba(self, X: Any) -> Floats:
        """The memberships, rescaled to sum to 1. They rank the classes, but are not calibrated probabilities."""
        cases = self._new_cases(X)
        scores: Floats = self.model_.scores(cases)
        return scores


@dataclass(eq=False, repr=False)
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

    n_neighbors: int = 5
    _: KW_ONLY
    m: float = 1.1
    variant: str = "per_feature"
    scale: bool = True
    soft_labels: int | None = None

    def fit(self, X: Any, y: Any) -> Self:
        settings = api.NeighbourSettings(self.n_neighbors, self.m, self.variant, self.scale, self.soft_labels)
        cases = self._training_cases(X, y)
        self.model_ = api.FuzzyNeighbours(self.declarations_, cases, settings)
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


@dataclass(eq=False, repr=False)
class FuzzyMinMaxClassifier(MembershipClassifier):
    """Covers each class with boxes, and answers by the box that a case belongs to most.

    Parameters
    ----------
    variant : "urfmn" grows a box until it would hold a case of another class; "fmmn" and "efmmn" up to `theta`.
    theta : the limit on a box's mean width (FMMN) or on each width (EFMMN), as a share of the training range.
    gamma : how fast membership falls outside a box.
    membership : whether a box is judged by the "mean" gap over the features or by the "worst".
    shuffle, random_state : whether and how the first cases are shuffled, as the boxes depend on their order.
    """

    variant: str = "urfmn"
    _: KW_ONLY
    theta: float = 0.3
    gamma: float = 1.0
    membership: str = "mean"
    shuffle: bool = True
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        return self._start(self._training_cases(X, y), more_to_come=False)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn these cases, in order, on top of the earlier ones. A first call names every class to come."""
        if not self.__sklearn_is_fitted__():
            return self._start(self._training_cases(X, y, classes), more_to_come=classes is not None)
        if classes is not None and set(read_labels(classes, self).tolist()) != set(self.classes_.tolist()):
            raise UnfitCasesError(f"classes must be the same as in the first fit: {self.classes_.tolist()}.")
        cases = self._add_labels(self._new_cases(X), read_labels(y, self))
        for name, each in self.declarations_.inputs.items():
            if each.kind == "category" and (cases.column(name) == len(each.values)).any():
                raise UnfitCasesError(
                    f"{each.column or name} has a value that the first fit did not have. "
                    "In the first fit, give that column a categorical type that lists all its values."
                )
        self.model_.learn(cases)
        self._blank &= np.isnan(cases.values).all(axis=1)
        return self

    def memberships(self, X: Any) -> Floats:
        """Cases × classes: the highest membership, from 0 to 1, among the class's boxes."""
        cases = self._new_cases(X)
        return self.model_.memberships(cases)

    @property
    def n_boxes_(self) -> int:
        self._check_fitted()
        return self.model_.size

    @property
    def boxes_(self) -> tuple[Floats, Floats, Labels]:
        """The boxes' lower corners, upper corners and classes, in the table's own units."""
        self._check_fitted()
        lows, highs, classes = self.model_.network.corners()
        return lows, highs, self.classes_[classes]

    def _start(self, cases: Cases, *, more_to_come: bool) -> Self:
        api.check_choice("shuffle", self.shuffle, (True, False))
        settings = api.BoxSettings(self.variant, self.theta, self.gamma, self.membership)
        seed = draw_seed(self.random_state) if self.shuffle else None
        self.model_: api.FuzzyBoxes = api.FuzzyBoxes(
            self.declarations_, cases, settings, seed=seed, more_to_come=more_to_come
        )
        return self
