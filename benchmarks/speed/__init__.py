"""Every speed target in one table, with the peers measured in the same run.

`python -m benchmarks speed [ROW...]` takes rows by name: batch, one, csv, explain, python, reading, refine, cluster and
growth, or a command's name after `growth:`. Set HES_PYFUZZYLITE to the Python of an environment that has pyfuzzylite 8,
and install Debian's `fuzzylite`, for the rows that need them. Times are CPU times unless a row says otherwise.
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import show
from benchmarks.speed.commands import cluster, csv, explain, refine
from benchmarks.speed.engine import batch, one
from benchmarks.speed.library import python, reading
from benchmarks.speed.scaling import JOBS, growth


def main() -> None:
    rows = {each.__name__: each for each in (batch, one, csv, explain, python, reading, refine, cluster, growth)}
    choices = rows | {f"growth:{job.command}": partial(growth, command=job.command) for job in JOBS}
    if unknown := set(sys.argv[1:]) - choices.keys():
        sys.exit(f"There is no row {min(unknown)}. The rows are: {', '.join(choices)}.")
    table, start = [], time.monotonic()
    for name in sys.argv[1:] or rows:
        with TemporaryDirectory() as folder:
            for row in choices[name](Path(folder)):
                print(f"{time.monotonic() - start:4.0f} s  {'  '.join(row)}", file=sys.stderr)
                table.append(row)
    show("Speed", ["work", ">hes", ">beside", ">ratio", ">target", "met"], table)
