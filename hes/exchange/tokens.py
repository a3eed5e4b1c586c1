"""The words of an FCL file, or of one rule or formula, taken one at a time."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hes.exchange.system import Unfit, read_number, shown
from hes.language.faults import MAX_NESTING, TOO_DEEP

WORD = r"(?:\d+(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?!\w)|[^\s\x00-/:-@\[-^`{-\x7f−]+(?:\.\w+)*|:=|\.\.|\S"


class Word(NamedTuple):
    text: str
    line: int


class Tokens:
    def __init__(self, words: Iterable[Word], last_line: int) -> None:
        self.words, self._end = list(words), Word("", last_line)
        self._at = self._depth = 0

    @classmethod
    def of_line(cls, text: str, line: int, pattern: str = WORD) -> "Tokens":
        return cls((Word(each, line) for each in re.findall(pattern, text)), line)

    @property
    def line(self) -> int:
        return self._word(0).line

    def peek(self, ahead: int = 0) -> str:
        """A coming word in capitals, or "" at the end."""
        return self._word(ahead).text.upper()

    def takes(self, *wanted: str) -> bool:
        """Take the next word if it is one of these."""
        found = self.peek() in wanted
        self._at += found
        return found

    def expect(self, wanted: str) -> None:
        if not self.takes(wanted):
            raise self.surprise(wanted if wanted.isidentifier() else f"'{wanted}'" if wanted else "the end of the line")

    def name(self, what: str = "a name") -> str:
        text = self._word(0).text
        if not text or (text.isascii() and not re.search(r"\w", text)):
            raise self.surprise(what)
        self._at += 1
        return text

    def has_number(self) -> bool:
        word = self.peek(self.peek() in ("-", "−", "+"))
        return bool(re.fullmatch(r"\.?\d[\d.E+-]*|INF|NAN", word))

    def number(self) -> float:
        if not self.has_number():
            raise self.surprise("a number")
        line, sign = self.line, -1 if self.takes("-", "−") else 1
        self.takes("+")
        return sign * read_number(self.name(), line)

    def surprise(self, expected: str) -> Unfit:
        text = self._word(0).text
        return Unfit(self.line, f"Expected {expected}, but found {shown(text) if text else 'nothing more'}.")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise Unfit(self.line, TOO_DEEP)
        yield
        self._depth -= 1

    def _word(self, ahead: int) -> Word:
        return self.words[self._at + ahead] if self._at + ahead < len(self.words) else self._end
