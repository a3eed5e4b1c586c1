"""Text in any encoding is read as written, or refused."""

import os
import subprocess
import sys

import pytest

import hes

CITY = """
INPUT city: "Zürich", "Genève", "Łódź", "Москва", ...
OUTPUT y: near, far
RULE a: IF city IS "Zürich" OR city IS "Łódź" OR city IS "Москва" THEN y IS near
DEFAULT y IS far WITH 0.5
"""
BASE = hes.parse(CITY)


@pytest.mark.parametrize(
    ("city", "encoding"), [("Zürich", "mac-roman"), ("Zürich", "cp850"), ("Łódź", "cp1250"), ("Москва", "cp1251")]
)
def test_an_encoding_that_is_named(city, encoding, cli, saved, tmp_path):
    path = saved(("city,y\n" + f"{city},near\nParis,far\n" * 10).encode(encoding))
    assert BASE.run(path, encoding=encoding)["y_rules"].tolist() == ["near", "far"] * 10
    assert f"{city},near,near" in cli("run", saved(CITY, "city.rules"), path, "--encoding", encoding).stdout
    cli("init", path, "--target", "y", "-o", draft := tmp_path / "draft.rules", "--encoding", encoding)
    learned = hes.learn(path, "y", encoding=encoding, estimate=False, method="boxes").base
    assert all(city in base.rules.inputs["city"].values for base in (hes.load(draft), learned))


@pytest.mark.parametrize(
    "content",
    [
        *("Zürich".encode(each) for each in ("mac-roman", "cp850")),
        "ZÜRICH".encode("cp437"),
        "Łódź".encode("cp1250"),
        "Łódź".encode("cp1252", "replace"),
        "Москва".encode("cp1251"),
        "Zürich".encode().decode("cp1252").encode(),
        "Zürich".encode().decode("cp1252").encode().decode("cp1252").encode(),
        "Zürich".encode() + b"\nPar\xeds",
        "Z\ufffdrich".encode(),
        b"Z??rich",
    ],
)
def test_a_garbled_value_is_no_other_value(content, saved):
    with pytest.raises(hes.HesError, match=r"row 2, column city: .* in the wrong encoding.*--encoding"):
        BASE.run(saved(b"city\n" + content))


def test_other_values_with_accents_are_other_values():
    others = ["Zärich", "München", "Київ", "北京", "São Paulo", "Who?"]
    assert set(BASE.run({"city": others})["y_conclusion"]) == {"far"}
    with pytest.raises(hes.HesError, match='is "Zürich" without its accents'):
        BASE.run({"city": ["zurich"]})


def test_garbled_headings_and_drafts_are_refused(saved):
    base = hes.parse("INPUT größe: number INPUT x: number OUTPUT y: a, b RULE r: IF größe > 1 THEN y IS a")
    with pytest.raises(hes.HesError, match='looks like "größe" in the wrong encoding'):
        base.run(saved("Größe,x\n1,2\n".encode("cp850")), allow_missing=True)
    with pytest.raises(hes.HesError, match=r"column city: .* in the wrong encoding"):
        hes.learn({"city": ["ZÃ¼rich", "Bern"] * 9, "y": ["a", "b"] * 9}, "y")


def test_a_byte_order_mark_is_never_overruled(saved):
    marked = "city,note\nZürich,ok\n".encode("utf-8-sig")
    assert BASE.run(saved(marked), encoding="cp850")["y_rules"].tolist() == ["near"]
    with pytest.raises(hes.HesError, match='cannot be read as utf-8, after "Paris,37"'):
        BASE.run(saved(marked + b"Paris,37\xb0\n"))


@pytest.mark.parametrize("encoding", ["klingon", "base64", "", "\0", 5])
def test_what_is_no_encoding(encoding, saved):
    with pytest.raises(hes.HesError, match="encoding"):
        BASE.run(saved("city\nParis\n"), encoding=encoding)


def test_no_installed_detector_is_asked(saved, monkeypatch):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda _: pytest.fail("A detector was asked."))
    assert BASE.run(saved(b"city,note\nZ\xfcrich,\x81\n"))["y_rules"].tolist() == ["near"]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_pipes_are_utf_8_in_any_locale(mark, saved):
    command = [sys.executable, "-m", "hes", "consult", saved(CITY, "city.rules")]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    said = subprocess.check_output(command, input=f"{mark}Łódź\n".encode(), env=environment).decode()
    assert "is near" in said.replace(": near", " is near")
    assert "Москва" in said


@pytest.mark.parametrize("content", [b'"rest: accept" \r\n', "rest: accept\r\n".encode("utf-16")])
def test_decisions_as_windows_echoes_them(content, cli, saved, tmp_path):
    old, new = saved(CITY, "old.rules"), saved(CITY.replace("0.5", "0.25"), "new.rules")
    cases, final = saved("city,y\nZürich,near\nParis,far\n"), tmp_path / "final.rules"
    cli("review", old, new, cases, "-o", final, "--decisions", saved(content, "decisions.txt"))
    assert "WITH 0.25" in final.read_text(encoding="utf-8")


def test_a_network_that_utf_16_rules_name_is_kept(cli, saved, tmp_path):
    rules = saved(CITY, "city.rules")
    cli("train", rules, saved("city,y\n" + "Zürich,near\nParis,far\n" * 10))
    copy = saved(rules.read_text(encoding="utf-8").encode("utf-16"), "copy.rules")
    cli("train", rules, saved("city,y\n" + "Genève,near\nParis,far\n" * 20))
    assert hes.load(copy).network
