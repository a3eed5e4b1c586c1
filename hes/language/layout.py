"""Gives each statement its place, its comments and its author's own text."""

from collections.abc import Iterable
from dataclasses import replace

from hes.language.source import Comments, Place, Written
from hes.language.tree import Statement, Term, Variable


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
