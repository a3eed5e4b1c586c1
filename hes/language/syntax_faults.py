"""Plain words for a statement that does not follow the grammar."""

import unicodedata

from hes.counting import listed
from hes.errors import did_you_mean
from hes.language.faults import Fault
from hes.language.grammar import END, may_follow, type_at
from hes.language.settings import CHOICES
from hes.language.shapes import HEDGES
from hes.language.source import Place
from hes.language.words import CLAUSES, DECLARATIONS, KEYWORDS, OPENERS, SIGNS, Token, quoted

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
_UNEQUAL = "For 'not equal', write NOT x = 3 for a number, or x IS NOT a for a category."
_SIGN_HINTS = {
    "==": "Write a single = for a number, or IS for a category.",
    **dict.fromkeys(("!=", "<>", "≠"), _UNEQUAL),
    "=>": "Write >= for 'at least', or THEN before a conclusion.",
    "=<": "Write <= for 'at most'.",
    "%": "Leave out the percent sign. A weight is a share of 1, so 80% is written 0.8.",
    "&": "Write AND.",
    "|": "Write OR.",
    "!": "Write NOT.",
    **dict.fromkeys(";.", "A statement needs no mark at its end, and lists are separated by commas."),
    **dict.fromkeys("'‘’`", 'Text and unusual names go in double quotes, "like this".'),
    "\x00": "The file seems not to be plain UTF-8 text. Save it again with the encoding UTF-8.",
}
_QUOTE_IT = " A name or value with spaces or signs in it, or a digit at its start, goes in double quotes."
_CONTEXTUAL = ("ONLY", "USUALLY", "CLAMPED", "OTHERWISE", *CHOICES)
_WORDS = ("NAME", "NUMBER", "ODD")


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
    if known := _known_mistake(tokens, index, expected):
        return known
    hint = _hint(tokens, index, expected)
    return Fault(token.place, f"Expected {_choices(expected)}, but found {_found(token)}.{hint}")


def _stray_word(tokens: list[Token], index: int) -> Fault | None:
    """Any extra word in a declaration is first taken for the name of a term, and only found out after it."""
    word, previous = tokens[index], tokens[index - 1]
    if tokens[0].type not in DECLARATIONS or previous.type in ("CODES", "COMMA"):
        return None
    if previous.line == word.line:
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
        goes_on = [_WORDING[kind] for kind in ("COMMA", "PLUS") if kind in expected]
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


def _touch(left: Token, right: Token) -> bool:
    return left.line == right.line and left.end_column == right.column


def _known_mistake(tokens: list[Token], index: int, expected: set[str]) -> Fault | None:
    token = tokens[index]
    for start in range(max(0, index - 2), min(index, len(tokens) - 2)):
        whole, comma, part = tokens[start : start + 3]
        if (whole.type, comma.type, part.type) == ("NUMBER", "COMMA", "NUMBER") and _touch(comma, part):
            examples = f"{whole.value}.{part.value}" + f" or {whole.value}{part.value}" * (len(part.value) == 3)
            return Fault(whole.through(part), f"A number takes a decimal point and no commas: write {examples}.")
    if token.type in ("AND", "OR") and {"AND", "OR"} & expected:
        choices = "(a AND b) OR c, or a AND (b OR c)"
        return Fault(token.place, f"AND and OR cannot be mixed without parentheses. Write {choices}.")
    if token.type == "DECISIVE" and index and tokens[index - 1].type == "LOCKED":
        return Fault(token.place, "A DECISIVE rule is locked already: leave out LOCKED.")
    # A keyword that can start a clause is only found out at the sign after it.
    suspect = tokens[index - 1] if index and token.type in ("EQUAL", "COLON") else token
    if suspect.type in KEYWORDS.values() and _meant_as_name(suspect, tokens, index, expected):
        remedy = f"To use it as a name or value, put it in double quotes: {quoted(suspect.value)}."
        if suspect is token:
            remedy = f"Expected {_choices(expected)} here. {remedy}"
        return Fault(suspect.place, f"{suspect.value.upper()} is a keyword. {remedy}")
    return None


def _meant_as_name(keyword: Token, tokens: list[Token], index: int, expected: set[str]) -> bool:
    if keyword is not tokens[index]:
        return tokens[0].type in DECLARATIONS
    if keyword.type in ("THEN", "AND", "OR", "ELSE", "WITH") and type_at(tokens, index + 1) in (*_WORDS, "NOT", "LPAR"):
        return False  # It does its usual job, and something before it is missing.
    return "NAME" in expected and (END not in expected or type_at(tokens, index + 1) == "EQUAL")


def _hint(tokens: list[Token], index: int, expected: set[str]) -> str:
    """A sentence about the likeliest cause, with its leading space, or nothing."""
    token, previous = tokens[index], tokens[max(0, index - 1)]
    if token.type == "ODD" and token.value in _SIGN_HINTS:
        return f" {_SIGN_HINTS[token.value]}"
    if (
        token.type == "NAME"
        and len(token.value) > 1
        and (close := did_you_mean(token.value, expected & KEYWORDS.keys()))
    ):
        return close
    if token.type == "AND" and any(each.type in ("THEN", "GIVEN") for each in tokens[:index]):
        return " Here a list is separated by commas, not by AND."
    if token.type == "SLASH" and (index == 0 or previous.line < token.line):
        return " A comment starts with #."
    if token.type == "IF" and (index == 0 or END in expected):
        return " A rule starts with its name, as in RULE my_rule: IF …"
    if token.type == "ELSE" and END in expected:
        return " A rule has no ELSE. Write a second rule, or a DEFAULT."
    if token.type in ("NUMBER", "COMPARISON") and "AT" in expected:
        return " Every comparison starts with a name, as in age > 18 AND age < 65."
    if index == 4 and tokens[0].type in DECLARATIONS and token.type in ("NUMBER", "STRING") and previous.type == "NAME":
        return did_you_mean(previous.value, ["number"]) or " Values are separated by commas."
    if "QUANTITY" in expected and token.type == "COMPARISON":
        return _QUOTE_IT
    if "TO" in expected:
        return " A range is written like 0 .. 100."
    if END in expected and (token.type in (*CLAUSES, "ONLY") or type_at(tokens, index + 1) == "EQUAL"):
        return " A clause or a term goes directly under the INPUT or OUTPUT that it belongs to."
    if token.type == "ODD" and token.value[0].isdigit() and "NUMBER" in expected:
        return " A number has no unit after it, and a value such as 1st goes in double quotes."
    if "COLON" in expected and not any(each.type == "COLON" for each in tokens[index:]):
        return ""
    if token.type == "NAME" and previous.line < token.line and END in expected:
        return did_you_mean(token.value, OPENERS)
    joined = previous.type in _WORDS and (_touch(previous, token) or token.type in _WORDS)
    if token.type == "ODD" or (index and joined and previous.line == token.line):
        return _QUOTE_IT
    return ""
