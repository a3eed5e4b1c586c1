"""Fuzz one reader with Atheris: `python -m tests.fuzz TARGET FOLDER [SECONDS]`.

FOLDER keeps the corpus, and in `finds` the shortest file for each distinct fault. The exit status is 1 if there is any.
"""

import os
import random
import re
import sys
import traceback
from pathlib import Path

import atheris

# The engine and the explanations run uninstrumented: the branches that matter here are the readers'.
with atheris.instrument_imports(include=["hes.language", "hes.exchange", "hes.network.file", "hes.explanation.saved"]):
    from hes import HesError
    from hes.exchange.terms import FUZZYLITE, JFUZZYLOGIC, MATLAB
    from hes.language.shapes import SHAPES
    from tests.fuzz.targets import TARGETS, seeds

WORD = rb"[A-Za-z_]\w*|-?[0-9.]+|\s+|."
CUTS = [re.compile(each, re.DOTALL) for each in (WORD, WORD, rb'"[^"]*"|\[[^][]*\]|' + WORD, rb"[^\n]*\n?")]
SHAPE_NAMES = [name.encode() for names in (SHAPES, FUZZYLITE, JFUZZYLOGIC, MATLAB) for name in names]
AWKWARD = [
    *b"0 -0 1 -1 .5 2 1e308 -1e308 1e999 1e-320 1e20 inf nan NaN null true [] {} \"\" '' \\ud800".split(),
    *(each.encode() for each in ("²", "٣", "ß", "İ", "\0", "\r", "\u2028", "9" * 5000)),
]


def mutate(content, most, seed):
    """Mostly by whole words and lines, as a change of one byte seldom gets past a parser."""
    chance = random.Random(seed)
    if chance.random() < 0.2 or not content:
        return atheris.Mutate(content, most)
    pieces = chance.choice(CUTS).findall(content)
    shapes = [index for index, piece in enumerate(pieces) if piece in SHAPE_NAMES]
    numbers = [index for index, piece in enumerate(pieces) if piece[-1:].isdigit()]
    if shapes and chance.random() < 0.2:
        pieces[chance.choice(shapes)] = chance.choice(SHAPE_NAMES)
    elif numbers and chance.random() < 0.4:
        pieces[chance.choice(numbers)] = chance.choice(AWKWARD)
    else:
        at, other = chance.randrange(len(pieces)), chance.choice(pieces)
        pieces[at] = chance.choice([b"", other, other + b" " + pieces[at], chance.choice(AWKWARD)])
    return b"".join(pieces)[:most]


def keep(content, error, finds):
    frame = [each for each in traceback.extract_tb(error.__traceback__) if "site-packages" not in each.filename][-1]
    path = finds / f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
    if not path.exists() or len(content) < path.stat().st_size:
        path.write_bytes(content)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), errors="replace")


def fuzz(target, folder, seconds):
    def attempt(content):
        try:
            TARGETS[target](content, folder)
        except HesError:
            pass
        except Exception as error:
            keep(content, error, folder / "finds")

    limits = [f"-max_total_time={seconds}", "-timeout=20", "-max_len=12000", "-len_control=0"]
    atheris.Setup(
        [target, str(folder / "corpus"), f"-artifact_prefix={folder}/finds/", *limits], attempt, custom_mutator=mutate
    )
    atheris.Fuzz()


def main(target, parent, seconds="60"):
    folder = Path(parent, target)
    for name in ("corpus", "finds"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    if os.fork() == 0:  # libFuzzer ends its process.
        fuzz(target, folder, seconds)
    _, status = os.wait()
    finds = sorted(str(each) for each in (folder / "finds").iterdir() if not each.suffix)
    sys.exit("\n".join(finds) or bool(status))


main(*sys.argv[1:])
