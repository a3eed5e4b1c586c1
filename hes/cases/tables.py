"""Opening a source of cases, whatever its kind. A Dask data frame is taken a partition at a time."""

import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO
from weakref import finalize

from hes.cases.cells import Cells
from hes.cases.csv import read_delimited
from hes.cases.frames import from_columns, from_frame, from_records, read_json
from hes.cases.spelling import quoted
from hes.errors import CaseError
from hes.files import Upload, as_text, check_encoding, check_path, file_faults

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_JSON_START = re.compile(r'\s*\[? *\{ *"')
_Opener = Callable[[], AbstractContextManager[BinaryIO]]


@dataclass(frozen=True)
class CaseSource:
    """A source that can be read more than once, even if it came through a pipe."""

    name: str
    # Given the headings to look for, the cells in batches: always at least one, and all with the same headings.
    batches: Callable[[Collection[str]], Iterable[Cells]]
    is_file: bool = False
    is_sifted: bool = False  # Its rows that are no cases, such as totals, have been taken out.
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
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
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
            f"some of this file's characters cannot be read as {text.encoding}{shown and f', after {quoted(shown)}'}. "
            "Save it again as CSV (UTF-8) or, if it is all in another encoding, name that with --encoding."
        ) from None
    finally:
        text.detach()


Run = Callable[[CaseSource], Mapping[str, Any]]


def is_partitioned(source: object) -> bool:
    return hasattr(type(source), "map_partitions") and hasattr(source, "columns")


def by_partition(frame: Any, run: Run) -> Any:
    """A lazy frame of the columns that `run` gives, with the same index. The headings are checked at once."""
    empty = _answered(run, frame._meta)
    return frame.map_partitions(partial(_answered, run), meta=empty)


def _answered(run: Run, partition: Any, partition_info: Mapping[str, Any] | None = None) -> Any:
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
