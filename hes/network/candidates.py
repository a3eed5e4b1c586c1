"""The single tests that a network may newly connect, with terms for numbers drawn from the cases."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from hes.arrays import Floats
from hes.cases.terms import round_number
from hes.engine.cases import Cases
from hes.engine.graph import Computed
from hes.engine.program import Program
from hes.language.conditions import Condition, Fact, HasTerm, Not, OneOf
from hes.language.lexer import tidy_name
from hes.language.printer import print_number
from hes.language.tree import RuleBase, Statement, Term, Variable
from hes.network.editable import Freedom

_OUTLIERS = 0.02  # The share of the cases at each end that the terms need not reach.
_LONG_RAMP = 3  # Parts.
_MOST_BINS = 6  # In which an input's association with the outcome is measured.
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
    shares = _cut_shares(max(len(base.outputs[output].values) for output in freedom.outputs))
    plain: list[Condition] = []
    bends: list[Condition] = []
    new_terms: dict[str, list[Term]] = {}
    for name, column in _usable_columns(freedom, cases).items():
        variable, values = base.variables[name], column[np.isfinite(column)]
        if len(values) < 2 or values.min() == values.max():
            continue
        if variable.kind == "fact":
            plain += [Fact(name), Not(Fact(name))]
        elif variable.kind == "category":
            plain += _common_values(variable, values)
        elif ramps := _ramps(variable, values, shares):
            new_terms[name] = ramps
            slope, *parts = (HasTerm(name, ramp.name) for ramp in ramps)
            plain += [*(HasTerm(name, term.name) for term in variable.terms), slope, Not(slope)]
            bends += parts

    def extended(statement: Statement) -> Statement:
        if isinstance(statement, Variable) and statement.name in new_terms:
            return replace(statement, terms=(*statement.terms, *new_terms[statement.name]))
        return statement

    return Candidates(base.with_statements(map(extended, base.statements)), plain, bends)


def _usable_columns(freedom: Freedom, cases: Cases) -> dict[str, Floats]:
    """The values of the inputs and derived numbers that may get a new say."""
    base = freedom.base
    columns = dict(zip(base.inputs, cases.values, strict=True))
    if base.derived:
        derived = Program(base).bounds(cases, map(Computed, base.derived))
        columns.update(zip(base.derived, derived[:, 0], strict=True))
    usable = [name for name in columns if any(freedom.may_use(Fact(name), output) for output in freedom.outputs)]
    if len(usable) > _MOST_INPUTS:
        labels = [cases.labels[output] for output in freedom.outputs]
        usable.sort(key=lambda name: -max(_association(columns[name], each) for each in labels))
    kept = set(usable[:_MOST_INPUTS])
    return {name: column for name, column in columns.items() if name in kept}


def _cut_shares(classes: int) -> Floats:
    """The quantiles at which a number is cut. The parts are even in number, so that one cut is the median."""
    parts = int(np.clip(classes // 2 * 2 + 2, *_PARTS))
    return np.linspace(0, 1, parts + 1).clip(_OUTLIERS, 1 - _OUTLIERS)


def _common_values(variable: Variable, codes: Floats) -> list[Condition]:
    counts = np.bincount(codes.astype(np.intp))[: len(variable.values)]
    common = sorted(np.argsort(-counts, kind="stable")[:_MOST_VALUES])
    return [OneOf(variable.name, (variable.values[code],)) for code in common if counts[code]]


def _ramps(variable: Variable, values: Floats, shares: Floats) -> list[Term]:
    """First one over the whole spread. The others are 0 at the median, so an unknown value counts as a middling one."""
    quantiles = np.quantile(values, shares)
    if quantiles[0] == quantiles[-1]:
        quantiles[[0, -1]] = values.min(), values.max()
    knots = _round_knots(variable, quantiles)
    if len(knots) < 2:
        return []
    spans = [*pairwise(knots), *zip(knots, knots[_LONG_RAMP:], strict=False)] if len(knots) > 2 else []
    taken = [term.name for term in variable.terms]
    ramps = [Term(tidy_name("larger", taken), "rising", (knots[0], knots[-1]))]
    for start, end in spans:
        rises = start + end >= 2 * quantiles[len(quantiles) // 2]
        words = f"{'up' if rises else 'down'} {print_number(start)} to {print_number(end)}".replace("-", "minus ")
        taken.append(tidy_name(words, taken))
        ramps.append(Term(taken[-1], "rising" if rises else "falling", (start, end)))
    return ramps


def _round_knots(variable: Variable, quantiles: Floats) -> list[float]:
    spread = float(quantiles[-2] - quantiles[1]) or float(quantiles[-1] - quantiles[0])
    if not 1e-300 < spread < 1e300:  # A ramp's slope would overflow or vanish.
        return []
    low, high = variable.range or (-math.inf, math.inf)
    return sorted({min(max(round_number(each, spread / 2), low), high) for each in quantiles.tolist()})


def _association(values: Floats, labels: Floats) -> float:
    """How far an input's chi-squared with the outcome exceeds chance."""
    known = ~np.isnan(values) & ~np.isnan(labels)
    if not known.any():
        return -math.inf
    levels, bins = np.unique(values[known], return_inverse=True)
    bins = bins * min(len(levels), _MOST_BINS) // len(levels)
    classes = np.unique(labels[known], return_inverse=True)[1]
    counts = np.zeros((bins.max() + 1, classes.max() + 1))
    np.add.at(counts, (bins, classes), 1)
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
    freedoms = max((counts.shape[0] - 1) * (counts.shape[1] - 1), 1)
    return float((((counts - expected) ** 2 / expected).sum() - freedoms) / math.sqrt(freedoms))
