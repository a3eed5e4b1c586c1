"""`check` on `RAISES` and `LOWERS`, and on rules that add evidence."""

import pytest

import hes

HEAD = """\
INPUT age: number 0 .. 120
  RAISES y IS ill
  young = falling(20, 40)
  middle = triangle(20, 45, 70)
  old = rising(50, 70)
INPUT fit: yes/no
  LOWERS y IS ill
DERIVED left: number = 120 - age
CONCEPT frail
OUTPUT y: well, ill, dying
RULE frailty: IF age IS old AND NOT fit THEN frail
"""


def messages(text, kind):
    return [each.message for each in hes.parse(text).check().findings if each.kind == kind]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("IF age IS young THEN y IS ill", ["age RAISES y IS ill (line 2): its vote y IS ill fades as age rises"]),
        ("IF left < 30 THEN y IS well", ["its vote y IS well grows as age rises"]),
        ("IF age IS middle THEN y IS ill", ["can move either way with age"]),
        ("IF frail THEN y IS NOT ill", ["grows as age rises", "its vote y IS NOT ill fades when fit is yes"]),
        ("IF frail THEN y IS ill", []),
        ("IF fit OR age IS young THEN y IS well", []),
    ],
)
def test_a_vote_against_a_direction(rule, words):
    found = messages(f"{HEAD}RULE r: {rule}", "wrong direction")
    assert len(found) == len(words)
    assert all(part in message for part, message in zip(words, found, strict=True))


def test_two_classes_may_both_gain():
    text = HEAD.replace("RAISES y IS ill", "RAISES y IS ill RAISES y IS dying")
    assert not messages(f"{text}RULE r: IF age IS old THEN y IS dying", "wrong direction")


def test_with_a_calibration_a_narrower_rule_adds_evidence():
    text = """INPUT a: yes/no INPUT b: yes/no OUTPUT y: well, ill {}
        RULE broad: IF a THEN y IS ill RULE narrow: IF a AND b THEN y IS ill WITH 0.3 DEFAULT y IS well WITH 0.5"""
    assert messages(text.format(""), "subsumed")
    assert not messages(text.format("CALIBRATION 2"), "subsumed")
