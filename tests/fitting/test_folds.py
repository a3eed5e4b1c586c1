from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import hes
from hes.engine.cases import Cases
from hes.fitting.folds import find_copies, folds, split_for_estimate

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=(6, 100)).round(2)
BITS = RANDOM.integers(0, 2, (7, 600))
SPARSE = (RANDOM.random((80, 1000)) < 0.15) & (np.arange(1000) % 2 == 0)  # Half the cases have no sign at all.
GRID = np.tile(np.array(list(product(range(3), repeat=4))).T, 5)


def as_cases(values):
    values = np.asarray(values, dtype=float)
    return Cases(tuple(map(str, range(len(values)))), values, labels={"y": (values[0] > values[1]) * 1.0})


@pytest.mark.parametrize(
    "rows", [np.tile(np.arange(100), 4), RANDOM.integers(0, 100, 100), np.append(np.arange(100), [3, 3, 8])]
)
def test_copies_stay_in_one_fold(rows):
    cases = as_cases(NOISE).take(rows)
    assert find_copies(cases).max() + 1 == len(set(rows))
    assert all(set(rows[training]).isdisjoint(rows[tested]) for training, tested in folds(cases))


@pytest.mark.parametrize("values", [BITS, BITS[:3], SPARSE, GRID])
def test_rows_that_are_equal_by_chance_are_different_cases(values):
    assert find_copies(as_cases(values)).tolist() == list(range(values.shape[1]))


def test_a_table_that_is_there_twice_is_seen_even_among_few_inputs():
    assert find_copies(as_cases(np.tile(RANDOM.integers(0, 2, (10, 100)), 2))).max() < 100


def test_repeated_noise_is_estimated_at_chance():
    table = {f"x{at}": np.tile(column, 4) for at, column in enumerate(NOISE)} | {"y": ["a", "b"] * 200}
    result = hes.learn(table, "y", method="boxes")
    assert result.estimate.outputs["y"].after < 0.65
    assert "Rows that repeat another in every input and outcome: 300" in str(result)


def test_by_time_no_later_or_equal_time_and_no_group_reaches_the_training():
    cases = replace(as_cases(BITS), times=RANDOM.integers(0, 12, 600) * 1.0, groups=RANDOM.integers(0, 500, 600))
    splits = split_for_estimate(cases)
    assert len(splits) == 5
    for training, tested in splits:
        assert cases.times[training].max() < cases.times[tested].min()
        assert set(cases.groups[training]).isdisjoint(cases.groups[tested])
