"""Pages and pictures end in a checksum of themselves, so that hes can tell its own unedited work from the user's."""

import hashlib
import re
from pathlib import Path
from typing import Literal

from hes import files
from hes.errors import FileError

Kind = Literal["report", "file"]  # A page of a folder's report, or a page or picture that stands alone.

_COMMENTS = {".dot": "// {}", ".gv": "// {}", ".mmd": "%% {}", ".mermaid": "%% {}"}  # The others take HTML's.
_SEAL = re.compile(rb"\n\S+ hes (report|file) ([0-9a-f]{16})(?: -->)?\n\Z")
_LONGEST_SEAL = 64


def sealed(text: str, suffix: str, kind: Kind) -> str:
    seal = f"hes {kind} {_checksum(text.encode(errors='replace'))}"
    return f"{text}\n{_COMMENTS.get(suffix.lower(), '<!-- {} -->').format(seal)}\n"


def kind_of(path: Path) -> str | None:
    """None unless hes wrote this file and nobody has edited it."""
    content = files.read_bytes(path) if path.is_file() else b""
    seal = _SEAL.search(content, max(len(content) - _LONGEST_SEAL, 0))
    return seal[1].decode() if seal and seal[2].decode() == _checksum(content[: seal.start()]) else None


def check_own(path: files.PathLike, *, force: bool) -> None:
    """Refuse to go on if writing here would lose something of the user's."""
    target = Path(path)
    with files.file_faults("write", path):
        if not force and target.is_file() and target.stat().st_size and not kind_of(target):
            raise FileError(
                f"{target}: this file has been edited, or is not a page or picture from hes. "
                "Move it, choose another name, or replace it with --force."
            )


def write_own(path: files.PathLike, text: str, *, force: bool = False) -> None:
    check_own(path, force=force)
    files.write_text(path, sealed(text, Path(path).suffix, "file"))


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
