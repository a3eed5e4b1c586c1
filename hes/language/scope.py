"""The names that a file declares, and the reading of single words against them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from math import isfinite
from typing import Literal, NamedTuple

from hes.counting import listed
from hes.errors import did_you_mean
from hes.language.faults import Fault
from hes.language.limits import MAX_FAULTS
from hes.language.source import Place, fold
from hes.language.tree import Concept, Derived, Input, Output, Value, Variable
from hes.language.words import WHOLE_NUMBER, Token, print_label, print_name, print_number, quoted

Declared = Variable | Concept
Role = Literal["name", "term", "value", "rule", "test"]
TRUTHS = {"yes": 1.0, "no": 0.0}


class Occurrence(NamedTuple):
    """One mention of something declared. Mentions of the same thing have the same role, owner and name."""

    place: Place  # With its quotes, if it has any.
    role: Role  # "name" is that of an input, a derived number, a concept or an output.
    owner: str  # The variable that a term or value belongs to; otherwise "".
    name: str  # As it was declared.
    declares: bool


class Refusal(Exception):
    """Gives up one part of a statement. It has no fault where the cause is reported elsewhere."""

    def __init__(self, at: Token | Place | None = None, message: str = "") -> None:
        self.fault = None if at is None else Fault(at.place if isinstance(at, Token) else at, message)


class TooManyFaults(Exception):
    pass


class Scope:
    def __init__(self, *, keep_occurrences: bool = False) -> None:
        self.faults: list[Fault] = []
        self.refusals = 0
        self.occurrences: list[Occurrence] = []
        self.declared: dict[str, Declared] = {}
        self.unreadable: set[str] = set()  # Names whose declarations have a fault, folded.
        self._keep_occurrences = keep_occurrences
        self._spellings: dict[tuple[Role, str], dict[str, str]] = {}
        self._lines: dict[tuple[Role, str, str], int] = {}

    def report(self, fault: Fault | None) -> None:
        self.refusals += 1
        if fault:
            self.faults.append(fault)
            if len(self.faults) >= MAX_FAULTS:
                raise TooManyFaults

    @contextmanager
    def part(self) -> Iterator[None]:
        """Report a refusal in the block, and go on after it."""
        try:
            yield
        except Refusal as refusal:
            self.report(refusal.fault)

    def adopt(self, declared: Declared) -> None:
        """Make a declaration known, with its values and terms."""
        self.declared[declared.name] = declared
        self._spellings.setdefault(("name", ""), {})[fold(declared.name)] = declared.name
        if isinstance(declared, Variable):
            self._spellings["value", declared.name] = {fold(value): value for value in declared.values}
            self._spellings["term", declared.name] = {fold(term.name): term.name for term in declared.terms}

    def declare(self, token: Token, role: Role, owner: str = "") -> str:
        name, key = token.value, fold(token.value)
        if not name.strip():
            raise Refusal(token, "A name or value cannot be empty.")
        if token.type == "NUMBER" and not WHOLE_NUMBER.fullmatch(name):
            raise Refusal(token, f"Only a whole number may stand bare here. Put it in double quotes: {quoted(name)}.")
        if line := self._lines.get((role, owner, key)):
            what = f"{role} {print_label(name)}" + (f" of {print_name(owner)}" if owner else "")
            raise Refusal(token, f"The {what} is repeated: it is already declared on line {line}.")
        self._lines[role, owner, key] = token.line
        if self._keep_occurrences:
            self.occurrences.append(Occurrence(token.place, role, owner, name, True))
        return name

    def _spelling(self, token: Token, role: Role, owner: str = "") -> str | None:
        name = self._spellings.get((role, owner), {}).get(fold(token.value))
        if name is not None and self._keep_occurrences:
            self.occurrences.append(Occurrence(token.place, role, owner, name, False))
        return name

    def find(self, token: Token) -> Declared:
        if (name := self._spelling(token, "name")) is not None:
            return self.declared[name]
        if fold(token.value) in self.unreadable:
            raise Refusal
        word = print_name(token.value)
        for (role, owner), spellings in self._spellings.items():
            if role != "name" and fold(token.value) in spellings:
                remedy = f"It is a {role} of {print_name(owner)}: write {print_name(owner)} IS {word}."
                raise Refusal(token, f"{word} is not declared as a name. {remedy}")
        hint = suggestion(token.value, self.declared) or " Declare it with INPUT, DERIVED, CONCEPT or OUTPUT."
        raise Refusal(token, f"{word} is not declared.{hint}")

    def member(self, variable: Variable, token: Token) -> str:
        """A term of a number, a value of a category or a class of an output."""
        role: Role = "term" if variable.kind == "number" else "value"
        if (name := self._spelling(token, role, variable.name)) is not None:
            return name
        if fold(variable.name) in self.unreadable:
            raise Refusal
        known = self._spellings[role, variable.name].values()
        noun = "class" if role == "value" and isinstance(variable, Output) else role
        choices = f"It has {listed(map(print_label, known))}." if known else "It has none declared."
        message = f"{print_label(token.value)} is not a {noun} of {print_name(variable.name)}."
        raise Refusal(token, f"{message}{suggestion(token.value, known)} {choices}")

    def value(self, variable: Variable, token: Token, *, others: bool = False) -> Value:
        """What a case could give for the variable. With `others`, a category need not be a declared one."""
        if token.type == "UNKNOWN":
            return None
        if variable.kind == "fact":
            if token.type == "NUMBER" and 0 <= number(token) <= 1:
                return number(token)
            if fold(token.value) not in TRUTHS:
                raise Refusal(token, f"{print_name(variable.name)} takes yes, no or a degree from 0 to 1.")
            return TRUTHS[fold(token.value)]
        if variable.kind == "number" and token.type == "NUMBER":
            if variable.range and not variable.range[0] <= number(token) <= variable.range[1]:
                span = " .. ".join(map(print_number, variable.range))
                raise Refusal(token, f"{token.value} is outside the range of {print_name(variable.name)}, {span}.")
            return number(token)
        if others and token.value.strip():
            return self._spelling(token, "value", variable.name) or token.value
        member = self.member(variable, token)
        if variable.kind == "number" and (isinstance(variable, Output) or not variable.term(member).plateau):
            raise Refusal(token, f"{print_name(member)} stands for no one interval of values. Give a number.")
        return member


def number(token: Token) -> float:
    if not isfinite(value := float(token.value)):
        raise Refusal(token, "This number is too large to compute with.")
    return value


def whole_number(token: Token, after: str) -> int:
    if not (value := number(token)).is_integer() or abs(value) > 1e9:
        raise Refusal(token, f"{after} takes a whole number, of at most nine digits.")
    return int(value)


def suggestion(word: str, known: Collection[str]) -> str:
    # The search takes time that grows with the square of a word's length.
    return did_you_mean(print_label(word), map(print_label, known)) if len(word) <= 100 else ""


def what_is(declared: Declared) -> str:
    """The start of a sentence, such as "age is a number"."""
    if isinstance(declared, Input):
        noun = {"number": "a number", "fact": "a yes/no fact", "category": "a category"}[declared.kind]
    else:
        noun = {Concept: "a concept", Derived: "a derived number", Output: "an output"}[type(declared)]
    return f"{print_name(declared.name)} is {noun}"
