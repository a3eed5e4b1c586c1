"""`INCLUDE`: its statements count as written here, and nothing that hes writes changes them."""

import numpy as np
import pytest

import hes
from hes.api.editing import Document, RenameError
from hes.errors import HesError
from hes.language.diff import apply_differences, find_differences
from hes.language.meaning import fingerprint
from hes.language.parser import read_rules

INPUTS = """\
INPUT age: number 0 .. 120
  old = rising(40, 60)
INPUT pulse: number 30 .. 200
INPUT smoker: yes/no
"""
COMMON = """\
# Shared by all wards.
TITLE "Common"
INCLUDE "inputs.rules"
CONCEPT frail
OUTPUT risk: low, high
  COST high 2
RULE frailty: IF age IS old THEN frail
RULE weak:   IF frail AND smoker THEN risk IS high WITH 0.3
DEFAULT risk IS low WITH 0.4
"""
WARD = """\
TITLE "Ward"
INCLUDE "shared/common.rules"  # Kept by the pharmacy.
INCLUDE "shared\\inputs.rules"

RULE smokes: IF smoker THEN risk IS high WITH 0.2
"""


@pytest.fixture
def ward(tmp_path):
    (tmp_path / "bases" / "shared").mkdir(parents=True)
    (tmp_path / "elsewhere").mkdir()
    for name, text in {"ward": WARD, "shared/common": COMMON, "shared/inputs": INPUTS}.items():
        (tmp_path / "bases" / f"{name}.rules").write_text(text)
    return tmp_path / "bases" / "ward.rules"


def edit(ward, name, old, new):
    path = ward.parent / f"{name}.rules"
    path.write_text(path.read_text().replace(old, new))


def cases():
    rng = np.random.default_rng(0)
    age, pulse, smoker = rng.uniform(20, 90, 400), rng.uniform(50, 150, 400), rng.random(400) < 0.4
    risk = np.where((pulse > 115) | ((age > 70) & smoker), "high", "low")
    return {"age": age.round(), "pulse": pulse.round(), "smoker": smoker, "risk": risk}


def test_its_statements_count_as_written_here(ward):
    base, whole = hes.load(ward), hes.parse(INPUTS + COMMON.split("\n", 3)[3] + WARD.split("\n", 3)[3])
    assert fingerprint(base.rules) == fingerprint(whole.rules) == fingerprint(hes.parse(base.as_one_text()).rules)
    assert base.rules.title == "Ward"
    assert str(base) == hes.api.format_rules(ward).to_dict()["text"] == WARD
    assert hes.api.format_rules(ward.parent / "shared" / "inputs.rules").to_dict()["text"] == INPUTS


@pytest.mark.parametrize(
    ("name", "old", "new", "place", "message"),
    [
        ("ward", "shared/common", "common", "ward.rules:2:9", "there is no file"),
        ("ward", "shared/common.rules", "shared", "ward.rules:2:9", "there is no file"),
        ("ward", "shared/common", "ward", "ward.rules:2:9", "makes a circle"),
        ("shared/inputs", "INPUT age", 'INCLUDE "../ward.rules" INPUT age', "inputs.rules:1:9", "makes a circle"),
        ("shared/common", "IS old", "IS odl", "common.rules:7:25", "It has old.\n    RULE frailty"),
        ("ward", "RULE smokes", "RULE weak", "ward.rules:5:6", "already declared on line 8 of"),
        ("ward", "RULE smokes", "EXTEND age: PROTECTED RULE smokes", "ward.rules:5:13", "EXTEND gives a number terms"),
        ("ward", "RULE smokes", "EXTEND agee:\nRULE smokes", "ward.rules:5:8", "Did you mean age?"),
    ],
)
def test_faults_name_their_file_and_line(ward, name, old, new, place, message):
    edit(ward, name, old, new)
    with pytest.raises(HesError) as caught:
        hes.load(ward)
    assert f"{place}: " in str(caught.value) and message in str(caught.value)
    (finding,) = hes.api.check(ward).to_dict()["findings"]
    assert f"{finding['file']}:{finding['line']}:{finding['column']}".endswith(place)


def test_only_a_file_within_the_folder_is_read(ward, tmp_path):
    assert hes.load(ward, folder=ward.parent).rules.inputs
    (outside := tmp_path / "elsewhere" / "other.rules").write_text("INPUT secret: number")
    for spelling in ("../elsewhere/other.rules", "../elsewhere/absent.rules", outside.as_posix()):
        ward.write_text(f'{WARD}INCLUDE "{spelling}"')
        with pytest.raises(HesError, match="outside the folder"):
            hes.load(ward, folder=ward.parent)
    for read in (hes.parse, lambda text: hes.load(text.encode())):
        with pytest.raises(HesError, match="not read from a folder"):
            read(ward.read_text())


@pytest.mark.parametrize(
    "job",
    [
        lambda ward: hes.refine(ward, cases()),
        lambda ward: hes.train(ward, cases()),
        lambda ward: hes.prune(ward, cases()),
        lambda ward: hes.api.cutoff(ward, cases(), find={"high": 0.3}),
    ],
)
def test_a_fit_leaves_them_alone_and_finds_them_from_another_folder(ward, tmp_path, job):
    old, fitted = hes.load(ward), job(ward).base
    fitted.save(target := tmp_path / "elsewhere" / "new.rules")
    new = hes.load(target)
    assert 'INCLUDE "../bases/shared/common.rules"  # Kept by the pharmacy.' in target.read_text()
    assert "frailty" not in target.read_text() and not new.notes
    assert fingerprint(new.rules) == fingerprint(fitted.rules) and bool(new.network) == bool(fitted.network)
    assert all(new.rules.rules[name] == old.rules.rules[name] for name in ("frailty", "weak"))
    assert hes.api.format_rules(target).to_dict()["text"].count("EXTEND") == target.read_text().count("EXTEND")
    with pytest.raises(HesError, match="circle"):
        fitted.save(ward.parent / "shared" / "common.rules")
    assert (ward.parent / "shared" / "common.rules").read_text() == COMMON


def test_an_extension_adds_terms_and_replaces_settings(ward):
    old = read_rules(ward)
    edit(
        ward, "ward", "RULE smokes", "EXTEND pulse:\n  fast = rising(90, 120)\nEXTEND risk:\n  MARGIN 0.1\nRULE smokes"
    )
    new = read_rules(ward)
    assert hes.api.format_rules(ward).to_dict()["changed"] is False
    found = find_differences(old, new)
    assert [each.kind for each in found] == ["term added", "declaration changed", "margin changed"]
    some = hes.KnowledgeBase(apply_differences(old, new, found[:1]))
    assert "EXTEND pulse:\n  fast = rising(90, 120)" in str(some) and "EXTEND risk" not in str(some)


def test_a_change_to_the_included_file_shows_in_a_diff(ward):
    old = read_rules(ward)
    edit(ward, "shared/common", "WITH 0.", "WITH 0.0")
    found = find_differences(old, new := read_rules(ward))
    assert [each.kind for each in found] == ["weight changed", "default changed"]
    assert find_differences(apply_differences(old, new, found[:1]), new) == found[1:]


def test_an_included_rule_cannot_be_pruned(ward):
    with pytest.raises(HesError, match="rule weak, which is included from"):
        hes.prune(ward, cases(), drop_rules=["weak"])


def test_an_editor_sees_into_them(ward):
    document = Document(WARD, str(ward))
    smoker = document.occurrence_at(5, 18)
    assert document.describe(smoker) == "INPUT smoker: yes/no"
    with pytest.raises(RenameError, match=r"It stands in .*\.rules too"):
        document.rename(smoker, "smokes")
    edit(ward, "shared/common", "IS old", "IS odl")
    (finding,) = Document(WARD, str(ward)).check()
    assert finding.place.line == 2 and "common.rules:7: odl is not a term" in finding.message


def test_renaming_reaches_into_advice_and_lists():
    text = 'INPUT s: any of a, b OUTPUT y: p, q ADVICE p "\\"Has\\" {s}."\nRULE r: IF s HAS a THEN y IS p\n'
    document = Document(text + 'TEST t: GIVEN s = "b; a" EXPECT y IS p')
    for column, name, expected in ((7, "all signs", "{all signs}"), (17, "a cough", '"b; a cough"')):
        assert expected in document.apply(document.rename(document.occurrence_at(1, column), name))
