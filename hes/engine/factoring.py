"""Counting many rules' votes over long rows in few NumPy calls, by taking out the conditions that they share.

`(a AND b) OR (a AND c)` is worked out as `a AND (b OR c)`. That holds for products and sums as it does for minima
and maxima, and no other operator comes as a `Fold`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hes.arrays import Floats
from hes.engine.step import Fold

_LEVELS = 4  # Of brackets within brackets.


class Vote(NamedTuple):
    box: int
    weight: float
    degree: Fold


class Place(NamedTuple):
    kind: str  # A "row" of the sheet, a "box", a "spare" row or a "weight".
    number: float


class FactoredVotes:
    """A list of calls, each of which reads two places and writes a third."""

    def __init__(self, votes: Iterable[Vote], box_count: int, gather: np.ufunc) -> None:
        """`gather` is how a box takes in one more vote."""
        self._box_count, self._gather = box_count, gather
        self._places: dict[Place, int] = {}
        self._calls: list[tuple[np.ufunc, int, int, int]] = []
        alike = defaultdict(list)
        for box, weight, (join, rows) in votes:
            factors = [Place("row", row) for row in rows]
            if join is np.multiply and weight != 1:  # Just one more factor, so that unequal votes can share.
                factors, weight = [*factors, Place("weight", weight)], 1
            alike[box, weight, join].append(factors)
        for (box, weight, join), terms in alike.items():
            total = self._gathered(_commonest_first(terms), join, 0)
            if weight != 1:
                total = self._call(np.multiply, total, Place("weight", weight), Place("spare", 0))
            self._call(gather, Place("box", box), total, Place("box", box))

    def count(self, rows: Sequence[Floats]) -> Floats:
        """A row for each box."""
        boxes, spares = np.zeros((self._box_count, len(rows[0]))), np.empty((_LEVELS + 2, len(rows[0])))
        tables: dict[str, Sequence[Floats]] = {"row": rows, "box": list(boxes), "spare": list(spares)}
        held = [np.array(at) if kind == "weight" else tables[kind][int(at)] for kind, at in self._places]
        for function, left, right, out in self._calls:
            function(held[left], held[right], out=held[out])
        return boxes

    def _gathered(self, terms: list[list[Place]], join: np.ufunc, level: int) -> Place:
        """Where the gathered terms will be. Those that begin alike are neighbours."""
        total, own = None, Place("spare", level)
        for alike in _beginning_alike(terms) if level < _LEVELS else ([term] for term in terms):
            first, *others = alike[0]
            if len(alike) > 1:
                others = [self._gathered([term[1:] for term in alike], join, level + 1)]
            for factor in others:
                first = self._call(join, first, factor, Place("spare", level + 1) if total else own)
            total = self._call(self._gather, total, first, own) if total else first
        assert total
        return total

    def _call(self, function: np.ufunc, left: Place, right: Place, out: Place) -> Place:
        one, other, result = (self._places.setdefault(place, len(self._places)) for place in (left, right, out))
        self._calls.append((function, one, other, result))
        return out


def _beginning_alike(terms: list[list[Place]]) -> Iterator[list[list[Place]]]:
    """Runs of terms with the same first factor. A term with no other factor stands alone."""
    for _, run in groupby(terms, key=lambda term: term[0] if len(term) > 1 else object()):
        yield list(run)


def _commonest_first(terms: list[list[Place]]) -> list[list[Place]]:
    """The terms, each with its factors in that order, sorted so that those which begin alike are neighbours."""
    counts = Counter(factor for term in terms for factor in term)
    return sorted(sorted(term, key=lambda factor: (-counts[factor], factor)) for term in terms)
