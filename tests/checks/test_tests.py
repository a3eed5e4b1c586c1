import pytest

BASE = """
INPUT age: number 0 .. 120
  old = rising(50, 70)
INPUT fever: yes/no
INPUT cough: yes/no
OUTPUT flu: no, yes
RULE hot: IF fever AND age IS old THEN flu IS yes
RULE chest: IF cough THEN flu IS yes WITH 0.4
DECISIVE RULE newborn: IF age < 1 THEN flu IS no
DEFAULT flu IS no WITH 0.4
"""


@pytest.fixture
def tested(cli, tmp_path):
    def run(test, status):
        (tmp_path / "base.rules").write_text(BASE + test)
        return cli("test", tmp_path / "base.rules", status=status).stdout

    return run


def test_passing_and_coverage(tested):
    printed = tested('TEST "t": GIVEN age = 80, fever = yes EXPECT flu IS yes', 0)
    assert printed == "1 test passed.\nNo test covers 2 rules:\n  chest (line 8)\n  newborn (line 9)\n"


def test_no_tests(tested):
    assert "has no tests" in tested("", 0)


@pytest.mark.parametrize(
    ("given", "expected", "phrases"),
    [
        (
            "age = 55, fever = yes, cough = no",
            "IS yes",
            ["rules answer no", "0.25 for yes", "age IS old holds only to 0.25"],
        ),
        ("age = 30, cough = yes", "IS no", ["a tie between no and yes"]),
        ("age = 0, cough = yes", "IS yes", ["a decisive rule rules that out", "newborn is decisive"]),
        ("age = 80, cough = no", "IS no CONCLUDED", ["unsettled", "Not given fever"]),
        ("age = 80, fever = yes", "UNDECIDED", ["the rules conclude yes"]),
    ],
)
def test_why_a_test_fails(tested, given, expected, phrases):
    printed = tested(f'TEST "t": GIVEN {given} EXPECT flu {expected}', 1)
    assert "base.rules:11:" in printed
    assert [phrase for phrase in phrases if phrase not in printed] == []
