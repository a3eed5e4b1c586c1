"""What to offer at the cursor, and what to say about the name under it."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from hes.counting import listed
from hes.language.build_conditions import Occurrence, what_is
from hes.language.lexer import CLAUSES, DECLARATIONS, OPENERS, Token, print_label, print_name, scan
from hes.language.printer import print_statement, print_term
from hes.language.shapes import HEDGES, RARE_HEDGES, SHAPES
from hes.language.source import fold
from hes.language.tree import CHOICES, CONJUNCTIONS, DISJUNCTIONS, Concept, Input, Rule, RuleBase, Test, Variable
from hes.lsp.document import Document

_MOST_RULES = 8
_LOOK_BACK = 200  # Lines. No usual statement is longer.
_WORDS = ("NAME", "STRING", "UNCLOSED")
_BEFORE_A_CONDITION = ("IF", "AND", "OR", "NOT", "LPAR", "LSQB", "COMMA")
_STATEMENTS = sorted(OPENERS)
# By the keyword that opened this part of a statement.
_KEYWORDS_IN = {
    "RULE": ("IF", "PRIORITY"),
    "THEN": ("IS", "WITH", "BECAUSE"),
    "DEFAULT": ("IS", "WITH"),
    "TEST": ("GIVEN",),
    "EXPECT": ("IS", "CONCLUDED", "UNSETTLED", "UNDECIDED"),
    "LOGIC": ("additive", "minmax"),
}


class Offer(NamedTuple):
    text: str
    kind: Literal["name", "member", "keyword", "shape"]
    detail: str = ""


def completions(document: Document, line: int, column: int) -> tuple[int, list[Offer]]:
    """The column at which the word being typed begins, and what it could be."""
    lines = [*document.lines[max(0, line - _LOOK_BACK) : line - 1], document.lines[line - 1][: column - 1]]
    comments: dict[int, str] = {}
    tokens = list(scan(lines, comments))
    if len(lines) in comments:
        return column, []
    last = tokens[-1] if tokens else None
    if last and (last.line, last.end_column) == (len(lines), column) and (last.type in _WORDS or last.value.isalpha()):
        column = tokens.pop().column
    start = max((at for at, token in enumerate(tokens) if token.type in OPENERS), default=0)
    return column, list(_offers(document.reading.base, tokens[start:]))


def _offers(base: RuleBase, tokens: list[Token]) -> Iterable[Offer]:
    """`tokens` are those of the statement so far."""
    types = [token.type for token in tokens]
    if not tokens:
        return _keywords(*_STATEMENTS)
    if owner := _awaiting_member(base, tokens):
        return _members(owner, types)
    phase = next((each for each in reversed(types) if each in ("IF", "THEN", "GIVEN", "EXPECT", "ELSE")), types[0])
    last = types[-1]
    if last == "DEFAULT" or (phase in ("THEN", "EXPECT") and last in (phase, "COMMA")):
        return _names(base, [*(base.concepts if phase == "THEN" else ()), *base.outputs])
    if phase == "GIVEN":
        return _names(base, base.inputs) if last in (phase, "COMMA") else _keywords("EXPECT")
    if phase == "IF":
        if last in _BEFORE_A_CONDITION:
            return [*_names(base, [*base.variables, *base.concepts]), *_keywords("NOT", "AT LEAST")]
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


def _in_declaration(base: RuleBase, tokens: list[Token]) -> Iterable[Offer]:
    types = [token.type for token in tokens]
    is_number = len(tokens) > 3 and fold(tokens[3].value) == "number"
    is_estimate = is_number and types[0] == "OUTPUT"
    if is_estimate and tokens[-1].value.upper() in CHOICES:
        return _keywords(*CHOICES[tokens[-1].value.upper()])
    if types[-1] == "COLON":
        return _keywords("number", "yes/no") if types[0] == "INPUT" else _keywords("number")
    if types[-1] == "EQUAL" and (types[0] != "DERIVED" or types.count("EQUAL") > 1):
        shapes = [Offer(name, "shape", f"{name}({', '.join(shape.points)})") for name, shape in SHAPES.items()]
        return [*shapes, *_names(base, [*base.inputs, *base.derived] if is_estimate else [])]
    if (is_estimate or types[0] == "DERIVED") and types[-1] not in (*_WORDS, "NUMBER", "RPAR", "RSQB"):
        return _names(base, [*base.inputs, *base.derived])
    of_numbers = ["USUALLY", "CLAMPED", "HEIGHT"] if is_number else []
    of_estimates = [*CHOICES, "OTHERWISE"] if is_estimate else []
    return _keywords("ONLY IF", *CLAUSES, *of_numbers, *of_estimates, *_STATEMENTS)


def _awaiting_member(base: RuleBase, tokens: list[Token]) -> Variable | None:
    """The variable whose term or value comes next, as after `x IS NOT`, `x IS ONE OF (a,` or a test's `x =`."""
    types = [token.type for token in tokens]
    end = len(types)
    while types[end - 1] == "COMMA" and end > 2:
        end -= 2
    end = end - 3 if types[max(0, end - 3) : end] == ["ONE", "OF", "LPAR"] else len(types)
    while end and (types[end - 1] in ("NOT", "HEDGE") or fold(tokens[end - 1].value) in RARE_HEDGES):
        end -= 1
    is_given = types[0] == "TEST" and "EXPECT" not in types
    if end < 2 or not (types[end - 1] == "IS" or (types[end - 1] == "EQUAL" and is_given)):
        return None
    return next((each for name, each in base.variables.items() if fold(name) == fold(tokens[end - 2].value)), None)


def _members(variable: Variable, types: list[str]) -> Iterator[Offer]:
    yield from (Offer(print_name(term.name), "member", print_term(term)) for term in variable.terms)
    values = ("yes", "no") if variable.kind == "fact" else variable.values
    yield from (Offer(print_label(value), "member") for value in values)
    in_condition = "IF" in types and "THEN" not in types
    if types[-1] == "IS" and types[0] != "TEST":
        yield from _keywords("NOT")
    if variable.kind == "number" and types[0] != "TEST" and types[-1] in ("IS", "NOT"):
        yield from _keywords(*map(str.upper, (*HEDGES, *RARE_HEDGES)))
    if variable.kind == "category" and in_condition and types[-1] in ("IS", "NOT"):
        yield from _keywords("ONE OF")
    if isinstance(variable, Input) and types[-1] in ("IS", "NOT", "EQUAL"):
        yield from _keywords("UNKNOWN")


def _keywords(*words: str) -> list[Offer]:
    return [Offer(word, "keyword") for word in words]


def _names(base: RuleBase, names: Iterable[str]) -> list[Offer]:
    return [Offer(print_name(name), "name", what_is(base.variables.get(name) or base.concepts[name])) for name in names]


def description(base: RuleBase, of: Occurrence) -> str | None:
    """As lines of the language itself. None if its own statement has a fault."""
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
