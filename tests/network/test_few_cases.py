"""Fitting again to a few cases, as to the first that were recorded."""

import pandas as pd
import pytest

import hes
from hes.api.fitting import fit_network
from hes.api.job import Job

REFITS = {
    "train": lambda base, few: hes.train(base, few).base,
    "refine": lambda base, few: hes.refine(base, few, estimate=False).base,
    "prune": lambda base, few: hes.prune(base, few).base,
    "review": lambda base, few: fit_network(base.rules, [base], few, {}, Job()),
}


@pytest.mark.parametrize("refit", REFITS.values(), ids=REFITS)
@pytest.mark.parametrize("count", [5, 19])
def test_a_value_in_another_unit_is_still_not_concluded(heart_cases, tmp_path, refit, count):
    rules = """INPUT cholesterol: number OUTPUT heart_disease: absent, present
    LOCKED RULE r: IF cholesterol > 250 THEN heart_disease IS present DEFAULT heart_disease IS absent WITH 0.5"""
    table, slip = pd.read_csv(heart_cases), [{"cholesterol": 6.1}]
    base, few = hes.train(hes.parse(rules), table).base, table.head(count).astype({"cholesterol": float})
    few.loc[0, "cholesterol"] = 6.1
    refit(base, few).save(path := tmp_path / "new.rules")
    for each in (base, hes.load(path)):
        assert each.run(slip)["heart_disease_verdict"][0] == "undecided"
        assert "far below the training cases" in str(each.explain(slip[0]))


def test_refining_says_that_the_cases_are_few(heart_refined, heart_cases):
    notes = hes.refine(heart_refined.base, pd.read_csv(heart_cases).head(5)).notes
    assert sum("knows only these 5" in each for each in notes) == 1


def test_pruning_counts_no_case_without_an_outcome_as_seen(heart_rules, heart_cases):
    table = pd.read_csv(heart_cases)
    table.loc[:5, "heart_disease"] = None
    assert len(hes.prune(heart_rules, table).base.seen) == 297
