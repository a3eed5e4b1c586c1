"""An evaluation of one output in the expert's words, with its plots, for the workbench."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hes.arrays import Floats, Ints
from hes.counting import counted, shorten
from hes.explanation.wording import capitalise, format_estimate, word_name, word_value
from hes.render.cutoff_summary import format_cutoff
from hes.render.fit_summaries import METHOD_LEGEND
from hes.render.plots import Square
from hes.render.text import Blocks, TextTable, amount, figure, percent

if TYPE_CHECKING:
    from hes.evaluation.cutoffs import CutoffStop
    from hes.evaluation.evaluate import ClassEvaluation, EstimateEvaluation
    from hes.evaluation.scoring import Accuracy, Errors
    from hes.language.tree import Output, RuleBase
    from hes.learners.compare import MethodComparison
    from hes.render.before_after import Figures

_MOST_IN_GRID, _MOST_MISTAKES, _MOST_IN_HEADLINE, _MOST_DOTS = 12, 20, 8, 1500


class ListedCase(NamedTuple):
    number: int
    id: str
    verdict: str
    figure: float | None  # The estimate, or the probability of the sought class.
    truth: float


class Cell(NamedTuple):
    """Of a confusion matrix."""

    number: int  # Row by row.
    truth: str
    answer: str
    is_right: bool


class Headline(NamedTuple):
    claim: str
    detail: str


def word_held_out(
    output: Output, figures: Figures, method: str, table: str, *, is_as_proposed: bool
) -> Headline | None:
    """What a refinement measured for this output, if anything."""
    if not (own := next((each for each in figures if each["output"] == capitalise(word_name(output))), None)):
        return None
    how = f"{method} The cases were those of {table}."
    if output.values:
        claim, how = f"are right in {own['after']}", f"The 95% interval is {own['interval']}. {how}"
    else:
        claim = f"are off by {own['after']} on average"
    if is_as_proposed:
        return Headline(f"On unseen cases, the rules {claim}.", how)
    guide = "Some changes were then rejected or edited, so for your rules this is only a guide."
    return Headline(f"On unseen cases, the rules as they were proposed {claim}.", f"{how} {guide}")


class ClassPage:
    def __init__(
        self, own: ClassEvaluation, sought: int, rival: int, stops: Sequence[tuple[CutoffStop, str]], area: float
    ) -> None:
        """Each stop comes with any reason why it cannot be set."""
        self.own, self.area, self._sought, self._rival = own, figure(area), sought, rival
        self.classes = [word_value(own.output, each) for each in own.output.values]
        self.sought, self._value = self.classes[sought], own.output.values[sought]
        self.square, confusion = Square((0.0, 1.0), as_percent=True), np.array(own.confusion)
        self.answers = [*self.classes, "no answer"][: len(self.classes) + int(confusion[:, -1].any())]
        self.is_grid = len(self.classes) <= _MOST_IN_GRID
        self.cells = self._choose_cells(confusion)
        self.stops = [self._describe_stop(*each) for each in stops]
        self.present = next((at for at, (each, _) in enumerate(stops) if each.row.mark), 0)
        self.counts = self._write_counts(confusion)

    @property
    def headline(self) -> Headline:
        return self._word(self.own.rules, f"the {counted(self.own.labelled, 'case')}")

    @property
    def headline_on_unseen(self) -> Headline | None:
        """If the base was fitted to a part of the table."""
        unseen = self.own.unseen
        is_part = 0 < unseen.total < self.own.labelled
        return self._word(unseen, f"the {counted(unseen.total, 'case')} that they have not seen") if is_part else None

    @property
    def findings(self) -> list[str]:
        """For the sought class, and then for the others that occur, from the one that is found least."""
        lines, records = [], list(self.own.classes.values())
        for at in sorted(range(len(records)), key=lambda at: (at != self._sought, records[at].recall or 0)):
            if (each := records[at]).cases or each.false_alarms:
                found, alarms = each.cases - each.missed, counted(each.false_alarms, "false alarm")
                line = f"{capitalise(self.classes[at])}: {found:,} of {each.cases:,} found ({percent(each.recall)})"
                if at == self._sought:
                    line += f", with {alarms} among {counted(found + each.false_alarms, 'such answer')}"
                lines.append(f"{line}." if at == self._sought or len(records) == 2 else f"{line}, {alarms}.")
        return shorten(lines, _MOST_IN_HEADLINE, "{:,} more classes are under “All the figures”.")

    @property
    def baseline(self) -> str:
        return f"Always giving the commonest answer would be right in {percent(self.own.commonest_share)}."

    @property
    def curve(self) -> str:
        return " ".join(f"{x},{y}" for x, y in [self.square.place(0, 0), *(each["point"] for each in self.stops)])

    @property
    def calibration(self) -> list[tuple[tuple[float, float], str]]:
        """A point for each band of the sought class's probability, and the same in words."""
        bands = self.own.measures.classes[self._value].bands if self.own.measures else []
        return [
            (
                self.square.place(each.stated, each.observed),
                f"{counted(each.cases, 'case')}: stated {percent(each.stated)}, true in {percent(each.observed)}",
            )
            for each in bands
        ]

    def describe_cell(self, number: int) -> str:
        row, column = divmod(number % (len(self.classes) * (len(self.classes) + 1)), len(self.classes) + 1)
        answer = f"the answer {self.classes[column]}" if column < len(self.classes) else "no answer"
        return f"truly {self.classes[row]}, with {answer}"

    def _word(self, accuracy: Accuracy, cases: str) -> Headline:
        ends = " to ".join(map(percent, accuracy.interval or ()))
        return Headline(f"The rules are right in {percent(accuracy.share)} of {cases}.", f"The 95% interval is {ends}.")

    def _choose_cells(self, confusion: Ints) -> list[Cell]:
        """All of a small matrix, and the commonest mistakes of a large one."""
        count, answers = len(self.classes), self.answers
        cells = [
            Cell(row * (count + 1) + column, self.classes[row], answers[column], row == column)
            for row, column in np.ndindex(count, len(answers))
        ]
        if self.is_grid:
            return cells
        mistakes = (each for each in cells if not each.is_right and confusion.flat[each.number])
        return sorted(mistakes, key=lambda each: -confusion.flat[each.number])[:_MOST_MISTAKES]

    def _write_counts(self, confusion: Ints) -> dict[str, str]:
        return {f"cell-{each.number}": f"{confusion.flat[each.number]:,}" for each in self.cells}

    def _describe_stop(self, stop: CutoffStop, obstacle: str) -> dict[str, Any]:
        """Its `texts` are by the place on the page that shows each."""
        row, total = stop.row, int(stop.confusion.sum())
        right, own = int(np.trace(stop.confusion)), self.own.classes[self._value].cases
        against = f" against “{self.classes[self._rival]}” alone" * (len(self.classes) > 2)
        measure = "its score less the best other" if row.probability is None else f"its probability{against}"
        cutoff = f"{measure} is above {format_cutoff(row)}"
        texts = {
            "cutoff": f"{cutoff}{', as now' * bool(row.mark)}",
            "obstacle": obstacle,
            "found": f"{row.found:,} of {own:,} ({percent(row.found_share)})",
            "wrong": f"{row.wrongly_flagged:,} of {total - own:,} ({percent(row.wrongly_flagged_share)})",
            "flagged": f"{row.flagged:,} of {total:,} ({percent(row.flagged_share)})",
            "right": f"{right:,} of {total:,} ({percent(right / total)})",
        }
        return {
            "texts": texts | self._write_counts(stop.confusion),
            "spoken": f"{texts['cutoff']}: finds {texts['found']}, with {row.wrongly_flagged:,} false alarms",
            "point": self.square.place(row.wrongly_flagged_share or 0, row.found_share or 0),
        }


class EstimatePage:
    def __init__(self, own: EstimateEvaluation, estimates: Floats, truth: Floats) -> None:
        self.own, self.name, self.unit = own, word_name(own.output), own.output.unit
        pairs = np.stack([truth, estimates], axis=1)[~np.isnan(estimates)]
        self.square = Square.around(np.append(pairs, truth))
        self.is_thinned = len(pairs) > _MOST_DOTS
        shown = np.random.default_rng(0).permutation(pairs)[:_MOST_DOTS]
        self.dots = [self.square.place(x, y) for x, y in shown.tolist()]

    @property
    def headline(self) -> Headline:
        if not self.own.rules.estimated:
            return Headline("The rules give no estimate in any of these cases.", "")
        return self._word(self.own.rules, "")

    @property
    def headline_on_unseen(self) -> Headline | None:
        is_part = 0 < self.own.unseen.estimated < self.own.rules.estimated
        return self._word(self.own.unseen, " that the rules have not seen") if is_part else None

    @property
    def findings(self) -> list[str]:
        errors, lines = self.own.rules, []
        if errors.bias:
            side = "high" if errors.bias > 0 else "low"
            lines.append(f"On the whole, the estimates run {self.measure(abs(errors.bias))} too {side}.")
        if errors.estimated and errors.unanswered:
            lines.append(
                f"There is no estimate in {counted(errors.unanswered, 'case')}, which these figures leave out."
            )
        return lines

    @property
    def baseline(self) -> str:
        error = self.own.mean_guess.mae
        return "" if error is None else f"Always giving the mean outcome would be off by {self.measure(error)}."

    def measure(self, error: float | None) -> str:
        return "-" if error is None else f"{amount(error)} {self.unit}".rstrip()

    def write(self, number: float) -> str:
        return format_estimate(self.own.output, float(number))

    def _word(self, errors: Errors, which: str) -> Headline:
        cases = f"the {counted(errors.estimated, 'case')}{which}"
        claim = f"The estimates are off by {self.measure(errors.mae)} on average, in {cases}."
        return Headline(claim, f"The largest error is {self.measure(errors.largest_error)}.")


def tabulate_methods(comparison: MethodComparison, rules: RuleBase) -> Blocks:
    """The most accurate first."""
    table = TextTable("Method", ">Right", ">95% interval", ">Area under ROC", "Size")
    for name, each in sorted(comparison.methods.items(), key=lambda pair: -(pair[1].accuracy or 0)):
        cells = [percent(each.accuracy), " to ".join(map(percent, each.interval or ())), figure(each.auc)]
        size = ", ".join(f"{count:,.0f} {unit}" for unit, count in (each.size or {}).items())
        label = f"{capitalise(METHOD_LEGEND[name])} ({name})"
        table.add_row(
            label, *cells, f"It failed: {each.error}" if each.error else size, style="bold" * (name == "expert")
        )
    yield (
        f"{capitalise(word_name(rules.outputs[comparison.target]))}: each of {counted(comparison.cases, 'case')} was "
        f"answered by a model that was made without it ({comparison.folds}-fold cross-validation)."
    )
    yield table
    yield "Where two intervals overlap widely, this does not show that one method is better."
    yield from comparison.notes
