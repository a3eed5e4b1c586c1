"""What an editor asks of a text: its findings, colours and layout, renaming, completion, and what a name stands for."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

from hes.checks.check import check_rules, fault_finding
from hes.checks.findings import Diagnostic
from hes.counting import listed
from hes.errors import HesError
from hes.language.build_conditions import Occurrence, what_is
from hes.language.faults import FILE_START, split_lines
from hes.language.lexer import (
    CLAUSES,
    DECLARATIONS,
    DIRECTIONS,
    FUNCTIONS,
    OPENERS,
    UNRESERVED_OPENERS,
    Token,
    print_label,
    print_name,
    quoted,
    scan,
    split_statements,
)
from hes.language.meaning import score_fingerprints
from hes.language.parser import PartialParse, parse_partially
from hes.language.printer import print_rules, print_statement, print_term
from hes.language.shapes import HEDGES, RARE_HEDGES, SHAPES
from hes.language.source import Place, fold
from hes.language.tree import (
    CHOICES,
    CONJUNCTIONS,
    DISJUNCTIONS,
    Concept,
    Extension,
    Include,
    Input,
    Rule,
    RuleBase,
    Test,
    Variable,
)

__all__ = ["Colour", "Completion", "Diagnostic", "Document", "Occurrence", "Place", "RenameError"]

Colour = Literal["keyword", "number", "string", "comment", "enumMember", "function"]  # As the protocol names them.

_MOST_RULES = 8
_LOOK_BACK = 200  # Lines. No usual statement is longer.
_WORDS = ("NAME", "STRING", "UNCLOSED")
_BEFORE_A_CONDITION = ("IF", "AND", "OR", "NOT", "LPAR", "LSQB", "COMMA")
_STATEMENTS = sorted((*OPENERS, *UNRESERVED_OPENERS))
# By the keyword that opened this part of a statement.
_KEYWORDS_IN = {
    "RULE": ("IF", "PRIORITY"),
    "THEN": ("IS", "WITH", "BECAUSE", "LABEL"),
    "DEFAULT": ("IS", "WITH"),
    "TEST": ("GIVEN",),
    "EXPECT": ("IS", "CONCLUDED", "UNSETTLED", "UNDECIDED"),
    "LOGIC": ("additive", "minmax"),
}


class Completion(NamedTuple):
    text: str
    kind: Literal["name", "member", "keyword", "shape"]
    detail: str = ""


class RenameError(HesError):
    """A new name that would break the rules or change what they mean."""


class Document:
    """One version of a text in an editor. Lines and columns count characters from 1, as in every `Place`."""

    def __init__(self, text: str, path: str | None = None, folder: Path | None = None) -> None:
        """With `folder`, no `INCLUDE` or `NETWORK` leads out of that."""
        self.text, self.path, self._folder = text, path, folder
        self.lines = split_lines(text)

    @cached_property
    def parsed(self) -> PartialParse:
        return parse_partially(self.text, self.path, self._folder, is_part=True)

    def check(self) -> list[Diagnostic]:
        """Its faults or, once it has none, its weak spots."""
        base, faults, _ = self.parsed
        if faults:
            return [self.bring_home(fault_finding(each)) for each in faults]
        if not base.outputs:
            message = "There is no OUTPUT, so this file can serve only where another has it in an INCLUDE."
            return [
                Diagnostic("no output", "note", "", FILE_START, message, "Declare one like OUTPUT risk: low, high.")
            ]
        found = check_rules(base, self.path or "", None if self._may_open_network() else False).findings
        return list(map(self.bring_home, found))

    def _may_open_network(self) -> bool:
        if not self.path or not Path(self.path).exists():
            return False
        linked = Path(self.path).parent / (self.parsed.base.network_file or "")
        return self._folder is None or Path(os.path.realpath(linked)).is_relative_to(self._folder)

    def mark(self, finding: Diagnostic) -> tuple[Place, str]:
        """What to underline for a finding, and what to say there. Of a whole statement, the first line is enough."""
        place = finding.place
        if place.end_line > place.line:
            place = place._replace(end_line=place.line, end_column=len(self.lines[place.line - 1]) + 1)
        example = finding.example_text(self.parsed.base)
        return place, "\n".join(filter(None, [finding.message, example and f"Example: {example}", finding.remedy]))

    def colour(self) -> list[tuple[Place, Colour]]:
        """In the order of the text. Signs and the names of variables stay plain."""
        roles = {each.place[:2]: each.role for each in self.parsed.occurrences if not each.place.file}
        comments: dict[int, str] = {}
        tokens = [token for statement in split_statements(scan(self.lines, comments)) for token in statement]
        found = [(x.place, colour) for x in tokens if (colour := _colour_of(x, roles.get((x.line, x.column))))]
        for line, comment in comments.items():
            end = len(self.lines[line - 1].rstrip()) + 1
            found.append((Place(line, end - len(comment), line, end), "comment"))
        return sorted(found)

    def bring_home(self, finding: Diagnostic) -> Diagnostic:
        """What is found in an included file is shown at its INCLUDE."""
        if not (file := finding.place.file):
            return finding
        place = FILE_START
        for each in self.parsed.base.every(Include):
            place = place if each.is_included else each.place or place
            if each.found.name == file:
                break
        return replace(finding, place=place, message=f"{file}:{finding.place.line}: {finding.message}")

    def included(self, name: str) -> "Document":
        """The file that a place names."""
        found = next(each.found for each in self.parsed.base.every(Include) if each.found.name == name)
        return Document(found.text, found.path)

    def lay_out(self) -> str | None:
        """None while it has faults: the statements that cannot be read would be lost."""
        return None if self.parsed.faults else print_rules(self.parsed.base)

    def occurrence_at(self, line: int, column: int) -> Occurrence | None:
        on_line = (each for each in self.parsed.occurrences if each.place.line == line and not each.place.file)
        return next((each for each in on_line if each.place.column <= column <= each.place.end_column), None)

    def mentions(self, of: Occurrence) -> list[Occurrence]:
        meaning = attrgetter("role", "name", "owner")
        return [each for each in self.parsed.occurrences if meaning(each) == meaning(of)]

    def rename(self, of: Occurrence, typed: str) -> list[tuple[Place, str]]:
        """The edits that give something a new name, which may be typed with or without its quotes."""
        if self.parsed.faults:
            raise RenameError("Correct the errors in this file first: a faulty statement may use this name too.")
        if file := next((each.place.file for each in self.mentions(of) if each.place.file), None):
            raise RenameError(f"It stands in {file} too, which other bases may include. Rename it there.")
        tokens = list(scan([typed], {}))
        name = tokens[0].value if [token.type for token in tokens] == ["STRING"] else typed.strip()
        if not name:
            raise RenameError("A name cannot be empty.")
        word = {"value": print_label, "test": quoted}.get(of.role, print_name)(name)
        edits = [(x.place, quoted(name)[1:-1] if self._is_within_text(x.place) else word) for x in self.mentions(of)]
        edits += self._keep_old_spelling(of, name)
        renamed, faults, _ = parse_partially(self.apply(edits), self.path, self._folder, is_part=True)
        if faults:
            raise RenameError(f"It cannot be called {word}. {faults[0].message}")
        return [*edits, *self._renew_stamps(renamed)]

    def _is_within_text(self, place: Place) -> bool:
        """As a name in advice is, or a value in a test's list."""
        return any(x.column < place.column < x.end_column for x in scan([self.lines[place.line - 1]], {}))

    def _renew_stamps(self, renamed: RuleBase) -> Iterator[tuple[Place, str]]:
        """A new name changes no score, so a calibration that was true stays so."""
        pairs = zip(self.parsed.base.outputs.values(), renamed.outputs.values(), strict=True)
        outdated = {new.name: old for old, new in pairs if new.is_stale and not old.is_stale}
        for name, stamp in score_fingerprints(renamed, outdated).items():
            extensions = (x for x in self.parsed.base.every(Extension) if x.name == outdated[name].name)
            place = next((x.place for x in (outdated[name], *extensions) if not x.is_included), None)
            if place is None:
                continue
            tokens = scan([""] * (place.line - 1) + self.lines[place.line - 1 : place.end_line], {})
            old = "for", "STRING", outdated[name].fitted_to
            found = (each for word, each in pairwise(tokens) if (fold(word.value), each.type, each.value) == old)
            yield next(found).place, quoted(stamp)

    def _keep_old_spelling(self, of: Occurrence, name: str) -> list[tuple[Place, str]]:
        """Case files go on using the old heading or value, so the declaration is told of it."""
        base = self.parsed.base
        variable = {**base.inputs, **base.lists, **base.outputs}.get(of.name if of.role == "name" else of.owner)
        if variable is None or variable.place is None or fold(name) == fold(of.name):
            return []
        if of.role == "name" and variable.column is None:
            clause = f"COLUMN {quoted(of.name)}"
        elif of.role == "value" and fold(of.name) not in {fold(code) for code, _ in variable.codes}:
            clause = f"CODES {quoted(of.name)} = {print_label(name)}"
        else:
            return []
        line, column = variable.place[2:4]
        if self.lines[line - 1][column - 1 :].lstrip().startswith("#"):
            column = len(self.lines[line - 1]) + 1
        return [(Place(line, column, line, column), f"{base.line_end}  {clause}")]

    def apply(self, edits: list[tuple[Place, str]]) -> str:
        lines = list(self.lines)
        for (line, column, _, end, _), text in sorted(edits, reverse=True):
            lines[line - 1] = lines[line - 1][: column - 1] + text + lines[line - 1][end - 1 :]
        return "\n".join(lines)

    def complete(self, line: int, column: int) -> tuple[int, list[Completion]]:
        """The column at which the word being typed begins, and what it could be."""
        lines = [*self.lines[max(0, line - _LOOK_BACK) : line - 1], self.lines[line - 1][: column - 1]]
        comments: dict[int, str] = {}
        tokens = list(scan(lines, comments))
        if len(lines) in comments:
            return column, []
        last = tokens[-1] if tokens else None
        if (
            last
            and (last.line, last.end_column) == (len(lines), column)
            and (last.type in _WORDS or last.value.isalpha())
        ):
            column = tokens.pop().column
        start = max((at for at, token in enumerate(tokens) if token.type in OPENERS), default=0)
        return column, list(_find_completions(self.parsed.base, tokens[start:]))

    def describe(self, of: Occurrence) -> str | None:
        """As lines of the language itself. None if its own statement has a fault."""
        base = self.parsed.base
        wanted = {"rule": Rule, "test": Test}.get(of.role, Variable | Concept)
        alike = (each for each in base.statements if isinstance(each, wanted))
        statement = next((each for each in alike if getattr(each, "name", "") == (of.owner or of.name)), None)
        if statement is None:
            return None
        lines = [print_statement(statement, base)]
        target = (of.owner, of.name) if of.owner else (of.name, None)
        concluding = [
            rule
            for rule in base.rules.values()
            if of.role not in ("rule", "test") and any((each.name, each.value) == target for each in rule.conclusions)
        ]
        lines += map(print_statement, concluding[:_MOST_RULES])
        if others := concluding[_MOST_RULES:]:
            lines.append(f"# Also concluded by {listed(print_name(rule.name) for rule in others)}.")
        return "\n".join(lines)


def _colour_of(token: Token, role: str | None) -> Colour | None:
    if role:
        return "function" if role in ("rule", "test") else None if role == "name" else "enumMember"
    if token.type == "NUMBER":
        return "number"
    if token.type in ("STRING", "UNCLOSED"):
        return "string"
    return "keyword" if token.type not in ("NAME", "ODD") and token.value.isalpha() else None


def _find_completions(base: RuleBase, tokens: list[Token]) -> Iterable[Completion]:
    """`tokens` are those of the statement so far."""
    types = [token.type for token in tokens]
    if not tokens:
        return _keywords(*_STATEMENTS)
    if owner := _awaiting_member(base, tokens):
        return _members(owner, types)
    phase = next((each for each in reversed(types) if each in ("IF", "THEN", "GIVEN", "EXPECT", "ELSE")), types[0])
    last = types[-1]
    if last == "DEFAULT" or (phase in ("THEN", "EXPECT") and last in (phase, "COMMA")):
        return _names(base, [*{"THEN": base.concepts, "EXPECT": base.derived}.get(phase, ()), *base.outputs])
    if phase == "GIVEN":
        return _names(base, (x.name for x in base.every(Input))) if last in (phase, "COMMA") else _keywords("EXPECT")
    if phase == "IF":
        if last in _BEFORE_A_CONDITION:
            names = [*(each.name for each in base.every(Input)), *base.derived, *base.outputs, *base.concepts]
            return [*_names(base, names), *_keywords("NOT", "AT LEAST")]
        if last in ("COMPARISON", "EQUAL") and (own := base.variables.get(base.find_name(tokens[-2].value) or "")):
            alike = (x for x in base.variables.values() if (x.kind, x.is_date) == ("number", own.is_date))
            return _names(base, (each.name for each in alike if each is not own))
        if base.find_name(tokens[-1].value) in base.lists:
            return _keywords("HAS", "IS")
        return _keywords("IS", "AND", "OR", "THEN" if types[0] == "RULE" else "ELSE")
    if types[0] in DECLARATIONS:
        return _in_declaration(base, tokens)
    if types[0] == "LOGIC" and len(types) > 1:
        return _keywords(*{"AND": CONJUNCTIONS, "OR": DISJUNCTIONS}.get(last, ("AND", "OR", *_STATEMENTS)))
    if phase == "EXPECT" and types[-2:] in (["EQUAL", "NUMBER"], ["MINUS", "NUMBER"]):
        return _keywords("WITHIN", "CONCLUDED", *_STATEMENTS)
    if last in ("LOCKED", "DECISIVE"):
        return _keywords("RULE")
    return _keywords(*_KEYWORDS_IN.get(phase, ()), *_STATEMENTS)


def _in_declaration(base: RuleBase, tokens: list[Token]) -> Iterable[Completion]:
    types = [token.type for token in tokens]
    is_number = len(tokens) > 3 and fold(tokens[3].value) in ("number", "whole", "date")
    is_estimate = is_number and types[0] == "OUTPUT"
    if is_estimate and tokens[-1].value.upper() in CHOICES:
        return _keywords(*CHOICES[tokens[-1].value.upper()])
    if tokens[-1].value.upper() in DIRECTIONS and len(tokens) > 4:
        return _names(base, [name for name, output in base.outputs.items() if output.values])
    if types[-1] == "COLON":
        kinds = ("number", "whole number", "date", "yes/no", "any of")
        return _keywords(*kinds[: {"INPUT": 5, "DERIVED": 3}.get(types[0], 1)])
    if types[-1] == "EQUAL" and (types[0] != "DERIVED" or types.count("EQUAL") > 1):
        shapes = [Completion(name, "shape", f"{name}({', '.join(shape.points)})") for name, shape in SHAPES.items()]
        return [*shapes, *_names(base, [*base.inputs, *base.derived] if is_estimate else [])]
    if (is_estimate or types[0] == "DERIVED") and types[-1] not in (*_WORDS, "NUMBER", "RPAR", "RSQB"):
        return [*_names(base, [*(x.name for x in base.every(Input)), *base.derived]), *_keywords(*FUNCTIONS)]
    of_numbers = ["USUALLY", "CLAMPED", "HEIGHT"] if is_number else []
    of_estimates = [*CHOICES, "OTHERWISE"] if is_estimate else []
    directions = DIRECTIONS if types[0] != "OUTPUT" and (is_number or types[4:5] == ["SLASH"]) else ()
    own = {"INPUT": ["EFFORT"], "OUTPUT": ["URGENT"]}.get(types[0], [])
    return _keywords("ONLY IF", *CLAUSES, "LABEL", *own, *directions, *of_numbers, *of_estimates, *_STATEMENTS)


def _awaiting_member(base: RuleBase, tokens: list[Token]) -> Variable | None:
    """The variable whose term or value comes next, as after `x IS NOT`, `x IS ONE OF (a,` or a test's `x =`."""
    types = [token.type for token in tokens]
    end = len(types)
    if end > 2 and fold(tokens[-1].value) == "has" and (name := base.find_name(tokens[-2].value)) in base.lists:
        return base.lists[name or ""]
    while types[end - 1] == "COMMA" and end > 2:
        end -= 2
    end = end - 3 if types[max(0, end - 3) : end] == ["ONE", "OF", "LPAR"] else len(types)
    while end and (types[end - 1] in ("NOT", "HEDGE") or fold(tokens[end - 1].value) in RARE_HEDGES):
        end -= 1
    is_given = types[0] == "TEST" and "EXPECT" not in types
    if end < 2 or not (types[end - 1] == "IS" or (types[end - 1] == "EQUAL" and is_given)):
        return None
    return next(
        (each for name, each in {**base.variables, **base.lists}.items() if fold(name) == fold(tokens[end - 2].value)),
        None,
    )


def _members(variable: Variable, types: list[str]) -> Iterator[Completion]:
    yield from (Completion(print_name(term.name), "member", print_term(term)) for term in variable.terms)
    values = ("yes", "no") if variable.kind == "fact" else variable.values
    yield from (Completion(print_label(value), "member") for value in values)
    in_condition = "IF" in types and "THEN" not in types
    if types[-1] == "IS" and types[0] != "TEST" and (in_condition or types[0] not in DECLARATIONS):
        yield from _keywords("NOT")
    if variable.kind == "number" and types[0] != "TEST" and types[-1] in ("IS", "NOT"):
        yield from _keywords(*map(str.upper, (*HEDGES, *RARE_HEDGES)))
    if variable.kind == "category" and in_condition and types[-1] in ("IS", "NOT"):
        yield from _keywords("ONE OF")
    if isinstance(variable, Input) and types[-1] in ("IS", "NOT", "EQUAL"):
        yield from _keywords("UNKNOWN")


def _keywords(*words: str) -> list[Completion]:
    return [Completion(word, "keyword") for word in words]


def _names(base: RuleBase, names: Iterable[str]) -> list[Completion]:
    return [
        Completion(
            print_name(name), "name", what_is(base.variables.get(name) or base.lists.get(name) or base.concepts[name])
        )
        for name in names
    ]
