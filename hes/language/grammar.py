"""The grammar of one statement, Lark's tables for it, and the cutting of a file into statements."""

import json
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark import Lark
from lark.grammar import Rule
from lark.lexer import TerminalDef

from hes.language.faults import MAX_WORDS
from hes.language.lexer import DECLARATIONS, OPENERS, Token
from hes.language.shapes import RARE_HEDGES
from hes.language.tree import CHOICES

GRAMMAR = r"""
start: "TITLE" STRING                                       -> title
     | "LOGIC" NAME ["AND" NAME] ["OR" NAME]                -> logic
     | "NETWORK" STRING                                     -> network
     | "INPUT" name ":" (quantity | listed) clauses         -> input
     | "OUTPUT" name ":" listed clauses                     -> output
     | "OUTPUT" name ":" quantity estimation                -> output
     | "DERIVED" name ":" quantity "=" sum clauses          -> derived
     | "CONCEPT" name [STRING]                              -> concept
     | heading ":" "IF" condition "THEN" conclusions ["BECAUSE" STRING] -> rule
     | "DEFAULT" conclusion                                 -> default
     | "TEST" name ":" ["GIVEN" pairs] "EXPECT" expectations -> test

listed: NAME "/" NAME                                       -> fact
      | labels ["," OTHERS]                                 -> category
quantity: QUANTITY [number TO number] [STRING]
clauses: (term | clause)*
estimation: (output_term | clause)*
term: name "=" NAME "(" number ("," number)* RPAR [HEIGHT number]
output_term: name "=" SHAPE "(" number ("," number)* RPAR [HEIGHT number] -> term
           | name "=" sum                                   -> formula_term
clause: ASK [FIRST] STRING
      | (USUALLY | CLAMPED) number TO number
      | CHOICE NAME
      | OTHERWISE number
      | ONLY "IF" condition "ELSE" value
      | COLUMN STRING
      | CODES pairs
      | BLANK value
      | PROTECTED
      | COST label number
      | ADVICE label STRING
      | (NEEDS | MARGIN | CALIBRATION) number

heading: [LOCKED | DECISIVE] "RULE" label ["PRIORITY" number]
conclusions: conclusion ("," conclusion)*
conclusion: name ["WITH" number]                            -> conclude
          | name "IS" [NOT] HEDGE* label ["WITH" number]    -> vote
expectations: expectation (("," | "AND" | "EXPECT") expectation)*
expectation: name "IS" label [CONCLUDED]                    -> answer
           | name "=" number [WITHIN number] [CONCLUDED]    -> amount
           | name (UNSETTLED | UNDECIDED)                   -> verdict

?condition: part
          | part ("AND" part)+                              -> all
          | part ("OR" part)+                               -> any
?part: "(" condition ")"
     | NOT part                                             -> negation
     | AT "LEAST" number "OF" "(" condition ("," condition)* RPAR -> at_least
     | name                                                 -> bare
     | name "IS" [NOT] HEDGE* (NAME | STRING | UNKNOWN | number) -> has
     | name "IS" [NOT] "ONE" "OF" "(" labels RPAR           -> one_of
     | name (COMPARISON | EQUAL) label                      -> compare

?sum: product
    | sum (PLUS | MINUS) product                            -> operation
?product: factor
        | product (STAR | SLASH) factor                     -> operation
?factor: atom
       | atom CIRCUMFLEX factor                             -> operation
       | MINUS factor                                       -> negative
atom: NUMBER                                                -> constant
    | name                                                  -> named
    | NAME "(" sum ("," sum)* ")"                           -> call
    | "[" condition "]"                                     -> degree
    | "(" sum ")"                                           -> group

pairs: label "=" value ("," label "=" value)*
labels: label | labels "," label                            -> more_labels
?value: label | UNKNOWN
?label: NAME | STRING | number
?name: NAME | STRING
?number: NUMBER | (MINUS | PLUS) NUMBER                     -> signed

%declare NAME STRING NUMBER QUANTITY HEDGE COMPARISON TO OTHERS
%declare SHAPE HEIGHT USUALLY CLAMPED CHOICE OTHERWISE WITHIN
"""
# A terminal that is named above stays in the tree; one in quotes is dropped.
_KEPT = {
    "RPAR": ")",
    "EQUAL": "=",
    "PLUS": "+",
    "MINUS": "-",
    "STAR": "*",
    "SLASH": "/",
    "CIRCUMFLEX": "^",
    **{word: word for word in ("ASK", "FIRST", "ONLY", "COLUMN", "CODES", "BLANK", "PROTECTED", "COST", "ADVICE")},
    **{word: word for word in ("NEEDS", "MARGIN", "CALIBRATION", "LOCKED", "DECISIVE", "NOT", "AT", "UNKNOWN")},
    **{word: word for word in ("CONCLUDED", "UNSETTLED", "UNDECIDED")},
}
GRAMMAR += "".join(f'{name}: "{text}"\n' for name, text in _KEPT.items())
END = "$END"
FUNCTIONS = ("min", "max", "abs", "log", "sqrt", "exp", "sin", "cos")

# A keyword between these was meant as a name, as in `INPUT default: yes/no`, and opens no statement.
_BEFORE_NAMES = {*DECLARATIONS, "RULE", "DEFAULT", "IF", "THEN", "AND", "OR", "NOT", "IS", "COMMA", "COLON", "EQUAL"}
_AFTER_NAMES = {"COLON", "IS", "EQUAL", "COMPARISON", "COMMA", "RPAR", "RSQB", "AND", "OR", "THEN"}
_SIGNS_OF_SUMS = ("EQUAL", "PLUS", "MINUS", "STAR", "SLASH", "CIRCUMFLEX", "COMMA", "LPAR")
_NUMBER_STARTS = ("NUMBER", "MINUS", "PLUS")
STORED = Path(__file__).with_name("parse_tables.json")


class Syntax:
    """What the parser makes of a rule of the grammar: its label, and its trees and tokens, with None for a gap."""

    __slots__ = ("children", "data")

    def __init__(self, data: str, children: list[Any]) -> None:
        self.data, self.children = str(data), children


class _Shortcuts:
    """What is built while parsing instead of a tree."""

    def signed(self, children: list[Token]) -> Token:
        sign, digits = children
        column = sign.column if sign.line == digits.line else digits.column
        return Token("NUMBER", sign.value + digits.value, digits.line, column, digits.end_column)

    def labels(self, children: list[Token]) -> list[Token]:
        return children

    def more_labels(self, children: list[Any]) -> list[Token]:
        labels: list[Token] = children[0]
        labels.append(children[1])
        return labels


@cache
def _lark() -> Lark:
    return lalr_parser(GRAMMAR, transformer=_Shortcuts(), tree_class=Syntax)


def _fed(tokens: Iterable[Token]) -> Any:
    """Lark's interactive parser, once it has taken these tokens."""
    parser = _lark().parse_interactive("")
    feed: Any = parser.parser_state.feed_token  # It needs only a token's `type`, and ours are cheaper than Lark's.
    for token in tokens:
        feed(token)
    return parser


def parse_statement(tokens: list[Token]) -> Syntax:
    """Raises Lark's `UnexpectedToken`."""
    syntax: Syntax = _fed(tokens).feed_eof()
    return syntax


def may_follow(tokens: list[Token]) -> set[str]:
    """The types of token that could come after these."""
    return set(_fed(tokens).accepts())


def statements(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """The tokens of each statement. Each is parsed alone, so a fault in one hides nothing in the next."""
    current: list[Token] = []
    opening = False  # Whether the last token opens a statement, unless the next shows it to be a name.
    for token in tokens:
        if opening and (token.type not in _AFTER_NAMES or _lacks_only_a_name(current[-2], token)):
            yield _in_context(current[:-1])
            current = current[-1:]
        opening = token.type in OPENERS and bool(current) and _may_open(token, current[-1])
        current.append(token)
        if len(current) > 1000 and (len(current) > MAX_WORDS or current[0].type not in OPENERS):
            break  # It will be refused. A large table of cases, given by mistake, ends here.
    if current:
        yield _in_context(current)


def type_at(tokens: list[Token], index: int) -> str:
    return tokens[index].type if index < len(tokens) else END


def _may_open(token: Token, previous: Token) -> bool:
    if previous.type in ("LOCKED", "DECISIVE"):
        return token.type not in ("RULE", "LOCKED", "DECISIVE")
    return previous.line < token.line or previous.type not in _BEFORE_NAMES


def _lacks_only_a_name(before: Token, after: Token) -> bool:
    """Whether the keyword between these starts something like `RULE: IF …`."""
    return after.type == "COLON" and before.type not in _BEFORE_NAMES


def _in_context(tokens: list[Token]) -> list[Token]:
    """Settle the words whose type depends on their neighbours."""
    if tokens[0].type in DECLARATIONS:
        for index, token in enumerate(tokens[3:], 3):
            following = type_at(tokens, index + 1)
            if index == 3 and token.type == "NAME" and token.value.lower() == "number" and following != "COMMA":
                token.type = "QUANTITY"  # Elsewhere `number` is an ordinary name.
            elif token.type == "STRING" and following == "EQUAL" and tokens[0].type != "DERIVED":
                token.type = "NAME"  # A term's name, where a unit could stand.
    for index, token in enumerate(tokens):
        if token.type == "NAME" and index > 2:
            token.type = _contextual_type(tokens, index)
    return tokens


def _contextual_type(tokens: list[Token], index: int) -> str:
    """The words of numeric outputs are keywords only where no name could stand, so none needs quotes as a name."""
    word, before, after = tokens[index].value.lower(), tokens[index - 1].type, type_at(tokens, index + 1)
    if word in RARE_HEDGES and before in ("IS", "NOT", "HEDGE") and after in ("NAME", "STRING", "HEDGE"):
        return "HEDGE"
    if word == "within" and before == "NUMBER" and tokens[0].type == "TEST":
        return "WITHIN"
    if tokens[0].type not in DECLARATIONS or index == 3:
        return "NAME"
    is_estimate = tokens[0].type == "OUTPUT" and tokens[3].type == "QUANTITY"
    if is_estimate and before == "EQUAL" and after == "LPAR" and word not in FUNCTIONS:
        return "SHAPE"
    if before in (*_SIGNS_OF_SUMS, "COST"):
        return "NAME"
    if word in ("height", "usually", "clamped", "otherwise") and after in _NUMBER_STARTS:
        return word.upper()
    return "CHOICE" if word.upper() in CHOICES and after == "NAME" and before not in ("BLANK", "ELSE") else "NAME"


# Lark's tables for the grammar, stored, since working them out takes longer than most commands.
# After a change to the grammar or an upgrade of Lark, store them anew with `python -m hes.language.grammar`.
# Until then they are worked out in each process. Lark's own cache is of no use here, as it loads a pickle.


def lalr_parser(grammar: str, **options: Any) -> lark.Lark:
    """`options` are those that leave the tables as they are."""
    stored = json.loads(STORED.read_bytes(), object_hook=_with_number_keys)
    if stored["made_from"] != made_from(grammar):
        return lark.Lark(grammar, parser="lalr", lexer="basic", **options)
    stored["data"]["options"] |= options
    return lark.Lark.load(stored)


def made_from(grammar: str) -> dict[str, object]:
    return {"grammar": zlib.crc32(grammar.encode()), "lark": lark.__version__}


def store(grammar: str) -> None:
    data, memo = lark.Lark(grammar, parser="lalr", lexer="basic").memo_serialize([TerminalDef, Rule])
    tables = {"made_from": made_from(grammar), "data": data, "memo": memo}
    STORED.write_text(json.dumps(tables, separators=(",", ":")) + "\n")


def _with_number_keys(mapping: dict[str, Any]) -> dict[Any, Any]:
    """JSON turns the numbers of states, tokens and rules into text."""
    return {int(key): value for key, value in mapping.items()} if next(iter(mapping), "").isdigit() else mapping


if __name__ == "__main__":
    store(GRAMMAR)
