"""How the answers of two versions of a rule base differ on the same cases."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hes.arrays import Floats, Ints
from hes.cases.reader import CaseTable
from hes.engine.cases import Cases
from hes.evaluation.scoring import Errors, ScoredAnswers, ScoredOutputs, score_outputs
from hes.language.source import fold
from hes.language.tree import RuleBase, Value, Variable


class Effect(NamedTuple):
    """Positions among the cases. With several outputs, a case counts if it does for any of them."""

    covered: Ints  # A score, the answer or the verdict moves.
    answered_otherwise: Ints
    fixed: Ints
    broken: Ints


def measure_effect(before: ScoredOutputs, after: ScoredOutputs, count: int) -> Effect:
    covered, answered_otherwise, fixed, broken = np.zeros((4, count), dtype=bool)
    covered |= before.keys() != after.keys()
    for name in before.keys() & after.keys():
        was, now = before[name], after[name]
        otherwise, gain = was.answers_otherwise(now), now.gains_since(was)
        covered |= otherwise | was.scores_otherwise(now)
        answered_otherwise |= otherwise
        fixed |= otherwise & (gain > 0)
        broken |= otherwise & (gain < 0)
    return Effect(*map(np.flatnonzero, (covered, answered_otherwise, fixed, broken)))


class BaseCases:
    """A base, and the cases as its declarations read them."""

    def __init__(self, base: RuleBase, cases: Cases) -> None:
        self.base, self.cases = base, cases
        inputs = zip(base.inputs.values(), cases.values, cases.upper_ends, strict=True)
        outcomes = ((base.outputs[name], labels, labels) for name, labels in cases.labels.items())
        self.columns = {fold(each.name): _Column(each, low, high) for each, low, high in (*inputs, *outcomes)}


class _Column(NamedTuple):
    variable: Variable
    low: Floats
    high: Floats


def adapt_cases(base: RuleBase, *sides: BaseCases) -> Cases:
    """The cases for a base that takes each declaration from one of the sides. What none can give is unknown."""
    first = sides[0]
    cases, count = first.cases, len(first.cases)
    labels = {name: _find_column(output, sides).low for name, output in base.outputs.items()}
    if list(base.inputs.values()) == list(first.base.inputs.values()):
        return replace(cases, labels=labels)
    columns = [_find_column(variable, sides) for variable in base.inputs.values()]
    values = np.array([column.low for column in columns]).reshape(len(columns), count)
    in_words = any(side.cases.highs is not None for side in sides)
    highs = np.array([column.high for column in columns]).reshape(values.shape) if in_words else None
    return Cases(tuple(base.inputs), values, highs, labels, cases.groups)


def _find_column(wanted: Variable, sides: tuple[BaseCases, ...]) -> _Column:
    """An input or true outcome, from the side whose declaration is most like it."""
    alike = [
        column
        for side in sides
        if (column := side.columns.get(fold(wanted.name)))
        and (type(column.variable), column.variable.kind) == (type(wanted), wanted.kind)
    ]
    if not alike:
        unknown = np.full(len(sides[0].cases), np.nan)
        return _Column(wanted, unknown, unknown)
    found = max(alike, key=lambda each: (_how_read(each.variable) == _how_read(wanted), each.variable == wanted))
    return found if found.variable.values == wanted.values else _recode(found, wanted)


def _recode(found: _Column, wanted: Variable) -> _Column:
    """A category's codes as another declaration counts them. The last two are for other values and for unknowns."""
    positions = {fold(value): position for position, value in enumerate(wanted.values)}
    other = len(positions) if getattr(wanted, "allows_others", False) else np.nan
    codes = np.array([*(positions.get(fold(value), other) for value in found.variable.values), other, np.nan])
    recoded = codes[np.nan_to_num(found.low, nan=-1).astype(np.intp)]
    return _Column(wanted, recoded, recoded)


def _how_read(variable: Variable) -> object:
    return variable.values, variable.column, variable.codes, variable.blank


class SharedRows(NamedTuple):
    """The rows of a table that are good for both bases."""

    old: Cases
    new: Cases
    numbers: Ints  # As `hes explain --case` counts them.


def find_shared_rows(old: CaseTable, new: CaseTable) -> SharedRows:
    good = old.valid & new.valid
    return SharedRows(old.cases.take(good[old.valid]), new.cases.take(good[new.valid]), np.flatnonzero(good) + 1)


class ChangedCase(NamedTuple):
    case: int
    before: Value  # None where the rules give no answer.
    after: Value
    truth: Value
    effect: str | None  # "fixed" or "broken".


@dataclass(frozen=True)
class OutputComparison:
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


def compare_versions(old: RuleBase, new: RuleBase, rows: SharedRows) -> list[OutputComparison]:
    """For each output that both declare, by the rules alone."""
    before, after = score_outputs(old, rows.old), score_outputs(new, rows.new)
    return [_compare_output(before[name], result, rows.numbers) for name, result in after.items() if name in before]


def _compare_output(was: ScoredAnswers, now: ScoredAnswers, numbers: Ints) -> OutputComparison:
    otherwise, gains = was.answers_otherwise(now), now.gains_since(was)
    changed = [
        ChangedCase(int(numbers[at]), was.answer_in(at), now.answer_in(at), now.truth_in(at), _effect(gains[at]))
        for at in np.flatnonzero(otherwise).tolist()
    ]
    other_verdicts = int(((was.answers.verdict != now.answers.verdict) & ~otherwise).sum())
    name, errors = now.answers.output.name, (was.estimate_errors, now.estimate_errors)
    return OutputComparison(name, now.labelled, was.accuracy, now.accuracy, other_verdicts, changed, *errors)


def _effect(gain: float) -> str | None:
    return "fixed" if gain > 0 else "broken" if gain < 0 else None
