"""Whole processes and what they use: the `hes` command, and the peers that run apart."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hes.arrays import Floats

PEERS = Path(__file__).parent / "peers"
PYFUZZYLITE = os.environ.get("HES_PYFUZZYLITE")  # The Python of an environment that has it.
# The operating system counts a parent's memory towards its child's peak, so a small process does the launching.
# It throws the output away, and has an answer ready for any question.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
result = subprocess.run(sys.argv[1:], input="0.3\\n" * 99, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
if result.returncode:
    sys.exit(f"Exit status {result.returncode}: {result.stderr}")
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
"""


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


def run_program(*arguments: object, repeats: int = 1) -> Usage:
    """The quickest of several runs."""
    command = [sys.executable, "-c", _LAUNCHER, *map(str, arguments)]
    return min(Usage(*map(float, subprocess.check_output(command).split())) for _ in range(repeats))


def run_python(*arguments: object, repeats: int = 1) -> Usage:
    return run_program(sys.executable, *arguments, repeats=repeats)


def run_hes(*arguments: object, repeats: int = 1) -> Usage:
    return run_python("-m", "hes", *arguments, repeats=repeats)


def run_pyfuzzylite(system: Path, cases: Floats, folder: Path, *batch_sizes: int) -> tuple[Floats, float]:
    """Its answers, and its best rate in cases a second."""
    cases_file, answers_file = folder / "cases.npy", folder / "answers.npy"
    np.save(cases_file, cases)
    arguments = [PYFUZZYLITE, PEERS / "pyfuzzylite_batch.py", system, cases_file, answers_file, *batch_sizes]
    rate = subprocess.run(list(map(str, arguments)), check=True, capture_output=True, text=True).stdout
    return np.load(answers_file), float(rate)
