"""What the estimators share: scikit-learn's X and y as declarations and cases."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, time, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from hes.arrays import Floats
from hes.cases.cases import Cases
from hes.cases.cells import Column, as_coded, as_list, as_numbers
from hes.cases.convert import convert
from hes.cases.frames import from_frame
from hes.cases.numerals import USUAL_MARKS
from hes.cases.spelling import MisfitError, Spellings, cell_text, quoted
from hes.errors import HesError, check_count
from hes.language.names import tidy_name
from hes.language.source import fold
from hes.language.tree import Input, Output, RuleBase
from hes.language.words import is_plain
from hes.learners.checks import UnfitCasesError

Labels = NDArray[Any]
_ANY_NUMBER = Spellings(Input("number"))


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
        headings = getattr(self, "feature_names_in_", None)
        inputs = _named_inputs(headings) if headings is not None else [Input(f"x{at}") for at in range(len(table))]
        if not isinstance(table, np.ndarray):
            declared = _declared_values(X, len(table))
            inputs = [_typed(*each) for each in zip(inputs, table, declared, strict=True)]
        self.declarations_ = RuleBase((*inputs, _output(getattr(y, "name", None), self.classes_, inputs)))
        return self._labelled(self._read(table), labels)

    def _new_cases(self, X: Any) -> Cases:
        """Read cases by the declarations made in training."""
        self._check_fitted()
        return self._read(self._table(X, reset=False))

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
        """The columns of X: as one array if X is an array of numbers."""
        with as_case_faults():
            table = _columns(X, self)
            # Without names only the width matters, and scikit-learn's check takes longer than answering.
            if reset:
                self.n_features_in_ = len(table)
            if hasattr(X, "columns") or hasattr(self, "feature_names_in_") or len(table) != self.n_features_in_:
                validate_data(self, X, reset=reset, skip_check_array=True)
        return table

    def _read(self, table: Floats | Sequence[Column]) -> Cases:
        inputs = self.declarations_.inputs
        plain = all(each.kind == "number" for each in inputs.values())
        if not (plain and isinstance(table, np.ndarray) and not np.isinf(table).any()):
            table = np.array([_converted(column, each) for column, each in zip(table, inputs.values(), strict=True)])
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
        check_classification_targets(labels)
    return labels


def check_lengths(cases: Cases, labels: Labels) -> None:
    if len(labels) != len(cases):
        raise UnfitCasesError(f"X and y have inconsistent numbers of samples: {len(cases):,} and {len(labels):,}.")


def _columns(X: Any, estimator: CaseClassifier) -> Floats | Sequence[Column]:
    if hasattr(X, "columns"):
        if 0 in X.shape:
            raise ValueError(f"X is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        return from_frame(X).columns
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype == float):
        if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a text into text.
            X = np.array(X, dtype=object)
        X = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")
    return X.T.astype(float, copy=False) if X.dtype.kind in "iu" or X.dtype == float else list(X.T)


def _named_inputs(headings: Sequence[str]) -> list[Input]:
    inputs: dict[str, Input] = {}
    for heading in headings:
        name = heading if is_plain(heading) and fold(heading) not in inputs else tidy_name(heading, inputs)
        inputs[fold(name)] = Input(name, column=None if name == heading else heading)
    return list(inputs.values())


def _output(name: object, classes: Labels, inputs: Sequence[Input]) -> Output:
    values = tuple(map(cell_text, classes.tolist()))
    if len({fold(value) for value in values} - {""}) < len(values):
        values = tuple(f"class_{position}" for position in range(len(values)))
    name, taken = name if isinstance(name, str) else "class", {fold(each.name) for each in inputs}
    return Output(name if is_plain(name) and fold(name) not in taken else tidy_name(name, taken), values=values)


def _declared_values(X: Any, width: int) -> list[Sequence[object] | None]:
    """For each column of a categorical type, the values that the type allows."""
    listed = [getattr(dtype, "categories", None) for dtype in getattr(X, "dtypes", [None] * width)]
    # A Polars Categorical, unlike an Enum, keeps no list of its own.
    return [None if values is None else list(values) if hasattr(values, "shape") else [] for values in listed]


def _typed(variable: Input, column: Column, declared: Sequence[object] | None) -> Input:
    """A column is a number, a yes/no fact or a category. Values that a category has not shown may still occur."""
    if declared is None and as_numbers(column) is not None:
        return variable
    cells = [cell for cell in (*as_coded(column).distinct, *(declared or ())) if not _is_unknown(cell)]
    if any(isinstance(cell, date | time | timedelta | np.datetime64 | np.timedelta64) for cell in cells):
        raise UnfitCasesError(f"The column {_heading(variable)} holds dates or times. Turn them into numbers first.")
    texts = {fold(text): text for text in sorted(map(cell_text, cells), reverse=True)}
    if not texts or (declared is None and all(map(_is_number, cells))):
        return variable
    if texts.keys() <= {"true", "false"}:
        return replace(variable, kind="fact")
    return replace(variable, kind="category", values=tuple(sorted(texts.values())), allows_others=True)


def _is_unknown(cell: object) -> bool:
    return _is_number(cell) and _ANY_NUMBER.value(cell) is None if isinstance(cell, str) else cell_text(cell) == ""


def _is_number(cell: object) -> bool:
    try:
        _ANY_NUMBER.value(cell)
    except MisfitError:
        return isinstance(cell, float)  # Infinite, which is reported when it is read.
    return True


def _converted(column: Column, variable: Input) -> Floats:
    numbers = as_numbers(column) if variable.kind == "number" else None
    if numbers is not None and not np.isinf(numbers).any():
        return numbers
    spellings = Spellings(variable)
    converted = convert(column, spellings, USUAL_MARKS)
    if converted.misfits is not None:
        row = int(converted.misfits.argmax())
        cell = as_list(column, row + 1)[row]
        try:
            spellings.value(cell)
        except MisfitError as misfit:
            complaint = spellings.complaint(cell, misfit)
            raise UnfitCasesError(f"X, row {row + 1}, column {_heading(variable)}: {complaint}") from None
    return converted.lows


def _heading(variable: Input) -> str:
    return quoted(variable.column or variable.name)
