"""The tunable numbers of a base: where they stand, how far they may move, writing them back, and backpropagation."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Flags, Floats
from hes.engine.answers import Answers
from hes.engine.cases import Cases
from hes.engine.graph import RuleLink
from hes.engine.program import Program, TermName
from hes.engine.step import Importance, Point
from hes.fitting.loss import Targets
from hes.language.conditions import Condition, Junction, Not
from hes.language.linear import Linear, linear_form
from hes.language.shapes import SHAPES
from hes.language.tree import Conclusion, Default, Rule, RuleBase, Statement, Term, Variable

_TRAINED_SHAPES = ("rising", "falling", "triangle", "trapezoid", "gaussian")


class Weight(NamedTuple):
    """The weight of a conclusion, by its position in a rule or, for None, among the defaults."""

    rule: str | None
    position: int

    @classmethod
    def of(cls, link: RuleLink) -> Self:
        return cls(link.rule.name if link.rule else None, link.position)


@dataclass(frozen=True)
class Coefficient:
    """A factor of a linear term, or for a `quantity` of None its constant."""

    variable: str
    term: str
    quantity: str | None


Address = Point | Weight | Coefficient | Importance


@dataclass(frozen=True)
class Tunable:
    """One parameter of a fit, with its bounds."""

    addresses: tuple[Address, ...]  # The numbers that it sets. Points of terms that coincide move as one.
    start: float
    unit: float = 1.0  # A plausible distance from the start. Steps and the L2 penalty are measured in it.
    least: float = -math.inf
    most: float = math.inf
    penalty: float = 1.0  # The strength of the L2 penalty.
    as_logit: bool = False  # It lies between 0 and 1, and is tuned through its logit.

    @classmethod
    def of(cls, key: Importance | RuleLink) -> Self:
        """For one of a program's parameters, with no bounds yet."""
        if isinstance(key, RuleLink):
            return cls((Weight.of(key),), key.conclusion.weight)
        return cls((key,), key.junction.importances[key.position])

    def freeze(self) -> Self:
        return replace(self, least=self.start, most=self.start)


def group_breakpoints(variable: str, terms: Iterable[Term]) -> dict[float, list[Point]]:
    """The points of these terms that are positions on the variable's scale, by their value."""
    points = defaultdict(list)
    for term in terms:
        for at in () if term.formula else range(len(term.points))[SHAPES[term.shape].positions]:
            points[term.points[at]].append(Point(variable, term.name, at))
    return points


def bound_breakpoints(
    variable: Variable, terms: Sequence[Term], fixed: Collection[TermName], penalty: float
) -> list[Tunable]:
    """What backpropagation may move in a family of terms. No breakpoint gets halfway to the next, so none can cross."""
    found, pinned = [], set[float]()
    for term in terms:
        if term.shape not in _TRAINED_SHAPES or (variable.name, term.name) in fixed:
            pinned.update(term.positions if term.shape in _TRAINED_SHAPES else term.points)
        elif term.shape == "gaussian":
            sd = term.points[1]
            found.append(Tunable((Point(variable.name, term.name, 1),), sd, sd, sd / 2, sd * 2, penalty))
    points = group_breakpoints(variable.name, terms)
    low, high = variable.range or (-math.inf, math.inf)
    values, reach = sorted({*points, *pinned}), hp.Backprop.reach
    for index, value in enumerate(values):
        gaps = [abs(other - value) for other in values[max(index - 1, 0) : index + 2] if other != value]
        if gaps and value not in pinned and low < value < high and math.isfinite(sum(gaps)):
            least, most = max(value - reach * gaps[0], low), min(value + reach * gaps[-1], high)
            found.append(Tunable(tuple(points[value]), value, min(gaps), least, most, penalty))
    return found


def compile_tunable(base: RuleBase, tunables: Iterable[Tunable]) -> Program:
    """A program that has these breakpoints among its parameters."""
    points = (address for each in tunables for address in each.addresses if isinstance(address, Point))
    return Program(base, tuned_terms={(point.variable, point.term) for point in points})


def find_slots(program: Program) -> dict[Address, int]:
    """Where the program's parameters hold each address."""
    return {
        Weight.of(key) if isinstance(key, RuleLink) else key: slot for slot, key in enumerate(program.parameter_keys)
    }


def write_terms(variable: Variable, numbers: Mapping[Address, float]) -> tuple[Term, ...]:
    """Its terms with these numbers. A formula with none of them stays as it was written."""

    def write(term: Term) -> Term:
        place = variable.name, term.name
        if term.formula is None:
            return replace(term, points=tuple(numbers.get(Point(*place, at), x) for at, x in enumerate(term.points)))
        if (form := linear_form(term.formula)) is None:
            return term
        factors = {name: numbers.get(Coefficient(*place, name), x) for name, x in form.factors.items()}
        new = Linear(factors, numbers.get(Coefficient(*place, None), form.constant))
        return term if new == form else replace(term, formula=new.formula())

    return tuple(map(write, variable.terms))


def write_parameters(base: RuleBase, numbers: Mapping[Address, float], terms: Mapping[Weight, str] = {}) -> RuleBase:
    """The base with these numbers, and with the conclusions in `terms` naming those terms instead."""
    variables = {each.variable for each in numbers if isinstance(each, Point | Coefficient)}
    rules = {each.rule for each in (*numbers, *terms) if isinstance(each, Weight)}
    importances: dict[Junction, list[float]] = {}
    for address, value in numbers.items():
        if isinstance(address, Importance):
            importances.setdefault(address.junction, list(address.junction.importances))[address.position] = value
    defaults = count()

    def write_condition(part: Condition) -> Condition:
        if isinstance(part, Junction):
            operands = tuple(map(write_condition, part.operands))
            return replace(part, operands=operands, importances=tuple(importances.get(part, part.importances)))
        return replace(part, operand=write_condition(part.operand)) if isinstance(part, Not) else part

    def write_conclusion(address: Weight, old: Conclusion) -> Conclusion:
        return replace(old, weight=numbers.get(address, old.weight), value=terms.get(address, old.value))

    def write(each: Statement) -> Statement:
        if isinstance(each, Variable) and each.name in variables:
            return replace(each, terms=write_terms(each, numbers))
        if isinstance(each, Default):
            return replace(each, conclusion=write_conclusion(Weight(None, next(defaults)), each.conclusion))
        if isinstance(each, Rule) and (importances or each.name in rules):
            conclusions = tuple(write_conclusion(Weight(each.name, at), old) for at, old in enumerate(each.conclusions))
            condition = write_condition(each.condition) if importances else each.condition
            return replace(each, condition=condition, conclusions=conclusions)
        return each

    return base.with_statements(map(write, base.statements))


_FIXED_SCALE = Tunable((), 0.0, least=0.0, most=0.0, penalty=0.0)


class Optimiser:
    """Backpropagation through a base's `Program`: L-BFGS-B on the cross-entropy, with an L2 penalty toward the start.

    `choose` says how a weight or importance may move, or gives None to keep it fixed. A parameter vector holds the
    distance of each of the `tunables` from its start, in its unit. Last comes `scale`, the logarithm of a factor on
    all logits.
    """

    def __init__(
        self,
        base: RuleBase,
        cases: Cases,
        answers: Mapping[str, Answers],
        choose: Callable[[Importance | RuleLink], Tunable | None],
        breakpoints: Sequence[Tunable],
        scale: Tunable = _FIXED_SCALE,
    ) -> None:
        self.program = program = compile_tunable(base, breakpoints)
        proved = {name: answers[name].proved_class() for name in program.tested_outputs}
        self.activations = program.trace(cases, proved)
        keys, slot_of = program.parameter_keys, find_slots(program)
        found = [(each, [at]) for at, key in enumerate(keys) if not isinstance(key, Point) and (each := choose(key))]
        for each in breakpoints:  # The points of a term that no rule uses have no slot.
            if slots := [slot_of[point] for point in each.addresses if point in slot_of]:
                found.append((each, slots))
        self.tunables = [each for each, _ in found]
        self.keys = [keys[slots[0]] for _, slots in found]  # What the program calls each.
        self._slots = np.array([slot for _, slots in found for slot in slots], dtype=np.intp)
        self._owners = np.repeat(np.arange(len(found)), [len(slots) for _, slots in found])
        table = [(x.start, x.unit, x.least, x.most, x.penalty, x.as_logit) for x in (*self.tunables, scale)]
        origins, self._units, least, most, self.penalties, as_logit = np.array(table, dtype=float).T
        self.starts: Floats = origins[:-1].copy()
        self._as_logit: Flags = as_logit[:-1] > 0
        origins[:-1][self._as_logit] = np.log(self.starts[self._as_logit] / (1 - self.starts[self._as_logit]))
        self._origins = origins
        self.bounds = (np.array([least, most]) - origins) / self._units

    def start(self) -> Floats:
        return np.zeros(len(self.penalties))

    def values(self, vector: Floats) -> Floats:
        """The value of each of the `tunables`."""
        values: Floats = (self._origins + vector * self._units)[:-1]
        values[self._as_logit] = 0.5 + 0.5 * np.tanh(values[self._as_logit] / 2)  # A logistic that cannot overflow.
        return values

    def distances(self, values: Floats) -> Floats:
        """The inverse of `values`, for parameters that are not tuned through their logits."""
        return np.asarray((values - self.starts) / self._units[:-1])

    def parameters(self, vector: Floats) -> Floats:
        """All of the program's, the fixed ones too."""
        parameters = self.program.parameters.copy()
        parameters[self._slots] = self.values(vector)[self._owners]
        return parameters

    def scale(self, vector: Floats, output: str) -> float:
        """Logits over scores."""
        return (self.program.base.outputs[output].calibration or 1.0) * math.exp(vector[-1])

    def logits(self, vector: Floats, outputs: Sequence[str]) -> dict[str, Floats]:
        """The forward pass."""
        self.program.retrace(self.activations, self.parameters(vector))
        return {name: self.scale(vector, name) * self.activations.scores(name) for name in outputs}

    def objective(self, vector: Floats, targets: Mapping[str, Targets]) -> tuple[float, Floats]:
        """The penalised loss, and its gradient."""
        total, gradient, by_scores = 0.5 * float(self.penalties @ vector**2), self.penalties * vector, {}
        for name, logits in self.logits(vector, list(targets)).items():
            loss, probabilities = targets[name].loss(logits)
            residuals = targets[name].residuals(probabilities)
            total += loss
            gradient[-1] -= np.vdot(residuals, logits)
            by_scores[name] = -self.scale(vector, name) * residuals
        by_parameter = self.program.gradient(self.activations, by_scores)[self._slots]
        values = self.values(vector)
        value_by_distance = self._units[:-1] * np.where(self._as_logit, values * (1 - values), 1.0)
        gradient[:-1] += np.bincount(self._owners, by_parameter, len(values)) * value_by_distance
        return total, gradient

    def fit(self, targets: Mapping[str, Targets], vector: Floats, steps: int, held: Flags | None = None) -> Floats:
        """A better parameter vector. The parameters that are `held` stay as they are."""
        from scipy.optimize import Bounds, minimize

        free = (self.bounds[0] < self.bounds[1]) & (True if held is None else ~held)
        vector = vector.copy()
        # A diagonal preconditioner: strongly penalised parameters move in finer steps.
        curvature = max(sum(each.weights.sum() for each in targets.values()) / hp.Backprop.cases_per_penalty, 1)
        stride = 1 / np.sqrt(1 + self.penalties[free] / curvature)

        def objective(scaled: Floats) -> tuple[float, Floats]:
            vector[free] = scaled * stride
            value, gradient = self.objective(vector, targets)
            return value, gradient[free] * stride

        if free.any():
            first, bounds = vector[free] / stride, Bounds(*self.bounds[:, free] / stride)
            options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-5, "maxls": 8}
            found = minimize(objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
            vector[free] = found.x * stride
        return vector

    def write(self, values: Floats) -> RuleBase:
        """The base with these values for the `tunables`."""
        pairs = zip(self.tunables, values.tolist(), strict=True)
        return write_parameters(self.program.base, {at: value for each, value in pairs for at in each.addresses})
