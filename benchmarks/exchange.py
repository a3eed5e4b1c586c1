"""Other tools' systems: how closely their tables are reproduced, and the rate beside pyfuzzylite's.

Set HES_PYFUZZYLITE to the Python of an environment that has pyfuzzylite 8, for the parts that need it.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hes
from benchmarks.common import SHARED, seconds, show
from benchmarks.processes import PYFUZZYLITE, run_pyfuzzylite
from hes import KnowledgeBase
from hes.arrays import Floats
from hes.exchange.formats import convert_rules
from hes.exchange.terms import span

SAMPLES = SHARED / "interop"
TOLERANCES = {"mamdani": 0.2, "sugeno": 0.001, "tsukamoto": 0.001}  # In percent of an output's range.


def loaded(path: Path) -> KnowledgeBase:
    return hes.parse(convert_rules(path, "imported.rules").text)


def exported(path: Path, target: Path) -> Path:
    target.write_text(convert_rules(path, target).text)
    return target


def answers(base: KnowledgeBase, cases: Floats) -> Floats:
    columns = base.run(dict(zip(base.rules.inputs, cases.T, strict=True)))
    return np.stack([columns[f"{name}_rules"] for name in base.rules.outputs], axis=1)


def table_of(path: Path, base: KnowledgeBase) -> list[Floats]:
    """The cases and the answers that are stored beside a system."""
    return np.hsplit(np.loadtxt(path.with_suffix(".fld"), skiprows=1, ndmin=2), [len(base.rules.inputs)])


def error(base: KnowledgeBase, found: Floats, expected: Floats) -> float:
    """The largest, in percent of the output's range. Infinite if only one side has a number."""
    if (np.isfinite(found) != np.isfinite(expected)).any():
        return np.inf
    widths = [np.ptp(output.extent or span(output.terms) or (0, 1)) for output in base.rules.outputs.values()]
    return float(np.nanmax(np.abs(found - expected) / widths) * 100)


def tolerance(base: KnowledgeBase) -> float:
    return max(TOLERANCES[output.settings.style] for output in base.rules.outputs.values())


def samples(folder: Path) -> None:
    rows = []
    for path in sorted(SAMPLES.glob("*/*.f[cil][ls]")):
        base = loaded(path)
        cases, expected = table_of(path, base)
        found = [answers(base, cases), answers(loaded(exported(path, folder / f"again{path.suffix}")), cases)]
        found += [run_pyfuzzylite(exported(path, folder / "peer.fll"), cases, folder, 200)[0]] if PYFUZZYLITE else []
        # An export may have one more output, which only joins rules.
        errors = [f"{error(base, each[:, : expected.shape[1]], expected):.5f}" for each in found]
        rows.append([path.relative_to(SAMPLES), str(tolerance(base)), *errors])
    headings = [
        "file",
        ">allowed",
        ">imported",
        ">exported and imported",
        *[">our FLL in pyfuzzylite"] * bool(PYFUZZYLITE),
    ]
    show("Largest error against the stored table, in % of the range", headings, rows)


def examples() -> None:
    """The examples that come with pyfuzzylite, less those that only show one shape each."""
    found = Path(PYFUZZYLITE or "").parents[1].glob("lib/*/site-packages/fuzzylite/examples/**/*.fll")
    paths, failures = sorted(path for path in found if path.parent.name != "terms"), []
    for path in paths:
        try:
            base = loaded(path)
        except hes.HesError as refusal:
            failures.append([path.name, str(refusal).partition(": ")[2]])
            continue
        cases, expected = table_of(path, base)
        if (worst := error(base, answers(base, cases), expected)) > tolerance(base):
            failures.append([path.name, f"off by {worst:.3f}%"])
    show(f"{len(paths) - len(failures)} of {len(paths)} examples of fuzzylite are reproduced", ["not", "why"], failures)


def speed(folder: Path) -> None:
    rows, rng = [], np.random.default_rng(0)
    for path in sorted((SAMPLES / "fuzzylite").glob("*.fll")):
        base = loaded(path)
        style = next(iter(base.rules.outputs.values())).settings.style
        lows, highs = np.array([each.extent for each in base.rules.inputs.values()]).T
        cases = rng.uniform(lows, highs, (2**17, len(lows)))
        columns = {name: column.copy() for name, column in zip(base.rules.inputs, cases.T, strict=True)}
        ours = len(cases) / seconds(partial(base.run, columns))
        if style == "mamdani":
            theirs = run_pyfuzzylite(path, cases[: 2**13], folder, 128, 256, 512, 1024, 256)[1]
        else:
            theirs = run_pyfuzzylite(path, cases, folder, 2**13, 2**14, 2**15, 2**16, 2**14)[1]
        rows.append([path.stem, style, f"{ours:,.0f}", f"{theirs:,.0f}", ours / theirs])
    show("Cases a second in a batch, by base.run", ["system", "kind", ">hes", ">pyfuzzylite", ">ratio"], rows)


def main() -> None:
    with TemporaryDirectory() as folder:
        samples(Path(folder))
        if PYFUZZYLITE:
            examples()
            speed(Path(folder))
