"""One thing to tell a base's author."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from hes.language.faults import FILE_START
from hes.language.lexer import print_name
from hes.language.printer import print_value
from hes.language.source import Node, Place
from hes.language.tree import Rule, RuleBase, Value

# An error stops other commands. A warning is probably a slip. A note may well be meant.
Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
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


def place_of(*nodes: Node) -> Place:
    """That of the first that has one. A base that a program built has none."""
    return next((node.place for node in nodes if node.place), FILE_START)


def cited(rule: Rule) -> str:
    """Another rule, so that the reader can find it."""
    return f"{print_name(rule.name)} (line {rule.place.line})" if rule.place else print_name(rule.name)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.place)
