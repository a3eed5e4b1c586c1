"""A table's cells as they came, before any declaration gives them a meaning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Flags, Floats, Ints
from hes.cases.spelling import plain_cell

if TYPE_CHECKING:
    import polars as pl

FEW = 30  # Up to this many rows are quicker cell by cell than column by column.


@dataclass(frozen=True)
class Coded:
    """A column as its distinct cells, and which of them each row has."""

    codes: NDArray[np.integer[Any]]
    distinct: Sequence[object]

    def __len__(self) -> int:
        return len(self.codes)


# Small files give plain sequences, so that they need not wait for Polars to load.
Column: TypeAlias = "Sequence[object] | NDArray[Any] | pl.Series | Coded"


class Part(NamedTuple):
    """One file of a folder."""

    name: str
    rows_before: int


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows of a table, in order."""

    headings: tuple[str, ...]
    columns: Sequence[Column]
    rows: Ints  # The number of each row, as a spreadsheet or editor shows it.
    broken: Mapping[int, str] = field(default_factory=dict)  # By position: why a row does not fit the headings.
    separator: str = ""  # That of a CSV file.
    parts: tuple[Part, ...] = ()  # In a folder: the files that these rows come from.

    def __len__(self) -> int:
        return len(self.rows)

    def origin(self, row: int) -> str:
        """In a folder, where a row of the whole table is in its own file."""
        part = next((part for part in reversed(self.parts) if part.rows_before < row), None)
        return f"row {row - part.rows_before} of {part.name}" if part else ""

    def without(self, positions: Sequence[int] | Ints) -> Cells:
        """The other rows, all of which must be whole."""
        kept = np.delete(np.arange(len(self)), positions)
        return replace(self, columns=[pick(column, kept) for column in self.columns], rows=self.rows[kept], broken={})


def as_list(column: Column, limit: int | None = None) -> list[object]:
    """The first cells of a column, or all, as Python values."""
    if isinstance(column, Coded):
        return [column.distinct[code] for code in column.codes[:limit].tolist()]
    if isinstance(column, Sequence):
        return list(column[:limit])
    if isinstance(column, np.ndarray):
        return list(column[:limit]) if column.dtype.kind in "fmM" else list(column[:limit].tolist())
    return column[:limit].to_list()


def pick(column: Column, positions: Ints) -> Column:
    if isinstance(column, Coded):
        return Coded(column.codes[positions], column.distinct)
    if isinstance(column, Sequence):
        return [column[position] for position in positions.tolist()]
    return column[positions]


def is_empty(column: Column) -> Flags:
    """Which cells hold nothing but space."""
    if isinstance(column, Sequence | np.ndarray | Coded):
        return np.array([plain_cell(cell) == "" for cell in as_list(column)], dtype=bool)
    empty = column.str.strip_chars() == "" if column.dtype.to_python() is str else column.is_null()
    return empty.fill_null(True).to_numpy()


def without_empty_rows(cells: Cells) -> Cells:
    """For rows that are all whole."""
    empty = np.arange(len(cells))
    for column in cells.columns:
        empty = empty[is_empty(column if len(empty) == len(cells) else pick(column, empty))]
        if not len(empty):
            return cells
    return cells.without(empty)


def without_empty_columns(cells: Cells) -> Cells:
    """A whole table, less the columns that have neither a heading nor a cell."""
    kept = [at for at, heading in enumerate(cells.headings) if heading.strip() or not is_empty(cells.columns[at]).all()]
    return replace(cells, headings=tuple(cells.headings[at] for at in kept), columns=[cells.columns[at] for at in kept])


def as_numbers(column: Column) -> Floats | None:
    """The column as an array, with NaN for an empty cell, if it holds nothing but numbers. It may be a view."""
    if isinstance(column, Coded):
        return None
    if isinstance(column, Sequence):
        if not set(map(type, column)) <= {float, int, np.float64, type(None)}:
            return None
        try:
            return np.array(column, dtype=np.float64)
        except OverflowError:
            return None
    if not isinstance(column, np.ndarray):
        if not column.dtype.is_numeric():
            return None
        column = (column.cast(float) if column.dtype.is_decimal() else column).to_numpy()
    if column.dtype == np.float32:
        return _widened(column)
    return column.astype(np.float64, copy=False) if column.dtype.kind in "fiu" else None


def as_coded(column: Column) -> Coded:
    """The column's distinct cells, so that each is interpreted only once."""
    if isinstance(column, Coded):
        return column
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
        distinct = np.unique(column)
        return Coded(np.searchsorted(distinct, column), as_list(distinct))
    if isinstance(column, Sequence | np.ndarray):
        return _code_objects(as_list(column))
    import polars as pl

    if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean):
        return _code_texts(column.cast(pl.String))
    if column.dtype.is_float() or (column.dtype.is_integer() and not column.has_nulls()):
        return as_coded(column.to_numpy())
    return _code_objects(column.to_list())


def _code_objects(cells: list[object]) -> Coded:
    types = set(map(type, cells))
    if bool in types or any(kind.__hash__ is None for kind in types):  # As keys, True and 1 are the same.
        cells = [str(cell) if type(cell) is bool or type(cell).__hash__ is None else cell for cell in cells]
    positions = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
    return Coded(np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells)), list(positions))


def _code_texts(column: pl.Series) -> Coded:
    import polars as pl

    for sample in (column.head(2000), column):  # The first rows usually show every value.
        distinct = sample.drop_nulls().unique(maintain_order=True)
        coded = column.cast(pl.Enum(distinct), strict=False)
        if coded.null_count() == column.null_count():
            break
    codes = coded.to_physical()
    if codes.has_nulls():
        codes = codes.cast(pl.Int64).fill_null(len(distinct))
    return Coded(codes.to_numpy(), [*distinct, None])


def _widened(narrow: NDArray[Any]) -> Floats:
    """Single-precision numbers as they were written: 2.3, which is not 2.29999995 to a threshold."""
    wide = narrow.astype(np.float64)
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.maximum(6 - np.floor(np.log10(np.abs(wide))), 0)
        rounded = np.round(wide * scale) / scale
        return np.where(rounded.astype(np.float32) == narrow, rounded, wide)
