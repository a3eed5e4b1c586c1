"""An answer whose ONLY IF fails is refused wherever a case comes in."""

import pytest

import hes

RULES = """
INPUT sex: female, male
INPUT pregnant: yes/no ONLY IF sex IS female ELSE no
INPUT weeks: number 0 .. 45 ONLY IF pregnant ELSE 0 BLANK 20
OUTPUT drug: give, withhold
RULE p: IF pregnant OR weeks > 0 THEN drug IS withhold
DEFAULT drug IS give WITH 0.5
"""
MESSAGE = "pregnant applies only if sex IS female"


def test_a_table_names_the_cell_and_can_skip_it(cli, tmp_path):
    (rules := tmp_path / "o.rules").write_text(RULES)
    (cases := tmp_path / "o.csv").write_text("sex,pregnant,weeks\nmale,no,0\nmale,yes,0\n,yes,9\nmale,,\nmale,,4\n")
    for command in ("run", "check"):
        said = cli(command, rules, cases, status=1).stderr
        assert f"row 3, column pregnant: {MESSAGE}" in said and "row 6, column weeks" in said
    answers = hes.load(rules).run(cases, skip_bad=True)
    assert list(answers["drug_conclusion"]) == ["give", "", "withhold", "give", ""]
    assert MESSAGE in cli("explain", rules, "--set", "sex=male", "pregnant=yes", status=1).stderr


@pytest.mark.parametrize("job", [lambda base, case: base.explain(case), lambda base, case: base.run([case])])
def test_python_refuses_it_too(job):
    with pytest.raises(hes.HesError, match=MESSAGE):
        job(hes.parse(RULES), {"sex": "male", "pregnant": "yes"})
