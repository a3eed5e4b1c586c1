"""Each command on ten times the cases, and on ten times the rules."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.peers import workload
from benchmarks.processes import run_hes
from benchmarks.speed.rows import Row

_USUAL = {"cases": 300, "rules": 20}  # Of the one that is not growing.


class Job(NamedTuple):
    """A command, and the sizes that are then made ten times as large. None does not grow."""

    command: str
    arguments: str  # With the files of `_saved_files` in braces.
    cases: int | None = None
    rules: int | None = None
    remark: str = ""


JOBS = [
    Job("run", "{base} {cases} -o {out}.csv", cases=20_000, rules=1_000),
    Job("evaluate", "{base} {cases}", cases=20_000, rules=1_000),
    Job("explain", "{base} {cases} --case 1", cases=20_000, rules=1_000),
    Job("check", "{base} {cases}", cases=20_000, rules=1_000),
    Job("diff", "{base} {edited} {cases}", cases=20_000, rules=300),
    Job("init", "{cases} --target y -o {out}.rules", cases=20_000),
    Job("fmt", "{base}", rules=1_000),
    Job("test", "{base}", rules=1_000),
    Job("convert", "{fll} {out}.rules", rules=1_000),
    Job("consult", "{base} --json", rules=1_000),
    Job("graph", "{base} -o {out}.dot", rules=1_000),
    Job("report", "{base} {cases} -o {out}", cases=100, rules=20),
    Job("train", "{base} {cases}", cases=2_000, rules=100),
    Job("review", "{base} {edited} {cases} --decisions {decisions} -o {out}.rules", cases=2_000, rules=100),
    Job("prune", "{base} {cases} -o {out}.rules", cases=500, rules=20),
    Job("prune", "{chain} {cases} -o {out}.rules", rules=20, remark=" of a chain"),
    Job("refine", "{base} {cases} --no-estimate -o {out}.rules", cases=500, rules=20),
    *(
        Job("learn", f"{{cases}} --target y --method {name} --no-estimate -o {{out}}.rules", 500, remark=f" by {name}")
        for name in ("hes", "nefclass", "boxes")
    ),
    Job("compare", "{cases} --folds 2", cases=200),
]


def growth(_: Path, command: str | None = None) -> Iterator[Row]:
    for job in JOBS:
        for noun, size in {"cases": job.cases, "rules": job.rules}.items():
            if size and command in (None, job.command):
                small, large = (_seconds(job, **(_USUAL | {noun: each})) for each in (size, 10 * size))
                row = Row(f"hes {job.command}{job.remark}, {10 * size:,} {noun}", f"{large:.2f} s")
                yield row.within_time_of(f"{size:,} {noun} {small:.2f} s", large / small, 12)


def _seconds(job: Job, cases: int, rules: int) -> float:
    with TemporaryDirectory() as folder:
        paths = _saved_files(Path(folder), cases, rules)
        return run_hes(job.command, *(word.format(**paths) for word in job.arguments.split())).cpu_seconds


def _saved_files(folder: Path, cases: int, rules: int) -> dict[str, Path]:
    """In the edited base, a tenth of the rules have changed."""
    base = workload.rules_text(rules, "additive") + "TEST any: GIVEN x0 = 0.5 EXPECT y UNSETTLED\n"
    texts = {
        "base.rules": base,
        "edited.rules": base.replace("THEN y IS a", "THEN y IS a WITH 0.5", rules // 10),
        "chain.rules": workload.chain_text(rules),
        "fll.fll": workload.fll_text(rules),
        "decisions.txt": "rest: accept",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    paths = {Path(name).stem: folder / name for name in texts}
    return paths | {"cases": workload.saved_cases(folder, cases), "out": folder / "out"}
