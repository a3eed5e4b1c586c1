"""Values and tables given in Python."""

import enum
import io
import json
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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
        ("kind", ["Chest Pain", "cp", "chest pain.", "ＣＰ", "<b>CP</b>", "CP\0"], "chest_pain"),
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


@given(st.integers(-99_999, 99_999), st.integers(1, 4))
def test_every_form_of_a_narrow_number_is_its_decimal(digits, places):
    decimal = Decimal(digits).scaleb(-places)
    base = hes.parse(f"INPUT x: number OUTPUT y: a, b RULE r: IF x = {decimal} THEN y IS b DEFAULT y IS a WITH 0.5")
    narrow = np.array([decimal] * 40, dtype=np.float32)
    alone, mixed = pd.DataFrame({"x": narrow}), pd.DataFrame({"x": narrow, "n": 1})
    frames = [alone, alone[:1], mixed.astype(float), pl.DataFrame({"x": narrow}), pl.DataFrame({"x": [decimal]})]
    rows = [alone.iloc[0], mixed.iloc[0], frames[3].row(0, named=True), {"x": narrow[0]}, {"x": decimal}]
    rows.append({"x": np.array(narrow[0])})
    tables = [*frames, *([dict(row)] for row in rows), alone.to_dict("records")]
    assert {answer for table in tables for answer in base.run(table)["y_rules"]} == {"b"}
    assert {base.explain(row)["y"].conclusion for row in rows} == {"b"}


def test_half_precision_and_true_doubles():
    half = pd.DataFrame({"size": [2.31]}, dtype="float16")
    base = hes.parse("INPUT size: number OUTPUT y: a, b RULE r: IF size = 2.31 THEN y IS b")
    assert base.run(half)["y_rules"][0] == base.explain(half.iloc[0])["y"].conclusion == "b"
    doubles = [1000.03125, 0.1 + 0.2, 2.0**40, 2.0**-12, 1 / 3, 999_999.875]
    assert read_cases({"size": np.array(doubles)}, base.rules).cases.values[0].tolist() == doubles


@pytest.mark.parametrize(
    "cell",
    [["CP"], [], ("CP", ["x"]), {"CP"}, {"CP": 1}, np.array(["CP"]), "cough; CP", "['CP']", "cough and chest pain"],
)
def test_several_values_are_not_some_other_value(cell):
    for attempt in (lambda: BASE.run([{"kind": cell}] * 40), lambda: BASE.explain({"kind": cell})):
        with pytest.raises(hes.HesError, match="several values"):
            attempt()


def test_lists_in_frames_and_parquet(tmp_path):
    (frame := pl.DataFrame({"size": [1], "kind": [["CP"]]})).write_parquet(path := tmp_path / "cases.parquet")
    arrow = pd.read_parquet(path, dtype_backend="pyarrow")
    for table in (frame, path, frame.to_pandas(), arrow, frame.with_columns(kind=pl.struct("size"))):
        with pytest.raises(hes.HesError, match=r"row 1, column kind: .* several values"):
            BASE.run(table)


def test_what_an_open_category_takes():
    kinds = enum.Enum("kinds", ["chest_pain"])
    assert parse_value(RULES.inputs["kind"], kinds.chest_pain) == "chest_pain"
    assert [parse_value(RULES.inputs["kind"], each) for each in ("ear, nose", "3,5")] == ["ear, nose", "3,5"]
    with pytest.raises(hes.HesError, match="spreadsheet's error"):
        parse_value(RULES.inputs["kind"], "#REF!")


def test_the_type_of_a_column_that_no_rule_reads_is_of_no_account():
    odd = {
        "sparse": pd.arrays.SparseArray([1.0]),
        "lists": pd.array([[1]], dtype=pd.ArrowDtype(pa.list_(pa.int8()))),
        "month": pd.period_range("2024-01", periods=1, freq="M"),
    }
    tables = [
        pd.DataFrame({"size": pd.arrays.SparseArray([3.0]), **odd}),
        pd.DataFrame([[3, 1, 2]], columns=["size", "note", "note"]),
        pl.DataFrame({"size": pl.Series([3], dtype=pl.Int128), "kind": pl.Series([3], dtype=pl.Int128)}),
        pa.table({"size": [3], "view": pa.array([[1]], pa.list_view(pa.int8()))}),
        {"size": [3], "picture": np.zeros((1, 2, 2))},
    ]
    assert [BASE.run(table)["y_rules"][0] for table in tables] == ["b"] * len(tables)


@pytest.mark.parametrize(
    ("cell", "test", "answer"),
    [
        ("<0.01", "x < 0.01", "b"),
        ("<0.01", "x >= 0.01", "a"),
        ("<0.01", "x = 0.01", "a"),
        ("<0.01", "x < 0.005", ""),
        ("< 0,01 ng/mL", "x >= 0", "b"),
        ("≤0.01", "x < 0.01", ""),
        ("<=0.01", "x <= 0.01", "b"),
        (">5000", "x > 5000", "b"),
        (">5000", "x <= 5000", "a"),
        (">=5000", "x > 5000", ""),
    ],
)
def test_a_limit_is_some_value_beyond_it(cell, test, answer, cli, saved):
    rules = f'INPUT x: number 0 .. 9000 "ng/mL" OUTPUT y: a, b RULE r: IF {test} THEN y IS b DEFAULT y IS a WITH 0.5'
    base, path = hes.parse(rules), saved(rules, "x.rules")
    assert base.run({"x": [cell]})["y_conclusion"][0] == (base.explain({"x": cell})["y"].conclusion or "") == answer
    from_file = cli("explain", path, saved(f'x\n"{cell}"\n'), "--json").stdout
    assert from_file == cli("explain", path, "--set", f"x={cell}", "--json").stdout
    assert f'"conclusion": {json.dumps(answer or None)}' in cli("consult", path, "--json", input=cell).stdout


@pytest.mark.parametrize("cell", ["<0", ">5000", "<", "<small", "<<1"])
def test_a_limit_that_nothing_meets(cell):
    with pytest.raises(hes.HesError, match="size: "):
        parse_value(RULES.inputs["size"], cell)


@pytest.mark.parametrize("cell", ["<0.01", "<=3", ">0", ">=17", "<1e-20"])
def test_a_limit_comes_back_as_given(cell):
    assert given_values(RULES, read_cases([{"size": cell}], RULES).cases, 0)["size"] == cell


@pytest.mark.parametrize(
    ("declared", "value"),
    [('number "%"', 7), ('number "% of normal"', 7), ("number 0 .. 100", 7), ("number 0 .. 1", 0.07), ("yes/no", 0.07)],
)
def test_a_percentage_is_read_as_declared(declared, value):
    assert parse_value(hes.parse(f"INPUT x: {declared} OUTPUT y: a, b").rules.inputs["x"], "7%") == value


@pytest.mark.parametrize("declared", ["number", "number 0 .. 15", 'number 0 .. 100 "mg"'])
def test_a_percentage_that_could_be_either(declared):
    with pytest.raises(hes.HesError, match=r"could mean 7 or 0\.07"):
        hes.parse(f"INPUT x: {declared} OUTPUT y: a, b").run([{"x": "7%"}])


def test_genotypes_are_told_apart_or_refused():
    rules = "INPUT g: {} OUTPUT y: a, b RULE r: IF g IS aa THEN y IS b DEFAULT y IS a WITH 0.5"
    coded = hes.parse(rules.format('aa, other, ... CODES "AA" = other, "Aa" = other'))
    assert coded.run({"g": ["AA", "Aa", "aa", "OTHER"]})["y_rules"].tolist() == ["a", "a", "b", "a"]
    for base, cell in (
        (coded, "aA"),
        (hes.parse(rules.format("aa, ...")), "AA"),
        (hes.parse(rules.format("aa, ND")), "Aa"),
    ):
        with pytest.raises(hes.HesError, match="only in capitals"):
            base.run({"g": [cell]})
    assert hes.parse(rules.format("a, aa, aaa")).run({"g": ["AA"]})["y_rules"].tolist() == ["b"]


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


def test_a_partition_does_not_guess_what_a_point_means():
    dask = pytest.importorskip("dask.dataframe")
    cases = dask.from_pandas(pd.DataFrame({"size": ["2,5", "7", "1.234", "8"]}), npartitions=2)
    with pytest.raises(hes.HesError, match=r'"1\.234" is ambiguous'):
        BASE.run(cases).compute()


@pytest.mark.parametrize("kind", ["{}, other, ...", "{}, other", "any of {}, other, ..."])
@pytest.mark.parametrize("pair", [("Crohn's", "Crohn’s"), ("non-ulcer", "non–ulcer"), ("d'Arc's", "D‘Arc´s")])
def test_curly_marks_match_straight_ones_either_way(kind, pair):
    for declared, typed in (pair, pair[::-1]):
        test, values = "HAS" if "any of" in kind else "IS", kind.format(f'"{declared}"')
        base = hes.parse(f'INPUT x: {values}\nOUTPUT y: a, b\nRULE r: IF x {test} "{declared}" THEN y IS b')
        assert list(base.run([{"x": typed}])["y_conclusion"]) == ["b"]
        assert base.explain({"x": typed})["y"].conclusion == "b"


def test_a_test_may_give_an_open_value_with_a_curly_apostrophe():
    rules = """INPUT x: "Crohn's", other, ...\nOUTPUT y: a, b\nRULE r: IF x IS "Crohn's" THEN y IS b\n"""
    assert hes.parse(rules + 'TEST t: GIVEN x = "Crohn’s" EXPECT y IS b').test()


def test_values_that_differ_only_in_an_apostrophe_stay_apart():
    variable = hes.parse("""INPUT x: "5'", "5′", ...\nOUTPUT y: a, b""").rules.inputs["x"]
    assert [parse_value(variable, each) for each in ("5'", "5′")] == ["5'", "5′"]
