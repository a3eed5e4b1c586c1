"""Reading `.rules` text. The outcome is a valid rule base, or a `RulesError` that lists every fault."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import islice, pairwise
from typing import NamedTuple, cast

from lark import UnexpectedToken

from hes import files
from hes.counting import listed
from hes.errors import HesError
from hes.language import grammar
from hes.language.build_conditions import Declared, Occurrence, Refusal, Scope, TooManyFaults
from hes.language.build_declarations import complete, declare, extend
from hes.language.build_statements import READERS
from hes.language.conditions import Holds, walk
from hes.language.faults import (
    FILE_START,
    MAX_CHAIN,
    MAX_INCLUDES,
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
from hes.language.includes import Finder, find_in_memory, find_on_disk, refuse_includes
from hes.language.lexer import (
    DECLARATIONS,
    Token,
    keep_categories_called_date,
    keyword_places,
    print_name,
    quoted,
    scan,
    split_statements,
)
from hes.language.meaning import mark_stale, needed_by
from hes.language.source import Comments, Place, Written, fold
from hes.language.syntax_errors import syntax_fault
from hes.language.tree import (
    Extension,
    Include,
    LogicChoice,
    NetworkLink,
    RuleBase,
    SourceFile,
    Statement,
    Term,
    Title,
    Variable,
)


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
                statement = replace(statement, terms=tuple(self._attach_comments(statement.terms, inner)))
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

    def _attach_comments(self, terms: Iterable[Term], inner: dict[int, str]) -> Iterable[Term]:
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


def read_rules(path: files.Readable, folder: files.PathLike | None = None) -> RuleBase:
    """With `folder`, a file outside it cannot be included."""
    return parse_file(read_text(path), path, folder)


def parse_file(
    text: str, path: files.Readable, folder: files.PathLike | None = None, *, is_part: bool = False
) -> RuleBase:
    """A text as it would be read at this path. A part, which other files include, needs no output."""
    return _parse(*_locate(text, path, folder), is_part=is_part)


def parse_rules(text: str, source: str = "<text>", like: RuleBase | None = None, *, is_part: bool = False) -> RuleBase:
    """`source` is what messages call the text. It can include only what the base that it is `like` does."""
    return _parse(SourceFile(source, "", text), find_in_memory(like) if like else refuse_includes, is_part=is_part)


def _locate(text: str, path: files.Readable, folder: files.PathLike | None = None) -> tuple[SourceFile, Finder]:
    if isinstance(path, files.Upload):
        return SourceFile(path.name, "", text), refuse_includes
    return SourceFile(os.fspath(path), os.path.realpath(path), text), find_on_disk(read_text, folder)


def _parse(source: SourceFile, find: Finder, *, is_part: bool = False) -> RuleBase:
    reader = _Reader(source, scope := Scope(), find)
    base = reader.whole_base(is_part=is_part)
    if scope.faults:
        raise RulesError.of(scope.faults, source.text, source.name, reader.included_texts)
    return base


def parse_partially(
    text: str, path: str | None = None, folder: files.PathLike | None = None, *, is_part: bool = False
) -> PartialParse:
    """Read as much as can be read, and note where every name, term and value stands. Never raises."""
    scope = Scope(keep_occurrences=True)
    source, find = _locate(text, path, folder) if path else (SourceFile("", "", text), refuse_includes)
    base = _Reader(source, scope, find).whole_base(is_part=is_part)
    return PartialParse(base, sorted(set(scope.faults)), sorted(set(scope.occurrences)))


def parse_statements(text: str, within: RuleBase, source: str = "<text>") -> tuple[Statement, ...]:
    """Statements that may use, or declare anew, the names of `within`."""
    scope = Scope()
    known: list[Declared] = [*within.variables.values(), *within.lists.values(), *within.concepts.values()]
    for declared in known:
        scope.adopt(declared)
    statements = _Reader(SourceFile(source, "", text), scope, refuse_includes).statements()
    if scope.faults:
        raise RulesError.of(scope.faults, text, source)
    return statements


class _Reader:
    def __init__(self, source: SourceFile, scope: Scope, find: Finder) -> None:
        self._source, self._scope, self._find = source, scope, find
        self._lines: list[str] = []  # These three are of the base's own file.
        self._comments: dict[int, str] = {}
        self._own: list[list[Token]] = []
        self._layout = Layout(self._lines, self._comments)
        self._statement_tokens: list[list[Token]] = []  # The tokens of each statement, included ones too.
        self._own_positions: dict[int, int] = {}  # From among those, to among its own.
        self._includes: dict[int, tuple[SourceFile, int]] = {}  # By position: the file, and where its statements end.
        self._files: dict[str, SourceFile] = {}  # The included ones, by path.
        self._room = {"bytes": MAX_MEGABYTES * 2**20, "RULE": MAX_RULES, "INPUT": MAX_INPUTS}
        self._concluded: set[str] = set()
        self._all_understood = True  # Until then, what seems to be missing may only be unreadable.

    @property
    def included_texts(self) -> dict[str, str]:
        return {each.name: each.text for each in self._files.values()}

    def whole_base(self, *, is_part: bool = False) -> RuleBase:
        statements, scope = self.statements(), self._scope
        last_comment = max(self._comments, default=0)
        closing = self._layout.between(self._own[-1][-1].line if self._own else 0, last_comment + 1)
        base = RuleBase(statements, closing, "\r\n" if "\r\n" in self._source.text else "\n")
        with suppress(TooManyFaults):
            if self._all_understood:
                concluded = {name for name in base.concepts if fold(name) in self._concluded}
                for fault in _find_omissions(base, concluded, is_part=is_part):
                    scope.report(fault)
            for fault in _find_structural_faults(base):
                scope.report(fault)
        return base if scope.faults else mark_stale(base)

    def statements(self) -> tuple[Statement, ...]:
        found: dict[int, Statement] = {}
        try:
            self._cut([self._source], self._lines, self._comments)
            found.update(self._read())
        except (Refusal, TooManyFaults) as stop:
            self._all_understood = False
            if isinstance(stop, Refusal) and stop.fault:
                self._scope.faults.append(stop.fault)
        found = _without_other_titles({index: self._place(found[index], index) for index in sorted(found)})
        for index, (source, end) in self._includes.items():
            brought = (found[at] for at in range(index + 1, end) if at in found and at not in self._includes)
            is_own = index in self._own_positions
            include = Include(self._statement_tokens[index][1].value, source, tuple(brought) * is_own)
            found[index] = self._place(include, index)
        return tuple(found[index] for index in sorted(found))

    def _cut(self, chain: list[SourceFile], lines: list[str], comments: dict[int, str]) -> None:
        """Find the statements of the last file in a chain of includes. Past a limit, none is parsed."""
        text, file = chain[-1].text, chain[-1].name if chain[1:] else ""
        subject = "With this file, the base has" if file else "This file has"
        self._room["bytes"] -= len(text.encode(errors="replace"))
        if self._room["bytes"] < 0:
            what = "With this file, the base" if file else "This text"
            raise Refusal(FILE_START._replace(file=file), f"{what} is larger than the limit of {MAX_MEGABYTES} MB.")
        lines += split_lines(text)
        for keyword, limit in (("RULE", MAX_RULES), ("INPUT", MAX_INPUTS)):
            places = list(islice(keyword_places(lines, keyword), self._room[keyword] + 1))
            self._room[keyword] -= len(places)
            if self._room[keyword] < 0:
                message = f"{subject} more than the limit of {limit:,} {keyword.lower()}s."
                raise Refusal(places[-1]._replace(file=file), message)
        for tokens in split_statements(scan(lines, comments, file)):
            _check_size(tokens)
            if not file:
                self._own_positions[len(self._statement_tokens)] = len(self._own)
                self._own.append(tokens)
            if not (file and tokens[0].type == "NETWORK"):  # That network is for the other file alone.
                self._statement_tokens.append(tokens)
            if tokens[0].type == "INCLUDE":
                self._include(tokens[1], chain)

    def _include(self, name: Token, chain: list[SourceFile]) -> None:
        """A fault here ends the reading: every name from that file would be another."""
        index, lead = len(self._statement_tokens) - 1, f"{quoted(name.value)} cannot be included"
        if not name.value.strip() or not name.value.isprintable():
            raise Refusal(name, "INCLUDE needs the name of a file.")
        try:
            source = self._find(name.value, chain[-1])
        except HesError as error:
            raise Refusal(name, f"{lead}: {split_lines(str(error))[0]}") from None
        if source.path in (paths := [each.path for each in chain]):
            first, *others = (each.name for each in (*chain[paths.index(source.path) :], source))
            raise Refusal(name, f"{lead}, as that makes a circle: {first} includes {', which includes '.join(others)}.")
        if source.path not in self._files:  # One that two files include counts once.
            if len(self._files) == MAX_INCLUDES:
                raise Refusal(name, f"{lead}: that is past the limit of {MAX_INCLUDES} included files.")
            self._files[source.path] = source
            self._cut([*chain, source], [], {})
        self._includes[index] = source, len(self._statement_tokens)

    def _read(self) -> Iterator[tuple[int, Statement]]:
        """Each statement that has no fault, with its position. Declarations go first, so order does not matter."""
        scope = self._scope
        keep_categories_called_date(self._statement_tokens)
        extensions: dict[str, list[Syntax]] = {}
        for tokens in sorted((x for x in self._statement_tokens if x[0].type == "EXTEND"), key=lambda x: not x[0].file):
            with scope.part():
                extensions.setdefault(fold(tokens[1].value), []).append(self._parse(tokens))
        declarations = {
            index: declaration
            for index, tokens in enumerate(self._statement_tokens)
            if tokens[0].type in DECLARATIONS and (declaration := self._declare(tokens, extensions))
        }
        for index, tokens in enumerate(self._statement_tokens):
            refusals = scope.refusals
            try:
                if index in declarations:
                    yield index, cast(Statement, complete(*declarations[index], scope))
                elif tokens[0].type == "EXTEND":
                    yield index, Extension(scope.find(tokens[1]).name)
                elif tokens[0].type == "INCLUDE":
                    self._parse(tokens)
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

    def _declare(self, tokens: list[Token], extensions: dict[str, list[Syntax]]) -> tuple[Declared, Syntax] | None:
        scope, refusals, declaration = self._scope, self._scope.refusals, None
        with scope.part():
            syntax = self._parse(tokens)
            for extension in extensions.get(fold(tokens[1].value), ()):
                with scope.part():
                    extend(syntax, extension)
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

    def _place(self, statement: Statement, index: int) -> Statement:
        if index not in self._own_positions:
            tokens = self._statement_tokens[index]
            return replace(statement, place=tokens[0].through(tokens[-1]))
        pieces, index = self._own, self._own_positions[index]
        previous_line = pieces[index - 1][-1].line if index else 0
        next_line = pieces[index + 1][0].line if index + 1 < len(pieces) else len(self._lines) + 1
        return self._layout.attach(statement, pieces[index][0].through(pieces[index][-1]), previous_line, next_line)


def _without_other_titles(found: dict[int, Statement]) -> dict[int, Statement]:
    """An included file may be a base of its own. Its TITLE serves only where there is no other."""
    titles = [index for index, each in found.items() if isinstance(each, Title)]
    kept = min(titles, key=lambda index: found[index].is_included, default=None)
    return {
        index: each for index, each in found.items() if index not in titles or index == kept or not each.is_included
    }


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


def _find_structural_faults(base: RuleBase) -> Iterator[Fault]:
    """What is wrong even if some statements could not be read."""
    extended: set[tuple[str, str]] = set()
    for extension in base.every(Extension):
        place = extension.place or FILE_START
        if (place.file, extension.name) in extended:
            yield Fault(place, f"EXTEND is repeated for {print_name(extension.name)}.")
        extended.add((place.file, extension.name))
    for kind, keyword in ((Title, "TITLE"), (LogicChoice, "LOGIC"), (NetworkLink, "NETWORK")):
        for statement in base.every(kind)[1:]:
            if kind is LogicChoice and statement == (first := base.every(kind)[0]) and _in_two_files(first, statement):
                continue
            yield Fault(statement.place or FILE_START, f"{keyword} is repeated: a file can have only one.")
    for name, variable in base.variables.items():
        behind = needed_by(base, [name]) if variable.directions else ()
        for each in (each for each in variable.directions if each.output in behind):
            message = f"{print_name(name)} depends on {print_name(each.output)}, so it cannot raise or lower that."
            yield Fault(each.place or FILE_START, message)
    needs = {name: list(used) for name, used in base.dependencies.items()}
    while True:
        try:
            order = list(TopologicalSorter(needs).static_order())
            break
        except CycleError as error:
            cycle = error.args[1][::-1]
            path = listed(map(print_name, cycle[1:]), "then", most=20)
            message = f"This makes a cycle: {print_name(cycle[0])} depends on {path}. Nothing may depend on itself."
            yield Fault(_place_of_use(base, cycle[0], cycle[1]), message)
            needs[cycle[0]].remove(cycle[1])
    yield from _long_chain(base, needs, order)


def _in_two_files(one: Statement, other: Statement) -> bool:
    return bool(one.place and other.place and one.place.file != other.place.file)


def _place_of_use(base: RuleBase, user: str, used: str) -> Place:
    parts = (part for source in base.sources[user] for part in walk(source))
    return (
        next(part.place for part in parts if used in (getattr(part, "name", None), getattr(part, "other", None)))
        or FILE_START
    )


def _long_chain(base: RuleBase, needs: dict[str, list[str]], order: list[str]) -> Iterator[Fault]:
    others = {name for name in base.variables if needs.get(name)}
    for links, noun in ((base.concepts.keys(), "concepts"), (others, "inputs, derived numbers and outputs")):
        length: dict[str, int] = {}
        for name in order:
            length[name] = (name in links) + max((length[used] for used in needs.get(name, ())), default=0)
            if length[name] > MAX_CHAIN:
                declared = base.concepts.get(name) or base.variables[name]
                message = f"{print_name(name)} ends a chain of {noun} that is longer than the limit of {MAX_CHAIN}."
                yield Fault(declared.place or FILE_START, message)
                break


def _find_omissions(base: RuleBase, concluded: set[str], *, is_part: bool) -> Iterator[Fault]:
    """What is missing, given the names that rules conclude. The base must have all of the file's declarations."""
    if not base.statements:
        yield Fault(FILE_START, "There is nothing in this file yet. It needs at least an INPUT, an OUTPUT and a RULE.")
    elif not base.outputs and not is_part:
        yield Fault(FILE_START, "There is no OUTPUT. Declare the question to answer, as in OUTPUT risk: low, high.")
    if ruleless := base.concepts.keys() - concluded:
        for part in (part for each in base.sources.values() for source in each for part in walk(source)):
            if isinstance(part, Holds) and part.name in ruleless:
                ruleless.remove(part.name)
                name = print_name(part.name)
                message = f"The concept {name} is used, but no rule concludes it. Add a rule that ends in THEN {name}."
                yield Fault(part.place or FILE_START, message)
