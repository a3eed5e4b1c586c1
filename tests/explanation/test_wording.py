"""What an explanation says is true, and is said once."""

import pytest

import hes

LOANS = """
INPUT debt: number 0 .. 100 "kEUR"
  heavy = rising(20, 70)
  usual = trapezoid(0, 5, 40, 90)
INPUT employed: yes/no
INPUT owner: yes/no
INPUT bankrupt: yes/no
CONCEPT stable "a steady life"
OUTPUT loan: grant, refuse
RULE job: IF employed THEN stable WITH 0.8
RULE home: IF owner THEN stable WITH 0.5
RULE good: IF stable AND debt IS NOT heavy AND debt IS usual THEN loan IS grant, loan IS NOT refuse WITH 0.002
  BECAUSE "They repay."
RULE drifter: IF NOT stable THEN loan IS refuse WITH 0.5
DECISIVE RULE bust: IF bankrupt THEN loan IS refuse
DEFAULT loan IS refuse WITH 0.2
"""
CLIENT = {"debt": 30, "employed": "yes", "owner": "no", "bankrupt": "no"}


def explained(why_not=None, **changes):
    return hes.parse(LOANS).explain(CLIENT | changes, why_not=why_not)


def test_a_vote_names_its_concepts_and_how_far_they_hold():
    basis = {each.rule: each.basis for each in explained()["loan"].reasons}
    assert basis["good"] == (
        "a steady life: largely (employed)",
        "debt is 30 kEUR (only slightly heavy, usual)",
    )
    assert basis["drifter"] == ("a steady life: not fully (owner: no)",)


def test_a_rule_with_two_votes_is_opened_once():
    text = str(explained())
    assert text.count("They repay.") == 1
    assert "  -0.00  good (very weak, against), as above" in text


def test_an_unknown_is_not_blamed_for_what_a_finding_stopped():
    (obstacle,) = explained("grant", debt=95, employed=None)["loan"].why_not.obstacles
    assert obstacle.text == "The rule “good” does not apply: debt is 95 kEUR (heavy, not usual)."


def test_a_decisive_rule_is_told_once_and_the_votes_briefly():
    text = str(explained(bankrupt="yes"))
    assert "The decisive rule “bust” settles this, whatever the other findings suggest." in text
    assert "The scores, which a decisive rule sets aside: refuse 0.30 and grant 0.64." in text
    assert "Votes on" not in text


def test_the_best_score_is_said_to_be_ruled_out():
    base = hes.parse(
        "INPUT a: yes/no OUTPUT y: p, q, r RULE up: IF a THEN y IS p, y IS q WITH 0.4 "
        "DECISIVE RULE veto: IF a THEN y IS NOT p"
    )
    assert (
        base.explain({"a": "yes"})["y"].summary[0] == "The decisive rule “veto” rules out p, although that scores 1.00."
    )


def test_finding_out_is_told_apart_from_changing():
    first = explained(debt=95, employed=None)["loan"].counterfactuals[0]
    assert first.text == (
        f"If debt were {first.changes['debt']} kEUR (not 95), and it turned out that employed is yes, "
        "the answer would be grant."
    )


def test_nobody_is_sent_to_find_out_what_cannot_break_a_tie():
    base = hes.parse(
        "INPUT a: yes/no INPUT b: yes/no OUTPUT y: p, q, r "
        "RULE both: IF a THEN y IS p, y IS q RULE faint: IF b THEN y IS r WITH 0.2"
    )
    said = base.explain({"a": "yes"})["y"]
    assert said.headline == "Unsettled: nothing is proved for y, and what is still unknown cannot prove an answer."
    assert said.suggestions == ("Judge this case yourself: finding out b would prove nothing.",)
    assert said.gaps == ("Unknown, but cannot change the answer: b.",)
    assert list(base.run({"a": ["yes", "yes"], "b": ["yes", "no"]})["y_verdict"]) == ["undecided", "undecided"]


def test_a_dispute_gives_the_networks_scores_and_a_step_for_this_case(alarm):
    said = alarm.explain({"pressure": 20, "leak": "yes"})["state"]
    assert "scores faulty 0.60 against 0.50 for fine" in said.agreement
    assert said.suggestions[0] == "Confirm leak, on which the two differ most. Then judge this case yourself."


@pytest.mark.parametrize(
    ("debt", "shown"),
    [
        (30.888111888111888, "30.888…"),
        (29.99999999999, "29.999…"),
        (30.1234567, "30.1234567"),
        (1 / 3000, "0.00033333…"),
    ],
)
def test_a_worked_out_number_is_cut_short_and_never_rounded(debt, shown):
    assert f"debt is {shown} kEUR" in str(explained(debt=debt))
