"""The wording of a question, and of the help."""

from collections.abc import Container

from hes.counting import listed
from hes.explanation.text import TextLine
from hes.explanation.typed import as_typed
from hes.language.lexer import print_number
from hes.language.tree import Input

_MOST_HINTED = 12
COMMANDS = {
    "why": "why this question is being asked",
    "how": "how the votes stand, traced to the findings; or how NAME, for one rule or concept",
    "why not CLASS": "what stops that class, or that term of a numeric output",
    "what if NAME = VALUE": "try a value without keeping it",
    "NAME = VALUE": "give or change any answer; change NAME asks for it again",
    "back": "undo the last answer, change or load",
    "state": "the answers so far, and where they lead",
    "save FILE": "keep the answers in a file",
    "load FILE": "take the answers from such a file",
    "report FILE": "write the case as a page, .html or .md",
    "quit": "stop, with the result so far",
    "help": "this list",
}


def question_text(variable: Input) -> str:
    name = variable.name.replace("_", " ")
    return variable.question or f"{name[:1].upper()}{name[1:]}?"


def choices(variable: Input, crisp: Container[str]) -> list[str]:
    """The words that answer a question."""
    degrees = [] if variable.name in crisp else ["probably", "maybe", "unlikely"]
    words = ["yes", "no", *degrees] if variable.kind == "fact" else list(variable.values)
    return [*words, *(term.name for term in variable.terms), as_typed(variable, None)]


def hint(variable: Input, crisp: Container[str]) -> str:
    *words, unknown = choices(variable, crisp)
    if variable.kind == "number":
        words.insert(0, _any_number(variable))
    if len(words) > _MOST_HINTED:
        words[_MOST_HINTED - 1 :] = [f"{len(words) - _MOST_HINTED + 1:,} more"]
    if variable.kind == "fact" and variable.name not in crisp:
        words.append("a degree such as 0.7")
    if variable.allows_others:
        words.append("another value")
    return listed([*words, unknown], "or", most=len(words) + 1)


def _any_number(variable: Input) -> str:
    if variable.range:
        low, high = map(print_number, variable.range)
        return f"a number from {low} to {high} {variable.unit}".rstrip()
    return f"a number in {variable.unit}" if variable.unit else "a number"


def help_lines() -> list[TextLine]:
    width = max(map(len, COMMANDS))
    return [
        TextLine("Type an answer, or unknown if you do not have it. At any question you may also type:"),
        *(TextLine(meaning, lead=f"  {usage:{width}}  ") for usage, meaning in COMMANDS.items()),
        TextLine("Where a command is also an answer to the question, put / before it: /back.", "aside"),
    ]
