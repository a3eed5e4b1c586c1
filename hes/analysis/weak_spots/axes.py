"""An input's possible values, cut into cells within which no test changes its mind. A set of cells is a bit mask."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from itertools import islice
from random import Random
from typing import NamedTuple

from hes.analysis.weak_spots.masks import bits
from hes.language.tree import Output, Term, Value, Variable

UNKNOWN = 1  # The first cell of every axis.
_MOST_CHOICES = 64


class Outline(NamedTuple):
    """A term is above 0 between its feet, and 1 from one top to the other."""

    left_foot: float
    left_top: float
    right_top: float
    right_foot: float


def outline(term: Term) -> Outline | None:
    """None for any other shape or height: nothing is then claimed of its tests."""
    match term.shape.removeprefix("smooth_") if term.height == 1 else "", term.points:
        case "rising", (foot, top):
            return Outline(foot, top, math.inf, math.inf)
        case "falling", (top, foot):
            return Outline(-math.inf, -math.inf, top, foot)
        case "triangle", (left, top, right):
            return Outline(left, top, top, right)
        case "trapezoid", points:
            return Outline(*points)
        case "gaussian", (mean, _):
            return Outline(-math.inf, mean, mean, math.inf)
    return None


class Choices:
    """The axis of a category or a fact."""

    def __init__(self, values: Iterable[Value]) -> None:
        self._values = [None, *values]
        self._cells = {value: cell for cell, value in enumerate(self._values)}
        self.known = (1 << len(self._values)) - 2

    def among(self, values: Iterable[Value]) -> int:
        return sum({1 << self._cells[value] for value in values})

    def value_in(self, mask: int, chance: Random | None = None) -> Value:
        cells = list(islice(bits(mask & self.known), _MOST_CHOICES)) or [0]
        return self._values[chance.choice(cells) if chance else cells[0]]


class Line:
    """The axis of a number. Each point of interest is a cell, and so is each open stretch beside one."""

    def __init__(self, variable: Variable, thresholds: Iterable[float]) -> None:
        # An estimate is not bound to its output's range.
        self.possible = possible = (-math.inf, math.inf) if isinstance(variable, Output) else variable.possible
        corners = (point for term in variable.terms for point in outline(term) or ())
        self._points = sorted({-math.inf, math.inf, *corners, *thresholds, *possible, *(variable.usual or ())})
        self._cells = {point: 2 * position for position, point in enumerate(self._points)}
        self.known = (1 << self._cells[math.inf]) - 2
        self.known = self.between(*possible)

    def between(self, low: float, high: float, *, ends: bool = True) -> int:
        first, last = self._cells[low] + (not ends), self._cells[high] - (not ends)
        return ((2 << last) - (1 << first)) & self.known if first <= last else 0

    def passing(self, operator: str, threshold: float, *, throughout: bool) -> int:
        """The cells in which a comparison holds, either somewhere or throughout. Its threshold may lie inside one."""
        if threshold in self._cells:
            cell, passes = self._cells[threshold], "=" in operator
        else:
            cell, passes = 2 * bisect_left(self._points, threshold) - 1, not throughout
        below = (1 << cell) - 1 if "<" in operator else 0
        above = ~((2 << cell) - 1) if ">" in operator else 0
        return (below | passes << cell | above) & self.known

    def support(self, shape: Outline) -> int:
        return self.between(shape.left_foot, shape.right_foot, ends=False) | self.plateau(shape)

    def plateau(self, shape: Outline) -> int:
        return self.between(shape.left_top, shape.right_top)

    def ends(self, start: int, stop: int) -> tuple[float, float]:
        """Those of a run of cells."""
        return self._points[start // 2], self._points[stop // 2]

    def value_in(self, mask: int, chance: Random | None = None) -> Value:
        """A round number well inside these cells or, given `chance`, any number in them."""
        cells = list(islice(bits(mask & self.known), _MOST_CHOICES))
        if not cells:
            return None
        if chance:
            return self._inside(chance.choice([cell for cell in cells if cell % 2] or cells), chance.random())
        cells.sort(key=lambda cell: cell % 2 == 0)  # Stretches before points.
        middles = (self._inside(cell, 0.5) for cell in cells)
        return next(filter(float.is_integer, middles), self._inside(cells[0], 0.5))

    def _inside(self, cell: int, share: float) -> float:
        low, high = self.ends(cell, cell + 1)
        if low == high:
            return float(low)
        reach = max([2.0, *(abs(end) / 2 for end in (low, high) if math.isfinite(end))])
        low = low if math.isfinite(low) else (high if math.isfinite(high) else 1) - reach
        high = high if math.isfinite(high) else low + reach
        aim = low * (1 - share) + high * share
        rounded = (float(f"{aim:.{digits}g}") for digits in range(1, 17))
        return next((x for x in rounded if low < x < high and abs(x - aim) <= high / 20 - low / 20), aim)


Axis = Choices | Line
