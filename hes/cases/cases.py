"""Cases as the engine and the learners take them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from hes.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Cases:
    """One row for each input of a rule base, in the order declared, and one column for each case.

    A cell holds a number, a fact's degree, or the position of a category among its input's values (one past the last
    for another value, where others are allowed). NaN is unknown. A number given in words is an interval: `values`
    holds its lower end and `highs` its upper end, and either may be infinite.
    """

    inputs: tuple[str, ...]
    values: Floats
    highs: Floats | None = None  # Shaped like `values`; None where no case gives a number in words.
    # The true outcome, coded like a cell, for each output that the table has a column for.
    labels: Mapping[str, Floats] = field(default_factory=dict)
    groups: Ints | None = None  # Cases with the same number stay in one fold.
    unasked: Flags | None = None  # Shaped like `values`: in a consultation, what has not been asked yet.

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def column(self, name: str) -> Floats:
        """One input over all cases."""
        column: Floats = self.values[self.inputs.index(name)]
        return column

    def take(self, which: Ints | Flags | slice) -> Self:
        """Some of the cases."""
        return replace(
            self,
            values=self.values[:, which],
            highs=None if self.highs is None else self.highs[:, which],
            labels={name: labels[which] for name, labels in self.labels.items()},
            groups=None if self.groups is None else self.groups[which],
            unasked=None if self.unasked is None else self.unasked[:, which],
        )

    def labelled(self, output: str) -> Flags:
        """Which cases have a true outcome for this output."""
        if output not in self.labels:
            return np.zeros(len(self), dtype=bool)
        return ~np.isnan(self.labels[output])
