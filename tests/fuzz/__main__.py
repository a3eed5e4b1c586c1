"""Fuzz one reader with Atheris: `python -m tests.fuzz TARGET FOLDER [SECONDS]`.

FOLDER keeps the corpus, and in `finds` the shortest file for each distinct fault. The exit status is 1 if there is any.
"""

import os
import sys
import traceback
from pathlib import Path

import atheris

# Instrumenting slows code several times over, so only the readers get it. Atheris takes a package whole, whichever of
# its modules are named, so the order of these imports is what leaves the engine out.
with atheris.instrument_imports(include=["hes"]):
    import hes.exchange.formats
    import hes.network.file
import hes.network.network
from tests.fuzz.mutation import mutate
from tests.fuzz.seeds import seeds
from tests.fuzz.targets import TARGETS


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
        except hes.HesError:
            pass
        except Exception as error:
            keep(content, error, folder / "finds")

    limits = [f"-max_total_time={seconds}", "-timeout=20", "-max_len=6000", "-len_control=0", "-mutate_depth=2"]
    atheris.Setup(
        [target, str(folder / "corpus"), f"-artifact_prefix={folder}/finds/", *limits], attempt, custom_mutator=mutate
    )
    atheris.Fuzz()


def main(target, parent, seconds="60"):
    folder = Path(parent, target)
    for name in ("corpus", "finds"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target, folder)):
        (folder / "corpus" / f"seed-{number}").write_text(seed, "utf-8")
    if os.fork() == 0:  # libFuzzer ends its process.
        fuzz(target, folder, seconds)
    _, status = os.wait()
    finds = sorted(str(each) for each in (folder / "finds").iterdir() if not each.suffix)
    sys.exit("\n".join(finds) or bool(status))


main(*sys.argv[1:])
