"""The names, keys, statuses and streams that scripts rely on, checked on one small credit base."""

import csv
import io
import json
import pickle
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import hes

RULES = """INPUT आय: number 0 .. 200 "k"
  low = falling(30, 60)
INPUT age: number 18 .. 100
  PROTECTED
INPUT arrears: yes/no
INPUT bankrupt: yes/no
INPUT guarantor: yes/no
OUTPUT loan: grant, refuse
  COST refuse 2
RULE poor: IF आय IS low THEN loan IS refuse WITH 0.7
RULE late: IF arrears THEN loan IS NOT grant WITH 0.2
DECISIVE RULE policy: IF bankrupt THEN loan IS refuse
DEFAULT loan IS grant WITH 0.5
TEST "well off": GIVEN आय = 150, arrears = no, bankrupt = no EXPECT loan IS grant
"""
ADDED = ["loan_conclusion", "loan_verdict", "loan_rules", "loan_network", "loan_score_grant", "loan_score_refuse"]
QUICK = "--generations 0 --no-estimate"
READERS = [  # Every command that takes rules and cases.
    f"refine {{base}} {{cases}} -o new.rules {QUICK}",
    "train {base} {cases}",
    "run {base} {cases} -o answers.csv",
    "evaluate {base} {cases}",
    "explain {base} {cases} --case 1",
    "report {base} {cases} --case 1 -o pages",
    "check {base} {cases}",
    "diff {base} {base} {cases}",
    "review {base} {base} {cases} -o new.rules",
    "prune {base} {cases} -o new.rules --steps rule",
    "graph {base} {cases} --case 1 -o graph.dot",
]
WRITERS = [  # Every command that writes rules.
    f"refine base.rules loans.csv {QUICK} -o",
    f"learn loans.csv --target loan {QUICK} -o",
    "init loans.csv --target loan -o",
    "review base.rules base.rules loans.csv -o",
    "prune base.rules loans.csv --steps rule -o",
]


def applicants():
    rng = random.Random(0)
    for number in range(120):
        income, age = rng.randint(10, 150), rng.randint(18, 80)
        arrears, bankrupt, guarantor = (rng.random() < share for share in (0.3, 0.05, 0.4))
        refused = bankrupt or (income < 60) + 2 * arrears + (age < 30) - guarantor >= 1
        facts = ("yes" if each else "no" for each in (arrears, bankrupt, guarantor))
        yield [f"{number:03}", income, age, *facts, "refuse" if refused else "grant"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [["id", "आय", "age", "arrears", "bankrupt", "guarantor", "loan"], *applicants()]
    table = "".join(",".join(map(str, row)) + "\n" for row in rows)
    Path("base.rules").write_text(RULES, encoding="utf-8")
    Path("loans.csv").write_text(table, encoding="utf-8")
    Path("bad.rules").write_text(RULES.replace("IS low", "IS lwo"), encoding="utf-8")
    Path("bad.csv").write_text(table + "120,999,40,no,no,no,grant\n121,50,40,perhaps not,no,no,grant\n", "utf-8")


@pytest.fixture
def run(cli):
    return lambda line, **options: cli(*line.split(), **options)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def test_the_installed_command_keeps_its_streams_apart():
    program = Path(sys.executable).with_name("hes")
    done = subprocess.run(
        [program, "run", "base.rules", "-", "--skip-bad"], input=Path("bad.csv").read_bytes(), capture_output=True
    )
    assert done.returncode == 0
    assert [row["loan_verdict"] for row in rows_of(done.stdout.decode())][-3:] == ["concluded", "invalid", "invalid"]
    assert b"row 122" in done.stderr


@pytest.mark.parametrize("line", [*READERS, "test {base}", "fmt {base}", "consult {base}", "convert {base} new.fll"])
def test_a_fault_in_the_rules_is_placed_and_changes_nothing(run, line):
    before, result = snapshot(), run(line.format(base="bad.rules", cases="loans.csv"), status=1)
    assert re.match(r"bad\.rules:10:\d+: .*lwo", result.stderr)
    assert snapshot() == before


@pytest.mark.parametrize("line", READERS)
def test_bad_cells_are_listed_together_or_skipped(run, line):
    line, before = line.format(base="base.rules", cases="bad.csv"), snapshot()
    said = run(line, status=1).stderr
    assert "row 122, column आय" in said and "row 123, column arrears" in said
    assert snapshot() == before
    run(f"{line} --skip-bad")
    changed = {path.name for path, content in before.items() if path.read_bytes() != content}
    assert changed == ({"base.rules"} if line.startswith("train") else set())


@pytest.mark.parametrize("line", READERS)
def test_a_needed_column_may_be_missing_only_on_request(run, line):
    pl.read_csv("loans.csv").drop("arrears").write_csv("short.csv")
    line = line.format(base="base.rules", cases="short.csv")
    assert "arrears" in run(line, status=1).stderr
    run(f"{line} --allow-missing")


@pytest.mark.parametrize("line", WRITERS)
def test_rules_are_replaced_only_by_force_and_cases_never(run, line):
    Path("mine.rules").write_text("# Mine.\n")
    before = snapshot()
    assert "--force" in run(f"{line} mine.rules", status=1).stderr
    run(f"{line} loans.csv --force", status=1)
    assert snapshot() == before
    result = run(f"{line} mine.rules --force")
    assert "Wrote mine.rules" in result.stderr and "Wrote" not in result.stdout
    assert "loan" in hes.load("mine.rules").rules.outputs


@pytest.mark.parametrize(
    "line",
    [
        "rnu base.rules loans.csv",
        "run base.rules",
        "refine base.rules loans.csv",
        "refine base.rules loans.csv -o new.rules --seed x",
        "learn loans.csv -o new.rules",
        "learn loans.csv --target loan -o new.rules --method other",
        "explain base.rules",
        "explain base.rules loans.csv --case first",
        "report base.rules loans.csv -o pages --format pdf",
    ],
)
def test_wrong_usage_is_status_2(run, line):
    result = run(line, status=2)
    assert result.stderr and not result.stdout


def test_failed_tests_and_layout_are_status_1(run):
    run("test base.rules")
    Path("base.rules").write_text(RULES.replace("EXPECT loan IS grant", "expect loan IS refuse"), encoding="utf-8")
    before = snapshot()
    run("test base.rules", status=1)
    run("fmt base.rules --check", status=1)
    assert snapshot() == before
    run("fmt base.rules")
    run("fmt base.rules --check")


def test_train_adds_only_its_line_and_run_gains_the_network(run):
    alone = rows_of(run("run base.rules loans.csv").stdout)
    run("train base.rules loans.csv")
    lines = Path("base.rules").read_text(encoding="utf-8").splitlines()
    assert [line for line in lines if line and not line.startswith("NETWORK ")] == RULES.splitlines()
    checked, given = rows_of(run("run base.rules loans.csv").stdout), rows_of(Path("loans.csv").read_text("utf-8"))
    assert list(checked[0])[:-2] == [*given[0], *ADDED, "loan_withheld"]
    assert all(heading.startswith("loan_network_probability_") for heading in list(checked[0])[-2:])
    assert {row["loan_verdict"] for row in checked} == {"concluded", "disputed"}
    for case, first, second in zip(given, alone, checked, strict=True):
        assert case.items() <= second.items()
        assert (first["loan_network"], first["loan_rules"]) == ("", second["loan_rules"])
        assert second["loan_conclusion"] == second["loan_rules"] * (second["loan_rules"] == second["loan_network"])

    def share(one, other):
        return pytest.approx(sum(row[one] == row[other] for row in checked) / 120)

    figures = json.loads(run("evaluate base.rules loans.csv --json").stdout)
    assert figures["cases"] == 120
    assert figures["outputs"]["loan"]["rules_accuracy"] == share("loan_rules", "loan")
    assert figures["outputs"]["loan"]["network_accuracy"] == share("loan_network", "loan")
    assert figures["outputs"]["loan"]["agreement"] == share("loan_rules", "loan_network")


def test_refine_is_the_same_from_the_command_and_from_python(run):
    flags = "--seed 3 --jobs 1 --max-rules 6 --concepts 0..1 --generations 2 --group id"
    printed = json.loads(run(f"refine base.rules loans.csv -o new.rules {flags} --json").stdout)
    keywords = {"seed": 3, "jobs": 1, "max_rules": 6, "concepts": (0, 1), "generations": 2, "group": "id"}
    result = hes.refine(hes.load("base.rules"), "loans.csv", **keywords)
    assert json.loads(json.dumps(result.to_dict())) == printed
    assert len(result.changes) == len(printed["changes"]) > 0
    assert all({"kind", "rule", "before", "after"} <= each.keys() for each in printed["changes"])
    assert {"best", "mean", "sd", "concepts"} <= printed["generations"][0].keys()
    assert 0 < printed["estimate"]["before"] < printed["estimate"]["after"] <= 1
    result.base.save("saved.rules")
    assert hes.load("saved.rules").network
    assert run("run saved.rules loans.csv").stdout == run("run new.rules loans.csv").stdout

    older = pl.read_csv("loans.csv").with_columns(age=99)
    for name, column in result.base.run("loans.csv").items():
        assert list(result.base.run(older)[name]) == list(column), "A protected input must stay without effect."


def test_a_change_has_one_number_in_refine_diff_and_review(run):
    refined = json.loads(run(f"refine base.rules loans.csv -o new.rules {QUICK} --json").stdout)["changes"]
    compared = json.loads(run("diff base.rules new.rules --json").stdout)["changes"]
    numbers = {(str(each["group"]), each["subject"]) for each in refined}
    assert numbers == {(str(each["group"]), each["subject"]) for each in compared}
    asked = run("review base.rules new.rules loans.csv -o final.rules", input="a\n" * 50).stdout
    shown = set(re.findall(r"^(\d+)/\d+ (.+?):", asked, re.MULTILINE))
    assert shown and shown < numbers


def test_one_explanation_comes_through_every_door(run):
    case = {"आय": 40, "arrears": "yes", "bankrupt": "no"}
    printed = json.loads(run("explain base.rules --set आय=40 --set arrears=yes bankrupt=no --json").stdout)
    assert printed == hes.load("base.rules").explain(case).to_dict()
    loan = printed["loan"]
    assert (loan["verdict"], loan["conclusion"], loan["rules_answer"]) == ("concluded", "refuse", "refuse")
    assert (loan["network_answer"], loan["ask_next"], loan["suggestions"]) == (None, [], [])
    assert loan["scores"] == pytest.approx({"grant": 0.3, "refuse": 0.7 * 2 / 3})
    votes = {(each["rule"], each["class"]): each["contribution"] for each in loan["reasons"]}
    assert votes == pytest.approx({("poor", "refuse"): 0.7 * 2 / 3, ("late", "grant"): -0.2, (None, "grant"): 0.5})
    assert ({"arrears": "no"}, "grant") in [(each["changes"], each["answer"]) for each in loan["counterfactuals"]]

    def talk(typed):
        return [json.loads(line) for line in run("consult base.rules --json", input=typed).stdout.splitlines()]

    typed = "why\nunknown\nback\n"
    while not (lines := talk(typed))[-1]["finished"]:
        typed += f"{case[lines[-2]['ask']]}\n"
    result = lines[-1]["result"]["loan"]
    assert result.keys() == loan.keys()
    assert (result["conclusion"], result["scores"]) == (loan["conclusion"], loan["scores"])


def test_python_takes_every_kind_of_table():
    base, frame = hes.parse(RULES), pl.read_csv("loans.csv")
    expected = base.run("loans.csv")
    assert list(expected) == ADDED
    tables = [Path("loans.csv"), frame, pd.read_csv("loans.csv"), frame.to_dict(as_series=False), frame.to_dicts()]
    with ThreadPoolExecutor(4) as threads:
        for answers in [*threads.map(base.run, tables), pickle.loads(pickle.dumps(base)).run(frame)]:
            assert all(list(answers[name]) == list(expected[name]) for name in ADDED)
    with pytest.raises(AttributeError):
        base.rules = None


@pytest.mark.parametrize(
    "call",
    [
        lambda: hes.load("nowhere.rules"),
        lambda: hes.load("bad.rules"),
        lambda: hes.parse(""),
        lambda: hes.parse(RULES).run("bad.csv"),
        lambda: hes.parse(RULES).run(42),
        lambda: hes.parse(RULES).explain({"incom": 3}),
        lambda: hes.parse(RULES).explain({"age": 17}),
        lambda: hes.parse(RULES).explain({}, why_not="maybe"),
        lambda: hes.parse(RULES).save("no folder/base.rules"),
        lambda: hes.refine("base.rules", "loans.csv", concepts="3..1"),
        lambda: hes.refine("base.rules", "loans.csv", group="branch"),
        lambda: hes.learn("loans.csv", target="lone"),
        lambda: hes.learn("loans.csv", target="loan", method="other"),
    ],
)
def test_python_raises_hes_errors(call):
    with pytest.raises(hes.HesError):
        call()


def test_one_set_takes_several_values(cli, heart_rules):
    for command in ("graph", "consult"):
        apart = cli(command, heart_rules, "--set", "age=63", "--set", "sex=male", input="state\n").stdout
        assert cli(command, heart_rules, "--set", "age=63", "sex=male", input="state\n").stdout == apart
    assert "--set age=63 sex=male" in cli("consult", heart_rules, "--set", "age=63", "years", status=2).stderr
