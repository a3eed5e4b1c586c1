"""Rules are never answered for by the wrong network, and never lose the right one."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import hes

OPENERS = [
    "run base.rules cases.csv",
    "evaluate base.rules cases.csv",
    "explain base.rules --set a=yes",
    "consult base.rules --json",
    "check base.rules",
    "graph base.rules",
    "report base.rules cases.csv -o pages",
    "refine base.rules cases.csv -o new.rules",
    "prune base.rules cases.csv -o new.rules",
]


def swap(network):
    """For another whole network of the very same rules."""
    base = hes.load("base.rules")
    replace(base, seen=type(base.seen)()).save("other.rules")
    next(Path().glob("other.*.json")).replace(network)


def make_newer(network):
    network.write_text(json.dumps(json.loads(network.read_text()) | {"version": 99}))


HARMS = {
    "is missing": Path.unlink,
    "damaged or cut short": lambda network: network.write_bytes(network.read_bytes()[:-40]),
    "not a whole network": lambda network: network.write_text(network.read_text().replace("IF ", "IF NOT ")),
    "from a newer hes": make_newer,
    "another network has been put in the place": swap,
}


@pytest.mark.parametrize("message", HARMS)
def test_a_harmed_network_is_refused_and_training_mends_it(cli, contents, network, message):
    HARMS[message](network)
    before = contents()
    for command in OPENERS:
        assert " ".join(cli(*command.split(), status=1).output.split()).count(message) == 1, command
    with pytest.raises(hes.HesError, match=message):
        hes.load("base.rules")
    assert contents() == before
    cli("train", "base.rules", "cases.csv")
    assert hes.load("base.rules").network


def test_other_line_ends_are_no_harm(network):
    network.write_bytes(network.read_bytes().replace(b"\n", b"\r\n"))
    assert hes.load("base.rules").network


def test_a_network_for_other_rules_is_not_used(cli, folder):
    Path("base.rules").write_text(Path("base.rules").read_text("utf-8").replace("0.3", "0.4"), "utf-8")
    result = cli("explain", "base.rules", "--set", "a=yes", "--json")
    assert "Run hes train" in result.stderr
    assert json.loads(result.stdout)["y"]["network_answer"] is None
    assert "stale" in cli("check", "base.rules").output


@pytest.mark.filterwarnings("error")
def test_seen_cases_without_a_network_are_not_stale(cli, folder):
    trained = hes.load("base.rules")
    replace(trained, network=None).save("bare.rules")
    bare = hes.load("bare.rules")
    assert (bare.network, bare.seen) == (None, trained.seen)
    assert cli("explain", "bare.rules", "--set", "a=yes").stderr == ""
    assert "stale" not in cli("check", "bare.rules").output
    cli("train", "bare.rules", "cases.csv")
    assert len(list(Path().glob("bare.*.json"))) == 1


@pytest.mark.parametrize(
    ("copy", "way"),
    [
        ("copy.rules", ""),
        ("base.rules.old", ""),
        ("as it was.txt", ""),
        ("kept/a.rules", "../"),
        ("../a.rules", "work/"),
    ],
)
@pytest.mark.parametrize(
    "command",
    ["train base.rules fewer.csv", "refine plain.rules fewer.csv -o base.rules --force --no-estimate --generations 0"],
)
def test_a_network_that_another_file_needs_is_kept(cli, network, copy, way, command):
    Path("kept").mkdir()
    Path(copy).write_text(Path("base.rules").read_text("utf-8").replace('NETWORK "', f'NETWORK "{way}'), "utf-8")
    cli(*command.split())
    assert network.name not in Path("base.rules").read_text("utf-8")
    assert hes.load(copy).network


def test_a_network_that_nothing_needs_is_removed(cli, network):
    cli("train", "base.rules", "fewer.csv")
    assert not network.exists()
    assert len(list(Path().glob("*.json"))) == 1


NOT_ON_WINDOWS = ['a "b".rules', "a\nb.rules", "a\\b.rules", "caf\udce9.rules"]  # The last is no valid text.


@pytest.mark.parametrize("name", [".rules", "a b's.rules", *([] if os.name == "nt" else NOT_ON_WINDOWS)])
def test_any_name_can_have_a_network(cli, folder, name):
    shutil.copy("plain.rules", name)
    cli("train", name, "cases.csv")
    cli("train", name, "fewer.csv")
    assert hes.load(name).network
    assert len(list(Path().glob("*.json"))) == 2
