"""Every speed target in one table, with the peers measured in the same run.

`python -m benchmarks speed [ROW...]` takes rows by name: batch, one, csv, explain, python, refine, cluster and growth,
or a command's name after `growth:`. Set HES_PYFUZZYLITE to the Python of an environment that has pyfuzzylite 8, and
install Debian's `fuzzylite`, for the rows that need them. Times are CPU times unless a row says otherwise.
"""

import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

import hes
from benchmarks.case_files import MILLION, POLARS_ALONE, process
from benchmarks.common import HEART, seconds, show
from benchmarks.exchange import PEER, peer
from benchmarks.peers import workload

LOGICS = ("minmax", "additive")
HEART_FILES = HEART / "heart.rules", HEART / "cases.csv"
# The `hes` command, with its output thrown away and with an answer ready for any question.
HES = """
import io, os, sys
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
sys.stdin = io.StringIO("0.3\\n" * 99)
from hes.cli import main
main()
"""
# Each command's arguments, and the cases and the rules that are then made ten times as many. None stays as it is.
GROWTH = {
    "run": ("{base} {cases} -o {out}.csv", 20_000, 1_000),
    "evaluate": ("{base} {cases}", 20_000, 1_000),
    "explain": ("{base} {cases} --case 1", 20_000, 1_000),
    "check": ("{base} {cases}", 20_000, 1_000),
    "diff": ("{base} {edited} {cases}", 20_000, 300),
    "init": ("{cases} --target y -o {out}.rules", 20_000, None),
    "fmt": ("{base}", None, 1_000),
    "test": ("{base}", None, 1_000),
    "convert": ("{fll} {out}.rules", None, 1_000),
    "consult": ("{base} --json", None, 1_000),
    "graph": ("{base} -o {out}.dot", None, 1_000),
    "report": ("{base} {cases} -o {out}", 100, 20),
    "train": ("{base} {cases}", 2_000, 100),
    "review": ("{base} {edited} {cases} --decisions {decisions} -o {out}.rules", 2_000, 100),
    "prune": ("{base} {cases} -o {out}.rules", 500, 20),
    "refine": ("{base} {cases} --no-estimate -o {out}.rules", 500, 20),
    "learn": ("{cases} --target y --no-estimate -o {out}.rules", 500, None),
    "compare": ("{cases} --folds 2", 200, None),
}
USUAL_CASES, USUAL_RULES = 300, 20


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: str = ""


def at_least(ratio: float, target: float) -> tuple[str, str, str]:
    return f"{ratio:,.1f}× faster", f"≥ {target}×", "yes" if ratio >= target else "NO"


def at_most(ratio: float, target: float) -> tuple[str, str, str]:
    return f"{ratio:,.2f}× the time", f"≤ {target}×", "yes" if ratio <= target else "NO"


def memory(work: str, megabytes: float, limit: int) -> Row:
    return Row(work, f"{megabytes:,.0f} MB", target=f"< {limit:,} MB", met="yes" if megabytes < limit else "NO")


def command(*arguments: object, repeats: int = 1) -> tuple[float, ...]:
    """CPU seconds, wall seconds and peak megabytes of `hes` as a whole process."""
    return process("-c", HES, *arguments, repeats=repeats)


def pyfuzzylite_rate(folder: Path, logic: str, count: int, *batch_sizes: int) -> float:
    """Cases a second, once its answers are seen to be ours."""
    (system := folder / "peer.fll").write_text(workload.fll_text(1000, logic))
    cases = workload.uniform_cases(count)
    theirs, rate = peer(system, np.stack(list(cases.values()), axis=1), folder, *batch_sizes)
    answers = hes.parse(workload.rules_text(1000, logic)).run(cases)
    scores = np.array([answers[f"y_score_{name}"] for name in workload.CLASSES])
    np.testing.assert_allclose(theirs[:, 0], np.arange(len(scores)) @ scores / scores.sum(axis=0), atol=1e-6)
    return rate


def batch(folder: Path) -> Iterator[Row]:
    """pyfuzzylite has no unknown values, so its rate is always that on whole cases."""
    for logic in LOGICS:
        base = hes.parse(workload.rules_text(1000, logic))
        theirs = pyfuzzylite_rate(folder, logic, 2**16, 2**13, 2**14, 2**15, 2**16) if PEER else None
        for unknown in (0, 0.05):
            ours = 2**17 / seconds(partial(base.run, workload.uniform_cases(2**17, unknown)))
            beside = (f"pyfuzzylite {theirs:,.0f}/s", *at_least(ours / theirs, 30)) if theirs else ()
            yield Row(f"base.run, 1,000 rules, {logic}, {unknown:.0%} unknown", f"{ours:,.0f}/s", *beside)


def fuzzylite_seconds(folder: Path, logic: str) -> float:
    """For one case, in its own benchmark. That reports wall time, so the CPU time of five further runs is taken."""
    (system := folder / "peer.fll").write_text(workload.fll_text(1000, logic))
    pl.DataFrame(workload.uniform_cases(1000)).write_csv(cases := folder / "peer.fld", separator=" ")

    def runs(count: int) -> float:
        work = partial(subprocess.check_output, ["fuzzylite", "benchmark", system, cases, str(count)])
        return seconds(work, 2, lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))

    return (runs(6) - runs(1)) / 5000


def each(work: Callable[..., object], arguments: list[object]) -> float:
    """The seconds for one call."""
    return seconds(lambda: [work(argument) for argument in arguments], repeats=7) / len(arguments)


def one(folder: Path) -> Iterator[Row]:
    cases = [[case] for case in pl.DataFrame(workload.uniform_cases(200)).to_dicts()]
    for logic in LOGICS:
        ours = each(hes.parse(workload.rules_text(1000, logic)).run, cases)
        row = partial(Row, f"one case, 1,000 rules, {logic}", f"{ours * 1e6:,.0f} µs")
        if PEER:
            theirs = 1 / pyfuzzylite_rate(folder, logic, 3, 1, 1, 1)
            yield row(f"pyfuzzylite {theirs * 1e6:,.0f} µs", *at_least(theirs / ours, 500))
        else:
            yield row()
        if shutil.which("fuzzylite"):
            theirs = fuzzylite_seconds(folder, logic)
            yield row(f"C++ fuzzylite {theirs * 1e6:,.0f} µs", *at_most(ours / theirs, 0.5))


def csv(folder: Path) -> Iterator[Row]:
    million = pl.read_csv(HEART_FILES[1]).sample(MILLION, with_replacement=True, seed=0)
    million.write_csv(cases := folder / "cases.csv")
    run = "run", HEART_FILES[0], cases, "-o", folder / "answers.csv"
    ours = command(*run, repeats=3)[0]
    theirs = process("-c", POLARS_ALONE, cases, run[-1], folder / "copy.csv", repeats=3)[0]
    yield Row("hes run, a million heart cases", f"{ours:.2f} s", f"Polars {theirs:.2f} s", *at_most(ours / theirs, 3))
    with cases.open("ab") as file:
        for _ in range(9):
            million.write_csv(file, include_header=False)
    yield memory("hes run, ten million heart cases", command(*run)[2], 1000)


def explain(folder: Path) -> Iterator[Row]:
    hes.refine(*HEART_FILES, estimate=False).base.save(refined := folder / "refined.rules")
    bases = {"heart": HEART_FILES[0], "refined heart": refined}
    forms = {"--set": ("--set", "age=63", "sex=male"), "--case": (HEART_FILES[1], "--case", 3)}
    for (name, base), (form, case) in product(bases.items(), forms.items()):
        ours, numpy = command("explain", base, *case, repeats=5)[0], process("-c", "import numpy", repeats=5)[0]
        beside = f"import numpy {numpy:.2f} s", *at_most(ours / numpy, 5)
        yield Row(f"hes explain {form}, {name}", f"{ours:.2f} s", *beside)


def python(_: Path) -> Iterator[Row]:
    """The other ways in from Python, on the heart base. They have no peer."""
    from hes.estimators import HESClassifier

    base, few = hes.load(HEART_FILES[0]), pl.read_csv(HEART_FILES[1])
    many = few.sample(100_000, with_replacement=True, seed=0)
    frame, inputs = many.to_pandas(), few.drop("heart_disease")
    model = HESClassifier(rules=HEART_FILES[0], random_state=0).fit(inputs.to_pandas(), few["heart_disease"].to_list())
    calls = {
        "hes.load": (hes.load, [HEART_FILES[0]]),
        "base.run, one dict": (base.run, [[case] for case in inputs.to_dicts()]),
        "base.run, 100,000 rows of Polars": (base.run, [many]),
        "base.run, 100,000 rows of pandas": (base.run, [frame]),
        "base.run, 100,000 dicts": (base.run, [many.to_dicts()]),
        "base.explain": (base.explain, inputs[:20].to_dicts()),
        "predict, one row of pandas": (model.predict, [frame[inputs.columns][:1]] * 20),
        "predict, 100,000 rows of pandas": (model.predict, [frame[inputs.columns]]),
    }
    for name, (work, arguments) in calls.items():
        yield Row(f"heart: {name}", f"{each(work, arguments) * 1e3:,.2f} ms")


def refine(folder: Path) -> Iterator[Row]:
    cases, work = workload.saved_cases(folder, 100_000), "hes refine, 100,000 cases of 40 inputs"
    ours, _, megabytes = command("refine", workload.saved_rules(folder, USUAL_RULES), cases, "-o", folder / "new.rules")
    theirs, _, their_megabytes = process(Path(__file__).parent / "peers" / "forest.py", cases)
    yield Row(work, f"{ours:,.0f} s", f"300 trees {theirs:,.0f} s", *at_most(ours / theirs, 1))
    yield memory(work, megabytes, 2000)._replace(peer=f"300 trees {their_megabytes:,.0f} MB")


def cluster(folder: Path) -> Iterator[Row]:
    """By the clock on the wall, so it needs two idle cores. The cluster is running before the clock starts."""
    from distributed import LocalCluster

    files = workload.saved_rules(folder, USUAL_RULES), workload.saved_cases(folder, 1_000)
    refinement = partial(command, "refine", *files, "-o", folder / "new.rules", "--force")
    # Before the cluster starts, since Dask puts settings for its workers into this process's environment.
    alone, walls = refinement()[1], {"--jobs 2": refinement("--jobs", 2)[1]}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=scheduler) as workers:
        walls["2 Dask workers"] = refinement("--scheduler", workers.scheduler_address)[1]
    for name, wall in walls.items():
        work = f"hes refine, 1,000 cases, {name}, wall time"
        yield Row(work, f"{wall:.1f} s", f"one core {alone:.1f} s", f"{alone / wall:.1f}× faster")


def _at_size(name: str, cases: int, rules: int) -> float:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        base = workload.saved_rules(folder, rules)
        text = base.read_text() + "TEST any: GIVEN x0 = 0.5 EXPECT y UNSETTLED\n"
        texts = {
            "base": text,
            "edited": text.replace("THEN y IS a", "THEN y IS a WITH 0.5", rules // 10),
            "fll": workload.fll_text(rules),
            "decisions": "rest: accept",
        }
        paths = {key: folder / f"{key}.{'fll' if key == 'fll' else 'rules'}" for key in texts}
        for key, path in paths.items():
            path.write_text(texts[key])
        paths |= {"cases": workload.saved_cases(folder, cases), "out": folder / "out"}
        return command(name, *(word.format(**paths) for word in GROWTH[name][0].split()))[0]


def growth(_: Path, *names: str) -> Iterator[Row]:
    """In `diff` and `review`, a tenth of the rules have changed."""
    for name in names or GROWTH:
        _, cases, rules = GROWTH[name]
        timers = {
            "cases": (cases, partial(_at_size, name, rules=USUAL_RULES)),
            "rules": (rules, partial(_at_size, name, USUAL_CASES)),
        }
        for noun, (size, timer) in timers.items():
            if size:
                small, large = timer(size), timer(10 * size)
                beside = f"{size:,} {noun} {small:.2f} s", *at_most(large / small, 12)
                yield Row(f"hes {name}, {10 * size:,} {noun}", f"{large:.2f} s", *beside)


def main() -> None:
    rows = {each.__name__: each for each in (batch, one, csv, explain, python, refine, cluster, growth)}
    choices = rows | {f"growth:{name}": lambda folder, name=name: growth(folder, name) for name in GROWTH}
    if unknown := set(sys.argv[1:]) - choices.keys():
        sys.exit(f"There is no row {min(unknown)}. The rows are: {', '.join(choices)}.")
    table, start = [], time.monotonic()
    for name in sys.argv[1:] or rows:
        with TemporaryDirectory() as folder:
            for row in choices[name](Path(folder)):
                print(f"{time.monotonic() - start:4.0f} s  {'  '.join(row)}", file=sys.stderr)
                table.append(row)
    show("Speed", ["work", ">hes", ">beside", ">ratio", ">target", "met"], table)
