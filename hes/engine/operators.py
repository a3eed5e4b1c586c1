"""The fuzzy operators, each beside its derivative. A stack holds operands along its first axis."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple, cast

import numpy as np

from hes.arrays import Floats
from hes.engine.shapes import diffuse, intensify
from hes.language.tree import USUAL_OPERATORS, RuleBase

Unary = Callable[[Floats], Floats]
Binary = Callable[[Floats, Floats], Floats]


def ratio(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(bottom > 0, top / bottom, otherwise)


class Norm(NamedTuple):
    """A t-norm or t-conorm: associative and commutative, and it never falls where an operand rises."""

    degree: Binary
    gradients: Unary  # By each operand of a stack.

    def reduce(self, stack: Floats) -> Floats:
        return reduce(self.degree, stack)


def _selection_gradients(select: Unary, stack: Floats) -> Floats:
    """The gradient goes to the operand that gives the result, and is shared among equals."""
    gives = stack == select(stack)
    gradients: Floats = gives / gives.sum(axis=0)
    return gradients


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


def _norm(degree: Binary, derivative: Binary) -> Norm:
    """`derivative` is by the first of two operands. Any operand of a stack may be taken to come first."""

    def gradients(stack: Floats) -> Floats:
        if len(stack) == 1:
            return np.ones_like(stack)
        return np.stack([derivative(each, reduce(degree, np.delete(stack, at, 0))) for at, each in enumerate(stack)])

    return Norm(degree, gradients)


CONJUNCTIONS = {
    "min": Norm(np.minimum, partial(_selection_gradients, np.minimum.reduce)),
    "product": Norm(np.multiply, _product_gradients),
    "einstein": _norm(
        lambda a, b: a * b / (1 + (1 - a) * (1 - b)), lambda a, b: b * (2 - b) / (1 + (1 - a) * (1 - b)) ** 2
    ),
    "bounded": _norm(lambda a, b: np.maximum(a + b - 1, 0.0), lambda a, b: np.where(a + b > 1, 1.0, 0.0)),
    "hamacher": _norm(lambda a, b: ratio(a * b, a + b - a * b), lambda a, b: ratio(b, a + b - a * b) ** 2),
    "drastic": _norm(lambda a, b: np.minimum(a, b) * (np.maximum(a, b) == 1), lambda a, b: 1.0 * (b == 1)),
    "nilpotent": _norm(
        lambda a, b: np.minimum(a, b) * (a + b > 1), lambda a, b: np.heaviside(b - a, 0.5) * (a + b > 1)
    ),
}


def _dual(conjunction: str, degree: Binary) -> Norm:
    """De Morgan's law gives the gradients. It would give the degree too, but would round very small ones to 0."""
    return Norm(degree, lambda stack: CONJUNCTIONS[conjunction].gradients(1 - stack))


DISJUNCTIONS = {
    "max": Norm(np.maximum, partial(_selection_gradients, np.maximum.reduce)),
    "probabilistic": _dual("product", lambda a, b: a + b * (1 - a)),
    "einstein": _dual("einstein", lambda a, b: np.minimum((a + b) / (1 + a * b), 1.0)),
    "bounded": _dual("bounded", lambda a, b: np.minimum(a + b, 1.0)),
    "hamacher": _dual("hamacher", lambda a, b: np.minimum(ratio(a * (1 - b) + b * (1 - a), 1 - a * b, 1.0), 1.0)),
    "drastic": _dual("drastic", lambda a, b: np.where(np.minimum(a, b) == 0, np.maximum(a, b), 1.0)),
    "nilpotent": _dual("nilpotent", lambda a, b: np.where(a + b < 1, np.maximum(a, b), 1.0)),
}
AGGREGATIONS = DISJUNCTIONS | {"sum": Norm(np.add, np.ones_like)}


def vote_function(base: RuleBase) -> np.ufunc:
    """How the votes for a class come together, on arrays: their sum or their maximum."""
    return cast(np.ufunc, AGGREGATIONS[base.aggregation].degree)


class Hedge(NamedTuple):
    degree: Unary
    gradient: Unary


def _power(power: float) -> Hedge:
    return Hedge(lambda x: x**power, lambda x: np.where(x > 0, power * x ** (power - 1), 0.0))


HEDGES = {
    "very": _power(2.0),
    "somewhat": _power(0.5),
    "highly": _power(3.0),
    "slightly": _power(1 / 3),
    "extremely": Hedge(intensify, lambda x: 4 * np.minimum(x, 1 - x)),
    "seldom": Hedge(diffuse, lambda x: ratio(np.ones_like(x), np.sqrt(8 * np.minimum(x, 1 - x)))),
}


def apply_hedges(degrees: Floats, hedges: Sequence[str], negated: bool) -> Floats:
    """The hedges are in the order written, so the last applies first."""
    for hedge in reversed(hedges):
        degrees = HEDGES[hedge].degree(degrees)
    return 1 - degrees if negated else degrees


class Weighting(NamedTuple):
    """How a connection's importance acts on the degree that passes along it: 0 removes it, and 1 leaves it alone."""

    apply: Binary
    gradients: Callable[[Floats, Floats], tuple[Floats, Floats]]  # By the degree, and by the importance.


def _floor_gradients(degrees: Floats, importances: Floats) -> tuple[Floats, Floats]:
    passes = (degrees > 1 - importances).astype(float)
    return passes, passes - 1


_OR_WEIGHTING = Weighting(np.multiply, lambda x, w: (w, x))
_AND_WEIGHTINGS = {
    "additive": Weighting(lambda x, w: x * w + (1 - w), lambda x, w: (w, x - 1)),
    "minmax": Weighting(lambda x, w: np.maximum(x, 1 - w), _floor_gradients),
}


class Operator(NamedTuple):
    """What a node of the network does with its stack of operands."""

    degree: Unary
    gradients: Unary  # By each operand.
    weighting: Weighting
    pairwise: np.ufunc | None = None  # Where it is one NumPy function, which distributes over the logic's votes.


def _probability_of_at_least(count: int, stack: Floats, rises: list[Floats] | None = None) -> Floats:
    probabilities = np.zeros((count + 1, *stack.shape[1:]))  # Of at least 0, 1, 2, ... of the operands so far.
    probabilities[0] = 1
    for operand in stack:
        rise = probabilities[:-1] - probabilities[1:]
        probabilities[1:] += operand * rise
        if rises is not None:
            rises.append(rise)
    probability: Floats = probabilities[count].clip(0, 1)
    return probability


def _probability_of_at_least_gradients(count: int, stack: Floats) -> Floats:
    rises: list[Floats] = []
    _probability_of_at_least(count, stack, rises)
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


def chosen_operator(base: RuleBase, count: int, size: int) -> Operator:
    """The operator for "at least `count` of `size`", which is the base's `AND` at one end and its `OR` at the other."""
    if 1 < count < size and base.logic == "minmax":
        select = partial(_nth_largest, count)
        return Operator(select, partial(_selection_gradients, select), _OR_WEIGHTING)
    if 1 < count < size:
        gradients = partial(_probability_of_at_least_gradients, count)
        return Operator(partial(_probability_of_at_least, count), gradients, _OR_WEIGHTING)
    is_or = count == 1
    name = base.operators[is_or]
    norm, weighting = (
        (DISJUNCTIONS[name], _OR_WEIGHTING) if is_or else (CONJUNCTIONS[name], _AND_WEIGHTINGS[base.logic])
    )
    if name == USUAL_OPERATORS[base.logic][is_or]:
        if isinstance(norm.degree, np.ufunc):
            return Operator(norm.degree.reduce, norm.gradients, weighting, norm.degree)
        # This form is quicker, but rounds the faintest degrees to 0. They matter to an estimate, which is a ratio.
        if all(output.kind != "number" for output in base.outputs.values()):
            return Operator(lambda stack: 1 - np.multiply.reduce(1 - stack), norm.gradients, weighting)
    return Operator(norm.reduce, norm.gradients, weighting)
