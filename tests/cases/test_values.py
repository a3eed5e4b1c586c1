"""Values and tables given in Python."""

import io
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hes
from hes.cases.reader import read_cases
from hes.cases.values import cases_from_values, given_values, parse_given, parse_value

BASE = hes.parse("""
INPUT size: number 0 .. 5000 "mm"
  CODES 999 = UNKNOWN
  small = falling(10, 20)
  middling = triangle(10, 20, 30)
INPUT sign: yes/no BLANK no
INPUT kind: chest_pain, 3, NA, "+ve", ... CODES "CP" = chest_pain
INPUT reply: no, yes
OUTPUT y: a, b
RULE r: IF size >= 2.3 THEN y IS b
DEFAULT y IS a WITH 0.5
""")
RULES = BASE.rules


@pytest.mark.parametrize(
    ("name", "raws", "value"),
    [
        ("size", [2.3, "2,3", " 2.3 mm", np.float32(2.3), "23e-1"], 2.3),
        ("size", ["1 234,5", "1,234.5", "1.234,5", "1'234.5"], 1234.5),
        ("size", [None, "", "?", "N/A", "null", "Unknown", math.nan, pd.NA, pd.NaT, 999, "999.0"], None),
        ("size", ["SMALL"], "small"),
        ("sign", ["Y", "TRUE", 1, True, np.True_, "1.0"], 1.0),
        ("sign", ["", None, "n", False], 0.0),
        ("sign", ["0,7", 0.7], 0.7),
        ("kind", ["Chest Pain", "cp"], "chest_pain"),
        ("kind", [3, 3.0, "3.0", np.int8(3)], "3"),
        ("kind", ["NA", "na"], "NA"),
        ("kind", ["'+ve"], "+ve"),
        ("kind", ["cough"], "cough"),
        ("reply", [True, "Y", 1.0], "yes"),
    ],
)
def test_spellings(name, raws, value):
    assert [parse_value(RULES.inputs[name], raw) for raw in raws] == [value] * len(raws)


@pytest.mark.parametrize("raw", ["1,234", "1_000", "inf", math.inf, 10**400, -1, True, [1], "1,2,3", 2j])
def test_what_is_no_size(raw):
    with pytest.raises(hes.HesError, match="size: "):
        parse_value(RULES.inputs["size"], raw)
    with pytest.raises(hes.HesError, match="row 1, column size"):
        BASE.run([{"size": raw}])


def test_a_case_comes_back_as_given():
    case = parse_given(RULES, {"Size": "small", "SIGN": "y", "kind": "CP", "y": "anything"})
    cases = cases_from_values(RULES, [case, {"size": "middling", "kind": "cough"}])
    assert (cases.values[0].tolist(), cases.highs[0].tolist(), cases.values[2, 1]) == ([0, 20], [10, 20], 4)
    assert given_values(RULES, cases, 0) == {"size": "small", "sign": 1.0, "kind": "chest_pain", "reply": None}


def test_faults_in_a_case_come_together():
    with pytest.raises(hes.HesError, match=r"(?s)Did you mean size\?.*reply: .*Did you mean yes\?"):
        parse_given(RULES, {"sise": 1, "reply": "yess"})


texts = st.sampled_from(["small", "?", "", "999", "NaN", "inf", "1e2", "+5", ".5", "5.", " 1", "0x1", "y", "3.0", "-0"])


@given(st.lists(texts | st.text("019.e-+_ ", max_size=4), min_size=1, max_size=8), st.sampled_from(list(RULES.inputs)))
def test_a_column_means_what_its_cells_mean(cells, name):
    rows = []
    for cell in cells:
        try:
            rows.append({name: parse_value(RULES.inputs[name], cell)})
        except hes.HesError:
            continue
    expected = cases_from_values(RULES, rows)
    for column in (cells, pl.Series(cells), pd.Series(cells), np.array(cells)):
        cases = read_cases({name: column}, RULES, skip_bad=True, allow_missing=True).cases
        np.testing.assert_array_equal(cases.values, expected.values)
        np.testing.assert_array_equal(cases.highs, expected.highs)


def test_every_kind_of_table_gives_the_same_answers(rules, clean, saved):
    base = hes.load(rules)
    polars = pl.read_csv(io.StringIO(clean))
    pandas = pd.DataFrame(polars.to_dict(as_series=False), index=[5, 5, 1])
    tables = [
        polars,
        polars.lazy(),
        polars.cast({"age": pl.Float32, "region": pl.Categorical, "monthly_income": pl.Decimal(9, 2)}),
        polars.with_columns(pl.col("Smokes?") == "yes"),
        pandas,
        pandas.convert_dtypes(),
        pandas.astype(object),
        pandas.astype("category"),
        polars.to_dicts(),
        polars.to_dict(as_series=False),
        {column.name: column.to_numpy() for column in polars},
    ]
    expected = base.run(saved(clean))["risk_score_high"].tolist()
    assert expected == pytest.approx([0.775, 0.5, 0])
    assert [base.run(table)["risk_score_high"].tolist() for table in tables] == [expected] * len(tables)


def test_single_precision_meets_a_threshold_as_written():
    assert BASE.run({"size": np.array([2.3, 2.2], dtype=np.float32)})["y_rules"].tolist() == ["b", "a"]


def test_a_key_left_out_is_unknown_but_none_is_an_empty_cell():
    cases = read_cases([{"size": 1, "sign": None}, {"Size": 2}, {}], RULES).cases
    np.testing.assert_array_equal(cases.values[:2], [[1, 2, np.nan], [0, np.nan, np.nan]])
    assert BASE.run([{"sign": 1}])["y_verdict"].tolist() == ["unsettled"]
    assert len(BASE.run([])["y_verdict"]) == 0


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"size": 1}, "list of one dict"),
        ({"size": [1], "sign": [1, 0]}, "has 2 cells"),
        ([[1, 2]], "expected a dict"),
        ([{"sizes": 1, "sign": 1}], 'Is it "sizes"'),
        (pd.DataFrame([[1, 2]], columns=["size", "size"]), "is repeated"),
        (np.zeros((2, 2)), "not ndarray"),
    ],
)
def test_what_is_no_table(table, message):
    with pytest.raises(hes.HesError, match=message):
        BASE.run(table)


def test_outcomes_are_checked_only_when_needed():
    table = {"size": [1, 2, 3], "y": ["b", "c", ""]}
    np.testing.assert_array_equal(read_cases(table, RULES).cases.labels["y"], [1, np.nan, np.nan])
    with pytest.raises(hes.HesError, match='row 2, column y: "c"'):
        read_cases(table, RULES, labels=True)
    with pytest.raises(hes.HesError, match='no column "y" with the true outcome'):
        read_cases({"size": [1]}, RULES, labels=True)


def test_groups_skip_bad_rows_and_keep_unnamed_ones_apart():
    table = read_cases(
        {"size": [1, -1, 1, 1, 1], "Ward": ["a", "b", " A", "", None]}, RULES, group="ward", skip_bad=True
    )
    first, second, third, fourth = table.cases.groups
    assert first == second
    assert len({first, third, fourth}) == 3
    assert (table.rows.tolist(), table.record(1)) == ([1, 3, 4, 5], {"size": "-1", "Ward": "b"})


@pytest.mark.parametrize("kind", ["polars", "pandas", "categories"])
def test_a_few_rows_of_a_frame_read_as_they_do_among_many(heart_rules, heart_cases, kind):
    frame = pl.read_csv(heart_cases, null_values=["?"]).with_columns(pl.col("st_depression").cast(pl.Float32))
    if kind == "categories":
        frame = frame.with_columns(pl.col(pl.String).cast(pl.Categorical))
    frame, rules = frame if kind == "polars" else frame.to_pandas(), hes.load(heart_rules).rules
    pieces = [read_cases(frame[start : start + 20], rules).cases.values for start in range(0, len(frame), 20)]
    np.testing.assert_array_equal(np.hstack(pieces), read_cases(frame, rules).cases.values)
