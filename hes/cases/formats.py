"""Parquet and JSON Lines."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np

from hes.cases.cells import Cells
from hes.cases.frames import from_records
from hes.cases.spelling import natural, quoted
from hes.errors import CaseError

BATCH = 2**20  # Cells of Parquet in a batch.


def read_parquet(source: BinaryIO | Path) -> Iterator[Cells]:
    """A file, or the `.parquet` files in and below a folder, in the order of their names."""
    import polars as pl

    try:
        scan, origin = _scan_folder(source) if isinstance(source, Path) else (pl.scan_parquet(source), None)
        headings, row = tuple(scan.collect_schema()), 1
        for frame in scan.collect_batches(chunk_size=max(BATCH // max(len(headings), 1), 1000)):
            yield Cells(headings, frame.get_columns(), np.arange(row, row + frame.height), origin=origin)
            row += frame.height
        if row == 1:
            yield Cells(headings, scan.clear().collect().get_columns(), np.arange(0))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).strip().partition("\n")[0]
        raise CaseError(f"this cannot be read as Parquet. It may be damaged or incomplete ({reason}).") from error


def _scan_folder(folder: Path) -> tuple[Any, Callable[[int], str]]:
    """The files as one table, and how to find a row among them."""
    import polars as pl

    files = [file for file in folder.rglob("*.parquet") if file.is_file() and file.name[0] not in "._"]
    if not files:
        raise CaseError("this is a folder with no .parquet files. Name a file of cases.")
    files.sort(key=lambda file: natural(str(file)))
    scans = [pl.scan_parquet(file.resolve(), glob=False, hive_partitioning=True) for file in files]
    headings = scans[0].collect_schema().names()
    for file, scan in zip(files, scans, strict=True):
        if odd := set(headings).symmetric_difference(scan.collect_schema()):
            names = " and ".join(str(each.relative_to(folder)) for each in (files[0], file))
            raise CaseError(f"only one of {names} has the column {quoted(min(odd))}. All files need the same columns.")

    @cache
    def starts() -> list[int]:
        return list(accumulate((scan.select(pl.len()).collect().item() for scan in scans), initial=0))

    def origin(row: int) -> str:
        at = bisect_left(starts(), row) - 1
        return f"row {row - starts()[at]} of {files[at].relative_to(folder)}"

    # Relaxed, as pandas saves whole numbers as fractions in any file where one of them is missing.
    return pl.concat(scans, how="diagonal_relaxed"), origin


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
