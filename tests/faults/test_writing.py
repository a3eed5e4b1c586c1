"""A write that fails or is cut short loses nothing."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

import hes

resource = pytest.importorskip("resource")

QUICKLY = "--no-estimate --generations 0 --force"
WRITERS = [
    "run base.rules cases.csv -o old.csv --force",
    "run base.rules cases.csv -o old.xlsx --force",
    "run base.rules cases.csv -o old.parquet --force",
    "graph base.rules -o old.dot --force",
    "convert base.rules old.rules --force",
    "init cases.csv --target y -o old.rules --force",
    f"refine base.rules cases.csv -o old.rules {QUICKLY}",
    f"learn cases.csv --target y --method boxes -o old.rules {QUICKLY}",
    "prune base.rules cases.csv --steps none -o old.rules --force",
    "review plain.rules base.rules cases.csv -o old.rules --force",
]
OTHER_WRITERS = [
    "report base.rules cases.csv --case 1 -o old.html --force",
    "report base.rules cases.csv --case 1 -o pages",
    "train base.rules fewer.csv",
    "fmt plain.rules",
]


@contextmanager
def full_disk():
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def output_of(command):
    return Path(next((word for word in command.split() if word.startswith("old.")), "old.txt"))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # XlsxWriter's, on closing.
@pytest.mark.parametrize("command", WRITERS + OTHER_WRITERS)
def test_a_full_disk_changes_nothing(cli, contents, command):
    output_of(command).write_text("Earlier work.")
    before = contents()
    with full_disk():
        message = cli(*command.split(), status=1).stderr
    assert "cannot write this file: " in message.splitlines()[-1]
    assert contents() == before


@pytest.mark.parametrize("command", WRITERS)
def test_a_folder_is_no_output_file(cli, contents, command):
    output_of(command).mkdir()
    before = contents()
    assert cli(*command.split(), status=1).stderr.startswith(f"{output_of(command)}: cannot write this file")
    assert contents() == before


@pytest.mark.parametrize("locked", [".", "base.rules"])
def test_what_is_read_only_stays_as_it_is(process, contents, folder, locked):
    folder.chmod(0o777)
    Path(locked).chmod(0o555)
    before = contents()
    # Root may write anywhere. It loads first what another user might not be able to reach.
    scene = """
import encodings.utf_8_sig, os
from hes.cli import main
from hes.language.parser import read_rules
import hes.language.printer
import hes.api.authoring
from hes.cli.authoring import fmt
read_rules("base.rules")
if os.geteuid() == 0:
    os.chroot(".")
    main.get_command = lambda *_: fmt
    os.setuid(65534)
"""
    result = process("fmt base.rules", scene)
    folder.chmod(0o777)
    assert result.returncode == 1
    assert result.stderr.startswith(b"base.rules: cannot write this file: ")
    assert contents() == before


@pytest.mark.parametrize(
    ("blow", "step"), [(signal.SIGINT, 1), (signal.SIGINT, 3), (signal.SIGKILL, 2), (signal.SIGKILL, 3)]
)
def test_a_save_that_is_cut_short_leaves_the_old_pair_or_the_new(process, contents, blow, step):
    """The blow falls just before, or just after, the network or the rules are put in place."""
    before, old_seen = contents(), hes.load("base.rules").seen
    scene = f"""
import itertools, os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
steps, replace = itertools.count(), os.replace
def strike():
    if next(steps) == {step}:
        signal.raise_signal({int(blow)})
os.replace = lambda *paths: (strike(), replace(*paths), strike())
"""
    Path("more.csv").write_text(Path("cases.csv").read_text() + "1,1,8.5,ill\n")
    result = process("train base.rules more.csv", scene)
    Path("more.csv").unlink()
    base = hes.load("base.rules")
    assert base.network
    assert len(base.seen) == len(old_seen) + (step == 3)
    if blow == signal.SIGINT:
        assert (result.returncode, result.stderr.strip()) == (1, b"Aborted!")
        assert len(contents()) == len(before)
    else:
        assert result.returncode == -blow
    assert step == 3 or before.items() <= contents().items()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "command", ["--help", "check plain.rules", "run base.rules cases.csv", "diff base.rules plain.rules"]
)
def test_standard_output_on_a_full_disk(process, command):
    with Path("/dev/full").open("w") as full:
        result = process(command, stdout=full)
    assert result.returncode == 1
    assert result.stderr == b"standard output: cannot write this file: No space left on device.\n"


@pytest.mark.parametrize("command", ["check plain.rules", "run base.rules cases.csv"])
def test_a_closed_pipe_ends_the_command_quietly(process, command):
    reading, writing = os.pipe()
    os.close(reading)
    result = process(command, stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, b"")


def test_no_standard_output_at_all(process):
    assert process("run base.rules cases.csv", preexec_fn=lambda: os.close(1)).returncode == 0


@pytest.mark.parametrize(
    ("encoding", "command"),
    [("latin-1", "explain base.rules --set a=yes --set x=8"), ("ascii", "evaluate plain.rules cases.csv")],
)
def test_a_terminal_that_lacks_characters(process, encoding, command):
    result = process(command, "import sys; sys.stdout.isatty = lambda: True", {"PYTHONIOENCODING": encoding})
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"\\u091c" in result.stdout or "ज".encode() in result.stdout  # Click takes ASCII for a mistake.
    assert b"\\u2" not in result.stdout
