"""Running a base's own `TEST`s."""

from typing import NamedTuple

import numpy as np

from hes.cases.values import cases_from_values
from hes.engine.answers import NO_CLASS, TOLERANCE, Answers, Verdict
from hes.engine.program import Program
from hes.language.tree import Expectation, Test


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
    answers = program.run(cases_from_values(program.base, [dict(test.given) for test in tests]))
    return [
        Outcome(test, position, each, answers[each.name], _holds(each, answers[each.name], position))
        for position, test in enumerate(tests)
        for each in test.expectations
    ]


def _holds(expectation: Expectation, answers: Answers, case: int) -> bool:
    if expectation.verdict and Verdict(answers.verdict[case]).word != expectation.verdict:
        return False
    if expectation.value is None:
        return True
    answer, scores = answers.answer[case], answers.scores[:, case]
    if answer == NO_CLASS or answers.output.values[answer] != expectation.value:
        return False
    contenders = scores if answers.ruled_out is None else scores[~answers.ruled_out[:, case]]
    return bool(np.count_nonzero(contenders >= scores[answer] - TOLERANCE) == 1)
