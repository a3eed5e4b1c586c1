"""Running made-up cases through the engine, to see whether they show a weak spot."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hes.analysis.expectations import clear_answer
from hes.cases.values import cases_from_values
from hes.engine.answers import NO_CLASS, fires
from hes.engine.program import Program
from hes.engine.step import Sheet
from hes.language.tree import Rule, RuleBase, Value


class Trial(NamedTuple):
    """What became of one case."""

    program: Program
    rows: Mapping[str, int]  # Of each rule's condition in the sheet.
    sheet: Sheet
    case: int

    def degree(self, rule: Rule) -> float:
        return float(self.sheet.table[self.rows[rule.name], 0, self.case])

    def fires(self, rule: Rule) -> bool:
        return bool(fires(self.sheet.table[self.rows[rule.name], 0, self.case]))

    def could_hold(self, rule: Rule) -> bool:
        return bool(self.sheet.table[self.rows[rule.name], -1, self.case] > 0)

    def bounds_of(self, number: str) -> tuple[float, float]:
        return self.program.ends(self.sheet, self.program.graph.value_of(number), self.case)

    def clear_answer(self, output: str) -> str | None:
        return clear_answer(self.sheet.answers[output], self.case)

    def is_conflict(self, output: str) -> bool:
        return bool(self.sheet.answers[output].answer[self.case] == NO_CLASS)

    def is_ruled_out(self, output: str, value: str | None) -> bool:
        """Whether a decisive rule excludes this class or, for None, any class."""
        answers = self.sheet.answers[output]
        if answers.ruled_out is None:
            return False
        excluded = answers.ruled_out[:, self.case]
        return bool(excluded.any() if value is None else excluded[answers.output.values.index(value)])


class Bench:
    def __init__(self, base: RuleBase) -> None:
        self.program = Program(base)
        self.rows = {name: self.program.row(rule.condition) for name, rule in base.rules.items()}

    def trials(self, cases: Sequence[Mapping[str, Value]]) -> Iterator[Trial]:
        if not cases:
            return
        for _, block in self.program.blocks(cases_from_values(self.program.base, cases)):
            sheet = self.program.trace(block)
            yield from (Trial(self.program, self.rows, sheet, case) for case in range(len(block)))
