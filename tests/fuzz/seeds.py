"""Sound files for the fuzzer to start from. They are short, as a run takes time in proportion to its file."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import hes
from hes.cases.reader import read_cases
from hes.exchange.formats import convert_rules
from hes.network.file import encode_network
from hes.network.train import train
from tests.exchange.texts import TEXTS

STORED = Path(__file__).parents[1] / "fixtures" / "version_1"
_X = "INPUT x: number 0 .. 9 a = rising(1, 5)\n"
_Y = "OUTPUT y: p, q\n"
# Between them, these use every statement and clause.
RULES = [
    f'TITLE "t" LOGIC minmax AND product OR max NETWORK "n"\n{_Y}DEFAULT y IS p WITH .3 # Always.\n',
    f'{_X}{_Y}LOCKED RULE r: IF x IS NOT VERY a OR x >= 3 THEN y IS q WITH 0.8, y IS NOT p BECAUSE "b"\n',
    f"INPUT f: yes/no\nCONCEPT c\n{_Y}RULE r: IF AT LEAST 2 OF (f, NOT f, f IS no) THEN c\nRULE 2: IF c THEN y IS q\n",
    f'INPUT k: u, 2, ... COLUMN "K" CODES "U" = u, 9 = UNKNOWN BLANK u PROTECTED\n{_Y}'
    "DECISIVE RULE r PRIORITY 1: IF k IS ONE OF (u, 2) AND k IS NOT UNKNOWN THEN y IS p\n",
    f'INPUT f: yes/no ASK FIRST "f?"\n# Above.\n{_X} ONLY IF f ELSE a\n{_Y}RULE r: IF x < 2 THEN y IS q\n',
    f'{_X}DERIVED d: number 0 .. 99 "m" = -x ^ 2 / max(x, 1) + 3 * [x IS a] - log(x)\n  b = gaussian(0, 1) # Beside.\n'
    f"{_Y}RULE r: IF d IS b THEN y IS p\n",
    f'{_X}{_Y} COST p 3 ADVICE q "go" NEEDS 0.2 MARGIN 0.1 CALIBRATION 2\nRULE r: IF x = 1 THEN y IS p\n'
    'TEST "t": GIVEN x = a EXPECT y IS p CONCLUDED, y UNSETTLED\n',
    f"{_X}{_Y}OUTPUT z: 0, 1\nRULE r: IF x IS a THEN y IS p\nRULE s: IF y IS NOT q THEN z IS 1\n",
    f"{_X}OUTPUT n: number 0 .. 9 b = triangle(0, 2, 4) c = trapezoid(3, 4, 5, 9) HEIGHT 0.5\n"
    " METHOD bisector IMPLICATION product AGGREGATION sum\nRULE r: IF x IS a THEN n IS b\nDEFAULT n IS NOT c WITH .2\n",
    f"{_X}OUTPUT n: number USUALLY 0 .. 9 b = 2 * x + 1 c = 5 OTHERWISE 0\nRULE r: IF x IS a THEN n IS b\n"
    'RULE s: IF x IS SELDOM a THEN n IS c\nTEST "t": EXPECT n = 1 WITHIN 0.5\n',
    f"{_X} CLAMPED 1 .. 8\nOUTPUT n: number b = sigmoid(2, 1) METHOD weighted_average\nRULE r: IF x IS a THEN n IS b\n",
    f"{_X}OUTPUT n: number 0 .. 9 b = bell(4, 2, 1) c = points(0, 0, 5, 1) HEDGING strength\n{_Y}"
    "RULE r: IF x IS a THEN n IS VERY b, n IS c\nRULE s: IF n IS b AND n > 2 THEN y IS p\n",
    f"{_X}OUTPUT n: number 0 .. 9 b = two_gaussians(2, 1, 4, 1)\nRULE r: IF x IS a THEN n IS b\n",
]


@cache
def trained_base():
    base = hes.parse(f"{_X}INPUT f: yes/no\nCONCEPT c\n{_Y}RULE r: IF x IS a AND f THEN c\nRULE s: IF c THEN y IS q")
    rows = [{"x": x, "f": f, "y": "q" if x > 4 and f else "p"} for x in range(10) for f in (0, 1)]
    return train(base, read_cases(rows, base.rules).cases)


def seeds(target, folder):
    if target == "rules":
        return RULES
    if target in TEXTS:
        return [TEXTS[target], *_exported(target, folder)]
    if target == "consultation":
        return [(STORED / "consultation.json").read_text("utf-8")]
    return [encode_network(trained_base())]


def _exported(suffix, folder):
    for text in RULES:
        (path := folder / "seed.rules").write_text(text)
        with suppress(hes.HesError):
            yield convert_rules(path, f"seed.{suffix}").text
