"""Dask data frames, which are answered a partition at a time, wherever Dask runs it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from hes.cases.frames import from_frame
from hes.cases.tables import Table

Run = Callable[[Table], Mapping[str, Any]]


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
    table = Table(name, lambda _: [replace(from_frame(partition), is_partition=True)])
    # Text is declared as such, since Dask takes the types for a saved file from an empty frame.
    columns = {
        heading: pd.Series(column, dtype="string[pyarrow]" if column.dtype == object else column.dtype)
        for heading, column in run(table).items()
    }
    return pd.DataFrame(columns).set_axis(partition.index)
