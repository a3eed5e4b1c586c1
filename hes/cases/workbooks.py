"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

import fastexcel
import numpy as np
import polars as pl

from hes.cases.cells import Cells, without_empty_columns, without_empty_rows
from hes.cases.headings import HEADER_WITHIN, find_header
from hes.cases.spelling import loosely, quoted
from hes.counting import listed
from hes.errors import CaseError, did_you_mean

_STORED_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]{0,8}[1-9])?$"  # How fastexcel spells one, unlike the text 007.
_STORED_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$"
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c [^<>]*)\bt="e"')
_UNREADABLE = "this workbook cannot be read. It may be damaged, or protected by a password."


class _Sheet(NamedTuple):
    name: str
    texts: pl.DataFrame
    first_column: int  # Counted from 0. Empty columns before it are not among the texts.
    header: int
    matches: int


def read_workbook(content: bytes, names: Collection[str], wanted: str | None) -> Cells:
    try:
        book = fastexcel.read_excel(_with_errors_as_text(content))
        sheet = _choose_sheet(book, names, wanted)
        if not content.startswith(b"PK"):
            sheet = sheet._replace(texts=_with_xls_errors(content, sheet))
        numbers = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise CaseError(_UNREADABLE) from error
    start = sheet.header + 1
    headings = tuple(heading or "" for heading in sheet.texts.row(sheet.header))
    columns = [_typed(*pair) for pair in zip(sheet.texts[start:], numbers[start:], strict=True)]
    cells = Cells(headings, columns, np.arange(start, sheet.texts.height) + 1)
    return without_empty_columns(without_empty_rows(cells))


def _with_errors_as_text(content: bytes) -> bytes:
    """fastexcel shows a cell such as #DIV/0! as empty, which would pass for unknown or for the `BLANK` value."""
    if not content.startswith(b"PK"):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        sheets = [name for name in book.namelist() if re.fullmatch(r"xl/worksheets/[^/]*\.xml", name)]
        if not any(b't="e"' in book.read(name) for name in sheets):
            return content
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
            for name in dict.fromkeys(book.namelist()):
                part = book.read(name)
                changed.writestr(name, _ERROR_CELL.sub(rb'\1t="str"', part) if name in sheets else part)
    return copy.getvalue()


def _with_xls_errors(content: bytes, sheet: _Sheet) -> pl.DataFrame:
    """The same for the older format, whose error cells only xlrd shows."""
    import xlrd

    texts = sheet.texts.cast(pl.String)
    try:
        with xlrd.open_workbook(file_contents=content, on_demand=True, logfile=io.StringIO()) as book:
            for row, cells in enumerate(book.sheet_by_name(sheet.name).get_rows()):
                for column, cell in enumerate(cells):
                    if cell.ctype == xlrd.XL_CELL_ERROR:
                        texts[row, column - sheet.first_column] = xlrd.error_text_from_code[cell.value]
    except Exception as error:  # xlrd has no one kind of error for a damaged file.
        raise CaseError(_UNREADABLE) from error
    return texts


def _choose_sheet(book: fastexcel.ExcelReader, names: Collection[str], wanted: str | None) -> _Sheet:
    """The sheet that was named, or else the only one with the declared headings."""
    found = []
    for name in book.sheet_names if wanted is None else [_named_sheet(book.sheet_names, wanted)]:
        loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        texts = loaded.to_polars()
        header, matches, width = find_header(texts.head(HEADER_WITHIN).fill_null("").rows(), names)
        if width:
            found.append(_Sheet(name, texts, loaded.selected_columns[0].absolute_index, header, matches))
    if not found:
        raise CaseError("this workbook is empty." if wanted is None else f"the sheet {quoted(wanted)} is empty.")
    most = max(sheet.matches for sheet in found)
    fitting = [sheet for sheet in found if 2 * sheet.matches >= most]
    if len(fitting) > 1:
        choices = listed((quoted(sheet.name) for sheet in fitting), "or")
        raise CaseError(f"several sheets could hold the cases: {choices}. Choose one with --sheet.")
    return fitting[0]


def _named_sheet(sheets: Sequence[str], wanted: str) -> str:
    """By name, or else by number from 1."""
    known = {str(number): sheet for number, sheet in enumerate(sheets, 1)} | {loosely(each): each for each in sheets}
    if wanted in sheets or loosely(wanted) in known:
        return wanted if wanted in sheets else known[loosely(wanted)]
    advice = f"{did_you_mean(wanted, sheets)} The sheets are: {listed(map(quoted, sheets))}."
    raise CaseError(f"there is no sheet {quoted(wanted)}.{advice}")


def _typed(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """A column from its two readings. As text, a number has only nine decimals."""
    texts, numbers = texts.cast(pl.String), numbers.cast(pl.Float64)
    if texts.null_count() == len(texts):
        return texts
    is_number = texts.str.contains(_STORED_NUMBER)
    whole = numbers == numbers.round()
    if is_number.all():
        return numbers.cast(pl.Int64) if whole.all() else numbers
    if texts.str.contains(_STORED_TIME).all():
        times = texts.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False)
        if times.null_count() == texts.null_count():
            return times.dt.date() if texts.str.ends_with("00:00:00").all() else times
    if texts.is_in(["true", "false"]).all() and numbers.null_count() == texts.null_count():
        return numbers == 1
    return numbers.cast(pl.String).zip_with((is_number & ~whole).fill_null(False), texts)
