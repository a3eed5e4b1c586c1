import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults import at_limits


@pytest.fixture(scope="session")
def trained(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "cases.csv").write_text(at_limits.table())
    (folder / "fewer.csv").write_text("".join(at_limits.table().splitlines(keepends=True)[:41]))
    text = at_limits.base("a AND x IS high", 'RULE "ज्वर": IF a THEN y IS ill WITH 0.1 BECAUSE "Fever."')
    for name in ("plain.rules", "base.rules"):
        (folder / name).write_text(text, "utf-8")
    cli("train", folder / "base.rules", folder / "cases.csv")
    return folder


@pytest.fixture
def folder(trained, tmp_path, monkeypatch):
    """The working folder. It has `base.rules` with a network, `plain.rules` with none, and two tables."""
    shutil.copytree(trained, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def contents(folder):
    return lambda: {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


@pytest.fixture
def network(folder):
    (path,) = Path().glob("base.*.network.json")
    return path


@pytest.fixture
def process(folder):
    """Run `hes` as a process of its own, after some lines of Python that set the scene."""

    def run(arguments, scene="", environment=(), **options):
        program = f"{scene}\nfrom hes.cli import main\nmain()"
        usual = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
        return subprocess.run(
            [sys.executable, "-c", program, *arguments.split()], env=usual | dict(environment), check=False, **options
        )

    return run
