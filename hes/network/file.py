"""The network file: JSON with a format version and a checksum, saved and opened as a pair with its rules.

`hes check` asks here whether a network is current, so NumPy is loaded only when one is decoded.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hes import files
from hes.errors import FileError, HesError, NetworkError
from hes.language.conditions import Condition, Junction, rewrite
from hes.language.edits import with_network_file
from hes.language.includes import move_to
from hes.language.meaning import fingerprint
from hes.language.parser import parse_file, parse_rules
from hes.language.printer import print_rules, print_statement
from hes.language.source import fold
from hes.language.tree import (
    Concept,
    Conclusion,
    Default,
    Derived,
    Input,
    LogicChoice,
    Output,
    Rule,
    RuleBase,
    Statement,
    Term,
    Variable,
)

if TYPE_CHECKING:
    from hes.network.network import Hybrid, OutputNetwork


FORMAT, VERSION = "hes network", 2
MAX_MEGABYTES = 200
_ENDING = r"\.[0-9a-f]{8}\.network\.json"  # Of the names that hes gives.
_REMEDY = "Run hes train to fit a new network, or remove the NETWORK line to use the rules alone."
_HEAD = 2**16  # Bytes searched in a file that is not named like rules. A save puts the NETWORK line at the top.

Content = dict[str, Any]  # A file's JSON.


def load_pair(rules: RuleBase, path: files.PathLike) -> "Hybrid":
    """The rules that were read from `path`, with the network that they name."""
    from hes.network.network import Hybrid

    if rules.network_file is None:
        return Hybrid(rules)
    return decode_network(rules, _read_linked(path, rules.network_file), rules.network_file)


def save_pair(hybrid: "Hybrid", path: files.PathLike) -> None:
    """A network's file is named after its content, so replacing the rules file is the one step that switches both."""
    files.check_path(path)
    target = Path(os.path.realpath(path))
    network, text = None, ""
    maybe_unused = _find_named_networks(target)
    if hybrid.network or hybrid.seen:
        text = encode_network(hybrid)
        network = target.parent / (_safe_stem(target) + _name_ending(text))
        if not os.path.lexists(network):
            maybe_unused.append(network)  # In case the rules cannot be written.
    linked = with_network_file(move_to(hybrid.rules, path), network.name if network else None)
    rules = print_rules(linked, keep_layout=True)
    _check_that_it_opens(rules, text, os.fspath(path))
    try:
        if network:
            files.write_text(network, text)
        files.write_text(path, rules)
    finally:
        for each in maybe_unused:
            _remove_if_unused(each)


def has_current_network(rules: RuleBase, path: files.PathLike) -> bool:
    """For rules that were read from `path`. A missing or damaged network raises what opening it would."""
    return not _is_stale(_read_linked(path, rules.network_file or ""), rules)


def encode_network(hybrid: "Hybrid") -> str:
    """The text of its network file."""
    content: Content = {"format": FORMAT, "version": VERSION, "rules_fingerprint": fingerprint(hybrid.rules)}
    content["network"] = hybrid.network and {
        name: _encode_output(each, hybrid.rules) for name, each in hybrid.network.outputs.items()
    }
    content["seen_tables"] = hybrid.seen.to_json()
    content["max_errors"] = dict(hybrid.max_errors)
    return _dump({**content, "checksum": checksum(content)})


def decode_network(rules: RuleBase, content: Content, name: str) -> "Hybrid":
    """The rules with this file's network, or alone if their meaning has changed since it was trained."""
    from hes.network.network import Hybrid, Network
    from hes.network.seen import SeenCases

    with _reporting_damage(name):
        if content["version"] == 1:
            seen = SeenCases.from_version_1(rules, content["seen_cases"])
        else:
            seen = SeenCases.from_json(content["seen_tables"])
        max_errors = _decode_promises(content.get("max_errors", {}), rules)
        if not content["network"]:  # Rules that name a network and have none would pass for stale.
            return Hybrid(with_network_file(rules, None), None, seen, max_errors=max_errors)
        if _is_stale(content, rules):
            return Hybrid(rules, None, seen, max_errors=max_errors)
        if content["version"] == 1:
            return Hybrid(rules, Network.from_votes(_decode_wiring(content["network"], rules, rules.variables)), seen)
        parts = [_decode_output(name, stored, rules) for name, stored in content["network"].items()]
        return Hybrid(rules, Network({each.output: each for each in parts}), seen, max_errors=max_errors)


def parse_content(text: bytes, name: str) -> Content:
    """The content of a file, if it is whole, of a known version, and the one that was saved under this name."""
    with _reporting_damage(name):
        content: Content = json.loads(text)
        if content["format"] != FORMAT:
            raise ValueError
        if content["version"] > VERSION:
            raise NetworkError(
                f"{name}: this network has format version {content['version']}, from a newer hes. "
                f"This hes reads up to version {VERSION}. Upgrade hes to open it."
            )
        if content["checksum"] != checksum({key: part for key, part in content.items() if key != "checksum"}):
            raise ValueError
        if re.search(f"{_ENDING}$", name) and not name.endswith(_name_ending(_dump(content))):
            raise NetworkError(f"{name}: another network has been put in the place of this one. {_REMEDY}")
        return content


def checksum(content: Content) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, allow_nan=False).encode()).hexdigest()


def _dump(content: Content) -> str:
    return json.dumps(content, indent=1) + "\n"


def _name_ending(text: str) -> str:
    """A network's file is named after its content."""
    return f".{hashlib.sha256(text.encode()).hexdigest()[:8]}.network.json"


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    """Whatever goes wrong in making sense of a file's content, the user's remedy is the same."""
    try:
        yield
    except NetworkError:
        raise
    except (HesError, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise NetworkError(
            f"{name}: this is not a whole network file: it is damaged or cut short. {_REMEDY}"
        ) from error


def find_linked(path: files.PathLike, network_file: str) -> Path:
    """The network file that the rules at `path` name."""
    linked = Path(os.path.realpath(path)).parent / network_file
    if not os.path.isfile(linked):  # noqa: PTH113 - `Path.is_file` can raise.
        raise NetworkError(f"{os.fspath(path)}: its network file {network_file} is missing. {_REMEDY}")
    return linked


def _read_linked(path: files.PathLike, network_file: str) -> Content:
    linked = find_linked(path, network_file)
    try:
        return parse_content(files.read_bytes(linked, MAX_MEGABYTES), network_file)
    except FileError as error:
        raise NetworkError(f"{error} {_REMEDY}") from error


def _is_stale(content: Content, rules: RuleBase) -> bool:
    """Whether it holds a network for other rules. A file with only the record of seen cases never goes stale."""
    return bool(content.get("network")) and content.get("rules_fingerprint") != fingerprint(rules)


def _encode_output(network: "OutputNetwork", rules: RuleBase) -> Content:
    """All that the rules' own declarations do not say. The units are written as rules, for the parser to read."""
    wiring, output = network.wiring, network.wiring.outputs[network.output]
    vote = (Conclusion(output.name, output.values[0]),)
    units = [Rule(f"unit_{number}", each, vote) for number, each in enumerate(network.units, 1)]
    statements = [*(each for each in wiring.statements if isinstance(each, Concept | Rule | Default)), *units]
    return {
        "variables": list(wiring.variables),
        "terms": {
            name: [[term.name, term.shape, *term.points] for term in variable.terms]
            for name, variable in wiring.variables.items()
            if variable.terms and not isinstance(variable, Output)
        },
        "units": [print_statement(each) for each in statements],
        "importances": {
            each.name: importances
            for each in statements
            if isinstance(each, Rule) and any(importances := _list_importances(each.condition))
        },
        "scales": {output.name: output.calibration},
        "shifts": [output.shift(value) for value in output.values],
        "cutoff": network.cutoff.tolist(),
        "layers": network.layers and network.layers.to_json(),
        "inputs": network.familiarity.to_json(rules),
        "record": network.record and network.record.to_json(),
        "bar": network.bar and network.bar._asdict(),
    }


def _decode_output(name: str, stored: Content, rules: RuleBase) -> "OutputNetwork":
    import numpy as np

    from hes.network.backprop import Layers
    from hes.network.familiar import Familiarity
    from hes.network.network import OutputNetwork
    from hes.network.record import Bar, TrackRecord

    (output,) = (each for each in rules.outputs.values() if fold(each.name) == fold(name))
    wiring = _decode_wiring(stored, rules, stored["variables"])
    shifts = tuple(zip(output.values, map(float, stored["shifts"]), strict=True))
    wiring = wiring.with_each(Output, lambda x: replace(x, shifts=shifts, costs=()) if x.name == output.name else x)
    cutoff = np.array(stored["cutoff"], dtype=float).reshape(len(output.values))
    if stored["layers"] is None:
        return OutputNetwork(output.name, wiring, cutoff)
    units = [rule for rule, _ in wiring.concluding[output.name]]
    layers = Layers.from_json(stored["layers"], len(units), len(cutoff))
    wiring = wiring.with_statements(wiring.statements[: len(wiring.statements) - len(units)])
    return OutputNetwork(
        output.name,
        wiring,
        cutoff,
        tuple(each.condition for each in units),
        layers,
        Familiarity.from_json(stored["inputs"], rules),
        None if stored["record"] is None else TrackRecord.from_json(stored["record"]),
        None if stored["bar"] is None else Bar.from_json(stored["bar"], len(cutoff)),
    )


def _decode_promises(stored: Content, rules: RuleBase) -> dict[str, float]:
    """One whose output has been renamed or removed passes to those that have none."""
    names = {fold(name): name for name, each in rules.outputs.items() if each.values}
    errors = {names.get(fold(name), ""): float(error) for name, error in stored.items()}
    if not all(0 < error < 1 for error in errors.values()):
        raise ValueError(stored)
    orphan = errors.pop("", None)
    return errors if orphan is None else dict.fromkeys(names.values(), orphan) | errors


def _list_importances(condition: Condition) -> list[tuple[float, ...]]:
    """Those of each junction, from the leaves up."""
    found = []

    def note(part: Condition) -> Condition:
        if isinstance(part, Junction):
            found.append(part.importances)
        return part

    rewrite(condition, note)
    return found


def _decode_wiring(stored: Content, rules: RuleBase, variables: Iterable[str]) -> RuleBase:
    terms = {fold(name): each for name, each in stored["terms"].items()}
    scales = {fold(name): scale for name, scale in stored["scales"].items()}
    wanted = set(map(fold, variables))
    declarations: list[Statement] = [*rules.every(LogicChoice)]
    for whole in rules.lists.values():
        if not wanted.isdisjoint(facts := {fold(each.name) for each in whole.facts}):
            declarations.append(whole)
            wanted |= facts
    for variable in (each for each in rules.statements if isinstance(each, Variable) and fold(each.name) in wanted):
        if isinstance(variable, Output):
            scale = scales.get(fold(variable.name)) if variable.values else None
            declarations.append(replace(variable, calibration=scale, shifts=(), fitted_to=""))
        elif isinstance(variable, Input | Derived):
            heights = {fold(term.name): term.height for term in variable.terms}
            tuned = (
                Term(name, shape, tuple(points), heights.get(fold(name), 1.0))
                for name, shape, *points in terms.get(fold(variable.name), ())
            )
            declarations.append(replace(variable, terms=tuple(tuned), directions=()))
    # Through the parser, which checks it all and spells each name as the rules now do.
    wiring = parse_rules("\n".join([print_rules(RuleBase(tuple(declarations))), *stored["units"]]))
    if set(map(fold, wiring.variables)) != wanted:
        raise ValueError("The units declare variables of their own.")
    importances = stored["importances"]
    return wiring.with_statements(
        _attach_importances(each, importances[each.name])
        if isinstance(each, Rule) and each.name in importances
        else each
        for each in wiring.statements
    )


def _attach_importances(rule: Rule, stored: list[list[float]]) -> Rule:
    waiting = stored[::-1]

    def weigh(part: Condition) -> Condition:
        if not isinstance(part, Junction):
            return part
        importances = tuple(map(float, waiting.pop()))
        if len(importances) not in (0, len(part.operands)) or not all(0 <= each <= 1 for each in importances):
            raise ValueError(rule.name)
        return replace(part, importances=importances)

    return replace(rule, condition=rewrite(rule.condition, weigh))


def _check_that_it_opens(rules: str, network: str, name: str) -> None:
    """What was added to a base may have taken it past a limit."""
    try:
        if len(network) > MAX_MEGABYTES * 2**20:
            raise NetworkError(f"Its network is larger than the limit of {MAX_MEGABYTES} MB.")
        read = parse_file(rules, name)
        if network:
            decode_network(read, json.loads(network), name)
    except HesError as error:
        reason = error.__cause__ or error
        raise FileError(f"{name}: nothing was written, as this base could not be opened again.\n{reason}") from error


def _safe_stem(rules: Path) -> str:
    """As a NETWORK line can spell it: a file's name may hold line breaks, or bytes that are not text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\\\"]", "_", rules.stem)


def _find_named_networks(rules: Path) -> list[Path]:
    """The networks that an earlier save to this same file wrote."""
    with suppress(OSError):
        if rules.is_file():
            names = re.findall(
                re.escape(_safe_stem(rules)) + _ENDING, files.decode_unicode(rules.read_bytes(), "replace")
            )
            return [rules.with_name(name) for name in names]
    return []


def delete_with_networks(rules: Path) -> None:
    """A rules file, if it is there, and the networks that were saved for it alone."""
    networks = _find_named_networks(rules)
    with files.file_faults("remove", rules):
        rules.unlink(missing_ok=True)
    for network in networks:
        _remove_if_unused(network)


def _remove_if_unused(network: Path) -> None:
    """A copy or a backup of the rules may still name it. If one cannot be read, the network stays."""
    ending = re.split(r"[^ -~]", network.name)[-1].encode().lower()  # Other letters have more than one spelling.
    with suppress(OSError):
        if not any(ending in text.lower() for text in _read_neighbours(network.parent)):
            network.unlink()


def _read_neighbours(folder: Path) -> Iterator[bytes]:
    """Of every file in the folder, and of the rules files one folder up and one down."""
    for path in (*folder.iterdir(), *folder.glob("*/*.rules"), *folder.parent.glob("*.rules")):
        if path.is_file() and ".sqlite" not in path.suffix:  # Closing a casebook would drop this process's locks on it.
            with path.open("rb") as file:
                yield file.read(-1 if ".rules" in path.name.lower() else _HEAD).replace(b"\0", b"")  # Also UTF-16.
