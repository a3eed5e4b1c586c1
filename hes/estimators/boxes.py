"""Fuzzy min-max networks as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np

from hes.arrays import Floats
from hes.engine.cases import Cases
from hes.estimators.base import Labels, MembershipClassifier, read_labels, seed_of
from hes.learners.checks import UnfitCasesError, check_choice
from hes.learners.minmax.classifier import BoxSettings, FuzzyBoxes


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

    def __init__(
        self,
        variant: str = "urfmn",
        *,
        theta: float = 0.3,
        gamma: float = 1.0,
        membership: str = "mean",
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.variant = variant
        self.theta = theta
        self.gamma = gamma
        self.membership = membership
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        return self._start(self._training_cases(X, y), more_to_come=False)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn these cases, in order, on top of the earlier ones. A first call names every class to come."""
        if not self.__sklearn_is_fitted__():
            return self._start(self._training_cases(X, y, classes), more_to_come=classes is not None)
        if classes is not None and set(read_labels(classes, self).tolist()) != set(self.classes_.tolist()):
            raise UnfitCasesError(f"classes must be the same as in the first fit: {self.classes_.tolist()}.")
        cases = self._labelled(self._new_cases(X), read_labels(y, self))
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
        check_choice("shuffle", self.shuffle, (True, False))
        settings = BoxSettings(self.variant, self.theta, self.gamma, self.membership)
        seed = seed_of(self.random_state) if self.shuffle else None
        self.model_: FuzzyBoxes = FuzzyBoxes(self.declarations_, cases, settings, seed=seed, more_to_come=more_to_come)
        return self
