"""What the text in the editor does to the cases and the tests, and what its last edit changed."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hes.api.workbench.editor_text import Problem, open_text
from hes.api.workbench.tables import Table
from hes.api.workbench.workspace import Workspace
from hes.cases.reader import CaseTable
from hes.checks.in_cases import rule_findings
from hes.checks.tests import SelfTestResult, run_self_tests
from hes.engine.answers import Verdict
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import CaseError, HesError
from hes.evaluation.effects import find_shared_rows
from hes.evaluation.rule_records import RuleRecord, count_rule_records
from hes.evaluation.scoring import ScoredAnswers, ScoredOutputs, score_answers
from hes.explanation.wording import word_outcome
from hes.language.diff import Difference, find_differences
from hes.language.tree import RuleBase
from hes.render.change_words import ChangeWords

MOST_CASES = 100  # In a list.


class ListedCase(NamedTuple):
    number: int
    answer: str
    truth: str
    before: str = ""
    gain: float = 0.0  # 1 if the edit fixed it, and -1 if it broke it.


@dataclass
class OutputEffect:
    """By the rules alone, whatever the verdict."""

    now: ScoredAnswers
    verdicts: dict[str, int]
    wrong: list[ListedCase]
    was: ScoredAnswers | None = None  # Before the edit. What follows is about the difference.
    changed: list[ListedCase] = field(default_factory=list)  # The broken ones first.
    counts: Counter[float] = field(default_factory=Counter)  # Of all changed cases, by their gain.
    other_verdicts: int = 0

    @property
    def lacks_default(self) -> bool:
        """Whether some cases are undecided for want of any vote."""
        answers = self.now.answers
        is_open = (answers.verdict == Verdict.UNDECIDED) & (answers.answer == 0) & ~answers.scores.any(axis=0)
        return bool(answers.output.values and is_open.any())


@dataclass
class Effects:
    rules: RuleBase
    tests: SelfTestResult
    differences: list[Difference] | None  # None if there has been no edit.
    table: Table | None
    table_error: CaseError | None = None
    cases: int = 0
    skipped: int = 0
    outputs: list[OutputEffect] = field(default_factory=list)
    records: list[RuleRecord] = field(default_factory=list)


def measure_effects(space: Workspace, text: str, before: str) -> Effects:
    """`before` is the text as the edit found it. Raises `RulesError` if the text has errors."""
    opened, differences = open_text(space, text), None
    rules, table, old = opened.rules, space.tables.in_use, open_text(space, before)
    with suppress(HesError):  # The edit may have mended an error.
        differences = _word_differences(old.rules, rules) if before != text else None
    effects = Effects(rules, run_self_tests(rules), differences, table)
    if table is None or not rules.outputs:
        return effects
    try:
        read = space.tables.read(table, rules)
    except CaseError as error:
        effects.table_error = error
        return effects
    effects.cases, effects.skipped = len(read.cases), read.faults.rows
    if not effects.cases or not (rules.rules or rules.defaults):
        return effects
    scored = _score(opened.program, read.cases)
    effects.outputs = [_summarise(each, np.flatnonzero(read.valid) + 1) for each in scored.values()]
    effects.records = count_rule_records(opened.program, read.cases, with_fit=False)
    if differences:
        with suppress(CaseError):  # The edit may be what made the table readable.
            _compare(effects, old.program, space.tables.read(table, old.rules), opened.program, read)
    return effects


def _word_differences(old: RuleBase, new: RuleBase) -> list[Difference]:
    words = ChangeWords(old, new)
    return [replace(each, subject=words.word_difference(each)[0]) for each in find_differences(old, new)]


def find_weak_rules(space: Workspace, text: str) -> list[Problem]:
    """The weak spots that only cases show. They take as long as the effects, which should not wait for them."""
    opened, table = open_text(space, text), space.tables.in_use
    if table is None or not opened.rules.rules:
        return []
    cases = space.tables.read(table, opened.rules).cases
    return opened.locate(rule_findings(opened.rules, cases, opened.findings))


@lru_cache(2)  # An edit starts from the text of the one before.
def _score(program: Program, cases: Cases) -> ScoredOutputs:
    return score_answers(program.run(cases), cases)


def _summarise(now: ScoredAnswers, numbers: np.ndarray) -> OutputEffect:
    output, counts = now.answers.output, np.bincount(now.answers.verdict, minlength=len(Verdict)).tolist()
    if output.values:
        wrong = np.flatnonzero(now.truth.known & ~now.is_right)
    else:  # The furthest from the truth first.
        errors = np.nan_to_num(np.abs(now.answers.scores[0] - now.truth.values), nan=np.inf)
        wrong = np.argsort(-np.where(now.truth.known, errors, -1), kind="stable")[: now.labelled]
    listed = [_list_case(now, at, numbers) for at in wrong[:MOST_CASES].tolist()]
    return OutputEffect(now, {each.word: counts[each] for each in Verdict if counts[each]}, listed)


def _compare(effects: Effects, old: Program, for_old: CaseTable, new: Program, read: CaseTable) -> None:
    rows = find_shared_rows(for_old, read)
    before, after = _score(old, rows.old), _score(new, rows.new)
    for effect, (key, now) in zip(effects.outputs, after.items(), strict=True):
        if (was := before.get(key)) is None:
            continue
        otherwise, gains = was.answers_otherwise(now), now.gains_since(was)
        changed = np.flatnonzero(otherwise)
        effect.was, effect.counts = was, Counter(gains[changed].tolist())
        effect.other_verdicts = int(((was.answers.verdict != now.answers.verdict) & ~otherwise).sum())
        for at in changed[np.argsort(gains[changed], kind="stable")][:MOST_CASES].tolist():
            earlier = word_outcome(was.answers.output, was.answer_in(at))
            effect.changed.append(_list_case(now, at, rows.numbers)._replace(before=earlier, gain=gains[at]))


def _list_case(scored: ScoredAnswers, at: int, numbers: np.ndarray) -> ListedCase:
    output = scored.answers.output
    return ListedCase(
        int(numbers[at]), word_outcome(output, scored.answer_in(at)), word_outcome(output, scored.truth_in(at))
    )
