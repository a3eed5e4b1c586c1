"""The marks of a network file, which tell without loading NumPy whether it is whole and fits its rules."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hes import files
from hes.errors import FileError, HesError, NetworkError
from hes.language.meaning import fingerprint
from hes.language.tree import RuleBase

FORMAT, VERSION = "hes network", 2
MAX_MEGABYTES = 200
ENDING = r"\.[0-9a-f]{8}\.network\.json"  # Of the names that hes gives.
REMEDY = "Run hes train to fit a new network, or remove the NETWORK line to use the rules alone."

Content = dict[str, Any]


def checksum(content: Content) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, allow_nan=False).encode()).hexdigest()


def as_text(content: Content) -> str:
    return json.dumps(content, indent=1) + "\n"


def ending_for(text: str) -> str:
    """A network's file is named after its content."""
    return f".{hashlib.sha256(text.encode()).hexdigest()[:8]}.network.json"


@contextmanager
def damage_in(name: str) -> Iterator[None]:
    """Whatever goes wrong in making sense of a file's content, the user's remedy is the same."""
    try:
        yield
    except NetworkError:
        raise
    except (HesError, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise NetworkError(f"{name}: this is not a whole network file: it is damaged or cut short. {REMEDY}") from error


def verified(text: bytes, name: str) -> Content:
    """The content of a file, if it is whole, of a known version, and the one that was saved under this name."""
    with damage_in(name):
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
        if re.search(f"{ENDING}$", name) and not name.endswith(ending_for(as_text(content))):
            raise NetworkError(f"{name}: another network has been put in the place of this one. {REMEDY}")
        return content


def linked_content(path: files.PathLike, network_file: str) -> Content:
    """The content of the network file that the rules at `path` name."""
    linked = Path(os.path.realpath(path)).parent / network_file
    if not os.path.isfile(linked):  # noqa: PTH113 - `Path.is_file` can raise.
        raise NetworkError(f"{os.fspath(path)}: its network file {network_file} is missing. {REMEDY}")
    try:
        return verified(files.read_bytes(linked, MAX_MEGABYTES), network_file)
    except FileError as error:
        raise NetworkError(f"{error} {REMEDY}") from error


def is_stale(content: Content, rules: RuleBase) -> bool:
    """Whether it holds a network for other rules. A file with only the record of seen cases never goes stale."""
    return bool(content.get("network")) and content.get("rules_fingerprint") != fingerprint(rules)


def has_current_network(rules: RuleBase, path: files.PathLike) -> bool:
    """For rules that were read from `path`. A missing or damaged network raises what opening it would."""
    return not is_stale(linked_content(path, rules.network_file or ""), rules)
