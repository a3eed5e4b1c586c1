"""What the fuzzer has found."""

import json

import pytest

import hes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("factor", [1e300, -1e300, 1e99])
def test_a_huge_estimate_is_not_rounded_to_infinity(factor):
    base = hes.parse(f"""
        INPUT x: number
        OUTPUT y: number USUALLY 0 .. 1
          scaled = {factor} * x
        RULE always: IF x > 0 THEN y IS scaled
    """)
    assert base.run([{"x": 2}])["y_rules"][0] == pytest.approx(2 * factor)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "output",
    [
        "number USUALLY 0 .. 9 far = -1e308 OTHERWISE 0",
        "number far = -1e308 OTHERWISE 2",
        "number 0 .. 9 far = two_gaussians(1e308, 1, 4, 1e308)",
        "number 0 .. 9 far = two_gaussians(2, 1, 4, 1e308)",
        "number 0 .. 9 far = two_gaussians(-1e308, 1e-300, 1e308, 1)",
    ],
)
def test_huge_terms_are_answered_and_explained_without_overflow(output):
    base = hes.parse(f"""
        INPUT x: number 0 .. 9 mid = triangle(1, 3, 5)
        OUTPUT y: {output}
        RULE r: IF x IS mid THEN y IS far
    """)
    for x in (3, 9):
        explained = json.loads(json.dumps(base.explain({"x": x}).to_dict(), allow_nan=False))
        assert explained["y"]["verdict"] == base.run([{"x": x}])["y_verdict"][0]


@pytest.mark.filterwarnings("error")
def test_a_huge_margin_is_explained():
    base = hes.parse("INPUT x: number 0 .. 9 OUTPUT y: p, q MARGIN 1e308 RULE r: IF x = 1 THEN y IS p")
    assert base.explain({"x": 9})["y"].verdict == "undecided"


@pytest.mark.filterwarnings("error")
def test_a_curve_with_huge_points_is_explained():
    base = hes.parse("INPUT x: number low = sigmoid(1e308, -1e308) OUTPUT y: a, b RULE r: IF x IS low THEN y IS b")
    assert [base.explain(case)["y"].verdict for case in ({"x": 3}, {})] == ["concluded", "unsettled"]
