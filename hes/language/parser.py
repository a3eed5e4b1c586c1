"""Reading `.rules` text. The outcome is a valid rule base, or a `RulesError` that lists every fault."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple, cast

from lark import UnexpectedToken

from hes import files
from hes.language import checks, grammar
from hes.language.build_conditions import Declared, Occurrence, Refusal, Scope, TooManyFaults
from hes.language.build_statements import READERS, complete, declare
from hes.language.faults import (
    FILE_START,
    MAX_INPUTS,
    MAX_MEGABYTES,
    MAX_NESTING,
    MAX_RULES,
    MAX_WORDS,
    TOO_DEEP,
    Fault,
    RulesError,
    split_lines,
)
from hes.language.grammar import Syntax
from hes.language.lexer import DECLARATIONS, Token, keyword_places, scan
from hes.language.source import Comments, Place, Written, fold
from hes.language.syntax_errors import syntax_fault
from hes.language.tree import RuleBase, Statement, Term, Variable


class Layout:
    def __init__(self, lines: list[str], comments: dict[int, str]) -> None:
        self._lines, self._comments = lines, comments

    def between(self, after: int, before: int) -> tuple[str, ...]:
        """The comments and blank lines between two lines."""
        return tuple([self._comments.get(line, "") for line in range(after + 1, before)])

    def attach(self, statement: Statement, place: Place, previous_line: int, next_line: int) -> Statement:
        """The statement with all that ties it to the text. Its neighbours end and start on the given lines."""
        ends_line = next_line > place.end_line
        own = range(place.line, place.end_line + ends_line)
        inner = {line: self._comments[line] for line in own if line in self._comments}
        usual_line = place.end_line
        if isinstance(statement, Variable):
            usual_line = place.line
            if inner:
                statement = replace(statement, terms=tuple(self._commented(statement.terms, inner)))
        comments = Comments(self.between(previous_line, place.line), tuple(inner.values()))
        statement = replace(statement, place=place, comments=comments)
        lines = self._lines[place.line - 1 : place.end_line]
        if not ends_line:
            lines[-1] = lines[-1][: place.end_column - 1]
        if previous_line == place.line:
            lines[0] = lines[0][place.column - 1 :]
        above = tuple(self._lines[previous_line : place.line - 1])
        written = Written(statement, above, "\n".join(lines), bool(inner.keys() - {usual_line}))
        return replace(statement, written=written)

    def _commented(self, terms: Iterable[Term], inner: dict[int, str]) -> Iterable[Term]:
        """The terms with their comments, which are taken out of `inner`."""
        for term in terms:
            assert term.place
            first = term.place.line
            while first - 1 in inner and self._lines[first - 2].strip() == inner[first - 1]:
                first -= 1
            above = tuple(inner.pop(line) for line in range(first, term.place.line))
            beside = tuple(inner.pop(line) for line in range(term.place.line, term.place.end_line + 1) if line in inner)
            yield replace(term, comments=Comments(above, beside))


class PartialParse(NamedTuple):
    """What could be made of a text, however faulty. For editors."""

    base: RuleBase  # The statements that have no fault. It is valid only if there are no faults at all.
    faults: list[Fault]
    occurrences: list[Occurrence]  # In the order of the text.


def read_text(path: files.Readable) -> str:
    """The text of a `.rules` file, with its own line ends."""
    content = files.read_bytes(path, MAX_MEGABYTES)
    try:
        return files.decode_unicode(content)
    except UnicodeDecodeError as error:
        before = split_lines(files.decode_unicode(error.object[: error.start], "replace"))
        line, column = len(before), len(before[-1]) + 1
        message = (
            "This is not UTF-8 text. It may be Windows-1252 or a word processor's own format. "
            "Save it again as plain text, with the encoding UTF-8."
        )
        shown = files.decode_unicode(content, "replace") if error.start else ""
        raise RulesError.of(
            [Fault(Place(line, column, line, column + 1), message)], shown, files.name_of(path)
        ) from None


def read_rules(path: files.Readable) -> RuleBase:
    return parse_rules(read_text(path), files.name_of(path))


def parse_rules(text: str, source: str = "<text>") -> RuleBase:
    """`source` is what messages call the text."""
    scope = Scope()
    base = _Reader(text, scope).whole_base()
    if scope.faults:
        raise RulesError.of(scope.faults, text, source)
    return base


def survey(text: str) -> PartialParse:
    """Read as much as can be read, and note where every name, term and value stands. Never raises."""
    scope = Scope(keep_occurrences=True)
    base = _Reader(text, scope).whole_base()
    return PartialParse(base, sorted(set(scope.faults)), sorted(set(scope.occurrences)))


def parse_statements(text: str, within: RuleBase, source: str = "<text>") -> tuple[Statement, ...]:
    """Statements that may use, or declare anew, the names of `within`."""
    scope = Scope()
    known: list[Declared] = [*within.variables.values(), *within.concepts.values()]
    for declared in known:
        scope.adopt(declared)
    statements = _Reader(text, scope).statements()
    if scope.faults:
        raise RulesError.of(scope.faults, text, source)
    return statements


class _Reader:
    def __init__(self, text: str, scope: Scope) -> None:
        self._text, self._scope = text, scope
        self._lines: list[str] = []
        self._comments: dict[int, str] = {}
        self._layout = Layout(self._lines, self._comments)
        self._pieces: list[list[Token]] = []  # The tokens of each statement.
        self._concluded: set[str] = set()
        self._all_understood = True  # Until then, what seems to be missing may only be unreadable.

    def whole_base(self) -> RuleBase:
        statements, scope = self.statements(), self._scope
        last_comment = max(self._comments, default=0)
        closing = self._layout.between(self._pieces[-1][-1].line if self._pieces else 0, last_comment + 1)
        base = RuleBase(statements, closing, "\r\n" if "\r\n" in self._text else "\n")
        with suppress(TooManyFaults):
            if self._all_understood:
                concluded = {name for name in base.concepts if fold(name) in self._concluded}
                for fault in checks.omissions(base, concluded):
                    scope.report(fault)
            for fault in checks.structural_faults(base):
                scope.report(fault)
        return base

    def statements(self) -> tuple[Statement, ...]:
        found: dict[int, Statement] = {}
        try:
            self._cut()
            found.update(self._read())
        except (Refusal, TooManyFaults) as stop:
            self._all_understood = False
            if isinstance(stop, Refusal) and stop.fault:
                self._scope.faults.append(stop.fault)
        return tuple(self._placed(found[index], index) for index in sorted(found))

    def _cut(self) -> None:
        """Find the statements, and refuse a text that is past a limit before any is parsed."""
        if len(self._text.encode(errors="replace")) > MAX_MEGABYTES * 2**20:
            raise Refusal(FILE_START, f"This text is larger than the limit of {MAX_MEGABYTES} MB.")
        self._lines += split_lines(self._text)
        for keyword, limit in (("RULE", MAX_RULES), ("INPUT", MAX_INPUTS)):
            if excess := next(islice(keyword_places(self._lines, keyword), limit, None), None):
                raise Refusal(excess, f"This file has more than the limit of {limit:,} {keyword.lower()}s.")
        for tokens in grammar.statements(scan(self._lines, self._comments)):
            _check_size(tokens)
            self._pieces.append(tokens)

    def _read(self) -> Iterator[tuple[int, Statement]]:
        """Each statement that has no fault, with its position. Declarations go first, so order does not matter."""
        scope = self._scope
        declarations = {
            index: declaration
            for index, tokens in enumerate(self._pieces)
            if tokens[0].type in DECLARATIONS and (declaration := self._declare(tokens))
        }
        for index, tokens in enumerate(self._pieces):
            refusals = scope.refusals
            try:
                if index in declarations:
                    yield index, cast(Statement, complete(*declarations[index], scope))
                elif tokens[0].type not in DECLARATIONS:
                    syntax = self._parse(tokens)
                    if syntax.data == "rule":
                        self._concluded.update(fold(each.children[0].value) for each in syntax.children[2].children)
                    read = READERS[syntax.data](syntax.children, scope)
                    if scope.refusals == refusals:
                        yield index, read
            except Refusal as refusal:
                self._all_understood &= index not in declarations
                scope.report(refusal.fault)

    def _declare(self, tokens: list[Token]) -> tuple[Declared, Syntax] | None:
        scope, refusals, declaration = self._scope, self._scope.refusals, None
        with scope.part():
            syntax = self._parse(tokens)
            declaration = declare(syntax, scope), syntax
            scope.adopt(declaration[0])
        if scope.refusals > refusals:
            self._all_understood = False
            scope.unreadable.update(fold(token.value) for token in tokens[1:2])
        return declaration

    def _parse(self, tokens: list[Token]) -> Syntax:
        try:
            return grammar.parse_statement(tokens)
        except UnexpectedToken as error:
            self._all_understood = False
            # A declaration with a misspelt keyword is lost in here. Its uses are no further faults.
            names = (name for name, after in pairwise(tokens) if after.type == "COLON")
            self._scope.unreadable.update(fold(name.value) for name in names)
            raise Refusal(*syntax_fault(tokens, error.token)) from None

    def _placed(self, statement: Statement, index: int) -> Statement:
        pieces = self._pieces
        previous_line = pieces[index - 1][-1].line if index else 0
        next_line = pieces[index + 1][0].line if index + 1 < len(pieces) else len(self._lines) + 1
        return self._layout.attach(statement, pieces[index][0].through(pieces[index][-1]), previous_line, next_line)


def _check_size(tokens: list[Token]) -> None:
    if len(tokens) <= MAX_NESTING:
        return
    depth = 0
    for index, token in enumerate(tokens):
        depth += (token.type in ("LPAR", "LSQB")) - (token.type in ("RPAR", "RSQB"))
        if depth > MAX_NESTING and token.type in ("LPAR", "LSQB") and tokens[index - 2].type != "ONE":
            raise Refusal(token, TOO_DEEP)
    if len(tokens) > MAX_WORDS:
        raise Refusal(tokens[0], f"This statement is longer than the limit of {MAX_WORDS:,} words and signs.")
