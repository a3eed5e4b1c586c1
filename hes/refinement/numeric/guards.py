"""What tuning must not lose: an estimate wherever there was one, and every test that held."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from hes.analysis.expectations import outcomes
from hes.arrays import Flags, Floats
from hes.cases.cases import Cases
from hes.cases.values import cases_from_values
from hes.engine.answers import Verdict
from hes.engine.graph import Tally
from hes.engine.program import Program
from hes.engine.step import Point
from hes.language.meaning import needed_by
from hes.language.tree import Input, RuleBase
from hes.refinement.numeric.dials import Dial, Dials, Stage, Vote, written
from hes.refinement.numeric.leeway import LARGEST, places, thresholds

_MOST_PROBES = 3000
_FEW_INPUTS = 3


def joined(parts: Sequence[Cases]) -> Cases:
    """Their inputs alone."""
    in_words = any(each.highs is not None for each in parts)
    highs = np.hstack([each.values if each.highs is None else each.highs for each in parts]) if in_words else None
    return Cases(parts[0].inputs, np.hstack([each.values for each in parts]), highs)


def cases_of_tests(base: RuleBase, positions: Iterable[int]) -> Cases:
    return cases_from_values(base, [dict(base.tests[position].given) for position in positions])


def probes(program: Program, cases: Cases, others: Sequence[RuleBase] = ()) -> Cases:
    """Made-up cases at every point of the terms and between each two, in all combinations or a sample of them."""
    base = program.base
    used = _used(base)
    levels = [
        _levels(program, each, cases, others)[: None if name in used else 1] for name, each in base.inputs.items()
    ]
    if math.prod(map(len, levels)) <= _MOST_PROBES:
        return Cases(cases.inputs, np.array(list(product(*levels))).T)
    rng = np.random.default_rng(0)
    return Cases(cases.inputs, np.array([rng.choice(each, _MOST_PROBES) for each in levels]))


def likely(base: RuleBase, probed: Cases, cases: Cases) -> Cases:
    """Where an estimate must stay in range. Of many inputs, most combinations never occur, so only real cases count."""
    return joined([probed, cases]) if len(_used(base)) <= _FEW_INPUTS else joined([cases])


def _used(base: RuleBase) -> set[str]:
    numbers = [name for name, output in base.outputs.items() if output.kind == "number"]
    return needed_by(base, numbers) & base.inputs.keys()


def _levels(program: Program, variable: Input, cases: Cases, others: Sequence[RuleBase]) -> Floats:
    if variable.kind != "number":
        return np.arange(len(variable.values) + variable.allows_others or 2, dtype=float)
    marks = _marks(program, variable.name, others)
    seen = cases.column(variable.name)
    seen = seen[np.abs(seen) < LARGEST]
    if len(seen) and len(marks) < 3:  # It has next to no terms, so it serves a formula.
        marks = np.union1d(marks, np.quantile(seen, np.linspace(0, 1, 7)))
    elif len(seen):
        marks = np.union1d(marks, [min(seen.min(), marks[0]), max(seen.max(), marks[-1])])
    marks = marks if len(marks) else np.zeros(1)
    return np.unique(np.append(marks, (marks[1:] + marks[:-1]) / 2).clip(*variable.possible))


def _marks(program: Program, name: str, others: Sequence[RuleBase] = ()) -> Floats:
    terms = [term for base in (program.base, *others) for term in base.variables[name].terms]
    return np.unique([*places(terms), *thresholds(program, name), *(program.base.variables[name].extent or ())])


def silent(program: Program, names: Sequence[str], cases: Cases) -> Flags:
    """Where no rule can fire, shaped (output, case)."""
    return np.asarray(program.bounds(cases, map(Tally, names))[:, 1] == 0)


def newly_undecided(old: Program, new: Program, cases: Cases) -> Flags:
    """Where some numeric output was concluded and is now undecided."""
    before, after = old.run(cases), new.run(cases)
    numbers = (name for name, output in old.base.outputs.items() if output.kind == "number")
    return np.asarray(
        np.any([before[name].proved & (after[name].verdict == Verdict.UNDECIDED.value) for name in numbers], axis=0)
    )


def without_growing_gaps(dials: Dials, program: Program, names: Sequence[str], cases: Cases) -> Dials:
    """Points keep their order, so no gap appears. A point at the edge of one that is there may only narrow it."""
    probed = probes(program, cases)
    gaps = silent(program, names, probed)
    if not gaps.any():
        return dials

    def widens(dial: Dial, value: float) -> bool:
        moved = written(program.base, dict.fromkeys(dial.addresses, value), {})
        return bool((silent(Program(moved), names, probed) & ~gaps).any())

    def limited(dial: Dial) -> Dial:
        point = dial.addresses[0]
        if dial.stage is not Stage.INPUT or not isinstance(point, Point):
            return dial
        marks = _marks(program, point.variable)
        below, above = marks[marks < dial.start], marks[marks > dial.start]
        if dial.start in marks and len(below) and widens(dial, (below[-1] + dial.start) / 2):
            dial = replace(dial, least=dial.start)
        if dial.start in marks and len(above) and widens(dial, (dial.start + above[0]) / 2):
            dial = replace(dial, most=dial.start)
        return dial

    return replace(dials, each=tuple(map(limited, dials.each)))


def leaving_alone(dials: Dials, program: Program, names: Sequence[str], tests: Collection[int]) -> Dials:
    """Less every dial and conclusion that has a say in these tests."""
    if not tests:
        return dials
    cases = cases_of_tests(program.base, tests)

    def working(rules: Program) -> Floats:
        sheet = rules.trace(cases)
        return np.concatenate([np.append(sheet.firings[name].strengths, sheet.scores(name)) for name in names])

    before = working(program)

    def held(dial: Dial) -> Dial:
        for value in (max(dial.start - dial.unit / 100, dial.least), min(dial.start + dial.unit / 100, dial.most)):
            after = working(Program(written(program.base, dict.fromkeys(dial.addresses, value), {})))
            if not np.allclose(before, after, 1e-10, 1e-12, equal_nan=True):
                return dial.held()
        return dial

    firing = {
        Vote.of(link)
        for inference, strengths, _ in program.trace(cases).firings.values()
        for link, each in zip(inference.links, strengths, strict=True)
        if each.any()
    }
    return Dials(tuple(map(held, dials.each)), dials.orders, dials.pointable - firing)


def expected_ends(program: Program, name: str) -> dict[int, tuple[float, float]]:
    """For each test of the estimate that holds, an interval well inside the one that it allows."""
    ends = {}
    for each in outcomes(program):
        wanted = each.expectation
        # A number given as a term moves with that term, so its test is only checked afterwards.
        in_words = any(isinstance(x, str) and program.base.inputs[given].terms for given, x in each.test.given)
        if each.holds and wanted.name == name and wanted.amount is not None and not in_words:
            reach = 0.7 * (wanted.within or 0.0)
            ends[each.position] = wanted.amount - reach, wanted.amount + reach
    return ends
