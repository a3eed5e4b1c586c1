"""One version of a text in an editor. Lines and columns count characters from 1, as in every `Place`."""

from functools import cached_property
from operator import attrgetter
from pathlib import Path

from hes.checks.check import fault_finding, weak_spots
from hes.checks.findings import Diagnostic, network_findings
from hes.errors import HesError
from hes.language.build_conditions import Occurrence
from hes.language.faults import split_lines
from hes.language.lexer import print_label, print_name, quoted, scan
from hes.language.parser import PartialParse, survey
from hes.language.printer import print_rules
from hes.language.source import Place, fold


class RenameError(HesError):
    """A new name that would break the rules or change what they mean."""


class Document:
    def __init__(self, text: str, path: str | None = None) -> None:
        self.text, self.path = text, path
        self.lines = split_lines(text)

    @cached_property
    def reading(self) -> PartialParse:
        return survey(self.text)

    def findings(self) -> list[Diagnostic]:
        """Its faults or, once it has none, its weak spots."""
        base, faults, _ = self.reading
        if faults:
            return list(map(fault_finding, faults))
        return [
            *(network_findings(base, self.path) if self.path and Path(self.path).exists() else ()),
            *weak_spots(base),
        ]

    def formatted(self) -> str | None:
        """None while it has faults: the statements that cannot be read would be lost."""
        return None if self.reading.faults else print_rules(self.reading.base)

    def occurrence_at(self, line: int, column: int) -> Occurrence | None:
        on_line = (each for each in self.reading.occurrences if each.place.line == line)
        return next((each for each in on_line if each.place.column <= column <= each.place.end_column), None)

    def mentions(self, of: Occurrence) -> list[Occurrence]:
        meaning = attrgetter("role", "name", "owner")
        return [each for each in self.reading.occurrences if meaning(each) == meaning(of)]

    def renamed(self, of: Occurrence, typed: str) -> list[tuple[Place, str]]:
        """The edits that give something a new name, which may be typed with or without its quotes."""
        if self.reading.faults:
            raise RenameError("Correct the errors in this file first: a faulty statement may use this name too.")
        tokens = list(scan([typed], {}))
        name = tokens[0].value if [token.type for token in tokens] == ["STRING"] else typed.strip()
        if not name:
            raise RenameError("A name cannot be empty.")
        word = {"value": print_label, "test": quoted}.get(of.role, print_name)(name)
        edits = [(each.place, word) for each in self.mentions(of)]
        edits += self._for_case_files(of, name)
        if faults := survey(self._with(edits)).faults:
            raise RenameError(f"It cannot be called {word}. {faults[0].message}")
        return edits

    def _for_case_files(self, of: Occurrence, name: str) -> list[tuple[Place, str]]:
        """Case files go on using the old heading or value, so the declaration is told of it."""
        base = self.reading.base
        variable = {**base.inputs, **base.outputs}.get(of.name if of.role == "name" else of.owner)
        if variable is None or variable.place is None or fold(name) == fold(of.name):
            return []
        if of.role == "name" and variable.column is None:
            clause = f"COLUMN {quoted(of.name)}"
        elif of.role == "value" and fold(of.name) not in {fold(code) for code, _ in variable.codes}:
            clause = f"CODES {quoted(of.name)} = {print_label(name)}"
        else:
            return []
        _, _, line, column = variable.place
        if self.lines[line - 1][column - 1 :].lstrip().startswith("#"):
            column = len(self.lines[line - 1]) + 1
        return [(Place(line, column, line, column), f"{base.line_end}  {clause}")]

    def _with(self, edits: list[tuple[Place, str]]) -> str:
        lines = list(self.lines)
        for (line, column, _, end), text in sorted(edits, reverse=True):
            lines[line - 1] = lines[line - 1][: column - 1] + text + lines[line - 1][end - 1 :]
        return "\n".join(lines)
