"""The single tests that a network may newly connect, with terms for numbers drawn from the cases."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Floats
from hes.cases.numerals import round_number
from hes.engine.cases import Cases
from hes.engine.graph import Computed
from hes.engine.program import Program
from hes.fitting.editable import EditableParts
from hes.language.conditions import Condition, Fact, HasTerm, Not, OneOf
from hes.language.lexer import tidy_name
from hes.language.printer import print_number
from hes.language.tree import RuleBase, Statement, Term, Variable


@dataclass(frozen=True)
class CandidateTests:
    base: RuleBase  # With the new terms declared.
    plain: list[Condition]  # Values, facts, declared terms, and a slope over each number's whole spread.
    bends: list[Condition]  # Ramps over a part of a number's spread.


def find_candidates(editable: EditableParts, cases: Cases) -> CandidateTests:
    base = editable.base
    shares = _cut_shares(max(len(base.outputs[output].values) for output in editable.outputs))
    plain: list[Condition] = []
    bends: list[Condition] = []
    new_terms: dict[str, list[Term]] = {}
    for name, column in _usable_columns(editable, cases).items():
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

    return CandidateTests(base.with_statements(map(extended, base.statements)), plain, bends)


def _usable_columns(editable: EditableParts, cases: Cases) -> dict[str, Floats]:
    """The values of the inputs and derived numbers that may get a new say."""
    base = editable.base
    columns = dict(zip(base.inputs, cases.values, strict=True))
    if base.derived:
        derived = Program(base).bounds(cases, map(Computed, base.derived))
        columns.update(zip(base.derived, derived[:, 0], strict=True))
    usable = [name for name in columns if any(editable.may_use(Fact(name), output) for output in editable.outputs)]
    if len(usable) > hp.NewTests.most_inputs:
        labels = [cases.labels[output] for output in editable.outputs]
        usable.sort(key=lambda name: -max(_association(columns[name], each) for each in labels))
    kept = set(usable[: hp.NewTests.most_inputs])
    return {name: column for name, column in columns.items() if name in kept}


def _cut_shares(classes: int) -> Floats:
    """The quantiles at which a number is cut. The parts are even in number, so that one cut is the median."""
    parts = int(np.clip(classes // 2 * 2 + 2, *hp.NewTests.parts))
    return np.linspace(0, 1, parts + 1).clip(hp.NewTests.outliers, 1 - hp.NewTests.outliers)


def _common_values(variable: Variable, codes: Floats) -> list[Condition]:
    counts = np.bincount(codes.astype(np.intp))[: len(variable.values)]
    common = sorted(np.argsort(-counts, kind="stable")[: hp.NewTests.most_values])
    return [OneOf(variable.name, (variable.values[code],)) for code in common if counts[code]]


def _ramps(variable: Variable, values: Floats, shares: Floats) -> list[Term]:
    """First one over the whole spread. The others are 0 at the median, so an unknown value counts as a middling one."""
    quantiles = np.quantile(values, shares)
    if quantiles[0] == quantiles[-1]:
        quantiles[[0, -1]] = values.min(), values.max()
    breakpoints = _round_breakpoints(variable, quantiles)
    if len(breakpoints) < 2:
        return []
    spans = (
        [*pairwise(breakpoints), *zip(breakpoints, breakpoints[hp.NewTests.long_ramp :], strict=False)]
        if len(breakpoints) > 2
        else []
    )
    taken = [term.name for term in variable.terms]
    ramps = [Term(tidy_name("larger", taken), "rising", (breakpoints[0], breakpoints[-1]))]
    for start, end in spans:
        rises = start + end >= 2 * quantiles[len(quantiles) // 2]
        words = f"{'up' if rises else 'down'} {print_number(start)} to {print_number(end)}".replace("-", "minus ")
        taken.append(tidy_name(words, taken))
        ramps.append(Term(taken[-1], "rising" if rises else "falling", (start, end)))
    return ramps


def _round_breakpoints(variable: Variable, quantiles: Floats) -> list[float]:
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
    bins = bins * min(len(levels), hp.NewTests.most_bins) // len(levels)
    classes = np.unique(labels[known], return_inverse=True)[1]
    counts = np.zeros((bins.max() + 1, classes.max() + 1))
    np.add.at(counts, (bins, classes), 1)
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
    freedoms = max((counts.shape[0] - 1) * (counts.shape[1] - 1), 1)
    return float((((counts - expected) ** 2 / expected).sum() - freedoms) / math.sqrt(freedoms))
