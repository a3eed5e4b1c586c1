"""Answers to questions that do not apply: a case gives a value although the input's `ONLY IF` fails."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hes.arrays import Flags
from hes.cases.values import spellings_of
from hes.engine.answers import fires
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import CaseError
from hes.language.meaning import needed_by, only_about
from hes.language.printer import print_condition
from hes.language.tree import Input, RuleBase


class OnlyIfs:
    """Either the answer or what its `ONLY IF` tests is wrong, and nothing shows which. So such a case is refused."""

    def __init__(self, base: RuleBase) -> None:
        self.inputs = {name: each for name, each in base.inputs.items() if each.only_if}
        self._base = only_about(base, needed_by(base, self.inputs))

    @cached_property
    def _program(self) -> Program:
        return Program(self._base)

    def apply(self, cases: Cases) -> tuple[Cases, dict[str, Flags]]:
        """The cases with no `BLANK` where a question does not apply, and where each input is contradicted."""
        conditions = {name: each.only_if for name, each in self.inputs.items() if each.only_if}
        while True:  # An `ELSE` that replaces a `BLANK` may decide a later `ONLY IF`.
            degrees = self._program.bounds(cases, [each.condition for each in conditions.values()])
            blank, contradicted = np.zeros(cases.values.shape, dtype=bool), {}
            for (name, only_if), fails in zip(conditions.items(), ~fires(degrees[:, 1]), strict=True):
                row, bounds = cases.inputs.index(name), spellings_of(self._base)[name].bounds
                lows, highs = cases.values[row], cases.upper_ends[row]
                (least, most), empty = bounds(only_if.otherwise), bounds(self.inputs[name].blank)
                misplaced = fails & ~np.isnan(lows) & ~((lows >= least) & (highs <= most))
                blank[row] = misplaced & (lows == empty[0]) & (highs == empty[1])
                if misplaced.any():
                    contradicted[name] = misplaced
            if not blank.any():
                return cases, contradicted
            highs_left = None if cases.highs is None else np.where(blank, np.nan, cases.highs)
            cases = replace(cases, values=np.where(blank, np.nan, cases.values), highs=highs_left)

    def checked(self, case: Cases) -> Cases:
        """For one case that comes from no table."""
        case, contradicted = self.apply(case) if self.inputs else (case, {})
        if contradicted:
            raise CaseError("\n".join(does_not_apply(self.inputs[name]) for name in contradicted))
        return case


def does_not_apply(variable: Input) -> str:
    assert variable.only_if
    return f"{variable.name} applies only if {print_condition(variable.only_if.condition)}, which is not so here."
