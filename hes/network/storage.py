"""A rules file and its network file, opened and saved as a pair."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hes import files
from hes.errors import FileError, HesError, NetworkError
from hes.language.edits import with_network_file
from hes.language.parser import parse_rules
from hes.language.printer import print_rules
from hes.language.tree import RuleBase
from hes.network.file import network_text, with_network
from hes.network.glance import ENDING, MAX_MEGABYTES, ending_for, linked_content
from hes.network.network import Hybrid

_HEAD = 2**16  # Bytes searched in a file that is not named like rules. A save puts the NETWORK line at the top.


def paired(rules: RuleBase, path: files.PathLike) -> Hybrid:
    """The rules that were read from `path`, with the network that they name."""
    if rules.network_file is None:
        return Hybrid(rules)
    return with_network(rules, linked_content(path, rules.network_file), rules.network_file)


def save_pair(hybrid: Hybrid, path: files.PathLike) -> None:
    """A network's file is named after its content, so replacing the rules file is the one step that switches both."""
    files.check_path(path)
    target = Path(os.path.realpath(path))
    network, text = None, ""
    maybe_unused = _networks_named_by(target)
    if hybrid.network or hybrid.seen:
        text = network_text(hybrid)
        network = target.parent / (_stem(target) + ending_for(text))
        if not os.path.lexists(network):
            maybe_unused.append(network)  # In case the rules cannot be written.
    rules = print_rules(with_network_file(hybrid.rules, network.name if network else None), keep_layout=True)
    _check_that_it_opens(rules, text, os.fspath(path))
    try:
        if network:
            files.write_text(network, text)
        files.write_text(path, rules)
    finally:
        for each in maybe_unused:
            _remove_if_unused(each)


def _check_that_it_opens(rules: str, network: str, name: str) -> None:
    """What was added to a base may have taken it past a limit."""
    try:
        if len(network) > MAX_MEGABYTES * 2**20:
            raise NetworkError(f"Its network is larger than the limit of {MAX_MEGABYTES} MB.")
        read = parse_rules(rules, name)
        if network:
            with_network(read, json.loads(network), name)
    except HesError as error:
        reason = error.__cause__ or error
        raise FileError(f"{name}: nothing was written, as this base could not be opened again.\n{reason}") from error


def _stem(rules: Path) -> str:
    """As a NETWORK line can spell it: a file's name may hold line breaks, or bytes that are not text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\\\"]", "_", rules.stem)


def _networks_named_by(rules: Path) -> list[Path]:
    """The networks that an earlier save to this same file wrote."""
    with suppress(OSError):
        if rules.is_file():
            names = re.findall(re.escape(_stem(rules)) + ENDING, files.decode_unicode(rules.read_bytes(), "replace"))
            return [rules.with_name(name) for name in names]
    return []


def _remove_if_unused(network: Path) -> None:
    """A copy or a backup of the rules may still name it. If one cannot be read, the network stays."""
    ending = re.split(r"[^ -~]", network.name)[-1].encode().lower()  # Other letters have more than one spelling.
    with suppress(OSError):
        if not any(ending in text.lower() for text in _texts_near(network.parent)):
            network.unlink()


def _texts_near(folder: Path) -> Iterator[bytes]:
    """Of every file in the folder, and of the rules files one folder up and one down."""
    for path in (*folder.iterdir(), *folder.glob("*/*.rules"), *folder.parent.glob("*.rules")):
        if path.is_file():
            with path.open("rb") as file:
                yield file.read(-1 if ".rules" in path.name.lower() else _HEAD).replace(b"\0", b"")  # Also UTF-16.
