"""What the rules are fitted to: the real cases, blends of them that the network answers, and the base's own tests."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from hes.arrays import Floats, Ints
from hes.cases.values import cases_of_tests
from hes.engine.answers import Answers
from hes.engine.cases import Cases, joined_inputs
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
_STRESS = 8  # The factor on that, each time that the new rules break the test.


@dataclass(frozen=True, eq=False)
class Lessons:
    output: str
    cases: Cases  # The real ones come first, and those of the tests last.
    real: int
    answers: dict[str, Answers]  # The expert's.
    targets: Targets
    tests: Ints  # For each of the last cases, the position of its test among the base's.

    def stressing(self, tests: Collection[int]) -> "Lessons":
        """With more weight on the cases of these tests."""
        factors = np.ones(len(self.cases))
        factors[len(factors) - len(self.tests) :][np.isin(self.tests, list(tests))] = _STRESS
        return replace(self, targets=self.targets.scaled(factors))


def lessons_from(program: Program, rehearsal: Rehearsal, rng: np.random.Generator) -> Lessons:
    teacher = rehearsal.teacher
    base, output, real = program.base, teacher.output, teacher.cases
    positions, expected = _expected_classes(base, output)
    tests = cases_of_tests(base, [base.tests[position] for position in positions])
    cases = joined_inputs([real, blends(base, real, max(ROWS - len(real), 0), rng), tests])
    answers = program.run(cases)
    shares = _opinions(rehearsal, cases, answers)
    truth = teacher.targets
    shares[:, : len(real)] = TRUTH * truth.shares + (1 - TRUTH) * shares[:, : len(real)] * truth.weights
    shares[:, len(real) :] *= BLEND_WEIGHT
    shares[:, len(cases) - len(tests) :] = TEST_WEIGHT * (np.arange(len(shares))[:, None] == expected)
    ruled_out = answers[output].ruled_out
    targets = Targets(shares if ruled_out is None else shares * ~ruled_out, ruled_out)
    return Lessons(output, cases, len(real), answers, targets, np.array(positions, dtype=np.intp))


def _expected_classes(base: RuleBase, output: str) -> tuple[list[int], list[int]]:
    """The positions of the tests that expect a class of this output, and those classes."""
    found = [
        (position, base.outputs[output].values.index(each.value))
        for position, test in enumerate(base.tests)
        for each in test.expectations
        if each.name == output and each.value is not None
    ]
    return [position for position, _ in found], [value for _, value in found]


def _opinions(rehearsal: Rehearsal, cases: Cases, answers: dict[str, Answers]) -> Floats:
    """The network's probabilities, sharpened. All are 0 where decisive rules conflict."""
    shares: Floats = rehearsal.teacher.chances(cases, answers) ** rehearsal.sharpness()
    shares /= np.maximum(shares.sum(axis=0), np.finfo(float).tiny)
    return shares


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
