"""A rule base as Python programs use it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats
from hes.cases.reader import CaseTable, read_batches
from hes.cases.tables import by_partition, is_partitioned
from hes.engine.answers import CodedColumn, answer_columns, over_all_rows
from hes.files import PathLike
from hes.language.parser import read_rules
from hes.language.printer import print_rules
from hes.network.file import has_current_network, load_pair, save_pair
from hes.network.network import Hybrid

if TYPE_CHECKING:
    from hes.explanation.explanation import Explainer, Explanation


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeBase(Hybrid):
    """Rules with their network, if they have one. Immutable, safe to pickle and to share between threads."""

    @classmethod
    def of(cls, hybrid: Hybrid) -> Self:
        return cls(hybrid.rules, hybrid.network, hybrid.seen)

    @classmethod
    def open(cls, path: PathLike) -> Self:
        return cls.of(load_pair(read_rules(path), path))

    def __repr__(self) -> str:
        network = "a network" if self.network else "no network"
        return f"<KnowledgeBase {self.rules.title!r}: {len(self.rules.rules)} rules, {network}>"

    def __str__(self) -> str:
        return print_rules(self.rules, keep_layout=True)

    def staleness(self, path: PathLike) -> str | None:
        """What to tell the user if the file names a network that no longer fits its rules."""
        if self.network or self.rules.network_file is None or has_current_network(self.rules, path):
            return None
        return (
            f"{os.fspath(path)}: the rules have changed since their network was trained, so they answer alone. "
            "Run hes train to fit a new one."
        )

    def run(
        self,
        cases: Any,
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        skip_bad: bool = False,
        allow_missing: bool = False,
    ) -> dict[str, NDArray[Any]]:
        """The columns that `hes run` adds, as arrays. An empty cell is "", or NaN among numbers.

        `cases` is a path, a pandas or Polars frame, a dict of columns or a list of dicts. A Dask data frame gives a
        lazy Dask data frame of those columns. With `skip_bad`, a row with a bad cell gets the verdict `invalid`.
        """
        if is_partitioned(cases):
            run = partial(self.run, skip_bad=skip_bad, allow_missing=allow_missing)
            return by_partition(cases, run)  # type: ignore[no-any-return]
        batches = read_batches(
            cases, self.rules, sheet=sheet, encoding=encoding, skip_bad=skip_bad, allow_missing=allow_missing
        )
        parts = [_arrays(self.columns_for(batch)) for batch in batches]
        if len(parts) == 1:
            return parts[0]
        return {heading: np.concatenate([part[heading] for part in parts]) for heading in parts[0]}

    def columns_for(self, table: CaseTable) -> dict[str, CodedColumn | Floats]:
        """The answers to a table that has been read, with a cell for every row, good or bad."""
        columns = answer_columns(self.answer(table.cases))
        return over_all_rows(columns, table.valid) if table.faults else columns

    def explain(self, case: Mapping[str, object], **options: Any) -> "Explanation":
        """Justify the answers to one case, given as input names and values. Inputs left out are unknown."""
        return self._explainer.given(case, **options)

    @cached_property
    def _explainer(self) -> "Explainer":
        from hes.explanation.explanation import Explainer

        return Explainer(self)

    def save(self, path: PathLike) -> None:
        """Write the rules, and the network beside them. Either both are replaced, or neither."""
        save_pair(self, path)


def _arrays(columns: Mapping[str, CodedColumn | Floats]) -> dict[str, NDArray[Any]]:
    return {
        name: _texts(each.labels)[each.codes] if isinstance(each, CodedColumn) else each
        for name, each in columns.items()
    }


@lru_cache(maxsize=256)
def _texts(labels: tuple[str, ...]) -> NDArray[np.object_]:
    return np.array([*labels, ""], dtype=object)
