"""A rules file and its network file, opened and saved as a pair."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from hes import files
from hes.errors import FileError, NetworkError
from hes.language.edits import with_network_file
from hes.language.printer import print_rules
from hes.language.tree import RuleBase
from hes.network.file import REMEDY, network_text, with_network
from hes.network.glance import MAX_MEGABYTES
from hes.network.network import Hybrid


def paired(rules: RuleBase, path: files.PathLike) -> Hybrid:
    """The rules that were read from `path`, with the network that they name."""
    if rules.network_file is None:
        return Hybrid(rules)
    linked = _real(path).parent / rules.network_file
    if not os.path.isfile(linked):  # noqa: PTH113 - `Path.is_file` can raise.
        raise NetworkError(f"{os.fspath(path)}: its network file {rules.network_file} is missing. {REMEDY}")
    try:
        text = files.read_bytes(linked, MAX_MEGABYTES)
    except FileError as error:
        raise NetworkError(f"{error} {REMEDY}") from error
    return with_network(rules, text, rules.network_file)


def save_pair(hybrid: Hybrid, path: files.PathLike) -> None:
    """A network's file is named after its content, so replacing the rules file is the one step that switches both."""
    target, network = _real(path), None
    if hybrid.network or hybrid.seen:
        text = network_text(hybrid)
        network = target.with_name(f"{target.stem}.{hashlib.sha256(text.encode()).hexdigest()[:8]}.network.json")
    rules = print_rules(with_network_file(hybrid.rules, network.name if network else None), keep_layout=True)
    replaced = _networks_named_by(target)
    try:
        if network:
            files.write_text(network, text)
        files.write_text(path, rules)
    finally:
        for candidate in [*replaced, network] if network else replaced:
            _remove_if_unused(candidate)


def _real(path: files.PathLike) -> Path:
    return Path(os.path.realpath(path))


def _networks_named_by(rules: Path) -> list[Path]:
    """The networks that an earlier save to this same file wrote."""
    with suppress(OSError):
        if rules.is_file():
            pattern = re.escape(rules.stem) + r"\.[0-9a-f]{8}\.network\.json"
            return [rules.with_name(name) for name in re.findall(pattern, rules.read_text("utf-8", "replace"))]
    return []


def _remove_if_unused(network: Path) -> None:
    """A copy of the rules, or a backup such as `x.rules.old`, may still name it."""
    ending = "".join(network.suffixes[-3:]).encode()
    stem = network.name.removesuffix(ending.decode())
    with suppress(OSError):
        users = (each for each in network.parent.iterdir() if ".rules" in each.name.lower() or each.stem == stem)
        if not any(each.is_file() and ending in each.read_bytes() for each in users):
            network.unlink()
