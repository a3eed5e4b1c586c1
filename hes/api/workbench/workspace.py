"""The bases of a served folder, as their authors work on them."""

import os
import re
import threading
import unicodedata
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from hes.api.casebook import Casebook
from hes.api.knowledge_base import KnowledgeBase
from hes.api.workbench.history import History
from hes.api.workbench.rules_file import RulesFile
from hes.api.workbench.storage import FOLDER_NAME
from hes.api.workbench.tables import Tables
from hes.api.workbench.tasks import Tasks
from hes.api.writing import guard_output
from hes.cases.spelling import quote
from hes.errors import ConflictError, HesError, NetworkError, NotFoundError, SettingError
from hes.language.parser import read_text

_NAME = re.compile(r"\w[\w -]{0,59}")


def tidy_base_name(text: str) -> str:
    return re.sub(r"[^\w -]+", "_", unicodedata.normalize("NFC", text)).strip(" -_")[:50].strip() or "base"


class Workspace:
    """One base: its `file`, its `tables`, its `tasks`, and a `folder` for whatever else must outlast a restart."""

    def __init__(self, book: Casebook, name: str, file_name: str) -> None:
        self.book, self.name, self.folder = book, name, book.folder / FOLDER_NAME / name
        self.file = RulesFile(book.folder / file_name, History(self.folder / "history"))
        self.tables = Tables(self.folder / "tables", book, name)
        self.uploads = Tables(self.folder / "uploads", book, "")  # Only to be answered, so without the records.
        self.tasks = Tasks(self)

    def open_base(self) -> KnowledgeBase:
        """The file as it stands. It `is_stale` if its network no longer fits, is missing or is damaged."""
        rules = self.file.parse(read_text(self.file.path))
        try:
            return replace(self.book.bases.draft(self.name).base, rules=rules)
        except NetworkError:
            return KnowledgeBase(rules, file=self.file.path.name, is_stale=True)


class Workbench:
    """Safe to share between threads. `who` is taken as given, as in the casebook."""

    def __init__(self, book: Casebook) -> None:
        self.book = book
        self.waiting = Tables(book.folder / FOLDER_NAME / ".waiting", book, "")  # Uploads that have no base yet.
        self._open: dict[str, Workspace] = {}
        self.turn = threading.RLock()

    def list_names(self) -> list[str]:
        """Also of bases whose file is gone, so that their cases neither lie hidden nor pass to a new base."""
        kept = (each.parent.name for each in (self.book.folder / FOLDER_NAME).glob("[!.]*/*"))
        return sorted({*self.book.bases.list_names(), *kept}, key=str.casefold)

    def open(self, name: str) -> Workspace:
        """Also if its file is broken."""
        try:
            path = self.book.bases.path_of(name)
        except NotFoundError:
            if name not in self.list_names():
                raise
            raise NotFoundError(f"The file of {quote(name)} is gone. Restore it under Workbench.") from None
        with self.turn:
            if path.name not in self._open:
                self._open[path.name] = Workspace(self.book, name, path.name)
            return self._open[path.name]

    def open_kept(self, name: str) -> Workspace:
        """Also if its file is gone."""
        try:
            return self.open(name)
        except NotFoundError:
            if name not in self.list_names():
                raise
            return Workspace(self.book, name, f"{name}.rules")

    def close(self, space: Workspace) -> None:
        """Forget what is held of it in memory."""
        with self.turn:
            self._open.pop(space.file.path.name, None)

    def create(self, name: str, text: str, who: str, what: str) -> Workspace:
        """A new rules file. `what` tells the history where its text came from."""
        with self.turn:
            self.check_new_name(name := name.strip())
            Workspace(self.book, name, f"{name}.rules").file.overwrite(text, who, what)
            return self.open(name)

    def propose_name(self, wish: str) -> str:
        """One that is free, and as like it as may be."""
        stem = tidy_base_name(wish)
        for name in chain([stem], (f"{stem}_{number}" for number in range(2, 1000))):
            with suppress(HesError):
                self.check_new_name(name)
                break
        return name

    def check_new_name(self, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise SettingError("A base's name has up to 60 letters, digits, spaces, _ and -, as it names a file.")
        path, taken = self.book.folder / f"{name}.rules", map(str.casefold, self.list_names())
        if name.casefold() in taken or os.path.lexists(path):
            raise ConflictError(f"There is a base {quote(name)} already. Choose another name.")
        guard_output(path, force=False)
