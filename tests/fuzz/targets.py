"""What is done with a fuzzed file. Anything that these raise, other than a `HesError`, is a fault in hes."""

import json
import warnings
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import hes
from hes.exchange.formats import converted
from hes.explanation.saved import load_case, save_case
from hes.language.parser import parse_rules, read_rules, survey
from hes.language.printer import print_rules
from hes.network.file import network_text, with_network
from hes.network.glance import checksum, verified
from tests.exchange.texts import TEXTS

PROJECT = Path(__file__).parents[2]
STORED = PROJECT / "tests" / "fixtures" / "version_1"
FOREIGN = (".fcl", ".fll", ".fis")


def certain(action, *arguments):
    """Do what may not even be refused."""
    try:
        return action(*arguments)
    except hes.HesError as error:
        raise AssertionError(f"refused: {error}") from error


def use(base):
    """What loads also prints back as itself, compiles and answers."""
    for keep_layout in (False, True):
        printed = print_rules(base.rules, keep_layout=keep_layout)
        assert certain(parse_rules, printed).statements == base.rules.statements
    answer(base, explain=len(printed) % 8 == 0)  # Explaining takes far longer than all the rest.


def answer(base, explain):
    case = {name: _some_value(each) for name, each in base.rules.inputs.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        base.run([case, dict.fromkeys(case)], allow_missing=True)
        if explain:
            json.dumps([base.explain(each).to_dict() for each in (case, {})], allow_nan=False)


def _some_value(variable):
    if variable.kind == "number":
        return variable.range[1] if variable.range else 1
    return variable.values[0] if variable.kind == "category" else "yes"


def rules(content, folder):
    certain(survey, content.decode(errors="replace"))
    (path := folder / "fuzzed.rules").write_bytes(content)
    use(hes.KnowledgeBase(read_rules(path)))
    _export(path)


def _export(path):
    for suffix in FOREIGN:
        with suppress(hes.HesError):
            converted(path, path.with_suffix(suffix))


def foreign(suffix, content, folder):
    (path := folder / f"fuzzed{suffix}").write_bytes(content)
    use(certain(hes.parse, converted(path, "to.rules").text))
    _export(path)


@cache
def _stored_rules():
    return read_rules(STORED / "refined.rules")


def network(content, folder):
    base = hes.KnowledgeBase.of(with_network(_stored_rules(), verified(content, "fuzzed"), "fuzzed"))
    certain(answer, base, len(content) % 8 == 0)
    certain(with_network, base.rules, json.loads(network_text(base)), "saved again")


def resealed(content, folder):
    """A network file whose checksum has been made to fit."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        stored = json.loads(content)
        del stored["checksum"]
        content = json.dumps(stored | {"checksum": checksum(stored)}).encode()
    network(content, folder)


def consultation(content, folder):
    (path := folder / "fuzzed.json").write_bytes(content)
    answers = load_case(_stored_rules(), path)
    certain(save_case, _stored_rules(), answers, path)
    assert certain(load_case, _stored_rules(), path) == answers


TARGETS = {
    "rules": rules,
    **{suffix[1:]: partial(foreign, suffix) for suffix in FOREIGN},
    "network": network,
    "resealed": resealed,
    "consultation": consultation,
}


def seeds(target):
    """Sound files for the fuzzer to start from."""
    if target == "rules":
        pages = (page.read_text("utf-8") for page in sorted(PROJECT.glob("docs/*.md")))
        blocks = [block.split("```")[0] for page in pages for block in page.split("```rules\n")[1:]]
        return [*map(str.encode, blocks), (PROJECT / "examples" / "greenhouse.rules").read_bytes()]
    if target in TEXTS:
        exported = []
        with suppress(hes.HesError):
            exported.append(converted(PROJECT / "examples" / "greenhouse.rules", f"to.{target}").text.encode())
        return [TEXTS[target].encode(), *exported]
    pattern = "consultation.json" if target == "consultation" else "*.network.json"
    return [path.read_bytes() for path in STORED.glob(pattern)]
