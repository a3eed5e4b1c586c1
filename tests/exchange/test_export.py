"""Writing other tools' files."""

from collections import Counter

import numpy as np
import pytest

import hes
from hes.exchange.formats import convert_rules
from tests.exchange.texts import TEXTS
from tests.systems import some_cases, system

CLASSES = """\
INPUT age: number  old = rising(40, 70)
INPUT smoker: yes/no
INPUT sex: female, male
CONCEPT exposed
OUTPUT risk: low, high
RULE a: IF smoker OR age > 60 THEN exposed
RULE b: IF exposed AND NOT (sex IS female AND age IS NOT old) THEN risk IS high WITH 0.8, risk IS NOT low WITH 0.2
DEFAULT risk IS low WITH 0.3
"""


@pytest.mark.parametrize("source", TEXTS)
@pytest.mark.parametrize("target", TEXTS)
def test_the_heater_survives_every_conversion(convert, power, source, target):
    text = convert(TEXTS[source], source, target)
    for case in ((12, 0.1), (-5, 0), (18, 1.5)):
        assert power(text, target, *case) == pytest.approx(power(TEXTS[source], source, *case))


def test_an_export_is_exact_or_refused(tmp_path):
    written, rules = Counter(), tmp_path / "base.rules"
    for seed in range(60):
        shapes = ["triangle", "rising", "gaussian", "bell", "sigmoid", "smooth_falling", "points"]
        rules.write_text(system(seed, shapes=shapes, smooth=False).replace(" HEIGHT 0.8", "", seed % 3 * 9))
        expected = hes.load(rules).run(cases := some_cases(seed))["y_rules"]
        for path in (tmp_path / f"base.{suffix}" for suffix in TEXTS):
            try:
                path.write_text(convert_rules(rules, path).text)
            except hes.HesError:
                continue
            written[path.suffix] += 1
            found = hes.parse(convert_rules(path, rules).text).run(cases)["y_rules"]
            np.testing.assert_allclose(found, expected, atol=1e-3)
    assert min(written[f".{suffix}"] for suffix in TEXTS) >= 10


@pytest.mark.parametrize("suffix", ["fll", "fcl"])
@pytest.mark.parametrize("logic", ["additive", "minmax"])
def test_a_class_output_becomes_its_scores(convert, suffix, logic):
    text = f"LOGIC {logic}\n{CLASSES}"
    cases = {"age": [30, 60, 61, 50, 80], "smoker": [0, 0, 0, 1, 0.5], "sex": [1, 1, 0, 0, 1]}
    found = hes.parse(convert(convert(text, "rules", suffix), suffix)).run(cases)
    expected = hes.parse(text).run(cases | {"sex": [["female", "male"][at] for at in cases["sex"]]})
    for name in ("risk_score_low", "risk_score_high"):
        np.testing.assert_allclose(found[f"{name}_rules"], expected[name], atol=1e-12)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "line", "named"),
    [
        ("fll", "THEN exposed", "THEN exposed WITH 0.5", 6, "exposed"),
        ("fll", "smoker OR", "smoker IS UNKNOWN OR", 6, "smoker IS UNKNOWN"),
        ("fll", "smoker OR age > 60", "AT LEAST 2 OF (smoker, age > 60, age > 70)", 6, "AT LEAST 2"),
        ("fcl", "DEFAULT", "DECISIVE RULE d: IF smoker THEN risk IS high\nDEFAULT", 8, "DECISIVE"),
        ("fcl", "yes/no", "yes/no ONLY IF age > 12 ELSE no", 2, "ONLY IF"),
        ("fcl", "number ", "number CLAMPED 0 .. 99", 1, "CLAMPED"),
        ("fll", "age > 60 THEN exposed", "months > 9 THEN exposed DERIVED months: number = 12 * age", 6, "DERIVED"),
        ("fis", "CONCEPT", "CONCEPT", 7, "mixes AND and OR"),
    ],
)
def test_what_the_format_lacks_is_refused_by_name_and_line(convert, suffix, old, new, line, named):
    message = convert(CLASSES.replace(old, new), "rules", suffix, status=1)
    assert f"from.rules:{line}: " in message
    assert named in message


def test_names_that_the_format_cannot_hold_are_changed_and_reported(cli, convert, tmp_path):
    text = 'INPUT "air flow": number "m/s" max = rising(0, 1) OUTPUT y: number k = 2 * "air flow"\n'
    convert(text + 'RULE r: IF "air flow" IS max THEN y IS k', "rules", "fll")
    notes = cli("convert", tmp_path / "from.rules", tmp_path / "to.fll", "--force").stderr
    assert "'air flow' is called air_flow" in notes
    assert "no place for units" in notes
    assert "rule: if air_flow is max_ then y is k" in (tmp_path / "to.fll").read_text()
