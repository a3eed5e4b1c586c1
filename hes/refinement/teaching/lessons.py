"""What the rules are fitted to: the real cases, blends of them that the network answers, and the base's own tests."""

from dataclasses import dataclass

import numpy as np

from hes.arrays import Ints
from hes.cases.cases import Cases, joined_inputs
from hes.cases.values import cases_of_tests
from hes.engine.answers import Answers
from hes.engine.program import Program
from hes.language.tree import RuleBase
from hes.network.targets import Targets
from hes.refinement.teaching.proof import Rehearsal

ROWS = 1500  # Blends make the real cases up to so many.
TRUTH = 0.2  # In a real case's target, the share of its true outcome. The rest is the network's opinion.
MIXTURE = 0.3  # The share of its inputs that a blend takes from a second case,
STRAY = 0.2  # and from any case at all.
BLEND_WEIGHT = 0.7
TEST_WEIGHT = 5.0


@dataclass(frozen=True, eq=False)
class Lessons:
    output: str
    cases: Cases  # The real ones come first, and those of the tests last.
    real: int
    answers: dict[str, Answers]  # The expert's.
    targets: Targets
    tests: Ints  # For each of the last cases, the position of its test among the base's.


def lessons_from(program: Program, rehearsal: Rehearsal, rng: np.random.Generator) -> Lessons:
    teacher = rehearsal.teacher
    base, output, real = program.base, teacher.output, teacher.cases
    expected = [
        (position, base.outputs[output].values.index(each.value))
        for position, test in enumerate(base.tests)
        for each in test.expectations
        if each.name == output and each.value is not None
    ]
    tests = cases_of_tests(base, [base.tests[position] for position, _ in expected])
    blended = blends(base, real, max(ROWS - len(real), 0), rng)
    cases = joined_inputs([real, blended, tests])
    answers = program.run(cases)
    shares = teacher.chances(cases, answers) ** rehearsal.sharpness()
    shares /= np.maximum(shares.sum(axis=0), 1e-300)
    truth = teacher.targets
    shares[:, : len(real)] = TRUTH * truth.shares + (1 - TRUTH) * shares[:, : len(real)] * truth.weights
    shares[:, len(real) :] *= BLEND_WEIGHT
    wanted = np.arange(len(shares))[:, None] == [value for _, value in expected]
    shares[:, len(cases) - len(tests) :] = TEST_WEIGHT * wanted
    ruled_out = answers[output].ruled_out
    targets = Targets(shares if ruled_out is None else shares * ~ruled_out, ruled_out)
    return Lessons(output, cases, len(real), answers, targets, np.array([at for at, _ in expected], dtype=np.intp))


def blends(base: RuleBase, cases: Cases, count: int, rng: np.random.Generator) -> Cases:
    """Made-up cases near real ones. They show the rules how the network answers where no case happens to lie."""
    is_number = np.array([each.kind == "number" for each in base.inputs.values()], dtype=bool)[:, None]
    values = cases.values if cases.highs is None else np.where(cases.values == cases.highs, cases.values, np.nan)
    first, second = values[:, np.arange(count) % len(cases)], values[:, rng.integers(len(cases), size=count)]
    between = first + (second - first) * rng.random(first.shape) * 2 * MIXTURE
    swapped = np.where(rng.random(first.shape) < MIXTURE, second, first)
    mixed = np.where(is_number & ~np.isnan(between), between, swapped)
    strays = np.take_along_axis(values, rng.integers(len(cases), size=first.shape), axis=1)
    return Cases(cases.inputs, np.where(rng.random(first.shape) < STRAY, strays, mixed))
