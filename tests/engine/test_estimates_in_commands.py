import json
from pathlib import Path

import pytest

GREENHOUSE = Path(__file__).parents[2] / "examples" / "greenhouse.rules"
VALVE = """
INPUT level: number USUALLY 0 .. 10
  low = trapezoid(-1, 0, 2, 4)
  high = trapezoid(6, 8, 10, 11)
OUTPUT flow: number 0 .. 100 "l/s"
  little = 10
  much = 90
RULE fill: IF level IS low THEN flow IS much
RULE hold: IF level IS high THEN flow IS little
"""
CASES = "level,flow\n1,87\n9,14\n5,50\n,30\n2,\n"


@pytest.fixture
def written(tmp_path):
    def write(text, name="valve.rules"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_evaluate_gives_errors_in_the_unit(cli, written):
    base = written(VALVE)
    report = json.loads(cli("evaluate", base, "-", "--json", input=CASES).stdout)
    flow = report["outputs"]["flow"]
    assert (flow["labelled"], flow["estimated"], flow["unanswered"], flow["rules_accuracy"]) == (4, 2, 2, None)
    assert [flow[key] for key in ("mae", "rmse", "largest_error", "bias")] == pytest.approx([3.5, 12.5**0.5, 4, -0.5])
    assert flow["mean_guess"]["mae"] == pytest.approx(36.5)
    assert [each["cases"] for each in flow["verdicts"].values()] == [3, 0, 1, 1]
    text = cli("evaluate", base, "-", input=CASES).stdout
    assert "error in l/s" in text and "no estimate in 2 cases" in text


def test_evaluate_finds_the_rule_that_does_harm(cli, written):
    base = written(VALVE + "RULE stray: IF level < 3 THEN flow IS little")
    rules = json.loads(cli("evaluate", base, "-", "--json", input=CASES).stdout)["rules"]
    assert [(each["fires"], each["fixes"], each["breaks"]) for each in rules] == [(2, 1, 0), (1, 1, 0), (2, 0, 1)]


@pytest.mark.parametrize(("much", "evidence"), [(89.9, (2, 0, 0)), (87, (2, 1, 0)), (95, (2, 0, 1))])
def test_only_a_noticeable_change_fixes_or_breaks(cli, written, much, evidence):
    old, new = written(VALVE), written(VALVE.replace("90", str(much)), "new.rules")
    report = json.loads(cli("diff", old, new, "-", "--json", input=CASES).stdout)
    assert [(each["covers"], each["fixes"], each["breaks"]) for each in report["changes"]] == [evidence]
    assert report["outputs"]["flow"]["errors_after"]["mae"] == pytest.approx((abs(much - 87) + 4) / 2)


def test_review_warns_of_a_larger_error(cli, written, tmp_path):
    files = written(VALVE), written(VALVE.replace("90", "95"), "new.rules"), written(CASES, "cases.csv")
    text = " ".join(cli("review", *files, "-o", tmp_path / "final.rules", input="a\n").output.split())
    assert "3.50 (2 left out)" in text and "less accurate than the old rules for flow" in text


@pytest.mark.parametrize(
    ("text", "examples"),
    [
        (VALVE, [{"level": 5}]),
        (VALVE.replace("6, 8, 10", "3, 8, 10"), []),  # Nothing fires only outside the usual range.
        (VALVE.replace("IS little", "IS NOT little"), []),  # This NOT fires where its condition fails.
    ],
)
def test_check_warns_only_of_real_silence(cli, written, text, examples):
    findings = json.loads(cli("check", written(text), "--json").stdout)["findings"]
    assert [each["example"] for each in findings if each["severity"] == "warning"] == examples


def test_the_example_is_sound(cli):
    assert "4 tests passed" in cli("test", GREENHOUSE).stdout
    assert "no weak spots" in cli("check", GREENHOUSE).stdout


def test_a_failed_test_gives_the_interval(cli, written):
    base = written(GREENHOUSE.read_text() + 'TEST "t": GIVEN soil_moisture = 10 EXPECT water = 9')
    text = cli("test", base, status=1).stdout
    assert "anywhere from 4 to 24" in text and "Not given temperature" in text


def test_graph_draws_terms_and_the_estimate(cli):
    text = cli("graph", GREENHOUSE, "--set", "temperature=20", "--set", "soil_moisture=25", "--for", "water").stdout
    assert all(each in text for each in ("concluded: 6 l", "= 4 + 0.4 * temperature", "thirsty", "0.50"))
    assert "enough" not in cli("graph", GREENHOUSE, "--for", "plenty").stdout


@pytest.mark.parametrize(("form", "drawing"), [("html", 'class="known"'), ("md", "▲")])
def test_report(cli, tmp_path, form, drawing):
    cases = "temperature,humidity,soil_moisture\n23,50,40\n27,,20\n"
    cli("report", GREENHOUSE, "-", "-o", tmp_path, "--format", form, input=cases)
    page, index = ((tmp_path / f"{name}.{form}").read_text("utf-8") for name in ("case-1", "index"))
    assert all(each in page for each in (drawing, "vent is 50 %", "100% of the shape", "What would move the estimate"))
    assert all(each in index for each in ("0 l", "(unsettled: 59.", "Find out humidity"))


@pytest.mark.parametrize(("temperature", "asked"), [(10, ["soil_moisture"]), (27, ["soil_moisture", "humidity"])])
def test_consult_asks_only_what_can_move_an_estimate(cli, temperature, asked):
    output = cli("consult", GREENHOUSE, "--json", "--set", f"temperature={temperature}", input="50\n50\n").stdout
    *questions, last = map(json.loads, output.splitlines())
    assert {each["ask"] for each in questions} == set(asked)
    assert last["result"]["water"]["conclusion"] == 0


def test_consult_answers_why_and_why_not(cli):
    text = cli("consult", GREENHOUSE, "--set", "temperature=27", input="why\nwhy not shut\nhow vent\n").stdout
    assert all(each in text for each in ("helps to settle", "No rule for shut fires", "═ marks the interval"))
