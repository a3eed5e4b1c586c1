"""All that `hes check` has to say about a rules file, and about a table of cases for it.

A weak spot is valid, but probably not what its author meant. A finding is made only where it is proved, so a search
that runs out of time finds nothing. NumPy and the engine load only for an example that has to be run.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from hes.checks.conflicts import find_conflicts, find_outvoted_locks
from hes.checks.coverage import find_gaps, find_impossible_conditions, find_uncovered_cases
from hes.checks.directions import find_wrong_directions
from hes.checks.findings import Diagnostic, Severity, confirm, place_of, sort_findings
from hes.checks.redundancy import find_redundancies
from hes.checks.regions import Regions
from hes.checks.votes import VoteIndex, find_hopeless_classes
from hes.errors import CaseError, NetworkError
from hes.files import PathLike
from hes.language.build_conditions import suggest
from hes.language.conditions import HasTerm, leaves
from hes.language.faults import Fault
from hes.language.lexer import print_label, print_name
from hes.language.meaning import needed_by, stamp_calibrations
from hes.language.source import SyntaxNode
from hes.language.tree import IN_BRACES, NetworkLink, RuleBase
from hes.network.file import has_current_network

if TYPE_CHECKING:
    from hes.checks.in_cases import Column

_SPARE = "Keep it if refinement should be free to use it. Otherwise use it in a rule, or remove it."


def find_weak_spots(base: RuleBase) -> list[Diagnostic]:
    """Those that show without cases, in the order of the file."""
    regions = Regions(base)
    votes = VoteIndex(regions)
    candidates = [
        *find_gaps(regions),
        *find_uncovered_cases(votes),
        *find_conflicts(votes),
        *find_outvoted_locks(votes),
    ]
    return sort_findings(
        [
            *_add_proviso(base, _impossibilities(votes)),
            *find_redundancies(votes),
            *(each for each in find_unused(base) if not each.place.file),  # Other bases may use what is included.
            *find_strange_names(base),
            *find_wrong_directions(base),
            *confirm(regions, candidates),
        ]
    )


def _impossibilities(votes: VoteIndex) -> list[Diagnostic]:
    return [*find_impossible_conditions(votes.regions), *find_hopeless_classes(votes)]


def _add_proviso(base: RuleBase, findings: list[Diagnostic]) -> list[Diagnostic]:
    """`fever AND NOT fever` is surely a mistake, but it does hold for "maybe". A finding claims only what is true."""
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
    found = list(network_findings(base, file, is_stale))
    if any(each.kind == "stale network" for each in found):
        base = stamp_calibrations(base, are_current=False)
    return CheckResult(file, sort_findings([*found, *find_stale_calibrations(base), *find_weak_spots(base)]))


def find_stale_calibrations(base: RuleBase) -> Iterator[Diagnostic]:
    for name, output in base.outputs.items():
        if output.is_stale and output.calibration is not None:
            message = (
                f"The calibration of {print_name(name)} is stale: its rules have changed since it was fitted, "
                "so no probability is given."
            )
            remedy = "Run hes train to fit it again."
            yield Diagnostic("stale calibration", "warning", name, place_of(output), message, remedy)


def check_cases(
    result: CheckResult,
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
        result.case_faults, result.faulty_table = str(error).split("\n"), True
        return
    if any(name in table.positions for name in base.outputs):  # Now a bad true outcome is a fault too.
        table = read_cases(opened, base, skip_bad=True, allow_missing=allow_missing, labels=True)
    if table.faults:
        result.case_faults, result.faulty_table = table.faults.describe(table.name).split("\n"), not skip_bad
    declared = set(table.positions.values())
    result.undeclared = [heading for at, heading in enumerate(table.headings) if at not in declared and heading]
    result.cases, result.columns = len(table.cases), describe_columns(base, table)
    of_rules = rule_findings(base, table.cases, result.findings)
    result.findings = sort_findings([*result.findings, *column_findings(base, result.columns), *of_rules])


def find_unused(base: RuleBase) -> Iterator[Diagnostic]:
    needed, used_terms = needed_by(base, base.outputs), _used_terms(base)
    for name, concept in base.concepts.items():
        if name not in needed:
            yield _unused(
                "concept", print_name(name), concept, "warning", "Use it in a rule's condition, or remove it."
            )
    advice = (text for output in base.outputs.values() for _, text in output.advice)
    shown = {base.find_name(word) for text in advice for word in IN_BRACES.findall(text)}
    needed |= needed_by(base, filter(None, shown))
    for name, whole in base.lists.items():
        if needed.isdisjoint([name, *(fact.name for fact in whole.facts)]):
            yield _unused("input", print_name(name), whole)
        needed.update(fact.name for fact in whole.facts)
    for name, variable in base.variables.items():
        if name not in needed:
            yield _unused("input" if name in base.inputs else "derived number", print_name(name), variable)
            continue
        for term in variable.terms:
            if (name, term.name) not in used_terms:
                yield _unused("term", f"{print_name(name)} IS {print_label(term.name)}", term)


def find_strange_names(base: RuleBase) -> Iterator[Diagnostic]:
    for name, output in base.outputs.items():
        for word in dict.fromkeys(word for _, text in output.advice for word in IN_BRACES.findall(text)):
            if not base.find_name(word):
                message = f"The advice of {print_name(name)} shows {{{word}}} as it stands: no such name is declared."
                remedy = suggest(word, [*base.variables, *base.lists]).strip() or "To show a value, use its name."
                yield Diagnostic("unknown name", "warning", name, place_of(output), message, remedy)


def _unused(noun: str, subject: str, node: SyntaxNode, severity: Severity = "note", remedy: str = _SPARE) -> Diagnostic:
    message = f"The {noun} {subject} is unused: no answer depends on it."
    return Diagnostic(f"unused {noun}", severity, subject, place_of(node), message, remedy)


def _used_terms(base: RuleBase) -> set[tuple[str, object]]:
    """A term also counts as used where it stands for a value, as in `BLANK normal`."""
    tests = (leaf for each in base.sources.values() for source in each for leaf in leaves(source))
    used: set[tuple[str, object]] = {(test.name, test.term) for test in tests if isinstance(test, HasTerm)}
    used.update((each.name, each.value) for each in base.conclusions)
    used.update((default.conclusion.name, default.conclusion.value) for default in base.defaults)
    used.update(pair for test in base.tests for pair in test.given)
    used.update((name, word) for name, variable in base.inputs.items() for word in variable.stand_ins)
    return used


def network_findings(base: RuleBase, path: PathLike, is_stale: bool | None = None) -> Iterator[Diagnostic]:
    """The network is looked up beside `path`, unless `is_stale` is known."""
    for link in base.every(NetworkLink):
        try:
            if is_stale or (is_stale is None and not has_current_network(base, path)):
                message = "The network is stale: the rules have changed since it was trained, so they answer alone."
                remedy = "Run hes train to fit a new one."
                yield Diagnostic("stale network", "warning", link.file, place_of(link), message, remedy)
        except NetworkError as error:
            yield Diagnostic(
                "bad network", "error", link.file, place_of(link), str(error).removeprefix(f"{path}: "), ""
            )
