import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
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
    reason = "A weight says what a case counts for. It does not make more cases, and copies count once."
    check_estimator(estimator, expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason})


@BOTH
def test_sample_weights_decide_and_a_weight_of_0_is_no_case(kind):
    x = np.tile([0.0, 1.0], 60)[:, None] + np.arange(120)[:, None] / 1000
    y, weights = np.array(list("ababba") * 20), np.array([0, 0, 0, 0, 1, 1] * 20)
    assert list(kind(random_state=0).fit(x, y).predict([[0.05], [1.05]])) == ["a", "b"]
    assert list(kind(random_state=0).fit(x, y, sample_weight=weights).predict([[0.05], [1.05]])) == ["b", "a"]
    with pytest.raises(hes.HesError, match="0 or more"):
        kind().fit(x, y, sample_weight=-weights)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 6}])
def test_class_weight_moves_the_cut_off_and_leaves_the_probabilities_true(class_weight):
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 1)).round(2)
    y = (random.random(1500) < 1 / (1 + np.exp(2.3 - 1.2 * x[:, 0]))).astype(int)
    model = HESClassifier(class_weight=class_weight, generations=0, random_state=0).fit(x, y)
    chances, answers = model.predict_proba(x)[:, 1], model.predict(x)
    assert chances.mean() == pytest.approx(y.mean(), rel=0.08)
    assert chances[answers == 1].min() == pytest.approx(1 / 7, abs=0.04)
    with pytest.raises(hes.HesError, match="names 'one'"):
        model.set_params(class_weight={"one": 6}).fit(x, y)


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
    assert set(model.classes_) == set(labels[:2])
    assert tuple(model.classes_[model.predict_proba(asked).argmax(axis=1)][:2]) == labels[:2]
    assert model.predict_proba(asked)[2] == pytest.approx([0.5, 0.5])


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


GRADES = """INPUT x: number  OUTPUT y: {0}, {1}, {2} {3}
LOCKED RULE a: IF x < 10 THEN y IS {0}  LOCKED RULE b: IF x >= 10 AND x < 20 THEN y IS {1}
LOCKED RULE c: IF x >= 20 THEN y IS {2}"""
STEPS = np.tile(np.arange(30.0), 2)[:, None]
GRADE = (STEPS[:, 0] // 10).astype(int)
NAMES = np.array(["well", "ill", "dying"])
TOOLS = {
    "voting": lambda model: VotingClassifier([("rules", model)]),
    "soft voting": lambda model: VotingClassifier([("rules", model)], voting="soft"),
    "stacking": lambda model: StackingClassifier([("rules", model)], cv=2),
    "bagging": lambda model: BaggingClassifier(model, 2, random_state=0),
    "calibration": lambda model: CalibratedClassifierCV(model, cv=2, ensemble=False),
    "grid": lambda model: GridSearchCV(make_pipeline(model), {}, cv=2, scoring="neg_log_loss", error_score="raise"),
}


def graded(names=NAMES, more="", kind=HESClassifier, **settings):
    quick = {"generations": 0} if kind is HESClassifier else {"only": "sets"}
    return kind(GRADES.format(*names, more), random_state=0, **quick, **settings)


@BOTH
@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("names", [NAMES, np.array([3, 1, 2])], ids=["words", "numbers"])
def test_tools_that_number_the_labels(kind, tool, names):
    """The rules are locked, so any mistake about the classes would show."""
    fitted = TOOLS[tool](graded(names, kind=kind)).fit(STEPS, names[GRADE])
    assert (fitted.predict(STEPS) == names[GRADE]).all()


def test_cross_validation_with_probabilities():
    shares = cross_val_predict(graded(), STEPS, NAMES[GRADE], cv=2, method="predict_proba")
    assert (np.sort(NAMES)[shares.argmax(axis=1)] == NAMES[GRADE]).all()
    two = GRADE < 2
    scores = cross_val_score(graded(), STEPS[two], NAMES[GRADE[two]], cv=2, scoring="neg_log_loss", error_score="raise")
    assert scores == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("names", "more", "labels", "message"),
    [
        (NAMES, "", NAMES[:2], "0 = dying and 1 = ill, or 0 = dying and 1 = well"),
        (NAMES, "CODES 0 = well, 1 = ill, 2 = dying", NAMES, "agree far better with 0 = dying"),
        (NAMES, "CODES 7 = well, 3 = ill, 5 = dying", np.array([7, 3, 5]), "numbers in place of the classes"),
        ([2, 0, 1], "", np.array([2, 0]), "agree far better with 0 = 0 and 1 = 2"),
    ],
)
def test_numbered_labels_that_are_in_doubt_need_classes(names, more, labels, message):
    inputs, truth = STEPS[len(labels) > GRADE], labels[GRADE[len(labels) > GRADE]]
    with pytest.raises(hes.HesError, match=message):
        TOOLS["voting"](graded(names, more)).fit(inputs, truth)
    assert (TOOLS["voting"](graded(names, more, classes=labels)).fit(inputs, truth).predict(inputs) == truth).all()


def test_the_users_own_numbers_are_not_taken_for_sorted_ones():
    with pytest.raises(hes.HesError, match="agree far better with 0 = well"):
        graded().fit(STEPS, GRADE)
    with pytest.raises(hes.HesError, match="declare y's spellings with CODES"):
        graded().fit(STEPS, pd.Series(GRADE))
    assert (graded(more="CODES 0 = well, 1 = ill, 2 = dying").fit(STEPS, GRADE).predict(STEPS) == GRADE).all()


def test_an_answer_that_has_no_label_is_not_replaced_by_another():
    voting = TOOLS["voting"](graded(classes=NAMES[:2])).fit(STEPS[:20], NAMES[GRADE[:20]])
    with pytest.raises(hes.HesError, match="row 21: the rules answer dying"):
        voting.predict(STEPS)


@pytest.mark.parametrize(
    "table",
    [np.asarray, lambda x: pd.DataFrame({"x": x[:, 0]}, index=x[::-1, 0] / 7), lambda x: pl.DataFrame({"x": x[:, 0]})],
)
def test_jobs_share_a_long_table(monkeypatch, table):
    model, long = graded(n_jobs=2).fit(STEPS, NAMES[GRADE]), np.tile(STEPS, (700, 1))
    sizes, answers = [], model._answers
    monkeypatch.setattr(model, "_answers", lambda part: sizes.append(len(part)) or answers(part))
    assert (model.predict(table(long)) == np.tile(NAMES[GRADE], 700)).all()
    assert sizes == [21_000, 21_000]
    long[30_000] = np.inf
    with pytest.raises(hes.HesError, match=r"30,?00[12]"):
        model.predict_proba(table(long))


def test_a_cost_does_not_bend_the_probabilities():
    sign = np.repeat([1, 1, 0, 0], [100, 400, 5, 495])[:, None]
    truth = np.repeat(["ill", "well", "ill", "well"], [100, 400, 5, 495])
    rules = "INPUT sign: yes/no OUTPUT y: well, ill COST ill 20 RULE a: IF sign THEN y IS ill WITH 0.3\n"
    model = HESClassifier(f"{rules}DEFAULT y IS well WITH 0.5", generations=0, random_state=0).fit(sign, truth)
    assert model.predict([[1]]).tolist() == ["ill"]
    assert model.predict_proba([[1]])[0] == pytest.approx([0.2, 0.8], abs=0.04)
