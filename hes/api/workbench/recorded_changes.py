"""The recorded cases that one version of a base answers otherwise than another."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hes.api.knowledge_base import KnowledgeBase
from hes.api.workbench.tables import RECORDED
from hes.api.workbench.workspace import Workspace
from hes.arrays import Flags
from hes.cases.reader import CaseTable
from hes.counting import counted
from hes.engine.answers import Verdict
from hes.errors import CaseError
from hes.evaluation.effects import find_shared_rows
from hes.evaluation.scoring import ScoredAnswers, score_answers
from hes.explanation.wording import word_name, word_outcome
from hes.language.source import fold

_FIRST_PAGE, _PAGE = 10, 100


class ChangedAnswer(NamedTuple):
    """In words."""

    output: str
    before: tuple[str, str]  # The answer and the verdict.
    after: tuple[str, str]
    truth: str
    effect: str  # "fixed", "broken" or nothing.


class ChangedRecord(NamedTuple):
    number: int
    id: str
    answers: list[ChangedAnswer]  # Empty if the new version would refuse it.


@dataclass(frozen=True)
class RecordedChanges:
    """A record counts if it does for any output that both versions have."""

    records: int
    fault: str = ""  # Why they cannot be compared.
    answered_otherwise: int = 0
    other_verdicts: int = 0  # These keep their answers.
    fixed: int = 0
    broken: int = 0
    refused: int = 0  # The new version cannot read them.
    unread: int = 0  # The old one cannot.
    page: tuple[ChangedRecord, ...] = ()  # The refused and the broken come first.
    rest: int = 0  # How many follow the page,
    next: int = 0  # from this place on.
    is_fitted: bool = False  # The new version was fitted to these records.

    @property
    def summary(self) -> list[str]:
        lead = f"{self.answered_otherwise:,}" if self.answered_otherwise else "None"
        lines = [f"{lead} of {counted(self.records - self.unread, 'case')} would get another answer."]
        if self.fixed or self.broken:
            lines.append(f"By their true outcomes, that fixes {self.fixed:,} and breaks {self.broken:,}.")
        if self.is_fitted:
            lines.append("That flatters the new rules, as they were fitted to these cases.")
        if self.other_verdicts:
            lines.append(f"{self.other_verdicts:,} would keep the answer, and get another verdict.")
        if self.refused:
            lines.append(f"{self.refused:,} would be refused.")
        if self.unread:
            lines.append(f"{counted(self.unread, 'other case')} cannot be read with the first of the two versions.")
        return lines


class _Pair:
    """One output under both versions."""

    def __init__(self, was: ScoredAnswers, now: ScoredAnswers) -> None:
        self.was, self.now, self.otherwise = was, now, was.answers_otherwise(now)
        self.moved = self.otherwise | (was.answers.verdict != now.answers.verdict)
        self.gains = now.gains_since(was) * self.otherwise

    def describe(self, at: int) -> ChangedAnswer:
        output = self.now.answers.output
        before, after = (
            (word_outcome(each.answers.output, each.answer_in(at), "no answer"), Verdict(each.answers.verdict[at]).word)
            for each in (self.was, self.now)
        )
        effect = ("", "fixed", "broken")[int(self.gains[at])]
        return ChangedAnswer(word_name(output), before, after, word_outcome(output, self.now.truth_in(at), ""), effect)


def compare_on_records(
    space: Workspace, old: KnowledgeBase, new: KnowledgeBase, start: int = 0
) -> RecordedChanges | None:
    """Both answer each record as it now stands, with their networks. None if there is no record."""
    if not (count := space.book.records.count(space.name)["records"]):
        return None
    table = replace(space.tables.get(RECORDED), skip_bad=True, allow_missing=True)
    try:
        for_old, for_new = space.tables.read_for_each(table, old.rules, new.rules)
    except CaseError as error:
        return RecordedChanges(count, str(error))
    rows = find_shared_rows(for_old, for_new)
    before, after = score_answers(old.answer(rows.old), rows.old), score_answers(new.answer(rows.new), rows.new)
    if not (pairs := [_Pair(before[key], now) for key, now in after.items() if key in before]):
        return RecordedChanges(count, "The two versions have no outcome in common.")

    def in_any(flags: list[Flags]) -> Flags:
        found = np.zeros(len(for_new), dtype=bool)
        found[rows.numbers - 1] = np.any(flags, axis=0)
        return found

    otherwise, moved = in_any([each.otherwise for each in pairs]), in_any([each.moved for each in pairs])
    fixed, broken = in_any([each.gains > 0 for each in pairs]), in_any([each.gains < 0 for each in pairs])
    refused = for_old.valid & ~for_new.valid
    changed = np.flatnonzero(moved | refused)[::-1]
    order = changed[np.lexsort([~each[changed] for each in (otherwise, fixed, broken, refused)])]
    start, end = (start, start + _PAGE) if start > 0 else (0, _FIRST_PAGE)
    shown = {
        row: [] if refused[row] else [each.describe(at) for each in pairs if each.moved[at]]
        for row in order[start:end].tolist()
        for at in [int(rows.numbers.searchsorted(row + 1))]
    }
    marked = {"answered_otherwise": otherwise, "other_verdicts": moved & ~otherwise, "fixed": fixed, "broken": broken}
    marked |= {"refused": refused, "unread": ~for_old.valid}
    page, rest = _find_records(space, for_new, shown), max(len(order) - end, 0)
    is_fitted = bool(fixed.any() and new.seen.includes(new.rules, rows.new).any())
    counts = {name: int(each.sum()) for name, each in marked.items()}
    return RecordedChanges(len(for_new), fault="", page=page, rest=rest, next=end, is_fitted=is_fitted, **counts)


def _find_records(
    space: Workspace, table: CaseTable, shown: dict[int, list[ChangedAnswer]]
) -> tuple[ChangedRecord, ...]:
    """The table's first column has the IDs."""
    ids = {row: table.row_texts(row)[0] for row in shown}
    found = space.book.records.store.find(space.name, list(ids.values()))
    return tuple(ChangedRecord(found[fold(x)].number, x, shown[row]) for row, x in ids.items() if fold(x) in found)
