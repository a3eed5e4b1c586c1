"""Reading other tools' files."""

import math
import random
import re
from contextlib import suppress

import pytest

import hes
from hes.exchange.formats import convert_rules
from tests.exchange.texts import TEXTS, edited

HIGH = (2 * 0.25 * 22 / 3 + 3 * 0.5 * 9.5 + 0.25 * 34 / 3) / 2.25  # The centroid of `high`, cut at a half.
LOWER_HIGH = (0.125 * 20 / 3 + 1.125 * 9.25 + 0.0625 * 35 / 3) / 1.3125  # And at a quarter.
SUGENO_FLL = ("Centroid 100", "WeightedAverage", "Triangle 0 2 4", "Constant 2", "Triangle 6 10 12", "Linear 1 2 3")
SUGENO_FIS = ("centroid", "wtaver", "'trimf',[0 2 4]", "'constant',[2]", "'trimf',[6 10 12]", "'linear',[1 2 3]")
SUGENO_FCL = ("COG", "COGS", "(0, 0) (2, 1) (4, 0)", "2", "(6, 0) (10, 1) (12, 0)", "FUNCTION room + 2 * wind + 3")


@pytest.mark.parametrize("suffix", TEXTS)
def test_the_heater_answers_alike_in_each_format(power, suffix):
    assert power(TEXTS[suffix], suffix, 20, 0) == pytest.approx(2)
    assert power(TEXTS[suffix], suffix, -40, 0) == pytest.approx(HIGH)
    assert power(TEXTS[suffix], suffix, 20, 0.5) == pytest.approx((1.5 * 2 + 1.3125 * LOWER_HIGH) / 2.8125)


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(convert, suffix, encoding):
    text = TEXTS[suffix].replace("warm", "tiède")
    assert convert(text.replace("\n", "\r\n").encode(encoding), suffix) == convert(text, suffix)


def test_an_imported_file_is_tidy_and_keeps_comments(cli, convert, tmp_path):
    text = convert(TEXTS["fcl"], "fcl")
    assert "# the air\nINPUT room: number\n  cold = falling(10, 20)" in text
    assert "RULE r1: IF room IS warm AND wind IS NOT strong THEN power IS low  # Mild days." in text
    cli("fmt", tmp_path / "to.rules", "--check")


@pytest.mark.parametrize(
    ("suffix", "changes", "room", "wind", "expected"),
    [
        ("fll", SUGENO_FLL, 15, 0, (0.5 * 2 + 0.25 * 18) / 0.75),
        ("fis", SUGENO_FIS, 15, 0, (0.5 * 2 + 0.25 * 18) / 0.75),
        ("fcl", SUGENO_FCL, 15, 0, (0.5 * 2 + 0.25 * 18) / 0.75),
        ("fis", (*SUGENO_FIS, "wtaver", "wtsum", "'max'", "'probor'"), 15, 0.5, 0.5 * 2 + 0.375 * 19),
        # MATLAB adds up Sugeno rules whatever AggMethod says. fuzzylite 8 and the standard take the maximum.
        ("fis", (*SUGENO_FIS, "wtaver", "wtsum", "1 1, 2", "1 1, 1"), 15, 0, 0.75 * 2),
        (
            "fll",
            (*SUGENO_FLL, "Average", "Sum", "is high", "is low", "Engine", "# fuzzylite 8\nEngine"),
            15,
            0,
            0.5 * 2,
        ),
        ("fll", (*SUGENO_FLL, "lock-range: false", "lock-range: true"), -5, 0, 3),
        ("fll", (*SUGENO_FLL, "Average", "Sum", "Ramp 10 20", "Ramp 10 20 0.5"), 20, 0, 1),
        ("fll", (*SUGENO_FLL, "Average", "Sum", "is low", "is very low"), 15, 0, 0.25 * 2 + 0.25 * 18),
        ("fll", (*SUGENO_FLL, "Average", "Sum", "is low", "is very low and power is high", "0.5", "0"), 15, 0, 5),
        ("fll", (*SUGENO_FLL, "Linear 1 2 3", "Function -room^2 + fabs(wind - 1)"), 3, 0, -8),
        ("fll", ("range: 0 1\n", "enabled: false\n"), 15, 0, LOWER_HIGH),
        ("fll", ("room is warm and wind is not strong", "room is any"), 20, 0, 2),
        ("fll", ("default: nan", "default: 20"), 20, 0, 2),
        ("fll", ("default: nan", "default: 20", "enabled: true", "enabled: false"), 20, 0, 20),
        ("fll", ("aggregation", "accumulation", "  implication: Minimum\n", "", "General", "Minimum"), 0, 0, HIGH),
        ("fis", (*SUGENO_FIS, "wtaver", "wtsum", "2 -1,", "2.3 0,"), 12, 0, 0.2**3 * 2 + 0.4 * 15),
        ("fis", (*SUGENO_FIS, "wtaver", "wtsum", "2 -1,", "2.3 0,", "2.0", "6.0"), 12, 0, 0.08 * 2 + 0.4 * 15),
        ("fis", ("2 -1, 1", "2 0, -1"), 20, 0, (12 * 6 - 2 * 2) / 10),
        ("fis", ("'room'", "'room temp (°C)'", "'warm'", "'cold'"), 20, 0, 2),
        ("fcl", ("COG", "RM"), 0, 0, 11),
        ("fcl", (*SUGENO_FCL, "(10, 0), (20, 1)", "COSINE 10 20"), 15, 0, (0.5 * 2 + 0.25 * 18) / 0.75),
        ("fcl", (*SUGENO_FCL, "AND : MIN", "AND : PROD"), 15, 0.5, (0.25 * 2 + 0.375 * 19) / 0.625),
        ("fcl", (*SUGENO_FCL, "IS low;", "IS low WITH 0.5, power IS high WITH 0.25;"), 20, 0, (1 + 23 / 4) / 0.75),
    ],
)
def test_each_format_keeps_its_meaning(power, suffix, changes, room, wind, expected):
    assert power(edited(suffix, *changes), suffix, room, wind) == pytest.approx(expected)


def test_no_default_is_made_up(power):
    assert math.isnan(power(edited("fis", "2 -1, 1", "1 -1, 1"), "fis", 30, 0))


def test_or_before_and_follows_the_standard_unless_the_file_is_jfuzzylogics(convert):
    mixed = ("Room is cold or wind is strong", "room IS cold OR room IS warm AND wind IS strong")
    assert "room IS cold OR (room IS warm AND wind IS strong)" in convert(edited("fcl", *mixed), "fcl")
    text = convert(edited("fcl", *mixed, "(0, 0) (1, 1) (2, 0)", "TRIAN 0 1 2"), "fcl")
    assert "(room IS cold OR room IS warm) AND wind IS strong" in text
    assert "Line 25 mixes OR and AND" in text


@pytest.mark.parametrize(
    ("suffix", "changes", "line", "named"),
    [
        ("fll", ("lock-previous: false", "lock-previous: true"), 16, "lock-previous"),
        ("fll", ("General", "Highest 2"), 24, "Highest"),
        ("fll", ("Ramp 20 10", "Wave 20 10"), 6, "Wave"),
        ("fll", ("Triangle 0 2 4", "Triangle 0 4 2"), 17, "out of order"),
        ("fll", ("Triangle 0 2 4", "Function __import__(os)"), 17, "__import__"),
        ("fll", ("Triangle 0 2 4", "Function x / 12"), 17, "Function of x"),
        ("fll", ("is warm", "is hot"), 25, "hot"),
        ("fll", ("is not strong", "is very not strong"), 25, "very not"),
        ("fll", ("with 0.5", "with 2"), 26, "weight 2"),
        ("fll", ("conjunction: Minimum", "conjunction: none"), 19, "conjunction"),
        ("fll", ("room is warm and", "power is high and"), 25, "before a rule"),
        ("fll", ("room is cold or", "power is low or"), 26, "cycle"),
        (
            "fll",
            (
                "  rule: if room is cold",
                "RuleBlock: b\nimplication: AlgebraicProduct\ndisjunction: Maximum\nrule: if room is cold",
            ),
            26,
            "implication",
        ),
        ("fcl", ("METHOD : COG;", "METHOD : COG; DEFAULT := NC;"), 19, "NC"),
        ("fcl", ("(0, 0) (1, 1) (2, 0)", "SINGLETONS (1, 1)"), 14, "SINGLETONS"),
        ("fcl", ("(10, 0),", "(wind, 0),"), 11, "wind"),
        ("fcl", ("END_FUNCTION_BLOCK", "END_FUNCTION_BLOCK\nFUNCTION_BLOCK b"), 28, "second FUNCTION_BLOCK"),
        ("fcl", ("days. */", "days."), 24, "never closed"),
        ("fcl", ("END_RULEBLOCK\nEND_FUNCTION_BLOCK\n", ""), 26, "END_RULEBLOCK"),
        ("fis", ("1 1, 2 (0.5) : 2\n", ""), 7, "NumRules"),
        ("fis", ("'centroid'", "'mine'"), 12, "mine"),
        ("fis", ("2 -1,", "3 -1,"), 35, "no term number 3"),
        ("fis", ("2 -1,", "2.7 -1,"), 35, "2.7"),
        ("fis", ("NumMFs=1", "NumMFs=1\nLowerLag=0.2"), 25, "lowerlag"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name_and_line(convert, suffix, changes, line, named):
    message = convert(edited(suffix, *changes), suffix, status=1)
    assert f"from.{suffix}:{line}: " in message
    assert named in message


ODD = ["", "inf", "nan", "-", "1e308", "-1e308", "0", "(", ")", "'", "any", "not", "x", "\n", "\0", "1e-320", "é", ";"]


def mangled(text, rng):
    words = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.randint(1, 3)):
        words[rng.randrange(len(words))] = rng.choice(rng.choice([ODD, words]))
    return "".join(words)


@pytest.mark.parametrize("suffix", TEXTS)
def test_any_text_converts_or_raises_our_error(tmp_path, suffix):
    rng, path = random.Random(0), tmp_path / f"from.{suffix}"
    deep = TEXTS[suffix].replace("room is cold", "(" * 5000).replace("IF ", "IF " + "NOT " * 5000)
    for text in ["", deep, *(mangled(TEXTS[suffix], rng) for _ in range(150))]:
        path.write_text(text, "utf-8")
        with suppress(hes.HesError):
            assert hes.parse(convert_rules(path, "to.rules").text).rules.outputs


def test_no_file_is_replaced_without_force(cli, convert, tmp_path):
    convert(TEXTS["fll"], "fll", "fis")
    source, target = tmp_path / "from.fll", tmp_path / "to.fis"
    assert "--force" in cli("convert", source, target, status=1).stderr
    cli("convert", source, target, "--force")
    cli("convert", source, source, "--force", status=1)
    assert ".fcl" in cli("convert", source, tmp_path / "to.txt", status=1).stderr
