"""What drafting makes of codes, counts, long lists of values, and columns that give the outcome away."""

import numpy as np
import pytest

import hes
from hes.cases.drafting import draft_base

RANDOM = np.random.default_rng(0)
COUNT = 600
OUTCOMES = np.array(["ill", "well"] * (COUNT // 2))
MEASURED, AGES = RANDOM.uniform(0, 10, COUNT).round(1), RANDOM.integers(18, 91, COUNT)


def with_code(column, *codes, share=0.1):
    return np.where(np.arange(COUNT) < share * COUNT, np.resize(codes, COUNT), column)


def drafted(column, heading="x"):
    return draft_base({heading: column, "y": OUTCOMES}, "y")


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        (with_code(MEASURED, -999), ["-999"]),
        (with_code(MEASURED, -999, share=0.001), ["-999"]),
        (with_code(MEASURED - 5, -99, 9999), ["-99", "9999"]),
        (with_code(MEASURED, -1), ["-1"]),
        (with_code(AGES, -1), ["-1"]),
        (with_code(AGES, 998, 999), ["998", "999"]),
        (with_code(AGES - 18, -7, -8, -9), ["-9", "-8", "-7"]),
        (with_code(RANDOM.poisson(2, COUNT), 99), ["99"]),
        (with_code(RANDOM.lognormal(10, 1, COUNT).round(), -999), ["-999"]),
        (with_code(np.append(MEASURED[2:] * 20, [400, 588]), 999), ["999"]),
        # Real values: a common 0, caps, the end of a tail, prices, and numbers that are often negative.
        (with_code(MEASURED + 50, 0, share=0.6), []),
        (RANDOM.integers(0, 130, COUNT).clip(max=99), []),
        (with_code(AGES, 99), []),
        (RANDOM.lognormal(5, 1, COUNT).round().clip(max=999), []),
        (RANDOM.choice([9, 19, 49, 999], COUNT), []),
        (with_code(RANDOM.normal(0, 3, COUNT).round(), -1), []),
        (RANDOM.integers(-1, 2, COUNT), []),
        (RANDOM.integers(-1, 25, COUNT), []),
        (RANDOM.integers(-9, 10, COUNT), []),
    ],
)
def test_special_codes(column, codes):
    draft = drafted(column)
    variable = draft.base.inputs["x"]
    assert list(variable.codes) == [(code, None) for code in codes]
    assert all(code in draft.notes[0] for code in codes)
    assert not any(float(code) in term.points for code in codes for term in variable.terms)


def test_a_code_does_not_cost_the_column():
    ratio = with_code(MEASURED, -999, share=0.15)
    base = hes.learn({"ratio": ratio, "y": np.where(ratio > 6, "bad", "good")}, "y", estimate=False).base
    assert list(base.run({"ratio": [5, 7]})["y_rules"]) == ["good", "bad"]


@pytest.mark.parametrize(
    ("heading", "share", "kind"),
    [
        ("falls", 0.08, "number"),
        ("falls", 0.3, "fact"),
        ("n_falls", 0.3, "number"),
        ("NumberOfFalls", 0.3, "number"),
        ("has_fallen", 0.01, "fact"),
    ],
)
def test_a_column_of_0_and_1(heading, share, kind):
    column = (np.arange(COUNT) < share * COUNT).astype(int)
    assert drafted(column, heading).base.inputs[heading].kind == kind
    assert drafted(np.where(column, "yes", "no"), heading).base.inputs[heading].kind == "fact"


def test_many_columns_of_0_and_1_are_facts():
    table = {f"sign_{letter}": (RANDOM.random(COUNT) < 0.07).astype(int) for letter in "abcdefghij"}
    assert {each.kind for each in draft_base(table | {"y": OUTCOMES}, "y").base.inputs.values()} == {"fact"}


def test_of_hundreds_of_values_only_the_telling_ones_are_listed():
    codes = RANDOM.integers(0, 400, 6000)
    is_bad = RANDOM.random(6000) < np.where(codes % 40 == 0, 0.9, 0.05)
    table = {"dealer": [f"d{code}" for code in codes], "y": np.where(is_bad, "bad", "good")}
    result = hes.learn(table, "y", estimate=False, generations=0)
    values = result.base.rules.inputs["dealer"].values
    assert {f"d{code}" for code in range(0, 400, 40)} <= set(values)
    assert len(values) < 30
    assert all(change.kind != "declaration changed" for change in result.changes)
    assert result.base.evaluate(table).outputs["y"].measures.auc > 0.6
    assert result.base.evaluate(table).in_training == 6000
    assert "has 400 values" in hes.api.init(table, "y").notes[0]


def test_the_choice_of_values_does_not_flatter_the_estimate():
    table = {"dealer": [f"d{code}" for code in RANDOM.integers(0, 300, 2400)], "y": RANDOM.choice(["a", "b"], 2400)}
    assert hes.compare(table, methods=["keller"]).methods["keller"].auc < 0.54
    assert hes.learn(table, "y", method="boxes").estimate.outputs["y"].auc_after < 0.54


IS_ILL = OUTCOMES == "ill"


@pytest.mark.parametrize(
    ("column", "how"),
    [
        (np.where(IS_ILL, "treated", "sent home"), "in every case"),
        (np.where(IS_ILL ^ (np.arange(COUNT) < 5), 20, 0) + MEASURED, "in nearly every case"),
        (np.where(IS_ILL & (MEASURED > 3), MEASURED, np.nan), "filled in only where that is ill"),
        (np.where(IS_ILL & (MEASURED > 3), MEASURED, 0), "other than 0 only where that is ill"),
        (IS_ILL * 3.3 + RANDOM.normal(size=COUNT), None),  # An excellent test, with an AUC of 0.99.
        ([f"d{code}" for code in RANDOM.integers(0, 250, COUNT)], None),
    ],
)
def test_a_column_that_gives_the_outcome_away_is_named(column, how):
    notes = [note for note in hes.api.init({"Later on": column, "y": OUTCOMES}, "y").notes if "give away" in note]
    assert [how in note and "--ignore later_on" in note for note in notes] == [True] * bool(how)


def test_learn_and_refine_say_how_to_leave_it_out():
    table, quick = {"x": MEASURED, "treated": IS_ILL, "y": OUTCOMES}, {"estimate": False, "generations": 0}
    assert "--ignore treated" in hes.learn(table, "y", **quick).notes[0]
    text = "INPUT x: number INPUT treated: yes/no {} OUTPUT y: ill, well RULE r: IF x > 5 THEN y IS ill"
    assert "PROTECTED" in hes.refine(hes.parse(text.format("")), table, **quick).notes[0]
    assert "give away" not in str(hes.refine(hes.parse(text.format("PROTECTED")), table, **quick))
