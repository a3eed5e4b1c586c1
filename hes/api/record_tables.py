"""Records as a table of cases, to learn from or to export, and true outcomes from a table."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from hes.api.bases import Bases, check_name
from hes.api.job import Job, Result
from hes.api.records import Records, parse_output, revise
from hes.api.writing import TableOutput, open_table_writer
from hes.casebook.records import Event, Record, RecordedCase
from hes.cases.cells import MOST_LISTED, CaseFault, CaseFaults, Cells, as_list
from hes.cases.columns import marks_in
from hes.cases.headings import describe_headings, find_column
from hes.cases.numerals import USUAL_MARKS
from hes.cases.reader import CaseTable, read_cases
from hes.cases.spelling import ABSENT, normalise, plain_cell, quote
from hes.cases.survey import IDENTIFIER_REASONS, ColumnProfile
from hes.cases.tables import CaseSource
from hes.counting import counted, listed
from hes.errors import CaseError, ConflictError, NotFoundError
from hes.explanation.wording import to_plain
from hes.language.source import fold
from hes.language.tree import Input, Output, RuleBase
from hes.language.values import has_item
from hes.render.text import Blocks

_EXPORT = r"(record_)*id\t.*\t(record_)*signed_at\t"  # Its headings, each followed by a tab.


@dataclass
class Exported:
    records: int

    def describe(self) -> Blocks:
        return [f"Exported {counted(self.records, 'record')}."]


@dataclass
class EnteredOutcomes:
    entered: int  # Records that got an outcome, or another one.
    unchanged: int  # Rows that were empty, or said what the record did.

    def describe(self) -> Blocks:
        rest = f" {counted(self.unchanged, 'row')} had nothing new." if self.unchanged else ""
        return [f"Entered the outcomes of {counted(self.entered, 'record')}.{rest}"]


class RecordTables:
    def __init__(self, bases: Bases, records: Records, name: str) -> None:
        self._bases, self._records, self._name = bases, records, name

    def as_cases(self, name: str) -> CaseSource:
        """The records, for wherever cases are wanted: `id`, `recorded_on`, inputs and true outcomes."""
        return read_once(self._name, partial(self.gather_for, name))

    def gather_for(self, wanted: str | None, headings: Collection[str]) -> Cells:
        """For a reader that looks for these headings. One that drafts declarations would take the date for an input."""
        name, sought = self._choose_base(wanted, headings), set(map(normalise, headings))
        versions = self._list_rules(name)
        cells, declared = _tabulate(self._read_all(name), versions), _declare(versions)
        if (
            normalise(cells.headings[1]) in sought
            or len(sought.intersection(map(normalise, declared))) > len(declared) / 2
        ):
            return cells
        return Cells((cells.headings[0], *cells.headings[2:]), [cells.columns[0], *cells.columns[2:]], cells.rows)

    def _choose_base(self, wanted: str | None, headings: Collection[str]) -> str:
        """The one that is `wanted`, or the only one with records, or the one with the most of these inputs."""
        names, sought = self._records.store.list_bases(), set(map(normalise, headings))
        if not names:
            raise CaseError("this casebook has no records yet.")
        if wanted is not None and wanted not in names:
            raise CaseError(f"there are no records of {quote(wanted)}, only of {listed(names)}.")
        if wanted is not None or len(names) == 1:
            return wanted or names[0]
        declared = {name: _declare(self._list_rules(name)) for name in names}
        fits = {name: len(sought.intersection(map(normalise, each))) for name, each in declared.items()}
        fitting = [name for name in names if 2 * fits[name] >= min(len(sought), len(declared[name]))]
        if len(best := [name for name in fitting if fits[name] == max(map(fits.__getitem__, fitting))] or names) > 1:
            raise CaseError(
                f"this casebook has records of {listed(best)}. Say which you mean, as in --sheet {best[0]}."
            )
        return best[0]

    def list_outputs(self, name: str) -> dict[str, Output]:
        """Those that its records have, if there are any."""
        return _merge_outputs(self._list_rules(name)) if name in self._records.list_bases() else {}

    def export(self, name: str, output: TableOutput, *, force: bool = False) -> Result[Exported]:
        """Write those columns, then each record's verdict, decision and signature: to a path, or as CSV to a file."""
        from hes.cases.writer import RowBlock

        write = open_table_writer(output, _EXPORT, self._name, force=force)
        store, exported = self._records.store, Exported(0)
        known, versions = set(store.list_version_ids(check_name(name))), self._list_rules(name)
        spread, total = _find_partial_lists(versions, self._read_all(name)), store.count(name)["records"]

        def list_blocks() -> Iterator[RowBlock]:
            for batch in store.batches(name):
                if {each.version_id for each in batch} - known or _find_partial_lists(versions, batch) - spread:
                    raise ConflictError("The records have changed, and now need other columns. Export them again.")
                cells = _tabulate(batch, versions, spread)
                exported.records += len(cells)
                yield RowBlock(cells.headings, cells.columns, table_rows=total)

        write(list_blocks())
        return Result(exported, [], Exported.describe)

    def enter_outcomes(
        self,
        name: str,
        table: Any,
        who: str,
        *,
        id_column: str | None = None,
        replace: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
        skip_bad: bool = False,
    ) -> Result[EnteredOutcomes]:
        """From a table with a column of IDs, and one for each output that is known. An empty cell changes nothing.

        A row is bad if no record has its ID or, without `replace`, if the record has another outcome. Unless bad rows
        are skipped, nothing is entered then. A string is a path, so give an upload as `hes.Upload`.
        """
        job = Job(sheet=sheet, encoding=encoding, skip_bad=skip_bad)
        outputs = _merge_outputs(self._list_rules(name))
        read = read_cases(job.open_table(table), RuleBase(tuple(outputs.values())), skip_bad=True)
        try:
            id_at = _find_ids(read, id_column, outputs)
        except CaseError as error:
            raise CaseError(f"{read.name}: {error}") from None
        edits, faults, rows = self._plan_outcomes(name, read, id_at, who, replace)
        if faults and not skip_bad:
            advice = "Nothing was entered. Correct the table, or use --skip-bad to go on without the bad rows."
            raise CaseError(f"{faults.describe(read.name)}\n{advice}")
        self._records.store.update(edits)
        job.note_skipped(read.name, faults, read.notes)
        return Result(EnteredOutcomes(len(edits), rows - len(edits)), job.notes, EnteredOutcomes.describe)

    def _plan_outcomes(
        self, name: str, table: CaseTable, id_at: int, who: str, replace: bool
    ) -> tuple[list[tuple[Record, Event]], CaseFaults, int]:
        """The edits, the bad rows, and the number of good ones. A cell means what the record's own version says."""
        ids, first = [" ".join(text.split()) for text in table.texts(id_at)], table.batches[0]
        bare = [text.removeprefix("'") for text in ids]  # As an export guards them against spreadsheets.
        found = self._records.store.find(name, [text for text in {*ids, *bare} if text.isprintable()])
        marks = marks_in(first, list(table.positions.values()))
        columns = {at: [x for cells in table.batches for x in as_list(cells.columns[at])] for at in marks}
        given: dict[int, tuple[Record, dict[str, Any]]] = {}
        faults: list[CaseFault] = []
        outputs = {at: output for output, at in table.positions.items()}
        for index in np.flatnonzero(table.valid).tolist():
            if all(plain_cell(column[index]) == "" for column in columns.values()):
                continue  # Such as a footnote, or somebody who has been erased since the export.
            at, values = id_at, {}
            try:
                if not ids[index]:
                    raise CaseError("this row has an outcome, but no ID.")
                if (record := found.get(fold(ids[index])) or found.get(fold(bare[index]))) is None:
                    raise CaseError(f"no record of {name} has the ID {quote(ids[index])}.")
                rules, earlier = self._records.version_of(record).base.rules, given.get(record.number, (record, {}))[1]
                for output, at in table.positions.items():
                    if (value := parse_output(rules, output, columns[at][index], marks[at])) is None:
                        continue
                    if earlier.get(output, value) != value:
                        raise CaseError(f"an earlier row gives {quote(record.id)} the outcome {earlier[output]}.")
                    if record.outcomes.get(output, value) != value and not replace:
                        had = record.outcomes[output]
                        raise CaseError(
                            f"{quote(record.id)} already has the outcome {had}. Use --replace to change it."
                        )
                    values[output] = value
                given[record.number] = record, earlier | values
            except CaseError as error:
                message = str(error).removeprefix(f"{outputs.get(at)}: ")  # The column is named already.
                faults.append(first.fault(int(table.all_rows[index]), at, message))
        changed = ((record, record.outcomes | values) for record, values in given.values())
        edits = [revise(x, "outcome", who, x.outcomes, new, outcomes=new) for x, new in changed if new != x.outcomes]
        bad = CaseFaults(tuple(faults[:MOST_LISTED]), len(faults), len(faults))
        return edits, table.faults + bad, len(table.cases) - len(faults)

    def _list_rules(self, name: str) -> list[RuleBase]:
        """Of each version that has records, the newest first."""
        if not (version_ids := self._records.store.list_version_ids(check_name(name))):
            raise NotFoundError(f"{name} has no records yet.")
        return [self._bases.load(each).base.rules for each in version_ids]

    def _read_all(self, name: str) -> Iterator[RecordedCase]:
        return chain.from_iterable(self._records.store.batches_of_cases(name))


def _tabulate(
    records: Iterable[Record | RecordedCase], versions: list[RuleBase], spread: Collection[str] | None = None
) -> Cells:
    """An input that is unknown gets `ABSENT`, since `BLANK` may give an empty cell another meaning.

    An export has more columns, and comes in parts. So it names the lists to `spread`, which must be alike in each.
    """
    declared, in_full = _declare(versions), spread is not None
    outputs = list(dict.fromkeys(output for rules in versions for output in rules.outputs))
    lists = {key: each for rules in reversed(versions) for key, each in rules.lists.items()}
    facts = [fact.name for rules in versions for whole in rules.lists.values() for fact in whole.facts]
    columns: dict[str, list[object]] = {key: [] for key in (*declared, *facts)}
    own: dict[str, list[object]] = {}
    for record in records:
        values = record.case | record.outcomes
        for key, column in columns.items():
            cell = values.get(key)
            column.append(ABSENT if cell is None else sys.intern(cell) if type(cell) is str else cell)
        for key, cell in _describe(record, outputs):
            own.setdefault(key, []).append(cell)
    if spread is None:
        spread = {key for key, x in lists.items() if any(c is not ABSENT for f in x.facts for c in columns[f.name])}
    ticks = {key: column for name in lists if name in spread for key, column in _spread(lists[name], columns)}
    columns = {key: columns[key] for key in declared} | ticks
    if in_full:  # A file has no such cell.
        inputs = (x for rules in versions for x in (*rules.inputs.values(), *rules.lists.values()))
        for key in {each.name for each in inputs if each.blank is not None} & columns.keys() | ticks.keys():
            columns[key] = ["unknown" if cell is ABSENT else cell for cell in columns[key]]
    taken = set(map(normalise, declared))
    named = [(_make_free(key, taken), column) for key, column in own.items()]
    table = dict([*named[:2], *columns.items(), *named[2:]])
    return Cells(tuple(table), list(table.values()), np.arange(1, len(named[0][1]) + 1))


def _find_partial_lists(versions: list[RuleBase], records: Iterable[Record | RecordedCase]) -> set[str]:
    """Those that some record knows only in part. Where there is no list, no record is read."""
    owners = {fact.name: name for rules in versions for name, whole in rules.lists.items() for fact in whole.facts}
    cases = (record.case for record in records) if owners else ()
    return {owners[key] for case in cases for key, cell in case.items() if cell is not None and key in owners}


def _merge_outputs(versions: list[RuleBase]) -> dict[str, Output]:
    """Each as the newest of the versions declares it."""
    return {name: each for rules in reversed(versions) for name, each in rules.outputs.items()}


def read_once(name: str, gather: Callable[[Collection[str]], Cells]) -> CaseSource:
    """So that a job never sees the records change."""
    gathered: list[Cells] = []

    def batches(headings: Collection[str]) -> list[Cells]:
        if not gathered:
            gathered.append(gather(headings))
        return gathered

    return CaseSource(name, batches, is_file=True, has_only_cases=True)


def _declare(versions: list[RuleBase]) -> list[str]:
    """The names of the inputs, and then of the outputs."""
    inputs = (rules.declaration_of(name).name for rules in versions for name in rules.inputs)
    return list(dict.fromkeys([*inputs, *(name for rules in versions for name in rules.outputs)]))


def _spread(whole: Input, columns: Mapping[str, list[object]]) -> Iterator[tuple[str, list[object]]]:
    """A list that is known only in part in some record needs a column for each of its values."""
    for fact, value in zip(whole.facts, whole.values, strict=True):
        pairs = zip(columns[fact.name], columns[whole.name], strict=True)
        yield fact.name, [to_plain(fact, has_item(x, value)) if isinstance(x, str) else own for own, x in pairs]


def _describe(record: Record | RecordedCase, outputs: Collection[str]) -> Iterator[tuple[str, object]]:
    """What a table has beside the case. Of a mere case, nothing that would give the answer away."""
    yield from {"id": record.id, "recorded_on": record.at.astimezone().date()}.items()
    if isinstance(record, RecordedCase):
        return
    for output in outputs:
        result, decision = record.results.get(output, {}), record.decisions.get(output, {})
        yield from ((f"{output}_{key}", result.get(key)) for key in ("conclusion", "verdict"))
        yield from ((f"{output}_{heading}", decision.get(key)) for heading, key in _DECISION.items())
    yield from {"version": record.version, "recorded_by": record.who, "signed_by": record.signed_by}.items()
    yield "signed_at", record.signed_at and record.signed_at.astimezone().replace(tzinfo=None)


_DECISION = {"decision": "value", "decision_reason": "reason", "decided_by": "who"}


def _make_free(heading: str, taken: Collection[str]) -> str:
    return _make_free(f"record_{heading}", taken) if normalise(heading) in taken else heading


def _find_ids(table: CaseTable, heading: str | None, outputs: Collection[str]) -> int:
    """Never by the look of its cells: row numbers could pass for IDs, and put outcomes on the wrong people."""
    if not table.positions:
        wanted = listed(map(quote, outputs), "or")
        raise CaseError(f"there is no column {wanted} with the true outcomes. {describe_headings(table.headings)}")
    if heading is not None:
        return find_column(table.headings, heading, "to take the IDs from")
    others = [at for at, text in enumerate(table.headings) if text.strip() and at not in table.positions.values()]
    exact = [at for at in others if normalise(table.headings[at]) in map(normalise, ("id", "record_id"))]
    named = [at for at in others if _is_id_heading(table.headings[at])]
    if len(found := exact if len(named) != 1 and exact else named or others) != 1:
        raise CaseError(f"say which column has the records' IDs, with --id. {describe_headings(table.headings)}")
    return found[0]


def _is_id_heading(heading: str) -> bool:
    return ColumnProfile(heading, [["any text"]], USUAL_MARKS).why_useless() in IDENTIFIER_REASONS[0]
