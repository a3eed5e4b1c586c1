"""A page or picture replaces only hes's own unedited work, unless it is forced."""

import pytest

QUICK = "--no-estimate", "--generations", 0


@pytest.mark.parametrize("name", ["a.html", "a.md", "g.svg", "g.dot", "g.mmd", "g.md"])
def test_a_page_or_picture(cli, ward, tmp_path, name):
    if name.endswith(".svg"):
        pytest.importorskip("pygraphviz")
    path, command = tmp_path / name, "report" if name[0] == "a" else "graph"
    for number in (1, 2):
        cli(command, *ward, "--case", number, "-o", path)
    own = path.read_bytes()
    for content in (b"My notes.", own.replace(b"rash", b"itch"), own + b"Seen."):
        path.write_bytes(content)
        assert "--force" in cli(command, *ward, "--case", 2, "-o", path, status=1).stderr
        assert path.read_bytes() == content
    cli(command, *ward, "--case", 2, "-o", path, "--force")
    assert path.read_bytes() == own


@pytest.mark.parametrize("command", ["refine", "learn", "demo"])
def test_a_fit_is_refused_before_it_starts(cli, ward, tmp_path, command, monkeypatch):
    monkeypatch.setattr("hes.api.job.Job.open_table", lambda *_: pytest.fail("The fit has started."))
    (page := tmp_path / "refinement.html").write_text("My notes.")
    output = "-o", tmp_path / "refinement.rules", "--report"
    arguments = {"refine": (*ward, *output), "learn": (ward[1], "--target", "illness", *output)}
    assert "--force" in cli(command, *arguments.get(command, ("-o", tmp_path)), status=1).stderr
    assert page.read_text() == "My notes."


def test_a_refinement_replaces_its_own_page_which_has_the_fingerprint_of_later_ones(
    cli, heart_rules, heart_cases, tmp_path
):
    page = tmp_path / "changes.md"
    for rules in ("first.rules", "second.rules"):
        cli("refine", heart_rules, heart_cases, "-o", tmp_path / rules, "--report", page, *QUICK)
    cli("report", tmp_path / "second.rules", heart_cases, "--case", 1, "-o", tmp_path / "case.md")
    foot = page.read_text("utf-8").rpartition("Rules: second.rules.")[2].partition("Made by")[0]
    assert "Fingerprint" in foot
    assert foot in (tmp_path / "case.md").read_text("utf-8")
