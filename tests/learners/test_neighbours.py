import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import hes
from hes.cases.reader import read_cases
from hes.estimators import FuzzyKNNClassifier
from hes.language.parser import parse_rules
from hes.learners.neighbours import FuzzyNeighbours, NeighbourSettings


def slow_nearest(stored, point, count):
    """(distance, row) of the nearest, one pair of cases at a time."""
    found, known = [], [at for at, x in enumerate(point) if not math.isnan(x)]
    usual = 2 * np.nanvar(stored, axis=0)
    for row, other in enumerate(stored if known else ()):
        squares = [usual[at] if math.isnan(other[at]) else (point[at] - other[at]) ** 2 for at in known]
        found.append((round(math.sqrt(sum(squares) * len(point) / len(squares)), 10), row))
    return sorted(found)[:count]


@pytest.mark.parametrize("width", [1, 2, 15])
@pytest.mark.parametrize("unknown", [0, 0.3])
@pytest.mark.parametrize("count", [1, 4, 70])
def test_neighbours_are_the_nearest_and_ties_go_to_the_earlier_row(width, unknown, count):
    random = np.random.default_rng(width)
    table = 1e6 + random.integers(0, 4, (90, width))
    table[random.random(table.shape) < unknown] = np.nan
    stored, points = table[:60], table[60:]
    distances, rows = FuzzyKNNClassifier(count, scale=False).fit(stored, np.arange(60) % 3).kneighbors(points)
    for point, own_distances, own_rows in zip(points, distances, rows, strict=True):
        expected = slow_nearest(stored.tolist(), point.tolist(), count)
        assert own_rows[own_rows >= 0].tolist() == [row for _, row in expected]
        assert own_distances[own_rows >= 0] == pytest.approx([distance for distance, _ in expected])


def test_a_wide_table_is_scanned_in_parts_with_the_same_result():
    stored, points = np.split(np.random.default_rng(0).normal(size=(1505, 1000)), [1500])
    _, rows = FuzzyKNNClassifier(scale=False).fit(stored, np.arange(1500) % 2).kneighbors(points)
    assert rows.tolist() == [np.linalg.norm(stored - point, axis=1).argsort()[:5].tolist() for point in points]


def test_units_do_not_matter_by_default():
    X, points = np.random.default_rng(0).normal(size=(2, 50, 2))
    first, second = (
        FuzzyKNNClassifier().fit(X * unit, X[:, 0] > 0).predict_proba(points * unit) for unit in (1, [1, 1e4])
    )
    assert first == pytest.approx(second)


def test_keller_weighs_by_inverse_distance():
    model = FuzzyKNNClassifier(3, m=2, variant="keller").fit([[1], [2], [4], [50]], ["a", "b", "b", "c"])
    assert model.predict_proba([[0]])[0] == pytest.approx(np.array([1, 1 / 4 + 1 / 16, 0]) / (1 + 1 / 4 + 1 / 16))
    assert model.predict_proba([[2]]).tolist() == [[0, 1, 0]]


def test_soft_labels_share_with_a_case_s_own_neighbours():
    model = FuzzyKNNClassifier(1, variant="keller", soft_labels=2).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    assert model.predict_proba([[0]])[0] == pytest.approx([0.51 + 0.49 / 2, 0.49 / 2])


def test_each_feature_divides_its_own_vote():
    model = FuzzyKNNClassifier(2, m=2).fit([[1, 3, 7], [2, 1, 7]], ["a", "b"])
    (matrix,) = model.membership_matrix([[0, 0, 5]])
    assert matrix[:2] == pytest.approx(np.array([[0.8, 0.2], [0.1, 0.9]]))
    assert np.isnan(matrix[2]).all()  # A constant feature has no say.
    assert model.predict_proba([[0, 0, 5]])[0] == pytest.approx(np.array([0.08, 0.18]) / 0.26)


@pytest.mark.parametrize("variant", ["per_feature", "keller"])
def test_a_case_that_lacks_the_deciding_feature_is_no_exact_match(variant):
    table = [[1, 0], [1.1, 0], [0.9, 0], [9, 0], [9.1, 1], [8.9, 1], [np.nan, 0]]
    model = FuzzyKNNClassifier(3, variant=variant).fit(table, list("aaabbbb"))
    assert model.predict([[1.05, 0]]).tolist() == ["a"]


def test_a_feature_that_a_class_lacks_has_no_say():
    model = FuzzyKNNClassifier(3, m=2).fit([[1, np.nan], [2, 1], [2, 3]], ["a", "b", "b"])
    assert model.predict_proba([[0, 1]])[0] == pytest.approx([2 / 3, 1 / 3])


def test_a_tie_between_features_goes_to_the_nearer_class():
    model = FuzzyKNNClassifier(2, m=2, scale=False).fit([[1, 20], [2, 10]], ["a", "b"])
    assert model.predict([[0, 0]]).tolist() == ["b"]
    assert model.predict_proba([[0, 0]]).argmax() == 1


@pytest.mark.parametrize("variant", ["keller", "per_feature"])
def test_scores_stay_finite_with_many_exact_matches(variant):
    X = np.random.default_rng(0).integers(0, 2, (40, 400))
    model = FuzzyKNNClassifier(m=1.001, variant=variant).fit(X, X[:, 0])
    assert model.predict_proba(np.vstack([X, np.full(400, 1e300)])).sum(axis=1) == pytest.approx(1)
    assert (model.predict(X) == X[:, 0]).all()


@pytest.mark.parametrize("variant", ["keller", "per_feature"])
def test_a_case_with_nothing_known_gets_the_classes_shares(variant):
    model = FuzzyKNNClassifier(2, variant=variant).fit([[0], [1], [2], [3]], ["a", "b", "b", "b"])
    assert model.predict_proba([[np.nan]]).tolist() == [[0.25, 0.75]]
    assert model.predict([[np.nan]]).tolist() == ["b"]


def test_any_two_values_of_a_category_are_equally_far_apart():
    model = FuzzyKNNClassifier(4).fit(pd.DataFrame({"colour": list("abcd")}), [0, 1, 0, 1])
    distances, rows = model.kneighbors(pd.DataFrame({"colour": ["d"]}))
    assert (distances.tolist(), rows.tolist()) == ([[0, 1, 1, 1]], [[3, 0, 1, 2]])


def test_memory_does_not_grow_with_the_product_of_the_tables():
    stored, points = np.random.default_rng(0).integers(0, 3, (2, 30_000, 3))
    model = FuzzyKNNClassifier().fit(stored, stored[:, 0])
    tracemalloc.start()
    answers = model.predict(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * 2**20
    assert (answers == points[:, 0]).all()


def test_a_base_s_words_and_protected_inputs_are_respected():
    base = parse_rules("INPUT x: number  high = rising(5, 8)  INPUT secret: number PROTECTED  OUTPUT y: a, b")
    seen = read_cases({"x": [1, 9, 5], "secret": [0, 99, 0], "y": ["a", "b", None]}, base).cases
    model = FuzzyNeighbours(base, seen, NeighbourSettings(1, scale=False))
    assert model.size == 2
    assert model.predict(read_cases({"x": ["high", "2"], "secret": [0, 99]}, base).cases).tolist() == [1, 0]
    with pytest.raises(hes.HesError, match="only one class of y, a"):
        FuzzyNeighbours(base, seen.take(slice(1)))


@pytest.mark.parametrize("unit", [1e-30, 1, 1e25])
def test_tight_clusters_far_apart_are_told_apart_in_any_unit(unit):
    random = np.random.default_rng(0)
    stored, points = np.split(unit * (1e-5 * random.normal(size=(220, 9)) + random.integers(0, 2, (220, 1))), [200])
    _, rows = FuzzyKNNClassifier(scale=False).fit(stored, np.arange(200) % 2).kneighbors(points)
    assert rows.tolist() == [np.linalg.norm(stored - point, axis=1).argsort()[:5].tolist() for point in points]
