"""`hes graph`."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import Phase, given, settings

import hes
from hes.language.printer import print_rules
from hes.render.diagram import build_diagram
from hes.render.graph import as_svg
from tests.conftest import KNOWLEDGE
from tests.strategies import rule_bases

MACHINE = KNOWLEDGE / "machine" / "machine.rules"


def texts_in(svg):
    found = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return [text for each in found if (text := " ".join((each.text or "").split()))]


@pytest.fixture
def drawn(cli, tmp_path):
    def draw(*arguments, suffix=".svg"):
        cli("graph", *arguments, "-o", tmp_path / f"graph{suffix}")
        text = (tmp_path / f"graph{suffix}").read_text("utf-8")
        return texts_in(text) if suffix == ".svg" else text

    return draw


def test_the_whole_graph_has_every_rule_concept_and_class(drawn, heart_rules):
    rules, texts = hes.load(heart_rules).rules, drawn(heart_rules)
    texts = [each.removesuffix(" (decisive)") for each in texts]
    assert {*rules.rules, *rules.concepts, "absent", "present", "AT LEAST 3 OF", "AND", "OR", "0.9"} <= set(texts)


def test_arrows_lead_from_conditions_to_conclusions(drawn, tmp_path):
    (tmp_path / "small.rules").write_text(
        "INPUT a: yes/no INPUT b: yes/no CONCEPT c OUTPUT y: p, q "
        "RULE one: IF a THEN c RULE two: IF b AND NOT (c OR a) THEN y IS NOT p WITH 0.5"
    )
    lines = [line.strip() for line in drawn(tmp_path / "small.rules", "--for", "p", suffix=".mmd").splitlines()]
    assert [line.split(":::")[0] for line in lines if line and not line.startswith(("classDef", "%%"))] == [
        "flowchart LR",
        'n0("<b>p</b>")',
        'n1["<b>two</b> AND<br/>b<br/>( … )"]',
        'n2["NOT OR<br/>c<br/>a"]',
        'n3(["<b>c</b> OR"])',
        'n4["<b>one</b><br/>a"]',
        "n3 --> n2",
        "n2 --> n1",
        'n1 -.->|"−0.5"| n0',
        "n4 --> n3",
    ]


@pytest.mark.parametrize("name", ["worn", "bearing=worn", "Bearing IS Worn", "bearing"])
def test_one_conclusion_has_only_what_it_rests_on(drawn, name):
    texts = drawn(MACHINE, "--for", name)
    assert {"spoilt_oil", "temperature_rise", "metal_in_oil (decisive)", "decides"} <= set(texts)
    assert not {"twice_per_turn", "known_fault"} & set(texts)


def test_a_class_shows_the_decisive_rule_for_its_rival(drawn):
    assert {"metal_in_oil (decisive)", "rules out"} <= set(drawn(MACHINE, "--for", "sound"))


def test_a_case_gives_each_part_its_degree(drawn, heart_rules, heart_cases):
    texts = drawn(heart_rules, heart_cases, "--case", 1)
    assert texts[texts.index("age IS older [63 years]") + 1] == "0.90"
    score = hes.load(heart_rules).run(heart_cases)["heart_disease_score_present"][0]
    assert {f"score {score:.2f}", "concluded: present"} <= set(texts)


def test_what_is_unknown_shows_its_bounds(drawn):
    texts = drawn(MACHINE, "--set", "smoke=yes", "--set", "vibration = severe")
    assert texts[texts.index("axial_vibration IS high") + 1] == "0.00 to 1.00"
    assert {"ruled out", "concluded: stop_now", "unsettled", "-90 to 230", "vibration IS severe [severe]"} <= set(texts)


def test_only_svg_needs_the_extra(cli, drawn, heart_rules, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert drawn(heart_rules, suffix=".dot") == cli("graph", heart_rules).stdout
    assert drawn(heart_rules, suffix=".md").startswith("```mermaid\nflowchart LR")
    assert ".[graph]" in cli("graph", heart_rules, "-o", tmp_path / "x.svg", status=1).stderr


def test_users_text_stays_text(drawn, tmp_path):
    name = r"<b>a&amp;b</b> \N]; `x` #1;"
    (tmp_path / "odd.rules").write_text(f'INPUT "{name}": yes/no OUTPUT y: p, q RULE "\\"": IF "{name}" THEN y IS p')
    assert any(r"<b>a&amp;b</b> \N]; `x` #1;" in text for text in drawn(tmp_path / "odd.rules"))
    mermaid = drawn(tmp_path / "odd.rules", suffix=".mmd")
    assert "#60;b#62;a#38;amp#59;b" in mermaid
    assert "`" not in mermaid


@settings(max_examples=15, phases=[Phase.generate])  # Shrinking a base takes minutes.
@given(rule_bases(awkward_text=True))
def test_any_base_can_be_drawn(tree):
    diagram = build_diagram(hes.parse(print_rules(tree)))
    assert sum(box.kind == "rule" for box in diagram.boxes) == len(tree.rules)
    assert as_svg(diagram).count('class="node"') == len(diagram.boxes)
    assert texts_in(as_svg(diagram))


def test_a_picture_too_large_to_read_is_refused(cli, tmp_path):
    rules = "".join(f"RULE r{at}: IF x > {at} THEN y IS a\n" for at in range(700))
    (tmp_path / "large.rules").write_text(f"INPUT x: number OUTPUT y: a, b\n{rules}")
    assert "limit for SVG" in cli("graph", tmp_path / "large.rules", "-o", tmp_path / "x.svg", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--for", "ischemia"], 1, "Did you mean ischaemia?"),
        (["-o", "x.png"], 2, "must end in"),
        (["--case", "1"], 2, "CASES --case N"),
        (["--set", "age"], 2, "NAME=VALUE"),
        (["--set", "age=old"], 1, "age"),
        ([KNOWLEDGE / "heart" / "cases.csv", "--case", "304"], 1, "the file has 303 cases"),
    ],
)
def test_faults_are_named(cli, heart_rules, arguments, status, message):
    assert message in cli("graph", heart_rules, *arguments, status=status).stderr


def graph_process(*arguments, **environment):
    command = [sys.executable, "-m", "hes", "graph", *arguments]
    return subprocess.run(command, capture_output=True, check=True, env=os.environ | environment)


def test_printed_dot_is_utf_8_whatever_the_terminal(drawn):
    printed = graph_process(MACHINE, PYTHONIOENCODING="ascii").stdout.decode()
    assert printed == drawn(MACHINE, suffix=".dot")
    assert "−" in printed


def test_drawing_prints_only_our_own_message(tmp_path):
    path = tmp_path / "graph.svg"
    assert graph_process(MACHINE, "-o", path).stderr.decode().splitlines() == [f"Wrote {path}."]
