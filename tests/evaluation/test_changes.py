import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hes.cases.values import cases_from_values
from hes.engine.program import Program
from hes.evaluation.changes import group_changes, list_changes
from hes.evaluation.effects import measure_effect
from hes.evaluation.scoring import score_outputs
from hes.language.diff import apply_differences
from hes.language.tree import Input, Output, Rule
from tests.strategies import given_values, rule_bases

OLD = """
INPUT fever: yes/no
INPUT skin: clear, rash
OUTPUT flu: no, yes
RULE hot: IF fever THEN flu IS yes BECAUSE "Fever is the first sign."
DEFAULT flu IS no WITH 0.5
"""
CASES = "fever,skin,cough,flu\nyes,clear,yes,yes\nyes,rash,no,no\nyes,rash,no,no\nyes,rash,yes,yes\nno,clear,yes,yes\n"


@pytest.fixture
def diff(cli, tmp_path):
    def run(new, *more):
        (tmp_path / "old.rules").write_text(OLD)
        (tmp_path / "new.rules").write_text(new)
        return cli("diff", tmp_path / "old.rules", tmp_path / "new.rules", *more, input=CASES).stdout

    return run


def test_layout_is_no_change(diff):
    assert diff("# A comment.\n" + OLD.replace(" THEN", "\n  then")) == "No change in meaning.\n"


def test_evidence_and_changed_cases(diff):
    new = OLD.replace("IF fever", "IF fever AND skin IS clear")
    report = json.loads(diff(new, "-", "--json"))
    (change,) = report["changes"]
    assert [change[key] for key in ("kind", "rule", "covers", "fixes", "breaks")] == [
        "condition changed",
        "hot",
        3,
        2,
        1,
    ]
    assert change["doubtful_because"] == "Fever is the first sign."
    flu = report["outputs"]["flu"]
    assert [(each["case"], each["effect"]) for each in flu["changed"]] == [(2, "fixed"), (3, "fixed"), (4, "broken")]
    assert (flu["accuracy_before"], flu["accuracy_after"]) == pytest.approx((0.4, 0.6))
    assert "covers 3 cases, wholly or in part: it fixes 2 and breaks 1" in diff(new, "-")
    assert "may no longer be true" in diff(new)
    assert "may no longer be true" not in diff(new.replace("first sign", "sign, without a rash"))


def test_bases_with_other_inputs_orders_and_spellings(diff):
    new = """INPUT cough: yes/no INPUT Skin: Rash, Clear OUTPUT flu: yes, no
        RULE c: IF cough THEN flu IS yes DEFAULT flu IS no WITH 0.5"""
    report = json.loads(diff(new, "-", "--json"))
    assert report["outputs"]["flu"]["accuracy_after"] == 1
    evidence = {each["subject"]: (each["fixes"], each["breaks"]) for each in report["changes"]}
    assert evidence == {"cough": (3, 0), "c": (3, 0), "flu": (0, 0), "fever": (2, 0), "hot": (2, 0)}


@given(rule_bases(), st.data())
def test_evidence_is_that_of_undoing_the_group(old, data):
    chance = data.draw(st.randoms(use_true_random=True))
    voting = [rule for rule in old.rules.values() if all(each.name in old.outputs for each in rule.conclusions)]
    edits = {
        rule: chance.choice([None, replace(rule, condition=chance.choice(voting).condition)]) for rule in voting[::2]
    }
    edits = {rule: edit for rule, edit in edits.items() if edit is None or not Program(old).tested_outputs}
    new = old.with_statements(filter(None, (edits.get(each, each) for each in old.statements)))
    output = next(each for each in old.outputs.values() if each.kind == "category")
    truth = np.array([chance.randrange(len(output.values)) for _ in range(20)], dtype=float)
    cases = replace(cases_from_values(old, [data.draw(given_values(old)) for _ in truth]), labels={output.name: truth})
    changes = list_changes(old, new, cases)
    right = Program(new).run(cases)[output.name].answer == truth
    for group in group_changes(changes):
        undone = apply_differences(old, new, [each.difference for each in changes if each not in group])
        was_right = Program(undone).run(cases)[output.name].answer == truth
        assert group[0].effect.fixed.tolist() == np.flatnonzero(right & ~was_right).tolist()
        assert group[0].breaks == (was_right & ~right).sum() <= group[0].covers


def edited(statement, chance):
    if isinstance(statement, Rule) and statement.standing != "decisive" and chance.random() < 0.15:
        if statement.name.startswith("copy") and chance.random() < 0.5:
            return None
        return replace(statement, conclusions=tuple(replace(each, weight=0.35) for each in statement.conclusions))
    if isinstance(statement, Input) and statement.terms and chance.random() < 0.3:
        first, *others = statement.terms
        return replace(statement, terms=(replace(first, points=tuple(at + 1 for at in first.points)), *others))
    return replace(statement, needs=0.6) if isinstance(statement, Output) and chance.random() < 0.2 else statement


@settings(max_examples=12)
@given(rule_bases(), st.data())
def test_in_a_large_base_the_evidence_is_the_same(small, data):
    chance = data.draw(st.randoms(use_true_random=True))
    voting = [each for each in small.rules.values() if each.conclusions[0].value and each.standing != "decisive"]
    copies = (replace(chance.choice(voting), name=f"copy{number}") for number in range(90))
    whole = small.with_statements((*small.statements, *copies))
    old, new = (whole.with_statements(filter(None, (edited(s, chance) for s in whole.statements))) for _ in "12")
    cases = cases_from_values(whole, [data.draw(given_values(whole)) for _ in range(20)])
    cases = replace(cases, labels={name: np.arange(20.0) % 2 for name in whole.outputs})
    changes, after = list_changes(old, new, cases), score_outputs(new, cases)
    for group in group_changes(changes)[::3]:
        undone = apply_differences(old, new, [each.difference for each in changes if each not in group])
        for ours, expected in zip(
            group[0].effect, measure_effect(score_outputs(undone, cases), after, 20), strict=True
        ):
            assert ours.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("30 mg", "300 mg", "advice changed"),
        ("mg/dL", "µmol/L", "unit changed"),
        ("Today", "Last year", "question changed"),
        ("Renal", "Hepatic", "title changed"),
        ("mild", "severe", "description changed"),
        ("Trial", "Hearsay", "reason changed"),
    ],
)
def test_a_change_to_what_people_read_is_named_for_what_it_is(cli, tmp_path, before, after, kind):
    text = """TITLE "Renal" INPUT level: number "mg/dL" ASK "Today's level?" CONCEPT raised "mild"
        OUTPUT dose: usual, low ADVICE low "Give 30 mg"
        RULE a: IF level > 2 THEN raised RULE b: IF raised THEN dose IS low BECAUSE "Trial" """
    (tmp_path / "old.rules").write_text(text, "utf-8")
    (tmp_path / "new.rules").write_text(text.replace(before, after), "utf-8")
    (change,) = json.loads(cli("diff", tmp_path / "old.rules", tmp_path / "new.rules", "--json").stdout)["changes"]
    assert change["kind"] == kind
    assert before in change["summary"]
    assert after in change["summary"]
