"""Reports: a page for each case of a table, and an index that puts first the cases that need a person."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hes import files
from hes.cases.headings import find_column
from hes.cases.numerals import USUAL_MARKS
from hes.cases.reader import CaseTable
from hes.cases.survey import Survey
from hes.errors import CaseError
from hes.explanation.explanation import Explainer
from hes.explanation.similar import PastCases
from hes.explanation.structure import EstimateExplanation, Explanation, OutputExplanation
from hes.network.network import Hybrid
from hes.views.case_page import CasePages, Origin
from hes.views.pages import format_of, render
from hes.views.report_folder import INDEX, page_name

URGENCY = ("invalid", "disputed", "undecided", "unsettled", "concluded")
_SIGNS_OF_AN_ID = ("an identifier", "running numbers", "identifiers")  # In a survey's reason, the surest first.


def write_case_report(
    hybrid: Hybrid, explanation: Explanation, path: files.PathLike, origin: Origin | None = None
) -> None:
    """One case's page, as HTML or Markdown by the suffix of `path`."""
    files.write_text(path, CasePages(hybrid.rules, format_of(path)).text(explanation, origin))


class Entry(NamedTuple):
    """A line of the index."""

    urgency: int
    origin: Origin
    answers: Sequence[str]
    next_step: str

    @property
    def verdict(self) -> str:
        return URGENCY[self.urgency]


class Report:
    """The report on a table. A case's number counts the table's rows from 1, the skipped ones too."""

    def __init__(
        self, hybrid: Hybrid, table: CaseTable, past: CaseTable | None, id_column: str | None, why_not: str | None
    ) -> None:
        self.hybrid, self.table, self.explainer = hybrid, table, Explainer(hybrid)
        self.similar = None if past is None else PastCases(hybrid.rules, past)
        self.is_own_past, self.why_not = past is table, why_not
        self.indexes = np.cumsum(table.valid) - 1  # Of each row among the good cases.
        position = _id_position(table, id_column)
        self.id_heading = "" if position is None else table.headings[position].strip()
        self.ids = [""] * len(table) if position is None else table.texts(position)

    def origin(self, number: int) -> Origin:
        row, file = int(self.table.all_rows[number - 1]), Path(self.table.name).name
        return Origin(number, row, file, self.id_heading, self.ids[number - 1].strip())

    def explain(self, number: int) -> Explanation:
        skip = number if self.is_own_past else None
        return self.explainer.explain(
            self.table.cases, int(self.indexes[number - 1]), why_not=self.why_not, similar=self.similar, skip=skip
        )

    def pages(self, numbers: Sequence[int], suffix: str, progress: Callable[[int], None]) -> Iterator[tuple[str, str]]:
        """The name and text of each page, one at a time, and last of the index."""
        writer, entries = CasePages(self.hybrid.rules, suffix), []
        for number in numbers:
            origin = self.origin(number)
            if self.table.valid[number - 1]:
                origin = replace(origin, page=page_name(number, len(self.table), suffix))
                explanation = self.explain(number)
                entries.append(_entry(origin, explanation))
                yield origin.page, writer.text(explanation, origin)
            else:
                entries.append(Entry(0, origin, [""] * len(self.hybrid.rules.outputs), self._why_skipped(origin.row)))
            progress(len(entries))
        yield INDEX + suffix, self._index(sorted(entries, key=lambda entry: entry.urgency), writer)

    def _why_skipped(self, row: int) -> str:
        faults = [str(fault) for fault in self.table.faults.listed if fault.row == row]
        return f"Correct {' Also '.join(faults) or f'row {row}.'}"

    def _index(self, entries: Sequence[Entry], writer: CasePages) -> str:
        return render(
            INDEX + writer.suffix,
            entries=entries,
            counts=Counter(entry.verdict for entry in entries),
            file=Path(self.table.name).name,
            id_heading=self.id_heading,
            outputs=list(self.hybrid.rules.outputs),
            **writer.about,
        )


def _entry(origin: Origin, explanation: Explanation) -> Entry:
    """With several outputs, a case is as urgent as the most urgent of them."""
    worst = min(explanation.values(), key=lambda output: URGENCY.index(output.verdict))
    steps = (
        [output.advice or "" for output in explanation.values()]
        if worst.conclusion is not None
        else worst.suggestions[:1]
    )
    return Entry(URGENCY.index(worst.verdict), origin, list(map(_answer, explanation.values())), " ".join(steps))


def _answer(output: OutputExplanation) -> str:
    """Only a conclusion stands alone, so that a leaning never passes for one."""
    rules, network = str(output.rules_answer), str(output.network_answer)
    if isinstance(output, EstimateExplanation):
        rules, network = output.shown, output.shown_network
        if output.interval and output.interval != (None, None):
            return f"(unsettled: {rules})"
    if output.verdict == "disputed":
        return f"rules: {rules}; network: {network}"
    return f"({output.verdict})" if output.conclusion is None else rules


def _id_position(table: CaseTable, heading: str | None) -> int | None:
    """The column that names the cases: the one asked for, or one that the rules do not read and that looks like it."""
    if heading is not None:
        try:
            return find_column(table.headings, heading, "to name the cases by")
        except CaseError as error:
            raise CaseError(f"{table.name}: {error}") from None
    reasons = {
        at: Survey(heading, [cells.columns[at] for cells in table.batches], USUAL_MARKS).why_useless() or ""
        for at, heading in enumerate(table.headings)
        if at not in table.positions.values()
    }
    return next((at for sign in _SIGNS_OF_AN_ID for at, reason in reasons.items() if sign in reason), None)
