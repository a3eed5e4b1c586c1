"""A base recognises the tables that it was fitted to, and keeps nothing of any single case."""

import json
import random

import pytest

RULES = """
INPUT a: yes/no
INPUT age: number 0 .. 99
OUTPUT y: well, ill
RULE r: IF a THEN y IS ill
DEFAULT y IS well WITH 0.5
"""


def rows(count, seed):
    rng = random.Random(seed)
    return [f"{rng.randrange(2)},{rng.randrange(3)},{rng.choice(['well', 'ill'])}" for _ in range(count)]


@pytest.fixture
def train(cli, tmp_path):
    def trained(lines):
        (tmp_path / "b.rules").write_text(RULES)
        (tmp_path / "old.csv").write_text("\n".join(["a,age,y", *lines]))
        cli("train", tmp_path / "b.rules", tmp_path / "old.csv")
        (network,) = tmp_path.glob("*.json")
        return json.loads(network.read_text())

    return trained


@pytest.mark.parametrize("count", [4, 20, 2000])
def test_the_record_does_not_grow_with_the_cases(train, count):
    content = train(rows(count, 0))
    assert content.keys() - {"format", "version", "checksum"} == {
        "rules_fingerprint",
        "network",
        "seen_tables",
        "max_errors",
    }
    (table,) = content["seen_tables"]
    assert (table["cases"], len(table["digest"] or "")) == (count, 8 * (count > 4))


OLD, NEW = rows(60, 0), rows(25, 1)


@pytest.mark.parametrize(
    ("lines", "in_training"),
    [(OLD, 60), (sorted(OLD), 60), (OLD + NEW, 60), (NEW + OLD, 60), ([*OLD[:9], "1,7,", *OLD[9:]], 60), (NEW, 0)],
)
def test_the_table_is_recognised_and_new_cases_like_it_are_not(cli, tmp_path, train, lines, in_training):
    train(OLD)
    (tmp_path / "now.csv").write_text("\n".join(["a,age,y", *lines]))
    found = json.loads(cli("evaluate", tmp_path / "b.rules", tmp_path / "now.csv", "--json").stdout)
    assert found["in_training"] == in_training


def test_declaring_another_input_does_not_hide_the_table(cli, tmp_path, train):
    train(OLD)
    with (tmp_path / "b.rules").open("a") as file:
        file.write("INPUT b: yes/no\n")
    (tmp_path / "now.csv").write_text("\n".join(["b,a,age,y", *(f"yes,{line}" for line in OLD)]))
    assert "All 60 cases" in cli("evaluate", tmp_path / "b.rules", tmp_path / "now.csv").stderr


@pytest.mark.parametrize(
    ("lines", "case", "said"),
    [(OLD + NEW, 60, "was in training"), (OLD + NEW, 61, "was not in training"), (OLD[:9], 1, "may have been among")],
)
def test_a_page_says_only_what_is_known(cli, tmp_path, train, lines, case, said):
    train(OLD)
    (tmp_path / "now.csv").write_text("\n".join(["a,age,y", *lines]))
    cli("report", tmp_path / "b.rules", tmp_path / "now.csv", "--case", case, "-o", tmp_path / "page.md")
    assert said in (tmp_path / "page.md").read_text("utf-8")
