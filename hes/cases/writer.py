"""Writing a table as CSV, Excel or Parquet: whole or not at all, and with no text that a spreadsheet would run."""

import csv
import datetime
import math
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from hes.cases.cells import Column, as_list
from hes.cases.numerals import Marks, UnclearNumberError, read_number
from hes.cases.spelling import ABSENT, cell_text
from hes.errors import FileError
from hes.files import PathLike, file_faults, replacing
from hes.language.lexer import print_number

_FORMULA = r"^[\t\r]|^[ \n]*[-+=@]"
_HARMLESS = r"^ *(?:[-+]+|[-+] ?[0-9.,'’ ]*[0-9](?:[eE][-+]?[0-9]+)?%?) *$"  # Signed numbers, and grades such as ++.
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 2**20, 2**14, 2**15 - 1, 15
_LAYOUTS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_PERCENTAGE = re.compile(r"-?(?:0|[1-9][0-9]{0,8})(\.[0-9]{1,15})?%")
# The headings of each kind of table, each followed by a tab.
ANSWERS = (
    r"(.*\t)?([^\t]+)_conclusion\t\2_verdict\t\2_rules\t\2_network\t(\2_(score_[^\t]+|low|high)\t)+(\2_withheld\t)?"
    r"((?>[^\t]+_(probability_[^\t]+|(least|most)_probability)\t))*(([^\t]+_reason_\d+\t)+rules_version\t)?"
)
FEATURES = r"image\tgroup\t(f\d+\t)+class\t"
IMAGE_CLASSES = r"image\tclass\t(membership_[^\t]+\t)+"
# All that a workbook of ours holds, each dated 1980. A program that saves it again adds a part, or dates them anew.
_WORKBOOK_PARTS = {
    "[Content_Types].xml",
    "_rels/.rels",
    "docProps/app.xml",
    "docProps/core.xml",
    "xl/_rels/workbook.xml.rels",
    "xl/styles.xml",
    "xl/theme/theme1.xml",
    "xl/workbook.xml",
    "xl/worksheets/sheet1.xml",
}
_HEADING_BYTES = 2**22  # Bytes that hold the headings.


class RowBlock(NamedTuple):
    """Some rows. Every block of a table has the same headings, which may be empty."""

    headings: Sequence[str]
    columns: Sequence[Column]
    numbers: frozenset[int] = frozenset()  # Columns whose text is known to stand for numbers.
    marks: Marks = Marks()
    table_rows: int | None = None  # Of the whole table, if that is known beforehand.


def table_writer(path: PathLike, kind: str, *, force: bool = False) -> Callable[[Iterable[RowBlock]], None]:
    """What writes blocks to this file, in the format that its suffix names.

    Without `force` it replaces only an earlier table of the same `kind`, such as `ANSWERS`.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", "", ".xlsx", ".parquet"):
        raise FileError(f"{path}: a table cannot be written as {suffix}. Use .csv, .tsv, .xlsx or .parquet.")
    if not force:
        check_replaceable(path, kind)

    def write(blocks: Iterable[RowBlock]) -> None:
        with replacing(path) as scratch, scratch.open("wb") as file:
            if suffix == ".xlsx":
                _write_excel(blocks, file)
            elif suffix == ".parquet":
                _write_parquet(blocks, file)
            else:
                _write_csv(blocks, file, "\t" if suffix == ".tsv" else ",")

    return write


def spool_csv(blocks: Iterable[RowBlock], take: Callable[[BinaryIO], None]) -> None:
    """Hand the whole table to `take` as CSV, once it is known that no block fails."""
    with file_faults("write", tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        _write_csv(blocks, file, ",")
        file.seek(0)
        with file_faults("write", "standard output"):
            take(file)


def _series(column: Column) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    cells = [None if cell is ABSENT or cell == "" else cell for cell in as_list(column)]
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) == 1 and kinds <= {int, float, bool, datetime.date, datetime.datetime}:
        with suppress(OverflowError, TypeError):
            return pl.Series(cells)
    if kinds == {int, float} and all(abs(cell) < 2**53 for cell in cells if isinstance(cell, int)):
        return pl.Series(cells, dtype=pl.Float64)
    return _texts(cells)


def _texts(cells: Iterable[object]) -> pl.Series:
    texts = [cell if cell is None or isinstance(cell, str) else cell_text(cell) for cell in cells]
    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeError:  # JSON can spell half a character.
        return pl.Series([text and text.encode(errors="replace").decode() for text in texts], dtype=pl.String)


def _frame(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(position): column for position, column in enumerate(columns)})


def _write_csv(blocks: Iterable[RowBlock], file: BinaryIO, separator: str) -> None:
    for number, block in enumerate(blocks):
        frame = _frame(_escape_formulas(_series(column)) for column in block.columns)
        if number == 0:
            headings = _escape_formulas(_series(block.headings)).to_frame().transpose()
            headings.write_csv(file, include_header=False, separator=separator)
        frame.write_csv(file, include_header=False, separator=separator)


def _escape_formulas(column: pl.Series) -> pl.Series:
    """With an apostrophe before any text that a spreadsheet would take for a formula."""
    kind = column.dtype
    if isinstance(kind, pl.Enum) and not kind.categories.str.contains(_FORMULA).any():
        return column
    if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
        column = _texts(column.to_list())
    elif kind in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    if column.dtype != pl.String or _starts_safely(column):
        return column
    suspect = column.str.contains(_FORMULA) & ~column.str.contains(_HARMLESS)
    return ("'" + column).zip_with(suspect.fill_null(False), column)


def _starts_safely(texts: pl.Series) -> bool:
    """Whether all start with a letter, or all with a digit. The extremes say so faster than a pattern can."""
    least = str(texts.min())
    return least >= "A" or (least >= "." and str(texts.max()) < ":")


def _write_parquet(blocks: Iterable[RowBlock], file: BinaryIO) -> None:
    """By way of scratch files, as a column's type is known only after its last cell."""
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []
        types: dict[int, list[type[pl.DataType]]] = {}
        for block in blocks:
            columns = [_series(column) for column in block.columns]
            for at in block.numbers:
                if columns[at].dtype == pl.String:
                    usual = [pl.Int64, pl.Float64] if block.marks.point == "decimal" else [pl.Int64]
                    types[at] = [kind for kind in types.get(at, usual) if _fits(columns[at], kind)]
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            plain = (each.cast(pl.String) if each.dtype == pl.Enum else each for each in columns)
            _frame(plain).write_ipc(parts[-1], compression="lz4")
        first = {heading: at for at, heading in reversed(list(enumerate(block.headings))) if heading}
        names = {  # Parquet allows no empty or repeated name.
            str(at): heading if first.get(heading) == at else f"{heading} (column {at + 1})".lstrip()
            for at, heading in enumerate(block.headings)
        }
        mixed = _unify(parts)
        numbers = (pl.nth(at).cast(kinds[0]) for at, kinds in types.items() if kinds and str(at) not in mixed)
        table = pl.scan_ipc(parts, glob=False).with_columns(numbers)
        try:
            table.rename(names).sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error)) from error


def _fits(column: pl.Series, kind: type[pl.DataType]) -> bool:
    return column.cast(kind, strict=False).null_count() == column.null_count()


def _unify(parts: Sequence[Path]) -> set[str]:
    """Give one type to each column whose type differs between the scratch files, and name those columns."""
    schemas = [pl.scan_ipc(part, glob=False).collect_schema() for part in parts]
    differing = (name for name in schemas[0] if len({schema[name] for schema in schemas}) > 1)
    common = {name: _common_type(parts, name) for name in differing}
    for part in parts if common else ():
        frame = pl.read_ipc(part.read_bytes())
        frame.with_columns(_recast(frame[name], kind) for name, kind in common.items()).write_ipc(
            part, compression="lz4"
        )
    return set(common)


def _common_type(parts: Sequence[Path], name: str) -> pl.DataType:
    """The type that holds all of a column's cells unchanged. Failing any other, that is text."""

    def read_filled() -> Iterator[pl.Series]:
        columns = (pl.read_ipc(part, columns=[name]).to_series() for part in parts)
        return (each for each in columns if each.count())  # The type of an empty stretch says nothing.

    if not (kinds := {each.dtype for each in read_filled()}):
        return pl.String()
    families = {"number" if kind.is_numeric() else kind.base_type() for kind in kinds}
    with suppress(pl.exceptions.PolarsError):
        wide = pl.concat([pl.DataFrame(schema={name: kind}) for kind in kinds], how="vertical_relaxed").dtypes[0]
        if len(families) == 1 and all(_recast(each, wide).cast(each.dtype).equals(each) for each in read_filled()):
            return wide
    return pl.String()


def _recast(column: pl.Series, kind: pl.DataType) -> pl.Series:
    if not column.count():
        return pl.Series(column.name, [None] * len(column), dtype=kind)
    if column.dtype == pl.Float32:
        column = column.cast(pl.String)  # So that 0.1 does not become 0.10000000149.
    if kind == pl.String and column.dtype != pl.String:
        return _texts(column.to_list()).alias(column.name)
    return column.cast(kind)


def _write_excel(blocks: Iterable[RowBlock], file: BinaryIO) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(Path(folder, "book.xlsx"), {"constant_memory": True, "tmpdir": folder})
        try:
            _fill(_Worksheet(book), blocks)
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.XlsxFileError as error:
                raise OSError(str(error)) from error
        with Path(folder, "book.xlsx").open("rb") as finished:
            shutil.copyfileobj(finished, file)


def _fill(sheet: "_Worksheet", blocks: Iterable[RowBlock]) -> None:
    for number, block in enumerate(_check_size(blocks)):
        if number == 0:
            sheet.add_row(block.headings)
        columns = [
            [_as_excel_value(cell, at in block.numbers, block.marks) for cell in as_list(column)]
            for at, column in enumerate(block.columns)
        ]
        for row in zip(*columns, strict=True):
            sheet.add_row(row)


def _check_size(blocks: Iterable[RowBlock]) -> Iterator[RowBlock]:
    """Writing is slow, so a table that cannot fit is refused first. Until that is known, the blocks are held back."""
    held, rows = [], 0
    for block in blocks:
        held.append(block)
        rows += len(block.columns[0])
        if max(rows, block.table_rows or 0) >= _EXCEL_ROWS or len(block.headings) > _EXCEL_COLUMNS:
            raise OSError(f"a sheet holds {_EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns. Use .csv or .parquet")
        if block.table_rows is not None:
            yield held.pop()
    yield from held


def _as_excel_value(cell: object, is_number: bool, marks: Marks) -> object:
    """Text as a number where nothing is lost by it: 7 and -2.5, but neither 007 nor a long identifier."""
    if not isinstance(cell, str) or len(cell) > _EXCEL_DIGITS:
        return None if cell is ABSENT else cell
    with suppress(UnclearNumberError):
        number = read_number(cell.strip(), marks)
        if number is not None and math.isfinite(number) and (is_number or print_number(number) == cell):
            return number
    return cell


def _is_exact(number: float | Decimal) -> bool:
    return math.isfinite(number) if isinstance(number, float) else abs(number) < 10**_EXCEL_DIGITS


def _is_local_and_modern(moment: object) -> bool:
    """Excel knows no time zones, and no year before 1900."""
    return not getattr(moment, "tzinfo", None) and getattr(moment, "year", 1901) > 1900


class _Worksheet:
    def __init__(self, book: Any) -> None:
        self.sheet, self.row = book.add_worksheet("Answers"), 0
        self.sheet.freeze_panes(1, 0)
        self.format = cache(lambda layout: book.add_format({"num_format": layout}))

    def add_row(self, cells: Iterable[object]) -> None:
        sheet, row = self.sheet, self.row
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif isinstance(cell, float | Decimal | int) and _is_exact(cell):
                sheet.write_number(row, column, cell)
            elif type(cell) in _LAYOUTS and _is_local_and_modern(cell):
                sheet.write_datetime(row, column, cell, self.format(_LAYOUTS[type(cell)]))
            elif isinstance(cell, str) and (percentage := _PERCENTAGE.fullmatch(cell)):
                layout = "0.00%" if percentage[1] else "0%"
                sheet.write_number(row, column, float(f"{cell[:-1]}e-2"), self.format(layout))
            elif text := cell if isinstance(cell, str) else cell_text(cell):
                self._add_text(column, text if text.isascii() else text.encode(errors="replace").decode())
        self.row += 1

    def _add_text(self, column: int, text: str) -> None:
        if len(text) > _EXCEL_CHARACTERS:
            raise OSError(f"row {self.row + 1} has a cell of over {_EXCEL_CHARACTERS:,} characters. Use .csv")
        if re.fullmatch("<r>.*</r>", text, re.DOTALL):  # XlsxWriter would take this for its own markup.
            self.sheet.write_rich_string(self.row, column, text[0], text[1], text[2:])
        else:
            self.sheet.write_string(self.row, column, text)


def check_replaceable(path: PathLike, kind: str) -> None:
    """Refuse a file with anything in it, unless it is a table of this kind that no other program has saved since."""
    if not os.path.isfile(path) or not Path(path).stat().st_size:  # noqa: PTH113 - `Path.is_file` can raise.
        return
    headings: list[str] = []
    with suppress(Exception):  # Whatever keeps it from being read, it is then not known to be ours.
        read = {".xlsx": _workbook_headings, ".parquet": _parquet_headings}.get(Path(path).suffix.lower())
        headings = (read or _csv_headings)(Path(path))
    # An apostrophe may guard a heading against spreadsheets.
    if not re.fullmatch(kind, "".join(each.lstrip("'") + "\t" for each in headings), re.DOTALL):
        raise FileError(
            f"{os.fspath(path)}: this file already exists, and is not just an earlier result of this command. "
            "Choose another name, or replace it with --force."
        )


def _csv_headings(path: Path) -> list[str]:
    """Excel and Notepad leave their mark: a byte-order mark, or a carriage return at the end of each line."""
    with path.open(encoding="utf-8", newline="") as file:
        lines = file.readlines(_HEADING_BYTES)
    records = csv.reader(lines, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
    headings = next(records)
    return [] if lines[0].startswith("\ufeff") or lines[records.line_num - 1].endswith("\r\n") else headings


def _workbook_headings(path: Path) -> list[str]:
    from xml.etree.ElementTree import iterparse

    with zipfile.ZipFile(path) as book:
        parts = {part.filename if part.date_time[0] == 1980 else None for part in book.infolist()}
        if parts != _WORKBOOK_PARTS or b'<sheet name="Answers"' not in book.read("xl/workbook.xml"):
            return []
        with book.open("xl/worksheets/sheet1.xml") as sheet:
            row = next(element for _, element in iterparse(sheet) if element.tag.endswith("}row"))
    return ["".join(cell.itertext()) for cell in row]


def _parquet_headings(path: Path) -> list[str]:
    import polars as pl

    with path.open("rb") as file:
        if "pandas" in pl.read_parquet_metadata(file):
            return []
        file.seek(0)
        return list(pl.read_parquet_schema(file))
