"""Tables of Python values: data frames, columns, records and JSON Lines."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TextIO

import numpy as np

from hes.cases.cells import FEW, Cells, Coded, Column
from hes.cases.spelling import ABSENT, loosely, quoted
from hes.errors import CaseError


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
        heading = first_spelling.setdefault(loosely(str(key)), str(key))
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
                f"the column {quoted(heading)} has {len(column):,} cells, "
                f"but {quoted(headings[0])} has {len(columns[0]):,}."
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
        raise CaseError(f"{quoted(name)} is not a column of values. For a single case, give a list of one dict.")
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


def _json_record(line: str) -> dict[str, object] | str:
    """The line's object, or what is wrong with it."""
    try:
        record = _JSON.decode(line)
    except (ValueError, RecursionError) as error:
        return f"this line is not one whole JSON object ({getattr(error, 'msg', error)})."
    return record if isinstance(record, dict) else 'this line is not a JSON object, such as {"age": 63}.'


def _keeping_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A repeated key gets the list of its values, which is a bad cell if a rule reads it."""
    if len(record := dict(pairs)) == len(pairs):
        return record
    given: dict[str, list[object]] = {}
    for key, value in pairs:
        given.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in given.items()}


_JSON = json.JSONDecoder(object_pairs_hook=_keeping_repeats)
