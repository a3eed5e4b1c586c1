"""Reading and writing users' files. A written file appears whole or not at all."""

import errno
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from hes.errors import FileError, SettingError, check_type

PathLike = str | os.PathLike[str]
USUAL_ENCODINGS = "utf-8, cp1252, cp1250, cp850 or mac-roman"
_SAMPLE = 2**24  # Bytes that tell the encoding. A file of any length is read as a stream.
_PACKAGE = Path(__file__).parent
# The bundled rule bases: inside the package once it is built, and beside it in a checkout.
KNOWLEDGE = _PACKAGE / "knowledge" if (_PACKAGE / "knowledge").is_dir() else _PACKAGE.parent / "knowledge"


@dataclass(frozen=True)
class Upload:
    """A file that is held in memory. Its name serves messages and tells the format, and is never opened."""

    name: str
    content: bytes = field(repr=False)

    def __post_init__(self) -> None:
        check_type("An upload's name", self.name, str, "text")
        check_type("An upload's content", self.content, bytes, "bytes")

    def __str__(self) -> str:
        return self.name


Readable = PathLike | Upload


def name_of(file: Readable) -> str:
    return file.name if isinstance(file, Upload) else os.fspath(file)


def check_path(path: PathLike) -> None:
    """Refuse what cannot be the name of a file."""
    check_type("A file's name", path, str | os.PathLike, "text or a path")
    with suppress(UnicodeError):
        if b"\0" not in os.fsencode(path):
            return
    raise FileError(f"{os.fspath(path)!a}: no file can have this name.")


@contextmanager
def file_faults(action: str, path: PathLike) -> Iterator[None]:
    """Turn the operating system's refusal into a message that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"{os.fspath(path)}: cannot {action} this file: {error.strerror or error}.") from error


def read_bytes(path: Readable, limit_mb: int | None = None) -> bytes:
    """The file's content. One past the limit is refused without reading the rest."""
    limit = -1 if limit_mb is None else limit_mb * 2**20 + 1
    if isinstance(path, Upload):
        content = io.BytesIO(path.content).read(limit)
    else:
        check_path(path)
        with file_faults("read", path), Path(path).open("rb") as file:
            content = file.read(limit)
    if len(content) == limit:
        raise FileError(f"{name_of(path)}: this file is larger than the limit of {limit_mb} MB.")
    return content


def check_encoding(encoding: str) -> None:
    check_type("encoding", encoding, str, "text")
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise SettingError(f"There is no encoding {encoding!r}. Give a name such as {USUAL_ENCODINGS}.") from None


def as_text(file: BinaryIO, encoding: str | None = None) -> io.TextIOWrapper:
    """Another program's text, in the encoding of its byte-order mark, else `encoding`, else UTF-8 or Windows-1252.

    Reading raises `UnicodeError` at bytes that do not fit.
    """
    sample = file.read(_SAMPLE) + file.readline() + b"\n"  # Whole lines, and never none, of which bs4 would complain.
    if sample.isascii():  # Nothing to detect, and bs4 takes longer to load than most tables to read.
        file.seek(0)
        return io.TextIOWrapper(file, encoding or "utf-8")
    from bs4.dammit import UnicodeDammit

    # Latin-1 fits any bytes, so bs4 never goes on to ask whichever detector happens to be installed.
    found = UnicodeDammit(sample, user_encodings=["utf-8", "cp1252", "latin-1"])
    file.seek(len(sample) - len(found.markup))  # Past the mark.
    return io.TextIOWrapper(file, found.detector.sniffed_encoding or encoding or found.original_encoding)


def read_text(path: Readable, limit_mb: int) -> str:
    """The whole of a file that `as_text` reads."""
    try:
        return as_text(io.BytesIO(read_bytes(path, limit_mb))).read()
    except UnicodeError:
        raise FileError(f"{name_of(path)}: some of this file's characters are damaged. Save it as UTF-8.") from None


def decode_unicode(content: bytes, errors: str = "strict") -> str:
    """UTF-8 or UTF-16, told apart as for JSON. For text that hes may write back, where a guess would garble it."""
    return content.decode(json.detect_encoding(content), errors)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file to write. It takes the place of `path` only if the block ends without a fault."""
    target = Path(os.path.realpath(path))
    with file_faults("write", path):
        if target.exists() and not target.is_file():
            yield target  # A device or a pipe must be written to, never replaced.
            return
        if target.exists() and not os.access(target, os.W_OK):  # Renaming over it would ignore that it is read-only.
            raise PermissionError(errno.EACCES, "it is read-only")
        scratch = target.with_name(f".{os.urandom(6).hex()}.part{target.suffix}")
        try:
            scratch.touch(exist_ok=False)
            if target.exists():
                scratch.chmod(target.stat().st_mode | 0o200)
            yield scratch
            scratch.replace(target)
        finally:
            with suppress(OSError):
                scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text, and have it on the disk before it replaces anything."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(text.encode(errors="replace"))  # It may quote a file's name that is not valid text.
        file.flush()
        if scratch.is_file():
            os.fsync(file.fileno())
