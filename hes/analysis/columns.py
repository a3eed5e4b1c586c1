"""What a table of cases holds for each input and output."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hes.arrays import Floats
from hes.cases.reader import CaseTable
from hes.cases.values import OTHER
from hes.language.tree import RuleBase, Variable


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
        return {**{name: value for name, value in vars(self).items() if name != "numbers"}, **self.numbers}


_PARTLY, _IN_WORDS = "(a degree)", "(in words)"
_MIXED = (OTHER, _PARTLY, _IN_WORDS)


def describe_columns(base: RuleBase, table: CaseTable) -> list[Column]:
    cases = table.cases
    labels = [cases.outcomes(name) for name in base.outputs]
    variables = [*base.inputs.values(), *base.outputs.values()]
    return [
        _described(variable, table, low, high)
        for variable, low, high in zip(variables, [*cases.values, *labels], [*cases.upper_ends, *labels], strict=True)
    ]


def _described(variable: Variable, table: CaseTable, low: Floats, high: Floats) -> Column:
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
    counts = {value: count for value, count in counts.items() if count or value not in _MIXED}
    return Column(variable.name, heading, len(known), len(low) - len(known), counts, numbers)
