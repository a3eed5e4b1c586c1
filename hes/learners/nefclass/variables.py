"""What the cases show of each input and derived number."""

from collections.abc import Iterable, Mapping

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.cases import Cases
from hes.engine.graph import Reading
from hes.engine.program import Program
from hes.language.tree import Derived, Input, RuleBase
from hes.learners.nefclass.judging import classes_of, judged_outputs
from hes.learners.space import FAR

Readings = Mapping[str, Floats]


def readings_of(base: RuleBase, cases: Cases) -> Readings:
    """The values that rules see. NaN stands for one that is unknown or only given in words."""
    bounds = dict(zip(cases.inputs, zip(cases.values, cases.upper_ends, strict=True), strict=True))
    if worked_out := [*base.derived, *(name for name, each in base.inputs.items() if each.only_if)]:
        bounds.update(zip(worked_out, map(tuple, Program(base).bounds(cases, map(Reading, worked_out))), strict=True))
    return {name: np.where(low == high, low.clip(-FAR, FAR), np.nan) for name, (low, high) in bounds.items()}


def extent_of(values: Floats) -> tuple[float, float]:
    """The least and the greatest known value, which are equal if there is none."""
    known = values[~np.isnan(values)]
    return (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)


def correlations(base: RuleBase, cases: Cases, readings: Readings, names: Iterable[str]) -> dict[str, float]:
    """How closely each variable goes with the classes of some output, from 0 to 1."""
    outcomes = [classes_of(output, cases) for output in judged_outputs(base, cases)]
    variables: Mapping[str, Input | Derived] = {**base.inputs, **base.derived}
    return {
        name: max((_correlation(variables[name], readings[name], each) for each in outcomes), default=0.0)
        for name in names
    }


def _correlation(variable: Input | Derived, values: Floats, classes: Ints) -> float:
    known = ~np.isnan(values) & (classes >= 0)
    if not known.any() or np.ptp(values[known]) == 0 or np.ptp(classes[known]) == 0:
        return 0.0
    classes = np.unique(classes[known], return_inverse=True)[1]
    measure = _cramers_v_squared if variable.kind == "category" else _correlation_ratio
    return measure(values[known], classes) * float(known.sum() / len(known))


def _correlation_ratio(values: Floats, classes: Ints) -> float:
    centred = (values - values.mean()) / np.ptp(values)
    return float((np.bincount(classes, centred) ** 2 / np.bincount(classes)).sum() / (centred**2).sum())


def _cramers_v_squared(values: Floats, classes: Ints) -> float:
    """Less what chance alone gives, or a column of case numbers would come first."""
    rows = np.unique(values, return_inverse=True)[1]
    counts = np.zeros((rows.max() + 1, classes.max() + 1))
    np.add.at(counts, (rows, classes), 1)
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    by_chance = (counts.shape[0] - 1) * (counts.shape[1] - 1) / (len(values) - 1)
    return float(max(phi_squared - by_chance, 0) / (min(counts.shape) - 1))
