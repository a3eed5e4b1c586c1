"""Exports give the same answers in the real programs, and so do imports of their files."""

import numpy as np
import pytest

import hes
from hes.exchange.formats import convert_rules
from tests.exchange.programs import has_fuzzylite, has_octave, run_fuzzylite, run_octave
from tests.systems import system

INPUTS = """
INPUT a: number 0 .. 10  low = falling(2, 8)  high = rising(2, 8)
INPUT b: number 0 .. 10  low = trapezoid(0, 0, 3, 9)  high = triangle(1, 10, 10)
"""
SHAPES = "OUTPUT y: number 0 .. 10  small = falling(1, 5)  large = triangle(4, 8, 10)"
FORMULAS = "OUTPUT y: number  small = 1  large = 0.5 * a - b + 2"
RULES = """
RULE p: IF a IS low AND b IS NOT high THEN y IS small
RULE q: IF a IS high {} b IS high THEN y IS large WITH 0.8
RULE r: IF b IS low THEN y IS large WITH 0.4
"""
CLASSES = """OUTPUT y: no, yes
RULE p: IF a > 6 OR b IS high THEN y IS yes WITH 0.7  RULE q: IF a <= 6 AND b >= 0 THEN y IS yes WITH 0.2, y IS NOT no
DEFAULT y IS no WITH 0.3"""
ORDINARY = {
    "shoulders": INPUTS + SHAPES + RULES.format("AND"),
    "minmax": "LOGIC minmax" + INPUTS + SHAPES + RULES.format("OR"),
    "one rule": INPUTS + SHAPES + " RULE r: IF a IS NOT low OR b IS low THEN y IS large",
    "probabilistic or": INPUTS + SHAPES + RULES.format("OR"),
    "scaled and added": INPUTS + SHAPES + " IMPLICATION product AGGREGATION sum" + RULES.format("OR"),
    "sugeno": INPUTS + FORMULAS + RULES.format("OR"),
    "hedges": INPUTS + SHAPES + RULES.format("AND").replace("IS low", "IS VERY low"),
    "no range": INPUTS.replace("0 .. 10", "") + SHAPES + RULES.format("AND"),
    "no terms": INPUTS.partition("INPUT b")[0] + f"INPUT b: number 0 .. 10 {FORMULAS} DEFAULT y IS large",
    "classes": INPUTS + CLASSES,
    "names": 'TITLE "A b\'s"'
    + (INPUTS + SHAPES + RULES.format("AND")).replace("low", '"très bas, [1]"').replace("small", '"max"'),
}
FOR_FUZZYLITE = {
    "sugeno by max": INPUTS + FORMULAS + " AGGREGATION max" + RULES.format("AND"),
    "classes by max": "LOGIC minmax" + INPUTS + CLASSES,
    "tsukamoto": INPUTS
    + "OUTPUT y: number METHOD weighted_average small = falling(1, 5) large = rising(4, 9)"
    + RULES.format("AND"),
    "formulas": INPUTS + "OUTPUT y: number small = min(a, b, 4) - 1e-5  large = -a ^ 2 / (1 + b)" + RULES.format("AND"),
    "narrow": INPUTS
    + "OUTPUT y: number 0 .. 2000 small = gaussian(3, 0.5) large = gaussian(8, 0.5)"
    + RULES.format("AND"),
    "otherwise": INPUTS + SHAPES + " OTHERWISE 3 RULE r: IF a IS high THEN y IS NOT large",
}
CASES = np.array([[0, 0], [10, 10], [6, 0], [6.01, 3], [2.5, 9], [4, 5.5], [7.5, 1.5]])
octave = pytest.mark.skipif(not has_octave(), reason="needs Octave's fuzzy-logic-toolkit")
fuzzylite = pytest.mark.skipif(not has_fuzzylite(), reason="needs fuzzylite")


def answers(text, cases=CASES):
    base = hes.parse(text)
    columns = base.run(dict(zip(base.rules.inputs, cases.T, strict=True)))
    names = ["y_score_no", "y_score_yes"] if base.rules.outputs["y"].values else ["y_rules"]
    return np.transpose([columns[name] for name in names])


def exported(text, folder, suffix):
    """The file, and the notes as one text."""
    source, target = folder / "base.rules", folder / f"base.{suffix}"
    source.write_text(text, "utf-8")
    conversion = convert_rules(source, target)
    target.write_text(conversion.text, "utf-8")
    return target, " ".join(conversion.notes)


@octave
@pytest.mark.parametrize("name", ORDINARY)
def test_octave_runs_an_ordinary_export(tmp_path, name):
    path, notes = exported(ORDINARY[name], tmp_path, "fis")
    assert "not for Octave" not in notes
    np.testing.assert_allclose(run_octave(path, CASES, 401), answers(ORDINARY[name]), atol=2e-3)


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_export_is_for_matlab_too_and_reads_back(tmp_path, name):
    path, notes = exported(ORDINARY[name], tmp_path, "fis")
    assert ("not for MATLAB" in notes) == (name in ("hedges", "probabilistic or", "one rule"))
    again = hes.parse(convert_rules(path, "again.rules").text)
    assert again.rules.inputs["a"].terms[1].shape == "rising"
    columns = again.run({"a": CASES[:, 0], "b": CASES[:, 1]})
    found = np.transpose([columns[f"{output}_rules"] for output in again.rules.outputs])
    np.testing.assert_allclose(found, answers(ORDINARY[name]), atol=1e-9)


@fuzzylite
@pytest.mark.parametrize("name", ORDINARY | FOR_FUZZYLITE)
def test_fuzzylite_runs_an_export(tmp_path, name):
    text = (ORDINARY | FOR_FUZZYLITE)[name]
    expected, ran = answers(text), []
    for suffix in ["fll", "fcl", "fis"] if name in ORDINARY or name == "tsukamoto" else ["fll", "fcl"]:
        path, notes = exported(text, tmp_path, suffix)
        if "not for fuzzylite" not in notes and "samples" not in notes:
            found = run_fuzzylite(path, CASES)[:, : expected.shape[1]]
            np.testing.assert_allclose(found, expected, atol=2e-3 if suffix == "fll" else 0.02)
            ran.append(suffix)
    assert "fll" in ran


@pytest.mark.parametrize(
    ("tool", "suffix", "run"),
    [
        pytest.param("Octave", "fis", lambda *given: run_octave(*given, 301), marks=octave),
        pytest.param("fuzzylite", "fis", run_fuzzylite, marks=fuzzylite),
        pytest.param("fuzzylite", "fll", run_fuzzylite, marks=fuzzylite),
    ],
)
def test_a_generated_base_runs_unless_it_is_refused_or_a_note_names_the_tool(tmp_path, tool, suffix, run):
    shapes = ["triangle", "trapezoid", "rising", "falling", "gaussian", "two_gaussians", "bell", "sigmoid"]
    shapes += ["smooth_rising", "smooth_trapezoid", "sigmoid_product"]
    ran = 0
    for seed in range(45):
        text = system(seed, ["centroid", "weighted_average", "weighted_sum"][seed % 3], shapes)
        text = text.replace(" HEIGHT 0.8", "").replace("a * b / 10", "7").replace("max(a, b, 4) - 1e-5", "b - 1")
        try:
            path, notes = exported(text, tmp_path, suffix)
        except hes.HesError:
            continue
        # fuzzylite overlooks a strength below a millionth, and Octave stops where no rule fires.
        cases = np.random.default_rng(seed).uniform(3, 7, (4, 2))
        expected = answers(text, cases)
        if f"not for {tool}" not in notes and not np.isnan(expected).any():
            np.testing.assert_allclose(run(path, cases)[:, :1], expected, atol=0.03, err_msg=text)
            ran += 1
    assert ran >= 8


def test_a_term_that_the_usual_samples_would_miss_is_named(tmp_path):
    assert "1,000,000 samples of 'y'" in exported(FOR_FUZZYLITE["narrow"], tmp_path, "fis")[1]


@pytest.mark.parametrize("suffix", ["fll", "fcl", "fis"])
@pytest.mark.parametrize("term", ["triangle(8, 8, 8)", "triangle(11, 12, 13)"])
def test_a_singleton_is_refused_both_ways(convert, suffix, term):
    text = ORDINARY["shoulders"]
    assert "'large' has no area" in convert(text.replace("triangle(4, 8, 10)", term), "rules", suffix, status=1)
    theirs = convert(text.replace("(4, 8, 10)", "(4, 8, 10) DEFAULT y IS large"), "rules", "fll")
    assert "'large' has no area" in convert(theirs.replace("4 8 10", term[9:-1].replace(",", "")), "fll", status=1)


MAXIMUM_FLL = """\
Engine: e
InputVariable: a
  term: high Ramp 0 10
InputVariable: b
  term: high Ramp 0 10
OutputVariable: y
  aggregation: Maximum
  defuzzifier: WeightedAverage
  term: none Constant 0
  term: full Constant 9
RuleBlock: r
  activation: General
  rule: if a is high then y is full
  rule: if b is high then y is full
  rule: if a is not high then y is none
"""
HALVES = np.array([[5.0, 5.0]])


def test_a_file_that_the_versions_of_fuzzylite_read_differently_must_name_one(convert):
    assert "fuzzylite 6 counts each by itself" in convert(MAXIMUM_FLL, "fll", status=1)
    assert answers(convert(f"# fuzzylite 6\n{MAXIMUM_FLL}", "fll"), HALVES) == 6
    assert answers(convert(f"# pyfuzzylite 8.0.6\n{MAXIMUM_FLL}", "fll"), HALVES) == 4.5
    negated = MAXIMUM_FLL.replace("b is high then y is full", "b is high then y is not none").replace("Maximum", "none")
    assert "skips a rule of strength 0" in convert(negated, "fll", status=1)


@fuzzylite
def test_an_import_gives_the_answers_of_fuzzylite_6(tmp_path):
    (path := tmp_path / "theirs.fll").write_text(f"# fuzzylite 6\n{MAXIMUM_FLL}")
    np.testing.assert_allclose(answers(convert_rules(path, "a.rules").text), run_fuzzylite(path, CASES), atol=1e-9)


def sugeno_fis(version, shape):
    head = "[System]\nName='s'\nType='sugeno'\nVersion={}\nNumInputs=2\nNumOutputs=1\nNumRules=3\nAndMethod='min'\n"
    return f"""{head.format(version)}OrMethod='max'\nImpMethod='prod'\nAggMethod='max'\nDefuzzMethod='wtaver'
[Input1]\nName='a'\nRange=[0 10]\nNumMFs=1\nMF1='t':{shape}
[Input2]\nName='b'\nRange=[0 10]\nNumMFs=1\nMF1='t':'trimf',[-10 10 30]
[Output1]\nName='y'\nRange=[0 10]\nNumMFs=3\nMF1='p':'constant',[9]\nMF2='q':'linear',[0 0 9]\nMF3='r':'constant',[0]
[Rules]\n1 0, 1 (1) : 1\n0 1, 2 (1) : 1\n-1 0, 3 (1) : 1\n"""


@octave
def test_an_import_gives_the_answers_of_octave(tmp_path):
    (path := tmp_path / "theirs.fis").write_text(sugeno_fis("1.0", "'dsigmf',[1 3 4 5]"))
    np.testing.assert_allclose(answers(convert_rules(path, "a.rules").text), run_octave(path, CASES), atol=1e-9)


def test_matlab_adds_sugeno_rules_and_lets_the_sides_of_a_trapezoid_cross(convert):
    text = convert(sugeno_fis("2.0", "'trapmf',[3 7 4 8]"), "fis")
    assert "triangle(3, 5.5, 8) HEIGHT 0.625" in text
    assert answers(text, HALVES) == pytest.approx(9 * (0.5 + 0.75) / 1.75)


def test_not_after_then_in_fuzzylites_own_fis_is_not_matlabs(convert):
    text = sugeno_fis("6.0", "'trimf',[0 5 10]").replace("1 0, 1 (1)", "1 0, -1 (1)")
    assert "skips a rule of strength 0" in convert(text, "fis", status=1)


def test_equal_functions_in_standard_fcl_are_one_term(convert):
    text = """FUNCTION_BLOCK f VAR_INPUT a : REAL; b : REAL; END_VAR VAR_OUTPUT y : REAL; END_VAR
    FUZZIFY a TERM on := (0, 0) (1, 1); END_FUZZIFY
    DEFUZZIFY y TERM p := FUNCTION (2 * b); TERM q := FUNCTION (b + b); TERM r := 0; METHOD : COGF; END_DEFUZZIFY
    RULEBLOCK rules ACCU : MAX;
    RULE 1 : IF a IS on THEN y IS p; RULE 2 : IF a IS on THEN y IS q; RULE 3 : IF a IS on THEN y IS r;
    END_RULEBLOCK END_FUNCTION_BLOCK"""
    assert answers(convert(text, "fcl"), HALVES) == 5
