"""The bases of a folder, by name: which version of each is in use, and releasing another."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from hes import files
from hes.api.job import to_strict_json
from hes.api.knowledge_base import KnowledgeBase, parse
from hes.api.next_version import is_proposal
from hes.api.reviewed import find_review
from hes.casebook.database import Database, check_remark, check_text, check_who
from hes.casebook.versions import DRAFT, Release, Snapshot, Switch, VersionStore
from hes.cases.spelling import quote
from hes.errors import HesError, NetworkError, NotFoundError, StaleError
from hes.language.includes import write_out
from hes.language.parser import parse_file, read_text
from hes.language.printer import print_rules
from hes.language.tree import Include
from hes.network.file import MAX_MEGABYTES, find_linked

_VERSIONS_KEPT = 32  # In memory.


@dataclass(frozen=True, eq=False)
class Version:
    """A base as it was released or, if it `is_draft`, as its file stood."""

    name: str
    label: str  # "3" for the third release, or such as "draft-1f0c9a7e52b4".
    base: KnowledgeBase
    snapshot: Snapshot = field(repr=False)
    id: int | None = None  # A draft has none until something is recorded with it.

    @property
    def is_draft(self) -> bool:
        return self.label.startswith(DRAFT)


class BaseEntry(NamedTuple):
    name: str
    version: Version | None  # The one in use. None if it cannot be opened,
    error: str = ""  # for this reason.


class Bases:
    """A NAME is the stem of a `.rules` file directly in the folder, and never a path.

    No `INCLUDE`, `NETWORK` or symbolic link leads out of the folder. A released base outlives its file.
    """

    def __init__(self, folder: Path, database: Database) -> None:
        self.folder, self._store = folder, VersionStore(database)
        self._drafts: dict[str, tuple[dict[Path, object], Version]] = {}  # With the state of each file that was read.
        self._reading = threading.Lock()  # So that many requests at once parse a base once.
        self.load = lru_cache(_VERSIONS_KEPT)(self._load)

    def list_names(self) -> list[str]:
        return sorted({*self._list_files(), *self._store.list_bases()}, key=str.casefold)

    def list_all(self) -> list[BaseEntry]:
        """With those that cannot be opened, but without files that are only parts of others."""
        entries = []
        for name in self.list_names():
            try:
                entries.append(BaseEntry(name, self.in_use(name)))
            except HesError as error:
                entries.append(BaseEntry(name, None, str(error)))
        parts = {file for each in entries if each.version for file in each.version.snapshot.files}
        return [each for each in entries if each.version or f"{each.name}.rules" not in parts]

    def in_use(self, name: str) -> Version:
        """The release in use or, if there has been none, the `draft`. It costs one small query, and no parsing."""
        return self.released(name) or self.draft(name)

    def is_in_use(self, version: Version) -> bool:
        """Whether `in_use` would still give it. This never opens a base, nor waits for one that is being opened."""
        if (version_id := self._store.find_in_use(version.name)) is not None:
            return version_id == version.id
        states, draft = self._drafts.get(version.name, ({}, None))
        return draft is version and all(_state_of(path) == state for path, state in states.items())

    def is_proposal(self, version: Version) -> bool:
        """Whether it is a draft that `hes refine`, `learn` or `prune` wrote, and that nobody has reviewed."""
        return version.is_draft and is_proposal(self.folder / f"{version.name}.rules")

    def for_consulting(self, name: str) -> Version:
        """As `in_use`, but never a proposal."""
        if self.is_proposal(version := self.in_use(name)):
            raise NotFoundError(f"{name} is a proposal, and cannot be consulted until an author has released it.")
        return version

    def released(self, name: str) -> Version | None:
        """The release in use, if there has been one."""
        version_id = self._store.find_in_use(check_name(name))
        return None if version_id is None else self.load(version_id)

    def get(self, name: str, label: str | int) -> Version:
        """Any release, or a draft that something was recorded with."""
        return self.load(self._store.find(check_name(name), check_text("A version", str(label), 200)))

    def draft(self, name: str) -> Version:
        """The file as it stands. It is read again only if it, its network or what it includes has changed."""
        with self._reading:
            states, version = self._drafts.get(name, ({}, None))
            if version is None or any(_state_of(path) != state for path, state in states.items()):
                self._drafts[name] = _, version = self._read(name)
            return version

    def path_of(self, name: str) -> Path:
        """The base's own file."""
        if name not in (found := self._list_files()):
            raise NotFoundError(f"There is no rule base {quote(check_name(name))}.")
        return found[name]

    def release(
        self,
        name: str,
        who: str,
        note: str = "",
        review: Sequence[Mapping[str, Any]] | None = None,
        *,
        seen: str | None = None,
    ) -> Release:
        """Store the file as it stands, and put it in use. Its tests must pass.

        `review` is a finished review's `changes`, by default those that `hes review` kept in the folder for these
        rules. Raises `ConflictError` if the version in use is the same, and `StaleError` if the file is no longer the
        draft whose label is `seen`.
        """
        who, note, (_, version) = check_who(who), check_remark("The note", note), self._read(name)
        if seen not in (None, version.label):
            raise StaleError("Nothing was released, as the rules have changed since you saw them. Look at them again.")
        if not (tests := version.base.test()):
            raise HesError(f"{tests}\n{name} was not released, as its tests must pass.")
        review = find_review(self.folder, version.base.rules) if review is None else review
        return self._store.release(name, version.snapshot, who, note, to_strict_json(review))

    def go_back(self, name: str, who: str, to: str | int | None = None, note: str = "") -> Release:
        """Put the release before the one in use, or any other, in use. The rules file is left as it is."""
        label = None if to is None else str(to)
        return self._store.go_back(check_name(name), label, check_who(who), check_remark("The note", note))

    def is_edited(self, version: Version) -> bool:
        """Whether its file is now another than it was in this version, or cannot be opened."""
        try:
            return self.draft(version.name).snapshot.digest != version.snapshot.digest
        except HesError:
            return True

    def list_releases(self, name: str) -> list[Release]:
        """The newest first."""
        return self._store.list_releases(check_name(name))

    def list_switches(self, name: str) -> list[Switch]:
        """Who put which version in use when, the last time first."""
        return self._store.list_switches(check_name(name))

    def keep(self, version: Version, who: str) -> int:
        """Its ID in the casebook. A draft is stored now, so that what is recorded with it can be explained again."""
        return version.id or self._store.keep_draft(version.name, version.snapshot, who)

    def _load(self, version_id: int) -> Version:
        return _open(*self._store.load(version_id), version_id)

    def _list_files(self) -> dict[str, Path]:
        with files.file_faults("read", self.folder):
            named = [each for each in self.folder.iterdir() if each.suffix.lower() == ".rules"]
        shown = (each for each in named if each.name.isprintable() and not each.name.startswith("."))
        return {each.stem: each for each in shown if self._holds(each) and os.path.isfile(each)}  # noqa: PTH113

    def _holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.folder)

    def _read(self, name: str) -> tuple[dict[Path, object], Version]:
        path = self.path_of(name)
        states, text = {path: _state_of(path)}, read_text(path)
        rules, texts, network = parse_file(text, path, self.folder), {path.name: text}, None
        for included in (each.found for each in rules.every(Include)):
            texts[Path(included.path).relative_to(self.folder).as_posix()] = included.text
            states[Path(included.name)] = _state_of(Path(included.name))
        if rules.network_file:
            if not self._holds(Path(os.path.realpath(path)).parent / rules.network_file):
                raise NetworkError(
                    f"{path.name}: its network file lies outside the folder that rules may be read from."
                )
            linked = find_linked(path, rules.network_file)
            states[linked], network = _state_of(linked), files.read_bytes(linked, MAX_MEGABYTES)
        whole = print_rules(write_out(rules), keep_layout=True) if len(texts) > 1 else text
        snapshot = Snapshot(texts, whole, rules.network_file, network)
        return states, _open(name, snapshot.draft_label, snapshot)


def check_name(name: str) -> str:
    check_text("A base's name", name, 255)
    return name


def _open(name: str, label: str, snapshot: Snapshot, version_id: int | None = None) -> Version:
    network = None if snapshot.network is None else files.Upload(snapshot.network_name or "", snapshot.network)
    base = parse(snapshot.text, network)
    return Version(name, label, KnowledgeBase.of(base, f"{name}.rules", is_stale=base.is_stale), snapshot, version_id)


def _state_of(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
