"""The numbers of a base that tuning may turn, the limits that keep their meaning, and the base with other numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.graph import RuleLink
from hes.engine.step import Point
from hes.language.linear import Linear, linear_form
from hes.language.tree import Conclusion, Default, Rule, RuleBase, Statement, Term, Variable

LEAST_GAP = 0.2  # Of what lay between two neighbouring places.


class Vote(NamedTuple):
    """Where a conclusion stands: in a rule, or among the defaults. As an address it means the weight."""

    rule: str | None
    position: int

    @classmethod
    def of(cls, link: RuleLink) -> "Vote":
        return cls(link.rule.name if link.rule else None, link.position)


@dataclass(frozen=True)
class Coefficient:
    """Of a linear term. `quantity` is None for its constant."""

    variable: str
    term: str
    quantity: str | None


Address = Point | Vote | Coefficient


class Stage(IntEnum):
    """Numbers are rounded in this order, so that the later ones can make up for the earlier."""

    INPUT = 0
    WEIGHT = 1
    FACTOR = 2
    OUTPUT = 3


@dataclass(frozen=True)
class Dial:
    stage: Stage
    family: object  # Dials of one family go back to the expert's numbers together.
    addresses: tuple[Address, ...]  # Points that coincide move as one.
    start: float
    unit: float  # How far off a first guess may well be.
    least: float = -math.inf
    most: float = math.inf
    pivot: float = 0.0  # For a factor: the usual value of its quantity.

    def held(self) -> "Dial":
        return replace(self, least=self.start, most=self.start)


class Order(NamedTuple):
    """One dial stays above another, by at least a share of their usual distance."""

    lower: int
    upper: int
    distance: float

    @property
    def gap(self) -> float:
        return LEAST_GAP * self.distance


@dataclass(frozen=True)
class Dials:
    each: tuple[Dial, ...] = ()
    orders: tuple[Order, ...] = ()
    pointable: frozenset[Vote] = frozenset()  # The conclusions that may name another term.

    def __add__(self, other: "Dials") -> "Dials":
        shift = len(self.each)
        later = (Order(lower + shift, upper + shift, distance) for lower, upper, distance in other.orders)
        return Dials(self.each + other.each, (*self.orders, *later), self.pointable | other.pointable)

    @cached_property
    def starts(self) -> Floats:
        return np.array([dial.start for dial in self.each], dtype=float)

    @cached_property
    def units(self) -> Floats:
        return np.array([dial.unit for dial in self.each], dtype=float)

    @cached_property
    def ends(self) -> Floats:
        """The least and the most of each."""
        return np.array([[dial.least for dial in self.each], [dial.most for dial in self.each]], dtype=float)

    @cached_property
    def loose(self) -> Flags:
        return np.asarray(self.ends[0] < self.ends[1])

    @cached_property
    def positions(self) -> dict[Address, int]:
        return {address: at for at, dial in enumerate(self.each) for address in dial.addresses}

    def of_stage(self, *stages: Stage) -> Flags:
        return np.array([dial.stage in stages for dial in self.each], dtype=bool)

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """A matrix and floors: values are allowed where `matrix @ values >= floors`."""
        single = np.eye(len(self.each))
        matrix = np.vstack([single, -single, *(single[upper] - single[lower] for lower, upper, _ in self.orders)])
        floors = np.concatenate([self.ends[0], -self.ends[1], [order.gap for order in self.orders]])
        return matrix[np.isfinite(floors)], floors[np.isfinite(floors)]

    def keep_order(self, values: Floats) -> bool:
        """Rounding may take up to half of a gap."""
        return all(values[each.upper] - values[each.lower] >= each.gap / 2 for each in self.orders)

    @cached_property
    def tilts(self) -> Floats:
        """From changes of the factors to what they add where the cases lie, in the place of each formula's constant."""
        matrix = np.zeros((len(self.each), len(self.each)))
        for at, dial in enumerate(self.each):
            if isinstance(address := dial.addresses[0], Coefficient) and address.quantity:
                matrix[self.positions[replace(address, quantity=None)], at] = dial.pivot
        return matrix

    @cached_property
    def strain(self) -> Floats:
        """Turns changes of the values into distances from the expert's base, each in its unit.

        A formula is measured where the cases lie, so that tilting it about them leaves its constant unstrained.
        """
        matrix = np.eye(len(self.each)) + self.tilts
        # Terms would rather shift together than be squeezed or stretched.
        spacings = (
            (matrix[upper] - matrix[lower]) * 4 / max(self.starts[upper] - self.starts[lower], distance)
            for lower, upper, distance in self.orders
            if isinstance(self.each[lower].addresses[0], Point)
        )
        return np.vstack([matrix / self.units[:, None], *spacings])

    def changes(self, values: Floats) -> dict[Address, float]:
        turned = np.flatnonzero(values != self.starts).tolist()
        return {address: float(values[at]) for at in turned for address in self.each[at].addresses}


def with_terms(variable: Variable, numbers: Mapping[Address, float]) -> tuple[Term, ...]:
    """Its terms with these numbers. A formula with none of them stays as it was written."""

    def renumbered(term: Term) -> Term:
        if term.formula is None:
            points = (numbers.get(Point(variable.name, term.name, at), x) for at, x in enumerate(term.points))
            return replace(term, points=tuple(points))
        if (form := linear_form(term.formula)) is None:
            return term
        factors = {
            name: numbers.get(Coefficient(variable.name, term.name, name), x) for name, x in form.factors.items()
        }
        new = Linear(factors, numbers.get(Coefficient(variable.name, term.name, None), form.constant))
        return term if new == form else replace(term, formula=new.formula())

    return tuple(map(renumbered, variable.terms))


def written(base: RuleBase, numbers: Mapping[Address, float], pointing: Mapping[Vote, str]) -> RuleBase:
    """The base with these numbers, and with these conclusions naming other terms."""
    variables = {address.variable for address in numbers if not isinstance(address, Vote)}
    defaults = iter(range(len(base.defaults)))

    def said(vote: Vote, old: Conclusion) -> Conclusion:
        return replace(old, weight=numbers.get(vote, old.weight), value=pointing.get(vote, old.value))

    def rewritten(statement: Statement) -> Statement:
        if isinstance(statement, Variable) and statement.name in variables:
            return replace(statement, terms=with_terms(statement, numbers))
        if isinstance(statement, Default):
            return replace(statement, conclusion=said(Vote(None, next(defaults)), statement.conclusion))
        if isinstance(statement, Rule):
            votes = {Vote(statement.name, at): each for at, each in enumerate(statement.conclusions)}
            if any(vote in numbers or vote in pointing for vote in votes):
                return replace(statement, conclusions=tuple(said(*each) for each in votes.items()))
        return statement

    return base.with_statements(map(rewritten, base.statements))
