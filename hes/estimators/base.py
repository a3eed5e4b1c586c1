"""What the estimators share: scikit-learn's conventions, and its X and y as cases."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from hes.api import arrays
from hes.api.arrays import Cases, Columns, Labels, UnfitCasesError, cell_text
from hes.arrays import Flags, Floats
from hes.errors import HesError, check_count

if TYPE_CHECKING:
    from hes.language.tree import RuleBase


class UnfittedError(HesError, NotFittedError):  # type: ignore[misc]
    """An estimator that is asked before it has learned."""


class CaseClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of arrays and frames that may hold text and unknowns. Columns go by position.

    `_training_cases` sets `classes_`, `n_features_in_`, `feature_names_in_` and `declarations_`: a rule base with an
    input for each column, and one output whose classes are in the order of `classes_`. A subclass keeps
    what it has learned in `model_`.
    """

    classes_: Labels
    declarations_: "RuleBase"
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
        headings, name = getattr(self, "feature_names_in_", None), getattr(y, "name", None)
        self.declarations_ = arrays.declare_columns(X, table, headings, name, self.classes_)
        cases = arrays.read_columns(self.declarations_, table, np.zeros(len(table), dtype=bool))
        self._blank = np.asarray(np.isnan(cases.values).all(axis=1))
        return self._add_labels(cases, labels)

    def _new_cases(self, X: Any) -> Cases:
        """Read cases by the declarations made in training."""
        self._check_fitted()
        return arrays.read_columns(self.declarations_, self._table(X, reset=False), self._blank)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise UnfittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _add_labels(self, cases: Cases, labels: Labels) -> Cases:
        check_lengths(cases, labels)
        with as_case_faults():
            positions = self.classes_.searchsorted(labels).clip(max=len(self.classes_) - 1)
        return arrays.label_by_position(self.declarations_, cases, labels, self.classes_, positions)

    def _table(self, X: Any, *, reset: bool) -> Columns:
        with as_case_faults():
            table = _split_columns(X, self)
            if reset:
                self.n_features_in_ = len(table)
            # Without names only the width matters, and scikit-learn's check takes longer than answering.
            if hasattr(X, "columns") or hasattr(self, "feature_names_in_") or len(table) != self.n_features_in_:
                validate_data(self, X, reset=reset, skip_check_array=True)
        return table


@contextmanager
def as_case_faults() -> Iterator[None]:
    """Keep the wording of scikit-learn's complaints about X and y, which its users know, under our root error."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise UnfitCasesError(str(error)) from error


def draw_seed(random_state: Any) -> int:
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


def read_weights(sample_weight: Any, count: int) -> Floats | None:
    if sample_weight is None:
        return None
    with as_case_faults():
        weights = np.full(count, sample_weight) if isinstance(sample_weight, Real) else sample_weight
        weights = check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")
        if weights.shape != (count,):
            raise ValueError(f"sample_weight must have one number for each of the {count:,} cases.")
        if weights.min() < 0:
            raise ValueError("Negative values in sample_weight: each must be 0 or more.")
        if not weights.any():
            raise ValueError("Every sample weight is zero, so no case counts.")
    return np.asarray(weights / weights.max())


def check_lengths(cases: Cases, labels: Labels) -> None:
    if len(labels) != len(cases):
        raise UnfitCasesError(f"X and y have inconsistent numbers of samples: {len(cases):,} and {len(labels):,}.")


def _split_columns(X: Any, estimator: object) -> Columns:
    """The columns of X: as one array if X is an array of numbers."""
    check_in_memory(X)
    if hasattr(X, "columns"):
        if 0 in X.shape:
            raise ValueError(f"X is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        return arrays.from_frame(X).columns
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype == float):
        if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a text into text.
            X = np.array(X, dtype=object)
        X = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")
    return X.T.astype(float, copy=False) if X.dtype.kind in "iu" or X.dtype == float else list(X.T)


def check_in_memory(X: Any) -> None:
    if type(X) is dict or hasattr(type(X), "collect") or hasattr(type(X), "compute"):
        raise UnfitCasesError(f"X must be an array or a data frame in memory, not a {type(X).__name__}.")
