"""The further meanings of `AND` and `OR` that other fuzzy tools offer, as functions of two degrees."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hes.arrays import Floats

Binary = Callable[[Floats, Floats], Floats]


class Norm(NamedTuple):
    """Associative and commutative, and it never falls where an operand rises."""

    degree: Binary
    slope: Binary  # By the first operand.


def ratio(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(bottom > 0, top / bottom, otherwise)


def _minimum_slope(a: Floats, b: Floats) -> Floats:
    return np.heaviside(b - a, 0.5)


def _einstein(a: Floats, b: Floats) -> Floats:
    return a * b / (1 + (1 - a) * (1 - b))


CONJUNCTIONS = {
    "min": Norm(np.minimum, _minimum_slope),
    "product": Norm(np.multiply, lambda a, b: b),
    "einstein": Norm(_einstein, lambda a, b: b * (2 - b) / (1 + (1 - a) * (1 - b)) ** 2),
    "bounded": Norm(lambda a, b: np.maximum(a + b - 1, 0.0), lambda a, b: np.where(a + b > 1, 1.0, 0.0)),
    "hamacher": Norm(lambda a, b: ratio(a * b, a + b - a * b), lambda a, b: ratio(b, a + b - a * b) ** 2),
    "drastic": Norm(lambda a, b: np.minimum(a, b) * (np.maximum(a, b) == 1), lambda a, b: 1.0 * (b == 1)),
    "nilpotent": Norm(lambda a, b: np.minimum(a, b) * (a + b > 1), lambda a, b: _minimum_slope(a, b) * (a + b > 1)),
}


def _dual(conjunction: str, degree: Binary) -> Norm:
    """De Morgan's law gives the slope. It would give the degree too, but would round very small ones to 0."""
    return Norm(degree, lambda a, b: CONJUNCTIONS[conjunction].slope(1 - a, 1 - b))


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


def folded_slopes(norm: Norm, stack: Floats) -> Floats:
    """By each operand, which may be taken to come last."""
    if len(stack) == 1:
        return np.ones_like(stack)
    return np.stack([norm.slope(each, folded(norm, np.delete(stack, at, axis=0))) for at, each in enumerate(stack)])
