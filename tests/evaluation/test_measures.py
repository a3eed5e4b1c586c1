"""AUC, log loss and calibration; weights, times and groups."""

import json

import numpy as np
import pytest
from sklearn import metrics

import hes
from hes.errors import CaseError

RULES = """
INPUT x: number  high = rising(-4, 4)
INPUT z: number  high = rising(-4, 4)
INPUT sex: f, m  PROTECTED  CODES 1 = f, 2 = m
OUTPUT y: good, bad {}
RULE risk: IF x IS high THEN y IS bad WITH 0.8
RULE idle: IF z IS high THEN y IS bad WITH 0.2
DEFAULT y IS good WITH 1
"""


def loans(count, seed=0):
    """About 3% are bad, and only x tells which. No case gets the answer bad."""
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, count)).round(2)
    is_bad = random.random(count) < 1 / (1 + np.exp(4 - x))
    others = {"sex": random.integers(1, 3, count), "w": random.integers(1, 4, count), "day": np.arange(count) // 10}
    return {"x": x, "z": z, **others, "y": np.where(is_bad, "bad", "good")}


def rows_of(table, rows):
    return {name: column[rows] for name, column in table.items()}


@pytest.mark.parametrize("weight", [None, "w"])
def test_figures_equal_scikit_learns(weight):
    base, table = hes.parse(RULES.format("CALIBRATION 7")), loans(4000)
    found, answers = base.evaluate(table, weight=weight).to_dict()["outputs"]["y"], base.run(table)
    chance = 1 / (1 + np.exp(7 * (answers["y_score_good"] - answers["y_score_bad"]).round(10)))
    is_bad, weights = table["y"] == "bad", table.get(weight)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(is_bad, chance, sample_weight=weights))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(is_bad, chance, sample_weight=weights))
    assert found["rules_accuracy"] == pytest.approx(np.average(~is_bad, weights=weights))
    bad = found["measures"]["classes"]["bad"]
    assert bad["stated_over_true"] == pytest.approx(np.average(chance, weights=weights) / bad["share"])
    assert sum(band["cases"] for band in bad["bands"]) == 4000
    assert sum(band["high"] < 0.1 for band in bad["bands"]) >= 7


def test_with_many_classes_each_is_set_against_the_rest():
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 300)
    table = {name: (random.random(300) + (truth == at)) / 2 for at, name in enumerate("abc")}
    table["y"] = np.array(list("abc"))[truth]
    rules = "".join(f"INPUT {name}: yes/no RULE for_{name}: IF {name} THEN y IS {name} " for name in "abc")
    found = hes.parse(f"{rules} OUTPUT y: a, b, c CALIBRATION 3").evaluate(table).to_dict()["outputs"]["y"]
    odds = np.exp(3 * np.column_stack([table[name] for name in "abc"]))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, odds / odds.sum(1)[:, None], multi_class="ovr"))


def test_scores_have_an_auc_but_no_log_loss():
    found = hes.parse(RULES.format("")).evaluate(loans(2000)).to_dict()["outputs"]["y"]
    assert (found["auc"] > 0.65, found["log_loss"]) == (True, None)


def test_weighted_intervals_hold_the_truth_as_often_as_they_say():
    base = hes.parse(RULES.format(""))
    population = loans(200_000)
    whole, hits = base.evaluate(population).outputs["y"].measures, []
    for seed in range(60):
        rows = np.random.default_rng(seed).integers(0, 200_000, 3000)
        is_bad = population["y"][rows] == "bad"
        kept = rows[is_bad | (np.arange(3000) % 10 == 0)]
        sample = rows_of(population, kept) | {"w": np.where(population["y"][kept] == "bad", 1, 10)}
        part = base.evaluate(sample, weight="w").outputs["y"].measures
        hits.append(
            [
                low <= true <= high
                for true, (low, high) in ((whole.auc, part.auc_interval), (whole.accuracy, part.interval))
            ]
        )
        assert part.effective_cases < 0.9 * part.cases
    assert (np.mean(hits, axis=0) >= 0.9).all()


def test_a_rule_counts_even_if_it_changes_no_answer():
    base, table = hes.parse(RULES.format("")), loans(8000)
    risk, idle = base.evaluate(table).rules
    assert (risk.fixes, risk.breaks, risk.fit) == (0, 0, "clearly better")
    assert idle.gain < 0
    without = hes.parse(RULES.format("").replace("RULE risk", "# RULE risk"))
    found = hes.diff(without, base, table).to_dict()
    assert found["changes"][0]["evidence"]["y"]["gain"] == pytest.approx(risk.gain, rel=1e-3)
    assert found["outputs"]["y"]["log_loss_before"] - found["outputs"]["y"]["log_loss_after"] == pytest.approx(
        risk.gain, rel=1e-3
    )
    assert "The fit is clearly better" in str(hes.diff(without, base, table))


def test_a_default_moves_only_the_cut_off_and_says_which_class_gains():
    old, table = RULES.format(""), loans(3000)
    result = hes.diff(hes.parse(old), hes.parse(old.replace("good WITH 1", "good WITH 0.6")), table)
    evidence = result.changes[0].evidence["y"]
    assert (evidence.gain, evidence.classes["bad"].breaks, evidence.classes["good"].fixes) == (0, 0, 0)
    assert f"{evidence.classes['good'].breaks} fewer good and {evidence.classes['bad'].fixes} more bad" in str(result)


@pytest.mark.parametrize(("column", "labels"), [("sex", ["f", "m"]), ("W", ["1", "2", "3"])])
def test_a_group_gets_the_figures_that_it_would_get_alone(column, labels):
    base, table = hes.parse(RULES.format("CALIBRATION 7")), loans(3000)
    result = base.evaluate(table, by=column)
    parts = result.to_dict()["by"]["outputs"]["y"]
    alone = base.evaluate(rows_of(table, table[column.lower()] == 1)).to_dict()["outputs"]["y"]["measures"]
    assert (list(parts), parts[labels[0]]) == (labels, alone)
    assert f"By {column.lower()}: bad" in str(result)


def test_many_numbers_and_times_are_put_into_ranges():
    found = hes.parse(RULES.format("")).evaluate(loans(1000), by="day", time="day").to_dict()
    assert found["by"]["cases"] == found["periods"]["cases"] == {f"{at} to {at + 19}": 200 for at in range(0, 100, 20)}


def test_the_estimate_gives_hand_set_rules_a_fair_log_loss(heart_refined):
    estimate = heart_refined.to_dict()["estimate"]
    assert 0.4 < estimate["log_loss_before"] < 0.55
    assert 0.8 < estimate["auc_before"] < 0.95
    assert estimate["measures"]["before"]["classes"]["present"]["stated_over_true"] == pytest.approx(1, abs=0.03)
    assert "AUC" in str(heart_refined)


def test_later_cases_are_answered_from_earlier_ones_only():
    random = np.random.default_rng(0)
    x, day = random.normal(size=400).round(3), random.permutation(400)
    table = {"x": x, "day": day, "y": np.where((x > 0) == (day < 200), "a", "b")}  # Halfway, the law turns round.
    found = hes.compare(table, time="day", methods=["boxes"])
    assert (found.by_time, found.methods["boxes"].measures.cases) == (True, 200)
    assert found.methods["boxes"].accuracy < 0.4
    learned = hes.learn(table, "y", time="day", method="boxes")
    assert list(learned.base.rules.inputs) == ["x"]
    assert learned.estimate.outputs["y"].after == found.methods["boxes"].accuracy
    assert "on later cases" in str(learned)
    assert "same time" in hes.learn(table | {"day": day * 0}, "y", time="day", method="boxes").notes[-1]


def test_weights_decide_what_is_learned_and_are_no_input():
    table = {"x": [0.5, 1.5] * 60, "w": [1, 1, 1, 1, 9, 9] * 20, "y": list("ababba") * 20}
    learned = hes.learn(table, "y", weight="w", method="boxes")
    assert list(learned.base.rules.inputs) == ["x"]
    assert list(learned.base.run({"x": [0.5, 1.5]})["y_rules"]) == ["b", "a"]
    assert learned.estimate.outputs["y"].after == pytest.approx(9 / 11)


def test_a_declared_input_that_holds_the_weights_gets_no_use():
    table = loans(600)
    table["w"] = np.where(table["y"] == "bad", 1, 1.5)
    base = hes.parse(RULES.format("") + "INPUT w: number")
    refined = hes.refine(base, table, weight="w", estimate=False, generations=0).base
    assert refined.rules.inputs["w"] == base.rules.inputs["w"]
    assert "w" not in refined.rules.dependencies["y"]


def test_a_protected_column_is_declared_and_never_used(cli, tmp_path):
    rows = [f"{at % 17}.5,{'fm'[at % 2]},{'ab'[at % 2]}\n" for at in range(80)]
    (cases := tmp_path / "cases.csv").write_text("x,Sex,y\n" + "".join(rows))
    cli("learn", cases, "--target", "y", "--protected", "sex", "--no-estimate", "-o", tmp_path / "new.rules")
    rules = hes.load(tmp_path / "new.rules").rules
    assert rules.inputs["Sex"].protected
    assert "Sex" not in rules.dependents
    found = json.loads(cli("evaluate", tmp_path / "new.rules", cases, "--by", "sex", "--json").stdout)
    assert found["by"]["cases"] == {"f": 40, "m": 40}
    with pytest.raises(CaseError, match="cannot be protected"):
        hes.learn(cases, "y", protected="y")
