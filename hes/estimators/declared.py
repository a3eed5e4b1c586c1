"""scikit-learn's X and y, read by the declarations of a user's own rules."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from hes.arrays import Ints
from hes.cases.cases import Cases
from hes.cases.reader import read_cases
from hes.cases.spelling import MisfitError, Spellings, cell_text, quoted
from hes.counting import listed
from hes.errors import CaseError
from hes.estimators.base import CaseClassifier, Labels, as_case_faults, check_lengths, read_labels
from hes.estimators.columns import check_in_memory
from hes.language.source import fold
from hes.language.tree import Output, RuleBase
from hes.learners.checks import UnfitCasesError, chosen_output


class DeclaredTable:
    """Named columns go by name, as in a case file. Others are the inputs in the order declared."""

    def __init__(self, base: RuleBase, target: str | None) -> None:
        self.base, self.target = base, target

    def training_cases(self, estimator: CaseClassifier, X: Any, y: Any) -> tuple[Cases, Labels, Ints]:
        """The cases, y's classes, and where among those each class of the output is."""
        name = getattr(y, "name", None)
        named = isinstance(name, str) and fold(name) in map(fold, self.base.outputs)
        output = chosen_output(self.base, self.target or (name if named else None))
        cases = self._read(estimator, X, self.base, reset=True)
        labels = read_labels(y, estimator)
        check_lengths(cases, labels)
        seen, positions = np.unique(labels, return_inverse=True)
        meanings = [_class_of(output, label) for label in seen.tolist()]
        spelled = [
            seen[meanings.index(at)] if at in meanings else _label_for(output, value, seen)
            for at, value in enumerate(output.values)
        ]
        answers = np.array(spelled, dtype=None if seen.dtype.kind == "U" else seen.dtype)
        classes = np.union1d(seen, answers)
        cases = replace(cases, labels={output.name: np.array(meanings, dtype=float)[positions]})
        return cases, classes, classes.searchsorted(answers)

    def new_cases(self, estimator: CaseClassifier, X: Any, fitted: RuleBase) -> Cases:
        return self._read(estimator, X, fitted, reset=False)

    def _read(self, estimator: CaseClassifier, X: Any, base: RuleBase, *, reset: bool) -> Cases:
        check_in_memory(X)
        by_name = hasattr(X, "columns") and all(isinstance(each, str) for each in X.columns)
        with as_case_faults():
            if not by_name:
                X = X if hasattr(X, "shape") else np.array(X, dtype=object)
                if len(X.shape) != 2:
                    raise ValueError("X must be a table, with a row for each case.")
            if reset or not by_name:
                validate_data(estimator, X, reset=reset, skip_check_array=True)
        if not by_name:
            names = getattr(estimator, "feature_names_in_", [each.column or each.name for each in base.inputs.values()])
            if X.shape[1] != len(names):
                raise UnfitCasesError(
                    f"X has {X.shape[1]} unnamed columns, but the rules have {len(names)} inputs: {listed(names)}."
                )
            X = dict(zip(names, np.asarray(X).T, strict=True))
        try:
            return replace(read_cases(X, base).cases, labels={})
        except CaseError as error:
            raise UnfitCasesError(str(error)) from error


def _class_of(output: Output, label: object) -> int:
    try:
        value = Spellings(output).value(label)
    except MisfitError:
        value = None
    if not isinstance(value, str):
        raise UnfitCasesError(
            f"y has the class {quoted(cell_text(label))}, but {output.name} has the classes {listed(output.values)}. "
            "Use those, or declare y's spellings with CODES."
        )
    return output.values.index(value)


def _label_for(output: Output, value: str, seen: Labels) -> object:
    """The rules may answer with a class that y lacks, so that needs a label of y's type too."""
    if isinstance(seen[0], str):
        return value
    for spelling in (value, *(code for code, meaning in output.codes if meaning == value)):
        if spelling.removeprefix("-").isdecimal():
            return int(spelling)
    raise UnfitCasesError(f"y has no case of the class {value}, and no CODES of {output.name} give a number for it.")
