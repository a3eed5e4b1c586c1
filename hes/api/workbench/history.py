"""The texts that a rules file has had, so that no edit, in any program, loses one."""

import os
import shutil
from datetime import UTC, datetime, timedelta
from difflib import unified_diff
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from hes import files
from hes.api.workbench.storage import make_folder, read_json, write_json
from hes.errors import NotFoundError

TYPED, FOUND = "Edited", "Saved outside the workbench"
MOST_TEXTS, _MOST_NETWORKS = 200, 20
_ONE_SITTING = timedelta(minutes=5)
_LARGE_CUT = 200  # Characters.


class EarlierText(NamedTuple):
    number: int
    at: datetime
    who: str
    what: str  # How it came about.
    text: str


class History:
    """Its caller lets one thread in at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def list_all(self) -> list[EarlierText]:
        """The newest first."""
        return [self.get(number) for number in reversed(self._list_numbers())]

    def list_changes(self) -> list[tuple[EarlierText, list[str]]]:
        """Each text with the lines that it took from the one before, after a "-", and added, after a "+"."""
        texts = self.list_all()
        pairs = ((_list_lines(was.text), _list_lines(now.text)) for now, was in pairwise(texts))
        changes = ([x for x in list(unified_diff(*each, n=0))[2:] if x[0] != "@"] for each in pairs)
        return list(zip(texts, [*changes, []], strict=False))

    def get(self, number: int) -> EarlierText:
        if not (stored := read_json(self._path(number))):
            raise NotFoundError("That text is no longer kept.")
        return EarlierText(number, datetime.fromisoformat(stored["at"]), stored["who"], stored["what"], stored["text"])

    def add(self, text: str, who: str, what: str) -> None:
        """A few minutes of one person's typing make one entry, unless they cut much from it."""
        numbers, now = self._list_numbers(), datetime.now(UTC)
        number, last = 1, self.get(numbers[-1]) if numbers else None
        if last:
            if last.text == text and what in (FOUND, last.what):
                return
            number = last.number + 1
            is_typing = what == last.what == TYPED and who == last.who and now - last.at < _ONE_SITTING
            if is_typing and len(text) > len(last.text) - _LARGE_CUT:
                number, now = last.number, last.at
        write_json(self._path(number), {"at": now.isoformat(), "who": who, "what": what, "text": text})
        for old in numbers[:-MOST_TEXTS]:
            self._path(old).unlink(missing_ok=True)

    def keep_network(self, network: Path) -> None:
        """Before it is replaced, so that going back to a text brings its network back too."""
        folder = make_folder(self._folder / "networks")
        with files.file_faults("write", folder):
            shutil.copyfile(network, folder / network.name)
            for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_MOST_NETWORKS]:
                old.unlink()

    def return_networks(self, text: str, folder: Path) -> None:
        for kept in self._folder.glob("networks/*"):
            if kept.name in text and not os.path.lexists(folder / kept.name):
                files.write_text(folder / kept.name, files.read_bytes(kept).decode())

    def _list_numbers(self) -> list[int]:
        return sorted(int(each.stem) for each in self._folder.glob("*.json") if each.stem.isdecimal())

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.json"


def _list_lines(text: str) -> list[str]:
    """Without what is only layout, since one new term realigns all the others."""
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]
