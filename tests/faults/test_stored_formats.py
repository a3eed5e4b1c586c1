"""Files that an earlier hes saved. They are never made again: every later version must give their answers."""

import csv
import json
from pathlib import Path

import pytest

import hes
from tests.fuzz.seeds import seeds
from tests.fuzz.targets import TARGETS

STORED = Path(__file__).parents[1] / "fixtures" / "version_1"


@pytest.mark.filterwarnings("error")
def test_a_refined_base_gives_the_same_answers(heart_cases):
    base = hes.load(STORED / "refined.rules")
    assert base.network
    answers = base.run(heart_cases)
    with (STORED / "answers.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    for heading in rows[0]:
        stored = [row[heading] for row in rows]
        assert list(answers[heading]) == (pytest.approx(list(map(float, stored))) if "_score_" in heading else stored)


def test_its_training_cases_are_still_known(cli, heart_cases):
    assert "All 303 cases were used in training" in cli("evaluate", STORED / "refined.rules", heart_cases).output


def test_a_consultation_goes_on_where_it_stopped(cli):
    arguments = "consult", STORED / "refined.rules", "--load", STORED / "consultation.json", "--json"
    lines = list(map(json.loads, cli(*arguments, input="unknown\n" * 13).stdout.splitlines()))
    saved = json.loads((STORED / "consultation.json").read_text())["answers"]
    assert not {line.get("ask") for line in lines} & saved.keys()
    stored = json.loads((STORED / "consultation_result.json").read_text())
    result = lines[-1]["result"]["heart_disease"]
    assert result["scores"] == pytest.approx(stored.pop("scores"))
    assert stored.items() <= result.items()


@pytest.mark.parametrize("target", TARGETS)
def test_the_fuzzer_starts_from_sound_files(tmp_path, target):
    """Each target asserts that its file prints back and answers."""
    sound = seeds(target, tmp_path)
    assert sound
    for seed in sound:
        TARGETS[target](seed.encode(), tmp_path)


def test_its_digests_of_cases_go_at_the_next_save(cli, tmp_path, heart_cases):
    hes.load(STORED / "refined.rules").save(tmp_path / "again.rules")
    (network,) = tmp_path.glob("*.json")
    (old,) = STORED.glob("*.network.json")
    assert json.loads(old.read_text())["seen_cases"][:12] not in network.read_text()
    assert "All 303 cases were used in training" in cli("evaluate", tmp_path / "again.rules", heart_cases).output
