"""Jobs on rules as their author writes them: check, test, fmt, init, convert and diff."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from hes import files
from hes.api.job import Job, Options, Result, Rules, as_file, as_texts, is_path, open_rules
from hes.language.conditions import And, Compare, Condition, Fact, HasTerm, OneOf
from hes.language.faults import RulesError
from hes.language.lexer import quoted, tidy_name
from hes.language.parser import parse_file, parse_rules, read_text
from hes.language.printer import print_rules, print_statement
from hes.language.tree import Conclusion, Default, Rule, RuleBase
from hes.render.rule_summaries import describe_changed_cases, describe_changes, describe_check, describe_tests
from hes.render.text import Blocks, Paragraph, printable

if TYPE_CHECKING:
    from hes.checks.check import CheckResult
    from hes.checks.tests import SelfTestResult
    from hes.evaluation.changes import Change
    from hes.evaluation.effects import OutputComparison

_DRAFT_OPENING = (
    "# Drafted from a table. The terms only split its numbers in three: move them to where your field draws the line.",
    "# Add the possible range to each number, as in `number 0 .. 120`, and hes will catch typing slips in the cases.",
    "",
)


def check(base: Rules, cases: Any = None, **options: Unpack[Options]) -> Result[CheckResult]:
    """Find errors and weak spots and, given cases, where the two do not fit. Errors are findings, and do not raise."""
    from hes.checks.check import CheckResult, check_cases, check_rules, fault_finding

    job = Job(**options)
    try:
        rules, file = open_rules(base)
    except RulesError as error:
        file = "rules" if isinstance(base, bytes) else str(base)
        found = CheckResult(file, list(map(fault_finding, error.faults)))
        return Result(found, [str(error)])  # It shows each fault in its line.
    found = check_rules(rules, file, None if is_path(base) else getattr(base, "is_stale", False))
    if cases is not None:
        reading = {name: getattr(job, name) for name in ("sheet", "encoding", "skip_bad", "allow_missing")}
        check_cases(found, rules, job.open_table(cases), **reading)
    return Result(found, found.case_faults, partial(describe_check, base=rules))


def run_tests(base: Rules) -> Result[SelfTestResult]:
    """Run a base's own `TEST`s, and find the rules that none covers."""
    from hes.checks.tests import run_self_tests

    rules, file = open_rules(base)
    return Result(run_self_tests(rules), [], partial(describe_tests, file=file))


@dataclass
class RulesText:
    """The content of a file that holds rules, in any of the formats."""

    text: str
    rules: RuleBase
    changed: bool = True  # From the text that was given.

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, "changed": self.changed}

    def describe(self) -> Blocks:
        return [Paragraph(self.text.replace("\r\n", "\n"), wrap=False)]


def format_rules(source: files.Readable | bytes, *, verify: bool = True) -> Result[RulesText]:
    """The standard layout. It can take a file past the size limit: `verify` refuses that."""
    file = as_file(source, "rules")
    text = read_text(file)
    formatted = print_rules(rules := parse_file(text, file, is_part=True))
    if verify and formatted != text:
        parse_rules(formatted, f"{files.name_of(file)}, once laid out", like=rules, is_part=True)
    return Result(RulesText(formatted, rules, formatted != text), [], RulesText.describe)


def init(cases: Any, target: str, *, ignore: Collection[str] = (), **options: Unpack[Options]) -> Result[RulesText]:
    """Draft the declarations of a rule base from a table of cases."""
    from hes.cases.drafting import draft_base
    from hes.cases.extra_rows import skip_extra_rows
    from hes.cases.reader import read_batches
    from hes.evaluation.leaks import IGNORE_IT, describe_leaks

    job = Job(**options)
    table = skip_extra_rows(job.open_table(cases))
    draft = draft_base(table, str(target), ignore=as_texts("ignore", ignore), skip_bad=job.skip_bad)
    first = next(read_batches(table, draft.base, skip_bad=True))  # Enough to show a leak.
    leaks = describe_leaks(draft.base, first.cases, IGNORE_IT)
    notes = [*(f"Left out {quoted(heading)}: {why}." for heading, why in draft.left_out.items()), *draft.notes, *leaks]
    closing = [*notes, "", *_example_rule(draft.base)] if notes else _example_rule(draft.base)
    comments = [f"# {printable(' '.join(line.splitlines()))}" if line else "" for line in closing]
    text = "\n".join([*_DRAFT_OPENING, print_rules(draft.base), *comments, ""])
    return Result(RulesText(text, draft.base), notes, RulesText.describe)


def _example_rule(base: RuleBase) -> list[str]:
    """A rule and a default that load as soon as their `#` is removed."""
    tests: list[Condition] = []
    for each in sorted(base.inputs.values(), key=lambda each: each.is_date)[:2]:
        if each.kind == "number":
            tests.append(
                HasTerm(each.name, each.terms[-1].name) if each.terms else Compare(each.name, ">", each.as_value(0))
            )
        else:
            tests.append(Fact(each.name) if each.kind == "fact" else OneOf(each.name, each.values[-1:]))
    (output,) = base.outputs.values()
    vote = Conclusion(output.name, output.values[-1], 0.8)
    rule = Rule(tidy_name("example", base.variables), And(tuple(tests)) if tests[1:] else tests[0], (vote,))
    default = Default(Conclusion(output.name, output.values[0], 0.3))
    return [
        "This example shows only the form of a rule. Remove the # before it, and make it say what you know.",
        *"\n".join(print_statement(each).rstrip("\n") for each in (rule, default)).split("\n"),
    ]


def convert(source: files.Readable, target: files.PathLike) -> Result[RulesText]:
    """The content for a file named `target`. Each name ends in .rules, .fcl, .fll or .fis. Nothing is written."""
    from hes.exchange.formats import convert_rules

    for each in (target, source.name if isinstance(source, files.Upload) else source):
        files.check_path(each)
    rules, text, notes = convert_rules(source, target)
    return Result(RulesText(text, rules), notes, RulesText.describe)


@dataclass
class RulesDiff:
    changes: list[Change]
    cases: int | None  # How many suit both bases, if any were given.
    outputs: dict[str, OutputComparison]

    def to_dict(self) -> dict[str, Any]:
        content: dict[str, Any] = {"changes": [change.to_dict() for change in self.changes]}
        if self.cases is not None:
            content |= {"cases": self.cases, "outputs": {name: each.to_dict() for name, each in self.outputs.items()}}
        return content

    def describe(self) -> Blocks:
        yield from describe_changes(self.changes)
        for comparison in self.outputs.values():
            yield from describe_changed_cases(comparison, self.cases or 0)


def diff(
    old: Rules, new: Rules, cases: Any = None, *, weight: str | None = None, **options: Unpack[Options]
) -> Result[RulesDiff]:
    """How two rule bases differ in meaning, and which of the cases change their answer."""
    from hes.evaluation.changes import list_changes
    from hes.evaluation.effects import compare_versions

    job, before, after = Job(**options), open_rules(old)[0], open_rules(new)[0]
    if cases is None:
        return Result(RulesDiff(list_changes(before, after), None, {}), [], RulesDiff.describe)
    rows = job.open_shared_rows(cases, before, after, weight=weight)
    changes = list_changes(before, after, rows.new, rows.old)
    outputs = {each.output: each for each in compare_versions(before, after, rows)}
    return Result(RulesDiff(changes, len(rows.numbers), outputs), job.notes, RulesDiff.describe)
