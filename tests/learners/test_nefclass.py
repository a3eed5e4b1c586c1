import numpy as np
import pytest
from sklearn.datasets import load_iris

import hes
from hes.cases.drafting import draft_base
from hes.cases.reader import read_cases
from hes.errors import HesError
from hes.language.conditions import leaves
from hes.language.parser import parse_rules
from hes.language.printer import print_condition, print_rules
from hes.learners.nefclass import NefclassSettings, learn_nefclass
from tests.validation import validate

PRIOR = """
# Kept at the top.
INPUT x: number
  small = falling(0, 10)
  large = rising(0, 10)
INPUT z: number
OUTPUT y: a, b
RULE backwards: IF x IS small THEN y IS b WITH 0.5 BECAUSE "A guess."
DEFAULT y IS a WITH 0.2
"""
LINE = {"x": [0, 1, 2, 3, 7, 8, 9, 10], "z": [1, 2] * 4, "y": list("aaaabbbb")}


def learned(table, text=None, **settings):
    base = parse_rules(text) if text else draft_base(table, "y", terms=False).base
    rules = learn_nefclass(base, read_cases(table, base, labels=True).cases, NefclassSettings(**settings))
    validate(rules)
    return rules


def said(rules):
    return [(print_condition(rule.condition), rule.conclusions[0].value) for rule in rules.rules.values()]


def answers(rules, table, column="y_rules"):
    return hes.parse(print_rules(rules)).run(table)[column].tolist()


def accuracy(rules, table):
    return np.mean(np.array(answers(rules, table)) == table["y"])


@pytest.fixture(scope="module")
def iris():
    data = load_iris()
    return {**dict(zip("pqrs", data.data.T, strict=True)), "y": data.target_names[data.target]}


def rows(table, which):
    return {name: column[which] for name, column in table.items()}


def test_defaults_give_few_plain_rules_that_hold_on_other_cases(iris):
    rules = learned(rows(iris, slice(0, None, 2)))
    assert accuracy(rules, rows(iris, slice(1, None, 2))) >= 0.92
    assert rules.logic == "minmax"
    assert len(rules.rules) <= 6
    assert "WITH" not in print_rules(rules)
    points = [point for each in rules.inputs.values() for term in each.terms for point in term.points]
    assert points == [round(point, 2) for point in points]


def test_full_rules_test_every_input_and_training_improves_them(iris):
    untrained, trained = (learned(iris, full_rules=True, max_rules=7, only=only) for only in ("rules", None))
    assert said(untrained) == said(trained)
    assert [len(leaves(rule.condition)) for rule in trained.rules.values()] == [4] * 7
    assert [term.points for term in untrained.inputs["s"].terms] == [(0.1, 1.3), (0.1, 1.3, 2.5), (1.3, 2.5)]
    assert accuracy(untrained, iris) < 0.92 < 0.95 < accuracy(trained, iris)


def test_without_a_limit_full_rules_cover_every_case(iris):
    rules = learned(iris, full_rules=True, only="rules")
    scores = [answers(rules, iris, f"y_score_{value}") for value in rules.outputs["y"].values]
    assert np.max(scores, axis=0).min() > 0


@pytest.mark.parametrize(("selection", "classes"), [("best", ["a", "a"]), ("best_per_class", ["a", "b"])])
def test_selection(selection, classes):
    table = {"x": [0] * 5 + [5] * 4 + [10] * 2, "y": ["a"] * 9 + ["b"] * 2}
    assert [value for _, value in said(learned(table, max_rules=2, selection=selection))] == classes


def test_prior_rules_are_kept_count_towards_the_limit_and_displace_their_twin():
    rules = learned(LINE, PRIOR, max_rules=2, max_inputs=1, only="rules")
    assert said(rules) == [("x IS small", "b"), ("x IS large", "b")]
    assert print_rules(rules).lstrip().startswith("# Kept at the top.\nLOGIC minmax")
    assert "WITH" not in print_rules(rules)


def test_a_relearned_rule_takes_the_class_of_the_cases():
    rules = learned(LINE, PRIOR, max_rules=2, max_inputs=1, relearn=True)
    assert said(rules) == [("x IS small", "a"), ("x IS large", "b")]
    assert rules.rules["backwards"].because == ""


def test_a_locked_rule_and_its_term_never_change():
    text = PRIOR.replace("RULE", "LOCKED RULE")
    rules, prior = learned(LINE, text, relearn=True), parse_rules(text)
    assert rules.rules["backwards"] == prior.rules["backwards"]
    assert rules.inputs["x"].term("small") == prior.inputs["x"].term("small")


def test_no_new_rule_breaks_a_test():
    rules = learned(LINE, PRIOR + 'TEST "odd": GIVEN x = 2, z = 1 EXPECT y IS b', max_inputs=1)
    assert answers(rules, [{"x": 2, "z": 1}]) == ["b"]


def test_an_input_with_gaps_never_limits_a_rule():
    table = {"x": [0, 1, None, 9, 10, None], "z": [0, 1, 0, 9, 10, 10], "y": list("aaabbb")}
    rules = learned(table, full_rules=True, max_rules=2, sets=2)
    assert answers(rules, table, "y_conclusion") == table["y"]
    lacking = [{"x": 10, "z": None}]
    assert answers(rules, lacking, "y_verdict") == ["unsettled"]
    passing = learned(table, full_rules=True, max_rules=2, sets=2, pass_unknown="all")
    assert answers(passing, lacking, "y_conclusion") == ["b"]


def test_gaps_in_the_common_class_do_not_outvote_the_rare_ones():
    random = np.random.default_rng(0)
    heat, shake, noise = random.normal(70, 12, 1400), random.gamma(2, 1.5, 1400), random.normal(size=1400)
    oiled = random.integers(2, size=1400)
    y = np.select([shake > 8, heat > 80, (shake > 4) & (oiled == 0)], ["bent", "burnt", "worn"], "ok")
    inputs = {"heat": heat, "shake": shake, "noise": noise, "oiled": oiled}
    gappy = {name: np.where(random.random(400) < 0.15, np.nan, each[:400]) for name, each in inputs.items()}
    assert accuracy(learned(gappy | {"y": y[:400]}), rows(inputs | {"y": y}, slice(400, None))) > 0.82


def test_many_classes_along_one_number_get_a_set_each_unless_the_sets_are_given():
    x = np.random.default_rng(0).uniform(0, 100, 1000)
    table = {"x": x, "y": np.array([f"c{int(each / 10)}" for each in x])}
    assert accuracy(learned(rows(table, slice(600))), rows(table, slice(600, None))) > 0.9
    assert len(learned(table, sets=3).inputs["x"].terms) == 3


def test_categories_and_facts_and_nothing_protected():
    table = {"c": ["red", "blue"] * 4, "f": ["yes", "yes", "no", "no"] * 2, "y": list("abba") * 2}
    text = "INPUT c: red, blue INPUT f: yes/no INPUT tell: a, b PROTECTED OUTPUT y: a, b"
    rules = learned({**table, "tell": table["y"]}, text)
    assert answers(rules, table) == table["y"]
    assert ("c IS red AND f", "a") in said(rules)


def test_cost_moves_a_doubtful_rule_to_the_dear_class():
    table = {"c": ["p"] * 5 + ["q"] * 5, "y": list("aaabb") + list("aaaaa")}
    assert answers(learned(table, "INPUT c: p, q OUTPUT y: a, b COST b 3"), table)[::5] == ["b", "a"]


def test_one_seed_gives_one_result(iris):
    assert learned(iris, seed=3, validation=0.25) == learned(iris, seed=3, validation=0.25)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ({"x": [1, 2], "y": ["a", "a"]}, {}, "only one class"),
        ({"x": [1, 1], "y": ["a", "b"]}, {}, "nothing to learn"),
        (LINE, {"only": "sets"}, "needs prior rules"),
        (LINE, {"sets": 1}, "sets must be"),
        (LINE, {"constraints": ["symmetric", "sum_to_one"]}, "Choose one"),
        (LINE, {"selection": "worst"}, "selection must be one of"),
    ],
)
def test_faults(table, settings, message):
    with pytest.raises(HesError, match=message):
        learned(table, "INPUT x: number OUTPUT y: a, b", **settings)


def test_the_command_passes_its_flags_on(cli, tmp_path, heart_cases, heart_rules):
    learn = ["learn", heart_cases, "--target", "heart_disease", "--method", "nefclass", "--no-estimate", "-o"]
    cli(*learn, tmp_path / "a.rules", "--sets", 2, "--max-rules", 3, "--selection", "best", "--constraints", "none")
    rules = hes.load(tmp_path / "a.rules").rules
    assert len(rules.rules) <= 3
    assert {len(each.terms) for each in rules.inputs.values()} <= {0, 2}
    cli(*learn, tmp_path / "b.rules", "--prior", heart_rules, "--only", "sets")
    assert hes.load(tmp_path / "b.rules").rules.rules.keys() == hes.load(heart_rules).rules.rules.keys()
    assert "--prior" in cli(*learn, tmp_path / "c.rules", "--relearn", status=2).output
