import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import hes
from hes.estimators import FuzzyKNNClassifier, FuzzyMinMaxClassifier
from hes.language.parser import parse_rules
from hes.language.printer import print_rules

BOTH = pytest.mark.parametrize("model", [FuzzyKNNClassifier(), FuzzyMinMaxClassifier()], ids=repr)


def patients(count=90):
    random = np.random.default_rng(0)
    ward = random.choice(["north", "south", "east"], count)
    columns = {
        "Income (£)": [None if row % 9 == 0 else float(random.normal(40_000, 9_000)) for row in range(count)],
        "ward": [None if row % 30 == 7 else str(each) for row, each in enumerate(ward)],
        "if": [None if row % 11 == 0 else bool(row % 2) for row in range(count)],
    }
    return columns, np.where(ward == "south", "ill", "well")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [FuzzyKNNClassifier(variant=each) for each in ("per_feature", "keller")]
    + [FuzzyMinMaxClassifier(each) for each in ("urfmn", "fmmn", "efmmn")],
    ids=repr,
)
def test_scikit_learn_s_own_checks(model):
    check_estimator(model)
    check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("model", "variants"),
    [(FuzzyKNNClassifier(), ["keller", "per_feature"]), (FuzzyMinMaxClassifier(), ["urfmn", "fmmn"])],
)
def test_grid_search_over_a_frame_with_text_and_unknowns(frame, model, variants):
    columns, y = patients()
    search = GridSearchCV(Pipeline([("model", model)]), {"model__variant": variants}, cv=3, error_score="raise")
    assert search.fit(frame(columns), y).best_score_ > 0.85
    new = frame({"Income (£)": [4e4, 4e4, None], "ward": ["SOUTH", "west", None], "if": [True, False, None]})
    answers = pickle.loads(pickle.dumps(search)).predict(new)
    assert (answers[0], answers[2]) == ("ill", "well")


@BOTH
def test_every_kind_of_table_gives_the_same_scores(model):
    columns, y = patients()
    tables = [
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes(),
        pd.DataFrame(columns).astype({"ward": "category"}),
        pl.DataFrame(columns).cast({"ward": pl.Categorical}),
        pl.DataFrame(columns).cast({"ward": pl.Enum(["south", "north", "east"])}),
        list(zip(*columns.values(), strict=True)),
    ]
    first, *others = (clone(model).fit(table, y).predict_proba(table) for table in tables)
    for scores in others:
        assert scores == pytest.approx(first)


def test_declarations_are_a_valid_rule_base():
    columns, y = patients()
    table = pd.DataFrame(columns | {"WARD": 1, "code": pd.Categorical([1, 2, 3] * 30)})
    base = FuzzyKNNClassifier().fit(table, pd.Series(y, name="ward")).declarations_
    assert [each.kind for each in base.inputs.values()] == ["number", "category", "fact", "number", "category"]
    assert parse_rules(print_rules(base)) == base


@BOTH
def test_a_column_of_identifiers_takes_few_axes(model):
    table = pd.DataFrame({"name": [f"p{row}" for row in range(600)], "x": np.arange(600) % 2})
    fitted = clone(model).fit(table, table.x)
    assert fitted.model_.space.categories == {0: 32}
    assert fitted.score(table, table.x) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (FuzzyKNNClassifier(0), "n_neighbors must be a whole number of at least 1, not 0"),
        (FuzzyKNNClassifier(m=1), "m must be a number above 1"),
        (FuzzyKNNClassifier(variant="kellar"), "variant must be one of 'per_feature', 'keller'"),
        (FuzzyKNNClassifier(scale="yes"), "scale must be one of"),
        (FuzzyMinMaxClassifier(theta=2), "theta must be a number above 0 and at most 1"),
        (FuzzyMinMaxClassifier(gamma=np.nan), "gamma must be"),
        (FuzzyMinMaxClassifier(random_state=-1), "random_state must be"),
    ],
)
def test_a_wrong_parameter_is_named(model, message):
    with pytest.raises(hes.HesError, match=message):
        model.fit([[0], [1]], [0, 1])


@BOTH
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.empty((0, 2)), [], "0 sample"),
        (pd.DataFrame({"x": []}), [], "X is empty"),
        ([[0], [1]], ["a", "a"], "only one class"),
        ([[0], [1]], ["a", None], "unknown classes"),
        ([[0], [1]], [0, 1, 1], "inconsistent numbers"),
        ([[np.nan], [np.nan]], [0, 1], "no known input"),
        (pd.DataFrame({"dose": [1, np.inf]}), [0, 1], 'row 2, column "dose": .* is infinite'),
        (pd.DataFrame({"day": pd.date_range("2020", periods=2)}), [0, 1], '"day" holds dates'),
        ([[0], [1]], pd.Series([1, "a"]), "mixes text and numbers"),
        (pl.LazyFrame({"x": [0, 1]}), [0, 1], "in memory, not a LazyFrame"),
        ({"x": [0, 1]}, [0, 1], "in memory, not a dict"),
        (csr_array(np.eye(2)), [0, 1], "Sparse"),
    ],
)
def test_unfit_cases_get_a_clear_error(model, X, y, message):
    with pytest.raises(hes.HesError, match=message):
        clone(model).fit(X, y)


@BOTH
def test_text_in_a_column_of_numbers_is_refused(model):
    fitted = clone(model).fit(pd.DataFrame({"dose": [1, 2]}), [0, 1])
    with pytest.raises(hes.HesError, match='row 1, column "dose": "lots" is not a number'):
        fitted.predict(pd.DataFrame({"dose": ["lots"]}))


def test_partial_fit_refuses_what_it_has_no_place_for():
    model = FuzzyMinMaxClassifier().fit(pd.DataFrame({"ward": ["a", "b"]}), [0, 1])
    with pytest.raises(hes.HesError, match='the class "2"'):
        model.partial_fit(pd.DataFrame({"ward": ["a"]}), [2])
    with pytest.raises(hes.HesError, match="ward has a value that the first fit did not have"):
        model.partial_fit(pd.DataFrame({"ward": ["c"]}), [1])
    model.fit(pd.DataFrame({"ward": pd.Categorical(["a", "b"], list("abc"))}), [0, 1])
    assert model.partial_fit(pd.DataFrame({"ward": ["c"]}), [1]).predict(pd.DataFrame({"ward": ["c"]})) == [1]


def test_only_the_estimators_need_scikit_learn():
    script = (
        "import sys; sys.modules['sklearn'] = None\n"
        "import hes.learners.box_rules, hes.learners.neighbours, hes.learners.minmax.classifier\n"
        "from hes.estimators import FuzzyKNNClassifier"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert 'pip install ".[sklearn]"' in result.stderr


@BOTH
def test_a_column_that_was_empty_in_training_may_hold_text_later(model):
    fitted = clone(model).fit(pd.DataFrame({"x": [0, 1], "remark": [None, None]}), ["a", "b"])
    assert fitted.predict(pd.DataFrame({"x": [1, 0], "remark": ["late", None]})).tolist() == ["b", "a"]


@BOTH
def test_classes_cut_from_an_array_of_objects_are_taken_as_numbers(model):
    table = np.array([["north", 3], ["south", 7]], dtype=object)
    assert clone(model).fit(table[:, :1], table[:, 1]).predict([["south"]]).tolist() == [7]
