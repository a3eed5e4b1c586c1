"""How terms may move. Points that coincide move as one and never pass a neighbour, so terms keep their order."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hes.engine.program import TermName
from hes.language.tree import RuleBase, Statement, Term, Variable

_POSITIONS = {"rising": 2, "falling": 2, "triangle": 3, "trapezoid": 4, "gaussian": 1}  # Points that are places.
_REACH = 0.45  # Of the way to the next knot.


class Knot(NamedTuple):
    variable: str
    points: tuple[tuple[str, int], ...]  # Each is a term, and a position among its points.
    value: float
    gap: float  # To the nearest other knot: the unit in which it moves.
    least: float
    most: float


def knots(variable: Variable, terms: Sequence[Term], fixed: Collection[TermName]) -> list[Knot]:
    """Those of one family of terms that may move."""
    places: dict[float, list[tuple[str, int]]] = {}
    pinned: set[float] = set()
    widths = []
    for term in terms:
        movable = term.shape in _POSITIONS and (variable.name, term.name) not in fixed
        for position, value in enumerate(term.points[: _POSITIONS.get(term.shape)]):
            places.setdefault(value, []).append((term.name, position))
            if not movable:
                pinned.add(value)
        if movable and term.shape == "gaussian":
            widths.append(_width_knot(variable, term))
    return [*widths, *_place_knots(variable, places, pinned)]


def _width_knot(variable: Variable, gaussian: Term) -> Knot:
    sd = gaussian.points[1]
    return Knot(variable.name, ((gaussian.name, 1),), value=sd, gap=sd, least=sd / 2, most=sd * 2)


def _place_knots(variable: Variable, places: dict[float, list[tuple[str, int]]], pinned: set[float]) -> Iterator[Knot]:
    low, high = variable.range or (-math.inf, math.inf)
    values = sorted(places)
    for index, value in enumerate(values):
        gaps = [abs(other - value) for other in values[max(index - 1, 0) : index + 2] if other != value]
        if gaps and value not in pinned and low < value < high and math.isfinite(sum(gaps)):
            least, most = max(value - _REACH * gaps[0], low), min(value + _REACH * gaps[-1], high)
            yield Knot(variable.name, tuple(places[value]), value, min(gaps), least, most)


def term_names(moving: Iterable[Knot]) -> set[TermName]:
    return {(knot.variable, term) for knot in moving for term, _ in knot.points}


def moved(base: RuleBase, places: Mapping[Knot, float]) -> RuleBase:
    """The base with these knots at new places."""
    points = {(knot.variable, *point): value for knot, value in places.items() for point in knot.points}
    names = {knot.variable for knot, value in places.items() if value != knot.value}

    def move_term(variable: str, term: Term) -> Term:
        return replace(term, points=tuple(points.get((variable, term.name, at), x) for at, x in enumerate(term.points)))

    def move(statement: Statement) -> Statement:
        if not isinstance(statement, Variable) or statement.name not in names:
            return statement
        return replace(statement, terms=tuple(move_term(statement.name, term) for term in statement.terms))

    return base.with_statements(map(move, base.statements))
