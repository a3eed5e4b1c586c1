"""The columns that say something about a case and are no inputs: what it counts for, and when it happened."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hes.arrays import Floats
from hes.cases.cells import MOST_LISTED, CaseFault, CaseFaults, Cells, as_coded, as_list, as_numbers
from hes.cases.columns import SAMPLE_ROWS, convert, marks_in
from hes.cases.headings import find_column
from hes.cases.numerals import UnclearNumberError, looks_like_number, read_number, split_unit
from hes.cases.reader import CaseTable, read_cases
from hes.cases.spelling import Spellings, cell_text, is_known, quote
from hes.cases.times import read_dates
from hes.errors import CaseError
from hes.language.tree import Input, RuleBase

_HEAVIEST = 1e100  # Sums of squares must stay finite.
_MONTH_AND_YEAR = re.compile(r"(0[1-9]|1[0-2])\.(19|20)\d\d")  # It would pass for a number.


class Roles(NamedTuple):
    """The heading that the user has named for each, if any."""

    group: str | None = None
    weight: str | None = None
    time: str | None = None

    @property
    def headings(self) -> list[str]:
        return [str(each) for each in self if each is not None]

    def locate(self, headings: Sequence[str]) -> dict[str, int]:
        """The position of each one's column, by its role."""
        named = ((role, str(each)) for role, each in self._asdict().items() if each is not None)
        purposes = {"group": "to group by", "weight": "to take the weights from", "time": "to take the times from"}
        return {role: find_column(headings, heading, purposes[role]) for role, heading in named}


class _ReadColumn(NamedTuple):
    numbers: Floats  # Over all rows. NaN is a bad cell,
    expected: str  # and this is what belongs there.


def read_with_roles(source: Any, base: RuleBase, roles: Roles, *, skip_bad: bool, **options: Any) -> CaseTable:
    """As `read_cases`, with the cases' weights and times."""
    table = read_cases(source, base, group=roles.group, skip_bad=skip_bad, **options)
    return table if roles.weight is None and roles.time is None else _add_weights_and_times(table, roles, skip_bad)


def _add_weights_and_times(table: CaseTable, roles: Roles, skip_bad: bool) -> CaseTable:
    """They are read from the whole table, since any date may be the one that shows how all are written."""
    try:
        positions = {role: at for role, at in roles.locate(table.headings).items() if role != "group"}
        if taken := [role for role, at in positions.items() if at in map(table.positions.get, table.cases.labels)]:
            raise CaseError(f"the column with the true outcomes cannot hold the {taken[0]}s too.")
        readers = {"weight": _read_weights, "time": _read_times}
        columns = {role: readers[role](table.batches, at) for role, at in positions.items()}
    except CaseError as error:
        raise CaseError(f"{table.name}: {error}") from error
    valid, faults = table.valid, table.faults
    for role, column in columns.items():
        bad = np.flatnonzero(valid & np.isnan(column.numbers))
        listed = (_describe_fault(table, index, positions[role], role, column) for index in bad[:MOST_LISTED].tolist())
        valid, faults = valid & ~np.isnan(column.numbers), faults + CaseFaults(tuple(listed), len(bad), len(bad))
    if faults and not skip_bad:
        advice = "Correct the table, or use --skip-bad to go on without the bad rows."
        raise CaseError(f"{faults.describe(table.name)}\n{advice}")
    weights, times = (columns[role].numbers[valid] if role in columns else None for role in ("weight", "time"))
    cases = table.cases if faults == table.faults else table.cases.take(valid[table.valid])
    if weights is not None and len(weights) and not weights.any():
        raise CaseError(f"{table.name}: every weight is 0, so no case counts.")
    return replace(table, cases=replace(cases, times=times).weighted(weights), valid=valid, faults=faults)


def _describe_fault(table: CaseTable, index: int, position: int, role: str, column: _ReadColumn) -> CaseFault:
    for cells in table.batches:
        if index < len(cells):
            break
        index -= len(cells)
    text = cell_text(cells.cell(index, position))
    fault = f"{quote(text)} is no {role}." if is_known(text) else f"the {role} is missing."
    try:
        read_number(split_unit(text)[0], marks_in(table.batches[0], [position])[position])
    except UnclearNumberError as error:
        fault = f"{quote(text)} {error}"
    return cells.fault(int(cells.rows[index]), position, f"{fault} Expected {column.expected}.")


def read_numbers(batches: Sequence[Cells], position: int) -> Floats:
    """A column that no declaration describes, with any unit that it shows. NaN where a cell is no exact number."""
    first = map(cell_text, as_list(batches[0].columns[position], SAMPLE_ROWS))
    unit = next((unit for digits, unit in map(split_unit, first) if looks_like_number(digits)), "")
    spellings, marks = Spellings(Input("", unit=unit)), marks_in(batches[0], [position])[position]
    parts = (convert(cells.columns[position], spellings, marks) for cells in batches)
    return np.concatenate([lows if highs is None else np.where(lows < highs, np.nan, lows) for lows, highs, _ in parts])


def _read_weights(batches: Sequence[Cells], position: int) -> _ReadColumn:
    numbers = read_numbers(batches, position)
    weights = np.where((numbers >= 0) & (numbers <= _HEAVIEST), numbers, np.nan)
    return _ReadColumn(weights, "a number of 0 or more")


def _read_times(batches: Sequence[Cells], position: int) -> _ReadColumn:
    """Numbers or dates, whichever most of the first cells are."""
    first = [text for text in map(cell_text, as_list(batches[0].columns[position], SAMPLE_ROWS)) if is_known(text)]
    numbers = sum(map(looks_like_number, first))
    are_months = bool(first) and all(map(_MONTH_AND_YEAR.fullmatch, first))
    if (2 * numbers > len(first) and not are_months) or as_numbers(batches[0].columns[position]) is not None:
        times, expected = read_numbers(batches, position), "a number, like the others"
    else:
        coded = [as_coded(cells.columns[position]) for cells in batches]
        try:
            dates = read_dates([cell_text(cell) for each in coded for cell in each.distinct])
        except CaseError as error:
            raise CaseError(f"column {batches[0].headings[position]}: {error}") from None
        parts = np.split(dates, np.cumsum([len(each.distinct) for each in coded]))
        times = np.concatenate([part[each.codes] for part, each in zip(parts, coded, strict=False)])
        expected = "a date such as 2024-03-31, with day and month in the same order throughout"

    return _ReadColumn(times, expected)
