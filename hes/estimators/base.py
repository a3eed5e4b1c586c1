"""What the estimators share: scikit-learn's conventions, and its X and y as cases."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from hes.arrays import Flags, Floats
from hes.cases.cells import Column
from hes.cases.spelling import cell_text, quoted
from hes.engine.cases import Cases
from hes.errors import HesError, check_count
from hes.estimators.columns import columns_of, converted, inputs_for, output_for
from hes.language.tree import RuleBase
from hes.learners.checks import UnfitCasesError

Labels = NDArray[Any]


class UnfittedError(HesError, NotFittedError):  # type: ignore[misc]
    """An estimator that is asked before it has learned."""


class CaseClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of arrays and frames that may hold text and unknowns. Columns go by position.

    `_training_cases` sets `classes_`, `n_features_in_`, `feature_names_in_` and `declarations_`: a rule base with an
    input for each column, and one output whose classes are in the order of `classes_`. A subclass keeps
    what it has learned in `model_`.
    """

    classes_: Labels
    declarations_: RuleBase
    _blank: Flags  # For each column, whether training has shown no value of it.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _training_cases(self, X: Any, y: Any, classes: Any = None) -> Cases:
        """Declare an input for each column, by its type, and read the cases."""
        if self.__sklearn_is_fitted__():  # If this fit fails, the last one must not answer by the new declarations.
            delattr(self, "model_")
        table = self._table(X, reset=True)
        labels = read_labels(y, self)
        self.classes_ = np.unique(labels if classes is None else read_labels(classes, self))
        inputs = inputs_for(X, table, getattr(self, "feature_names_in_", None))
        self.declarations_ = RuleBase((*inputs, output_for(getattr(y, "name", None), self.classes_, inputs)))
        cases = self._read(table, blank=np.zeros(len(inputs), dtype=bool))
        self._blank = np.asarray(np.isnan(cases.values).all(axis=1))
        return self._labelled(cases, labels)

    def _new_cases(self, X: Any) -> Cases:
        """Read cases by the declarations made in training."""
        self._check_fitted()
        return self._read(self._table(X, reset=False), self._blank)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise UnfittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _labelled(self, cases: Cases, labels: Labels) -> Cases:
        check_lengths(cases, labels)
        with as_case_faults():
            positions = self.classes_.searchsorted(labels).clip(max=len(self.classes_) - 1)
        if len(strange := labels[self.classes_[positions] != labels]):
            raise UnfitCasesError(f"y has the class {quoted(str(strange[0]))}, which is not among the classes given.")
        (output,) = self.declarations_.outputs
        return replace(cases, labels={output: positions.astype(float)})

    def _table(self, X: Any, *, reset: bool) -> Floats | Sequence[Column]:
        with as_case_faults():
            table = columns_of(X, self)
            if reset:
                self.n_features_in_ = len(table)
            # Without names only the width matters, and scikit-learn's check takes longer than answering.
            if hasattr(X, "columns") or hasattr(self, "feature_names_in_") or len(table) != self.n_features_in_:
                validate_data(self, X, reset=reset, skip_check_array=True)
        return table

    def _read(self, table: Floats | Sequence[Column], blank: Flags) -> Cases:
        inputs = self.declarations_.inputs
        plain = all(each.kind == "number" for each in inputs.values())
        if not (plain and isinstance(table, np.ndarray) and not np.isinf(table).any()):
            columns = zip(table, inputs.values(), blank.tolist(), strict=True)
            table = np.array([converted(column, each, blank=is_blank) for column, each, is_blank in columns])
        return Cases(tuple(inputs), table)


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


@contextmanager
def as_case_faults() -> Iterator[None]:
    """Keep the wording of scikit-learn's complaints about X and y, which its users know, under our root error."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise UnfitCasesError(str(error)) from error


def seed_of(random_state: Any) -> int:
    """A seed from scikit-learn's `random_state`. None asks for a fresh one."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    check_count("random_state", random_state, least=0)
    return int(random_state)


def read_labels(y: Any, estimator: CaseClassifier) -> Labels:
    if y is None:
        raise UnfitCasesError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubU":
        return y
    with as_case_faults():
        labels: Labels = column_or_1d(y, warn=True)
        if labels.dtype.kind in "fO" and any(cell_text(each) == "" for each in set(labels.tolist())):
            raise ValueError("y has unknown classes (NaN or None). Leave out those cases.")
        if labels.dtype == object:
            texts = {isinstance(each, str) for each in set(labels.tolist())}
            if len(texts) > 1:
                raise ValueError("y mixes text and numbers. Write all its classes in one way.")
            labels = labels if any(texts) else np.array(labels.tolist())
        check_classification_targets(labels)
    return labels


def check_lengths(cases: Cases, labels: Labels) -> None:
    if len(labels) != len(cases):
        raise UnfitCasesError(f"X and y have inconsistent numbers of samples: {len(cases):,} and {len(labels):,}.")
