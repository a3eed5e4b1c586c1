"""Formulas on typed decimals come out as they do on paper."""

import random
from decimal import Decimal

import pytest

import hes

RULES = """
INPUT a: number
INPUT b: number
INPUT c: number
INPUT paper: number
DERIVED gap: number = {formula} - paper
  owing = rising(0, 0)
  clear = falling(0, 0)
OUTPUT compared: under, equal, over
OUTPUT stepped: under, equal, over
RULE r1: IF gap < 0 THEN compared IS under
RULE r2: IF gap = 0 THEN compared IS equal
RULE r3: IF gap > 0 THEN compared IS over
RULE s1: IF gap IS NOT owing THEN stepped IS under
RULE s2: IF gap IS owing AND gap IS clear THEN stepped IS equal
RULE s3: IF gap IS NOT clear THEN stepped IS over
"""
FORMULAS = {
    "a + b + c": lambda a, b, c: a + b + c,
    "a - b - c": lambda a, b, c: a - b - c,
    "(a - b) * c": lambda a, b, c: (a - b) * c,
    "a * 1.19 - b * 0.07 + c": lambda a, b, c: a * Decimal("1.19") - b * Decimal("0.07") + c,
    "a / 8 + b / 100": lambda a, b, c: a / 8 + b / 100,
    "a / c * c": lambda a, b, c: a,
    "a / 3 + a / 3 + a / 3": lambda a, b, c: a,
    "c ^ 2 + sqrt(c * c)": lambda a, b, c: c * c + c,
}


@pytest.mark.parametrize("digits", [2, 5, 8])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_result_equals_the_one_on_paper_and_no_other(formula, digits):
    rng, rows, expected = random.Random(digits), [], []
    for _ in range(2000):
        a, b, c = (Decimal(rng.randrange(1, 10**size)) / 100 for size in (digits, digits, 3))
        off = rng.choice([-1, 0, 1])
        paper = FORMULAS[formula](a, b, c) - off * Decimal("0.0001")
        rows.append({"a": str(a), "b": str(b), "c": str(c), "paper": f"{paper:.8f}"})
        expected.append(["under", "equal", "over"][off + 1])
    answers = hes.parse(RULES.format(formula=formula)).run(rows)
    assert list(answers["compared_conclusion"]) == list(answers["stepped_conclusion"]) == expected


def test_a_cent_counts_among_billions():
    base = hes.parse(RULES.format(formula="a - b"))
    case = {"a": ["987654321012.34"] * 2, "b": ["987654321012.33"] * 2, "c": [0, 0], "paper": ["0.01", "0"]}
    assert list(base.run(case)["compared_conclusion"]) == ["equal", "over"]
