"""Changes to a file, mostly by whole words and lines, as a change of one byte seldom gets past a parser."""

import random
import re

import atheris

from hes.exchange import fcl, fis_reader, fuzzylite, syntax, terms
from hes.language import lexer, shapes, tree

_WORD = r"[A-Za-z_]\w*|-?(?:\d*\.)?\d+(?:e-?\d+)?|\s+|."
_CUTS = [re.compile(each, re.DOTALL) for each in (_WORD, _WORD, rf'"[^"]*"|\[[^][]*\]|\([^()]*\)|{_WORD}', r".*?\n|.+")]
# The dictionary. A word is swapped for another of its family, which often leaves the file sound.
_FAMILIES = [
    list(family)
    for family in (
        *(lexer.KEYWORDS, lexer.SIGNS, lexer.FUNCTIONS, shapes.SHAPES, tree.CHOICES, *tree.CHOICES.values()),
        [*shapes.HEDGES, *shapes.RARE_HEDGES, "not", "any"],
        *(terms.FUZZYLITE, terms.JFUZZYLOGIC, terms.MATLAB | terms.FUZZYLITE_IN_FIS, syntax.JFUZZYLOGIC_FUNCTIONS),
        *(fcl.ANDS, fcl.ORS, fcl.METHODS, fuzzylite.NORMS, fuzzylite.SUMS, fuzzylite.METHODS),
        *(fis_reader.ANDS, fis_reader.AGGREGATIONS, fis_reader.METHODS),
        ["and", "or"],
        ["true", "false", "null", "none", "[]", "{}"],
        ["ENABLED : FALSE;", "LOCK : RANGE;", "DEFAULT := NC;", "FUNCTION", "Function", "\nEnabled=0", "\nLockRange=1"],
    )
]
_FAMILY_OF = {word.lower(): [each for each in _FAMILIES if word in each] for family in _FAMILIES for word in family}
_NUMBERS = re.findall(r"\S+", "0 -0 1 -1 .5 2 1.2 .99 1e308 -1e308 1e154 1e-154 1e-320 1e20 1e999 inf -inf nan NaN")
_ODDITIES = ['""', "''", "\\ud800", "\\u{D800}", "²", "٣", "ß", "İ", "\0", "\r", "\u2028", "#", "9" * 5000]


def mutate(content, most, seed):
    chance = random.Random(seed)
    if chance.random() < 0.1 or not content:
        return atheris.Mutate(content, most)
    pieces = chance.choice(_CUTS).findall(content.decode(errors="surrogateescape"))
    known = [at for at, piece in enumerate(pieces) if piece.lower() in _FAMILY_OF]
    numbers = [at for at, piece in enumerate(pieces) if piece[-1].isdigit()]
    if known and chance.random() < 0.3:
        at = chance.choice(known)
        pieces[at] = chance.choice(chance.choice(_FAMILY_OF[pieces[at].lower()]))
    elif numbers and chance.random() < 0.4:
        pieces[chance.choice(numbers)] = chance.choice(_NUMBERS)
    else:
        at = chance.randrange(len(pieces))
        other = chance.choice(chance.choice([pieces, pieces, _ODDITIES, chance.choice(_FAMILIES)]))
        pieces[at] = chance.choice(["", other, f"{other} {pieces[at]}"])
    return "".join(pieces).encode(errors="surrogateescape")[:most]
