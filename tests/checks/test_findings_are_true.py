"""What `hes check` proves is held against the engine, on generated bases."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import hes
from hes.cases.values import cases_from_values
from hes.checks.check import find_weak_spots
from hes.engine.answers import NO_CLASS, Verdict
from hes.engine.program import Program
from hes.language.edits import remove_statements
from hes.language.lexer import print_label, print_name
from hes.language.printer import print_condition
from tests.strategies import given_values, rule_bases


def yes_or_no(base, case):
    """For a finding that is only claimed of such cases."""
    return {
        name: float(round(value)) if base.inputs[name].kind == "fact" and value else value
        for name, value in case.items()
    }


def is_defied(conclusion, answers):
    return (answers.output.values[answers.answer[0]] == conclusion.value) == conclusion.against


@settings(max_examples=60)
@given(rule_bases(), st.data())
def test_findings_are_true(base, data):
    drawn = [data.draw(given_values(base)) for _ in range(25)]
    graded, plain = cases_from_values(base, drawn), cases_from_values(base, [yes_or_no(base, each) for each in drawn])
    program = Program(base)
    for finding in find_weak_spots(base):
        cases = plain if "plain yes or no" in finding.message else graded
        rule = base.rules.get(finding.subject)
        example = cases_from_values(base, [finding.example or {}])
        if finding.kind == "never holds" and "can never fire" in finding.message:
            assert not program.bounds(cases, [rule.condition])[0, 0].any(), print_condition(rule.condition)
        elif finding.kind == "cannot win":
            for name, answers in program.run(cases).items():
                for won in answers.answer[answers.proved]:
                    assert finding.subject not in (
                        name,
                        f"{print_name(name)} IS {print_label(answers.output.values[won])}",
                    )
        elif finding.kind == "nothing fires":
            assert program.run(example)[finding.subject].verdict[0] == Verdict.UNDECIDED
        elif finding.kind == "outvoted":
            answers = program.run(example)
            assert program.bounds(example, [rule.condition])[0, 0, 0] >= 0.5 - 1e-9
            assert any(is_defied(each, answers[each.name]) for each in rule.conclusions if each.name in answers)
        elif finding.kind == "conflict":
            assert any(program.run(example)[each.name].answer[0] == NO_CLASS for each in rule.conclusions)
        elif finding.kind == "subsumed" and base.logic == "minmax" and len(rule.conclusions) == 1:
            before, after = program.run(cases), Program(remove_statements(base, [rule])).run(cases)
            if not program.tested_outputs:
                assert all(np.array_equal(before[name].answer, after[name].answer) for name in before)


def test_what_a_degree_makes_possible_is_not_called_impossible():
    base = hes.parse("""INPUT f: yes/no INPUT n: number 0 .. 9 OUTPUT y: a, b, c
        RULE torn: IF f AND NOT f THEN y IS a RULE beyond: IF f AND n > 9 THEN y IS b""")
    assert base.explain({"f": 0.5, "n": 1})["y"].conclusion == "a"
    claims = [each for each in find_weak_spots(base.rules) if each.kind in ("never holds", "cannot win")]
    assert {each.subject: "plain yes or no" in each.message for each in claims}.items() >= {
        ("torn", True),
        ("beyond", False),
    }


def test_a_degree_after_else_is_not_taken_for_yes_or_no():
    base = hes.parse("""INPUT a: yes/no INPUT f: yes/no ONLY IF a ELSE 0.3 OUTPUT y: p, q
        RULE torn: IF f AND NOT f THEN y IS p""")
    assert base.explain({"a": "no"})["y"].conclusion == "p"
    assert "never holds" not in {each.kind for each in find_weak_spots(base.rules)}
