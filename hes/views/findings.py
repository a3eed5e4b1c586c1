"""What `hes check` found, as lines that an editor can jump to. Rich takes too long to load for these."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import click

from hes.checks.check import CheckResult
from hes.checks.findings import Diagnostic, Severity, in_order
from hes.counting import counted, listed
from hes.language.tree import RuleBase
from hes.views.text import printable

_COLOURS: dict[Severity, str] = {"error": "red", "warning": "yellow", "note": "cyan"}
_MOST_OF_A_KIND = 20
_MOST_UNUSED = 2  # More than these are told together.


def show_findings(checkup: CheckResult, base: RuleBase) -> None:
    findings = list(_gathered(checkup.findings))
    kinds = Counter[str]()
    for finding in in_order(findings):
        kinds[finding.kind] += 1
        if kinds[finding.kind] <= _MOST_OF_A_KIND:
            _show(finding, checkup.file, base)
    for kind, count in kinds.items():
        if count > _MOST_OF_A_KIND:
            click.echo(f'And {count - _MOST_OF_A_KIND:,} more of the kind "{kind}". --json lists them all.')
    counts = Counter(finding.severity for finding in findings)
    tally = [counted(counts[severity], severity) for severity in _COLOURS if counts[severity]]
    if checkup.faulty_table:
        tally.append("faults in the cases")
    found = listed(tally) if tally else "no weak spots found"
    click.secho(printable(f"{checkup.file}: {counted(len(base.rules), 'rule')}, {found}."), bold=True)


def _show(finding: Diagnostic, file: str, base: RuleBase) -> None:
    severity = click.style(f"{finding.severity}:", fg=_COLOURS[finding.severity], bold=True)
    click.echo(
        f"{printable(file)}:{finding.place.line}:{finding.place.column}: {severity} {printable(finding.message)}"
    )
    if finding.example is not None:
        click.echo(printable(f"    Example: {finding.example_text(base) or 'a case in which nothing is known'}"))
    if finding.remedy:
        click.echo(printable(f"    {finding.remedy}"))


def _gathered(findings: list[Diagnostic]) -> Iterator[Diagnostic]:
    spare: dict[str, list[Diagnostic]] = defaultdict(list)
    for finding in findings:
        if finding.is_spare:
            spare[finding.kind].append(finding)
        else:
            yield finding
    for kind, alike in spare.items():
        if len(alike) <= _MOST_UNUSED:
            yield from alike
            continue
        names = listed((each.subject for each in alike), most=60)
        message = f"{len(alike):,} {kind.removeprefix('unused ')}s are unused: {names}."
        yield replace(alike[0], message=message, remedy="Keep those that refinement should be free to use.")
