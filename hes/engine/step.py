"""What the steps of a program have in common: their rows, their parameters, and the table that they fill in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import Answers, Eligibility
from hes.engine.graph import AndOrGraph, RuleLink
from hes.engine.inference import Firing
from hes.language.conditions import Junction

# A row with this many cells is worth NumPy calls of its own. Shorter rows are gathered, to share their calls.
LONG_ROW = 2048
_CACHED_CELLS = 40_000  # Rows are gathered in pieces small enough to stay in a core's cache.


class Importance(NamedTuple):
    """The importance of one operand of an `AND`, `OR` or `AT LEAST` in a network."""

    junction: Junction
    position: int


class Point(NamedTuple):
    """One point of a term."""

    variable: str
    term: str
    position: int


Parameter = Importance | Point | RuleLink  # A link stands for the weight of its conclusion.


@dataclass
class Parameters:
    """The numbers that training may move, gathered while a program is compiled."""

    keys: list[Parameter] = field(default_factory=list)
    values: list[float] = field(default_factory=list)

    def add(self, entries: Iterable[tuple[Parameter, float]]) -> Ints:
        """Register some, and return their slots."""
        start = len(self.keys)
        for key, value in entries:
            self.keys.append(key)
            self.values.append(value)
        return np.arange(start, len(self.keys))


@dataclass(frozen=True)
class Group:
    """Nodes of one kind in one layer, which a single step works out together."""

    graph: AndOrGraph
    variant: Any  # What the kind of step needs to know beyond its class, such as a term's shape.
    parts: Sequence[Any]
    rows: slice
    operands: Ints  # The operands' rows, shaped (operand, node).
    parameters: Parameters


class Reduction(NamedTuple):
    """How one long row comes from others, read where they lie."""

    pairwise: np.ufunc
    operands: list[int]

    def into(self, out: Floats, rows: Sequence[Floats]) -> None:
        pairwise, (first, *others) = self
        so_far = rows[first]
        for other in others:
            so_far = pairwise(so_far, rows[other], out=out)


@dataclass(eq=False)
class Activations:
    """The value of every node, for a block of cases.

    `table` is shaped (row, bound, case), with a row for each node. It has a lower and an upper bound, or a single
    one where nothing can be unknown. Rows of numbers hold NaN for unknown; rows of degrees never do.
    """

    table: Floats
    parameters: Floats
    has_intervals: bool  # Whether a number's two bounds can differ.
    unasked: Flags | None  # Shaped (given input, case).
    askable: Flags | None  # Shaped (row, case): open for want of an input. None where nothing else can open a row.
    proved: Mapping[str, Floats] | None  # For a network, the classes that the rules proved.
    # Long rows that are left blank: the one vote that needs each works it out inline, within the cache.
    inlined: Mapping[int, Reduction] = field(default_factory=dict)
    votes: dict[str, Floats] = field(default_factory=dict)  # Shaped (for/against, class, bound, case).
    eligibility: dict[str, Eligibility] = field(default_factory=dict)
    answers: dict[str, Answers] = field(default_factory=dict)
    firings: dict[str, Firing] = field(default_factory=dict)  # For each numeric output, in the place of votes.

    @cached_property
    def rows(self) -> list[Floats]:
        """A flat view of each row, which NumPy takes quickest."""
        return list(self.table.reshape(len(self.table), -1))

    @property
    def row_cells(self) -> int:
        return int(self.table.shape[1] * self.table.shape[2])

    def scores(self, output: str) -> Floats:
        """Shaped (class, case). A score rests on lower bounds, so nothing fires on what is not known."""
        if output in self.firings:
            return self.answers[output].scores
        votes = self.votes[output]
        return votes[0, :, 0] - votes[1, :, 0]


class Step:
    """Fills in some rows of the activations from earlier rows."""

    holds_numbers: ClassVar[bool] = False  # Its rows are numbers rather than degrees.
    needs_bounds: bool = False  # It can leave a value open even where every input is known.
    is_differentiable: ClassVar[bool] = False  # It defines `backward`.

    def __init__(self, group: Group) -> None:
        self.rows = group.rows
        self.operands = group.operands
        self.slots: Ints | None = None  # Where its parameters are.

    @cached_property
    def reductions(self) -> dict[int, Reduction]:
        """Those of its rows that can be worked out one by one."""
        return {}

    def forward(self, activations: Activations) -> None:
        raise NotImplementedError

    def pieces(self, activations: Activations, rows_each: int) -> list[slice]:
        """Its nodes, so few at a time that the rows which they need stay in the cache."""
        size = _CACHED_CELLS // (rows_each * activations.row_cells or 1) or 1
        return [slice(start, start + size) for start in range(0, self.rows.stop - self.rows.start, size)]

    def backward(self, activations: Activations, gradients: "Gradients") -> None:
        """From the gradients of a loss by its rows, add those by its operands and its parameters."""
        raise NotImplementedError


@dataclass(eq=False)
class Gradients:
    """The derivatives of a loss, as they are passed back through the activations."""

    scores: Mapping[str, Floats]
    parameters: Floats
    live: Flags  # The rows that depend on a parameter. No other row needs its gradients.
    rows: dict[int, Floats] = field(default_factory=dict)
    strengths: dict[str, Floats] = field(default_factory=dict)  # For each numeric output, shaped like its strengths.

    def add(self, rows: Ints, gradients: Floats) -> None:
        """`gradients` is shaped like `rows`, then (bound, case). A row may occur more than once."""
        flat = gradients.reshape(-1, *gradients.shape[-2:])
        for position in np.flatnonzero(self.live[rows]).tolist():
            row = int(rows.flat[position])
            self.rows[row] = self.rows[row] + flat[position] if row in self.rows else flat[position]

    def of(self, rows: slice, activations: Activations) -> Floats:
        gradients = np.zeros_like(activations.table[rows])
        for position, row in enumerate(range(rows.start, rows.stop)):
            if row in self.rows:
                gradients[position] = self.rows.pop(row)
        return gradients


def column(values: Iterable[float]) -> Floats:
    """One number for each node of a step, shaped to broadcast over its bounds and cases."""
    return np.array(list(values), dtype=float)[:, None, None]
