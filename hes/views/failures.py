"""The outcome of a base's `TEST`s, as a terminal shows it."""

from rich.console import Console
from rich.text import Text

from hes.checks.tests import Cast, Failure, SelfTestResult
from hes.counting import counted, listed
from hes.language.lexer import print_label, print_name, quoted

_MOST_LINES, _MOST_UNCOVERED = 8, 50


def show_tests(console: Console, examination: SelfTestResult, file: str) -> None:
    for failure in examination.failures:
        _show_failure(console, failure, file)
    count, failed = len(examination.tests), len(examination.failed)
    if not count:
        example = 'TEST "name": GIVEN input = value EXPECT output IS class'
        console.print(f"{file} has no tests. One reads: {example}", soft_wrap=True)
    elif failed:
        console.print(f"{counted(count, 'test')}: {count - failed:,} passed, {failed:,} failed.", style="bold red")
    else:
        console.print(f"{counted(count, 'test')} passed.", style="bold green")


def show_coverage(console: Console, examination: SelfTestResult) -> None:
    rules = examination.uncovered
    if not rules:
        console.print("Every rule holds in at least one test.")
        return
    console.print(f"No test covers {counted(len(rules), 'rule')}:")
    for rule in rules[:_MOST_UNCOVERED]:
        console.print(f"  {print_name(rule.name)} (line {rule.place.line if rule.place else 1})", soft_wrap=True)
    if len(rules) > _MOST_UNCOVERED:
        console.print(f"  and {len(rules) - _MOST_UNCOVERED:,} more")


def _show_failure(console: Console, failure: Failure, file: str) -> None:
    place = failure.expectation.place or failure.test.place
    where = f"{file}:{place.line}:{place.column}: " if place else f"{file}: "
    console.print(
        Text.assemble(where, (f"test {quoted(failure.test.name)} failed", "bold red"), f": {failure.reason}"),
        soft_wrap=True,
    )
    best = sorted(failure.scores.items(), key=lambda pair: -pair[1])
    shown = [pair for rank, pair in enumerate(best) if rank < 4 or pair[0] == failure.expectation.value]
    if shown:
        _section(console, "Scores", [", ".join(f"{print_label(value)} {score:.3g}" for value, score in shown)])
    _section(console, "Votes", [_vote(vote) for vote in failure.votes] or ["none"])
    _section(console, "Missed", [f"{print_name(rule.name)}: {why}" for rule, why in failure.missed])
    if failure.unknown:
        _section(console, "Not given", [listed(map(print_name, failure.unknown))])
    console.print()


def _section(console: Console, heading: str, lines: list[str]) -> None:
    more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    for position, line in enumerate(lines[:_MOST_LINES] + more):
        console.print(Text.assemble((f"  {'' if position else heading:<10}", "dim"), line), soft_wrap=True)


def _vote(vote: Cast) -> str:
    rule, conclusion, degree = vote
    value = print_label(conclusion.value or "")
    if rule and rule.standing == "decisive":
        return f"{print_name(rule.name)} is decisive, and rules out {'' if conclusion.against else 'all but '}{value}"
    side = "against" if conclusion.against else "for"
    return f"{degree * conclusion.weight:.3g} {side} {value}, from {print_name(rule.name) if rule else 'the DEFAULT'}"
