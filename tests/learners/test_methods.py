import numpy as np
import pytest

import hes

OTHER_METHODS = pytest.mark.parametrize("method", ["nefclass", "boxes"])


@OTHER_METHODS
def test_a_class_of_one_case_counts_as_missed_in_the_estimate(cli, tmp_path, method):
    (tmp_path / "cases.csv").write_text("x,y\n" + "".join(f"{at % 7}.5,well\n" for at in range(19)) + "30.5,ill\n")
    output = cli(
        "learn", tmp_path / "cases.csv", "--target", "y", "--method", method, "-o", tmp_path / "a.rules"
    ).output
    assert "95.0%" in output


@OTHER_METHODS
def test_classes_that_the_rules_never_answer_are_named(method):
    table = {"x": np.arange(80) % 4 + 0.5, "y": list("abcdefgh") * 10}  # Each value has two classes.
    result = hes.learn(table, "y", method=method, estimate=False)
    (note,) = result.notes
    named = set(note.replace(",", "").split()) & set("abcdefgh")
    assert named == set("abcdefgh") - set(result.base.run(table)["y_rules"])


def test_prior_rules_decide_the_inputs(cli, tmp_path, heart_rules, heart_cases):
    flags = "--method", "nefclass", "--prior", heart_rules, "--ignore", "age", "-o", tmp_path / "a.rules"
    assert "cannot go with --prior" in cli("learn", heart_cases, "--target", "heart_disease", *flags, status=2).output
