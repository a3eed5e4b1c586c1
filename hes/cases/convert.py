"""A whole column at once. Plain numbers pass straight through; each other distinct cell is interpreted once."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.cases.cells import Cells, Coded, Column, as_coded, as_list, as_numbers, pick
from hes.cases.numerals import USUAL_MARKS, Marks, find_marks, shows_decimals
from hes.cases.spelling import MisfitError, Spellings

WITNESSES = 5000  # The rows that show how the table writes its numbers.


class Converted(NamedTuple):
    """A column as `Cases` holds it. A cell that does not fit is NaN, and flagged."""

    lows: Floats
    highs: Floats | None = None
    misfits: Flags | None = None


def marks_in(cells: Cells, positions: Sequence[int]) -> dict[int, Marks]:
    """How each of these columns of numbers uses points and commas.

    The first rows usually show it. If they do not, a decimal comma further down does, or one in any other column.
    """
    texts = [_first_texts(cells.columns[position]) for position in positions]
    elsewhere: list[set[str]] = []
    if not shows_decimals(texts):
        texts = [first | texts_with(",", cells.columns[at]) for first, at in zip(texts, positions, strict=True)]
        if cells.separator and any(texts_with(".", cells.columns[at]) for at in positions):
            elsewhere = [_first_texts(column) for at, column in enumerate(cells.columns) if at not in positions]
    marks = find_marks([*texts, *elsewhere], doubtful=cells.separator == ";" or cells.is_partition)
    return dict(zip(positions, marks, strict=False))


def texts_with(mark: str, column: Column) -> set[str]:
    """The first of the column's texts that hold this mark."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
        return set()
    if isinstance(column, Sequence | np.ndarray | Coded):
        cells = column.distinct if isinstance(column, Coded) else column
        return set(islice((cell for cell in cells if isinstance(cell, str) and mark in cell), WITNESSES))
    if column.dtype.to_python() is not str:
        return set()
    return set(column.filter(column.cast(str).str.contains(mark, literal=True)).head(WITNESSES))


def convert(column: Column, spellings: Spellings, marks: Marks = USUAL_MARKS) -> Converted:
    numbers = _plain_numbers(column, marks) if spellings.takes_numbers else None
    if numbers is None:
        return _convert_distinct(as_coded(column), spellings, marks)
    plain = (numbers >= spellings.low) & (numbers <= spellings.high)
    if spellings.coded_numbers:
        plain &= ~np.isin(numbers, list(spellings.coded_numbers))
    if plain.all():
        return Converted(numbers)
    others = np.flatnonzero(~plain)
    rest = _convert_distinct(as_coded(pick(column, others)), spellings, marks)
    lows, highs, misfits = numbers.copy(), None, None
    lows[others] = rest.lows
    if rest.highs is not None:
        highs = numbers.copy()
        highs[others] = rest.highs
    if rest.misfits is not None:
        misfits = np.zeros(len(numbers), dtype=bool)
        misfits[others] = rest.misfits
    return Converted(lows, highs, misfits)


def _convert_distinct(column: Coded, spellings: Spellings, marks: Marks) -> Converted:
    lows, highs = np.full((2, len(column.distinct)), np.nan)
    misfits = np.zeros(len(column.distinct), dtype=bool)
    for code, cell in enumerate(column.distinct):
        try:
            lows[code], highs[code] = spellings.bounds(spellings.value(cell, marks))
        except MisfitError:
            misfits[code] = True
    return Converted(
        lows.take(column.codes),
        highs.take(column.codes) if (lows < highs).any() else None,
        misfits.take(column.codes) if misfits.any() else None,
    )


def _plain_numbers(column: Column, marks: Marks) -> Floats | None:
    """The cells that are surely numbers, with NaN for the rest, where that can be found without a loop."""
    if (numbers := as_numbers(column)) is not None or isinstance(column, np.ndarray | Coded):
        return numbers
    if isinstance(column, Sequence):  # In a sheet, a few texts may stand among the numbers.
        numbers = as_numbers([cell if type(cell) in (float, int) else None for cell in column])
        return None if numbers is None or np.isnan(numbers).all() else numbers
    import polars as pl

    if column.dtype != pl.String:
        return None
    if marks.point != "decimal":
        column = column.set(column.str.contains(".", literal=True).fill_null(False), None)
    if marks.comma == "decimal":
        column = column.str.replace(",", ".", literal=True)
    parsed = column.cast(pl.Float64, strict=False)
    if parsed.null_count() > len(column) // 2:
        parsed = column.str.strip_chars().cast(pl.Float64, strict=False)
    return parsed.to_numpy()


def _first_texts(column: Column) -> set[str]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
        return set()
    return {cell for cell in as_list(column, WITNESSES) if isinstance(cell, str)}
