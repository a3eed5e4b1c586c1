"""How the answers of two versions of a rule base differ on the same cases."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hes.arrays import Floats, Ints
from hes.cases.reader import CaseTable
from hes.engine.answers import TOLERANCE
from hes.engine.cases import Cases
from hes.evaluation.likelihood import Likelihood
from hes.evaluation.measures import Measures, measure_versions
from hes.evaluation.scoring import Errors, ScoredAnswers, ScoredOutputs, score_outputs
from hes.language.source import fold
from hes.language.tree import Kind, RuleBase, Value, Variable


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


@dataclass(frozen=True)
class ClassEvidence:
    """For the cases that truly are of one class."""

    fixes: int
    breaks: int
    gain: float  # By how much their mean log loss falls.


@dataclass(frozen=True)
class Evidence:
    """What a change does for one output with classes, also where it changes no answer."""

    gain: float  # By how much the mean log loss falls, with the scale and shifts fitted to each version.
    gain_error: float
    fit: str  # The same in a word, from "clearly better" to "clearly worse".
    classes: dict[str, ClassEvidence]


class Judge:
    """Weighs earlier versions of a base against one whose answers are known."""

    def __init__(self, after: ScoredOutputs, versions: int) -> None:
        self._after = {key: each for key, each in after.items() if each.truth.output.values and each.labelled}
        self._likelihoods = {key: Likelihood(each.truth, versions) for key, each in self._after.items()}
        self._losses = {
            key: each.measure_losses(self._after[key].answers.scores[:, each.rows])
            for key, each in self._likelihoods.items()
        }

    def weigh(self, before: ScoredOutputs) -> dict[str, Evidence]:
        """By the name of each output with true classes."""
        shared = (key for key in self._after if key in before)
        return {self._after[key].truth.output.name: self._weigh_output(key, before[key]) for key in shared}

    def _weigh_output(self, key: tuple[str, Kind], was: ScoredAnswers) -> Evidence:
        now, likelihood, losses = self._after[key], self._likelihoods[key], self._losses[key]
        output = now.truth.output
        scores = was.scores_for(output)[:, likelihood.rows]
        is_same = np.ptp(scores - now.answers.scores[:, likelihood.rows], axis=1).max() < TOLERANCE
        earlier, changed = losses if is_same else likelihood.measure_losses(scores), now.gains_since(was)
        fixes, breaks = (
            np.bincount(now.truth.classes[each], minlength=len(scores)) for each in (changed > 0, changed < 0)
        )
        rows = zip(
            output.values, fixes.tolist(), breaks.tolist(), likelihood.average_by_class(earlier - losses), strict=True
        )
        gain = likelihood.compare(earlier, losses)
        return Evidence(gain.size, gain.error, gain.word, {row[0]: ClassEvidence(*row[1:]) for row in rows})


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
    return replace(cases, inputs=tuple(base.inputs), values=values, highs=highs, labels=labels, unasked=None)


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
    before, after = (x.cases if good.sum() == len(x.cases) else x.cases.take(good[x.valid]) for x in (old, new))
    return SharedRows(before, after, np.flatnonzero(good) + 1)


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
    measures: list[Measures] | None  # Before and after, for an output with true classes.
    evidence: Evidence | None

    def to_dict(self) -> dict[str, Any]:
        errors = {name: each._asdict() for name, each in vars(self).items() if isinstance(each, Errors)}
        before, after = self.measures or (None, None)
        return {
            **vars(self),
            **errors,
            "changed": [case._asdict() for case in self.changed],
            "auc_before": before and before.auc,
            "auc_after": after and after.auc,
            "log_loss_before": before and before.log_loss,
            "log_loss_after": after and after.log_loss,
            "measures": before and after and {"before": asdict(before), "after": asdict(after)},
            "evidence": self.evidence and asdict(self.evidence),
        }


def compare_versions(old: RuleBase, new: RuleBase, rows: SharedRows) -> list[OutputComparison]:
    """For each output that both declare, by the rules alone."""
    before, after = score_outputs(old, rows.old), score_outputs(new, rows.new)
    evidence = Judge(after, 1).weigh(before)
    return [
        _compare_output(before[key], now, rows.numbers, evidence.get(now.truth.output.name))
        for key, now in after.items()
        if key in before
    ]


def _compare_output(
    was: ScoredAnswers, now: ScoredAnswers, numbers: Ints, evidence: Evidence | None
) -> OutputComparison:
    otherwise, gains = was.answers_otherwise(now), now.gains_since(was)
    changed = [
        ChangedCase(int(numbers[at]), was.answer_in(at), now.answer_in(at), now.truth_in(at), _effect(gains[at]))
        for at in np.flatnonzero(otherwise).tolist()
    ]
    other_verdicts = int(((was.answers.verdict != now.answers.verdict) & ~otherwise).sum())
    name, errors = now.answers.output.name, (was.estimate_errors, now.estimate_errors)
    measures = measure_versions([was, now]) if evidence and was.labelled else None
    return OutputComparison(
        name, now.labelled, was.accuracy, now.accuracy, other_verdicts, changed, *errors, measures, evidence
    )


def _effect(gain: float) -> str | None:
    return "fixed" if gain > 0 else "broken" if gain < 0 else None
