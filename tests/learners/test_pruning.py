import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import hes
from hes.cases.reader import read_cases
from hes.cases.values import cases_from_values
from hes.checks.tests import passing_expectations
from hes.engine.program import Program
from hes.language.meaning import locked_parts
from hes.learners.pruning import prune
from hes.network.network import Hybrid
from tests.strategies import given_values, rule_bases
from tests.validation import validate

BASE = """LOGIC minmax
INPUT x: number
  low  = falling(3, 7)
  high = rising(3, 7)
INPUT noise: number
  some = falling(5, 30)
INPUT f: yes/no
DERIVED twice: number = 2 * noise
CONCEPT odd
OUTPUT y: a, b

# The two that matter.
RULE small: IF x IS low AND noise IS some THEN y IS a  # Beside.
RULE large: IF x IS high THEN y IS b

RULE oddity: IF twice > 100 AND f THEN odd
RULE never: IF odd THEN y IS b
"""
TRIED = BASE.replace("twice > 100 AND f", "twice > 10 AND x > 9")  # Its odd rules fire, but add nothing.


@pytest.fixture
def pruned(cli, tmp_path):
    rows = [f"{x},{noise},no,{'ab'[x > 5]}" for x in (0, 2, 4, 6, 8, 10) for noise in (1, 5, 9)]
    (tmp_path / "cases.csv").write_text("\n".join(["x,noise,f,y", *rows]))

    def run(*flags, text=BASE, status=0):
        (tmp_path / "old.rules").write_text(text, newline="\n")
        paths = tmp_path / "old.rules", tmp_path / "cases.csv", "-o", tmp_path / "new.rules"
        result = cli("prune", *paths, *flags, status=status)
        return result.stderr if status else (result.stdout, hes.load(tmp_path / "new.rules"))

    return run


def test_what_is_of_no_use_goes_and_comments_stay(pruned):
    output, base = pruned(text=TRIED)
    assert (list(base.rules.rules), base.rules.condition_count, base.rules.concepts) == (["small", "large"], 2, {})
    assert "# The two that matter.\nRULE small: IF x IS low THEN y IS a  # Beside." in str(base)
    assert "WITH" not in str(base)
    assert "Training accuracy" in output
    assert base.network is None
    assert len(base.seen) == 18


def test_a_rule_that_the_cases_cannot_judge_stays(pruned):
    output, base = pruned("--json", text=BASE.replace("x IS high THEN", "x IS high AND NOT f THEN"))
    assert json.loads(output)["untried_rules"] == ["large", "oddity", "never"]
    assert (list(base.rules.rules), base.rules.condition_count) == (["small", "large", "oddity", "never"], 6)


def test_steps_run_in_the_order_chosen(pruned):
    report = json.loads(pruned("--steps", "rule,term", "--json", text=TRIED)[0])
    assert list(dict.fromkeys(each["step"] for each in report["steps"])) == ["retrain", "rule", "term"]
    assert (report["before"]["rules"], report["after"]["rules"], report["after"]["training_accuracy"]) == (4, 2, 1)
    assert "it leaves no rule for a" in [each["refusal"] for each in report["steps"]]


@pytest.mark.parametrize(
    ("flags", "rules", "conditions"),
    [
        (["--drop-variable", "NOISE"], ["small", "large", "oddity", "never"], 4),
        (["--drop-term", "x.low"], ["small", "large", "oddity", "never"], 5),
        (["--drop-rule", "large"], ["small", "oddity", "never"], 5),
        (["--drop-rule", "oddity"], ["small", "large"], 3),
        (["--drop-rule", "never"], ["small", "large"], 3),
    ],
)
def test_what_is_named_goes_whatever_it_costs(pruned, flags, rules, conditions):
    base = pruned(*flags)[1].rules
    assert (list(base.rules), base.condition_count) == (rules, conditions)


def test_a_lock_covers_what_the_rule_rests_on(pruned):
    text = BASE.replace("RULE never", "LOCKED RULE never")
    assert "RULE oddity: IF twice > 100 AND f THEN odd\nLOCKED RULE never" in str(pruned(text=text)[1])
    refused = pruned("--drop-variable", "f", "--force", text=text, status=1)
    assert "change odd, on which the LOCKED rule never rests" in refused
    assert "change the LOCKED rule never." in pruned("--drop-rule", "never", "--force", text=text, status=1)


def test_a_test_saves_the_rule_that_it_needs(pruned):
    text = BASE + 'TEST "rare": GIVEN x = 0, noise = 60, f = yes EXPECT y IS b CONCLUDED'
    assert 'breaks the test "rare"' in pruned("--drop-rule", "never", text=text, status=1)
    assert pruned(text=text)[1].run([{"x": 0, "noise": 60, "f": True}])["y_conclusion"] == ["b"]


def test_an_output_without_true_classes_keeps_its_rules(pruned):
    rule = "RULE other: IF odd AND f THEN z IS q"
    base = pruned(text=f"{TRIED}OUTPUT z: p, q\n{rule}\n")[1]
    assert f"\n{rule}" in str(base)
    assert list(base.rules.rules) == ["small", "large", "oddity", "other"]


@pytest.mark.parametrize("cost", ["", "COST b 5"])
def test_a_rule_that_is_mostly_wrong_stays_if_it_finds_a_class(cli, tmp_path, cost):
    (tmp_path / "old.rules").write_text(
        f"INPUT c: p, q, r OUTPUT y: a, b {cost} DEFAULT y IS a WITH 0.5 "
        "RULE sure: IF c IS p THEN y IS b RULE doubtful: IF c IS q THEN y IS b"
    )
    (tmp_path / "cases.csv").write_text("c,y\n" + "p,b\n" * 9 + "q,b\nq,a\nq,a\n" * 3 + "r,a\n" * 9)
    cli("prune", tmp_path / "old.rules", tmp_path / "cases.csv", "-o", tmp_path / "new.rules")
    assert list(hes.load(tmp_path / "new.rules").run({"c": ["p", "q", "r"]})["y_rules"]) == ["b", "b", "a"]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--drop-rule", "lareg"], 1, "Did you mean large?"),
        (["--drop-term", "low"], 1, "as in x.low"),
        (["--drop-term", "y.a"], 1, "it belongs to an output"),
        (["--steps", "rules"], 2, "'rules' is not one of"),
    ],
)
def test_faults(pruned, flags, status, message):
    assert message in pruned(*flags, status=status)


def test_an_existing_file_needs_force(pruned):
    pruned()
    assert "--force" in pruned(status=1)


def test_a_base_with_a_network_gets_a_fitting_one(cli, tmp_path, heart_rules, heart_cases):
    old, new = tmp_path / "old.rules", tmp_path / "new.rules"
    old.write_text(heart_rules.read_text())
    cli("train", old, heart_cases)
    report = json.loads(cli("prune", old, heart_cases, "-o", new, "--steps", "rule", "--json").stdout)
    scored = json.loads(cli("evaluate", new, heart_cases, "--json").stdout)["outputs"]["heart_disease"]
    assert scored["rules_accuracy"] >= report["after"]["training_accuracy"] >= report["before"]["training_accuracy"]
    assert report["after"]["rules"] < report["before"]["rules"]
    assert scored["network_accuracy"] > 0.8


@settings(max_examples=8, phases=[Phase.generate])
@given(rule_bases(), st.data())
def test_any_base_comes_out_valid_and_no_worse(base, data):
    name, output = next(iter(base.outputs.items()))
    assume(base.rules and len(output.values) > 1)
    cases = cases_from_values(base, [data.draw(given_values(base)) for _ in range(12)])
    truth = np.arange(12) % len(output.values)
    cases = replace(cases, labels={name: truth.astype(float)})
    smaller = prune(Hybrid(base), cases).base.rules

    def cost(rules):
        return np.array([*map(output.cost, output.values)])[truth] @ (Program(rules).run(cases)[name].answer != truth)

    def right_and_wrong(rules):
        concluded = Program(rules).run(cases)[name].proved_class()
        return (concluded == truth).sum(), (~np.isnan(concluded) & (concluded != truth)).sum()

    validate(smaller)
    (right, wrong), (were_right, were_wrong) = right_and_wrong(smaller), right_and_wrong(base)
    assert right >= were_right
    assert wrong <= were_wrong
    assert cost(smaller) <= cost(base) + 1e-6
    assert smaller.condition_count <= base.condition_count
    assert passing_expectations(Program(base)) <= passing_expectations(Program(smaller))
    assert all(smaller.rules[each] == base.rules[each] for each in locked_parts(base).rules)


def test_a_reason_for_a_longer_condition_is_flagged_and_twins_are_joined(cli, tmp_path):
    (tmp_path / "old.rules").write_text(
        "INPUT f: yes/no INPUT g: yes/no OUTPUT y: a, b DEFAULT y IS a WITH 0.4 "
        'RULE both: IF f AND g THEN y IS b WITH 0.3 BECAUSE "They go together." RULE one: IF f THEN y IS b WITH 0.4'
    )
    (tmp_path / "cases.csv").write_text("f,g,y\n" + "yes,no,b\nno,no,a\nno,yes,\n" * 5)
    paths = tmp_path / "old.rules", tmp_path / "cases.csv", "-o", tmp_path / "new.rules"
    result = cli("prune", *paths, "--drop-variable", "g", "--json")
    report = json.loads(result.stdout)
    assert (report["cases"], report["doubtful_reasons"], report["steps"][0]["rules_deleted"]) == (10, ["both"], ["one"])
    assert not hes.load(tmp_path / "new.rules").rules.rules["both"].because
    assert "before it lost a condition: They go together." in (tmp_path / "new.rules").read_text()
    assert "Check the BECAUSE of both" in result.stderr
    assert report["after"]["training_accuracy"] == 1


def test_a_lost_concept_takes_a_whole_chain_with_it(pruned):
    chain = "".join(f"CONCEPT c{at} RULE link_{at}: IF c{at - 1} THEN c{at}\n" for at in range(1, 50))
    text = f"{BASE}CONCEPT c0 RULE first: IF f THEN c0\n{chain}RULE last: IF c49 AND x IS high THEN y IS a\n"
    base = pruned("--drop-rule", "first", text=text)[1].rules
    assert (list(base.rules), list(base.concepts)) == (["small", "large", "oddity", "never", "last"], ["odd"])


def test_refitted_weights_still_reach_needs_and_margin():
    text = """INPUT heat: number hot = rising(75, 95)
    INPUT shake: number calm = falling(1, 4) rough = triangle(2, 5, 8) wild = rising(6, 10)
    INPUT oiled: yes/no
    OUTPUT y: ok, burnt, worn, bent NEEDS 0.4 MARGIN 0.2
    RULE wear: IF shake IS rough AND NOT oiled AND heat IS NOT hot THEN y IS worn
    RULE burn: IF heat IS hot THEN y IS burnt
    LOCKED RULE bend: IF shake IS wild THEN y IS bent
    RULE still: IF heat IS NOT hot AND shake IS calm THEN y IS ok
    RULE smooth: IF heat IS NOT hot AND oiled AND shake IS NOT wild THEN y IS ok"""
    random = np.random.default_rng(0)
    heat, shake, oiled = random.normal(70, 12, 300), random.gamma(2, 1.5, 300), random.random(300) < 0.5
    y = np.select([shake > 8, heat > 80, (shake > 4) & ~oiled], ["bent", "burnt", "worn"], "ok")
    table = {"heat": heat, "shake": shake, "oiled": oiled, "y": y}
    old = hes.parse(text)
    pruning = prune(old, read_cases(table, old.rules, labels=True).cases)
    before, after = (np.array(hes.KnowledgeBase.of(each).run(table)["y_conclusion"]) for each in (old, pruning.base))
    assert (after == y).sum() >= (before == y).sum()
    assert (np.isin(after, y) & (after != y)).sum() < (np.isin(before, y) & (before != y)).sum()
    assert set(y) <= set(after)
    assert pruning.to_dict()["after"]["training_accuracy"] == np.mean(after == y)


def test_a_tie_is_not_counted_as_right(pruned):
    output = " ".join(pruned("--drop-rule", "small")[0].split())
    assert "right conclusions fall from 18 to 9" in output
    assert "can never conclude y IS a" in output
    assert "100.0% before, 50.0% after" in output


PRICED = """INPUT x: number low = falling(0, 10) high = rising(0, 10)
INPUT noise: number some = falling(20, 30)
OUTPUT price: number 0 .. 10 cheap = 0 dear = 10
RULE down: IF x IS low AND noise IS some THEN price IS cheap
RULE up: IF x IS high THEN price IS dear
"""
WITH_CLASSES = f"{PRICED}OUTPUT y: a, b RULE small: IF x IS low THEN y IS a RULE large: IF x IS high THEN y IS b"


@pytest.fixture
def priced(pruned, tmp_path):
    rows = [f"{x},1,{x},{'ab'[x > 5]}" for x in (2, 4, 6, 8)]
    (tmp_path / "cases.csv").write_text("\n".join(["x,noise,price,y", *rows]))
    return pruned


@pytest.mark.parametrize("text", [PRICED, WITH_CLASSES])
@pytest.mark.parametrize("flags", [("--drop-rule", "up"), ("--drop-term", "x.high")])
def test_a_request_shows_its_effect_on_a_number(priced, text, flags):
    output, base = priced(*flags, text=text)
    assert "up" not in base.rules.rules
    assert "price: the error (RMSE) goes from 0 to 5.48" in " ".join(output.split())  # The root of 30.


def test_the_steps_prune_the_rules_of_a_number(priced):
    report = json.loads(priced("--json", text=PRICED.replace("noise IS some", "x IS NOT high"))[0])
    assert (report["after"]["rules"], report["after"]["conditions"]) == (2, 2)
    assert report["after"]["outputs"]["price"]["rmse"] == pytest.approx(0)


def test_a_request_may_change_an_output_without_true_values(pruned):
    report = json.loads(pruned("--drop-rule", "up", "--drop-rule", "down", "--json", text=WITH_CLASSES)[0])
    assert report["unmeasured"] == report["never_concluded"] == ["price"]


def test_a_variable_cannot_leave_a_formula(priced):
    text = PRICED.replace("dear = 10", "dear = 10 * noise")
    assert "the formula of price.dear needs it" in priced("--drop-variable", "noise", text=text, status=1)


LOANS = """
INPUT x: number  high = rising(-3, 3)
INPUT z: number  high = rising(-3, 3)
INPUT noise: number  high = rising(-3, 3)
INPUT fraud: yes/no
OUTPUT y: good, bad {}
RULE strong: IF x IS high THEN y IS bad WITH 0.7
RULE weak: IF z IS high THEN y IS bad WITH 0.3
RULE idle: IF noise IS high THEN y IS bad WITH 0.3
RULE rare: IF fraud THEN y IS bad
DEFAULT y IS good WITH 0.87
"""


@pytest.fixture(scope="module")
def loans():
    """Few are bad, so that no rule makes that the likelier class. Two honest borrowers look like frauds."""
    random = np.random.default_rng(1)
    x, z, noise = random.normal(size=(3, 4000)).round(2)
    is_bad = (random.random(4000) < 1 / (1 + np.exp(3.4 - 0.8 * x - 0.5 * z))) & (np.arange(4000) > 1)
    return {"x": x, "z": z, "noise": noise, "fraud": np.arange(4000) < 2, "y": np.where(is_bad, "bad", "good")}


@pytest.mark.parametrize("calibration", ["", "CALIBRATION 3"])
def test_what_ranks_a_rare_class_stays(loans, calibration):
    old = hes.parse(LOANS.format(calibration))
    new = hes.prune(old, loans).base
    assert list(new.rules.rules) == ["strong", "weak", "rare"]
    assert not any(each.against for each in new.rules.conclusions)
    was, now = (each.evaluate(loans).outputs["y"].measures for each in (old, new))
    assert now.auc >= was.auc
    assert now.classes["bad"].found >= was.classes["bad"].found > 0
    assert now.classes["bad"].stated_over_true == (pytest.approx(1, abs=0.03) if calibration else None)
    assert (new.run(loans | {"fraud": np.ones(4000)})["y_rules"] == "bad").all()


def test_a_request_leaves_a_true_calibration(loans):
    new = hes.prune(hes.parse(LOANS.format("CALIBRATION 3")), loans, drop_rules=["strong"], steps=[]).base
    assert new.evaluate(loans).outputs["y"].measures.classes["bad"].stated_over_true == pytest.approx(1, abs=0.03)
