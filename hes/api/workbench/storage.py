"""The folder in which the workbench keeps what is not in a rules file."""

import json
import os
from pathlib import Path
from typing import Any

from hes import files
from hes.errors import FileError

FOLDER_NAME = ".workbench"
_VERSION = 1


def make_folder(path: Path) -> Path:
    """Only its owner can look into it, as it holds cases."""
    if not os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` can raise.
        make_folder(path.parent)
        with files.file_faults("write", path):
            path.mkdir(0o700, exist_ok=True)
    return path


def read_json(path: Path) -> dict[str, Any]:
    """Empty if the file is not there."""
    if not os.path.lexists(path):
        return {}
    try:
        content: dict[str, Any] = json.loads(files.read_bytes(path))
        version = int(content.pop("version"))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise FileError(f"{path}: this file is damaged. Delete it, and the workbench goes on without it.") from None
    if version > _VERSION:
        raise FileError(f"{path}: this file is from a newer hes. Upgrade hes to open it.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    make_folder(path.parent)
    files.write_text(path, json.dumps({"version": _VERSION, **content}))
