"""A program's X and y as cases: declarations for their columns, and the class that each label stands for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from itertools import combinations, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Flags, Floats, Ints
from hes.cases.cells import Column, as_coded, as_list, as_numbers
from hes.cases.columns import convert
from hes.cases.numerals import USUAL_MARKS
from hes.cases.reader import read_cases
from hes.cases.spelling import BadCellError, Spellings, cell_text, quote
from hes.cases.tables import from_frame
from hes.counting import listed
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import CaseError
from hes.language.lexer import is_plain, tidy_name
from hes.language.meaning import stamp_calibrations
from hes.language.source import fold
from hes.language.tree import Input, Output, RuleBase
from hes.learners.checks import UnfitCasesError, check_number, find_class_output
from hes.network.network import Hybrid

__all__ = ["Cases", "UnfitCasesError", "cell_text", "check_number", "from_frame"]

Labels = NDArray[Any]
Columns = Floats | Sequence[Column]  # One array, if all are numbers.
Meanings = tuple[int, ...]  # For each label that y has, in sorted order, the position of its class in the output.
_MOST_READINGS = 1000
_DEVIATIONS = 2  # By which the rules must agree better with another reading, for that to be a doubt.
_REMEDY = "Give the estimator classes=, the labels that y had at first, or give y as class names."
_ANY_NUMBER = Spellings(Input("number"))


def declare_columns(
    X: Any, columns: Columns, headings: Sequence[str] | None, name: object, classes: Labels
) -> RuleBase:
    """An input for each column, of the kind that its cells show, and an output with these classes in their order."""
    inputs = [Input(f"x{at}") for at in range(len(columns))] if headings is None else _named_inputs(headings)
    if not isinstance(columns, np.ndarray):
        inputs = [_infer_type(*each) for each in zip(inputs, columns, _declared_values(X, len(columns)), strict=True)]
    return RuleBase((*inputs, _declare_output(name, classes, inputs)))


def read_columns(base: RuleBase, columns: Columns, blank: Flags) -> Cases:
    """By position. `blank` flags those that training has shown no value of."""
    all_numbers = all(each.kind == "number" for each in base.inputs.values())
    if not (all_numbers and isinstance(columns, np.ndarray) and not np.isinf(columns).any()):
        triples = zip(columns, base.inputs.values(), blank.tolist(), strict=True)
        columns = np.array([_convert_column(column, each, blank=is_blank) for column, each, is_blank in triples])
    return Cases(tuple(base.inputs), columns)


def read_named(base: RuleBase, X: Any) -> Cases:
    """By name, as in a case file."""
    try:
        return replace(read_cases(X, base).cases, labels={})
    except CaseError as error:
        raise UnfitCasesError(str(error)) from error


def label_by_position(base: RuleBase, cases: Cases, labels: Labels, classes: Labels, positions: Ints) -> Cases:
    """For declarations from `declare_columns`. `positions` are those of the labels among the classes."""
    if len(strange := labels[classes[positions] != labels]):
        raise UnfitCasesError(f"y has the class {quote(str(strange[0]))}, which is not among the classes given.")
    return replace(cases, labels=dict.fromkeys(base.outputs, positions.astype(float)))


def choose_output(base: RuleBase, target: str | None, y: Any) -> Output:
    """The `target`, or else the output that y is named after, or else the only one."""
    name = getattr(y, "name", None)
    return find_class_output(
        base, target or (name if isinstance(name, str) and fold(name) in map(fold, base.outputs) else None)
    )


def with_costs(start: Hybrid, output: str, costs: Mapping[int, float]) -> Hybrid:
    """With these in the place of the output's own, by the position of each class. A cost of 1 needs no line."""
    values = start.rules.outputs[output].values
    named = tuple((values[at], cost) for at, cost in sorted(costs.items()) if cost != 1)
    rules = stamp_calibrations(start.rules, are_current=True)  # One without a stamp would follow the costs.
    rules = rules.with_each(Output, lambda each: replace(each, costs=named) if each.name == output else each)
    return Hybrid(rules, seen=start.seen)


def _named_inputs(headings: Sequence[str]) -> list[Input]:
    inputs: dict[str, Input] = {}
    for heading in headings:
        name = heading if is_plain(heading) and fold(heading) not in inputs else tidy_name(heading, inputs)
        inputs[fold(name)] = Input(name, column=None if name == heading else heading)
    return list(inputs.values())


def _declare_output(name: object, classes: NDArray[Any], inputs: Sequence[Input]) -> Output:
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


def _infer_type(variable: Input, column: Column, declared: Sequence[object] | None) -> Input:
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
    except BadCellError:
        return isinstance(cell, float)  # Infinite, which is reported when it is read.
    return True


def _convert_column(column: Column, variable: Input, *, blank: bool) -> Floats:
    """A column that was `blank` in training has not shown its kind, so text in it is unknown rather than wrong."""
    numbers = as_numbers(column) if variable.kind == "number" else None
    if numbers is not None and not np.isinf(numbers).any():
        return numbers
    spellings = Spellings(variable)
    read = convert(column, spellings, USUAL_MARKS)
    if read.bad is not None and blank:
        return np.where(read.bad, np.nan, read.lows)
    if read.bad is not None:
        row = int(read.bad.argmax())
        cell = as_list(column, row + 1)[row]
        try:
            spellings.value(cell)
        except BadCellError as misfit:
            complaint = spellings.describe_error(cell, misfit)
            raise UnfitCasesError(f"X, row {row + 1}, column {_heading(variable)}: {complaint}") from None
    return read.lows


def _heading(variable: Input) -> str:
    return quote(variable.column or variable.name)


class Labelling:
    """`labels` are those of y, and `meanings` their classes. `spellings` has the label to answer a class by.

    Many of scikit-learn's tools replace y by each label's position among the sorted labels, and do not say so.
    """

    def __init__(self, base: RuleBase, output: Output, cases: Cases, y: Any, labels: Labels, stated: Labels | None):
        """`stated` is the estimator's `classes`, sorted."""
        self.base, self.output, self.cases = base, output, cases
        self.labels, self.positions = np.unique(labels, return_inverse=True)
        seen = self.labels.tolist()
        may_be_encoded = type(y) is np.ndarray and labels.dtype.kind in "iu" and seen[0] >= 0
        if stated is not None:
            self.meanings, known = self._take_stated(seen, stated.tolist(), may_be_encoded=may_be_encoded)
        else:
            self.meanings, known = self._infer_meanings(seen, may_be_encoded=may_be_encoded)
        self.spellings = known | dict(zip(self.meanings[::-1], seen[::-1], strict=True))
        self.cases = replace(cases, labels={output.name: np.array(self.meanings, dtype=float)[self.positions]})

    def _take_stated(
        self, seen: list[Any], stated: list[Any], *, may_be_encoded: bool
    ) -> tuple[Meanings, dict[int, Any]]:
        meanings = _read_literally(self.output, stated, "classes")
        encoded = tuple(meanings[at] for at in seen) if may_be_encoded and seen[-1] < len(stated) else None
        if strange := [each for each in seen if each not in stated]:
            if encoded is None:
                raise UnfitCasesError(f"y has the class {quote(cell_text(strange[0]))}, which is not among classes.")
            return encoded, {meaning: at for at, meaning in reversed(list(enumerate(meanings)))}
        literal = _read_literally(self.output, seen)
        if encoded not in (None, literal):
            both = "which may be classes or their positions among them. Give y as class names, or with every class"
            raise UnfitCasesError(f"y has only {listed(map(str, seen))}, {both}.")
        return literal, _own_spellings(self.output, seen) | dict(zip(meanings, stated, strict=True))

    def _infer_meanings(self, seen: list[Any], *, may_be_encoded: bool) -> tuple[Meanings, dict[int, Any]]:
        encoded = list(dict.fromkeys(_encodings(self.output, seen))) if may_be_encoded else []
        if not encoded or all(_class_of(self.output, label) is not None for label in seen):
            literal = _read_literally(self.output, seen)
            if rivals := [each for each in encoded if each != literal]:
                self._check(literal, rivals, self._agreement())
            return literal, _own_spellings(self.output, seen)
        if len(encoded) > 1:
            either = f"{self._show(encoded[0])}, or {self._show(encoded[1])}"
            raise UnfitCasesError(f"y has numbers in place of the classes of {self.output.name}: {either}. {_REMEDY}")
        from scipy.optimize import linear_sum_assignment

        agreement = self._agreement()
        self._check(encoded[0], [tuple(linear_sum_assignment(agreement, maximize=True)[1].tolist())], agreement)
        return encoded[0], {}

    def _agreement(self) -> Ints:
        """How many cases of each label the rules give each class."""
        answers = Program(self.base).run(self.cases)[self.output.name].answer
        counts = np.zeros((len(self.labels), len(self.output.values)), dtype=np.intp)
        np.add.at(counts, (self.positions[answers >= 0], answers[answers >= 0]), 1)
        return counts

    def _check(self, reading: Meanings, rivals: Sequence[Meanings], agreement: Ints) -> None:
        """The rules never choose a reading. They only show, by a sign test, that the obvious one is in doubt."""
        rows = np.arange(len(reading))
        for rival in rivals:
            differs = np.not_equal(reading, rival)
            ours, theirs = (int(agreement[rows, each][differs].sum()) for each in (reading, rival))
            if theirs - ours > _DEVIATIONS * (theirs + ours) ** 0.5:
                doubt = f"y reads as {self._show(reading)}, but the rules agree far better with {self._show(rival)}"
                raise UnfitCasesError(f"{doubt}. scikit-learn's tools number the labels in sorted order. {_REMEDY}")

    def _show(self, reading: Meanings) -> str:
        pairs = zip(self.labels.tolist(), reading, strict=True)
        return listed(f"{label} = {self.output.values[at]}" for label, at in pairs)


def _class_of(output: Output, label: object) -> int | None:
    try:
        value = Spellings(output).value(label)
    except BadCellError:
        return None
    return output.values.index(value) if isinstance(value, str) else None


def _read_literally(output: Output, labels: list[Any], owner: str = "y") -> Meanings:
    found = []
    for label in labels:
        if (at := _class_of(output, label)) is None:
            raise UnfitCasesError(
                f"{owner} has the class {quote(cell_text(label))}, but {output.name} has the classes "
                f"{listed(output.values)}. Use those, or declare y's spellings with CODES."
            )
        found.append(at)
    return tuple(found)


def _encodings(output: Output, seen: list[int]) -> Iterator[Meanings]:
    """Each way that these could be positions among the sorted names, or the sorted codes, of some of the classes."""
    codes = [code for code, meaning in output.codes if meaning in output.values]
    for spellings in (list(output.values), codes):
        orders = [sorted(spellings)]
        if all(each.removeprefix("-").isdecimal() for each in spellings):
            orders.append(sorted(spellings, key=int))
        for order in orders if seen[-1] < len(spellings) else ():
            meanings = _read_literally(output, order)
            for kept in islice(combinations(meanings, seen[-1] + 1), _MOST_READINGS):
                if len(set(reading := tuple(kept[at] for at in seen))) > 1:
                    yield reading


def _own_spellings(output: Output, seen: list[Any]) -> dict[int, Any]:
    """The rules may answer with a class that y lacks, so that needs a label of y's type too."""
    if isinstance(seen[0], str):
        return dict(enumerate(output.values))
    if isinstance(seen[0], bool):
        return {}
    pairs = [*((value, value) for value in output.values), *output.codes]
    return {
        output.values.index(meaning): int(spelling)
        for spelling, meaning in reversed(pairs)
        if meaning in output.values and spelling.removeprefix("-").isdecimal()
    }
