"""Plain words for a statement that does not follow the grammar."""

import unicodedata

from hes.counting import listed
from hes.errors import did_you_mean
from hes.language.faults import Fault
from hes.language.grammar import END, may_follow
from hes.language.settings import CHOICES
from hes.language.shapes import HEDGES
from hes.language.slips import WORDS, Stop, likely_cause, touch
from hes.language.source import Place
from hes.language.words import DECLARATIONS, KEYWORDS, OPENERS, SIGNS, Token, quoted

_WORDING = {kind: f"'{sign}'" for sign, kind in SIGNS.items()} | {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "text in double quotes",
    "QUANTITY": "the word number",
    "COMPARISON": "a comparison such as >=",
    "COLON": "a colon (:)",
    "COMMA": "a comma",
    "HEDGE": ", ".join(HEDGES).upper(),
    "SHAPE": "a shape",
    "AT": "AT LEAST",
    "ONE": "ONE OF",
    "ONLY": "ONLY IF",
    END: "the next statement",
}
_CONTEXTUAL = ("ONLY", "USUALLY", "CLAMPED", "OTHERWISE", *CHOICES)


def syntax_fault(tokens: list[Token], unexpected: object) -> Fault:
    """The fault of a statement whose parsing stopped at `unexpected`, which is none of its tokens at its end."""
    index = next((index for index, token in enumerate(tokens) if token is unexpected), len(tokens))
    expected = may_follow(tokens[:index])
    if expected == {"EQUAL"} and (stray := _stray_word(tokens, index - 1)):
        return stray
    if index == len(tokens):
        last = tokens[-1]
        place = Place(last.line, last.end_column, last.line, last.end_column + 1)
        return Fault(place, f"This statement is not finished: expected {_choices(expected)}.")
    token = tokens[index]
    if token.type == "UNCLOSED":
        return Fault(token.place, "The closing double quote is missing. Quoted text must end on the line it starts on.")
    stop = Stop(tokens, index, expected)
    if known := _comma_in_number(stop) or _clashing_keywords(stop) or _keyword_as_name(stop):
        return known
    return Fault(token.place, f"Expected {_choices(expected)}, but found {_found(token)}. {likely_cause(stop)}".strip())


def _stray_word(tokens: list[Token], index: int) -> Fault | None:
    """Any extra word in a declaration is first taken for the name of a term, and only found out after it."""
    word, previous = tokens[index], tokens[index - 1]
    if tokens[0].type not in DECLARATIONS or previous.type in ("CODES", "COMMA"):
        return None
    if previous.line == word.line and tokens[0].type == "DERIVED" and "EQUAL" in {each.type for each in tokens[:index]}:
        hint = " In a formula, * multiplies."
    elif word.value.upper() == "OTHERWISE":
        hint = " For the class that holds when no rule says more, write DEFAULT."
    elif previous.line == word.line:
        hint = " A unit, or a value with spaces in it, goes in double quotes. Values are separated by commas."
    else:
        hint = did_you_mean(word.value, [*KEYWORDS, *_CONTEXTUAL]) or " A term is written like high = rising(140, 180)."
    return Fault(
        word.place, f"Expected a term, a clause such as ASK or the next statement, but found {_found(word)}.{hint}"
    )


def _choices(expected: set[str]) -> str:
    if expected >= OPENERS:
        return "a statement, which starts with a word such as INPUT, OUTPUT or RULE"
    if "QUANTITY" in expected and "NAME" in expected:
        return "the word number, yes/no, or a list of values"
    if {"PROTECTED", END} <= expected:
        goes_on = [_WORDING[kind] for kind in ("COMMA", "STAR") if kind in expected]
        return listed([*goes_on, "a term", "a clause such as ASK", _WORDING[END]], "or")
    hidden = {"STRING"} if "NAME" in expected else set()
    hidden |= {"MINUS", "PLUS"} if "NUMBER" in expected else set()
    hidden |= {"EQUAL"} if "COMPARISON" in expected else set()
    choices = sorted(_WORDING.get(kind, kind) for kind in expected - hidden - {END})
    return listed([*choices, _WORDING[END]] if END in expected else choices, "or")


def _found(token: Token) -> str:
    if not token.value.isprintable() and token.type != "STRING":
        odd = next(each for each in token.value if not each.isprintable())
        return f"an invisible character (U+{ord(odd):04X} {unicodedata.name(odd, 'CONTROL')})"
    text = token.value if len(token.value) <= 40 else token.value[:40] + "…"
    return quoted(text) if token.type == "STRING" else f"'{text}'"


def _comma_in_number(stop: Stop) -> Fault | None:
    for start in range(max(0, stop.index - 2), min(stop.index, len(stop.tokens) - 2)):
        whole, comma, part = stop.tokens[start : start + 3]
        if (whole.type, comma.type, part.type) == ("NUMBER", "COMMA", "NUMBER") and touch(comma, part):
            examples = f"{whole.value}.{part.value}"
            if len(part.value) == 3:
                examples += f" or {whole.value}{part.value}"
            return Fault(whole.through(part), f"A number takes a decimal point and no commas: write {examples}.")
    return None


def _clashing_keywords(stop: Stop) -> Fault | None:
    token = stop.found
    if token.type in ("AND", "OR") and {"AND", "OR"} & stop.expected:
        choices = "(a AND b) OR c, or a AND (b OR c)"
        return Fault(token.place, f"AND and OR cannot be mixed without parentheses. Write {choices}.")
    if {stop.previous.type, token.type} == {"LOCKED", "DECISIVE"}:
        return Fault(token.place, "A DECISIVE rule is locked already: leave out LOCKED.")
    return None


def _keyword_as_name(stop: Stop) -> Fault | None:
    # A keyword that can start a clause is only found out at the sign after it.
    if stop.index and stop.found.type in ("EQUAL", "COLON"):
        word, is_name, expectation = stop.previous, stop.tokens[0].type in DECLARATIONS, ""
    else:
        word, is_name, expectation = stop.found, _stands_for_name(stop), f"Expected {_choices(stop.expected)} here. "
    if not is_name or word.type not in KEYWORDS.values():
        return None
    remedy = f"To use it as a name or value, put it in double quotes: {quoted(word.value)}."
    return Fault(word.place, f"{word.value.upper()} is a keyword. {expectation}{remedy}")


def _stands_for_name(stop: Stop) -> bool:
    if stop.found.type in ("THEN", "AND", "OR", "ELSE", "WITH") and stop.following in (*WORDS, "NOT", "LPAR"):
        return False  # It does its usual job, and something before it is missing.
    return "NAME" in stop.expected and (END not in stop.expected or stop.following == "EQUAL")
