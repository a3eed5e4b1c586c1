"""`hes evaluate`."""

import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

import hes
from hes.cases.reader import read_cases
from hes.evaluation.evaluate import evaluate
from hes.evaluation.scoring import wilson_interval
from hes.language.printer import print_rules
from hes.network.network import Network
from hes.network.seen import SeenCases

FEVER = """
INPUT fever: yes/no
INPUT rash: yes/no
OUTPUT illness: none, flu, measles
  COST measles 5
RULE hot: IF fever THEN illness IS flu WITH 0.8
RULE spots: IF rash THEN illness IS measles
DEFAULT illness IS none WITH 0.5
"""
CASES = """fever,rash,illness
yes,no,flu
yes,no,measles
yes,yes,measles
no,yes,none
no,no,none
yes,,flu
no,no,
"""


@pytest.fixture
def evaluated(cli, tmp_path):
    def run(rules, cases, *options, status=0):
        (rules if isinstance(rules, hes.KnowledgeBase) else hes.parse(rules)).save(tmp_path / "base.rules")
        (tmp_path / "cases.csv").write_text(cases, "utf-8")
        result = cli("evaluate", tmp_path / "base.rules", tmp_path / "cases.csv", *options, status=status)
        return json.loads(result.stdout) if "--json" in options else result

    return run


def test_figures_worked_out_by_hand(evaluated):
    found = evaluated(FEVER, CASES, "--json")
    illness = found["outputs"]["illness"]
    assert (found["cases"], illness["labelled"]) == (7, 6)
    assert illness["rules_accuracy"] == pytest.approx(4 / 6)
    assert (illness["network_accuracy"], illness["agreement"], illness["calibration"]) == (None, None, None)
    assert illness["confusion"]["measles"] == {"none": 0, "flu": 1, "measles": 1}
    assert illness["mean_cost"] == pytest.approx((5 + 1) / 6)
    assert illness["classes"]["flu"] == {"cases": 2, "missed": 0, "false_alarms": 1, "recall": 1, "precision": 2 / 3}
    assert illness["verdicts"]["unsettled"]["share"] == pytest.approx(1 / 7)
    assert illness["verdicts"]["concluded"]["error"] == pytest.approx(2 / 5)
    # The closest case is the third, by 0.2, and it is answered rightly.
    assert illness["verdicts"]["unsettled"]["error_by_score"] == 0
    counts = [[each[key] for key in ("rule", "fires", "right", "wrong", "fixes", "breaks")] for each in found["rules"]]
    assert counts == [["hot", 4, 2, 2, 2, 0], ["spots", 2, 1, 1, 1, 1]]


def test_the_terminal_shows_the_same(evaluated):
    text = " ".join(evaluated(FEVER, CASES).stdout.split())
    assert "6 of the 7 cases have a true outcome" in text
    assert "Rules 66.7% 30.0% to 90.3% 4 of 6" in text
    assert "missing measles counts 5" in text
    assert "spots measles 2 1 1 1 1" in text


def test_heart_figures_equal_scikit_learns(evaluated, heart_votes, heart_cases):
    rules = heart_votes.read_text("utf-8").replace("absent, present", "absent, present CALIBRATION 2")
    found = evaluated(rules, heart_cases.read_text("utf-8"), "--json")["outputs"]["heart_disease"]
    answers = hes.parse(rules).run(heart_cases)
    truth = [line.rsplit(",", 1)[1] for line in heart_cases.read_text("utf-8").splitlines()[1:]]
    given_answers = list(answers["heart_disease_rules"])
    chance = 1 / (1 + np.exp(2 * (answers["heart_disease_score_absent"] - answers["heart_disease_score_present"])))
    assert found["rules_accuracy"] == pytest.approx(metrics.accuracy_score(truth, given_answers))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, given_answers))
    matrix = [list(row.values()) for row in found["confusion"].values()]
    assert matrix == metrics.confusion_matrix(truth, given_answers).tolist()
    calibration = found["calibration"]
    assert calibration["log_loss"] == pytest.approx(metrics.log_loss(truth, chance))
    assert calibration["brier"] == pytest.approx(2 * metrics.brier_score_loss(truth, chance, pos_label="present"))
    assert sum(band["cases"] * band["observed"] for band in calibration["bands"]) == pytest.approx(np.trace(matrix))
    assert "Brier score" in evaluated(rules, heart_cases.read_text("utf-8")).stdout


@given(st.integers(1, 5000), st.floats(0, 1))
def test_the_interval_is_wilsons(total, share):
    right = round(total * share)
    assert wilson_interval(right, total) == pytest.approx(binomtest(right, total).proportion_ci(method="wilson"))


votes = st.tuples(st.sampled_from("pqr"), st.sampled_from(["", "NOT "]), st.sampled_from("abc"), st.integers(1, 5))


@given(st.sampled_from(["additive", "minmax"]), st.lists(votes, min_size=2, max_size=6), st.integers(0, 99))
def test_fixes_and_breaks_are_what_removing_the_rule_does(logic, drawn, seed):
    head = f"LOGIC {logic} INPUT p: yes/no INPUT q: yes/no INPUT r: yes/no OUTPUT y: a, b, c DEFAULT y IS b WITH 0.3 "
    head += "DECISIVE RULE bar: IF p AND q AND r THEN y IS NOT a "
    rules = [f"RULE r{at}: IF {x} THEN y IS {no}{y} WITH {w / 5}" for at, (x, no, y, w) in enumerate(drawn)]
    random = np.random.default_rng(seed)
    cases = {name: random.choice([0, 0.5, 1, np.nan], 30) for name in "pqr"} | {"y": random.choice(list("abc"), 30)}
    base = hes.parse(head + " ".join(rules))
    right = base.run(cases)["y_rules"] == cases["y"]
    for at, record in enumerate(evaluate(base, read_cases(cases, base.rules).cases).rules[1:]):
        without = hes.parse(head + " ".join(rules[:at] + rules[at + 1 :])).run(cases)["y_rules"] == cases["y"]
        assert (record.fixes, record.breaks) == ((right & ~without).sum(), (without & ~right).sum())


def test_the_order_of_cases_and_their_blocks_do_not_count(evaluated, heart_rules, heart_cases):
    header, *rows = heart_cases.read_text("utf-8").splitlines()
    once = evaluated(heart_rules.read_text("utf-8"), "\n".join([header, *rows]), "--json")
    often = evaluated(heart_rules.read_text("utf-8"), "\n".join([header, *rows[::-1] * 40]), "--json")
    assert [each["fixes"] and each["fixes"] * 40 for each in once["rules"]] == [
        each["fixes"] for each in often["rules"]
    ]
    by_score = [found["outputs"]["heart_disease"]["verdicts"]["unsettled"]["error_by_score"] for found in (once, often)]
    assert by_score[0] == pytest.approx(by_score[1])


def test_a_network_is_scored_and_training_cases_are_told_apart(evaluated):
    rules = hes.parse(FEVER).rules
    network = Network.from_votes(hes.parse(print_rules(rules).replace("IS measles", "IS measles WITH 0.6")).rules)
    seen = SeenCases().with_table(
        rules, read_cases(list(csv.DictReader(CASES.splitlines())), rules).cases.take(slice(5))
    )
    base = hes.KnowledgeBase(rules, network, seen)
    found = evaluated(base, CASES, "--json")
    illness = found["outputs"]["illness"]
    assert (illness["network_accuracy"], illness["agreement"]) == pytest.approx((3 / 6, 6 / 7))
    assert illness["verdicts"]["disputed"]["cases"] == 1
    assert (found["in_training"], illness["unseen_cases"], illness["unseen_accuracy"]) == (5, 1, 1)
    assert "5 of the 7 cases were used in training" in evaluated(base, CASES).stderr
    assert evaluated(FEVER, CASES).stderr == ""


def test_a_conflict_is_no_answer(evaluated):
    rules = FEVER + "DECISIVE RULE a: IF fever THEN illness IS flu DECISIVE RULE b: IF rash THEN illness IS measles"
    illness = evaluated(rules, CASES, "--json")["outputs"]["illness"]
    assert illness["unanswered"] == {"none": 0, "flu": 0, "measles": 1}
    assert illness["rules_accuracy"] == pytest.approx(3 / 6)
    assert "(none)" in evaluated(rules, CASES).stdout


def test_an_output_without_outcomes_gets_verdicts_only(evaluated):
    rules = FEVER + "OUTPUT rest: no_need, needed RULE bed: IF fever THEN rest IS needed"
    found = evaluated(rules, CASES, "--json")
    rest = found["outputs"]["rest"]
    assert (rest["labelled"], rest["rules_accuracy"], rest["verdicts"]["concluded"]["cases"]) == (0, None, 4)
    assert (found["rules"][-1]["fires"], found["rules"][-1]["right"]) == (4, None)
    assert "rest: 0 of the 7 cases" in evaluated(rules, CASES).stdout


def test_many_classes_stay_readable(evaluated):
    names = [f"disease_{number}" for number in range(19)]
    rules = f"INPUT x: yes/no OUTPUT y: {', '.join(names)} RULE r: IF x THEN y IS disease_18"
    text = evaluated(rules, "x,y\n" + "".join(f"yes,{name}\n" for name in names)).stdout
    assert "disease_3 0 disease_18 (1)" in " ".join(text.split())


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ("fever,rash\nyes,no\n", 'no column "illness"'),
        ("fever,rash,illness\nyes,no,\n", "No case has a true outcome"),
        ("fever,rash,illness\n", "no cases"),
        ("fever,rash,illness\nyes,no,mumps\n", "mumps"),
    ],
)
def test_cases_that_cannot_be_scored(evaluated, cases, message):
    assert message in evaluated(FEVER, cases, status=1).stderr
