"""The columns of scikit-learn's X and its y, as the declarations of a rule base."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from hes.arrays import Floats
from hes.cases.cells import Column, as_coded, as_list, as_numbers
from hes.cases.columns import convert
from hes.cases.frames import from_frame
from hes.cases.numerals import USUAL_MARKS
from hes.cases.spelling import MisfitError, Spellings, cell_text, quoted
from hes.language.lexer import is_plain, tidy_name
from hes.language.source import fold
from hes.language.tree import Input, Output
from hes.learners.checks import UnfitCasesError

_ANY_NUMBER = Spellings(Input("number"))


def columns_of(X: Any, estimator: object) -> Floats | Sequence[Column]:
    """The columns of X: as one array if X is an array of numbers."""
    check_in_memory(X)
    if hasattr(X, "columns"):
        if 0 in X.shape:
            raise ValueError(f"X is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        return from_frame(X).columns
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype == float):
        if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a text into text.
            X = np.array(X, dtype=object)
        X = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")
    return X.T.astype(float, copy=False) if X.dtype.kind in "iu" or X.dtype == float else list(X.T)


def check_in_memory(X: Any) -> None:
    if type(X) is dict or hasattr(type(X), "collect") or hasattr(type(X), "compute"):
        raise UnfitCasesError(f"X must be an array or a data frame in memory, not a {type(X).__name__}.")


def inputs_for(X: Any, table: Floats | Sequence[Column], headings: Sequence[str] | None) -> list[Input]:
    """An input for each column, of the kind that its cells show."""
    inputs = [Input(f"x{at}") for at in range(len(table))] if headings is None else _named_inputs(headings)
    if isinstance(table, np.ndarray):
        return inputs
    return [_typed(*each) for each in zip(inputs, table, _declared_values(X, len(table)), strict=True)]


def _named_inputs(headings: Sequence[str]) -> list[Input]:
    inputs: dict[str, Input] = {}
    for heading in headings:
        name = heading if is_plain(heading) and fold(heading) not in inputs else tidy_name(heading, inputs)
        inputs[fold(name)] = Input(name, column=None if name == heading else heading)
    return list(inputs.values())


def output_for(name: object, classes: NDArray[Any], inputs: Sequence[Input]) -> Output:
    """Classes that the language could not tell apart are numbered."""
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
    if isinstance(cell, str):
        return _is_number(cell) and _ANY_NUMBER.value(cell) is None
    return cell_text(cell) == ""


def _is_number(cell: object) -> bool:
    try:
        _ANY_NUMBER.value(cell)
    except MisfitError:
        return isinstance(cell, float)  # Infinite, which is reported when it is read.
    return True


def converted(column: Column, variable: Input, *, blank: bool) -> Floats:
    """A column that was `blank` in training has not shown its kind, so text in it is unknown rather than wrong."""
    numbers = as_numbers(column) if variable.kind == "number" else None
    if numbers is not None and not np.isinf(numbers).any():
        return numbers
    spellings = Spellings(variable)
    read = convert(column, spellings, USUAL_MARKS)
    if read.misfits is not None and blank:
        return np.where(read.misfits, np.nan, read.lows)
    if read.misfits is not None:
        row = int(read.misfits.argmax())
        cell = as_list(column, row + 1)[row]
        try:
            spellings.value(cell)
        except MisfitError as misfit:
            complaint = spellings.complaint(cell, misfit)
            raise UnfitCasesError(f"X, row {row + 1}, column {_heading(variable)}: {complaint}") from None
    return read.lows


def _heading(variable: Input) -> str:
    return quoted(variable.column or variable.name)
