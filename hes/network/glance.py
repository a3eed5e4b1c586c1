"""The marks of a network file, which tell without loading NumPy whether it is whole and fits its rules."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from hes import files
from hes.errors import FileError
from hes.language.meaning import fingerprint
from hes.language.tree import RuleBase

FORMAT, VERSION = "hes network", 1
MAX_MEGABYTES = 200


def checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, allow_nan=False).encode()).hexdigest()


def has_current_network(rules: RuleBase, path: files.PathLike) -> bool:
    """For rules that were read from `path`. A missing or damaged network raises what opening it would."""
    with suppress(FileError, AttributeError, LookupError, OSError, RecursionError, TypeError, ValueError):
        content = json.loads(files.read_bytes(Path(path).resolve().parent / (rules.network_file or ""), MAX_MEGABYTES))
        if (content["format"], content["version"], content.pop("checksum")) == (FORMAT, VERSION, checksum(content)):
            return bool(content["network"]) and content["rules_fingerprint"] == fingerprint(rules)
    from hes.network.storage import paired

    return paired(rules, path).network is not None
