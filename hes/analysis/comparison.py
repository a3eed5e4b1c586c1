"""Two rule bases on one table of cases: their accuracy, and which cases change their answer."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hes.analysis.effects import Result, results_of
from hes.analysis.estimate_errors import Errors
from hes.arrays import Ints
from hes.cases.reader import CaseTable
from hes.engine.cases import Cases
from hes.language.tree import RuleBase, Value


class SharedRows(NamedTuple):
    """The rows of a table that are good for both bases."""

    old: Cases
    new: Cases
    numbers: Ints  # As `hes explain --case` counts them.


def shared_rows(old: CaseTable, new: CaseTable) -> SharedRows:
    good = old.valid & new.valid
    return SharedRows(old.cases.take(good[old.valid]), new.cases.take(good[new.valid]), np.flatnonzero(good) + 1)


class ChangedCase(NamedTuple):
    case: int
    before: Value  # None where the rules give no answer.
    after: Value
    truth: Value
    effect: str | None  # "fixed" or "broken".


@dataclass(frozen=True)
class Comparison:
    """One output under both bases."""

    output: str
    labelled: int
    accuracy_before: float | None
    accuracy_after: float | None
    other_verdicts: int  # Cases that keep their answer, but not their verdict.
    changed: list[ChangedCase]
    errors_before: Errors | None  # For a numeric output, in the place of accuracy.
    errors_after: Errors | None

    def to_dict(self) -> dict[str, Any]:
        errors = {name: each._asdict() for name, each in vars(self).items() if isinstance(each, Errors)}
        return {**vars(self), **errors, "changed": [case._asdict() for case in self.changed]}


def compare(old: RuleBase, new: RuleBase, rows: SharedRows) -> list[Comparison]:
    """For each output that both declare, by the rules alone."""
    before, after = results_of(old, rows.old), results_of(new, rows.new)
    return [_compared(before[name], result, rows.numbers) for name, result in after.items() if name in before]


def _compared(was: Result, now: Result, numbers: Ints) -> Comparison:
    otherwise, gains = was.answers_otherwise(now), now.gains_since(was)
    changed = [
        ChangedCase(int(numbers[at]), was.answer_in(at), now.answer_in(at), now.truth_in(at), _effect(gains[at]))
        for at in np.flatnonzero(otherwise).tolist()
    ]
    other_verdicts = int(((was.answers.verdict != now.answers.verdict) & ~otherwise).sum())
    name, errors = now.answers.output.name, (was.estimate_errors, now.estimate_errors)
    return Comparison(name, now.labelled, was.accuracy, now.accuracy, other_verdicts, changed, *errors)


def _effect(gain: float) -> str | None:
    return "fixed" if gain > 0 else "broken" if gain < 0 else None
