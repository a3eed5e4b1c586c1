"""Running a file in Octave's fuzzy-logic-toolkit and in C++ fuzzylite, where they are installed."""

import functools
import io
import shutil
import subprocess

import numpy as np

_OCTAVE = ["octave-cli", "--quiet", "--norc", "--no-history", "--eval"]


class Failure(Exception):
    """What the program said in place of its answers."""


@functools.cache
def has_octave():
    load = [*_OCTAVE, "pkg load fuzzy-logic-toolkit"]
    return bool(shutil.which("octave-cli")) and not subprocess.run(load, capture_output=True).returncode


def has_fuzzylite():
    return bool(shutil.which("fuzzylite"))


def _table(command, folder, rows):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    try:
        if done.returncode == 0 and done.stdout:
            return np.loadtxt(io.StringIO(done.stdout)).reshape(rows, -1)
    except ValueError:
        pass
    raise Failure(done.stdout + done.stderr)


def run_octave(path, cases, points=1001):
    """`cases` has a row for each, and so has the result."""
    np.savetxt(path.with_name("cases.txt"), cases)
    script = f"""pkg load fuzzy-logic-toolkit;
    printf('%.12g\\n', evalfis(load('cases.txt'), readfis('{path.name}'), {points})')"""
    return _table([*_OCTAVE, script], path.parent, len(cases))


def run_fuzzylite(path, cases):
    np.savetxt(path.with_name("cases.txt"), cases, "%.17g")
    options = ["-of", "fld", "-d", "cases.txt", "-decimals", "12", "-dheader", "false", "-dinputs", "false"]
    return _table(["fuzzylite", "-i", path.name, "-if", path.suffix[1:], *options], path.parent, len(cases))
