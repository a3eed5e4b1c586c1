"""The fuzzy operators, each beside its derivative. Operands are stacked along the first axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hes.arrays import Floats
from hes.engine.shapes import eased, uneased
from hes.language.tree import USUAL_OPERATORS, Logic, RuleBase

Binary = Callable[[Floats, Floats], Floats]


class Norm(NamedTuple):
    """Associative and commutative, and it never falls where an operand rises."""

    degree: Binary
    gradient: Binary  # By the first operand.


def ratio(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(bottom > 0, top / bottom, otherwise)


def _minimum_gradient(a: Floats, b: Floats) -> Floats:
    return np.heaviside(b - a, 0.5)


def _einstein(a: Floats, b: Floats) -> Floats:
    return a * b / (1 + (1 - a) * (1 - b))


CONJUNCTIONS = {
    "min": Norm(np.minimum, _minimum_gradient),
    "product": Norm(np.multiply, lambda a, b: b),
    "einstein": Norm(_einstein, lambda a, b: b * (2 - b) / (1 + (1 - a) * (1 - b)) ** 2),
    "bounded": Norm(lambda a, b: np.maximum(a + b - 1, 0.0), lambda a, b: np.where(a + b > 1, 1.0, 0.0)),
    "hamacher": Norm(lambda a, b: ratio(a * b, a + b - a * b), lambda a, b: ratio(b, a + b - a * b) ** 2),
    "drastic": Norm(lambda a, b: np.minimum(a, b) * (np.maximum(a, b) == 1), lambda a, b: 1.0 * (b == 1)),
    "nilpotent": Norm(lambda a, b: np.minimum(a, b) * (a + b > 1), lambda a, b: _minimum_gradient(a, b) * (a + b > 1)),
}


def _dual(conjunction: str, degree: Binary) -> Norm:
    """De Morgan's law gives the slope. It would give the degree too, but would round very small ones to 0."""
    return Norm(degree, lambda a, b: CONJUNCTIONS[conjunction].gradient(1 - a, 1 - b))


DISJUNCTIONS = {
    "max": _dual("min", np.maximum),
    "probabilistic": _dual("product", lambda a, b: a + b * (1 - a)),
    "einstein": _dual("einstein", lambda a, b: np.minimum((a + b) / (1 + a * b), 1.0)),
    "bounded": _dual("bounded", lambda a, b: np.minimum(a + b, 1.0)),
    "hamacher": _dual("hamacher", lambda a, b: np.minimum(ratio(a * (1 - b) + b * (1 - a), 1 - a * b, 1.0), 1.0)),
    "drastic": _dual("drastic", lambda a, b: np.where(np.minimum(a, b) == 0, np.maximum(a, b), 1.0)),
    "nilpotent": _dual("nilpotent", lambda a, b: np.where(a + b < 1, np.maximum(a, b), 1.0)),
}
AGGREGATIONS = DISJUNCTIONS | {"sum": Norm(np.add, lambda a, b: np.ones_like(a))}


def folded(norm: Norm, stack: Floats) -> Floats:
    """The norm over all the operands along the first axis."""
    result: Floats = stack[0]
    for operand in stack[1:]:
        result = norm.degree(result, operand)
    return result


def folded_gradients(norm: Norm, stack: Floats) -> Floats:
    """By each operand, which may be taken to come last."""
    if len(stack) == 1:
        return np.ones_like(stack)
    return np.stack([norm.gradient(each, folded(norm, np.delete(stack, at, axis=0))) for at, each in enumerate(stack)])


class Hedge(NamedTuple):
    degree: Callable[[Floats], Floats]
    gradient: Callable[[Floats], Floats]


def _power(power: float) -> Hedge:
    return Hedge(lambda x: x**power, lambda x: np.where(x > 0, power * x ** (power - 1), 0.0))


HEDGES = {
    "very": _power(2.0),
    "somewhat": _power(0.5),
    "highly": _power(3.0),
    "slightly": _power(1 / 3),
    "extremely": Hedge(eased, lambda x: 4 * np.minimum(x, 1 - x)),
    "seldom": Hedge(uneased, lambda x: ratio(np.ones_like(x), np.sqrt(8 * np.minimum(x, 1 - x)))),
}


def hedged(degrees: Floats, hedges: Sequence[str], negated: bool) -> Floats:
    """The hedges are in the order written, so the last applies first."""
    for hedge in reversed(hedges):
        degrees = HEDGES[hedge].degree(degrees)
    return 1 - degrees if negated else degrees


@dataclass(frozen=True)
class Weighing:
    """How a connection's importance acts on the degree that passes along it: 0 removes it, and 1 leaves it alone."""

    weighed: Callable[[Floats, Floats], Floats]
    gradients: Callable[[Floats, Floats], tuple[Floats, Floats]]  # By the degree, and by the importance.


@dataclass(frozen=True)
class Operator:
    degree: Callable[[Floats], Floats]
    gradients: Callable[[Floats], Floats]  # By each operand.
    weighing: Weighing
    pairwise: np.ufunc | None = None  # Where `degree` only folds the operands with one NumPy function.


def _scaled(degrees: Floats, importances: Floats) -> Floats:
    return degrees * importances


def _scaled_gradients(degrees: Floats, importances: Floats) -> tuple[Floats, Floats]:
    return importances, degrees


def _excused(degrees: Floats, importances: Floats) -> Floats:
    return degrees * importances + (1 - importances)


def _excused_gradients(degrees: Floats, importances: Floats) -> tuple[Floats, Floats]:
    return importances, degrees - 1


def _floored(degrees: Floats, importances: Floats) -> Floats:
    return np.maximum(degrees, 1 - importances)


def _floored_gradients(degrees: Floats, importances: Floats) -> tuple[Floats, Floats]:
    passes = (degrees > 1 - importances).astype(float)
    return passes, passes - 1


def _product(stack: Floats) -> Floats:
    product: Floats = np.multiply.reduce(stack)
    return product


def _product_gradients(stack: Floats) -> Floats:
    """The product of the others, from both ends, since dividing by a zero operand would lose it."""
    others = np.ones_like(stack)
    for position in range(1, len(stack)):
        np.multiply(others[position - 1], stack[position - 1], out=others[position])
    later = stack[-1]
    for position in range(len(stack) - 2, -1, -1):
        others[position] *= later
        later = later * stack[position]
    return others


def _any_chance(stack: Floats) -> Floats:
    return 1 - _product(1 - stack)


def _any_chance_gradients(stack: Floats) -> Floats:
    return _product_gradients(1 - stack)


def _chance_of_at_least(count: int, stack: Floats, rises: list[Floats] | None = None) -> Floats:
    chances = np.zeros((count + 1, *stack.shape[1:]))  # Of at least 0, 1, 2, ... of the operands so far.
    chances[0] = 1
    for operand in stack:
        rise = chances[:-1] - chances[1:]
        chances[1:] += operand * rise
        if rises is not None:
            rises.append(rise)
    chance: Floats = chances[count].clip(0, 1)
    return chance


def _chance_of_at_least_gradients(count: int, stack: Floats) -> Floats:
    rises: list[Floats] = []
    _chance_of_at_least(count, stack, rises)
    gradients, carried = np.empty_like(stack), np.zeros((count, *stack.shape[1:]))
    carried[-1] = 1
    for position in reversed(range(len(stack))):
        gradients[position] = (carried * rises[position]).sum(axis=0)
        moved = carried * stack[position]
        carried -= moved
        carried[:-1] += moved[1:]
    return gradients


def _nth_largest(count: int, stack: Floats) -> Floats:
    return np.asarray(np.partition(stack, -count, axis=0)[-count])


def _chosen_gradients(degree: Callable[[Floats], Floats], stack: Floats) -> Floats:
    """The slope goes to the operand that gives the result, and is shared among equals."""
    gives = stack == degree(stack)
    gradients: Floats = gives / gives.sum(axis=0)
    return gradients


def junction_operator(logic: Logic, count: int, size: int) -> Operator:
    """The operator for "at least `count` of `size`", which is `AND` at one end and `OR` at the other."""
    scaling = Weighing(_scaled, _scaled_gradients)
    is_and = count == size > 1
    if logic == "minmax":
        weighing = Weighing(_floored, _floored_gradients) if is_and else scaling
        pairwise = np.minimum if is_and else np.maximum if count == 1 else None
        degree = pairwise.reduce if pairwise else partial(_nth_largest, count)
        return Operator(degree, partial(_chosen_gradients, degree), weighing, pairwise)
    if is_and:
        return Operator(_product, _product_gradients, Weighing(_excused, _excused_gradients), np.multiply)
    if count == 1:
        return Operator(_any_chance, _any_chance_gradients, scaling)
    return Operator(partial(_chance_of_at_least, count), partial(_chance_of_at_least_gradients, count), scaling)


def chosen_operator(base: RuleBase, count: int, size: int) -> Operator:
    """The same, with the `AND` or `OR` that the base's `LOGIC` line puts in the place of the logic's own."""
    usual, is_or = junction_operator(base.logic, count, size), count == 1
    name = base.operators[is_or]
    # An estimate is a ratio of strengths, so the faintest matter, and 1 - ∏(1 - c) rounds those to 0.
    keeps_faint = name == "probabilistic" and any(output.kind == "number" for output in base.outputs.values())
    if 1 < count < size or (name == USUAL_OPERATORS[base.logic][is_or] and not keeps_faint):
        return usual
    norm = (DISJUNCTIONS if is_or else CONJUNCTIONS)[name]
    return Operator(partial(folded, norm), partial(folded_gradients, norm), usual.weighing)
