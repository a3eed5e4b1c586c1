"""What refinement and learning find, and how honestly they say how good it is."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

import hes
from tests import tasks


def accuracy(base, cases):
    return (base.run(cases)["y_rules"] == cases["y"]).mean()


def learned(cases, **options):
    return hes.learn(cases, "y", estimate=False, **options)


def test_the_heart_rules_get_better_on_unseen_cases(heart_refined):
    estimate = heart_refined.to_dict()["estimate"]
    assert estimate["before"] == pytest.approx(0.7756, abs=1e-4)
    assert estimate["after_interval"][0] < estimate["after"] < estimate["after_interval"][1]
    assert estimate["auc_after"] > 0.89 and estimate["log_loss_after"] < estimate["log_loss_before"] - 0.03
    assert sum(each["after"] for each in estimate["misses"].values()) == round(303 * (1 - estimate["after"]))
    assert heart_refined.base.rules.condition_count <= 21


NORMAL = {"age": 55, "chest_pain": "non_anginal", "resting_bp": 120, "cholesterol": 190, "fasting_sugar_over_120": "no"}
NORMAL |= {"resting_ecg": "normal", "max_heart_rate": 165, "exercise_angina": "no", "st_depression": 0}
NORMAL |= {"st_slope": "upsloping", "vessels_coloured": 0, "thallium_scan": "normal"}
SIGNS = [
    {"chest_pain": "typical_ang"},
    {"vessels_coloured": 1},
    {"thallium_scan": "reversable_defect"},
    {"exercise_angina": "yes", "st_depression": 3, "st_slope": "downsloping"},
]


@pytest.mark.parametrize("sex", ["female", "male"])
def test_the_refined_heart_rules_clear_the_plainly_well_and_never_the_plainly_ill(heart_refined, sex):
    def conclude(cases):
        return set(heart_refined.base.run([NORMAL | {"sex": sex} | each for each in cases])["heart_disease_conclusion"])

    assert conclude([{}, {"age": 30}, {"chest_pain": "asymptomatic"}]) == {"absent"}
    assert conclude(sign | {"vessels_coloured": count} for sign in SIGNS for count in (2, 3)) == {"present"}
    assert "absent" not in conclude(one | other for one, other in combinations(SIGNS, 2))


def test_a_vote_that_a_test_holds_up_is_still_reported_as_contradicted(heart_refined):
    assert heart_refined.base.rules.rules["classic_pain"].conclusions[0].weight > 0.4
    assert [each["subject"] for each in heart_refined.to_dict()["contradictions"]] == ["classic_pain"]


def test_a_test_that_must_conclude_narrows_the_margin_and_does_not_end_it(heart_rules, heart_cases, heart_refined):
    stricter = hes.parse(heart_rules.read_text("utf-8").rstrip() + " CONCLUDED")
    after = hes.refine(stricter, heart_cases, estimate=False).base
    assert after.test()
    assert 0 < after.rules.outputs["heart_disease"].margin < heart_refined.base.rules.outputs["heart_disease"].margin


def test_refining_a_refined_base_goes_on_from_it_and_scores_no_case_that_it_saw(heart_refined, heart_cases):
    again = hes.refine(heart_refined.base, heart_cases)
    assert again.before == heart_refined.base.rules
    assert len(again.changes) < len(heart_refined.changes) / 2
    assert again.estimate is None
    assert any("already fitted" in note for note in again.notes)


def test_planted_concepts_are_found_named_and_described():
    taught, unseen = tasks.planted(1)
    base = learned(taught).base
    assert accuracy(base, unseen) > 0.97 > accuracy(learned(taught, generations=0).base, unseen) + 0.05
    assert len(base.rules.concepts) == 3
    for name, concept in base.rules.concepts.items():
        assert name.split("_")[1] == "of" and concept.description.startswith("at least")
    reasons = base.run(unseen, reasons=1)["y_reason_1"]
    assert not any("at least" in each for each in reasons) and any(each.startswith("x") for each in reasons)


def test_monk_2_is_solved():
    taught, unseen = tasks.monk_2(0)
    assert accuracy(learned(taught).base, unseen) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_where_no_concept_is_planted_none_is_invented(seed):
    taught, unseen = tasks.plain(seed)
    base = learned(taught).base
    assert not base.rules.concepts and base.rules == learned(taught, generations=0).base.rules
    assert accuracy(base, unseen) > 0.98


def test_a_redundant_base_of_six_concepts_shrinks():
    taught, unseen = tasks.redundant(0)
    before = hes.parse(tasks.REDUNDANT)
    after = hes.refine(before, taught, estimate=False).base
    assert (len(before.rules.concepts), len(after.rules.concepts)) == (6, 3)
    assert accuracy(after, unseen) >= accuracy(before, unseen)


def test_shuffled_outcomes_give_chance_and_no_rules():
    cases = tasks.plain(0, cases=200)[0]
    result = hes.learn(cases | {"y": np.random.default_rng(0).permutation(cases["y"])}, "y")
    assert len(result.base.rules.rules) <= 1
    assert result.to_dict()["estimate"]["after"] < 0.65


def test_groups_stay_in_one_fold():
    rng = np.random.default_rng(0)
    patients = {f"x{n}": rng.normal(size=24).round(2) for n in range(8)}
    patients |= {"patient": [f"p{n}" for n in range(24)], "y": ["a", "b"] * 12}
    visits = {name: np.repeat(column, 6) for name, column in patients.items()}
    visits["x0"] = visits["x0"] + rng.random(144) / 1000  # Exact copies would stay together anyway.
    leaky, grouped = (
        hes.learn(visits, "y", generations=0, **how) for how in ({"ignore": ["patient"]}, {"group": "patient"})
    )
    assert leaky.to_dict()["estimate"]["after"] > 0.9
    assert grouped.to_dict()["estimate"]["after"] < 0.7


def test_learn_names_terms_plainly_and_ignores_ids_constants_and_unlabelled_rows():
    rng = np.random.default_rng(0)
    pressure = np.sort(rng.uniform(80, 200, 200).round())
    outcome = [None if n % 10 == 0 else "ill" if value > 140 else "well" for n, value in enumerate(pressure)]
    result = learned({"id": range(200), "ward": ["A"] * 200, "pressure": pressure, "y": outcome})
    assert list(result.base.rules.inputs) == ["pressure"]
    assert all(term.name.endswith(("low", "high")) for term in result.base.rules.inputs["pressure"].terms)
    assert list(result.base.run({"pressure": [130, 150]})["y_rules"]) == ["well", "ill"]
    assert result.cases == 180


def test_learned_rules_take_values_that_their_sample_did_not_show():
    cases = {"falls": [1] + [0] * 119, "ward": list("abc") * 40, "y": ["ill", "well", "well"] * 40}
    answers = learned(cases).base.run({"falls": [2, 0], "ward": ["b", "d"]})
    assert list(answers["y_verdict"]) == ["concluded", "undecided"]


def test_nineteen_classes_and_a_rare_one():
    rng = np.random.default_rng(0)
    codes = np.append(rng.integers(18, size=400), [18] * 5)
    cases = {"kind": [f"k{code // 4}" for code in codes], "size": [f"s{code % 4}" for code in codes]}
    cases["y"] = np.array([f"c{code}" for code in codes])
    assert accuracy(learned(cases).base, cases) == 1


def test_several_outputs_are_each_refined_and_one_with_no_outcomes_is_kept():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 200)) < 0.5
    base = hes.parse("""INPUT a: yes/no INPUT b: yes/no OUTPUT y: p, q OUTPUT z: p, q OUTPUT w: p, q
        RULE first: IF b THEN y IS p RULE second: IF a THEN z IS p RULE third: IF a THEN w IS p""")
    cases = {"a": a, "b": b, "y": np.where(a, "p", "q"), "z": np.where(b, "p", "q")}
    result = hes.refine(base, cases, estimate=False)
    answers = result.base.run(cases)
    assert list(answers["y_conclusion"]) == list(cases["y"]) and list(answers["z_conclusion"]) == list(cases["z"])
    assert result.base.rules.rules["third"] == base.rules.rules["third"]


def test_a_minmax_base_is_refined_in_its_own_logic():
    taught, unseen = tasks.plain(0)
    inputs = "".join(f"INPUT {name}: yes/no\n" for name in taught if name != "y")
    base = hes.parse(
        f"LOGIC minmax\n{inputs}OUTPUT y: well, ill\nRULE r: IF x1 THEN y IS ill\nDEFAULT y IS well WITH 0.5"
    )
    after = hes.refine(base, taught, estimate=False).base
    assert after.rules.logic == "minmax" and accuracy(after, unseen) > 0.95


def test_the_same_seed_gives_the_same_bytes_with_any_jobs(cli, heart_rules, heart_cases, tmp_path):
    (few := tmp_path / "few.csv").write_text("\n".join(heart_cases.read_text().splitlines()[:120]))
    runs = []
    for jobs in (1, 2):
        (folder := tmp_path / str(jobs)).mkdir()
        printed = cli(
            "refine", heart_rules, few, "-o", folder / "new.rules", "--jobs", jobs, "--generations", 4, "--json"
        )
        runs.append((printed.stdout, {path.name: path.read_bytes() for path in folder.iterdir()}))
    assert runs[0] == runs[1]
    assert [each["number"] for each in json.loads(runs[0][0])["generations"]] == [1, 2, 3, 4]


def test_other_threads_that_draw_random_numbers_do_not_disturb_the_search():
    taught = tasks.planted(0, cases=200)[0]
    alone = learned(taught, generations=6)
    with ThreadPoolExecutor() as pool:
        job = pool.submit(learned, taught, generations=6)
        while not job.done():
            random.random()
            time.sleep(0.001)
    assert job.result().generations == alone.generations


def test_refine_replaces_nothing_without_force_and_never_its_own_base(cli, heart_rules, heart_cases, tmp_path):
    (mine := tmp_path / "mine.rules").write_text(text := heart_rules.read_text())
    assert "--force" in cli("refine", heart_rules, heart_cases, "-o", mine, status=1).stderr
    assert "reads that file" in cli("refine", mine, heart_cases, "-o", mine, "--force", status=1).stderr
    cli("refine", mine, heart_cases, "-o", tmp_path / "new.rules", "--concepts", "5..2", status=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_the_demo_does_the_whole_job(cli, tmp_path):
    shown = cli("demo", "-o", tmp_path).stdout
    assert all(part in shown for part in ("rule added", "on unseen cases", "77.6%", "Concluded:"))
    assert shown.count("Case ") >= 2
    assert hes.load(tmp_path / "refined.rules").network


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["hes", "nefclass", "boxes"])
def test_huge_numbers_are_learned_from_up_to_the_limit_and_refused_beyond_it(method):
    sizes = np.linspace(-1, 1, 60)
    cases = {"x": sizes * 1e100, "y": np.where(sizes > 0, "up", "down")}
    assert accuracy(learned(cases, method=method).base, cases) > 0.9
    with pytest.raises(hes.HesError, match=r"x = -1.7e\+308, but learning takes numbers only up to 1e\+100"):
        learned(cases | {"x": sizes * 1.7e308}, method=method)
