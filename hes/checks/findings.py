"""What to tell a base's author, and the findings that need no search."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from hes.errors import NetworkError
from hes.files import PathLike
from hes.language.conditions import HasTerm, leaves
from hes.language.faults import FILE_START
from hes.language.lexer import print_label, print_name
from hes.language.meaning import needed_by
from hes.language.printer import print_value
from hes.language.source import Place, SyntaxNode
from hes.language.tree import NetworkLink, Rule, RuleBase, Value
from hes.network.file import has_current_network

# An error stops other commands. A warning is probably a slip. A note may well be meant.
Severity = Literal["error", "warning", "note"]
_SPARE = "Keep it if refinement should be free to use it. Otherwise use it in a rule, or remove it."


@dataclass(frozen=True)
class Diagnostic:
    kind: str
    severity: Severity
    subject: str  # The rule or declaration that it is about.
    place: Place
    message: str
    remedy: str
    example: Mapping[str, Value] | None = None  # A case that shows it. Inputs left out are unknown.

    @property
    def is_spare(self) -> bool:
        """Whether it is only about a declaration that nothing uses."""
        return self.kind.startswith("unused ") and self.severity == "note"

    def example_text(self, base: RuleBase) -> str:
        """The example as it could stand after a test's GIVEN."""
        given = (self.example or {}).items()
        return ", ".join(f"{print_name(name)} = {print_value(value, base.variables[name])}" for name, value in given)

    def to_dict(self, file: str) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "place"}
        return {"file": file, "line": self.place.line, "column": self.place.column, **fields}


def place_of(*nodes: SyntaxNode) -> Place:
    """That of the first that has one. A base that a program built has none."""
    return next((node.place for node in nodes if node.place), FILE_START)


def cited(rule: Rule) -> str:
    """Another rule, so that the reader can find it."""
    return f"{print_name(rule.name)} (line {rule.place.line})" if rule.place else print_name(rule.name)


def in_order(findings: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(findings, key=lambda finding: finding.place)


def unused_declarations(base: RuleBase) -> Iterator[Diagnostic]:
    needed, used_terms = needed_by(base, base.outputs), _used_terms(base)
    for name, concept in base.concepts.items():
        if name not in needed:
            yield _unused(
                "concept", print_name(name), concept, "warning", "Use it in a rule's condition, or remove it."
            )
    for name, variable in base.variables.items():
        if name not in needed:
            yield _unused("input" if name in base.inputs else "derived number", print_name(name), variable)
            continue
        for term in variable.terms:
            if (name, term.name) not in used_terms:
                yield _unused("term", f"{print_name(name)} IS {print_label(term.name)}", term)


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
