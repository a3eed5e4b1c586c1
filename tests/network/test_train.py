"""The network that is built from a base: what it starts as, its gradients, and its file."""

import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hes
from hes.cases.values import cases_from_values
from hes.engine.program import Program
from hes.fitting.editable import EditableParts
from hes.fitting.loss import Targets
from hes.hyperparameters import HAND_SET
from hes.network.build import NetworkBuilder
from hes.network.candidates import find_candidates
from hes.network.network import Network
from tests.strategies import given_values, rule_bases


def untrained(tree, data, regularisation):
    rng = np.random.default_rng(0)
    cases = cases_from_values(tree, [data.draw(given_values(tree)) for _ in range(12)])
    labels = {name: rng.integers(len(each.values), size=12).astype(float) for name, each in tree.outputs.items()}
    cases, editable = replace(cases, labels=labels), EditableParts(tree, list(tree.outputs))
    answers, candidates = Program(tree).run(cases), find_candidates(editable, cases)
    builder = NetworkBuilder(candidates.base, editable, regularisation)
    builder.connect(candidates.plain, 1.0)
    return builder.optimiser(cases, answers), cases, answers


@given(rule_bases(), st.data())
def test_an_untrained_network_at_the_rules_own_weights_equals_the_rules(tree, data):
    optimiser, cases, answers = untrained(tree, data, HAND_SET._replace(importance=1.0))
    scores = Network(optimiser.write(optimiser.values(optimiser.start()))).scores(cases, answers)
    for name, each in answers.items():
        assert scores[name] == pytest.approx(each.scores, abs=1e-9)


@given(rule_bases(), st.data())
def test_gradients_match_finite_differences(tree, data):
    optimiser, cases, answers = untrained(tree, data, HAND_SET)
    targets = {name: Targets.of(answers[name], cases.labels[name]) for name in tree.outputs}
    rng = np.random.default_rng(1)
    vector = np.clip(rng.uniform(0.05, 0.2, len(optimiser.start())), *optimiser.bounds)  # Off the kinks that ties make.
    gradient = optimiser.objective(vector, targets)[1]
    for direction in rng.normal(size=(3, len(vector))):
        above, below = (optimiser.objective(vector + side * 1e-6 * direction, targets)[0] for side in (1, -1))
        assert gradient @ direction == pytest.approx((above - below) / 2e-6, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("logic", ["additive", "minmax"])
def test_training_gives_a_better_network_and_changes_only_the_network_line(
    cli, heart_rules, heart_cases, tmp_path, logic
):
    text = heart_rules.read_text() + f"LOGIC {logic}\n"
    (path := tmp_path / "heart.rules").write_text(text)
    cli("train", path, heart_cases)
    assert [line for line in path.read_text().splitlines() if not line.startswith("NETWORK")] == text.splitlines()
    answers = hes.load(path).run(heart_cases)
    truth = [line.split(",")[-1] for line in heart_cases.read_text().splitlines()[1:]]
    assert (answers["heart_disease_network"] == truth).mean() > (answers["heart_disease_rules"] == truth).mean() + 0.02
    differs = answers["heart_disease_network"] != answers["heart_disease_rules"]
    assert set(answers["heart_disease_verdict"][differs]) - {"unsettled", "undecided"} == {"disputed"}


def test_a_saved_or_pickled_base_answers_as_before(heart_refined, heart_cases, tmp_path):
    heart_refined.base.save(tmp_path / "new.rules")
    before = heart_refined.base.run(heart_cases)
    for copy in (hes.load(tmp_path / "new.rules"), pickle.loads(pickle.dumps(heart_refined.base))):
        assert {name: list(cells) for name, cells in copy.run(heart_cases).items()} == {
            name: list(cells) for name, cells in before.items()
        }


def test_a_network_outlives_comments_but_not_a_change_of_meaning(cli, heart_refined, heart_cases, tmp_path):
    heart_refined.base.save(path := tmp_path / "new.rules")
    text = path.read_text()
    path.write_text("# Reviewed.\n" + text.replace("sex: female, male", "SEX: male, female"))
    assert list(hes.load(path).run(heart_cases)["heart_disease_network"]) == list(
        heart_refined.base.run(heart_cases)["heart_disease_network"]
    )
    path.write_text(text.replace("vessels_coloured >= 1", "vessels_coloured >= 2"))
    result = cli("run", path, heart_cases)
    assert "hes train" in result.stderr
    assert "disputed" not in result.stdout


def test_training_again_keeps_the_network_of_a_copy(cli, heart_refined, heart_cases, tmp_path):
    heart_refined.base.save(path := tmp_path / "new.rules")
    shutil.copy(path, tmp_path / "copy.rules")
    path.write_text(path.read_text().replace("vessels_coloured >= 1", "vessels_coloured >= 2"))
    cli("train", path, heart_cases)
    assert hes.load(path).network and hes.load(tmp_path / "copy.rules").network
