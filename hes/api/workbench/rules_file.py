"""A `.rules` file that several tabs and other editors may change at once. Its texts have plain line ends here."""

import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from hes import files
from hes.api.knowledge_base import KnowledgeBase
from hes.api.workbench.history import FOUND, TYPED, EarlierText, History
from hes.api.workbench.merging import find_clashes, prefer_edits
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

    def __init__(self, theirs: str, lines: list[tuple[str, str]]) -> None:
        super().__init__("These lines were changed elsewhere in the meantime. Both texts are kept in the history.")
        self.theirs, self.lines = theirs, lines  # The whole text in the file, and each clash: ours and theirs.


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

    def as_upload(self) -> files.Upload:
        return files.Upload(self.path.name, files.read_bytes(self.path, MAX_MEGABYTES))

    def parse(self, text: str) -> RuleBase:
        """As if the file held this text. No `INCLUDE` leads out of its folder."""
        return parse_file(text, self.path, self.path.parent)

    def save(self, text: str, was: str, who: str, prefer: Literal["ours", "theirs"] | None = None) -> FileText:
        """Store what an editor made of the text that `was` there, together with any edits from elsewhere.

        If both changed the same lines, it raises `ClashError`, unless it is told which to `prefer` there.
        """
        with self._turn:
            found = self._remember()
            if text == was:
                return found
            if found.text != was:
                if not prefer and (clashes := find_clashes(was, text, found.text)):
                    self.history.add(text, who, "Edited while the same lines were changed elsewhere")
                    raise ClashError(found.text, [("\n".join(x.lines), "\n".join(y.lines)) for x, y in clashes])
                text = prefer_edits(was, *((found.text, text) if prefer == "theirs" else (text, found.text)))
            self._write(text, found, who, TYPED)
            return FileText(text)

    def change(self, edit: Edit, who: str, what: str, revision: str | None = None) -> None:
        """Edit the tree of the file as it stands. With a `revision`, it must still be that one."""
        with self._turn:
            found = self._remember(revision)
            self.parse(edited := print_rules(edit(self.parse(found.text)), keep_layout=True))
            self._write(edited, found, who, what)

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

    def list_history(self) -> list[tuple[EarlierText, list[str]]]:
        """The newest first, each with its changed lines."""
        with self._turn:
            self._remember()
            return self.history.list_changes()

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
