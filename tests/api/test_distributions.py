import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hes.api.workbench.distributions import count_by_class
from hes.engine.cases import Cases
from hes.language.tree import Input, Output

OUTPUT = Output("y", values=("a", "b"))


def count(values, labels, variable=None, **options):
    values = np.array(values, dtype=float)
    cases = Cases(("x",), values[None], labels={"y": np.array(labels, dtype=float)})
    return count_by_class(variable or Input("x"), values, cases, OUTPUT, **options)


def test_whole_numbers_stand_in_the_middle_of_their_bins():
    found = count([0, 1, 1, 3, np.nan], [0, 0, 1, np.nan, 1])
    assert found.edges == (-0.5, 0.5, 1.5, 2.5, 3.5)
    assert found.classes == ("a", "b", None)
    assert found.counts.tolist() == [[1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    assert (found.unknown, found.outside) == (1, 0)


def test_a_far_outlier_does_not_squeeze_the_rest():
    found = count([*range(200), 1e6], [0] * 201)
    assert found.edges[-1] < 250 and found.outside == 1


def test_a_category_has_a_bin_for_other_values():
    found = count([0, 2, 1], [0, 0, 1], Input("x", "category", ("p", "q"), allows_others=True))
    assert found.counts.tolist() == [[1, 0, 1], [0, 1, 0]]


@given(st.lists(st.floats(), max_size=30))
def test_every_case_is_counted_once(values):
    found = count(values, [0] * len(values))
    assert found.counts.sum() + found.unknown + found.outside == len(values)
    assert 2 <= len(found.edges) <= 33 and np.all(np.diff(found.edges) > 0)
