"""Lark's tables for the grammar, stored, since working them out takes longer than most commands.

After a change to the grammar or an upgrade of Lark, store them anew with `python -m hes.language.parse_tables`.
Until then they are worked out in each process. Lark's own cache is of no use here, as it loads a pickle.
"""

import json
import zlib
from pathlib import Path
from typing import Any

import lark
from lark.grammar import Rule
from lark.lexer import TerminalDef

STORED = Path(__file__).with_suffix(".json")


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
    from hes.language.grammar import GRAMMAR

    store(GRAMMAR)
