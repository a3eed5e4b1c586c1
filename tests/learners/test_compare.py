import json

import numpy as np
import pytest

from hes.evaluation.scoring import wilson_interval
from hes.learners.compare import METHODS

QUICK = ["--methods", "expert,keller,majority"]


@pytest.fixture
def compared(cli):
    return lambda *arguments: json.loads(cli("compare", *arguments, "--json").stdout)


@pytest.fixture
def twins(tmp_path):
    """Each patient has four rows that are nearly equal, and a class that nothing but those rows gives away."""
    random = np.random.default_rng(0)
    places = random.random((40, 2)).round(3)
    rows = [f"p{at},{u + visit / 1e6},{v},{'ab'[at % 2]}\n" for at, (u, v) in enumerate(places) for visit in range(4)]
    (tmp_path / "twins.csv").write_text("patient,u,v,y\n" + "".join(rows))
    return tmp_path / "twins.csv"


def test_every_method_learns_a_plain_table(cli, compared, tmp_path):
    rows = [f"{at % 10 + 20 * (at % 3 == 0)}.5,{'pq'[at % 2]},{'ab'[at % 3 == 0]}\n" for at in range(60)]
    (tmp_path / "cases.csv").write_text("x,c,y\n" + "".join(rows))
    result = compared(tmp_path / "cases.csv", "--folds", 2)
    methods = result["methods"]
    assert (result["target"], result["cases"], result["folds"]) == ("y", 60, 2)
    assert methods.pop("majority")["accuracy"] == pytest.approx(2 / 3)
    assert list(methods) == ["hes", "nefclass", "boxes", "minmax", "knn", "keller"]
    assert all(each["interval"][0] < each["accuracy"] > 0.9 for each in methods.values())
    assert methods["keller"]["size"] == {"cases": 30}
    assert "30 cases" in cli("compare", tmp_path / "cases.csv", "--folds", 2, "--methods", "knn").output


def test_the_experts_rules_score_as_they_stand(cli, compared, heart_rules, heart_cases):
    expert = compared(heart_cases, heart_rules, *QUICK)["methods"]["expert"]
    scored = json.loads(cli("evaluate", heart_rules, heart_cases, "--json").stdout)["outputs"]["heart_disease"]
    assert (expert["accuracy"], expert["size"]["rules"]) == (scored["rules_accuracy"], 10)


def test_a_group_never_reaches_its_own_test_fold(compared, twins):
    assert compared(twins, "--methods", "keller", "--ignore", "patient")["methods"]["keller"]["accuracy"] > 0.9
    assert compared(twins, "--methods", "keller", "--group", "patient")["methods"]["keller"]["accuracy"] < 0.7


def test_copies_of_a_row_do_not_narrow_an_interval(cli, compared, twins):
    keller = compared(twins, "--methods", "keller", "--group", "patient")["methods"]["keller"]
    assert keller["interval"] == pytest.approx(wilson_interval(40 * keller["accuracy"], 40))
    learned = cli("learn", twins, "--target", "y", "--group", "patient", "-o", twins.with_suffix(".rules"), "--json")
    estimate = json.loads(learned.stdout)["estimate"]
    assert estimate["after_interval"] == pytest.approx(wilson_interval(40 * estimate["after"], 40))


def test_rules_fitted_to_the_table_are_set_aside(cli, compared, tmp_path, heart_votes, heart_cases):
    cli("prune", heart_votes, heart_cases, "-o", tmp_path / "fitted.rules", "--drop-rule", "classic_pain")
    assert "set aside" in compared(heart_cases, tmp_path / "fitted.rules", "--methods", "majority")["notes"][0]
    assert "not fitted" in cli("compare", heart_cases, tmp_path / "fitted.rules", *QUICK, status=1).output


def test_one_failure_does_not_stop_the_others(cli, tmp_path):
    (tmp_path / "cases.csv").write_text("x,y\n" + "".join(f"{at * at}.5,a\n" for at in range(9)) + "3.2,b\n")
    output = cli("compare", tmp_path / "cases.csv", "--methods", "nefclass,majority").output
    assert "nefclass failed on a fold: The cases have only one class" in output
    assert "90.0%" in output


def test_the_command_offers_every_method(cli, twins):
    output = cli("compare", twins, "--methods", "forest", status=2).output
    assert all(f"'{name}'" in output for name in METHODS)


def test_a_wrong_target_is_named(cli, heart_rules, heart_cases):
    assert (
        "Did you mean heart_disease?"
        in cli("compare", heart_cases, heart_rules, "--target", "heart_diseas", status=1).output
    )


def test_the_target_is_the_last_column_that_is_not_left_out_however_it_is_spelled(compared, tmp_path):
    (tmp_path / "cases.csv").write_text("x,y,Remark\n" + "".join(f"{at % 7}.5,{'ab'[at % 2]},p\n" for at in range(20)))
    assert compared(tmp_path / "cases.csv", "--ignore", "remark", "--methods", "majority")["target"] == "y"
