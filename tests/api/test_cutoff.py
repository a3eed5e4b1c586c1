"""`hes cutoff`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hes
from hes.cases.reader import read_cases
from hes.cases.values import cases_from_values
from hes.engine.program import Program
from hes.fitting.calibration import calibrate
from hes.fitting.cutoff import CutoffError, move_defaults
from tests.strategies import given_values, rule_bases

TEXT = """\
INPUT x: number 0 .. 100
  high = rising(0, 100)
INPUT alarm: yes/no
OUTPUT y: good, bad
RULE risky: IF x IS high THEN y IS bad
DECISIVE RULE knock_out: IF alarm THEN y IS bad
DEFAULT y IS good WITH 0.895
"""
MINMAX = f"LOGIC minmax {TEXT}"
X = np.arange(100)
IS_BAD = np.isin(X, [5, 35, 55, 60, 70, 80, 85, 92, 95, 99])
CASES = {"x": X, "alarm": X < 2, "y": np.where(IS_BAD, "bad", "good")}


def calibrated(text=TEXT):
    rules = hes.parse(text).rules
    return hes.KnowledgeBase(calibrate(rules, "y", read_cases(CASES, rules, labels=True).cases))


def marked(result, mark):
    return next(row for row in result.to_dict()["tables"][0]["rows"] if row["mark"] == mark)


def test_the_table():
    result = hes.cutoff(hes.parse(TEXT), CASES)
    present = marked(result, "present")
    assert [present[key] for key in ("probability", "flagged", "found", "wrongly_flagged")] == [None, 12, 3, 9]
    assert [row.found for row in result.tables[0].rows] == [1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10]
    assert "y IS bad: 10 of 100 cases (10.0%)" in str(result)
    assert result.base is None


@pytest.mark.parametrize(
    "base", [hes.parse(TEXT), hes.parse(MINMAX.replace("good, bad", "good, bad NEEDS 0")), calibrated()]
)
@pytest.mark.parametrize(
    ("aim", "found", "flagged"),
    [({"find": "bad=80%"}, 8, 47), ({"flag": {"BAD": 0.05}}, 1, 5), ({"find": "y=bad=1"}, 10, 97)],
)
def test_the_saved_base_does_what_was_asked(base, aim, found, flagged):
    result = hes.cutoff(base, CASES, **aim)
    new = hes.parse(str(result.base))
    is_flagged = new.run(CASES)["y_rules"] == "bad"
    assert ((is_flagged & IS_BAD).sum(), is_flagged.sum()) == (found, flagged)
    assert (marked(result, "new")["found"], marked(result, "new")["flagged"]) == (found, flagged)
    assert not [each for each in new.check().findings if each.severity == "warning"]
    assert len({each.conclusion.value for each in new.rules.defaults}) == len(new.rules.defaults)


def test_probabilities_stay_and_the_cut_off_is_one_of_them():
    base = calibrated(TEXT.replace("good, bad", "good, bad COST bad 3"))
    result = hes.cutoff(base, CASES, find="bad=0.7")
    before, after = base.run(CASES), hes.parse(str(result.base)).run(CASES)
    assert after["y_probability_bad"] == pytest.approx(before["y_probability_bad"], abs=1e-9)
    is_above = after["y_probability_bad"] > marked(result, "new")["probability"]
    assert ((after["y_rules"] == "bad") == is_above | CASES["alarm"]).all()
    assert 0 < (after["y_verdict"] == "undecided").mean() <= 0.1
    assert not result.base.rules.outputs["y"].costs
    assert "# A cut-off has taken the place of COST bad 3." in str(result.base)


def test_a_stale_calibration_stays_stale():
    result = hes.cutoff(hes.parse(str(calibrated()).replace("0.895", "0.8")), CASES, find="bad=0.7")
    assert marked(result, "new")["probability"] is None
    assert hes.parse(str(result.base)).rules.outputs["y"].is_stale


def test_where_no_rule_fires_it_stays_undecided():
    base = hes.parse(TEXT.replace("DEFAULT y IS good WITH 0.895", "RULE safe: IF x > 10 AND x < 60 THEN y IS good"))
    new = hes.cutoff(base, CASES, flag="bad=0.2").base
    assert new.run({"x": [0], "alarm": ["no"]})["y_verdict"][0] == "undecided"


def test_without_outcomes_a_share_can_be_flagged():
    cases = {"x": X, "alarm": X < 2}
    assert marked(hes.cutoff(hes.parse(TEXT), cases, flag="bad=0.2"), "new")["flagged"] == 20
    with pytest.raises(hes.HesError, match="No case has the true outcome bad"):
        hes.cutoff(hes.parse(TEXT), cases, find="bad=0.2")


@pytest.mark.parametrize(
    ("text", "aim", "words"),
    [
        (TEXT, {"flag": "bad=1%"}, "decisive rules alone answer bad in 2.0%"),
        (TEXT, {"find": "good=1"}, "decisive rules rule it out in 2.2%"),
        (TEXT, {"find": "bad=80"}, "such as bad=0.8 or bad=80%"),
        (TEXT, {"find": "bda=0.8"}, "no class"),
        (TEXT, {"find": "bad=0.8", "flag": "bad=0.1"}, "only one"),
        (f"{TEXT} OUTPUT z: fine, bad", {"find": "bad=0.8"}, "Write y=bad or z=bad"),
        (MINMAX, {"find": "bad=1"}, "Write NEEDS 0"),
        (f"{MINMAX} RULE safe: IF x < 9 THEN y IS good", {"find": "bad=0.8"}, "Under LOGIC minmax"),
        (
            "INPUT x: number OUTPUT y: good, bad RULE r: IF x > 49 THEN y IS bad",
            {"flag": "bad=0.1"},
            "tell apart the 50",
        ),
    ],
)
def test_what_cannot_be_done_is_refused(text, aim, words):
    with pytest.raises(hes.HesError, match=words):
        hes.cutoff(hes.parse(text), CASES, **aim)


def test_a_broken_test_stops_it(cli, tmp_path):
    (rules := tmp_path / "a.rules").write_text(f'{TEXT}TEST "fair": GIVEN x = 60, alarm = no EXPECT y IS good')
    rows = (f"{x},no,{y}\n" for x, y in zip(X, CASES["y"], strict=True))
    (cases := tmp_path / "a.csv").write_text("x,alarm,y\n" + "".join(rows))
    result = cli("cutoff", rules, cases, "--find", "bad=0.9", "-o", new := tmp_path / "b.rules", status=1)
    assert '"fair": expected y IS good' in result.stdout and not new.exists()
    cli("cutoff", rules, cases, "-o", new, status=2)
    cli("cutoff", rules, cases, "--find", "bad=0.5", "-o", new)
    assert "--force" in cli("cutoff", rules, cases, "--find", "bad=0.5", "-o", new, status=1).stderr
    assert json.loads(cli("cutoff", new, cases, "--json").stdout) == hes.cutoff(new, cases).to_dict()


def test_the_network_follows(cli, tmp_path, heart_cases):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "version_1", tmp_path, dirs_exist_ok=True)
    old, new = tmp_path / "refined.rules", tmp_path / "new.rules"
    assert "fitted to all" in cli("cutoff", old, heart_cases, "--find", "present=97%", "-o", new).stderr
    before, after = (hes.load(each).run(heart_cases) for each in (old, new))
    for column in ("heart_disease_probability_present", "heart_disease_network_probability_present"):
        assert after[column] == pytest.approx(before[column], abs=1e-9)
    agreement = [(each["heart_disease_network"] == after["heart_disease_rules"]).mean() for each in (before, after)]
    assert agreement[0] < 0.85 < agreement[1]


def test_without_a_calibration_the_network_flags_as_many(heart_votes, heart_cases):
    base = hes.cutoff(hes.train(heart_votes, heart_cases).base, heart_cases, flag="present=0.3").base
    answers = base.run(heart_cases)
    counts = [(answers[f"heart_disease_{each}"] == "present").sum() for each in ("rules", "network")]
    assert 80 < counts[0] <= 90 and abs(counts[1] - counts[0]) <= 3


def test_a_cut_off_beyond_the_defaults_is_refused(heart_votes, heart_cases):
    with pytest.raises(hes.HesError, match="A default weighs at most 1"):
        hes.cutoff(heart_votes, heart_cases, flag="present=0.1")


def test_several_classes(heart_rules):
    rules, cases = (heart_rules.parents[1] / "seizures" / name for name in ("seizures.rules", "cases.csv"))
    tables = hes.cutoff(rules, cases).tables
    output = hes.load(rules).rules.outputs[tables[0].output]
    assert len([each for each in tables if each.output == output.name]) == len(output.values) - 1


@given(st.data())
def test_moving_the_defaults_moves_every_case_alike(data):
    base = data.draw(rule_bases())
    name, output = data.draw(st.sampled_from(list(base.outputs.items())))
    bias = np.zeros(len(output.values))
    bias[data.draw(st.integers(0, len(bias) - 1))] = data.draw(st.sampled_from([-0.7, -0.1, 0.25, 0.9]))
    try:
        moved = move_defaults(base, name, bias)
    except CutoffError:
        assert base.logic == "minmax" or base.defaults
        return
    cases = cases_from_values(base, [data.draw(given_values(base)) for _ in range(6)])
    change = Program(moved).run(cases)[name].scores - Program(base).run(cases)[name].scores
    assert np.ptp(change - bias[:, None]) < 1e-9
    assert hes.parse(str(hes.KnowledgeBase(moved))).rules == moved


def test_a_weight_counts_like_repeated_rows():
    weights = 1 + 4 * (X % 3 == 0)
    repeated = {name: np.repeat(column, weights) for name, column in CASES.items()}
    weighed = hes.cutoff(calibrated(), CASES | {"w": weights}, find="bad=0.6", weight="w")
    plain = hes.cutoff(calibrated(), repeated, find="bad=0.6")
    assert marked(weighed, "new") == pytest.approx(marked(plain, "new"))
    assert str(weighed.base) == str(plain.base)
