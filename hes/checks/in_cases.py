"""What a table of cases holds for each declaration, and the weak spots that only it shows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hes.arrays import Floats
from hes.cases.reader import CaseTable
from hes.cases.values import OTHER
from hes.checks.findings import Diagnostic, Severity, place_of
from hes.counting import counted, listed
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.evaluation.rule_records import RuleRecord, count_rule_records
from hes.language.lexer import print_label, print_name
from hes.language.meaning import used_inputs
from hes.language.tree import Output, Rule, RuleBase, Variable
from hes.language.values import Day

_PARTLY, _IN_WORDS = "(a degree)", "(in words)"
_ENOUGH = 5  # A rule is not judged on fewer cases.
_CLEAR = 2.0  # Standard deviations.


@dataclass(frozen=True)
class Column:
    name: str
    heading: str | None  # None if the table has no column for it.
    known: int
    unknown: int
    counts: dict[str, int] = field(default_factory=dict)  # Of each value or, for a number, of those given in words.
    numbers: dict[str, float] = field(default_factory=dict)

    @property
    def is_constant(self) -> bool:
        if self.numbers:
            return self.numbers["min"] == self.numbers["max"] and not self.counts
        return any(count == self.known for value, count in self.counts.items() if value not in _MIXED)

    def to_dict(self) -> dict[str, Any]:
        numbers = {key: each.isoformat() if isinstance(each, Day) else each for key, each in self.numbers.items()}
        return {**{name: value for name, value in vars(self).items() if name != "numbers"}, **numbers}


_MIXED = (OTHER, _PARTLY, _IN_WORDS)


def describe_columns(base: RuleBase, table: CaseTable) -> list[Column]:
    cases = table.cases
    labels = [cases.outcomes(name) for name in base.outputs]
    variables = [*base.inputs.values(), *base.outputs.values()]
    return [
        _describe_column(variable, table, low, high)
        for variable, low, high in zip(variables, [*cases.values, *labels], [*cases.upper_ends, *labels], strict=True)
    ]


def _describe_column(variable: Variable, table: CaseTable, low: Floats, high: Floats) -> Column:
    heading = table.headings[table.positions[variable.name]] if variable.name in table.positions else None
    known, exact = low[~np.isnan(low)], low[low == high]
    numbers: dict[str, float] = {}
    if variable.kind == "category":
        tally = np.bincount(known.astype(np.intp), minlength=len(variable.values) + 1).tolist()
        counts = dict(zip((*variable.values, OTHER), tally, strict=True))
    elif variable.kind == "fact":
        yes, no = int((known == 1).sum()), int((known == 0).sum())
        counts = {"yes": yes, "no": no, _PARTLY: len(known) - yes - no}
    else:
        counts = {_IN_WORDS: len(known) - len(exact)}
        if len(exact):
            least, median, most = np.quantile(exact, [0, 0.5, 1]).tolist()
            numbers = {"min": least, "median": median, "mean": float((exact / len(exact)).sum()), "max": most}
            numbers = {key: variable.as_value(number) for key, number in numbers.items()}
    counts = {value: count for value, count in counts.items() if count or value not in _MIXED}
    return Column(variable.name, heading, len(known), len(low) - len(known), counts, numbers)


def rule_findings(base: RuleBase, cases: Cases, known: Sequence[Diagnostic]) -> Iterator[Diagnostic]:
    """Without what the `known` findings say already."""
    if not len(cases):
        return
    dead = {each.subject for each in known if each.kind == "never holds"}
    program = Program(base)
    rules = list(base.rules.values())
    rows = [program.row(rule.condition) for rule in rules]
    strongest = np.max([program.trace(block).table[rows, 0].max(axis=1) for _, block in program.blocks(cases)], axis=0)
    for rule, degree in zip(rules, strongest.tolist(), strict=True):
        if degree < (0.5 - 1e-9 if rule.standing == "decisive" else 1e-9) and rule.name not in dead:
            message = f"Rule {print_name(rule.name)} never fires in the {counted(len(cases), 'case')}."
            remedy = "If it is for a rare sign, keep it and give it a TEST. If not, check its terms and their units."
            yield Diagnostic("never fires", "warning", rule.name, place_of(rule), message, remedy)
    classes = {name: labels for name, labels in cases.labels.items() if base.outputs[name].kind == "category"}
    for record in count_rule_records(program, replace(cases, labels=classes)):
        yield from _judge(base, base.rules[record.rule], record, cases)


def _judge(base: RuleBase, rule: Rule, record: RuleRecord, cases: Cases) -> Iterator[Diagnostic]:
    """A vote is judged by the likelihood, so one for a rare class counts though it is mostly wrong or flips nothing."""
    output = base.outputs.get(record.about)
    if output is None or record.value not in output.values or record.right is None or record.wrong is None:
        return
    name, right, fired = print_name(rule.name), record.right, record.right + record.wrong
    said = f"{print_name(output.name)} IS {'NOT ' if record.against else ''}{print_label(record.value)}"
    labels = cases.labels[output.name][cases.labelled(output.name)]
    usual = float(np.mean((labels == output.values.index(record.value)) != record.against))
    if _is_mostly_wrong(rule, record, fired, usual):
        message = (
            f"Rule {name} is mostly wrong: {said} is true in only {right:,} of the {fired:,} "
            f"cases where it fires ({right / fired:.0%}), against {usual:.0%} of all cases."
        )
        remedy = "Check its conclusion and terms, or let hes refine propose a change."
        yield Diagnostic(
            "mostly wrong", "warning", rule.name, place_of(rule), message + _effect(output, record), remedy
        )
    elif record.fit == "clearly worse":
        message = f"Rule {name} worsens the fit: without its vote {said}, the scores match the outcomes clearly better."
        remedy = "Its weight may be too high, or other rules may count the same evidence. hes refine can tune it."
        yield Diagnostic("worse fit", "note", rule.name, place_of(rule), message + _effect(output, record), remedy)


def _is_mostly_wrong(rule: Rule, record: RuleRecord, fired: int, usual: float) -> bool:
    right, expected, fit = record.right or 0, usual * fired, record.fit or ""
    if 2 * right >= fired or fired < _ENOUGH:
        return False
    if rule.standing == "decisive":
        return True
    if right >= round(expected) or fit.endswith("better"):  # Its class is no rarer there than elsewhere, or it helps.
        return False
    # A base that ranks no better than chance fits the same with the rule and without it.
    return fit.endswith("worse") or expected - right > _CLEAR * math.sqrt(expected * (1 - usual))


def _effect(output: Output, record: RuleRecord) -> str:
    """Which class gains right answers by the vote, and which loses them."""
    if record.class_found is None or record.fixes is None or record.breaks is None:
        return ""
    others = [print_label(value) for value in output.values if value != record.value]
    changes = {
        print_label(record.value or ""): record.class_found,
        others[0] if len(others) == 1 else "the other classes": record.fixes - record.breaks - record.class_found,
    }
    parts = [f"{abs(net):,} {'more' if net > 0 else 'fewer'} of {which}" for which, net in changes.items() if net]
    return f" With it, the rules find {' and '.join(parts)}." if parts else ""


def column_findings(base: RuleBase, columns: Sequence[Column]) -> Iterator[Diagnostic]:
    """Where the table is readable, yet not what the declarations lead one to expect."""
    used = {*used_inputs(base), *base.outputs}
    for column in columns:
        variable = base.variables[column.name]
        if column.name in used and (mismatch := _mismatch(variable, column)):
            severity, message, remedy = mismatch
            yield Diagnostic("mismatch", severity, column.name, place_of(variable), message, remedy)


def _mismatch(variable: Variable, column: Column) -> tuple[Severity, str, str] | None:
    name, total = print_name(variable.name), column.known + column.unknown
    if column.heading is None and isinstance(variable, Output):
        message = f"The table has no column for {name}, so its rules cannot be judged."
        return "note", message, "Add the true outcomes, or name their column with COLUMN."
    if total < 2 * _ENOUGH:
        return None
    if not column.known:
        return "warning", f"{name} is unknown in all {total:,} cases.", "Fill in its column, or do without it."
    if isinstance(variable, Output) and (absent := [value for value in variable.values if not column.counts[value]]):
        message = f"No case has the true outcome {name} IS {listed(map(print_label, absent), 'or')}."
        return "warning", message, "Add such cases: without them, nothing can be learned about it."
    if column.is_constant:
        return "note", f"{name} has the same value wherever it is known.", "Check that this is the right column."
    if absent := [value for value in variable.values if not column.counts[value]]:
        message = f"No case has {name} IS {listed(map(print_label, absent), 'or')}."
        return "note", message, "If the table spells it otherwise, say so with CODES."
    return None
