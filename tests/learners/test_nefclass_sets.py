from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hes.cases.reader import read_cases
from hes.engine.shapes import membership
from hes.language.parser import parse_rules
from hes.language.tree import Input
from hes.learners.nefclass.sets import Partition, make_even_terms
from hes.learners.nefclass.settings import SetTraining
from hes.learners.nefclass.training import train_sets

MOVES = st.lists(st.tuples(st.integers(0, 4), st.floats(-60, 60), st.floats(-60, 60)), max_size=30)


def one_step(condition, x=6):
    """The set after one case of class a at `x`. The other two cases only fix the range."""
    base = parse_rules(
        "LOGIC minmax INPUT x: number mid = triangle(0, 4, 8) INPUT f: yes/no CONCEPT c OUTPUT y: a, b "
        f"RULE r: IF {condition} AND f THEN c RULE s: IF c THEN y IS a RULE t: IF NOT f THEN y IS b"
    )
    table = {"x": [x, -10, 20], "f": [1, 0, 0], "y": ["a", "b", "b"]}
    cases = read_cases(table, base, labels=True).cases
    return train_sets(base, cases, SetTraining(epochs=1, batch_size=1, learning_rate=1)).inputs["x"].terms[0].points


def test_one_step_follows_the_formula():
    # e = (0.5 * 0.5 + 0.01) * (1 - 0.5) and d = e * 8 = 1.04: the peak moves by d, and the near foot by 2d.
    assert one_step("x IS mid") == (0, 5.0, 10.1)
    assert one_step("x IS mid", x=2) == (-2.1, 3.0, 8)


def test_under_not_a_set_moves_away():
    assert one_step("x IS NOT mid") == (0, 3.0, 5.9)


def test_no_set_is_trained_on_an_unknown_value():
    assert one_step("(x IS mid OR x IS UNKNOWN)", x=None) == (0, 4, 8)


def moved(moves, *constraints):
    partition = Partition(Input("x", terms=make_even_terms(0, 100, 5)), (0, 100), (), constraints)
    for move in moves:
        partition.move(*move)
    return partition.written()


@given(MOVES)
def test_unconstrained_sets_stay_sets_with_peaks_in_range(moves):
    for term in moved(moves):
        assert all(left < right for left, right in pairwise(term.points))
        assert 0 <= term.points[term.shape != "falling"] <= 100


@pytest.mark.parametrize("more", [(), ("symmetric",)])
@given(moves=MOVES)
def test_sets_keep_order_and_overlap(moves, more):
    terms = moved(moves, "keep_order", "must_overlap", *more)
    for left, right in pairwise(terms):
        assert right.points[0] < left.points[-1]
    for left, right in pairwise(terms[1:-1]):
        assert all(np.less_equal(left.points, right.points))
    if more:
        assert all(b - a == pytest.approx(c - b) for a, b, c in (term.points for term in terms[1:-1]))


@given(MOVES)
def test_degrees_sum_to_one(moves):
    x = np.linspace(-20, 120, 281)
    assert sum(membership(term, x) for term in moved(moves, "sum_to_one")) == pytest.approx(1)
