"""Runs the manual.

A page's `rules`, `sh` and `python` blocks are taken in order, in a folder with copies of `knowledge/` and `examples/`.
A `rules` block whose first line is `# NAME.rules` becomes that file. A block that needs an installation, a download, an
editor or a person opens with `sh no-run` or `text`, and only the usage of its `hes` commands is checked.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import click
import pytest

import hes
from hes.cli import main
from tests.pictures import draw

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "knowledge" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    for folder in ("knowledge", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def cells(scratch, tiny_backbone, monkeypatch):
    """The images that the page on them speaks of, and a backbone in the place of the one to download."""
    monkeypatch.setattr("hes.learners.images.backbone.DEFAULT_BACKBONE", str(tiny_backbone))
    for shade, label in enumerate(["normal_columnar", "normal_surface", "dysplastic"]):
        for number in range(4):
            draw(Path("cells", label, f"{1492 + number}-{shade}.png"), 60 * shade, number)
    for name in ("new-cell.png", "more-cells/another.png"):
        draw(Path(name), 100, 9)


def blocks_of(page):
    return FENCE.findall(page.read_text(encoding="utf-8"))


def prose_of(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def lines_of(block):
    return [line for line in block.replace("\\\n", "").splitlines() if line.strip() and not line.startswith("#")]


def hes_arguments(line):
    """None unless the line is one call of hes, with nothing for a shell to do."""
    if not re.match(r"(\.venv/bin/)?hes ", line) or re.search(r"[|&;<>$*]", re.sub(r"\"[^\"$]*\"", "", line)):
        return None
    return shlex.split(line, comments=True)[1:]


def run_line(cli, line):
    if (arguments := hes_arguments(line)) is not None:
        cli(*arguments)
        return
    assert not re.search(r"\b(pip|pipx|uv|venv|pytest|benchmarks|git)\b|\.ci/", line), f"Mark as no-run: {line}"
    done = subprocess.run(line, shell=True, capture_output=True, input=b"")
    assert done.returncode == 0, f"{line}\n{done.stdout + done.stderr}"


def commands_of(group=main, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        if isinstance(command, click.Group):
            yield from commands_of(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def flags_of(command):
    return [{*each.opts, *each.secondary_opts} for each in command.params if isinstance(each, click.Option)]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_examples_run(page, scratch, cli, request):
    if page.name == "images.md":
        request.getfixturevalue("cells")
    names = {"__name__": "__main__"}
    for kind, block in blocks_of(page):
        if kind == "rules":
            hes.parse(block)
            if named := re.match(r"# (\S+\.rules)\n", block):
                Path(named[1]).write_text(block, encoding="utf-8")
        elif kind == "python":
            exec(compile(block, page.name, "exec"), names)
        elif kind == "sh":
            for line in lines_of(block):
                run_line(cli, line)
        else:
            assert kind in ("text", "mermaid") or kind.endswith(" no-run"), f"Is a block of kind {kind!r} to be run?"


@every_page
def test_commands_suit_every_shell(page):
    """Those that are run, and all calls of hes. Each must mean the same to sh, cmd.exe and PowerShell."""
    for kind, block in blocks_of(page):
        for line in lines_of(block.replace("\\\n", "\\ \n")):
            if kind == "sh" or re.match(r"(\$ )?hes ", line):
                bare = re.sub(r'"[^"$`%]*"', "", line)
                assert re.fullmatch(r"(echo \w* \| )?hes [\w ./=,:-]*|echo  > [\w.]+", bare), line


def test_commands_that_are_not_run_are_used_rightly(scratch):
    commands = dict(commands_of())
    shown = (block for page in PAGES for kind, block in blocks_of(page) if kind in ("text", "sh no-run"))
    calls = [words for block in shown for line in lines_of(block) if (words := hes_arguments(line))]
    assert calls
    for words in (each for each in calls if each[0] not in ("--help", "--version")):
        length = 1 if words[0] in commands else 2
        commands[" ".join(words[:length])].make_context(words[0], words[length:])


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_python_examples_run(name, scratch, monkeypatch, capsys, request):
    arguments = [str(request.getfixturevalue("tiny_backbone"))] if name == "images.py" else []
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(f"examples/{name}", run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.rules")), ids=lambda path: path.name)
def test_example_rules_pass_their_tests(path, cli):
    cli("test", path)


@every_page
def test_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    for path, _, anchor in (unquote(link).partition("#") for link in links):
        target = page.parent / path if path else page
        assert target.exists(), f"{path} does not exist."
        assert not anchor or anchor in anchors_of(target), f"{target.name} has no heading {anchor}."


@pytest.mark.parametrize(("name", "command"), list(commands_of()), ids=dict(commands_of()))
def test_the_page_of_commands_is_complete(name, command):
    """A command's row has its own flags. For a set of flags that several share, it links to their section."""
    text = prose_of(ROOT / "docs" / "commands.md")
    sections = {part.split("\n")[0].lower().replace(" ", "-"): part for part in re.split(r"\n#+ ", text)}
    (row,) = re.findall(rf"^\| `hes {name}[ `].*", text, re.MULTILINE)
    shared = [sections[anchor] for anchor in re.findall(r"\]\(#([\w-]+)\)", row)]
    named = set(FLAG.findall(" ".join([row, *shared])))
    assert [flags for flags in flags_of(command) if not flags & named] == []
    assert named <= set().union(*flags_of(command))
