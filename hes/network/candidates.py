"""The single tests that a network may newly connect, with terms for numbers drawn from the cases."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from hes.arrays import Floats
from hes.cases.cases import Cases
from hes.cases.terms import round_number
from hes.engine.graph import Reading
from hes.engine.program import Program
from hes.language.conditions import Condition, Fact, HasTerm, Not, OneOf
from hes.language.names import tidy_name
from hes.language.printer import print_number
from hes.language.tree import RuleBase, Term, Variable
from hes.network.freedom import Freedom

_MOST_VALUES = 40  # Of a category, the commonest.
_MOST_INPUTS = 120  # Beyond these, the inputs that say least about the outcome on their own are left out.
_PARTS = (10, 24)  # Into which a number's spread is cut: at least the first, and more for many classes.


@dataclass(frozen=True)
class Candidates:
    base: RuleBase  # With the new terms declared.
    plain: list[Condition]  # Values, facts, declared terms, and a slope over each number's whole spread.
    bends: list[Condition]  # Ramps over a part of a number's spread.


def candidates(freedom: Freedom, cases: Cases) -> Candidates:
    base = freedom.base
    columns = dict(zip(base.inputs, cases.values, strict=True))
    if base.derived:
        derived = Program(base).bounds(cases, map(Reading, base.derived))
        columns.update(zip(base.derived, derived[:, 0], strict=True))
    usable = [name for name in columns if any(freedom.may_use(Fact(name), output) for output in freedom.outputs)]
    if len(usable) > _MOST_INPUTS:
        labels = [cases.labels[output] for output in freedom.outputs]
        telling = sorted(usable, key=lambda name: -max(_association(columns[name], each) for each in labels))
        usable = [name for name in usable if name in set(telling[:_MOST_INPUTS])]

    classes = max(len(base.outputs[output].values) for output in freedom.outputs)
    shares = np.linspace(0, 1, int(np.clip(classes // 2 * 2 + 2, *_PARTS)) + 1).clip(0.02, 0.98)
    plain: list[Condition] = []
    bends: list[Condition] = []
    extended: dict[str, Variable] = {}
    for name in usable:
        variable, values = base.variables[name], columns[name][np.isfinite(columns[name])]
        if len(values) < 2 or values.min() == values.max():
            continue
        if variable.kind == "fact":
            plain += [Fact(name), Not(Fact(name))]
        elif variable.kind == "category":
            counts = np.bincount(values.astype(np.intp))[: len(variable.values)]
            common = sorted(np.argsort(-counts, kind="stable")[:_MOST_VALUES])
            plain += [OneOf(name, (variable.values[code],)) for code in common if counts[code]]
        elif ramps := _ramps(variable, values, shares):
            extended[name] = replace(variable, terms=(*variable.terms, *ramps))
            slope, *parts = (HasTerm(name, ramp.name) for ramp in ramps)
            plain += [*(HasTerm(name, term.name) for term in variable.terms), slope, Not(slope)]
            bends += parts
    statements = (extended.get(each.name, each) if isinstance(each, Variable) else each for each in base.statements)
    return Candidates(base.with_statements(statements), plain, bends)  # type: ignore[arg-type]


def _ramps(variable: Variable, values: Floats, shares: Floats) -> list[Term]:
    """First one over the whole spread. The others are 0 at the median, so an unknown value counts as a middling one."""
    quantiles = np.quantile(values, shares)
    if quantiles[0] == quantiles[-1]:
        quantiles[[0, -1]] = values.min(), values.max()
    spread = float(quantiles[-2] - quantiles[1]) or float(quantiles[-1] - quantiles[0])
    if not 1e-300 < spread < 1e300:
        return []
    low, high = variable.range or (-math.inf, math.inf)
    knots = sorted({min(max(round_number(each, spread / 2), low), high) for each in quantiles.tolist()})
    if len(knots) < 2:
        return []
    spans = [*pairwise(knots), *zip(knots, knots[3:], strict=False)] if len(knots) > 2 else []
    taken = [term.name for term in variable.terms]
    ramps = [Term(tidy_name("larger", taken), "rising", (knots[0], knots[-1]))]
    for start, end in spans:
        rises = start + end >= 2 * quantiles[len(quantiles) // 2]
        words = f"{'up' if rises else 'down'} {print_number(start)} to {print_number(end)}".replace("-", "minus ")
        taken.append(tidy_name(words, taken))
        ramps.append(Term(taken[-1], "rising" if rises else "falling", (start, end)))
    return ramps


def _association(values: Floats, labels: Floats) -> float:
    """How far an input's chi-squared with the outcome exceeds chance."""
    known = ~np.isnan(values) & ~np.isnan(labels)
    if not known.any():
        return -math.inf
    levels, bins = np.unique(values[known], return_inverse=True)
    bins = bins * min(len(levels), 6) // len(levels)
    classes = np.unique(labels[known], return_inverse=True)[1]
    counts = np.zeros((bins.max() + 1, classes.max() + 1))
    np.add.at(counts, (bins, classes), 1)
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
    freedoms = max((counts.shape[0] - 1) * (counts.shape[1] - 1), 1)
    return float((((counts - expected) ** 2 / expected).sum() - freedoms) / math.sqrt(freedoms))
