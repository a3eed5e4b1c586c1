"""Opening a source of cases, whatever its kind: a file, a stream, a data frame, columns, records or JSON.

A Dask data frame is taken a partition at a time.
"""

import io
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO
from weakref import finalize

import numpy as np

from hes.cases.cells import FEW, Cells, Coded, Column
from hes.cases.csv import read_delimited
from hes.cases.spelling import ABSENT, normalise, quote
from hes.errors import CaseError
from hes.files import Upload, as_text, check_encoding, check_path, file_faults

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_JSON_START = re.compile(r'\s*\[? *\{ *"')
_SAVED_CASE = re.compile(r'\s*\{\s*"format"\s*:\s*"hes case"')
_Opener = Callable[[], AbstractContextManager[BinaryIO]]


@dataclass(frozen=True)
class CaseSource:
    """A source that can be read more than once, even if it came through a pipe."""

    name: str
    # Given the headings to look for, the cells in batches: always at least one, and all with the same headings.
    batches: Callable[[Collection[str]], Iterable[Cells]]
    is_file: bool = False
    has_only_cases: bool = False  # Its rows that are no cases, such as totals, have been taken out.
    is_records: bool = False  # A list of dicts, in which a key that is left out is unknown.

    def fault(self, error: CaseError) -> CaseError:
        """The error with this table's name before each line."""
        return CaseError("\n".join(f"{self.name}: {line}" for line in str(error).split("\n")))


def open_table(
    source: Any,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    name: str | None = None,
    allow_paths: bool = True,
) -> CaseSource:
    """`source` is a path, "-" for standard input, bytes, a binary file, a frame, a dict of columns or a list of dicts.

    `name` is the file name that messages give to bytes or a binary file, and is never opened.
    Without `allow_paths`, a string is the table's own text, and nothing is read from the disk or standard input.
    """
    if isinstance(source, CaseSource):
        return source
    sheet = None if sheet is None else str(sheet)
    if isinstance(source, str | os.PathLike) and allow_paths:
        return _open_path(os.fspath(source), sheet, encoding)
    if isinstance(source, os.PathLike):
        raise CaseError("Give the cases themselves here, not the path of a file.")
    if isinstance(source, str):
        source, encoding = source.encode(errors="replace"), "utf-8"
    if isinstance(source, Upload):
        source, name = source.content, source.name
    if isinstance(source, bytes | bytearray):
        source = io.BytesIO(source)
    if callable(getattr(source, "read", None)) and isinstance(source.read(0), bytes):
        own_name = getattr(source, "name", None)  # A number, for a file that was opened by its descriptor.
        return _open_stream(source, name or (own_name if isinstance(own_name, str) else "cases"), sheet, encoding)
    if isinstance(source, list | tuple):
        return CaseSource("cases", lambda _: [from_records(source)], is_records=True)
    return CaseSource("cases", lambda _: [from_columns(source) if isinstance(source, Mapping) else from_frame(source)])


def _open_path(name: str, sheet: str | None, encoding: str | None) -> CaseSource:
    if not name:
        raise CaseError("The name of the case file is empty.")
    check_path(name)
    if encoding is not None:
        check_encoding(encoding)
    path = Path(name)
    with file_faults("read", name):
        if name == "-":
            return _open_stream(sys.stdin.buffer, "standard input", sheet, encoding)
        if path.is_dir():
            from hes.cases.parquet import read_folder

            return CaseSource(name, lambda _: read_folder(path), is_file=True)
        if path.is_file():
            return CaseSource(name, partial(_read_file, name, lambda: path.open("rb"), sheet, encoding), is_file=True)
        with path.open("rb") as pipe:
            return _open_stream(pipe, name, sheet, encoding)


def _open_stream(stream: BinaryIO, name: str, sheet: str | None, encoding: str | None) -> CaseSource:
    """The stream is copied, since it may be a pipe, or be closed before the table is read."""
    import tempfile

    if encoding is not None:
        check_encoding(encoding)
    copy: Any = tempfile.SpooledTemporaryFile(2**24)  # noqa: SIM115 - it lives as long as its opener.

    @contextmanager
    def opener() -> Iterator[BinaryIO]:
        copy.seek(0)
        yield copy

    finalize(opener, copy.close)
    shutil.copyfileobj(stream, copy)
    return CaseSource(name, partial(_read_file, name, opener, sheet, encoding), is_file=True)


def _read_file(
    name: str, opener: _Opener, sheet: str | None, encoding: str | None, names: Collection[str]
) -> Iterator[Cells]:
    """The first bytes say what a file is, since a pipe has no suffix and a suffix can be wrong."""
    suffix = Path(name).suffix.lower()
    with file_faults("read", name), opener() as file:
        start = file.read(8)
        file.seek(0)
        if not start:
            raise CaseError("this file is empty. Expected a row of headings, and a row for each case.")
        if start.startswith(WORKBOOK_STARTS):
            from hes.cases.excel import read_workbook

            yield read_workbook(file.read(), names, sheet)
        elif suffix in _WORKBOOKS:
            raise CaseError("this is not a workbook, despite its name. If it is text, rename it to end in .csv.")
        elif sheet is not None:
            raise CaseError("this is not a workbook, so it has no sheets. Leave out --sheet.")
        elif start.startswith(b"PAR1\x15") or suffix == ".parquet":
            from hes.cases.parquet import read_parquet

            yield from read_parquet(file)
        else:
            with _as_text(file, encoding) as text:
                top = text.tell()
                is_json = suffix in (".jsonl", ".ndjson", ".json") or _JSON_START.match(text.read(200))
                text.seek(top)
                yield from read_json(text) if is_json else read_delimited(text, names)


@contextmanager
def _as_text(file: BinaryIO, encoding: str | None) -> Iterator[TextIO]:
    text = as_text(file, encoding)
    try:
        yield text
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        shown = before.decode(text.encoding, "replace").rpartition("\n")[2][-40:]
        raise CaseError(
            f"some of this file's characters cannot be read as {text.encoding}{shown and f', after {quote(shown)}'}. "
            "Save it again as CSV (UTF-8) or, if it is all in another encoding, name that with --encoding."
        ) from None
    finally:
        text.detach()


Run = Callable[[CaseSource], Mapping[str, Any]]


def is_partitioned(source: object) -> bool:
    return hasattr(type(source), "map_partitions") and hasattr(source, "columns")


def by_partition(frame: Any, run: Run) -> Any:
    """A lazy frame of the columns that `run` gives, with the same index. The headings are checked at once."""
    empty = _run_partition(run, frame._meta)
    return frame.map_partitions(partial(_run_partition, run), meta=empty)


def _run_partition(run: Run, partition: Any, partition_info: Mapping[str, Any] | None = None) -> Any:
    """Dask fills in `partition_info`. Rows count within the partition, since the lengths of the others are unknown."""
    import pandas as pd

    name = f"cases.partitions[{partition_info['number']}]" if partition_info else "cases"
    table = CaseSource(name, lambda _: [replace(from_frame(partition), is_partition=True)])
    # Text is declared as such, since Dask takes the types for a saved file from an empty frame.
    columns = {
        heading: pd.Series(column, dtype="string[pyarrow]" if column.dtype == object else column.dtype)
        for heading, column in run(table).items()
    }
    return pd.DataFrame(columns).set_axis(partition.index)


def from_records(records: Sequence[Any]) -> Cells:
    """One mapping for each case. Their keys need not be the same, nor be spelled alike."""
    for number, record in enumerate(records, 1):
        if type(record) is not dict and not isinstance(record, Mapping):
            raise CaseError(f"row {number}: expected a dict of inputs and their values, not {type(record).__name__}.")
    keys = tuple(records[0]) if records else ()
    rows = np.arange(1, len(records) + 1)
    if all(tuple(record) == keys for record in records[1:]):
        in_order = list(chain.from_iterable(record.values() for record in records))
        return Cells(tuple(map(str, keys)), [in_order[at :: len(keys)] for at in range(len(keys))], rows)
    every_key = dict.fromkeys(key for record in records for key in record)
    columns: dict[str, list[object]] = {}
    first_spelling: dict[str, str] = {}
    for key in every_key:
        cells = [record.get(key, ABSENT) for record in records]
        heading = first_spelling.setdefault(normalise(str(key)), str(key))
        pairs = list(zip(columns.get(heading, ()), cells, strict=False))
        if pairs and all(old is ABSENT or new is ABSENT for old, new in pairs):
            columns[heading] = [new if old is ABSENT else old for old, new in pairs]
        else:
            columns[str(key)] = cells
    return Cells(tuple(columns), list(columns.values()), rows)


def from_columns(named: Mapping[Any, Any]) -> Cells:
    columns = [_column(str(name), column) for name, column in named.items()]
    headings = tuple(map(str, named))
    for heading, column in zip(headings, columns, strict=True):
        if len(column) != len(columns[0]):
            raise CaseError(
                f"the column {quote(heading)} has {len(column):,} cells, "
                f"but {quote(headings[0])} has {len(columns[0]):,}."
            )
    return Cells(headings, columns, np.arange(1, 1 + (len(columns[0]) if columns else 0)))


def from_frame(native: Any) -> Cells:
    """A pandas or Polars frame, or any other that Narwhals knows."""
    if hasattr(native, "iloc") and getattr(native, "ndim", 0) == 2 and not hasattr(native, "compute"):
        # Taken directly, as Narwhals would need pyarrow to hand over its text, and refuses a repeated heading.
        columns = _OnDemand([column for _, column in native.items()], _from_pandas)
        return Cells(tuple(map(str, native.columns)), columns, np.arange(1, len(native) + 1))
    import narwhals as nw

    frame = nw.from_native(native, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return from_frame(frame.collect().to_native())
    if not isinstance(frame, nw.DataFrame):
        raise CaseError(
            "expected a path, a pandas or Polars frame, a dict of columns or a list of dicts, "
            f"not {type(native).__name__}."
        )
    if frame.implementation.is_polars():
        table = frame.to_polars()
        return Cells(tuple(table.columns), table.get_columns(), np.arange(1, table.height + 1))
    columns = _OnDemand(frame.columns, lambda name: frame.get_column(name).to_polars())
    return Cells(tuple(frame.columns), columns, np.arange(1, len(frame) + 1))


class _OnDemand(Sequence[Column]):
    """Columns that are converted when first wanted, so that the type of one that no rule reads cannot matter."""

    def __init__(self, sources: Sequence[Any], convert: Callable[[Any], Column]) -> None:
        self._sources, self._convert = sources, convert
        self._converted: dict[int, Column] = {}

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, position: Any) -> Any:
        if position not in self._converted:
            self._converted[position] = self._convert(self._sources[position])
        return self._converted[position]


def _column(name: str, column: Any) -> Column:
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    if isinstance(column, np.ndarray) and column.ndim > 1:
        column = list(column)
    if isinstance(column, Sequence) and not isinstance(column, str | bytes):
        return column
    if getattr(column, "ndim", None) != 1 and not _is_polars_series(column):
        raise CaseError(f"{quote(name)} is not a column of values. For a single case, give a list of one dict.")
    if hasattr(column, "iloc"):
        return _from_pandas(column)
    return column if _is_polars_series(column) else np.asarray(column)


def _is_polars_series(column: object) -> bool:
    """Told without loading Polars."""
    return type(column).__name__ == "Series" and type(column).__module__.startswith("polars")


def _from_pandas(series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiubO":
        return np.asarray(series)
    if hasattr(series, "sparse"):
        return _from_pandas(series.sparse.to_dense())
    if series.dtype.kind == "f":
        return np.asarray(series.to_numpy(dtype=f"f{series.dtype.itemsize}", na_value=np.nan))
    if len(series) <= FEW and series.dtype.kind == "O":
        return np.asarray(series.to_numpy(dtype=object, na_value=None))
    try:
        codes, distinct = series.factorize()
    except (NotImplementedError, TypeError):  # Arrow's lists and the like.
        return list(series)
    return Coded(np.where(codes < 0, len(distinct), codes), [*distinct.tolist(), None])


def read_json(text: TextIO) -> Iterator[Cells]:
    """One object on each line, or one list of objects. Any line may bring a new key, so this is a single batch."""
    content = text.read()
    if _SAVED_CASE.match(content):
        yield _read_saved_case(content)
        return
    if content.lstrip().startswith("["):
        try:
            yield from_records(_JSON.decode(content))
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


def _read_saved_case(content: str) -> Cells:
    """What a consultation saved, as a table of one row. There null is unknown, whatever `BLANK` says."""
    saved = _json_record(content)
    if isinstance(saved, str) or saved.get("version") != 1 or not isinstance(answers := saved.get("answers"), dict):
        raise CaseError("this saved consultation has been damaged, or is from another version of hes.")
    if not answers:
        raise CaseError("this saved consultation has no answers.")
    named = {"id": saved["id"]} if "id" in saved and "id" not in map(normalise, answers) else {}
    case = named | {name: ABSENT if value is None else value for name, value in answers.items()}
    return replace(from_records([case]), is_one_case=True)


def _json_record(line: str) -> dict[str, object] | str:
    """The line's object, or what is wrong with it."""
    try:
        record = _JSON.decode(line)
    except (ValueError, RecursionError) as error:
        return f"this line is not one whole JSON object ({getattr(error, 'msg', error)})."
    return record if isinstance(record, dict) else 'this line is not a JSON object, such as {"age": 63}.'


def _keep_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A repeated key gets the list of its values, which is a bad cell if a rule reads it."""
    if len(record := dict(pairs)) == len(pairs):
        return record
    given: dict[str, list[object]] = {}
    for key, value in pairs:
        given.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in given.items()}


_JSON = json.JSONDecoder(object_pairs_hook=_keep_repeats)
