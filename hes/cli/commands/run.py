"""`hes run`."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from hes.cli.loading import open_base
from hes.cli.options import case_options, force_table_option, guard_output, report_skipped
from hes.cli.printing import tell
from hes.counting import counted
from hes.views.text import printable

if TYPE_CHECKING:
    import polars as pl

    from hes.cases.reader import CaseTable
    from hes.cases.writer import RowBlock
    from hes.knowledge_base import KnowledgeBase


@click.command("run")
@click.argument("base_path", metavar="BASE")
@click.argument("cases_path", metavar="CASES")
@click.option("-o", "--output", metavar="ANSWERS", help="A .csv, .tsv, .xlsx or .parquet file. [default: print CSV]")
@force_table_option
@case_options
def command(base_path: str, cases_path: str, output: str | None, force: bool, **options: Any) -> None:
    """Answer every case in a table. CASES may be - for standard input."""
    from hes.cases.reader import read_batches
    from hes.cases.writer import ANSWERS, spool_csv, table_writer

    base = open_base(base_path)
    run = _Run(base)
    blocks = run.answer(read_batches(cases_path, base.rules, **options))
    if output in (None, "-"):
        spool_csv(blocks, _print)
    else:
        network = base.rules.network_file and Path(base_path).parent / base.rules.network_file
        guard_output(output, base_path, cases_path, network)
        table_writer(output, ANSWERS, force=force)(blocks)
    run.report()


class _Run:
    """Adds the answers to each batch, and keeps count for the summary."""

    def __init__(self, base: "KnowledgeBase") -> None:
        from hes.cases.cells import NO_FAULTS

        self.base, self.name, self.faults = base, "", NO_FAULTS
        self.verdicts: dict[str, Counter[str]] = {name: Counter() for name in base.rules.outputs}
        self.renamed: dict[str, str] = {}
        self.notes: list[str] = []

    def answer(self, batches: Iterable["CaseTable"]) -> Iterator["RowBlock"]:
        from hes.cases.numerals import USUAL_MARKS, Marks
        from hes.cases.writer import RowBlock

        numbers = [name for name, each in self.base.rules.variables.items() if each.kind == "number"]
        for batch in batches:
            self.name, self.faults = batch.name, self.faults + batch.faults
            self.notes += batch.notes
            (cells,), added = batch.batches, self._columns(batch)
            self.renamed = _make_room(cells.headings, added)
            yield RowBlock(
                [*(self.renamed.get(heading, heading) for heading in cells.headings), *added],
                [*cells.columns, *added.values()],
                frozenset(batch.positions[name] for name in numbers if name in batch.positions),
                Marks("unclear", "unclear") if cells.separator == ";" else USUAL_MARKS,
            )

    def _columns(self, batch: "CaseTable") -> dict[str, "pl.Series"]:
        columns = {heading: _series(column) for heading, column in self.base.columns_for(batch).items()}
        for name, counts in self.verdicts.items():
            counts.update(dict(columns[f"{name}_verdict"].value_counts().rows()))
        return columns

    def report(self) -> None:
        report_skipped(self.name, self.faults, self.notes)
        lines = []
        if self.renamed:
            lines.append(f"The table had answers already. They are kept, as {next(iter(self.renamed.values()))} etc.")
        for name, counts in self.verdicts.items():
            shares = ", ".join(f"{cases:,} {word}" for word, cases in sorted(counts.items()))
            lines.append(f"{name}: {counted(counts.total(), 'case')}{f', {shares}' if shares else ''}.")
        tell("\n".join(lines))


def _series(column: Any) -> "pl.Series":
    import numpy as np
    import polars as pl

    if isinstance(column, np.ndarray):
        return pl.Series(np.ascontiguousarray(column), nan_to_null=True)
    return pl.Series([*column.labels, None], dtype=pl.Enum(column.labels)).gather(column.codes)


def _make_room(headings: Sequence[str], added: Iterable[str]) -> dict[str, str]:
    """New headings for the table's columns that are named like added ones, as after an earlier run."""
    from hes.cases.spelling import loosely

    wanted = set(map(loosely, added))
    taken = wanted | set(map(loosely, headings))
    renamed = {}
    for heading in headings:
        if loosely(heading) in wanted:
            names = chain([f"{heading}_earlier"], (f"{heading}_earlier_{number}" for number in count(2)))
            name = next(each for each in names if loosely(each) not in taken)
            taken.add(loosely(name))
            renamed[heading] = name
    return renamed


def _print(table: BinaryIO) -> None:
    if sys.stdout.isatty():
        for line in table:
            click.echo(printable(line.decode()), nl=False)
    else:
        shutil.copyfileobj(table, sys.stdout.buffer)
        sys.stdout.buffer.flush()
