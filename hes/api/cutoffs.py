"""The job of `hes cutoff`: showing what each cut-off finds and flags, and setting one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from hes.api.job import Job, Options, Result, Rules
from hes.api.knowledge_base import KnowledgeBase
from hes.arrays import Floats
from hes.cases.spelling import normalise, quote
from hes.checks.check import find_weak_spots
from hes.checks.tests import Failure, passing_expectations, run_self_tests
from hes.counting import counted, listed
from hes.engine.answers import Verdict
from hes.engine.cases import Cases
from hes.errors import ArgumentError, CaseError, SettingError
from hes.evaluation.cutoffs import Aim, ClassCutoffs, CutoffTable, match_share_flagged, order_classes, rank_cases
from hes.explanation.explanation import find_class
from hes.fitting.cutoff import RankedCases, set_cutoff
from hes.language.lexer import print_label, print_number, quoted
from hes.language.meaning import dependents_of
from hes.language.tree import Output, RuleBase
from hes.network.promise import warn_of_promises
from hes.render.cutoff_summary import describe_columns, describe_cutoffs, describe_new_cutoff
from hes.render.text import Blocks, Paragraph, percent

Share = str | Mapping[str, float | str]  # "bad=0.8", "bad=80%" or {"bad": 0.8}.


@dataclass
class Cutoffs:
    tables: list[CutoffTable]
    in_training: int  # How many of the cases the base was fitted to.
    class_counts: dict[str, int]  # By output.
    base: KnowledgeBase | None = None  # With the new cut-off, if one was asked for and it breaks no test.
    broken: list[Failure] = field(default_factory=list)
    consequences: list[str] = field(default_factory=list)  # What else changes with the cut-off.

    @property
    def ok(self) -> bool:
        return not self.broken

    @property
    def broken_tests(self) -> list[str]:
        return list(dict.fromkeys(each.test.name for each in self.broken))

    def to_dict(self) -> dict[str, Any]:
        tables = [{"class" if key == "value" else key: x for key, x in asdict(each).items()} for each in self.tables]
        return {
            "ok": self.ok,
            "in_training": self.in_training,
            "tables": tables,
            "consequences": self.consequences,
            "broken_tests": self.broken_tests,
        }

    def describe(self) -> Blocks:
        for table, following in zip(self.tables, [*self.tables[1:], None], strict=True):
            yield from describe_cutoffs(table)
            if following is None or following.output != table.output:
                yield from describe_columns(table, self.class_counts[table.output])
        if self.base or self.broken:
            yield ""
            yield Paragraph(describe_new_cutoff(self.tables[0]), style="bold")
            yield from self.consequences
        if self.broken:
            broken = counted(len(self.broken_tests), "test")
            yield Paragraph(f"It is not set, as it would break {broken}:", style="bold red")
            yield from (Paragraph(f"{quoted(each.test.name)}: {each.reason}", indent=2) for each in self.broken)


class _Request(NamedTuple):
    aim: Aim
    name: str  # Of the class, maybe with its output.
    share: float


def cutoff(
    base: Rules,
    cases: Any,
    *,
    find: Share | None = None,
    flag: Share | None = None,
    conclusion: str | None = None,
    weight: str | None = None,
    **options: Unpack[Options],
) -> Result[Cutoffs]:
    """What each cut-off finds and flags, for all classes or for one output or class, the `conclusion`.

    To set one, give the share of a class to `find` at least, or the share of all cases to `flag` at most.
    """
    request = _read_request(find, flag, conclusion)
    job = Job(**options)
    opened = job.open_base(base)
    wanted = _choose_classes(opened.rules, request.name if request else conclusion, may_be_output=not request)
    read = _open_cases(job, cases, opened.rules, weight)
    seen = int(opened.seen.includes(opened.rules, read).sum())
    found = Cutoffs([], seen, {name: len(opened.rules.outputs[name].values) for name in wanted})
    for name, choice in wanted.items():
        own = read.take(labelled) if (labelled := read.labelled(name)).any() else read
        answers = opened.program.run(own)[name]
        ranked = rank_cases(answers, own)
        totals = (ranked if labelled.any() else replace(ranked, labels=answers.answer.clip(0))).totals()
        order = order_classes(opened.rules, name, totals)
        for each in sorted(order[1:]) if choice is None else [choice]:
            cutoffs = ClassCutoffs(answers, ranked, each, next(other for other in order if other != each))
            bias = cutoffs.choose(request.aim, request.share) if request else None
            found.tables.append(cutoffs.tabulate(bias))
            if bias is not None:
                _set(found, opened, name, bias * (np.arange(len(totals)) == each), own, ranked)
    if seen:
        job.note(
            f"Warning: the base was fitted to {'all' if seen == len(read) else f'{seen:,}'} of these cases, "
            "so on new ones a cut-off is likely to find less, or to flag more wrongly."
        )
    return Result(found, job.notes, Cutoffs.describe)


def _read_request(find: Share | None, flag: Share | None, conclusion: str | None) -> _Request | None:
    if sum(each is not None for each in (find, flag, conclusion)) > 1:
        raise ArgumentError("Give only one of --find, --flag and --for.")
    aim: Aim = "flag" if find is None else "find"
    if (given := flag if find is None else find) is None:
        return None
    pairs = list(given.items()) if isinstance(given, Mapping) else [str(given).rpartition("=")[::2]]
    with suppress(ValueError):
        ((name, text),) = pairs
        text = str(text).strip().replace(",", ".")
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if name != "" and 0 < share <= 1:
            return _Request(aim, str(name), share)
    raise ArgumentError(f"--{aim} takes a class and a share above 0, such as bad=0.8 or bad=80%, not {given!r}.")


def _choose_classes(rules: RuleBase, text: str | None, *, may_be_output: bool) -> dict[str, int | None]:
    """By output: the position of one class, or None for all."""
    names = [name for name, output in rules.outputs.items() if output.values]
    if not names:
        raise SettingError("These rules estimate only numbers, and a cut-off is for an output with classes.")
    if text is None:
        return dict.fromkeys(names)
    if may_be_output and (named := [name for name in names if normalise(name) == normalise(str(text))]):
        return dict.fromkeys(named)
    found: dict[str, int | None] = {name: at for name, at in find_class(rules, str(text)).items() if name in names}
    if not found:
        raise SettingError(f"{quote(text)} is a term of a numeric output, and a cut-off is for a class.")
    if len(found) > 1:
        choices = listed((f"{name}={text}" for name in found), "or")
        raise SettingError(f"Several outputs have the class {quote(text)}. Write {choices} in its place.")
    return found


def _open_cases(job: Job, cases: Any, rules: RuleBase, weight: str | None) -> Cases:
    """With their true outcomes, if the table has any."""
    source = job.open_table(cases)
    has_outcomes = any(name in rules.outputs for name in job.read(source, rules).positions)
    table = job.open_cases(source, rules, labels=has_outcomes, weight=weight)
    if not len(table.cases):
        raise CaseError(f"{table.name}: there is no case here to try a cut-off on.")
    return table.cases


def _set(found: Cutoffs, old: KnowledgeBase, name: str, bias: Floats, cases: Cases, ranked: RankedCases) -> None:
    if not bias.any():
        found.base = old
        return
    new = KnowledgeBase(set_cutoff(old.rules, name, bias, ranked), None, old.seen, old.file, max_errors=old.max_errors)
    rules, output = new.rules, old.rules.outputs[name]
    if old.network:
        if output.calibration is None or output.is_stale:
            log_odds = match_share_flagged(old.answer(cases)[name], ranked, bias)
        else:
            log_odds = output.calibration * bias
        new = replace(new, network=old.network.with_cutoff_shift(name, log_odds, dependents_of(rules, [name])))
    lost = passing_expectations(old.program) - passing_expectations(new.program)
    if lost:
        broken = {(rules.tests[position].name, expectation) for position, expectation in lost}
        found.broken = [each for each in run_self_tests(rules).failures if (each.test.name, each.expectation) in broken]
    else:
        found.base = new
        found.consequences = list(_list_consequences(old, new, output, cases))


def _list_consequences(old: KnowledgeBase, new: KnowledgeBase, output: Output, cases: Cases) -> Iterator[str]:
    now = new.rules.outputs[output.name]
    if now.calibration is not None and not now.is_stale:
        yield "Every case keeps its probability."
    if (now.margin or 0) != (output.margin or 0):
        before, after = (print_number(each.margin or 0) for each in (output, now))
        yield f"The MARGIN, which holds back the closest calls, goes from {before} to {after}."
    if output.costs:
        costs = listed(f"COST {print_label(value)} {print_number(cost)}" for value, cost in output.costs)
        yield f"The cut-off takes the place of {costs}, which refinement would go back to. A comment keeps the figures."
    unconcluded = (each.answer(cases)[output.name].verdict != Verdict.CONCLUDED for each in (old, new))
    before, after = (percent(float(np.average(each, weights=cases.weights))) for each in unconcluded)
    if before != after:
        yield f"The share of cases that get no conclusion goes from {before} to {after}."
    yield from warn_of_promises(new)
    if old.network and (network := old.network.outputs.get(output.name)) and network.record:
        yield "Explanations will not say how often such conclusions were right, until hes train has counted again."
    outputs = new.rules.outputs.items()
    if stale := [name for name, each in outputs if each.is_stale and not old.rules.outputs[name].is_stale]:
        yield f"The rules for {listed(stale)} test {output.name}, so run hes train to get their probabilities back."
    known = {(each.kind, each.subject) for each in find_weak_spots(old.rules) if each.severity == "warning"}
    for each in find_weak_spots(new.rules):
        if each.severity == "warning" and (each.kind, each.subject) not in known:
            yield f"hes check will warn: {each.message}"
