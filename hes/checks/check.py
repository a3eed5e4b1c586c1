"""All that `hes check` has to say about a rules file, and about a table of cases for it."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from hes.checks.conflicts import decisive_conflicts, outvoted_locks
from hes.checks.coverage import gaps, impossible_conditions, silences
from hes.checks.examples import confirmed
from hes.checks.findings import Diagnostic, in_order, network_findings, unused_declarations
from hes.checks.redundancy import needless_votes
from hes.checks.regions import Regions
from hes.checks.votes import VoteIndex, hopeless_classes
from hes.errors import CaseError
from hes.language.faults import Fault
from hes.language.tree import RuleBase

if TYPE_CHECKING:
    from hes.checks.in_cases import Column


# What is valid in a rule base, but probably not what its author meant.
# A finding is made only where it is proved, so a search that runs out of time finds nothing. NumPy and the engine load
# only for an example that has to be run.


def weak_spots(base: RuleBase) -> list[Diagnostic]:
    """Those that show without cases, in the order of the file."""
    regions = Regions(base)
    votes = VoteIndex(regions)
    suspicions = [
        *gaps(regions),
        *silences(votes),
        *decisive_conflicts(votes),
        *outvoted_locks(votes),
    ]
    return in_order(
        [
            *_qualified(base, _impossibilities(votes)),
            *needless_votes(votes),
            *unused_declarations(base),
            *confirmed(regions, suspicions),
        ]
    )


def _impossibilities(votes: VoteIndex) -> list[Diagnostic]:
    return [*impossible_conditions(votes.regions), *hopeless_classes(votes)]


def _qualified(base: RuleBase, findings: list[Diagnostic]) -> list[Diagnostic]:
    """`fever AND NOT fever` is surely a slip, but it does hold for "maybe". A finding claims only what is true."""
    if not findings or not any(each.kind == "fact" for each in base.inputs.values()):
        return findings
    always = {each.message for each in _impossibilities(VoteIndex(Regions(base, with_degrees=True)))}
    proviso = "This takes each fact as a plain yes or no: a degree such as maybe could change it."
    return [each if each.message in always else replace(each, message=f"{each.message} {proviso}") for each in findings]


@dataclass
class CheckResult:
    file: str
    findings: list[Diagnostic]
    cases: int | None = None  # How many rows are good.
    columns: list["Column"] = field(default_factory=list)
    undeclared: list[str] = field(default_factory=list)  # The headings of the table's other columns.
    case_faults: list[str] = field(default_factory=list)  # Each names its file, row and column.
    faulty_table: bool = False  # Other commands would refuse it.

    @property
    def ok(self) -> bool:
        """Whether it found no error. Warnings and notes do not count."""
        return not self.faulty_table and all(finding.severity != "error" for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        report = {"ok": self.ok, "findings": [finding.to_dict(self.file) for finding in self.findings]}
        if self.cases is None and not self.case_faults:
            return report
        columns = {column.name: column.to_dict() for column in self.columns}
        return report | {
            "cases": self.cases,
            "columns": columns,
            "undeclared_columns": self.undeclared,
            "case_faults": self.case_faults,
        }


def fault_finding(fault: Fault) -> Diagnostic:
    """A fault's message holds its own remedy."""
    return Diagnostic("fault", "error", "", fault.place, fault.message, "")


def check_rules(base: RuleBase, file: str, is_stale: bool | None = None) -> CheckResult:
    return CheckResult(file, in_order([*network_findings(base, file, is_stale), *weak_spots(base)]))


def check_cases(
    checkup: CheckResult,
    base: RuleBase,
    source: Any,
    *,
    sheet: str | None,
    encoding: str | None,
    skip_bad: bool,
    allow_missing: bool,
) -> None:
    """Add what the table shows. Its faults are listed, and its good rows are looked at all the same."""
    from hes.cases.reader import read_cases
    from hes.cases.tables import open_table
    from hes.checks.in_cases import column_findings, describe_columns, rule_findings

    opened = open_table(source, sheet=sheet, encoding=encoding)
    try:
        table = read_cases(opened, base, skip_bad=True, allow_missing=allow_missing)
    except CaseError as error:
        checkup.case_faults, checkup.faulty_table = str(error).split("\n"), True
        return
    if any(name in table.positions for name in base.outputs):  # Now a bad true outcome is a fault too.
        table = read_cases(opened, base, skip_bad=True, allow_missing=allow_missing, labels=True)
    if table.faults:
        checkup.case_faults, checkup.faulty_table = table.faults.describe(table.name).split("\n"), not skip_bad
    declared = set(table.positions.values())
    checkup.undeclared = [heading for at, heading in enumerate(table.headings) if at not in declared and heading]
    checkup.cases, checkup.columns = len(table.cases), describe_columns(base, table)
    dead = {finding.subject for finding in checkup.findings if finding.kind == "never holds"}
    of_rules = (
        each for each in rule_findings(base, table.cases) if each.kind != "never fires" or each.subject not in dead
    )
    checkup.findings = in_order([*checkup.findings, *column_findings(base, checkup.columns), *of_rules])
