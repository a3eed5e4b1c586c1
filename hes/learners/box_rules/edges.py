"""The edges that a box may have in a rule: soft thresholds in round numbers, with words such as `low`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats
from hes.cases.terms import round_number
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import Condition, Fact, HasTerm, Not, OneOf, at_least
from hes.language.lexer import tidy_name
from hes.language.printer import print_number
from hes.language.tree import Input, RuleBase, Term
from hes.learners.space import MOST_VALUES

USUAL_CUTS = 4  # For one input: very low, low, high and very high.
_SOFTNESS = 0.3  # How far a ramp reaches to each side, in standard deviations.

Degrees = NDArray[np.float32]


@dataclass(frozen=True, order=True)
class Split:
    """A way to part cases by one input: a ramp over a number, a value of a category, or a fact."""

    input: str
    ramp: tuple[float, ...] = ()
    value: str = ""
    share_below: float = 0  # Of the cases whose number is known.


Edge = tuple[Split, bool]  # True for the cases above the ramp, with the value or with the fact; False for the others.


def possible_cuts(variable: Input, column: Floats, count: int, most_used: int) -> list[Split]:
    """Up to `count` ramps with about as many cases between each two, or the commonest values."""
    known = np.sort(column[np.isfinite(column)])
    if not len(known) or known[0] == known[-1]:
        return []
    if variable.kind == "fact":
        return [Split(variable.name)]
    if variable.kind == "category":
        frequency = np.bincount(known.astype(np.intp))[: len(variable.values)]
        commonest = np.argsort(-frequency, kind="stable")[:MOST_VALUES]
        return [Split(variable.name, value=variable.values[at]) for at in sorted(commonest) if frequency[at]]
    steps = np.flatnonzero(np.diff(known)) + 1
    wanted = np.arange(1, count + 1) * len(known) / (count + 1)
    chosen = steps if len(steps) <= count else np.unique(steps[steps.searchsorted(wanted).clip(max=len(steps) - 1)])
    reach = _SOFTNESS * min(known.std(), np.ptp(np.percentile(known, [25, 75])) / 1.35)
    reach *= min(1, 2 * USUAL_CUTS / most_used)  # Many cuts lie close together, and need steeper ramps.
    ramps = {_ramp(known[at - 1], known[at], reach, known[0], known[-1]): at / len(known) for at in map(int, chosen)}
    return [Split(variable.name, ramp, share_below=share) for ramp, share in ramps.items() if ramp[0] < ramp[1]]


def _ramp(below: float, above: float, reach: float, least: float, greatest: float) -> tuple[float, float]:
    """Round ends for a ramp that spans the space between two neighbouring values, within those seen."""
    middle = below / 2 + above / 2
    start, end = max(least, min(below, middle - reach)), min(greatest, max(above, middle + reach))
    return round_number(start, 3 * (end - start)), round_number(end, 3 * (end - start))


def edge_degrees(base: RuleBase, cuts: Sequence[Split], cases: Cases) -> Degrees:
    """Edges × cases, as the engine will see them: cut i has rows 2i (True) and 2i + 1 (False), both 0 if unknown."""
    terms: dict[str, list[Term]] = {name: [] for name in base.inputs}
    conditions = []
    for at, cut in enumerate(cuts):
        conditions.append(HasTerm(cut.input, f"cut {at}") if cut.ramp else _plain_condition(cut))
        terms[cut.input] += [Term(f"cut {at}", "rising", cut.ramp)] if cut.ramp else []
    bounds = Program(with_terms(base, terms), conditions).bounds(cases, conditions).astype(np.float32)
    bounds[:, 1] = 1 - bounds[:, 1]
    return bounds.reshape(2 * len(cuts), len(cases))


def edge_at(cuts: Sequence[Split], row: int) -> Edge:
    """The edge that has this row of the degrees."""
    return cuts[row // 2], row % 2 == 0


def with_terms(base: RuleBase, terms: dict[str, list[Term]]) -> RuleBase:
    return base.with_each(Input, lambda each: replace(each, terms=(*each.terms, *terms.get(each.name, ()))))


def _plain_condition(cut: Split) -> Condition:
    return OneOf(cut.input, (cut.value,)) if cut.value else Fact(cut.input)


class Wording:
    """Turns edges into conditions, and gathers the terms that those need."""

    def __init__(self, base: RuleBase, edges: Iterable[Edge]) -> None:
        self._base = base
        self._cuts = sorted({cut for cut, _ in edges if cut.ramp})
        self._terms: dict[str, dict[tuple[str, tuple[float, ...]], Term]] = {}

    def terms(self) -> dict[str, list[Term]]:
        return {
            name: sorted(terms.values(), key=lambda term: (term.points[0], term.shape))
            for name, terms in self._terms.items()
        }

    def condition(self, edges: Sequence[Edge]) -> Condition:
        parts: list[Condition] = []
        for name in dict.fromkeys(cut.input for cut, _ in edges):
            own, variable = sorted(edge for edge in edges if edge[0].input == name), self._base.inputs[name]
            if variable.kind == "category":
                parts.append(_among(variable, own))
            elif variable.kind == "fact":
                parts.append(Fact(name) if own[0][1] else Not(Fact(name)))
            else:
                parts += self._on_number(name, own)
        return at_least(len(parts), tuple(parts))

    def _on_number(self, name: str, edges: Sequence[Edge]) -> list[Condition]:
        cuts = [cut for cut in self._cuts if cut.input == name]
        if len(cuts) > USUAL_CUTS:  # There are too few words, so each is named by its place.
            return [self._above(cut) if up else Not(self._above(cut)) for cut, up in edges]
        # A lone cut far from the middle names only its smaller side: "low" for nine cases in ten would mislead.
        if len(cuts) == 1 and 0.3 <= cuts[0].share_below <= 0.7:
            return [self._term(name, "high" if up else "low", "rising" if up else "falling", cut) for cut, up in edges]
        # Cuts below the median get the words for low, but there are only two words for each side.
        lows = min(max(sum(cut.share_below < 0.5 for cut in cuts), len(cuts) - 2), 2)
        if 0 < lows < len(cuts):
            low, high = cuts[lows - 1], cuts[lows]
            if edges == [(low, True), (high, False)] and low.ramp[1] <= high.ramp[0]:
                return [self._term(name, "medium", "trapezoid", low, high)]
        conditions: list[Condition] = []
        for cut, up in edges:
            word = ("very_low", "low", "high", "very_high")[2 - lows + cuts.index(cut)]
            rises = word.endswith("high")
            term = self._term(name, word, "rising" if rises else "falling", cut)
            conditions.append(term if up == rises else Not(term))
        return conditions

    def _above(self, cut: Split) -> Condition:
        middle = print_number(round_number(sum(cut.ramp) / 2, 2 * (cut.ramp[1] - cut.ramp[0]))).replace("-", "minus ")
        return self._term(cut.input, f"above {middle}", "rising", cut)

    def _term(self, name: str, word: str, shape: str, *cuts: Split) -> Condition:
        points = tuple(point for cut in cuts for point in cut.ramp)
        made = self._terms.setdefault(name, {})
        taken = [each.name for each in (*self._base.inputs[name].terms, *made.values())]
        return HasTerm(name, made.setdefault((shape, points), Term(tidy_name(word, taken), shape, points)).name)


def _among(variable: Input, edges: Sequence[Edge]) -> Condition:
    """The values that the edges leave, listed by what is in or what is out, whichever is shorter."""
    if wanted := [cut.value for cut, up in edges if up]:
        return OneOf(variable.name, (wanted[0],))
    out = tuple(value for value in variable.values if any(cut.value == value for cut, _ in edges))
    left = tuple(value for value in variable.values if value not in out)
    if variable.allows_others or not 0 < len(left) <= len(out):
        return Not(OneOf(variable.name, out))
    return OneOf(variable.name, left)
