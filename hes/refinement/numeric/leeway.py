"""Which numbers of a base may be tuned for its numeric outputs, and how far."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise, product

import numpy as np

from hes.cases.numerals import round_number
from hes.engine.cases import Cases
from hes.engine.graph import RuleLink
from hes.engine.program import Program, TermName
from hes.engine.step import Point
from hes.language.conditions import Compare, HasTerm
from hes.language.linear import linear_form
from hes.language.meaning import locked_parts
from hes.language.tree import Output, Term, Variable
from hes.network.editable import EditableParts
from hes.network.train import LARGEST
from hes.refinement.numeric.dials import LEAST_GAP, Coefficient, Dial, Dials, Order, Stage, Vote

# Which of a shape's points are places on the scale, unless all are. The others are sizes: widths and steepnesses.
_PLACES = {
    **dict.fromkeys(("gaussian", "notch", "cosine", "spike", "sigmoid", "bell"), slice(1)),
    **dict.fromkeys(
        ("points", "two_gaussians", "sigmoid_product", "sigmoid_difference", "sigmoid_excess"), slice(0, None, 2)
    ),
}
_STRETCH = 3  # The most that a size is multiplied or divided by.
_LEAST_WEIGHT = 0.1


def places(terms: Iterable[Term]) -> list[float]:
    return [x for term in terms for x in term.points[_PLACES.get(term.shape, slice(None))]]


def thresholds(program: Program, name: str) -> list[float]:
    return [part.threshold for part in program.graph.parts if isinstance(part, Compare) and part.name == name]


def dials_for(
    program: Program, names: Sequence[str], cases: Cases, landmarks: Mapping[str, Collection[float]]
) -> Dials:
    """No point of an input's terms passes one of its `landmarks`."""
    base, editable, dials = program.base, EditableParts(program.base, names), Dials()
    for output in (base.outputs[name] for name in names):
        spread = float(np.nanstd(cases.labels[output.name]))
        if output.settings.style == "sugeno":
            dials += _of_formulas(program, output, editable, cases, spread)
        else:
            dials += _of_shapes(output, locked_parts(base).terms, (), spread)
    if any(isinstance(part, HasTerm) and part.name in names for part in program.graph.parts):
        return dials  # Other rules test how strongly these fire, which only the output's own terms leave as it is.
    for variable in (*base.inputs.values(), *base.derived.values()):
        if variable.terms and variable.name in editable.reachable:
            marks = [*(variable.extent or ()), *thresholds(program, variable.name), *landmarks.get(variable.name, ())]
            dials += _of_shapes(variable, editable.fixed_terms, marks, _usual(program, cases, variable.name)[1])
    return dials + _of_rules(program, editable)


def _usual(program: Program, cases: Cases, name: str) -> tuple[float, float]:
    """The mean and the standard deviation of a quantity."""
    part = program.graph.value_of(name)
    values = program.bounds(cases, [part])[0, 0] if part in program.graph.nodes else np.empty(0)
    values = values[np.abs(values) < LARGEST]
    return (float(values.mean()), float(values.std()) * bool(np.ptp(values))) if len(values) else (0.0, 0.0)


def _of_shapes(variable: Variable, fixed: Collection[TermName], marks: Collection[float], spread: float) -> Dials:
    """Places keep their order among themselves and the `marks`, so terms overlap just where they did."""
    stage = Stage.OUTPUT if isinstance(variable, Output) else Stage.INPUT
    at_place: dict[float, list[Point]] = defaultdict(list)
    pinned, sizes = set(marks), []
    for term in variable.terms:
        is_fixed = (variable.name, term.name) in fixed
        for position, value in enumerate(term.points):
            point = Point(variable.name, term.name, position)
            if position in range(len(term.points))[_PLACES.get(term.shape, slice(None))]:
                at_place[value].append(point)
                pinned.update([value] * is_fixed)
            elif term.shape != "points" and not is_fixed:
                ends = sorted(float(f"{end:.2g}") for end in (value / _STRETCH, value * _STRETCH))
                sizes.append(Dial(stage, variable.name, (point,), value, abs(value) / 3, *ends))
    values = sorted({*at_place, *pinned})
    low, high = variable.extent or (-math.inf, math.inf)
    inside = np.clip(list(at_place), low, high)
    usual_gap = float(np.ptp(inside)) / max(len(variable.terms) - 1, 1) or spread
    unit = max(usual_gap, spread) if stage is Stage.OUTPUT else usual_gap / 3
    if not 0 < unit < LARGEST:
        return Dials()
    found: list[Dial] = []
    orders = []
    for below, value, above in zip([None, *values], values, [*values[1:], None], strict=False):
        if value in pinned:
            continue
        least, most = min(low, value), max(high, value)
        if below in pinned:
            least = _beside(below, value)
        elif below is not None:
            orders.append(Order(len(found) - 1, len(found), min(value - below, usual_gap)))
        if above in pinned:
            most = _beside(above, value)
        found.append(Dial(stage, variable.name, tuple(at_place[value]), value, unit, least, most))
    return Dials((*found, *sizes), tuple(orders))


def _beside(pinned: float, value: float) -> float:
    """The nearest that a value may come to a neighbour that stays."""
    return round_number(pinned + LEAST_GAP * (value - pinned), abs(value - pinned))


def _of_formulas(program: Program, output: Output, editable: EditableParts, cases: Cases, spread: float) -> Dials:
    """A linear term keeps the quantities that it names, and plain numbers keep their order."""
    forms = {term.name: form for term in output.terms if term.formula and (form := linear_form(term.formula))}
    usual = {name: _usual(program, cases, name) for name in {name for form in forms.values() for name in form.factors}}
    locked = locked_parts(program.base).terms
    found: list[Dial] = []
    levels: dict[float, list[int]] = defaultdict(list)
    for term, form in forms.items():
        is_fixed, family = (output.name, term) in locked, (output.name, term)
        ends = (-math.inf, math.inf)
        if not form.factors:
            levels[form.constant].append(len(found))
            if output.settings.method == "weighted_average":
                ends = min(output.possible[0], form.constant), max(output.possible[1], form.constant)
        ends = (form.constant, form.constant) if is_fixed else ends
        found.append(Dial(Stage.OUTPUT, family, (Coefficient(*family, None),), form.constant, 1.5 * spread, *ends))
        for name, factor in form.factors.items():
            mean, deviation = usual[name]
            if deviation and not is_fixed and editable.may_use(Compare(name, ">", 0.0), output.name):
                unit = max(spread / deviation, abs(factor)) / 2
                found.append(Dial(Stage.FACTOR, family, (Coefficient(*family, name),), factor, unit, pivot=mean))
    orders = (
        Order(*pair, min(above - below, 2 * spread / len(levels)))
        for below, above in pairwise(sorted(levels))
        for pair in product(levels[below], levels[above])
    )
    return Dials(tuple(found), tuple(orders))


def _of_rules(program: Program, editable: EditableParts) -> Dials:
    """A rule that rests on a protected input gets no greater say, and no other."""
    locked = locked_parts(program.base).rules
    found, pointable = [], set()
    for link in (key for key in program.parameter_keys if isinstance(key, RuleLink)):
        rule, said, vote = link.rule, link.conclusion, Vote.of(link)
        feeds = said.value is None and said.name in editable.reachable and vote.rule not in editable.fixed_rules
        if feeds or (said.name in editable.outputs and vote.rule not in locked):
            is_free = rule is None or editable.may_use(rule.condition, editable.outputs[0])
            ends = min(_LEAST_WEIGHT, said.weight), 1.0 if is_free else said.weight
            found.append(Dial(Stage.WEIGHT, vote, (vote,), said.weight, 0.15, *ends))
            if is_free and not (feeds or said.against or said.hedges):
                pointable.add(vote)
    return Dials(tuple(found), (), frozenset(pointable))
