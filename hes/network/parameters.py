"""Backpropagation with L-BFGS: a program's weights, importances and breakpoints are fitted under an L2 penalty."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import Answers
from hes.engine.cases import Cases
from hes.engine.graph import RuleLink
from hes.engine.program import Program, TermName
from hes.engine.step import Importance, Point
from hes.language.conditions import Condition, Junction, Not
from hes.language.tree import Conclusion, Default, Rule, RuleBase, Statement, Term, Variable
from hes.network.loss import Targets

_POSITIONS = {"rising": 2, "falling": 2, "triangle": 3, "trapezoid": 4, "gaussian": 1}  # Points that are places.
_REACH = 0.45  # Of the way to the next knot.
_CASES_PER_CURVATURE = 50  # So many cases curve the loss about as much as a pull of 1.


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


class Dial(NamedTuple):
    """How one parameter may move. The optimiser turns it in steps of `unit`, and the pull acts on those steps."""

    pull: float
    unit: float = 1.0
    least: float = -math.inf
    most: float = math.inf
    squashed: bool = False  # It is a share from 0 to 1, turned through its logit.


_STUCK = Dial(0.0, least=0.0, most=0.0)
DialOf = Callable[[Importance | RuleLink], Dial | None]


class Tuner:
    """A setting holds a turn for each dial, and last the logarithm of a factor on all logits. All zeros is the start.

    `dial_of` gives each weight and importance its dial, or None to keep it fixed. `knots` may move, each
    against its pull.
    """

    def __init__(
        self,
        wiring: RuleBase,
        cases: Cases,
        answers: Mapping[str, Answers],
        dial_of: DialOf,
        knots: Mapping[Knot, float],
        scale_dial: Dial = _STUCK,
    ) -> None:
        self.wiring = wiring
        self.program = program = Program(wiring, tuned_terms=term_names(knots))
        self.activations = program.trace(cases, {name: answers[name].proved_class() for name in program.tested_outputs})
        self.keys, dials, slots = _dials(program, dial_of, knots)
        self._slots = np.array([slot for each in slots for slot in each], dtype=np.intp)
        self._owners = np.repeat(np.arange(len(slots)), [len(each) for each in slots])
        self.pulls, self._units, least, most, squashed = np.array([*dials, scale_dial], dtype=float).T
        self._squashed: Flags = squashed[:-1] > 0
        self.starts = program.parameters[[each[0] for each in slots]]
        self._origins = np.append(_unsquashed(self.starts, self._squashed), 0.0)
        self.bounds = (np.array([least, most]) - self._origins) / self._units

    def start(self) -> Floats:
        return np.zeros(len(self.pulls))

    def values(self, setting: Floats) -> Floats:
        """What each dial's parameter then is."""
        values: Floats = (self._origins + setting * self._units)[:-1]
        values[self._squashed] = 0.5 + 0.5 * np.tanh(values[self._squashed] / 2)  # A logistic that cannot overflow.
        return values

    def turns(self, values: Floats) -> Floats:
        """The inverse of `values`, for dials that are not squashed."""
        return np.asarray((values - self.starts) / self._units[:-1])

    def parameters(self, setting: Floats) -> Floats:
        parameters = self.program.parameters.copy()
        parameters[self._slots] = self.values(setting)[self._owners]
        return parameters

    def scale(self, setting: Floats, output: str) -> float:
        """Logits over scores."""
        return (self.wiring.outputs[output].calibration or 1.0) * math.exp(setting[-1])

    def logits(self, setting: Floats, outputs: Sequence[str]) -> dict[str, Floats]:
        self.program.retrace(self.activations, self.parameters(setting))
        return {name: self.scale(setting, name) * self.activations.scores(name) for name in outputs}

    def objective(self, setting: Floats, targets: Mapping[str, Targets]) -> tuple[float, Floats]:
        """The loss with the pulls, and its gradient."""
        total, gradient, by_scores = 0.5 * float(self.pulls @ setting**2), self.pulls * setting, {}
        for name, logits in self.logits(setting, list(targets)).items():
            loss, chances = targets[name].loss(logits)
            residuals = targets[name].residuals(chances)
            total += loss
            gradient[-1] -= np.vdot(residuals, logits)
            by_scores[name] = -self.scale(setting, name) * residuals
        by_parameter = self.program.gradient(self.activations, by_scores)[self._slots]
        values = self.values(setting)
        steepness = self._units[:-1] * np.where(self._squashed, values * (1 - values), 1.0)
        gradient[:-1] += np.bincount(self._owners, by_parameter, len(values)) * steepness
        return total, gradient

    def fit(self, targets: Mapping[str, Targets], setting: Floats, steps: int, held: Flags | None = None) -> Floats:
        """A better setting. The dials that are `held` stay as they are."""
        from scipy.optimize import Bounds, minimize

        free = (self.bounds[0] < self.bounds[1]) & (True if held is None else ~held)
        setting = setting.copy()
        # Stiff dials turn in finer steps, which evens out the curvature that the optimiser meets.
        curvature = max(sum(each.weights.sum() for each in targets.values()) / _CASES_PER_CURVATURE, 1)
        stride = 1 / np.sqrt(1 + self.pulls[free] / curvature)

        def objective(turns: Floats) -> tuple[float, Floats]:
            setting[free] = turns * stride
            value, gradient = self.objective(setting, targets)
            return value, gradient[free] * stride

        if free.any():
            bounds = Bounds(*self.bounds[:, free] / stride)
            options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-5, "maxls": 8}
            found = minimize(
                objective, setting[free] / stride, jac=True, method="L-BFGS-B", bounds=bounds, options=options
            )
            setting[free] = found.x * stride
        return setting

    def written(self, values: Floats) -> RuleBase:
        """The wiring with these values for its dials' parameters."""
        weights: dict[tuple[str | None, int], float] = {}
        importances: dict[Junction, list[float]] = {}
        places: dict[Knot, float] = {}
        for key, value in zip(self.keys, values.tolist(), strict=True):
            if isinstance(key, RuleLink):
                weights[key.rule.name if key.rule else None, key.position] = value
            elif isinstance(key, Importance):
                importances.setdefault(key.junction, list(key.junction.importances))[key.position] = value
            else:
                places[key] = value
        return moved(_reweighted(self.wiring, weights, importances), places)


def _unsquashed(values: Floats, squashed: Flags) -> Floats:
    """With the logit of each that is a share."""
    values, shares = values.copy(), values[squashed]
    values[squashed] = np.log(shares / (1 - shares))
    return values


def _reweighted(
    wiring: RuleBase, weights: Mapping[tuple[str | None, int], float], importances: Mapping[Junction, list[float]]
) -> RuleBase:
    """`weights` go by a rule's name and a conclusion's position, or by None and a default's."""

    def weighed(part: Condition) -> Condition:
        if isinstance(part, Junction):
            operands = tuple(map(weighed, part.operands))
            return replace(part, operands=operands, importances=tuple(importances.get(part, part.importances)))
        return replace(part, operand=weighed(part.operand)) if isinstance(part, Not) else part

    def with_weight(conclusion: Conclusion, rule: str | None, position: int) -> Conclusion:
        return replace(conclusion, weight=weights.get((rule, position), conclusion.weight))

    def write_rule(rule: Rule) -> Rule:
        conclusions = tuple(with_weight(each, rule.name, at) for at, each in enumerate(rule.conclusions))
        return replace(rule, condition=weighed(rule.condition), conclusions=conclusions)

    def write_default(default: Default) -> Default:
        return replace(default, conclusion=with_weight(default.conclusion, None, next(positions)))

    positions = count()
    return wiring.with_each(Rule, write_rule).with_each(Default, write_default)


def _dials(
    program: Program, dial_of: DialOf, knots: Mapping[Knot, float]
) -> tuple[list[Importance | RuleLink | Knot], list[Dial], list[list[int]]]:
    """What each dial stands for, the dial, and the slots of the parameters that it sets. A knot can set several."""
    point_slots = {key: slot for slot, key in enumerate(program.parameter_keys) if isinstance(key, Point)}
    found: list[tuple[Importance | RuleLink | Knot, Dial, list[int]]] = [
        (key, dial, [slot])
        for slot, key in enumerate(program.parameter_keys)
        if not isinstance(key, Point) and (dial := dial_of(key))
    ]
    for knot, pull in knots.items():
        points = (Point(knot.variable, *point) for point in knot.points)
        if slots := [point_slots[point] for point in points if point in point_slots]:
            found.append((knot, Dial(pull, knot.gap, knot.least, knot.most), slots))
    return [key for key, _, _ in found], [dial for _, dial, _ in found], [slots for _, _, slots in found]
