"""A `.rules` file that several tabs and other editors may change at once. Its texts have plain line ends here."""

import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hes import files
from hes.api.knowledge_base import KnowledgeBase
from hes.api.workbench.history import FOUND, TYPED, History
from hes.api.workbench.merging import merge_texts
from hes.errors import FileError, StaleError
from hes.language.faults import MAX_MEGABYTES, RulesError, split_lines
from hes.language.parser import parse_file, read_text
from hes.language.printer import print_rules
from hes.language.tree import RuleBase

Edit = Callable[[RuleBase], RuleBase]


class FileText(NamedTuple):
    text: str
    line_end: str = "\n"
    is_guessed: bool = False  # The file is not Unicode, and was taken for Windows-1252.

    @property
    def revision(self) -> str:
        """What a form sends back, to show which text its user saw."""
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:16]


class ClashError(StaleError):
    """Two people changed the same lines."""

    def __init__(self, theirs: str) -> None:
        super().__init__("These lines were changed elsewhere in the meantime. Both texts are kept in the history.")
        self.theirs = theirs


class RulesFile:
    def __init__(self, path: Path, history: History) -> None:
        self.path, self.history, self._turn = path, history, threading.RLock()

    def read(self) -> FileText:
        """It opens whatever its faults."""
        try:
            text, is_guessed = read_text(self.path), False
        except RulesError:
            text, is_guessed = files.read_text(self.path, MAX_MEGABYTES), True
        return FileText("\n".join(split_lines(text)), "\r\n" if "\r\n" in text else "\n", is_guessed)

    def parse(self, text: str) -> RuleBase:
        """As if the file held this text. No `INCLUDE` leads out of its folder."""
        return parse_file(text, self.path, self.path.parent)

    def apply(self, text: str, edit: Edit) -> str:
        """The text after an edit of its tree. What the edit leaves alone stays as it was typed. Nothing is saved."""
        self.parse(edited := print_rules(edit(self.parse(text)), keep_layout=True))
        return edited

    def save(self, text: str, was: str, who: str) -> str:
        """Store what an editor made of the text that `was` there, with any edits from elsewhere. Returns the result."""
        with self._turn:
            found = self._remember()
            merged = text if found.text == was else merge_texts(was, text, found.text)
            if merged is None:
                self.history.add(text, who, "Edited, but not saved, as the same lines were changed elsewhere")
                raise ClashError(found.text)
            self._write(merged, found, who, TYPED)
            return merged

    def change(self, edit: Edit, who: str, what: str, revision: str | None = None) -> None:
        """Edit the tree of the file as it stands. With a `revision`, it must still be that one."""
        with self._turn:
            found = self._remember(revision)
            self._write(self.apply(found.text, edit), found, who, what)

    def overwrite(self, text: str, who: str, what: str, revision: str | None = None) -> None:
        with self._turn:
            self._write("\n".join(split_lines(text)), self._remember(revision), who, what)

    def replace(self, base: KnowledgeBase, who: str, what: str, revision: str | None = None) -> None:
        """Put other rules in the file, and their network beside it."""
        with self._turn:
            found = self._remember(revision)
            for network in self.path.parent.glob("*.network.json"):
                if network.name in found.text and not network.is_symlink():
                    self.history.keep_network(network)
            base.save(self.path)
            self.history.add(self.read().text, who, what)

    def rework(self, make_base: Callable[[str], KnowledgeBase], who: str, what: str) -> None:
        """As `replace`, with a base that is made from the text as it stands."""
        with self._turn:
            found = self.read()
            self.replace(make_base(found.text), who, what, found.revision)

    def restore(self, number: int, who: str) -> None:
        earlier = self.history.get(number)
        self.overwrite(earlier.text, who, f"Went back to the text of {earlier.at.astimezone():%Y-%m-%d %H:%M}")

    def _remember(self, revision: str | None = None) -> FileText:
        """What is about to be replaced goes into the history first."""
        if not os.path.lexists(self.path):
            return FileText("")
        found = self.read()
        if revision not in (None, found.revision):
            raise StaleError("The rules have changed since this page was opened. Look at them again, and repeat this.")
        self.history.add(found.text, "", FOUND)
        return found

    def _write(self, text: str, found: FileText, who: str, what: str) -> None:
        if len(text.encode(errors="replace")) > MAX_MEGABYTES * 2**20:
            raise FileError(f"{self.path}: this text is larger than the limit of {MAX_MEGABYTES} MB.")
        if text != found.text or found.is_guessed or not os.path.lexists(self.path):
            self.history.add(text, who, what)
            self.history.return_networks(text, self.path.parent)
            files.write_text(self.path, text.replace("\n", found.line_end))
