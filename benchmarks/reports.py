"""The CPU time of `hes report`, `evaluate` and `graph` as whole processes, at usual sizes and ten times them."""

import random
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import HEART_CASES, HEART_RULES, SHARED, show
from benchmarks.processes import run_hes
from hes import KnowledgeBase, load
from hes.cases.reader import read_cases
from hes.network.train import train


def cpu_seconds(*arguments: object) -> float:
    return run_hes(*arguments).cpu_seconds


def heart_cases(folder: Path, count: int) -> Path:
    """Each cell is drawn from its column, so that no two cases are alike."""
    header, *rows = HEART_CASES.read_text().splitlines()
    draw = random.Random(count).choices
    columns = [draw(column, k=count) for column in zip(*(row.split(",") for row in rows), strict=True)]
    path = folder / f"{count}.csv"
    path.write_text("\n".join([header, *map(",".join, zip(*columns, strict=True))]))
    return path


def many_rules(folder: Path, count: int) -> Path:
    pick = random.Random(count).randrange
    rules = [
        f"RULE extra_{at}: IF age > {pick(30, 75)} AND cholesterol < {pick(150, 350)} "
        f"THEN heart_disease IS {('absent', 'present')[at % 2]} WITH 0.05"
        for at in range(count)
    ]
    path = folder / f"{count}.rules"
    path.write_text("\n".join([HEART_RULES.read_text(), *rules]))
    return path


def timings(folder: Path) -> Iterator[tuple[str, float]]:
    base, trained = load(HEART_RULES), folder / "heart.rules"
    KnowledgeBase.of(train(base, read_cases(HEART_CASES, base.rules).cases)).save(trained)
    for count, form in [(1_000, "html"), (1_000, "md"), (10_000, "html")]:
        options = "-o", folder / f"{form}-{count}", "--format", form
        yield (
            f"report, {count:,} heart cases, {form}",
            cpu_seconds("report", trained, heart_cases(folder, count), *options),
        )
    for count in (303, 100_000, 1_000_000):
        yield f"evaluate, {count:,} heart cases", cpu_seconds("evaluate", trained, heart_cases(folder, count))
    cases = heart_cases(folder, 10_000)
    for count in (500, 5_000):
        yield f"evaluate, 10,000 cases and {count:,} rules", cpu_seconds("evaluate", many_rules(folder, count), cases)
    yield (
        "graph, the splice base, SVG",
        cpu_seconds("graph", SHARED / "rules" / "splice.rules", "-o", folder / "splice.svg"),
    )
    yield "graph, 500 rules, SVG", cpu_seconds("graph", many_rules(folder, 500), "-o", folder / "many.svg")


def main() -> None:
    with TemporaryDirectory() as folder:
        show("Reports, evaluations and graphs", ["job", ">CPU seconds"], list(timings(Path(folder))))
