"""What must hold of any numeric output."""

import numpy as np
import pytest

import hes
from hes.cases.reader import read_cases
from hes.engine.program import Program
from hes.language.meaning import fingerprint
from hes.language.parser import parse_rules
from hes.language.printer import print_rules
from hes.language.shapes import STRAIGHT
from hes.language.tree import CHOICES
from tests.systems import some_cases, system

FINE = (np.arange(40_000) + 0.5) / 4_000


def finely_sampled(base, cases):
    """Each case's aggregated shape."""
    inference, _, pooled = base.program.trace(read_cases(cases, base.rules).cases).firings["y"]
    return np.array([inference.shape(strengths, FINE) for strengths in pooled[:, 0].T])


@pytest.mark.parametrize("seed", range(25))
def test_the_centroid_is_that_of_the_finely_sampled_shape(seed):
    base, cases = hes.parse(system(seed, "centroid")), some_cases(seed, 6)
    shapes = finely_sampled(base, cases)
    with np.errstate(invalid="ignore"):
        expected = shapes @ FINE / shapes.sum(axis=1)
    np.testing.assert_allclose(base.run(cases)["y_rules"], expected, atol=0.005)


@pytest.mark.parametrize("seed", range(10))
def test_straight_terms_have_an_exact_centroid(seed):
    lines = system(seed, "centroid", STRAIGHT, hedges=["NOT "]).split("\n")
    base = hes.parse("\n".join(line for line in lines if not line.startswith(("IMPLICATION", "AGGREGATION"))))
    shapes = finely_sampled(base, cases := some_cases(seed, 6))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(base.run(cases)["y_rules"], shapes @ FINE / shapes.sum(axis=1), atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_the_bisector_halves_the_area(seed):
    base, cases = hes.parse(system(seed, "bisector")), some_cases(seed, 6)
    for shape, value in zip(finely_sampled(base, cases), base.run(cases)["y_rules"], strict=True):
        assert shape[value > FINE].sum() == pytest.approx(shape.sum() / 2, rel=2e-3)


@pytest.mark.parametrize("method", ["smallest_of_maxima", "largest_of_maxima"])
@pytest.mark.parametrize("seed", range(10))
def test_an_extreme_maximum_is_a_maximum_with_none_beyond_it(method, seed):
    base, cases = hes.parse(system(seed, method)), some_cases(seed, 4)
    inference, _, pooled = base.program.trace(read_cases(cases, base.rules).cases).firings["y"]
    for strengths, value in zip(pooled[:, 0].T, base.run(cases)["y_rules"], strict=True):
        if (shape := inference.shape(strengths, FINE)).any():
            top = inference.shape(strengths, value + np.linspace(-0.01, 0.01, 201)).max()
            beyond = value - 0.01 > FINE if method.startswith("smallest") else value + 0.01 < FINE
            assert top >= shape.max() * (1 - 1e-3)
            assert (shape[beyond] < max(top, shape.max())).all()


@pytest.mark.parametrize("method", CHOICES["METHOD"])
@pytest.mark.parametrize("seed", range(8))
def test_no_value_of_an_unknown_input_leaves_the_interval(method, seed):
    base = hes.parse(system(seed, method, smooth=False))
    for known in some_cases(seed, 2)["a"]:
        result = base.run({"a": [known] * 42, "b": [None, *np.linspace(0, 10, 41)]})
        values = result["y_rules"][1:][~np.isnan(result["y_rules"][1:])]
        assert ((values >= result["y_low"][0] - 1e-9) & (values <= result["y_high"][0] + 1e-9)).all()
        assert np.isnan(result["y_rules"][0]) == (result["y_verdict"][0] != "concluded")


@pytest.mark.parametrize("seed", range(20))
def test_a_case_gets_the_same_estimate_alone_and_beside_unknown_ones(seed):
    base, cases = hes.parse(system(seed)), some_cases(seed, 3)
    together = base.run({"a": [*cases["a"], None], "b": [*cases["b"], 1.0]})["y_rules"]
    alone = [base.run([{"a": a, "b": b}])["y_rules"][0] for a, b in zip(*cases.values(), strict=True)]
    np.testing.assert_allclose(together[:3], alone, atol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_printed_rules_read_back_the_same(seed):
    tree = parse_rules(system(seed, smooth=False))
    again = parse_rules(print_rules(tree))
    assert again == tree
    assert fingerprint(again) == fingerprint(tree)


@pytest.mark.parametrize("method", ["centroid", "weighted_average", "weighted_sum"])
@pytest.mark.parametrize("seed", range(6))
def test_the_gradient_of_an_estimate_matches_differences(method, seed):
    # Weights of 1 and shared points sit on corners, where there is no one slope.
    tree = parse_rules(system(seed, method, ["gaussian", "bell", "sigmoid", "two_gaussians", "notch", "triangle"]))
    rng = np.random.default_rng(seed)
    program = Program(tree, tuned_terms={(name, term.name) for name in "ab" for term in tree.inputs[name].terms})
    start = program.parameters * rng.uniform(0.9, 0.99, len(program.parameters))
    activations = program.trace(read_cases(some_cases(seed), tree).cases)

    def total(parameters):
        program.retrace(activations, parameters)
        return np.nansum(activations.scores("y"))

    step = 1e-6 * rng.normal(size=len(start))
    expected = (total(start + step) - total(start - step)) / 2
    total(start)
    assert program.gradient(activations, {"y": np.ones((1, 12))}) @ step == pytest.approx(expected, rel=5e-3, abs=1e-9)
