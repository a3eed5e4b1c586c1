"""A text in the browser's editor. The answers are the language server's, at the offsets that a browser counts."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from hes.api.editing import Colour, Completion, Diagnostic, Document, RenameError
from hes.api.workbench.merging import find_replacements
from hes.api.workbench.rules_file import Edit
from hes.api.workbench.workspace import Workspace
from hes.engine.program import Program
from hes.errors import SettingError
from hes.language.faults import RulesError
from hes.language.printer import print_rules
from hes.language.tree import RuleBase

_MOST_PROBLEMS = 200
_ORDER = ("error", "warning", "note")


class TextChange(NamedTuple):
    start: int
    end: int
    text: str


class Problem(NamedTuple):
    start: int
    end: int
    line: int
    severity: str  # "spare" is for a declaration that nothing uses yet.
    message: str


class EditorText:
    """A browser counts from 0, in the units of UTF-16."""

    def __init__(self, text: str, path: Path) -> None:
        self.text, self._path, self.document = text, path, Document(text, str(path), path.parent)

    @property
    def rules(self) -> RuleBase:
        base, faults, _ = self.document.parsed
        if faults:
            raise RulesError("The text has errors. Mend them first: they are listed under it.", tuple(faults))
        return base

    @cached_property
    def program(self) -> Program:
        return Program(self.rules)

    def colour(self) -> list[tuple[int, int, Colour]]:
        return [(self._offset(*at[:2]), self._offset(*at[2:4]), colour) for at, colour in self.document.colour()]

    @cached_property
    def findings(self) -> list[Diagnostic]:
        return self.document.check()

    def check(self) -> list[Problem]:
        return self.locate(self.findings)

    def locate(self, findings: Iterable[Diagnostic]) -> list[Problem]:
        """The gravest first."""
        problems = []
        for finding in sorted(findings, key=lambda each: (_ORDER.index(each.severity), each.is_spare))[:_MOST_PROBLEMS]:
            at, message = self.document.mark(self.document.bring_home(finding))
            severity = "spare" if finding.is_spare else finding.severity
            problems.append(Problem(self._offset(*at[:2]), self._offset(*at[2:4]), at.line, severity, message))
        return problems

    def complete(self, offset: int) -> tuple[int, list[Completion]]:
        """Where the word being typed begins, and what it could be."""
        line, column = self._place(offset)
        start, offers = self.document.complete(line, column)
        return self._offset(line, start), offers

    def describe(self, offset: int) -> str | None:
        found = self.document.occurrence_at(*self._place(offset))
        return self.document.describe(found) if found else None

    def rename(self, offset: int, name: str) -> str:
        if not (found := self.document.occurrence_at(*self._place(offset))):
            raise RenameError("First put the cursor on the name of an input, term, value, concept or rule.")
        return self.document.apply(self.document.rename(found, name))

    def lay_out(self) -> str:
        return print_rules(self.rules)

    def edit(self, edit: Edit) -> str:
        """The text after an edit of its tree, which must not bring a fault. What it leaves alone stays as typed."""
        edited = print_rules(edit(self.rules), keep_layout=True)
        if faults := _open(edited, self._path).document.parsed.faults:
            raise SettingError(f"That would break the rules. {faults[0].message}")
        return edited

    def find_changes(self, new: str) -> list[TextChange]:
        """As small as they can be, so that the cursor stays in its place."""
        changes = []
        for first, last, lines in find_replacements(self.text, new):
            was, now = ("".join(f"{x}\n" for x in each) for each in (self.document.lines[first:last], lines))
            start = self._starts[first]
            if last == len(self.document.lines):  # The last line has no line end, so take those before the lines.
                was, now = (("\n" * bool(first) + each)[:-1] for each in (was, now))
                start -= bool(first)
            lead = _count_alike(was, now)
            tail = _count_alike(was[lead:][::-1], now[lead:][::-1])
            ends = (start + _count_units(was[:each]) for each in (lead, len(was) - tail))
            changes.append(TextChange(next(ends), next(ends), now[lead : len(now) - tail]))
        return changes

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((_count_units(line) + 1 for line in self.document.lines), initial=0))

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + _count_units(self.document.lines[line - 1][: column - 1])

    def _place(self, offset: int) -> tuple[int, int]:
        line = min(max(bisect_right(self._starts, offset), 1), len(self.document.lines))
        before = self.document.lines[line - 1].encode("utf-16-le", "replace")[: 2 * (offset - self._starts[line - 1])]
        return line, len(before.decode("utf-16-le", "ignore")) + 1


def open_text(space: Workspace, text: str) -> EditorText:
    return _open(text, space.file.path)


def _open(text: str, path: Path) -> EditorText:
    """One edit brings several requests, which share its parse. What a text includes may change, so that is not kept."""
    return (EditorText if "INCLUDE" in text.upper() else _open_kept)(text, path)


_open_kept: Callable[[str, Path], EditorText] = lru_cache(6)(EditorText)


def _count_alike(one: str, other: str) -> int:
    """The characters that both start with."""
    return next((at for at, (x, y) in enumerate(zip(one, other, strict=False)) if x != y), min(len(one), len(other)))


def _count_units(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "replace")) // 2
