"""What tuning must not lose: an estimate wherever there was one, and every test that held."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from hes.arrays import Flags, Floats
from hes.cases.values import cases_of_tests
from hes.checks.tests import outcomes
from hes.engine.answers import Verdict
from hes.engine.cases import Cases
from hes.engine.graph import Aggregation
from hes.engine.program import Program
from hes.engine.step import Point
from hes.language.tree import RuleBase
from hes.refinement.numeric.dials import Dial, Dials, Stage, Vote, written
from hes.refinement.numeric.probes import made_up, marks_on


def given_in_tests(base: RuleBase, positions: Iterable[int]) -> Cases:
    return cases_of_tests(base, (base.tests[position] for position in positions))


def silent(program: Program, names: Sequence[str], cases: Cases) -> Flags:
    """Where no rule can fire, shaped (output, case)."""
    return np.asarray(program.bounds(cases, map(Aggregation, names))[:, 1] == 0)


def newly_undecided(old: Program, new: Program, cases: Cases) -> Flags:
    """Where some numeric output was concluded and is now undecided."""
    before, after = old.run(cases), new.run(cases)
    numbers = (name for name, output in old.base.outputs.items() if output.kind == "number")
    return np.asarray(
        np.any([before[name].proved & (after[name].verdict == Verdict.UNDECIDED.value) for name in numbers], axis=0)
    )


def without_growing_gaps(dials: Dials, program: Program, names: Sequence[str], cases: Cases) -> Dials:
    """Points keep their order, so no gap appears. A point at the edge of one that is there may only narrow it."""
    probed = made_up(program, cases)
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
        marks = marks_on(program, point.variable)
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
    cases = given_in_tests(program.base, tests)

    def working(rules: Program) -> Floats:
        activations = rules.trace(cases)
        return np.concatenate(
            [np.append(activations.firings[name].strengths, activations.scores(name)) for name in names]
        )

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
