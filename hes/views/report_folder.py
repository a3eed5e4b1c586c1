"""Putting a report's pages in a folder, in place of an earlier report's and beside the user's own files.

Each page ends in a checksum of itself. Only a page that still matches it is ever replaced or removed.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from hes.errors import FileError
from hes.files import PathLike, file_faults

INDEX = "index"


def page_name(number: int, last: int, suffix: str) -> str:
    return f"case-{number:0{len(str(last))}}{suffix}"


def write_folder(path: PathLike, suffix: str, pages: Iterable[tuple[str, str]]) -> int:
    """Write pages, given as names and texts. Returns how many of an earlier report's went without a successor."""
    folder = Path(os.path.realpath(path))
    with file_faults("write", path):
        is_new = not folder.exists()
        if not is_new:
            _earlier_pages(path, suffix)  # Refuses before the work is done.
        scratch = (folder.parent if is_new else folder) / f".{os.urandom(6).hex()}.part"
        scratch.mkdir(parents=True)
        try:
            for name, text in pages:
                content = text.encode()
                (scratch / name).write_bytes(content + _seal(content))
            if is_new:
                scratch.rename(folder)
                return 0
            # Looked at again, as the user may have saved a page while these were being made.
            return _swap(scratch, folder, _earlier_pages(path, suffix))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _seal(content: bytes) -> bytes:
    return f"\n<!-- hes report {hashlib.sha256(content).hexdigest()[:16]} -->\n".encode()


def _is_untouched(page: Path) -> bool:
    content, length = page.read_bytes() if page.is_file() else b"", len(_seal(b""))
    return content[-length:] == _seal(content[:-length])


def _earlier_pages(path: PathLike, suffix: str) -> list[Path]:
    folder = Path(path)
    if not folder.is_dir():
        raise FileError(f"{folder}: this is a file, and a report needs a folder. Choose another name.")
    named_alike = re.compile(rf"({INDEX}|case-[0-9]+){re.escape(suffix)}", re.IGNORECASE)
    pages = sorted(each for each in folder.iterdir() if named_alike.fullmatch(each.name))
    if own := next((each for each in pages if not _is_untouched(each)), None):
        raise FileError(
            f"{own}: this file has been edited, or is not from hes report, so nothing was written. "
            "Move or rename it, or choose another folder."
        )
    return pages


def _is_index(page: Path) -> bool:
    return page.stem.lower() == INDEX


def _swap(scratch: Path, folder: Path, earlier: list[Path]) -> int:
    """The index goes first and comes last, so a folder that has one holds one whole report and nothing older."""
    made = sorted(scratch.iterdir(), key=_is_index)
    for page in sorted(earlier, key=_is_index, reverse=True):
        page.unlink()
    for page in made:
        page.replace(folder / page.name)
    return len({page.name for page in earlier} - {page.name for page in made})
