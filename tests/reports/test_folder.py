"""What `hes report` does to the folder that it writes in."""

import pytest

from hes.views.case_page import CasePages


def contents(folder):
    return {each.name: each.is_file() and each.read_bytes() for each in folder.iterdir()}


@pytest.fixture
def out(cli, ward, tmp_path):
    cli("report", *ward, "-o", tmp_path / "reports" / "today")
    return tmp_path / "reports" / "today"


def test_the_same_cases_give_the_same_bytes(cli, ward, out):
    before = contents(out)
    cli("report", *ward, "-o", out)
    assert contents(out) == before


def test_a_shorter_report_leaves_no_stale_page_and_all_other_files(cli, ward, out):
    own = {"notes.html": b"mine", "index.md": b"mine too", "case-5 signed.html": (out / "case-5.html").read_bytes()}
    for name, content in own.items():
        (out / name).write_bytes(content)
    ward[1].write_text("temperature,rash\n39,no\n")
    assert "Removed 4 pages" in cli("report", *ward, "-o", out).stderr
    assert contents(out).keys() == {"index.html", "case-1.html", *own}
    assert own.items() <= contents(out).items()


@pytest.mark.parametrize("name", ["index.html", "case-2.html", "case-99.html"])
def test_a_page_that_the_user_wrote_or_edited_stops_the_report(cli, ward, out, name):
    (out / name).write_bytes(b"Seen by the night shift. " + contents(out).get(name, b""))
    before = contents(out)
    assert name in cli("report", *ward, "-o", out, status=1).stderr
    assert contents(out) == before


def test_an_interrupted_report_changes_nothing(cli, ward, out, monkeypatch):
    def until_the_third(self, explanation, origin):
        if origin.number == 3:
            raise KeyboardInterrupt
        return "new"

    before = contents(out)
    monkeypatch.setattr(CasePages, "text", until_the_third)
    cli("report", *ward, "-o", out, status=1)
    cli("report", *ward, "-o", out.with_name("tomorrow"), status=1)
    assert contents(out) == before
    assert list(out.parent.iterdir()) == [out]


def test_a_file_is_no_folder(cli, ward, tmp_path):
    before = ward[1].read_bytes()
    assert "needs a folder" in cli("report", *ward, "-o", ward[1], status=1).stderr
    assert ward[1].read_bytes() == before
    assert "--case N" in cli("report", *ward, "-o", tmp_path / "all.html", status=2).stderr
