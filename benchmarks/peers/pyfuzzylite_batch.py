"""Answer a table of cases with pyfuzzylite. It needs NumPy 1, so this runs in an environment of its own.

Arguments: an FLL file, a `.npy` file with a row for each case, a `.npy` file to write, and batch sizes to try.
It prints the best rate, in cases a second of CPU time.
"""

import sys
import time
from pathlib import Path

import fuzzylite
import numpy as np


def main() -> None:
    system, cases_file, answers_file, *sizes = sys.argv[1:]
    engine, cases = fuzzylite.FllImporter().from_string(Path(system).read_text()), np.load(cases_file)
    times = []
    for size in map(int, sizes):
        start, answers = time.process_time(), []
        for first in range(0, len(cases), size):
            batch = cases[first : first + size]
            engine.input_values = batch
            engine.process()
            answers.append(np.stack([np.broadcast_to(each.value, len(batch)) for each in engine.output_variables], 1))
        times.append(time.process_time() - start)
    np.save(answers_file, np.concatenate(answers))
    print(len(cases) / min(times))


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
