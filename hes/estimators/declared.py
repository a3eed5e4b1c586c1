"""scikit-learn's X and y, read by the declarations of a user's own rules."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from hes.cases.reader import read_cases
from hes.counting import listed
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import CaseError
from hes.estimators.base import CaseClassifier, as_case_faults, check_lengths, read_labels
from hes.estimators.columns import check_in_memory
from hes.estimators.labels import Labelling
from hes.language.source import fold
from hes.language.tree import RuleBase
from hes.learners.checks import UnfitCasesError, chosen_output


class DeclaredTable:
    """Named columns go by name, as in a case file. Others are the inputs in the order declared."""

    def __init__(self, base: RuleBase, target: str | None) -> None:
        self.base, self.target = base, target

    def training_cases(self, estimator: CaseClassifier, X: Any, y: Any, classes: Any) -> tuple[Cases, Labelling]:
        name = getattr(y, "name", None)
        named = isinstance(name, str) and fold(name) in map(fold, self.base.outputs)
        output = chosen_output(self.base, self.target or (name if named else None))
        cases = self._read(estimator, X, self.base, reset=True)
        labels = read_labels(y, estimator)
        check_lengths(cases, labels)
        with as_case_faults():
            stated = None if classes is None else np.unique(np.asarray(list(classes)))
        labelling = Labelling(output, y, labels, stated, lambda: Program(self.base).run(cases)[output.name].answer)
        meanings = np.array(labelling.meanings, dtype=float)
        return replace(cases, labels={output.name: meanings[labelling.positions]}), labelling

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
