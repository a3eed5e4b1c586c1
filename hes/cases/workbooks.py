"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from hes.cases.cells import Cells, Column, without_empty_columns, without_empty_rows
from hes.cases.headings import HEADER_WITHIN, find_header
from hes.cases.precision import to_digits
from hes.cases.spelling import cell_text, loosely, quoted
from hes.cases.workbook_formats import Merged, Prepared, mark_xls, prepare_zipped
from hes.counting import listed
from hes.errors import CaseError, did_you_mean

_DIGITS = 15  # What a spreadsheet shows of a number, and goes by when it compares two.


class _Sheet(NamedTuple):
    cells: CalamineSheet
    header: int
    matches: int


def read_workbook(content: bytes, names: Collection[str], wanted: str | None) -> Cells:
    is_zipped = content.startswith(b"PK")
    try:
        prepared = prepare_zipped(content) if is_zipped else Prepared(content, has_merged=True)
        with CalamineWorkbook.from_filelike(io.BytesIO(prepared.content)) as book:
            sheet, header, _ = _choose_sheet(book, names, wanted, prepared.has_merged)
            rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
            merged = sheet.merged_cell_ranges if prepared.has_merged else prepared.merged.get(sheet.name, [])
        if not is_zipped:
            mark_xls(content, sheet.name, rows)
    except (CaseError, MemoryError):
        raise
    except Exception as error:  # Four libraries take part, and xlrd has no one kind of error for a damaged file.
        raise CaseError("this workbook cannot be read. It may be damaged, or protected by a password.") from error
    return replace(_cells(rows, header, merged), sheet=sheet.name)


def _cells(rows: list[list[Any]], header: int, merged: Sequence[Merged]) -> Cells:
    """A merged cell counts for each row and each named column that it covers."""
    header = _merge_headings(rows, header, merged)
    headings = tuple(cell_text(_plain(cell)) for cell in rows[header])
    named = [at for at, heading in enumerate(headings) if heading]
    notes = []
    for (top, left), (bottom, right) in merged:
        if not header < top < len(rows) or left >= len(headings):
            continue
        cell, covered = rows[top][left], [at for at in named if left <= at <= right]
        if covered == named and len(named) > 1:
            rows[top] = [None] * len(headings)
            notes += [f"Row {top + 1} is one cell across the table, so it is no case."] if cell is not None else []
            continue
        for row in rows[top : bottom + 1]:
            if any(each is not None for each in row):  # A case that is two rows high is still one case.
                for at in covered:
                    row[at] = cell
    columns = [_column(cells) for cells in zip(*rows[header + 1 :], strict=True)] or [()] * len(headings)
    cells = Cells(headings, columns, np.arange(header + 1, len(rows)) + 1, notes=tuple(notes))
    return without_empty_columns(without_empty_rows(cells))


def _merge_headings(rows: list[list[Any]], header: int, merged: Sequence[Merged]) -> int:
    """Where headings are two rows high, bring them down to the lower row, and return that."""
    last = min(
        max((bottom for (top, _), (bottom, _) in merged if top <= header <= bottom), default=header), len(rows) - 1
    )
    for (top, left), (bottom, _) in merged:
        if top < last <= bottom and left < len(rows[last]):
            rows[last][left] = rows[top][left]
    rows[last] = [upper if lower is None else lower for upper, lower in zip(rows[header], rows[last], strict=True)]
    return last


def _choose_sheet(book: CalamineWorkbook, names: Collection[str], wanted: str | None, with_merged: bool) -> _Sheet:
    """The sheet that was named, or else the only one in sight with the declared headings."""
    tabs = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    tables = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]

    def load(chosen: Collection[str]) -> list[_Sheet]:
        found = []
        for name in chosen:
            sheet = book.get_sheet_by_name(name, load_merged_cells=with_merged)
            head = sheet.to_python(skip_empty_area=False, nrows=HEADER_WITHIN)
            header, matches, width = find_header([list(map(cell_text, row)) for row in head], names)
            found += [_Sheet(sheet, header, matches)] if width else []
        return found

    if wanted is not None:
        name = _named_sheet(book.sheet_names, tabs, wanted)
        if not (found := load([name] if name in tables else [])):
            raise CaseError(f"the sheet {quoted(name)} {'is empty' if name in tables else 'has no cells'}.")
        return found[0]
    found = load([name for name in tables if name in tabs])
    most = max((sheet.matches for sheet in found), default=0)
    if not most and (hidden := [each for each in load([name for name in tables if name not in tabs]) if each.matches]):
        choices = listed((quoted(sheet.cells.name) for sheet in hidden), "or")
        raise CaseError(f"only a hidden sheet has the headings: {choices}. To read it, name it with --sheet.")
    if not found:
        raise CaseError("this workbook is empty.")
    fitting = [sheet for sheet in found if 2 * sheet.matches >= most]
    if len(fitting) > 1:
        choices = listed((quoted(sheet.cells.name) for sheet in fitting), "or")
        raise CaseError(f"several sheets could hold the cases: {choices}. Choose one with --sheet.")
    return fitting[0]


def _named_sheet(sheets: Sequence[str], tabs: Sequence[str], wanted: str) -> str:
    """By name, or else by its number from 1 among the tabs in sight."""
    known = {str(number): sheet for number, sheet in enumerate(tabs, 1)} | {loosely(each): each for each in sheets}
    if wanted in sheets or loosely(wanted) in known:
        return wanted if wanted in sheets else known[loosely(wanted)]
    advice = f"{did_you_mean(wanted, sheets)} The sheets are: {listed(map(quoted, sheets))}."
    raise CaseError(f"there is no sheet {quoted(wanted)}.{advice}")


def _column(cells: Sequence[Any]) -> Column:
    """A series where all cells are of one kind, since that is converted and written much faster."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if not kinds & {int, float}:
        return list(map(_plain, cells)) if CellError in kinds else cells
    is_numeric = kinds <= {int, float}
    stored = cells if is_numeric else [cell if type(cell) in (int, float) else None for cell in cells]
    numbers = pl.Series(to_digits(np.array(stored, dtype=np.float64), _DIGITS), nan_to_null=True)
    if ((numbers == numbers.round()) & (numbers.abs() < 10**_DIGITS)).all():
        numbers = numbers.cast(pl.Int64)
    if is_numeric:
        return numbers
    return [_plain(cell) if number is None else number for cell, number in zip(cells, numbers.to_list(), strict=True)]


def _plain(cell: object) -> object:
    """An error as its text, such as #DIV/0!."""
    return cell.value if isinstance(cell, CellError) else cell
