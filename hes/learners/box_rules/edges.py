"""The edges that a box may have in a rule: soft thresholds in round numbers, categories and facts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats
from hes.cases.terms import round_number
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import Condition, Fact, HasTerm, OneOf
from hes.language.tree import Input, RuleBase, Term
from hes.learners.space import MOST_VALUES

USUAL_CUTS = 4  # For one input: very low, low, high and very high.
_SOFTNESS = 0.3  # How far a ramp reaches to each side, in standard deviations.

Degrees = NDArray[np.float32]


@dataclass(frozen=True, order=True)
class Cut:
    """A way to part cases by one input: a ramp over a number, a value of a category, or a fact."""

    input: str
    ramp: tuple[float, ...] = ()
    value: str = ""
    share_below: float = 0  # Of the cases whose number is known.


Edge = tuple[Cut, bool]  # True for the cases above the ramp, with the value or with the fact; False for the others.


def possible_cuts(variable: Input, column: Floats, count: int, most_used: int) -> list[Cut]:
    """Up to `count` ramps with about as many cases between each two, or the commonest values."""
    known = np.sort(column[np.isfinite(column)])
    if not len(known) or known[0] == known[-1]:
        return []
    if variable.kind == "fact":
        return [Cut(variable.name)]
    if variable.kind == "category":
        frequency = np.bincount(known.astype(np.intp))[: len(variable.values)]
        commonest = np.argsort(-frequency, kind="stable")[:MOST_VALUES]
        return [Cut(variable.name, value=variable.values[at]) for at in sorted(commonest) if frequency[at]]
    steps = np.flatnonzero(np.diff(known)) + 1
    wanted = np.arange(1, count + 1) * len(known) / (count + 1)
    chosen = steps if len(steps) <= count else np.unique(steps[steps.searchsorted(wanted).clip(max=len(steps) - 1)])
    reach = _SOFTNESS * min(known.std(), np.ptp(np.percentile(known, [25, 75])) / 1.35)
    reach *= min(1, 2 * USUAL_CUTS / most_used)  # Many cuts lie close together, and need steeper ramps.
    ramps = {_ramp(known[at - 1], known[at], reach, known[0], known[-1]): at / len(known) for at in map(int, chosen)}
    return [Cut(variable.name, ramp, share_below=share) for ramp, share in ramps.items() if ramp[0] < ramp[1]]


def _ramp(below: float, above: float, reach: float, least: float, greatest: float) -> tuple[float, float]:
    """Round ends for a ramp that spans the space between two neighbouring values, within those seen."""
    middle = below / 2 + above / 2
    start, end = max(least, min(below, middle - reach)), min(greatest, max(above, middle + reach))
    return round_number(start, 3 * (end - start)), round_number(end, 3 * (end - start))


def edge_degrees(base: RuleBase, cuts: Sequence[Cut], cases: Cases) -> Degrees:
    """Edges × cases, as the engine will see them: cut i has rows 2i (True) and 2i + 1 (False), both 0 if unknown."""
    terms: dict[str, list[Term]] = {name: [] for name in base.inputs}
    conditions = []
    for at, cut in enumerate(cuts):
        conditions.append(HasTerm(cut.input, f"cut {at}") if cut.ramp else _plain_condition(cut))
        terms[cut.input] += [Term(f"cut {at}", "rising", cut.ramp)] if cut.ramp else []
    bounds = Program(with_terms(base, terms), conditions).bounds(cases, conditions).astype(np.float32)
    bounds[:, 1] = 1 - bounds[:, 1]
    return bounds.reshape(2 * len(cuts), len(cases))


def edge_at(cuts: Sequence[Cut], row: int) -> Edge:
    """The edge that has this row of the degrees."""
    return cuts[row // 2], row % 2 == 0


def with_terms(base: RuleBase, terms: dict[str, list[Term]]) -> RuleBase:
    return base.with_each(Input, lambda each: replace(each, terms=(*each.terms, *terms.get(each.name, ()))))


def _plain_condition(cut: Cut) -> Condition:
    return OneOf(cut.input, (cut.value,)) if cut.value else Fact(cut.input)
