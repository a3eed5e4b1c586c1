"""What an explanation proposes, and how strongly it puts things, stays in proportion."""

import pytest

import hes


def explained(text, **case):
    return hes.parse(text).explain(case)["y"]


@pytest.mark.parametrize(("value", "is_near"), [(0.3, False), (12, True)])
def test_near_a_boundary_means_a_small_change(value, is_near):
    text = "INPUT x: number 0 .. 500\noften = rising(12, 20)\nOUTPUT y: p, q\nRULE r: IF x IS often THEN y IS q"
    assert any("near a boundary" in each for each in explained(text, x=value).suggestions) == is_near


def test_a_counterfactual_takes_a_rounder_number():
    text = """INPUT x: number 0 .. 10 "mm" high = rising(1.9, 2.3) OUTPUT y: p, q
        RULE r: IF x IS high THEN y IS q DEFAULT y IS p WITH 0.41"""
    assert explained(text, x=0.5).counterfactuals[0].changes == {"x": 2.1}


def test_no_value_is_proposed_for_an_input_that_does_not_apply():
    text = """INPUT smokes: yes/no INPUT packs: number 0 .. 9 ONLY IF smokes ELSE 0 OUTPUT y: p, q
        RULE r: IF smokes THEN y IS q DEFAULT y IS p WITH 0.4"""
    (change,) = explained(text, smokes="yes", packs=3).counterfactuals
    assert change.changes == {"smokes": "no", "packs": None}
    assert "packs no longer applied" in change.text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("term", ["gaussian(1e308, 1e308)", "gaussian(1e308, 1e-300)", "bell(1e308, 1e308, 2)"])
def test_a_huge_term_does_not_overflow(term):
    text = f"INPUT x: number t = {term} OUTPUT y: p, q RULE r: IF x IS t THEN y IS q DEFAULT y IS p WITH 0.9"
    assert explained(text, x=1).conclusion == "p"


@pytest.mark.parametrize(
    ("clause", "word"), [("", "narrow"), ("CALIBRATION 2.2", "narrow"), ("CALIBRATION 20", "clear")]
)
def test_a_lead_is_judged_by_its_odds_or_its_share(clause, word):
    votes = [("p", 1), ("p", 0.9), ("q", 1), ("q", 0.9), ("q", 0.11)]
    rules = "".join(f"RULE r{at}: IF a THEN y IS {each} WITH {weight}\n" for at, (each, weight) in enumerate(votes))
    assert f"a {word} lead" in explained(f"INPUT a: yes/no OUTPUT y: p, q {clause}\n{rules}", a="yes").summary[0]
