"""Jobs that answer cases: run, evaluate, explain, consult and graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, count
from operator import or_
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from hes.api.job import Job, Options, Result, Rules, choose_case, find_case
from hes.api.knowledge_base import KnowledgeBase, check_reasons, open_base
from hes.api.writing import TableOutput, files_of, open_table_writer
from hes.cases.cells import NO_FAULTS
from hes.cases.numerals import USUAL_MARKS, Marks
from hes.cases.reader import read_batches
from hes.cases.spelling import normalise
from hes.counting import counted, shorten
from hes.errors import ArgumentError
from hes.render.fit_summaries import describe_evaluation
from hes.render.text import Blocks, Paragraph

if TYPE_CHECKING:
    import polars as pl

    from hes.cases.writer import RowBlock
    from hes.consultation.session import Consultation, SavedCase
    from hes.evaluation.evaluate import Evaluation
    from hes.explanation.structure import Explanation
    from hes.explanation.typed import GivenValues


@dataclass
class RunSummary:
    verdicts: dict[str, Counter[str]]  # By output.
    renamed: dict[str, str] = field(default_factory=dict)  # The table's own columns that were named like added ones.
    withheld: dict[str, Counter[str]] = field(default_factory=dict)  # By output, the reasons.
    urgent: dict[str, int] = field(default_factory=dict)  # By output, the cases in which an URGENT class is proved.
    waiting: int = 0  # The cases that need a person: in some output, they are urgent or not concluded.

    def describe(self) -> Blocks:
        if self.renamed:
            yield f"The table had answers already. They are kept, as {next(iter(self.renamed.values()))} etc."
        for name, counts in self.verdicts.items():
            shares = ", ".join(f"{cases:,} {word}" for word, cases in sorted(counts.items()))
            yield f"{name}: {counted(counts.total(), 'case')}{f', {shares}' if shares else ''}."
            reasons = self.withheld.get(name, Counter()).most_common()
            for line in shorten(
                (f"{cases:,} withheld, {reason}" for reason, cases in reasons), 5, "and {:,} more reasons"
            ):
                yield f"  {line}."


def run(
    base: Rules, cases: Any, output: TableOutput, *, force: bool = False, reasons: int = 0, **options: Unpack[Options]
) -> Result[RunSummary]:
    """Write the table with its answers, a batch at a time. `KnowledgeBase.run` gives the answers as arrays."""
    from hes.cases.writer import ANSWERS

    check_reasons(reasons)
    job = Job(**options)
    opened = job.open_base(base)
    summary = RunSummary({name: Counter() for name in opened.rules.outputs})
    write = open_table_writer(output, ANSWERS, cases, *files_of(base, opened.rules), force=force)
    write(_answer_batches(job, opened, cases, summary, reasons))
    return Result(summary, job.notes, RunSummary.describe)


def _answer_batches(job: Job, base: KnowledgeBase, cases: Any, summary: RunSummary, reasons: int) -> Iterator[RowBlock]:
    from hes.cases.writer import RowBlock

    numbers = [name for name, each in base.rules.variables.items() if each.kind == "number" and not each.is_date]
    table, faults, notes = job.open_table(cases), NO_FAULTS, []
    for batch in read_batches(table, base.rules, skip_bad=job.skip_bad, allow_missing=job.allow_missing):
        faults += batch.faults
        notes += batch.notes
        (cells,) = batch.batches
        added = {heading: _as_series(column) for heading, column in base.columns_for(batch, reasons).items()}
        for name, counts in summary.verdicts.items():
            counts.update(dict(added[f"{name}_verdict"].value_counts().rows()))
            if (held := added.get(f"{name}_withheld")) is not None:
                summary.withheld.setdefault(name, Counter()).update(dict(held.drop_nulls().value_counts().rows()))
        _count_waiting(summary, base, added)
        summary.renamed = _make_room(cells.headings, added)
        yield RowBlock(
            [*(summary.renamed.get(heading, heading) for heading in cells.headings), *added],
            [*cells.columns, *added.values()],
            frozenset(batch.positions[name] for name in numbers if name in batch.positions),
            Marks("unclear", "unclear") if cells.separator == ";" else USUAL_MARKS,
        )
    job.note_skipped(table.name, faults, notes)


def _count_waiting(summary: RunSummary, base: KnowledgeBase, added: Mapping[str, pl.Series]) -> None:
    waiting = []
    for name, output in base.rules.outputs.items():
        verdicts = added[f"{name}_verdict"]
        waiting.append(verdicts != "concluded")
        if output.urgent:
            is_proved = verdicts.is_in(["concluded", "disputed"])
            if (held := added.get(f"{name}_withheld")) is not None:
                is_proved |= held.is_not_null()
            waiting.append(is_proved & added[f"{name}_rules"].is_in(output.urgent).fill_null(False))
            summary.urgent[name] = summary.urgent.get(name, 0) + int(waiting[-1].sum())
    summary.waiting += int(reduce(or_, waiting).sum())


def _as_series(column: Any) -> pl.Series:
    import polars as pl

    if isinstance(column, np.ndarray):
        return pl.Series(np.ascontiguousarray(column), nan_to_null=True)
    return pl.Series([*column.labels, None], dtype=pl.Enum(column.labels)).gather(column.codes)


def _make_room(headings: Sequence[str], added: Iterable[str]) -> dict[str, str]:
    """New headings for the table's columns that are named like added ones, as after an earlier run."""
    wanted = set(map(normalise, added))
    taken = wanted | set(map(normalise, headings))
    renamed = {}
    for heading in headings:
        if normalise(heading) in wanted:
            names = chain([f"{heading}_earlier"], (f"{heading}_earlier_{number}" for number in count(2)))
            name = next(each for each in names if normalise(each) not in taken)
            taken.add(normalise(name))
            renamed[heading] = name
    return renamed


def evaluate(
    base: Rules,
    cases: Any,
    *,
    by: str | None = None,
    weight: str | None = None,
    time: str | None = None,
    **options: Unpack[Options],
) -> Result[Evaluation]:
    """Compare the answers with the true outcomes of some cases: in all, `by` a column, and by periods of `time`."""
    from hes.evaluation.breakdown import divide_by, divide_into_periods
    from hes.evaluation.evaluate import evaluate

    job = Job(**options)
    opened = job.open_base(base)
    table = job.open_cases(cases, opened.rules, labels=True, weight=weight, time=time)
    groups = None if by is None or not len(table.cases) else divide_by(table, opened.rules, str(by))
    evaluation = evaluate(opened, table.cases, groups, None if time is None else divide_into_periods(table, str(time)))
    warnings = [f"Warning: {evaluation.warning}"] if evaluation.warning else []
    return Result(evaluation, [*job.notes, *warnings], describe_evaluation)


def explain(
    base: Rules,
    cases: Any = None,
    *,
    number: int | None = None,
    values: GivenValues = (),
    why_not: str | None = None,
    similar: Any = None,
    **options: Unpack[Options],
) -> Explanation:
    """Justify the answers to the case of this `number`, counted from 1, or to `values`. With both, they change it."""
    from hes.explanation.similar import PastCases

    job = Job(**options)
    opened = job.open_base(base)
    table = None if cases is None else job.open_cases(cases, opened.rules)
    past = job.open_similar(similar, opened.rules, cases, table)
    if table is None or values:
        chosen, index = choose_case(opened.rules, table, number, values), 0
    else:  # Only its whole table tells whether a row was in training.
        chosen, index = table.cases, find_case(table, number)
    explanation = opened.explainer.explain(
        chosen,
        index,
        why_not=None if why_not is None else str(why_not),
        similar=None if past is None else PastCases(opened.rules, past),
        skip=(number or 1) if past is table else None,
    )
    return replace(explanation, notes=tuple(job.notes))


def consult(
    base: Rules, saved: SavedCase | None = None, *, thorough: bool = False, quick: bool = False
) -> Consultation:
    """Start to answer one case by questions."""
    return open_base(base).consult(saved, thorough=thorough, quick=quick)


@dataclass
class GraphText:
    text: str
    format: str

    @property
    def picture(self) -> str | None:
        """What a notebook shows in place of the text."""
        return self.text[self.text.index("<svg") :] if self.format == "svg" else None

    def describe(self) -> Blocks:
        return [Paragraph(self.text, wrap=False)]


def graph(
    base: Rules,
    cases: Any = None,
    *,
    format: str = "dot",
    conclusion: str | None = None,
    number: int | None = None,
    values: GivenValues = (),
    **options: Unpack[Options],
) -> Result[GraphText]:
    """The AND/OR graph, or what one `conclusion` rests on. A case, chosen as for `explain`, adds its degrees."""
    from hes.render.diagram import build_diagram
    from hes.render.graph import WRITERS

    if f".{format}" not in WRITERS:
        raise ArgumentError(f"format must be one of {', '.join(each[1:] for each in WRITERS)}, not {format!r}.")
    job = Job(**options)
    opened = job.open_base(base)
    table = None if cases is None else job.open_cases(cases, opened.rules)
    has_case = table is not None or number is not None or values
    case = choose_case(opened.rules, table, number, values) if has_case else None
    diagram = build_diagram(opened, None if conclusion is None else str(conclusion), case)
    return Result(GraphText(WRITERS[f".{format}"](diagram), format), job.notes, GraphText.describe)
