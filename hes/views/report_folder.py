"""Putting a report's pages in a folder, in place of an earlier report's and beside the user's own files."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile
from zipfile import ZipFile

from hes.errors import FileError
from hes.files import PathLike, file_faults
from hes.views.own_files import check_own, kind_of, sealed

INDEX = "index"
_SCRATCH = re.compile(r"\.[0-9a-f]{12}\.part")


def page_name(number: int, last: int, suffix: str) -> str:
    return f"case-{number:0{len(str(last))}}{suffix}"


def write_folder(
    path: PathLike, suffix: str, pages: Iterable[tuple[str, str]], only: str | None = None, *, force: bool = False
) -> int:
    """Write pages, given as names and texts. Returns how many of an earlier report's went without a successor.

    `only` names the one page that is written with the index. All others then stay.
    """
    folder = Path(path)
    with file_faults("write", path), ExitStack() as cleanup:
        if not folder.exists():
            folder.resolve().mkdir(parents=True)
            cleanup.callback(_remove_if_empty, folder)
        _earlier_pages(folder, suffix, only, force)  # Refuses before the work is done.
        for left in folder.iterdir():
            if _SCRATCH.fullmatch(left.name):
                shutil.rmtree(left, ignore_errors=True)
        scratch = folder / f".{os.urandom(6).hex()}.part"
        scratch.mkdir()  # A trial. On Windows, `TemporaryFile` would try a forbidden folder for hours.
        scratch.rmdir()
        # The system deletes this file however the run ends, so a killed run leaves nobody's findings lying about.
        with TemporaryFile(dir=folder) as spool, ZipFile(spool, "w") as waiting:
            for name, text in pages:
                waiting.writestr(name, sealed(text, suffix, "report").encode(errors="replace"))
            cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            waiting.extractall(scratch)
        made = sorted(scratch.iterdir(), key=_is_index)
        names = {page.name.lower() for page in made}
        # Looked at again, as the user may have saved a page while these were being made.
        earlier = _earlier_pages(folder, suffix, only, force)
        stale = [page for page in earlier if page.name.lower() not in names and kind_of(page) == "report"]
        _swap(made, [page for page in earlier if page.name.lower() in names] + stale, scratch)
        return len(stale)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _earlier_pages(folder: Path, suffix: str, only: str | None, force: bool) -> list[Path]:
    """The files that are in the way of the new pages, or could pass for one of them."""
    if not folder.is_dir():
        raise FileError(f"{folder}: this is a file, and a report needs a folder. Choose another name.")
    cases = re.escape(Path(only).stem) if only else "case-[0-9]+"
    named_alike = re.compile(rf"({INDEX}|{cases}){re.escape(suffix)}", re.IGNORECASE)
    pages = sorted(each for each in folder.iterdir() if named_alike.fullmatch(each.name))
    for page in pages:
        if page.is_dir() or (page.exists() and not os.access(page, os.W_OK)):
            raise FileError(f"{page}: this is a folder or is read-only, so nothing was written.")
        check_own(page, force=force)
    return pages


def _is_index(page: Path) -> bool:
    return page.stem.lower() == INDEX


def _swap(made: list[Path], earlier: list[Path], scratch: Path) -> None:
    """The index goes first and comes last, so a folder that has one holds the pages that it lists.

    Every move is undone if one fails, as it does on Windows for a page that another program has open.
    """
    moves = [(page, scratch / f"old-{page.name}") for page in sorted(earlier, key=_is_index, reverse=True)]
    moves += [(page, scratch.parent / page.name) for page in made]
    with ExitStack() as undo:
        for source, target in moves:
            with file_faults("replace", source):
                source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
