from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import hes
from hes.cases.reader import read_cases
from hes.cases.values import cases_from_values
from hes.checks.tests import count_passing
from hes.evaluation.effects import SharedRows
from hes.evaluation.evaluate import evaluate
from hes.evaluation.review import Decision, Review
from hes.fitting.calibration import calibrate
from hes.language.diff import find_differences
from hes.language.parser import read_rules
from hes.language.tree import Rule
from hes.network.network import Hybrid
from tests.shells import arguments_of
from tests.strategies import given_values, rule_bases
from tests.validation import validate

TEST = 'TEST "pain": GIVEN chest_pain = typical_ang, exercise_angina = yes EXPECT heart_disease IS present\n'
FRAIL = """CONCEPT frail
RULE slow: IF age IS older AND max_heart_rate IS low THEN frail
RULE frailty: IF frail THEN heart_disease IS present WITH 0.3
"""


@pytest.fixture
def review(cli, tmp_path, heart_votes, heart_cases):
    """Three groups: a term, a rule's condition, and a concept with its two rules."""
    old = heart_votes.read_text()
    new = old.replace("rising(0.5, 2)", "rising(0.5, 1.5)").replace("IS typical_ang", "IS asymptomatic") + FRAIL
    new = new.replace("absent, present", "absent, present CALIBRATION 50")

    def run(answers, *more, status=0, test=""):
        (tmp_path / "old.rules").write_text(old + test)
        (tmp_path / "new.rules").write_text(new + test)
        paths = tmp_path / "old.rules", tmp_path / "new.rules", heart_cases
        return cli("review", *paths, "-o", tmp_path / "final.rules", *more, input=answers, status=status)

    return run


@pytest.fixture
def kept(tmp_path):
    def changes():
        found = find_differences(read_rules(tmp_path / "old.rules"), read_rules(tmp_path / "final.rules"))
        return {each.subject: each.after for each in found if not each.subject.startswith("heart_disease")}

    return changes


def test_nothing_rejected_lives_on(review, kept, tmp_path):
    printed = review("accept\nwhat?\na\nr\n").stdout
    assert list(kept()) == ["st_depression IS marked", "classic_pain"]
    assert "2 accepted, 0 edited, 1 rejected" in printed
    final = hes.load(tmp_path / "final.rules")
    assert "frail" not in final.network.outputs["heart_disease"].wiring.concepts
    assert 0 < final.rules.outputs["heart_disease"].calibration < 10
    assert len(final.seen) == 303


def test_rejecting_all_gives_the_old_rules(review, tmp_path):
    review("r\nn\nreject\n")
    assert find_differences(read_rules(tmp_path / "old.rules"), read_rules(tmp_path / "final.rules")) == []


def test_edits_and_going_back(review, kept):
    rule = "RULE classic_pain: IF chest_pain IS asymptomatic THEN heart_disease IS present WITH 0.4"
    printed = review(
        f"r\nb\ne\nmarked = rising(1, 2)\ne\n{rule.replace('asymptomatic', 'none')}\ne\n{rule}\nr\n"
    ).stdout
    assert "none is not a value of chest_pain" in printed
    assert kept() == {"st_depression IS marked": "marked = rising(1, 2)", "classic_pain": rule}


def test_what_an_edit_needs_cannot_be_rejected(review, kept):
    printed = review("r\ne\nRULE classic_pain: IF frail THEN heart_disease IS present\nr\na\n").stdout
    assert "frail is not declared" in printed
    assert set(kept()) == {"classic_pain", "frail", "slow", "frailty"}


@pytest.mark.parametrize("ending", ["", "q\n"])
def test_stopping_keeps_the_decisions(cli, review, kept, tmp_path, ending):
    stopped = review("e\nmarked = rising(1, 2)\nr\n" + ending, "--skip-bad", status=1)
    assert not (tmp_path / "final.rules").exists()
    arguments = arguments_of(stopped.stderr.splitlines()[-1])
    assert arguments[-3:] == ["--skip-bad", "--decisions", str(tmp_path / "final.decisions.txt")]
    cli(*arguments, input="r\n")
    assert kept() == {"st_depression IS marked": "marked = rising(1, 2)"}


def test_the_rest_is_decided_without_a_question(review, kept, tmp_path):
    (path := tmp_path / "decisions.txt").write_text("slow: reject")
    review("", "--decisions", path, "--rest", "accept")
    assert list(kept()) == ["st_depression IS marked", "classic_pain"]
    review("", "--rest", "reject", "--force")
    assert kept() == {}


def test_decisions_from_a_file(review, kept, tmp_path):
    (path := tmp_path / "decisions.txt").write_text("# Agreed.\r\nSlow: Accept\r\nrest: reject\r\n", "utf-8-sig")
    review("", "--decisions", path)
    assert set(kept()) == {"frail", "slow", "frailty"}
    assert "--force" in review("", "--decisions", path, status=1).stderr


def test_faulty_decisions_are_listed_together(review, tmp_path):
    (path := tmp_path / "decisions.txt").write_text("clasic_pain: accept\nslow: accept\nfrailty: reject\n1: maybe\n")
    faults = review("", "--decisions", path, status=1).stderr.splitlines()
    assert [fault.removeprefix(str(path))[:3] for fault in faults] == [":1:", ":3:", ":4:"]
    assert "Did you mean classic_pain?" in faults[0]


def test_a_broken_test_is_reported_and_the_work_is_kept(review, kept):
    assert 'test "pain" failed' in review("r\na\nr\n", status=1, test=TEST).stdout
    assert list(kept()) == ["classic_pain"]


GIVEN = """INPUT x: number  high = rising(-3, 3)
INPUT z: number  high = rising(-3, 3)
OUTPUT y: good, bad {}
RULE first: IF x IS high THEN y IS bad WITH 0.9
DEFAULT y IS good WITH 0.62
"""


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 3000)).round(2)
    return {"x": x, "z": z, "y": np.where(random.random(3000) < 1 / (1 + np.exp(3.5 - x - z)), "bad", "good")}


def propose(loans, cost=""):
    """The given rules, and a fit with another weight, another rule and another default."""
    text = GIVEN.format(f"{cost} CALIBRATION 1").replace("0.9", "0.5").replace("0.62", "0.66")
    proposed = hes.parse(f"{text}RULE second: IF z IS high THEN y IS bad WITH 0.5").rules
    return hes.parse(GIVEN.format(cost)), hes.KnowledgeBase(calibrate(proposed, "y", read_cases(loans, proposed).cases))


@pytest.mark.parametrize("rejected", ["first", "second"])
def test_whatever_is_rejected_the_rare_class_is_found_as_often_and_probabilities_are_true(loans, rejected):
    old, new = propose(loans)
    session = hes.review(old, new, loans)
    assert [group[0].subject for group in session.groups.values()] == ["first", "second"]
    session.load(f"{rejected}: reject\ny IS good: reject\nrest: accept".encode())
    final = session.finish()
    was, now = (each.evaluate(loans).outputs["y"] for each in (old, final.base))
    assert now.measures.classes["bad"].found >= was.measures.classes["bad"].found > 0.3
    assert now.measures.classes["bad"].stated_over_true == pytest.approx(1, abs=0.02)
    assert 0 < now.verdicts["undecided"].share <= 0.1
    assert len(final.base.rules.defaults) == 1
    assert "bad found" in str(final)


def test_a_cost_decides_the_cut_off(loans):
    session = hes.review(*propose(loans, "COST bad 4"), loans)
    session.load(b"second: reject\nrest: accept")
    answers = session.finish().base.run(loans)
    assert answers["y_probability_bad"][answers["y_rules"] == "bad"].min() == pytest.approx(0.2, abs=0.015)


def test_with_every_question_rejected_no_cut_off_or_calibration_stays(loans):
    old, new = propose(loans)
    session = hes.review(old, new, loans)
    session.decide_rest(accept=False)
    assert session.finish().base.rules == old.rules


def test_a_cut_off_that_the_expert_set_is_asked_about_and_kept(loans):
    fitted = propose(loans)[1]
    strict = hes.cutoff(fitted, loans, flag="bad=0.02").base
    session = hes.review(fitted, strict, loans)
    session.decide_rest(accept=True)
    final = session.finish()
    assert final.base.rules.defaults == strict.rules.defaults
    assert "finds less of bad" in str(final)


@settings(max_examples=20)
@given(rule_bases(), st.data())
def test_any_choice_of_changes_gives_valid_rules_with_true_probabilities(old, data):
    name, output = next(iter(old.outputs.items()))
    assume(old.rules and len(output.values) > 1)
    chance = data.draw(st.randoms(use_true_random=True))
    cases = cases_from_values(old, [data.draw(given_values(old)) for _ in range(24)])
    cases = replace(cases, labels={name: np.arange(24.0) % len(output.values)}).weighted(np.arange(24.0) % 5)

    def reweigh(rule):
        votes = tuple(replace(each, weight=chance.choice([0.2, 0.7])) for each in rule.conclusions)
        return rule if rule.standing == "decisive" else replace(rule, conclusions=votes)

    new = calibrate(old.with_each(Rule, reweigh), name, cases)
    session = Review(old, new, SharedRows(cases, cases, np.arange(24)), count_passing)
    session.decide({number: Decision(chance.random() < 0.6) for number in session.groups})
    validate(final := session.rules())
    if final.outputs[name].fitted_to != output.fitted_to:
        stated = evaluate(Hybrid(final), cases).outputs[name].measures.classes.values()
        assert [each.stated for each in stated] == pytest.approx([each.share for each in stated], abs=0.02)
