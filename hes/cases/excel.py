"""Excel and OpenDocument workbooks, read as they show.

Calamine reads the cells, but does not tell percentages, formulas with no result, or the merged cells of ODS.
In the zipped formats a percentage or such a formula is first rewritten as text.
"""

import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from html import unescape
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from hes.cases.cells import Cells, Column, without_empty_columns, without_empty_rows
from hes.cases.headings import HEADER_WITHIN, find_header
from hes.cases.numerals import to_digits
from hes.cases.spelling import UNCALCULATED, cell_text, normalise, quote
from hes.counting import listed
from hes.errors import CaseError, did_you_mean

Merged = tuple[tuple[int, int], tuple[int, int]]  # The first and the last cell, as rows and columns from 0.

_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # The parts of a number format that do not scale a number.
_BUILT_IN_PERCENT = {"9", "10"}
# XlsxWriter, and so pandas and Polars, store 0 for every formula, and ask Excel to work them out on opening.
_NEVER_CALCULATED = re.compile(rb'calcId="124519"[^<>]*fullCalcOnLoad="1"')
_FORMULA = rb"<@f\b[^<>]*(?:/>|>[^<]*</@f>)"  # Each @ stands for the sheet's XML prefix, which is usually empty.
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b[^<>]*>")
_DIGITS = 15  # What a spreadsheet shows of a number, and goes by when it compares two.


class _Prepared(NamedTuple):
    content: bytes
    has_merged: bool  # Calamine must look for merged cells, which takes a second pass.
    merged: Mapping[str, list[Merged]] = {}  # By sheet, where it cannot.


class _Sheet(NamedTuple):
    cells: CalamineSheet
    header: int
    matches: int


def read_workbook(content: bytes, names: Collection[str], wanted: str | None) -> Cells:
    is_zipped = content.startswith(b"PK")
    try:
        prepared = _prepare_zipped(content) if is_zipped else _Prepared(content, has_merged=True)
        with CalamineWorkbook.from_filelike(io.BytesIO(prepared.content)) as book:
            sheet, header, _ = _choose_sheet(book, names, wanted, prepared.has_merged)
            rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
            merged = sheet.merged_cell_ranges if prepared.has_merged else prepared.merged.get(sheet.name, [])
        if not is_zipped:
            _mark_xls(content, sheet.name, rows)
    except (CaseError, MemoryError):
        raise
    except Exception as error:  # Four libraries take part, and xlrd has no one kind of error for a damaged file.
        raise CaseError("this workbook cannot be read. It may be damaged, or protected by a password.") from error
    return replace(_cells(rows, header, merged), sheet=sheet.name)


def list_sheets(content: bytes) -> list[str]:
    """Hidden ones too. There are none in a file that is no workbook, or a damaged one."""
    with suppress(CalamineError), CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        return [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    return []


def _cells(rows: list[list[Any]], header: int, merged: Sequence[Merged]) -> Cells:
    """A merged cell counts for each row and each named column that it covers."""
    header = _merge_headings(rows, header, merged)
    headings = tuple(cell_text(_error_as_text(cell)) for cell in rows[header])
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
            raise CaseError(f"the sheet {quote(name)} {'is empty' if name in tables else 'has no cells'}.")
        return found[0]
    found = load([name for name in tables if name in tabs])
    most = max((sheet.matches for sheet in found), default=0)
    if not most and (hidden := [each for each in load([name for name in tables if name not in tabs]) if each.matches]):
        choices = listed((quote(sheet.cells.name) for sheet in hidden), "or")
        raise CaseError(f"only a hidden sheet has the headings: {choices}. To read it, name it with --sheet.")
    if not found:
        raise CaseError("this workbook is empty.")
    fitting = [sheet for sheet in found if 2 * sheet.matches >= most]
    if len(fitting) > 1:
        choices = listed((quote(sheet.cells.name) for sheet in fitting), "or")
        raise CaseError(f"several sheets could hold the cases: {choices}. Choose one with --sheet.")
    return fitting[0]


def _named_sheet(sheets: Sequence[str], tabs: Sequence[str], wanted: str) -> str:
    """By name, or else by its number from 1 among the tabs in sight."""
    known = {str(number): sheet for number, sheet in enumerate(tabs, 1)} | {normalise(each): each for each in sheets}
    if wanted in sheets or normalise(wanted) in known:
        return wanted if wanted in sheets else known[normalise(wanted)]
    advice = f"{did_you_mean(wanted, sheets)} The sheets are: {listed(map(quote, sheets))}."
    raise CaseError(f"there is no sheet {quote(wanted)}.{advice}")


def _column(cells: Sequence[Any]) -> Column:
    """A series where all cells are of one kind, since that is converted and written much faster."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if not kinds & {int, float}:
        return list(map(_error_as_text, cells)) if CellError in kinds else cells
    is_numeric = kinds <= {int, float}
    stored = cells if is_numeric else [cell if type(cell) in (int, float) else None for cell in cells]
    numbers = pl.Series(to_digits(np.array(stored, dtype=np.float64), _DIGITS), nan_to_null=True)
    if ((numbers == numbers.round()) & (numbers.abs() < 10**_DIGITS)).all():
        numbers = numbers.cast(pl.Int64)
    if is_numeric:
        return numbers
    return [
        _error_as_text(cell) if number is None else number
        for cell, number in zip(cells, numbers.to_list(), strict=True)
    ]


def _error_as_text(cell: object) -> object:
    """An error as its text, such as #DIV/0!."""
    return cell.value if isinstance(cell, CellError) else cell


def _prepare_zipped(content: bytes) -> _Prepared:
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        names = book.namelist()
        if "xl/workbook.bin" in names:
            raise CaseError("the percentages of an .xlsb workbook cannot be told from its numbers. Save it as .xlsx.")
        if "content.xml" in names:
            xml = book.read("content.xml")
            return _Prepared(_replace_parts(content, book, {"content.xml": _mark_ods(xml)}), False, _ods_merged(xml))
        styles = _percent_styles(book.read("xl/styles.xml")) if "xl/styles.xml" in names else []
        zeros = "xl/workbook.xml" in names and bool(_NEVER_CALCULATED.search(book.read("xl/workbook.xml")))
        marked, has_merged = {}, False
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml", re.IGNORECASE).fullmatch, names):
            xml = book.read(name)
            marked[name] = _mark_xlsx(xml, styles, zeros)
            has_merged |= b"mergeCell" in xml
        return _Prepared(_replace_parts(content, book, marked), has_merged)


def _mark_xls(content: bytes, sheet: str, rows: list[list[Any]]) -> None:
    """Turn the percentages among a sheet's cells into text. Only xlrd shows this format's styles."""
    import xlrd

    with xlrd.open_workbook(file_contents=content, on_demand=True, formatting_info=True, logfile=io.StringIO()) as book:
        codes = {key: each.format_str or "" for key, each in book.format_map.items()}
        styles = {at for at, style in enumerate(book.xf_list) if _is_percent(codes.get(style.format_key, ""))}
        for row, cells in enumerate(book.sheet_by_name(sheet).get_rows() if styles else ()):
            for column, cell in enumerate(cells):
                if cell.ctype == xlrd.XL_CELL_NUMBER and cell.xf_index in styles:
                    rows[row][column] = _percentage(cell.value)


def _is_percent(number_format: str) -> bool:
    return "%" in _LITERALS.sub("", number_format)


def _percentage(share: float | bytes) -> str:
    """With the 15 digits that a spreadsheet keeps."""
    return f"{Decimal(f'{float(share):.15g}').scaleb(2):f}%"


def _replace_parts(content: bytes, book: zipfile.ZipFile, parts: Mapping[str, bytes | None]) -> bytes:
    if not any(parts.values()):
        return content
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
        for name in dict.fromkeys(book.namelist()):
            changed.writestr(name, parts.get(name) or book.read(name))
    return copy.getvalue()


def _rewrite(xml: bytes, changes: Iterator[tuple[int, int, bytes]]) -> bytes | None:
    """With each stretch replaced, or None if there is none. Of two that start together, the first counts."""
    pieces, done = [], 0
    for start, end, new in sorted(changes, key=lambda change: change[0]):
        if start >= done:
            pieces += [xml[done:start], new]
            done = end
    return b"".join([*pieces, xml[done:]]) if pieces else None


def _percent_styles(styles: bytes) -> list[int]:
    root = ElementTree.fromstring(styles)
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/{*}numFmt")}
    ids = (style.get("numFmtId") for style in root.iterfind("{*}cellXfs/{*}xf"))
    return [at for at, key in enumerate(ids) if (_is_percent(codes[key]) if key in codes else key in _BUILT_IN_PERCENT)]


def _mark_xlsx(xml: bytes, percent_styles: list[int], zeros: bool) -> bytes | None:
    root = re.search(rb"<(\w+:|)worksheet\b", xml)
    prefix = root[1] if root else b""

    def pattern(text: bytes) -> re.Pattern[bytes]:
        return re.compile(text.replace(b"@", prefix))

    # A cell that is typed as a number, or not at all.
    cell = pattern(
        rb'<@c\b(?![^<>]*\st="[^n])([^<>]*)(?<!/)>\s*(?:%s)?\s*(?:<@v>([^<]*)</@v>|<@v ?/>)?\s*</@c>' % _FORMULA
    )
    as_text = b'<@c%s t="str"><@v>%s</@v></@c>'.replace(b"@", prefix)

    def cells_at(clue: bytes, text: Callable[[bytes], str]) -> Iterator[tuple[int, int, bytes]]:
        """Each clue starts with fixed text, which is found many times faster than every cell could be looked at."""
        for hit in pattern(clue).finditer(xml):
            found = cell.match(xml, xml.rfind(b"<" + prefix + b"c", 0, hit.start()))
            if found and found.end() >= hit.end() and (shown := text(found[2])):
                yield *found.span(), as_text % (found[1].replace(b' t="n"', b""), shown.encode())

    def changes() -> Iterator[tuple[int, int, bytes]]:
        no_result = rb"\s*(?:<@v ?/>|<@v>%s</@v>)?\s*</@c>" % (b"0?" if zeros else b"")
        yield from cells_at(_FORMULA + no_result, lambda _: UNCALCULATED)
        if percent_styles:
            styles = b"|".join(b"%d" % style for style in percent_styles)
            yield from cells_at(rb' s="(?:%s)"' % styles, lambda value: _percentage(value) if value else "")

    return _rewrite(xml, changes())


def _mark_ods(xml: bytes) -> bytes | None:
    def changes() -> Iterator[tuple[int, int, bytes]]:
        for hit in re.finditer(rb'office:value-type="percentage"', xml):
            tag = _ODS_CELL.match(xml, xml.rfind(b"<", 0, hit.start()))
            if tag and (value := re.search(rb'office:value="([^"]+)"', tag[0])):
                text = b'office:string-value="%s"' % _percentage(value[1]).encode()
                yield *tag.span(), tag[0].replace(value[0], text).replace(hit[0], b'office:value-type="string"')
        for hit in re.finditer(rb'table:formula="[^"]*"[^<>]*(?:/>|></table:table-cell>)', xml):
            if b"office:value-type" not in xml[xml.rfind(b"<", 0, hit.start()) : hit.end()]:
                text = b'office:value-type="string" office:string-value="%s" ' % UNCALCULATED.encode()
                yield hit.start(), hit.start(), text

    return _rewrite(xml, changes())


def _ods_merged(xml: bytes) -> dict[str, list[Merged]]:
    merged: dict[str, list[Merged]] = {}
    for table in re.split(rb"<table:table(?=\s)", xml)[1:] if b"-spanned" in xml else ():
        name = re.search(rb'table:name="([^"]*)"', table)
        found, row = merged.setdefault(unescape(name[1].decode()) if name else "", []), 0
        for line in re.split(rb"<table:table-row(?=[\s>/])", table)[1:]:
            column = 0
            for tag in _ODS_CELL.findall(line) if b"-spanned" in line else ():
                height, width = _count(tag, b"rows-spanned"), _count(tag, b"columns-spanned")
                if height * width > 1:
                    found.append(((row, column), (row + height - 1, column + width - 1)))
                column += _count(tag, b"columns-repeated")
            row += _count(line[: line.index(b">")], b"rows-repeated")
    return merged


def _count(tag: bytes, what: bytes) -> int:
    found = re.search(rb'table:number-%s="(\d+)"' % what, tag)
    return int(found[1]) if found else 1
