"""Excel, Parquet and JSON Lines."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

import numpy as np

from hes.cases.cells import Cells, without_empty_rows
from hes.cases.frames import from_records
from hes.cases.headings import HEADER_WITHIN, find_header
from hes.cases.spelling import listed, loosely, quoted
from hes.errors import CaseError, did_you_mean

if TYPE_CHECKING:
    import fastexcel

BATCH = 2**20  # Cells of Parquet in a batch.


def read_workbook(file: BinaryIO, names: Collection[str], sheet: str | None) -> Iterator[Cells]:
    import fastexcel

    try:
        book = fastexcel.read_excel(file.read())
        name, header, headings = _choose_sheet(book, names, sheet)
        body = book.load_sheet(name, header_row=None, skip_rows=header + 1, schema_sample_rows=None).to_polars()
    except fastexcel.FastExcelError as error:
        raise CaseError("this workbook cannot be read. It may be damaged, or protected by a password.") from error
    yield without_empty_rows(Cells(headings, body.get_columns(), np.arange(body.height) + header + 2))


def _choose_sheet(
    book: "fastexcel.ExcelReader", names: Collection[str], wanted: str | None
) -> tuple[str, int, tuple[str, ...]]:
    """The sheet that was named, or else the only one with the declared headings; its header's position and cells."""
    sheets = book.sheet_names if wanted is None else [_named_sheet(book.sheet_names, wanted)]
    found = []
    for sheet in sheets:
        top = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
        rows = top.head(HEADER_WITHIN).fill_null("").rows()
        header, (matches, filled) = find_header(rows, names)
        if filled:
            found.append((matches, sheet, header, rows[header]))
    if not found:
        raise CaseError("this workbook is empty." if wanted is None else f"the sheet {quoted(sheets[0])} is empty.")
    most = max(matches for matches, *_ in found)
    fitting = [each[1:] for each in found if 2 * each[0] >= most]
    if len(fitting) > 1:
        choices = listed(quoted(sheet) for sheet, *_ in fitting)
        raise CaseError(f"several sheets could hold the cases: {choices}. Choose one with --sheet.")
    return fitting[0]


def _named_sheet(sheets: Sequence[str], wanted: str) -> str:
    """By name, or else by number from 1."""
    numbered = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    known = numbered | {loosely(sheet): sheet for sheet in sheets}
    if wanted in sheets or loosely(wanted) in known:
        return wanted if wanted in sheets else known[loosely(wanted)]
    raise CaseError(
        f"there is no sheet {quoted(wanted)}.{did_you_mean(wanted, sheets)} "
        f"The sheets are: {listed(map(quoted, sheets))}."
    )


def read_parquet(source: BinaryIO | Path) -> Iterator[Cells]:
    """A file, or the `.parquet` files in and below a folder, in the order of their names."""
    import polars as pl

    try:
        scan = _scan_folder(source) if isinstance(source, Path) else pl.scan_parquet(source)
        headings, row = tuple(scan.collect_schema()), 1
        for frame in scan.collect_batches(chunk_size=max(BATCH // max(len(headings), 1), 1000)):
            yield Cells(headings, frame.get_columns(), np.arange(row, row + frame.height))
            row += frame.height
        if row == 1:
            yield Cells(headings, scan.clear().collect().get_columns(), np.arange(0))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).strip().partition("\n")[0]
        raise CaseError(f"this cannot be read as Parquet. It may be damaged or incomplete ({reason}).") from error


def _scan_folder(folder: Path) -> Any:
    import polars as pl

    files = [file.resolve() for file in folder.rglob("*.parquet") if file.is_file() and file.name[0] not in "._"]
    if not files:
        raise CaseError("this is a folder with no .parquet files. Name a file of cases.")
    return pl.scan_parquet(sorted(files), glob=False, hive_partitioning=True)


def read_json(text: TextIO) -> Iterator[Cells]:
    """One object on each line, or one list of objects. Any line may bring a new key, so this is a single batch."""
    content = text.read()
    if content.lstrip().startswith("["):
        try:
            yield from_records(json.loads(content))
        except (ValueError, RecursionError) as error:
            raise CaseError(f"this is not valid JSON: {error}.") from None
        return
    records: list[dict[str, object]] = []
    rows, broken = [], {}
    for row, line in enumerate(content.split("\n"), 1):
        if line.strip():
            record = _json_record(line)
            if isinstance(record, str):
                broken[len(records)] = record
            records.append({} if isinstance(record, str) else record)
            rows.append(row)
    if len(broken) == len(rows):
        raise CaseError(f"row {rows[0]}: {broken[0]}" if rows else "this file is empty.")
    yield replace(from_records(records), rows=np.array(rows, dtype=np.intp), broken=broken)


def _json_record(line: str) -> dict[str, object] | str:
    """The line's object, or what is wrong with it."""
    try:
        record = _JSON.decode(line)
    except (ValueError, RecursionError) as error:
        return f"this line is not one whole JSON object ({getattr(error, 'msg', error)})."
    return record if isinstance(record, dict) else 'this line is not a JSON object, such as {"age": 63}.'


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(record := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {quoted(max(keys, key=keys.count))} is repeated")
    return record


_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats)
