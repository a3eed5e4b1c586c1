"""Parquet: one file, or a folder whose files are each read as they would be alone."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn
from urllib.parse import unquote

import numpy as np
import polars as pl

from hes.cases.cells import Cells, Part
from hes.cases.spelling import UNREADABLE, natural_key, quote
from hes.errors import CaseError
from hes.files import file_faults

BATCH = 2**20  # Cells in a batch.
_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]{0,17}")  # Only those that are written back as they came, so not 007.
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_897  # Python's years 1 and 10000, counted from 1970.
_IN_A_DAY = {"day": 1, "ms": 864e5, "us": 864e8, "ns": 864e11}

# Otherwise Polars cannot open a file in which any column has a zone such as +05:30. It has no other switch for that.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


class _Piece(NamedTuple):
    part: Part
    frame: pl.DataFrame


def read_parquet(file: BinaryIO) -> Iterator[Cells]:
    with _report_damage("this"):
        count = 0
        for frame in _frames(pl.scan_parquet(file)):
            yield _cells(frame, count)
            count += frame.height


def read_folder(folder: Path) -> Iterator[Cells]:
    """The `.parquet` files in and below a folder, in the order of their names. Each keeps its own types."""
    count = 0
    for pieces in _batch_pieces(_pieces(folder)):
        parts, frames = zip(*pieces, strict=True)
        cells = _cells(pl.concat(frames, rechunk=len(frames) > 1), count, parts)
        yield cells
        count += len(cells)


def _cells(frame: pl.DataFrame, rows_before: int, parts: tuple[Part, ...] = ()) -> Cells:
    return Cells(tuple(frame.columns), frame.get_columns(), np.arange(frame.height) + rows_before + 1, parts=parts)


def _frames(scan: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """At least one, though it be empty."""
    schema = scan.collect_schema()
    too_long = [name for name, kind in schema.items() if isinstance(kind, pl.Decimal) and (kind.precision or 0) > 38]
    scan = scan.with_columns(pl.lit(UNREADABLE).alias(name) for name in too_long)
    frames = iter(scan.collect_batches(chunk_size=max(BATCH // max(len(schema), 1), 1000)))
    first = next(frames, None)
    for frame in chain([scan.clear().collect() if first is None else first], frames):
        yield pl.DataFrame([_to_plain_type(column) for column in frame])


def _to_plain_type(column: pl.Series) -> pl.Series:
    """The column in a type that Python and every kind of table can hold."""
    kind = column.dtype
    if isinstance(kind, pl.BaseExtension):
        stored = _to_plain_type(column.ext.storage())
        return _periods(stored, kind.ext_metadata() or "") if kind.ext_name() == "pandas.period" else stored
    if isinstance(kind, pl.Datetime) and kind.time_zone and not _is_known_zone(kind.time_zone):
        column = column.to_physical().cast(pl.Datetime(kind.time_unit, "UTC"))
    if kind in (pl.Date, pl.Datetime, pl.Duration) and not _fits_python(column):
        return pl.Series(column.name, column.to_numpy().astype(str)).replace("NaT", None)
    return column


def _periods(counts: pl.Series, metadata: str) -> pl.Series:
    """pandas counts them from 1970."""
    unit = re.search(r'"freq": "(Y|Q|M|D|h|min|s)(-DEC)?"', metadata)
    if unit is None:
        return counts
    if unit[1] == "Q":
        return (counts // 4 + 1970).cast(pl.String) + "Q" + (counts % 4 + 1).cast(pl.String)
    texts = counts.fill_null(0).to_numpy().astype(f"datetime64[{unit[1][0]}]").astype(str)
    return pl.Series(counts.name, texts, dtype=pl.String).set(counts.is_null(), None)


@cache
def _is_known_zone(zone: str) -> bool:
    from zoneinfo import available_timezones

    return zone == "UTC" or zone in available_timezones()


def _fits_python(times: pl.Series) -> bool:
    counts = times.to_physical()
    ends = np.array([counts.min() or 0, counts.max() or 0]) / _IN_A_DAY[getattr(times.dtype, "time_unit", "day")]
    return bool(((ends >= _FIRST_DAY) & (ends < _LAST_DAY)).all())


def _pieces(folder: Path) -> Iterator[_Piece]:
    """Every file's rows, with the columns in the order of the first file."""
    names = sorted(_parquet_names(folder), key=natural_key)
    if not names:
        raise CaseError("this is a folder with no .parquet files. Name a file of cases.")
    headings, count = None, 0
    for name in names:
        part = Part(name, rows_before=count)
        with file_faults("read", folder / name), _report_damage(name):
            for frame in _frames(_scan_with_keys(folder.resolve() / name)):
                headings = headings or frame.columns
                if odd := set(headings).symmetric_difference(frame.columns):
                    raise CaseError(
                        f"only one of {names[0]} and {name} has the column {quote(min(odd))}. "
                        "All files need the same columns."
                    )
                count += frame.height
                if frame.height or (name == names[-1] and not count):  # An empty batch only for an empty table.
                    yield _Piece(part, frame if frame.columns == headings else frame[headings])


def _batch_pieces(pieces: Iterable[_Piece]) -> Iterator[list[_Piece]]:
    """Small files of the same types share a batch, since a batch for each would be far slower."""
    waiting: list[_Piece] = []
    size, last_part = 0, None
    for piece in pieces:
        cells = piece.frame.height * piece.frame.width
        can_share = cells < BATCH // 2 and piece.part != last_part and not _has_decimal_marks(piece.frame)
        if waiting and not (can_share and size < BATCH and piece.frame.dtypes == waiting[0].frame.dtypes):
            yield waiting
            waiting, size = [], 0
        if can_share:
            waiting.append(piece)
            size += cells
        else:
            yield [piece]
        last_part = piece.part
    if waiting:
        yield waiting


def _has_decimal_marks(frame: pl.DataFrame) -> bool:
    """What a text such as `1,234` means depends on the texts around it."""
    texts = [column.cast(pl.String) for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
    return bool(texts) and pl.concat(texts).str.contains("[.,][0-9]").any()


@contextmanager
def _report_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).strip().partition("\n")[0]
        raise CaseError(f"{name} cannot be read as Parquet. It may be damaged or incomplete ({reason}).") from error


def _parquet_names(folder: Path) -> Iterator[str]:
    """Relative to the folder. Whatever might hold cases is either named here or refused."""
    for parent, subfolders, files in os.walk(folder, onerror=_refuse_closed):
        subfolders[:] = [name for name in subfolders if not _is_aside(name)]
        for link in filter(Path.is_symlink, (Path(parent, name) for name in subfolders)):
            raise CaseError(f"{link.relative_to(folder)} is a link to a folder. Run that on its own, or move it in.")
        for path in (Path(parent, name) for name in files if not _is_aside(name)):
            name = str(path.relative_to(folder))
            if path.suffix.lower() == ".parquet":
                yield name
            elif _starts_as_parquet(path):
                raise CaseError(f"{name} is Parquet, but its name does not end in .parquet. Rename it, or move it out.")


def _refuse_closed(error: OSError) -> NoReturn:
    raise CaseError(f"cannot look into the folder {error.filename}: {error.strerror}.") from error


def _is_aside(name: str) -> bool:
    """Whether a program keeps its own things here, as in `_temporary` or `.ipynb_checkpoints`."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _starts_as_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with file_faults("read", path), path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _scan_with_keys(path: Path) -> pl.LazyFrame:
    """The file, with a column for each folder such as `year=2024` above it, unless it has that column itself."""
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    pairs = (name.partition("=") for name in path.parent.parts)
    keys = {unquote(key): unquote(text) for key, equals, text in pairs if key and equals}
    own = scan.collect_schema()
    return scan.with_columns(_key_value(text).alias(key) for key, text in keys.items() if key not in own)


def _key_value(text: str) -> pl.Expr:
    if _WHOLE_NUMBER.fullmatch(text):
        return pl.lit(int(text), pl.Int64)
    return pl.lit(None if text == _NO_VALUE else text)
