"""Formulas that are a constant plus multiples of quantities."""

from collections.abc import Mapping
from math import isfinite
from typing import NamedTuple

from hes.language.conditions import Constant, Formula, Operation, Quantity
from hes.language.tree import RuleBase


class Linear(NamedTuple):
    factors: Mapping[str, float]
    constant: float

    def times(self, factor: float) -> "Linear":
        return Linear({name: each * factor for name, each in self.factors.items()}, self.constant * factor)

    def plus(self, other: "Linear") -> "Linear":
        sums = {name: self.factors.get(name, 0.0) + each for name, each in other.factors.items()}
        return Linear({**self.factors, **sums}, self.constant + other.constant)

    def formula(self) -> Formula:
        """As a person would write it: `2 * a - b + 5`."""
        parts = [(name, factor) for name, factor in (*self.factors.items(), (None, self.constant)) if factor]
        steps = [
            (factor < 0, _multiple(name, abs(factor) if at else factor)) for at, (name, factor) in enumerate(parts)
        ]
        groups = [_chain(steps[at : at + _LONGEST_SUM], at > 0) for at in range(0, len(steps), _LONGEST_SUM)]
        return _chain([(False, group) for group in groups], False) if groups else Constant(0.0)


_LONGEST_SUM = 70  # Each step of a sum is a level of nesting, so a longer one is written in groups.


def _multiple(name: str | None, factor: float) -> Formula:
    if name is None:
        return Constant(factor)
    return Quantity(name) if factor == 1 else Operation("*", (Constant(factor), Quantity(name)))


def _chain(steps: list[tuple[bool, Formula]], signs_first: bool) -> Formula:
    is_negative, total = steps[0]
    if is_negative and signs_first:
        total = Operation("neg", (total,))
    for is_negative, step in steps[1:]:
        total = Operation("-" if is_negative else "+", (total, step))
    return total


def linear_form(formula: Formula) -> Linear | None:
    """The formula's factors and constant, if it is linear."""
    if isinstance(formula, Constant):
        return Linear({}, formula.value)
    if isinstance(formula, Quantity):
        return Linear({formula.name: 1.0}, 0.0)
    if not isinstance(formula, Operation):
        return None
    match formula.operator, [linear_form(operand) for operand in formula.operands]:
        case "neg", [Linear() as only]:
            return only.times(-1)
        case "+" | "-", [Linear() as left, Linear() as right]:
            return left.plus(right.times(1 if formula.operator == "+" else -1))
        case "*", [Linear() as left, Linear() as right] if not (left.factors and right.factors):
            return left.times(right.constant) if left.factors else right.times(left.constant)
        case "/", [Linear() as left, Linear() as right] if right.constant and not right.factors:
            return left.times(1 / right.constant)
    return None


def linear_in_inputs(base: RuleBase, formula: Formula) -> Linear | None:
    """Its linear form, if it has one that names only inputs."""
    form = linear_form(formula)
    if form is None or not all(map(isfinite, (*form.factors.values(), form.constant))):
        return None
    return form if form.factors.keys() <= base.inputs.keys() else None
