"""Mamdani's estimates are right at the scale of the terms, whatever the range, and no term counts for nothing."""

import numpy as np
import pytest

import hes
from tests.engine.mamdani_reference import SHAPES, Wide

OPERATORS = [
    ("min", "max"),
    ("min", "sum"),
    ("product", "sum"),
    ("product", "max"),
    ("min", "probabilistic"),
    ("einstein", "probabilistic"),
    ("hamacher", "bounded"),
    ("min", "max"),
]
EVERY_SHAPE = range(2 * len(SHAPES))
ROUNDING = 1e-4  # Of the columns.


def wide(seed, method):
    return Wide(seed, method, *OPERATORS[seed % len(OPERATORS)])


def run(text, cases):
    return hes.parse(text).run({f"f{at}": column for at, column in enumerate(zip(*cases, strict=True))})


def estimates(system, cases):
    return zip(cases, run(system.text, cases)["y_rules"], strict=True)


@pytest.mark.parametrize("seed", range(4 * len(SHAPES)))
def test_the_centroid_is_within_a_five_hundredth_of_the_shapes_spread(seed):
    system = wide(seed, "centroid")
    for strengths, found in estimates(system, system.cases(4)):
        centre, spread = system.centroid(strengths)
        assert found == pytest.approx(centre, abs=spread / 500 + ROUNDING)


@pytest.mark.parametrize("operators", [("bounded", "max"), ("nilpotent", "nilpotent")])
@pytest.mark.parametrize("seed", range(len(SHAPES)))
def test_the_centroid_under_operators_that_keep_only_the_top(seed, operators):
    system = Wide(seed, "centroid", *operators)
    for strengths, found in estimates(system, [[1, 0, 0], [0.25, 0, 0], [0.02, 0, 0], [0.6, 0.3, 0.7]]):
        if system.shape(strengths).any():
            centre, spread = system.centroid(strengths)
            assert found == pytest.approx(centre, abs=spread / 100 + ROUNDING)


@pytest.mark.parametrize("seed", EVERY_SHAPE)
def test_the_bisector_halves_the_area(seed):
    system = wide(seed, "bisector")
    for strengths, found in estimates(system, system.cases(4)):
        assert system.share_below(strengths, found - ROUNDING) < 0.501
        assert system.share_below(strengths, found + ROUNDING) > 0.499


@pytest.mark.parametrize("seed", EVERY_SHAPE)
def test_the_maxima_are_where_the_shape_is_highest(seed):
    system = Wide(seed, "mean_of_maxima", ["min", "product"][seed % 2])
    cases = system.cases(4)
    found = [
        run(system.text.replace("mean_of", each), cases)["y_rules"] for each in ("smallest_of", "mean_of", "largest_of")
    ]
    for strengths, values in zip(cases, np.transpose(found), strict=True):
        shape = system.shape(strengths)
        top = shape >= shape.max() * (1 - 1e-12)
        x = system.x[top]
        expected = [x[0], np.average(x, weights=system.widths[top]), x[-1]]
        assert values == pytest.approx(expected, abs=0.02 + np.ptp(x) / 500)


@pytest.mark.parametrize("method", ["centroid", "bisector", "mean_of_maxima", "smallest_of_maxima"])
@pytest.mark.parametrize("seed", range(len(SHAPES)))
def test_the_interval_holds_every_estimate(seed, method):
    result = run(wide(seed, method).text, [[0.4, each, 0.05] for each in (None, 0, 1e-9, 1e-3, 0.05, 0.4, 0.7, 1)])
    assert result["y_low"][0] <= result["y_rules"][1:].min() <= result["y_rules"][1:].max() <= result["y_high"][0]


TWO = """INPUT f0: yes/no INPUT f1: yes/no
OUTPUT y: number {} p = {} q = {}
RULE r0: IF f0 THEN y IS p RULE r1: IF f1 THEN y IS q"""
NARROW = TWO.format("0 .. 100000 {}", "gaussian(200, 20)", "gaussian(500, 20)")


def shares(text, *strengths):
    [why] = hes.parse(text).explain({"f0": strengths[0], "f1": strengths[1]}).outputs.values()
    return {each.rule: each.share for each in why.reasons}


@pytest.mark.parametrize("method", ["centroid", "bisector", "mean_of_maxima"])
def test_narrow_terms_in_a_wide_range(method):
    found = run(NARROW.format(f"METHOD {method}"), [[1, 0], [0.1, 0], [0, 1e-6], [1, 1], [0.3, 0.3]])
    assert found["y_rules"] == pytest.approx([200, 200, 500, 350, 350], abs=1 if method == "bisector" else 0.05)


def test_an_interval_is_as_narrow_as_the_terms():
    found = run(NARROW.format("IMPLICATION product"), [[1, None]])
    assert (found["y_low"][0], found["y_high"][0]) == pytest.approx((200, 350), abs=4)


def test_shares_of_narrow_terms():
    assert shares(NARROW.format("IMPLICATION product"), 0.9, 0.3) == pytest.approx({"r0": 0.75, "r1": 0.25}, abs=1e-4)
    assert shares(NARROW.format("METHOD mean_of_maxima"), 0.3, 0.3) == pytest.approx({"r0": 0.5, "r1": 0.5}, abs=1e-3)
    assert shares(NARROW.format("METHOD largest_of_maxima"), 0.3, 0.3) == {"r0": 0, "r1": 1}


def test_plateaus_weigh_their_lengths_in_a_wide_range():
    text = TWO.format("0 .. 1e7 METHOD mean_of_maxima", "trapezoid(0, 1, 2, 3)", "trapezoid(9, 10, 13, 14)")
    assert run(text, [[1, 1]])["y_rules"][0] == pytest.approx((1.5 + 3 * 11.5) / 4)


def test_tuning_finds_narrow_terms_in_a_wide_range():
    rng = np.random.default_rng(0)
    cases = {"f0": rng.uniform(0.05, 1, 120), "f1": rng.uniform(0.05, 1, 120)}
    truth = NARROW.format("").replace("(200", "(260").replace("(500", "(450")
    result = hes.refine(hes.parse(NARROW.format("")), cases | {"y": hes.parse(truth).run(cases)["y_rules"]})
    assert [term.points[0] for term in result.base.rules.outputs["y"].terms] == pytest.approx([260, 450], abs=5)


@pytest.mark.parametrize(
    "point", ["triangle(8, 8, 8)", "trapezoid(8, 8, 8, 8)", "smooth_trapezoid(8, 8, 8, 8)", "points(8, 0, 8, 1, 8, 0)"]
)
@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("", [8, 2, 5, (2 * 8 + 1.5 * 2) / 3.5]),
        ("IMPLICATION product AGGREGATION probabilistic", [8, 2, 5, 6]),
        ("METHOD bisector", [8, 2, None, 8]),
        ("METHOD mean_of_maxima", [8, 2, 8, 8]),
        ("METHOD smallest_of_maxima", [8, 1, 2, 8]),
    ],
)
def test_a_term_of_no_width_weighs_as_much_as_the_others(point, clauses, expected):
    text = TWO.format(f"0 .. 10 {clauses}", point, "triangle(0, 2, 4)")
    found = run(text, [[0.3, 0], [0, 0.5], [1, 1], [1, 0.5], [None, 0.5]])
    for value, wanted in zip(found["y_rules"], expected, strict=False):
        assert value == pytest.approx(wanted, abs=1e-3) if wanted else 4 <= value <= 8
    assert found["y_low"][4] <= found["y_rules"][1] < found["y_rules"][3] <= found["y_high"][4]


def test_terms_that_all_have_no_width_are_averaged():
    text = TWO.format("0 .. 10", "falling(0, 0)", "rising(10, 10)")
    assert run(text, [[0.2, 0.6], [1e-9, 0]])["y_rules"] == pytest.approx([7.5, 0])
    assert shares(text, 0.2, 0.6) == pytest.approx({"r0": 0.25, "r1": 0.75})


@pytest.mark.parametrize("method", ["centroid", "bisector", "mean_of_maxima"])
def test_a_term_outside_the_range_is_not_overlooked(method):
    text = TWO.format(f"0 .. 10 OTHERWISE 1 METHOD {method}", "triangle(20, 30, 40)", "triangle(0, 2, 4)")
    found = run(text, [[1, 0], [0.9, 0.1], [0, 1]])
    assert list(found["y_verdict"]) == ["undecided", "undecided", "concluded"]
    assert found["y_rules"][[0, 2]] == pytest.approx([30, 2])
