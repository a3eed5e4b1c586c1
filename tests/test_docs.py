"""Runs the manual.

A page's `rules`, `sh` and `python` blocks are taken in order, in a folder with copies of `knowledge/` and `examples/`.
A `rules` block whose first line is `# NAME.rules` becomes that file. A block that needs an installation, a download, an
editor or a person opens with `sh no-run` or `text`, and only the usage of its `hes` commands is checked.
"""

import os
import pkgutil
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
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "knowledge" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = ROOT / "docs" / "reference" / "commands.md"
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
    """The images that the page of learners speaks of, and a backbone in the place of the one to download."""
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
    options = [each for each in command.params if isinstance(each, click.Option)]
    return {flag for each in options for flag in (*each.opts, *each.secondary_opts)}


def links_of(page):
    """The file and anchor of each link within the project."""
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    parts = (unquote(link).partition("#") for link in links)
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def documented_flags():
    """Each flag in the reference, with the commands that its row names or takes from the row above."""
    commands = set()
    for flags, named in re.findall(r"^\| (`-.*?) \|([a-z, ]+)\|", prose_of(COMMANDS), re.MULTILINE):
        commands = set(named.strip().split(", ")) if named.strip() else commands
        yield from ((flag, commands) for flag in FLAG.findall(flags))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_examples_run(page, scratch, cli, request):
    if page.name == "learners.md":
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
    for target, anchor in links_of(page):
        assert target.exists(), f"{target} does not exist."
        assert not anchor or anchor in anchors_of(target), f"{target.name} has no heading {anchor}."


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links_of(ROOT / "README.md")}
    assert {page.resolve() for page in (ROOT / "docs").rglob("*.md")} <= listed


@every_page
def test_python_names_exist(page):
    for name in re.findall(r"`(hes(?:\.\w+)+)[`(]", prose_of(page)):
        if name not in ("hes.command", "hes.lua", "hes.vim"):  # An editor's setting and files.
            pkgutil.resolve_name(name)


def test_the_reference_has_every_command():
    named = re.findall(r"^\| `hes ([a-z]+(?: [a-z]+)?)", prose_of(COMMANDS), re.MULTILINE)
    assert sorted(named) == sorted(dict(commands_of()))


def test_the_reference_has_each_flag_once_with_its_commands():
    real = {}
    for name, command in commands_of():
        for flag in flags_of(command):
            real.setdefault(flag, set()).add(name)
    documented = list(documented_flags())
    assert dict(documented) == real
    assert len(documented) == len(real)


@every_page
def test_flags_in_the_prose_exist(page):
    real = {flag for _, command in commands_of() for flag in flags_of(command)} | {"--help", "--version"}
    spans = re.findall(r"`([^`\n]*)`", prose_of(page))
    assert {flag for span in spans if span.startswith(("--", "hes ")) for flag in FLAG.findall(span)} <= real
