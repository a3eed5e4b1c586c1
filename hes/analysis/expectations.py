"""Running a base's own `TEST`s."""

from typing import NamedTuple

import numpy as np

from hes.cases.values import cases_of_tests
from hes.engine.answers import NO_CLASS, TOLERANCE, Answers, Verdict
from hes.engine.estimates import Estimates
from hes.engine.program import Program
from hes.language.tree import Expectation, Test

_ROUNDING = 1e-6  # An estimate may miss an expected amount by this share of it,
_LEAST_SIZE = 1e-3  # or of this, if the amount is smaller.


class Outcome(NamedTuple):
    test: Test
    position: int  # Of the test among the base's tests, and so of its case in `answers`.
    expectation: Expectation
    answers: Answers
    holds: bool


def outcomes(program: Program) -> list[Outcome]:
    """How each expectation of each test fares, by the rules alone."""
    tests = program.base.tests
    if not tests:
        return []
    answers = program.run(cases_of_tests(program.base, tests))
    return [
        Outcome(test, position, each, answers[each.name], _holds(each, answers[each.name], position))
        for position, test in enumerate(tests)
        for each in test.expectations
    ]


def passing(program: Program) -> set[tuple[int, Expectation]]:
    """The expectations that hold, each with the position of its test."""
    return {(each.position, each.expectation) for each in outcomes(program) if each.holds}


def _holds(expectation: Expectation, answers: Answers, case: int) -> bool:
    if expectation.verdict and Verdict(answers.verdict[case]).word != expectation.verdict:
        return False
    if isinstance(answers, Estimates) and expectation.amount is not None:
        rounding = _ROUNDING * max(abs(expectation.amount), _LEAST_SIZE)
        return bool(abs(answers.value[case] - expectation.amount) <= (expectation.within or 0.0) + rounding)
    return expectation.value is None or clear_answer(answers, case) == expectation.value


def leaders(answers: Answers, case: int) -> list[str]:
    """The classes that share the highest score. None do where decisive rules conflict."""
    answer, scores = answers.answer[case], answers.scores[:, case]
    if answer == NO_CLASS:
        return []
    leading = scores >= scores[answer] - TOLERANCE
    if answers.ruled_out is not None:
        leading &= ~answers.ruled_out[:, case]
    return [answers.output.values[position] for position in np.flatnonzero(leading)]


def clear_answer(answers: Answers, case: int) -> str | None:
    """The rules' answer, unless another class has an equal score."""
    found = leaders(answers, case)
    return found[0] if len(found) == 1 else None
