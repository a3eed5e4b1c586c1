"""Checks of how a numeric output is to be estimated."""

from collections.abc import Mapping, Sequence

from hes.counting import listed
from hes.language.scope import Refusal, Scope, suggestion
from hes.language.shapes import MONOTONE
from hes.language.source import fold
from hes.language.tree import Output
from hes.language.words import Token, print_name


def read_choice(keyword: str, token: Token, choices: Sequence[str]) -> str:
    if (word := fold(token.value)) not in choices:
        raise Refusal(token, f"{keyword} is {listed(choices, 'or')}.{suggestion(word, choices)}")
    return word


def check_estimation(output: Output, heading: Token, clauses: Mapping[str, Token], scope: Scope) -> None:
    """Refuse terms and clauses that do not go together."""
    name, settings = print_name(output.name), output.settings
    if fold(output.name) in scope.unreadable:
        return
    if not output.terms:
        raise Refusal(
            heading, f"{name} needs terms for rules to conclude, such as low = triangle(0, 5, 10) or low = 5."
        )
    for term in output.terms:
        if bool(term.formula) != bool(output.terms[0].formula):
            raise Refusal(term.place, f"The terms of {name} must be all shapes, or all numbers and formulas.")
        if settings.style == "tsukamoto" and term.shape not in MONOTONE:
            needs = f"METHOD {settings.method} needs terms that are numbers, formulas or shapes that only rise or fall"
            raise Refusal(term.place, f"{needs}, and {print_name(term.name)} is a {term.shape}.")
    if settings.style != "mamdani":
        for word in clauses.keys() & {"IMPLICATION", "HEDGING"}:
            raise Refusal(clauses[word], f"{word} has no effect under METHOD {settings.method}. Leave it out.")
    elif output.terms[0].formula:
        raise Refusal(clauses["METHOD"], f"METHOD {settings.method} needs terms that are shapes.")
    elif not output.extent:
        raise Refusal(heading, f"{name} needs a range to estimate within, as in OUTPUT {name}: number 0 .. 100.")
