"""The way from a proposal to a base's next version, in a folder that may be served all the while."""

from __future__ import annotations

import os
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from hes import files
from hes.casebook import FILE_NAME
from hes.counting import listed
from hes.errors import FileError, StaleError

if TYPE_CHECKING:
    from hes.api.reviewing import ReviewedRules

_MARK = "The rules of this name are a proposal. Until they are released or this file is deleted, nobody can consult\n"
_MARK += "them in the browser.\n"


def mark_proposal(path: files.PathLike) -> list[str]:
    """Before unreviewed rules are saved at `path`. Only a folder with a casebook can be in service. Returns notes."""
    file = Path(path)
    has_casebook = os.path.lexists(file.parent / FILE_NAME) or os.environ.get("HES_DATABASE")
    if not has_casebook or file.suffix.lower() != ".rules":
        return []
    files.write_text(mark := _mark_of(file), _MARK)
    return [f"{mark} keeps these rules from consultations in the browser, until you release them."]


def is_proposal(path: files.PathLike) -> bool:
    return os.path.lexists(_mark_of(path))


def unmark_proposal(path: files.PathLike) -> None:
    if is_proposal(path):
        with files.file_faults("remove", _mark_of(path)):
            _mark_of(path).unlink()


def _mark_of(path: files.PathLike) -> Path:
    return Path(path).with_suffix(".proposal")


class ReviewInPlace:
    """The rules file that a review starts from, and that its result replaces. Make it before the review."""

    def __init__(self, path: files.PathLike) -> None:
        self._path, self._content = Path(path), files.read_bytes(path)

    def save(self, reviewed: ReviewedRules) -> Path:
        """Returns where the old rules are kept. They still name their network, so that stays too."""
        path = self._path
        if reviewed.broken_tests:  # A base that was never released would go into use at once.
            raise FileError(
                f"{path} was not replaced, as the reviewed rules would fail {listed(reviewed.broken_tests)}. "
                "Decide otherwise, or write them to another file."
            )
        if files.read_bytes(path) != self._content:
            raise StaleError(f"{path} was not replaced, as it has been changed since the review began.")
        real = Path(os.path.realpath(path))
        names = (real.with_name(f"{real.name}.{number}.bak") for number in count(1))
        copy = next(name for name in names if not os.path.lexists(name))
        with files.replacing(copy) as scratch:
            scratch.chmod(real.stat().st_mode)
            scratch.write_bytes(self._content)
        try:
            reviewed.save(path)
        except FileError:
            if files.read_bytes(path) == self._content:
                copy.unlink()
            raise
        return copy
