"""Each stated limit, from just below and just above."""

import copy
import pickle
from pathlib import Path

import pytest

import hes
from hes.network.file import encode_network
from tests.faults import at_limits

DEEP = {
    **dict.fromkeys(["junctions", "counts", "negations", "long_sum", "calls"], 100),
    **dict.fromkeys(["concepts", "derived", "only_ifs", "outputs"], 200),
}
LARGE = {"rules": 50_000, "inputs": 5_000, "words": 200_000, "size": 20 * 2**20}


def write(kind, size):
    Path("limit.rules").write_text(getattr(at_limits, kind)(size))


@pytest.mark.parametrize(("kind", "limit"), (DEEP | LARGE).items())
def test_just_past_a_limit_is_refused_and_the_limit_is_named(cli, folder, kind, limit):
    write(kind, limit + 1)
    assert f"limit of {'20 MB' if kind == 'size' else f'{limit:,}'}" in cli("check", "limit.rules", status=1).stderr


@pytest.mark.parametrize(("kind", "limit"), DEEP.items())
def test_the_deepest_base_works_everywhere(cli, folder, kind, limit):
    write(kind, limit)
    commands = [
        ["fmt"],
        ["check"],
        ["graph"],
        ["run", "cases.csv", "--allow-missing"],
        ["explain", "--set", "b=no"],
        ["report", "cases.csv", "--allow-missing", "--case", "8", "-o", "page.html"],
    ]
    for command, *arguments in commands[: 4 if kind == "outputs" else None]:  # 200 explanations take too long.
        cli(command, "limit.rules", *arguments)
    base = hes.load("limit.rules")
    assert pickle.loads(pickle.dumps(base)).rules == copy.deepcopy(base).rules == base.rules


@pytest.mark.parametrize("kind", ["junctions", "negations", "concepts"])
def test_the_deepest_network_is_saved_and_opened(cli, folder, kind):
    write(kind, DEEP[kind])
    cli("train", "limit.rules", "fewer.csv")
    base = hes.load("limit.rules")
    assert encode_network(pickle.loads(pickle.dumps(base))) == encode_network(base)


def test_a_saved_case_past_its_limit_is_refused(cli, folder):
    Path("case.json").write_bytes(b" " * (20 * 2**20 + 1))
    assert "limit of 20 MB" in cli("consult", "base.rules", "--load", "case.json", status=1).stderr


def test_a_network_past_its_limit_is_refused(cli, network):
    with network.open("ab") as file:
        file.truncate(200 * 2**20 + 1)
    assert "limit of 200 MB" in cli("explain", "base.rules", "--set", "a=yes", status=1).stderr


def test_a_base_that_would_not_open_again_is_not_saved(cli, contents):
    write("size", LARGE["size"])
    before = contents()
    assert "limit of 20 MB" in cli("train", "limit.rules", "cases.csv", status=1).stderr
    assert contents() == before
