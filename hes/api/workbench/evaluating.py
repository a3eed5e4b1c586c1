"""How the rules fare on one of the base's tables, and trying out and setting a cut-off there."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from hes.api.cutoffs import cutoff
from hes.api.job import Job, Result
from hes.api.reports import find_id_column
from hes.api.reviewed import find_review, name_after_cutoff, save_review
from hes.api.workbench.held_out import find_held_out
from hes.api.workbench.tables import Table
from hes.api.workbench.tasks import Task
from hes.api.workbench.workspace import Workspace
from hes.arrays import Ints
from hes.counting import counted
from hes.engine.answers import Verdict
from hes.errors import CaseError, NotFoundError, SettingError, StaleError
from hes.evaluation.breakdown import divide_by
from hes.evaluation.cutoffs import ClassCutoffs, CutoffStop, order_classes, rank_cases
from hes.evaluation.evaluate import ClassEvaluation, Evaluation, evaluate
from hes.explanation.phrases import find_yes
from hes.explanation.wording import word_name, word_value
from hes.fitting.cutoff import CutoffError, RankedCases, move_defaults
from hes.language.lexer import quoted
from hes.language.meaning import fingerprint
from hes.language.tree import RuleBase
from hes.render.cutoff_summary import describe_new_cutoff, format_cutoff
from hes.render.evaluation_page import ClassPage, EstimatePage, Headline, ListedCase, word_held_out
from hes.render.fit_summaries import describe_breakdown, describe_evaluation
from hes.render.text import Blocks

PAGE = 50  # Cases in a list.
_MOST_STOPS, _WORST = 100, 10


class Trial:
    """The rules as they stand on one table, with an eye on one output and, if that has classes, on one of those.

    It raises what keeps the rules or the table from being read.
    """

    def __init__(self, space: Workspace, table: Table, output: str = "", sought: int = -1) -> None:
        self._space, self.table, self._revision = space, table, space.file.read().revision
        self.base, self._source, job = space.open_base(), space.tables.source(table), Job(**table.options)
        rules = self.base.rules
        has_outcomes = any(name in rules.outputs for name in space.tables.read(table, rules).positions)
        self._read = job.open_cases(self._source, rules, labels=has_outcomes)
        self.notes = [*self.base.notes, *job.notes]
        # Those that there is something to evaluate by.
        self.outputs = {name: each for name, each in rules.outputs.items() if self._read.cases.labelled(name).any()}
        self.output = self.outputs.get(output) or next(iter((self.outputs or rules.outputs).values()))
        known = self._read.cases.labelled(self.output.name)
        self._cases, self._rows = self._read.cases.take(known), np.flatnonzero(self._read.valid)[known]
        self._answers, self._wanted = self.base.answer(self._cases)[self.output.name], sought

    @property
    def headings(self) -> list[str]:
        return [each for each in self._read.headings if each.strip()]

    @property
    def held_out(self) -> Headline | None:
        """What the refinement that made these rules measured."""
        if not (kept := find_held_out(self._space, self.base.rules)):
            return None
        return word_held_out(self.output, kept.figures, kept.method, kept.table, is_as_proposed=kept.is_as_proposed)

    def is_changed_since(self, comparison: Task) -> bool:
        """Whether the rules mean something else than they did when that task began."""
        return bool(comparison.result["fingerprint"] != fingerprint(self.base.rules))

    def list_outputs(self) -> dict[str, str]:
        return {name: word_name(each) for name, each in self.outputs.items()}

    def evaluate(self, by: str = "") -> Result[Evaluation]:
        """If the cases cannot be divided `by` that column, a note says why."""
        groups, notes = None, []
        try:
            groups = divide_by(self._read, self.base.rules, by) if by else None
        except CaseError as error:
            notes.append(str(error))
        return Result(evaluate(self.base, self._read.cases, groups), notes, self._describe)

    def lay_out(self, evaluation: Evaluation) -> ClassPage | EstimatePage:
        own = evaluation.outputs[self.output.name]
        if isinstance(own, ClassEvaluation):
            area = self._ranked.auc(self.sought)[0]
            return ClassPage(own, self.sought, self._rival, [(x, self._find_obstacle(x)) for x in self.stops], area)
        return EstimatePage(own, self._answers.scores[0], self._cases.outcomes(self.output.name))

    @cached_property
    def sought(self) -> int:
        """The class whose cut-off is slid. By default it is the one that says yes, or else the one found least."""
        if 0 <= self._wanted < len(self.output.values):
            return self._wanted
        if yes := find_yes(self.output):
            return self.output.values.index(yes)
        totals, found = self._ranked.totals(), self._ranked.recall(np.zeros(len(self._order)))
        return min(self._order[1:], key=lambda each: (not totals[each], found[each]))

    @cached_property
    def stops(self) -> list[CutoffStop]:
        """None unless the table has cases of the sought class, and of another."""
        is_own = self._ranked.labels == self.sought
        return self._cutoffs.list_stops(_MOST_STOPS) if is_own.any() and not is_own.all() else []

    @property
    def stamp(self) -> str:
        """What a form sends back, to show which stops its user saw."""
        return hashlib.sha256(repr((self._revision, [each.row for each in self.stops])).encode()).hexdigest()[:16]

    def list_cell(self, cell: int, stop: int, start: int = 0) -> tuple[int, list[ListedCase]]:
        """How many cases a cell of the confusion matrix has at this stop, and a page of them. Cells count by row."""
        width = len(self.output.values) + 1
        bias = -self.stops[stop].row.lead if 0 <= stop < len(self.stops) else 0.0
        answer = self._cutoffs.answer_with(bias) if bias else self._answers.answer
        found = np.flatnonzero(self._ranked.labels * width + answer % width == cell)
        chances = self._answers.probabilities()
        page = found[max(start, 0) :][:PAGE]
        return len(found), self._list(page, [None] * len(page) if chances is None else chances[self.sought, page], bias)

    def list_worst(self) -> list[ListedCase]:
        """For a numeric output: the cases whose estimates are furthest off."""
        estimates = self._answers.scores[0]
        gaps = np.abs(estimates - self._cases.outcomes(self.output.name))
        worst = np.argsort(-gaps, kind="stable")[: min(_WORST, int((gaps > 0).sum()))]
        return self._list(worst, estimates[worst])

    def set_cutoff(self, stop: int, stamp: str, who: str) -> list[str]:
        """Write it into the file. Returns what that has done."""
        if not self.output.values or stamp != self.stamp:
            raise StaleError("The rules or the cases have changed since this page was opened. Look at it again.")
        if not 0 <= stop < len(self.stops):
            raise NotFoundError("There is no such cut-off.")
        row, value = self.stops[stop].row, self.output.values[self.sought]
        if row.mark:
            return ["That is the present cut-off, so nothing has changed. Slide it first."]
        aim = {f"{self.output.name}={value}": row.flagged_share}
        result = cutoff(self.base, self._source, flag=aim, **self.table.options).details
        if result.base is None:
            failures = "".join(f"\n{quoted(each.test.name)}: {each.reason}" for each in result.broken)
            raise SettingError(
                f"This cut-off is not set, as it would break {counted(len(result.broken_tests), 'test')}:{failures}\n"
                "Choose one nearer to the present cut-off or, if a test is wrong, remove it under Rules."
            )
        what, new = f"Set the cut-off for {word_value(self.output, value)} to {format_cutoff(row)}", result.base
        if self.base.network:
            self._space.file.replace(new, who, what, self._revision)
        else:  # A stale network stays named, so that it is still missed.
            self._space.file.change(lambda _: new.rules, who, what, self._revision)
        self._pass_on_review(new.rules)
        return [describe_new_cutoff(result.tables[0]), *result.consequences]

    def _find_obstacle(self, stop: CutoffStop) -> str:
        """Why no defaults can give this cut-off, if so."""
        bias = -stop.row.lead * (np.arange(len(self.output.values)) == self.sought)
        try:
            if bias.any():
                move_defaults(self.base.rules, self.output.name, bias)
        except CutoffError as error:
            return str(error)
        return ""

    def _describe(self, evaluation: Evaluation) -> Blocks:
        """Any groups come first, as they were asked for."""
        if evaluation.by:
            yield from describe_breakdown(evaluation.by, self.output.name, evaluation.outputs[self.output.name])
        yield from describe_evaluation(replace(evaluation, by=None))

    def _pass_on_review(self, rules: RuleBase) -> None:
        """A review is found by the meaning of its rules. Its decisions still hold after a cut-off, until released."""
        space, changes = self._space, find_review(self._space.book.folder, self.base.rules)
        if changes and all(each.review != changes for each in space.book.bases.list_releases(space.name)):
            save_review(name_after_cutoff(space.file.path), rules, changes)

    @cached_property
    def _ranked(self) -> RankedCases:
        return rank_cases(self._answers, self._cases)

    @cached_property
    def _order(self) -> list[int]:
        return order_classes(self.base.rules, self.output.name, self._ranked.totals())

    @property
    def _rival(self) -> int:
        return next(each for each in self._order if each != self.sought)

    @cached_property
    def _cutoffs(self) -> ClassCutoffs:
        return ClassCutoffs(self._answers, self._ranked, self.sought, self._rival)

    def _list(self, which: Ints, figures: Iterable[float | None], bias: float = 0.0) -> list[ListedCase]:
        """The verdicts are known only for the present cut-off."""
        column, truth = find_id_column(self._read), self._cases.outcomes(self.output.name)
        return [
            ListedCase(
                row + 1,
                "" if column is None else self._read.row_texts(row)[column],
                "" if bias else Verdict(self._answers.verdict[at]).word,
                figure,
                float(truth[at]),
            )
            for at, row, figure in zip(which, self._rows[which].tolist(), figures, strict=True)
        ]
