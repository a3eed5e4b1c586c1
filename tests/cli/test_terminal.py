"""The commands that hes prints work as they stand."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from hes.cli.terminal import hes_command
from tests.shells import arguments_of

ON_WINDOWS = {
    "age=63": "age=63",
    "C:\\clinic\\Zürich.rules": "C:\\clinic\\Zürich.rules",
    "C:\\My rules\\": '"C:\\My rules\\\\"',
    "pain=don't know": '"pain=don\'t know"',
    "unit=R&D": '"unit=R&D"',
    "level=<5,(a|b);^": '"level=<5,(a|b);^"',
}


@pytest.mark.parametrize("argument", [*ON_WINDOWS, 'pipe=2" & up', "income=$50k"])
def test_this_systems_shell_passes_each_argument_on(argument):
    assert arguments_of(hes_command(["--set", argument, "last"]).splitlines()[0]) == ["--set", argument, "last"]


@pytest.mark.parametrize(("argument", "typed"), ON_WINDOWS.items())
def test_one_line_serves_cmd_and_powershell(monkeypatch, argument, typed):
    monkeypatch.setattr("sys.platform", "win32")
    assert hes_command([argument]) == f"hes {typed}"


def test_powershell_gets_its_own_line_where_it_would_expand_a_value(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    assert hes_command(["income=$50k"]).splitlines()[::2] == ['hes "income=$50k"', 'hes --% "income=$50k"']


def test_a_name_that_windows_keeps_for_a_device_is_refused(cli, heart_rules, tmp_path, monkeypatch):
    monkeypatch.setattr("hes.api.writing.sys", SimpleNamespace(platform="win32"))
    assert "name Con for a device" in cli("graph", heart_rules, "-o", tmp_path / "Con.dot", status=1).stderr
    cli("graph", heart_rules, "-o", tmp_path / "consult.dot")


@pytest.mark.parametrize("command", ["check", "graph"])
def test_a_closed_pipe_is_quiet_on_every_system(heart_rules, command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "hes", command, heart_rules], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")
