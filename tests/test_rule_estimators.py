import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import hes
from hes.estimators import HESClassifier, NefclassClassifier

RULES = """
INPUT x: number
  low  = falling(2, 8)
  high = rising(2, 8)
INPUT alarm: yes/no
OUTPUT y: fine, ill, dying
  CODES 7 = fine, 3 = ill, 5 = dying
RULE well: IF x IS low THEN y IS fine
RULE unwell: IF x IS high THEN y IS ill
DECISIVE RULE emergency: IF alarm THEN y IS dying
"""
X = pd.DataFrame({"alarm": [False] * 20, "x": np.linspace(0, 10, 20)})
BOTH = pytest.mark.parametrize("kind", [HESClassifier, NefclassClassifier])


@pytest.fixture(scope="module")
def heart(heart_cases):
    table = pd.read_csv(heart_cases)
    return table.drop(columns="heart_disease"), table["heart_disease"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [HESClassifier(generations=0), NefclassClassifier(epochs=1)], ids=repr)
def test_conformance(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("estimator", [HESClassifier(generations=0), NefclassClassifier(max_rules=4)], ids=repr)
def test_the_saved_base_answers_as_the_estimator_does(estimator, heart, tmp_path):
    inputs, truth = heart
    estimator.set_params(random_state=0).fit(inputs[:200], truth[:200]).base_.save(tmp_path / "fitted.rules")
    predicted = estimator.predict(inputs[200:])
    assert (predicted == truth[200:]).mean() > 0.68
    assert hes.load(tmp_path / "fitted.rules").run(inputs[200:])["heart_disease_rules"].tolist() == predicted.tolist()
    assert (
        estimator.base_.explain(inputs.iloc[200].to_dict()).to_dict()["heart_disease"]["rules_answer"] == predicted[0]
    )


def test_a_grid_search_over_a_polars_frame(heart_cases):
    table = pl.read_csv(heart_cases)
    pipeline = make_pipeline(NefclassClassifier(max_inputs=3, epochs=2, random_state=0))
    search = GridSearchCV(pipeline, {"nefclassclassifier__prune": [False, True]}, cv=2, error_score="raise")
    assert search.fit(table[:, :-1], table[:, -1]).best_score_ > 0.7


def test_rules_from_a_path_read_a_frame_by_name(heart, heart_rules):
    inputs, truth = heart
    model = HESClassifier(rules=heart_rules, generations=0, random_state=0).fit(inputs.iloc[:, ::-1], truth)
    assert model.score(inputs, truth) > 0.8
    assert model.changes_


@BOTH
@pytest.mark.parametrize("labels", [(7, 3, 5), ("Fine", "ILL", "dying")])
def test_answers_come_in_the_labels_of_y_even_for_a_class_that_it_lacks(kind, labels):
    model = kind(hes.parse(RULES), random_state=0).fit(X, np.repeat(labels[:2], 10))
    asked = pl.DataFrame({"x": [0, 10, 0], "alarm": [False, False, True]})
    assert tuple(model.predict(asked)) == labels
    assert tuple(model.classes_[model.predict_proba(asked).argmax(axis=1)]) == labels


def test_columns_without_names_are_the_inputs_in_order():
    model = NefclassClassifier(RULES, only="sets").fit(X[["x", "alarm"]].to_numpy(float), [7] * 10 + [3] * 10)
    assert model.predict([[10, 0], [0, 1]]).tolist() == [3, 5]


@BOTH
@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"rules": RULES}, ["fine", "sick"], 'the class "sick"'),
        ({"rules": 5}, [0, 1], "rules must be a path"),
        ({"rules": "nowhere.rules"}, [0, 1], "cannot read"),
        ({"max_rules": 0}, [0, 1], "max_rules must be"),
        ({}, [1, 1], "only one class"),
    ],
)
def test_faults(kind, settings, labels, message):
    with pytest.raises(hes.HesError, match=message):
        kind(**settings).fit(X, labels * 10)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (HESClassifier(n_jobs=0), "n_jobs must be a whole number other than 0"),
        (HESClassifier(RULES, target=1), "target must be the name of an output"),
        (NefclassClassifier(validation=np.ones(2)), "validation must be a number"),
        (NefclassClassifier(RULES, max_rules=2), "The 3 prior rules are kept, but max_rules is 2"),
    ],
)
def test_a_wrong_parameter_is_named(estimator, message):
    with pytest.raises(hes.HesError, match=message):
        estimator.fit(X, [7, 3] * 10)
