"""Reports: a page for each case of a table, and an index that puts first the cases that need a person."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hes.cases.headings import find_column
from hes.cases.numerals import USUAL_MARKS
from hes.cases.reader import CaseTable
from hes.cases.survey import Survey
from hes.errors import CaseError, FileError
from hes.explanation.explanation import Explainer
from hes.explanation.similar import PastCases
from hes.explanation.structure import Explanation
from hes.files import PathLike
from hes.network.network import Hybrid
from hes.progress import Progress, ignore_progress
from hes.views.case_page import CasePages, Origin
from hes.views.own_files import check_own, write_own
from hes.views.pages import format_of
from hes.views.report_folder import INDEX, page_name, write_folder
from hes.views.report_index import Entry, Index

_SIGNS_OF_AN_ID = ("an identifier", "running numbers", "identifiers")  # In a survey's reason, the surest first.


def write_case_report(
    hybrid: Hybrid, explanation: Explanation, path: PathLike, rules_file: PathLike = "", *, force: bool = False
) -> None:
    """The page of a case that is in no table, as HTML or Markdown by the suffix of `path`."""
    write_own(path, CasePages(hybrid, format_of(path), rules_file).text(explanation), force=force)


class Report:
    """The report on a table. A case's number counts the table's rows from 1, the skipped ones too."""

    def __init__(
        self,
        hybrid: Hybrid,
        table: CaseTable,
        suffix: str,
        *,
        rules_file: PathLike = "",
        past: CaseTable | None = None,
        shows_past_cases: bool = False,
        id_column: str | None = None,
        why_not: str | None = None,
    ) -> None:
        self.table, self.suffix, self.explainer = table, suffix, Explainer(hybrid)
        self.pages = CasePages(hybrid, suffix, rules_file, shows_past_cases)
        self.similar = None if past is None else PastCases(hybrid.rules, past)
        self.is_own_past, self.why_not = past is table, why_not
        self.indexes = np.cumsum(table.valid) - 1  # Of each row among the good cases.
        position = _id_position(table, id_column)
        self.id_heading = "" if position is None else table.headings[position].strip()
        self.ids = [""] * len(table) if position is None else table.texts(position)
        self.file, self.outputs = Path(table.name).name, list(hybrid.rules.outputs)

    def write_page(self, number: int, path: PathLike, *, force: bool = False) -> None:
        write_own(path, self.pages.text(self._explain(number), self._origin(number)), force=force)

    def write_all(self, folder: PathLike, progress: Progress, *, force: bool = False) -> int:
        """In place of the folder's earlier report. Returns how many of that one's pages went without a successor."""
        pages = self._texts(range(1, len(self.table) + 1), self._new_index(), progress)
        return write_folder(folder, self.suffix, pages, force=force)

    def write_one(self, number: int, folder: PathLike, *, force: bool = False) -> Path:
        """Add or renew one page of the folder's report, and its line in the index."""
        index = self._index_to_join(number, Path(folder), force)
        name = self._page_name(number, index)
        write_folder(folder, self.suffix, self._texts([number], index, ignore_progress), name, force=force)
        return Path(folder, name)

    def _origin(self, number: int) -> Origin:
        row = int(self.table.all_rows[number - 1])
        return Origin(number, row, self.file, self.id_heading, self.ids[number - 1].strip())

    def _explain(self, number: int) -> Explanation:
        skip = number if self.is_own_past else None
        return self.explainer.explain(
            self.table.cases, int(self.indexes[number - 1]), why_not=self.why_not, similar=self.similar, skip=skip
        )

    def _new_index(self) -> Index:
        return Index(self.pages.about["fingerprint"], self.file, self.id_heading, self.outputs, {})

    def _index_to_join(self, number: int, folder: Path, force: bool) -> Index:
        """One index names one base and one table, so it cannot list this page beside those of others."""
        path, new = folder / (INDEX + self.suffix), self._new_index()
        check_own(path, force=force)
        others = {each.name for each in folder.glob(f"case-*{self.suffix}")} - {self._page_name(number, new)}
        if not path.exists() or not others:
            return new
        old = Index.read(path)
        if old is None:
            cause = "has an index that was edited, or written by another version of hes"
        elif old.fingerprint != new.fingerprint:
            cause = "was made with other rules"
        elif (old.file, old.id_heading) != (new.file, new.id_heading):
            cause = "is on another table, or names its cases by another column"
        elif (was := old.entries.get(number)) and was.origin.id not in ("", self._origin(number).id):
            cause = f"has {was.origin.id} as case {number}"
        else:
            kept = {at: each for at, each in old.entries.items() if (folder / each.origin.page).exists()}
            return replace(old, entries=kept)
        raise FileError(
            f"{folder}: the report in this folder {cause}, so this page cannot join it. "
            f"Leave out --case to write all of it again, or name a file, as in -o case-{number}{self.suffix}"
        )

    def _page_name(self, number: int, index: Index) -> str:
        """The one that it has already, though the table may have grown to need more digits."""
        earlier = index.entries.get(number)
        return (earlier and earlier.origin.page) or page_name(number, len(self.table), self.suffix)

    def _texts(self, numbers: Sequence[int], index: Index, progress: Progress) -> Iterator[tuple[str, str]]:
        """The name and text of each page, one at a time, and last of the index."""
        for done, number in enumerate(numbers, 1):
            origin = self._origin(number)
            if self.table.valid[number - 1]:
                origin = replace(origin, page=self._page_name(number, index))
                explanation = self._explain(number)
                index.entries[number] = Entry.of(origin, explanation)
                yield origin.page, self.pages.text(explanation, origin)
            else:
                index.entries[number] = self._skipped(origin)
            progress("Writing the pages", done, len(numbers))
        yield INDEX + self.suffix, index.text(self.suffix, self.pages.about)

    def _skipped(self, origin: Origin) -> Entry:
        faults = [str(fault) for fault in self.table.faults.listed if fault.row == origin.row]
        step = f"Correct {' Also '.join(faults) or f'row {origin.row}.'}"
        return Entry(origin, "invalid", [""] * len(self.outputs), [None] * len(self.outputs), [], [step])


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
