"""`hes init`, and the drafting that `hes learn` shares."""

import csv
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hes
from hes.cases.drafting import draft_base, draft_terms
from hes.cases.numerals import round_number
from hes.cases.reader import read_cases
from hes.cases.tables import open_table
from hes.language.printer import print_rules

OUTCOMES = ["ill", "well"] * 20


def test_the_draft_runs_once_its_example_is_uncommented(cli, heart_cases, tmp_path):
    cli("init", heart_cases, "--target", "Heart Disease", "-o", path := tmp_path / "new.rules")
    assert not hes.load(path).rules.rules
    base = hes.parse(re.sub(r"(?m)^# (?=RULE|DEFAULT|  )", "", path.read_text()))
    assert len(base.rules.inputs) == 13
    assert list(base.rules.rules) == ["example"]
    assert len(base.run(heart_cases)["heart_disease_rules"]) == 303
    cli("fmt", path, "--check")


def test_rules_are_replaced_only_with_force(cli, heart_cases, saved):
    arguments = "init", heart_cases, "--target", "heart_disease", "-o", (path := saved("mine", "new.rules"))
    assert "--force" in cli(*arguments, status=1).stderr
    assert path.read_text() == "mine"
    cli(*arguments, "--force")
    assert "INPUT age" in path.read_text()


def test_what_is_left_out():
    random = np.random.default_rng(0)
    useless = {
        "n": random.permutation(40),
        "PatientID": [7, 8, 9, 10] * 10,
        "patient_no": random.integers(0, 15, 40),
        "name": [f"P{number}" for number in range(40)],
        "postcode": [f"0{number * 37}" for number in range(40)],
        "seen": ["02/03/2024", "2024-03-04"] * 20,
        "site": ["A"] * 40,
        "blank": ["", "?"] * 20,
        "ward": ["a", "b"] * 20,
    }
    useful = {
        "income": np.sort(random.choice(90_000, 40, replace=False)),
        "NO": random.random(40),
        "number_of_falls": random.integers(0, 5, 40),
        "valid": ["Y", "no"] * 20,
    }
    draft = draft_base(useless | useful | {"state": OUTCOMES}, "state", group="ward")
    assert list(draft.left_out) == list(useless)
    assert [each.kind for each in draft.base.inputs.values()] == ["number", "number", "number", "fact"]


def test_a_heading_with_signs_is_kept_for_explanations():
    headings = ["Loan / value", "BMI (kg/m²)", "Smokes?", "Sepal.Length", "max rate"]
    table = {each: [1.5, 2.5, 3.25, 7.5] * 10 for each in headings} | {"state": OUTCOMES}
    labels = [each.label for each in draft_base(table, "state").base.inputs.values()]
    assert labels == ["loan / value", "BMI (kg/m²)", None, None, None]


def test_kinds_of_column():
    table = {
        "Pain type": ["Sharp pain", "sharp_pain", "dull", "dull"] * 10,
        "children": ["0", "1", "2.0", "3+"] * 10,
        "continent": ["NA", "EU", "AS", "EU"] * 10,
        "colour": ["red", "blue", "NA"] * 13 + ["green"],
        "dose (mg)": [f"{number},5" for number in range(39)] + ["n.d."],
        "state": OUTCOMES,
    }
    draft = draft_base(table, "state")
    inputs = draft.base.inputs
    assert [each.values for each in inputs.values()][:4] == [
        ("dull", "Sharp_pain"),
        ("0", "1", "2", "3+"),
        ("AS", "EU", "NA"),
        ("blue", "green", "red"),
    ]
    assert [name for name, each in inputs.items() if each.allows_others] == ["colour"]
    assert (inputs["dose_mg"].column, inputs["dose_mg"].codes) == ("dose (mg)", (("n.d.", None),))
    assert any("n.d." in note for note in draft.notes)
    assert not draft_base(table, "state", terms=False).base.inputs["dose_mg"].terms


@pytest.mark.parametrize(
    ("cells", "values", "note"),
    [
        (["NA", "EU"], ("EU", "NA"), 'has "NA" as one of its values'),
        (["NA", "EMEA", "APAC"], ("APAC", "EMEA", "NA"), 'has "NA" as one of its values'),
        (["NA", "Europe", "Asia"], ("Asia", "Europe"), 'In x, "NA" is read as unknown'),
        (["Na", "K", "Cl"], ("Cl", "K"), 'In x, "Na" is read as unknown'),
        (["null", "one", "two", "?"], ("one", "two"), 'In x, "null" is read as unknown'),
    ],
)
@pytest.mark.parametrize("target", ["x", "state"])
def test_a_value_spelled_like_unknown_is_kept_or_named(cells, values, note, target):
    draft = draft_base({"x": (cells * 20)[:40], "state": OUTCOMES}, target)
    assert draft.base.variables["x"].values == values
    assert [note in each for each in draft.notes] == [True]


def test_a_column_that_such_a_value_empties_says_so():
    draft = draft_base({"gene": ["null", "present"] * 20, "x": [1, 2, 3, 4] * 10, "state": OUTCOMES}, "state")
    assert draft.left_out == {"gene": 'it has only one value, since "null" is read as unknown'}


def test_a_tick_box_is_a_fact_whose_empty_cells_mean_no():
    table = {"defaulted": ["TRUE", "", "", "TRUE"] * 5, "y": ["bad", "good", "good", "bad"] * 5}
    result = hes.learn(table, "y", estimate=False)
    assert list(result.base.run(table)["y_conclusion"]) == table["y"]
    assert "empty is read as no" in result.notes[0]


@pytest.mark.parametrize(
    ("form", "unit", "last"),
    [
        ("{}%", "%", 39),
        ("{},5 %", "%", 39.5),
        ("${},200.50", "$", 39_200.5),
        ("${},200", "$", 39_200),
        ("-£{}", "£", -39),
        ("(${}.00)", "$", -39),
        ("{}.200,50 €", "€", 39_200.5),
        ("{} kg", "kg", 39),
    ],
)
def test_numbers_with_a_sign_or_unit(form, unit, last):
    table = {"x": [form.format(max(number, 1)) for number in range(40)], "state": OUTCOMES}
    base = draft_base(table, "state").base
    assert (base.inputs["x"].kind, base.inputs["x"].unit, base.inputs["x"].codes) == ("number", unit, ())
    assert read_cases(table, base).cases.values[0, -1] == last


@pytest.mark.parametrize(
    "bands", [["<=50K", ">50K"], ["<5", ">=5"], ["<20", "20-39", "40-59", ">60"], ["1st", "2nd", "3rd"], ["1A", "2A"]]
)
def test_bands_are_categories(bands):
    assert draft_base({"x": (bands * 20)[:40], "state": OUTCOMES}, "state").base.inputs["x"].kind == "category"


@pytest.mark.parametrize("method", ["hes", "nefclass", "boxes"])
def test_learning_from_results_beyond_a_limit(method):
    def table(seed):
        level = np.random.default_rng(seed).lognormal(-4, 2.5, 300).round(3)
        cells = ["<0.01" if each < 0.01 else ">1" if each > 1 else str(each) for each in level]
        return {"troponin": cells, "y": np.where(level > 0.1, "ill", "well")}

    base, new = hes.learn(table(0), "y", method=method, estimate=False, generations=0).base, table(1)
    assert base.rules.inputs["troponin"].kind == "number"
    assert (base.run(new)["y_conclusion"] == new["y"]).mean() > 0.9
    assert not re.search(r"inf|\d{9}", str(base))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["AA", "Aa", "aa"], ("aa_lower", "Aa_mixed", "AA_upper")),
        (["AaBb", "aabb", "ND"], ("aabb_lower", "AaBb_mixed", "ND")),
        (["Male", "male", "MALE", "male.", "Female"], ("Female", "Male")),
        (["M", "m", "F", "f"], ("F", "M")),
        (["II", "ii", "Ii", "III", "I"], ("I", "II", "III")),
        (["NY"] * 12 + ["ny", "CA"], ("CA", "NY")),
    ],
)
@pytest.mark.parametrize("target", ["x", "state"])
def test_capitals_count_only_in_genotypes(cells, values, target):
    table = {"x": cells * 10, "state": ["ill", "well"] * 5 * len(cells)}
    base = hes.parse(print_rules(draft_base(table, target).base)).rules
    cases = read_cases(table, base, labels=True).cases
    assert base.variables["x"].values == values
    assert len(set(cases.labels["x"] if target == "x" else cases.column("x"))) == len(values)


@pytest.mark.parametrize("cells", [["AA", "aa"], ["A", "a", "B", "b"], ["mM", "mm", "M", "m"]])
def test_capitals_that_may_or_may_not_count(cells):
    with pytest.raises(hes.HesError, match="differ only in capitals"):
        draft_base({"x": (cells * 20)[:40], "state": OUTCOMES}, "state")


def test_totals_and_units_are_no_cases(saved):
    rows = [(f"P{n}", 30 + n % 9, n % 2) for n in range(40)]
    rows = [("", "years", ""), *rows, ("Total", sum(row[1] for row in rows), 20)]
    text = "id,age,y\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    for source in (saved(text), [dict(zip(("id", "age", "y"), row, strict=True)) for row in rows]):
        result = hes.learn(source, "y", estimate=False, method="boxes")
        assert (result.base.rules.outputs["y"].values, result.base.rules.inputs["age"].codes) == (("0", "1"), ())
        assert sum("so it is no case" in note for note in result.notes) == 2


def test_odd_columns_do_not_stop_a_draft(saved):
    table = {"tags": [["a"], ["b"]] * 20, "share": ["45%", "0.5"] * 20, "kind": ["a", "b", "b", "#REF!"] * 10}
    draft = draft_base(table | {"state": OUTCOMES}, "state")
    assert list(draft.left_out) == ["tags", "share"]
    assert (draft.base.inputs["kind"].values, draft.base.inputs["kind"].codes) == (("a", "b"), (("#REF!", None),))
    assert list(draft_base(saved("n,n,x,y\n" + "1,2,3,a\n2,1,4,b\n" * 5), "y").left_out) == ["n"]


def test_a_rare_list_of_common_values_is_a_value():
    signs = [f"sign{n}" for n in range(55)] * 6 + ["sign1; sign2"] * 2
    table = {"x": signs, "state": ["ill", "well"] * 166}
    assert len(read_cases(table, draft_base(table, "state").base).cases) == 332


def test_an_opened_table_serves_twice(saved):
    table = open_table(saved("Study\n\nweight;state\n70,5;ill\n1,125;well\n"))
    cases = read_cases(table, draft_base(table, "state").base, labels=True).cases
    assert cases.column("weight").tolist() == [70.5, 1.125]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y\n1,234;a\n5;b\n", '"1,234" is ambiguous'),
        ("x,y\n" + "".join(f"{n % 3},{n}.5\n" for n in range(30)), "holds a quantity"),
        ("x,y\n1,a\n2,a\n", "only one value"),
        ("x,y\n", "no cases"),
        ("x,yy\n1,a\n", "Did you mean yy?"),
        ("id,y\n1,a\n2,b\n", "no column can serve"),
        ("x,y\n1,a\n2\n", "row 3: this row is short"),
    ],
)
def test_what_cannot_be_drafted(text, message, cli, saved, tmp_path):
    assert message in cli("init", saved(text), "--target", "y", "-o", tmp_path / "new.rules", status=1).stderr


awkward = st.sampled_from(
    [
        "IF",
        "a b",
        "a_b",
        "A B",
        "1",
        "01",
        "1.0",
        "1,5",
        "2",
        "NA",
        "yes",
        "unknown",
        "é",
        "e\u0301",
        "'=x",
        "=x",
        "inf",
        "",
    ]
)
words = awkward | st.text(
    st.characters(codec="utf-8", exclude_characters=["\0", "\r", "\ufffd", *map(chr, range(0x80, 0xA0))]), max_size=4
)


@given(st.lists(words, min_size=1, max_size=4, unique_by=str.strip), st.lists(words, min_size=2, max_size=12))
def test_any_draft_loads_and_reads_its_table(tmp_path_factory, headings, cells):
    path = tmp_path_factory.mktemp("drafts") / "cases.csv"
    rows = [[*np.roll(cells, -row)[np.arange(len(headings)) % len(cells)], row % 3, OUTCOMES[row]] for row in range(40)]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[*headings, "third", "state"], *rows])
    draft = draft_base(path, "state")
    base = hes.parse(print_rules(draft.base)).rules
    assert base == draft.base
    table = read_cases(path, base, labels=True)
    assert len(table.cases) == 40
    assert len(set(table.positions.values())) == len(base.inputs) + 1


@given(st.lists(st.floats(), max_size=30))
def test_terms_are_in_order(values):
    terms = draft_terms(values)
    assert bool(terms) == (len({value for value in values if abs(value) < 1e300}) > 1)
    assert all(sorted(set(term.points)) == list(term.points) for term in terms)


def test_round_numbers():
    assert [round_number(*pair) for pair in [(123.456, 60), (0.30000004, 1), (-1234, 1000)]] == [125, 0.3, -1200]
    assert [term.points for term in draft_terms(np.arange(201))] == [(30, 100), (30, 100, 170), (100, 170)]


@pytest.mark.parametrize(
    ("heading", "numbers", "is_kept"),
    [
        ("age", np.arange(20, 60), True),
        ("Age (years)", np.arange(40)[::-1], True),
        ("Alter", np.arange(40) * 7 % 41 + 25, True),
        ("n", np.arange(40) * 7 % 41 + 1, False),
        ("pat", np.arange(40) * 7 % 41 + 5832, False),
        ("pat", np.arange(37, 77), False),
        ("dose no", np.arange(40) * 7 % 41 + 25, False),
    ],
)
def test_measurements_that_never_repeat_are_no_running_numbers(heading, numbers, is_kept):
    draft = draft_base({heading: numbers, "x": np.arange(40) % 7, "state": OUTCOMES}, "state")
    assert (heading not in draft.left_out) == is_kept


def test_copies_of_an_image_stay_together_by_default(cli, saved):
    """Each image has a class of its own choosing, which only its copies can give away."""
    random = np.random.default_rng(0)
    images = [(f"{n}.png", *random.random(3), random.choice(["a", "b"])) for n in range(60)]
    rows = [f"{name}#{copy},{name},{','.join(map(str, rest))}" for name, *rest in images for copy in range(6)]
    cases = saved("\n".join(["image,group,f1,f2,f3,class", *rows]))
    draft = draft_base(cases, "class")
    assert list(draft.base.inputs) == ["f1", "f2", "f3"]
    assert list(read_cases(cases, draft.base).cases.groups) == list(np.arange(360) // 6)
    arguments = "compare", cases, "--methods", "keller", "--json"
    by_default, by_group, split = (
        json.loads(cli(*arguments, *flags).stdout)["methods"]["keller"]["accuracy"]
        for flags in ((), ("--group", "group"), ("--group", "image"))
    )
    assert by_default == by_group < 0.75 < split


def test_a_treatment_group_is_an_ordinary_input():
    table = {"group": ["drug", "drug", "placebo", "placebo"] * 10, "f1": np.arange(40) / 7, "state": OUTCOMES}
    base = draft_base(table, "state").base
    assert list(base.inputs) == ["group", "f1"]
    assert read_cases(table, base).cases.groups is None
