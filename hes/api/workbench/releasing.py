"""Releasing the file, comparing versions, and going back to one."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from hes import files
from hes.api.authoring import diff
from hes.api.bases import Version
from hes.api.workbench.recorded_changes import RecordedChanges, compare_on_records
from hes.api.workbench.workspace import Workspace
from hes.errors import HesError, NetworkError, SettingError, StaleError
from hes.language.edits import with_network_file
from hes.language.parser import parse_rules, read_text
from hes.language.printer import print_rules
from hes.network.promise import warn_of_promises
from hes.render.version_summaries import DiffLine, VersionChange, diff_texts, word_assurances, word_changes, word_losses

DRAFT = "draft"  # For a version's label: the file as it stands.


@dataclass(frozen=True)
class VersionComparison:
    old: Version
    new: Version
    changes: list[VersionChange]
    lines: list[DiffLine]
    records: RecordedChanges | None  # None if the base has none.


@dataclass(frozen=True)
class Proposal:
    """What releasing the file would come to."""

    in_use: Version | None
    draft: Version | None = None  # None if its network cannot be opened.
    failures: tuple[tuple[str, str, int], ...] = ()  # Of each test that fails: its name, why, and its line or 0.
    losses: tuple[str, ...] = ()  # What it lacks until its network is trained.

    @property
    def assurances(self) -> list[str]:
        """For a draft whose tests pass."""
        return word_assurances(self.draft.base, has_losses=bool(self.losses)) if self.draft else []

    @property
    def is_released(self) -> bool:
        return bool(self.draft and self.in_use and self.draft.snapshot.digest == self.in_use.snapshot.digest)


def propose(space: Workspace) -> Proposal:
    """It raises the errors in the rules."""
    in_use = space.book.bases.released(space.name)
    try:
        draft = space.book.bases.draft(space.name)
    except NetworkError as error:
        return Proposal(in_use, losses=(str(error),))
    # The draft's own lines are those of one text, with all that it includes written out.
    failures = (
        (each.test.name, each.reason, 0 if each.test.is_included or not each.test.place else each.test.place.line)
        for each in space.open_base().test().failures
    )
    return Proposal(in_use, draft, tuple(failures), tuple(_list_losses(draft, in_use)))


def _list_losses(draft: Version, in_use: Version | None) -> Iterator[str]:
    yield from word_losses(draft.base, in_use.base if in_use else None, is_stale=draft.base.is_stale)
    if any(draft.base.find_bar(name) is None for name in draft.base.max_errors):
        yield from warn_of_promises(draft.base)


def compare_draft(space: Workspace, proposal: Proposal, start: int = 0) -> VersionComparison | None:
    """With the version in use or, before the first release, with the newest draft that has recorded a case."""
    book, old = space.book, proposal.in_use
    if old is None and (recording := book.records.store.list_version_ids(space.name)):
        old = book.bases.load(recording[0])
    return _compare(space, old, proposal.draft, start) if old and proposal.draft and not proposal.is_released else None


def compare_versions(space: Workspace, old: str, new: str, start: int = 0) -> VersionComparison:
    """By their labels. The changed records are listed from `start`."""
    bases = space.book.bases
    before, after = (bases.draft(space.name) if x == DRAFT else bases.get(space.name, x) for x in (old, new))
    return _compare(space, before, after, start)


def _compare(space: Workspace, old: Version, new: Version, start: int) -> VersionComparison:
    changes = word_changes(diff(old.base, new.base).changes, old.base, new.base)
    lines = diff_texts(old.snapshot.text, new.snapshot.text)
    return VersionComparison(old, new, changes, lines, compare_on_records(space, old.base, new.base, start))


def release(space: Workspace, who: str, note: str, seen: str, in_use: str, *, accept_losses: bool = False) -> str:
    """Release the draft whose label is `seen`, in place of the version `in_use`. Returns its new label."""
    proposal = propose(space)
    if proposal.in_use and proposal.in_use.snapshot.draft_label == seen and proposal.in_use.label != in_use:
        return proposal.in_use.label  # As after a double click.
    _check_in_use(proposal.in_use, in_use)
    if proposal.losses and not accept_losses and proposal.draft and proposal.draft.label == seen:
        raise SettingError("Nothing was released. Train the network first, or tick “Release it without training”.")
    return space.book.bases.release(space.name, who, note, seen=seen).label


def go_back(space: Workspace, who: str, note: str, label: str, in_use: str) -> None:
    """Put another version in use, in place of the one `in_use`."""
    found = space.book.bases.released(space.name)
    if not found or found.label != label:
        _check_in_use(found, in_use)
        space.book.bases.go_back(space.name, who, label, note)


def _check_in_use(found: Version | None, seen: str) -> None:
    if found and found.label != seen:
        raise StaleError(f"Version {found.label} has been put in use meanwhile. See what differs from that one first.")


def bring_back(space: Workspace, who: str, label: str, revision: str) -> None:
    """Put a version's text in the file, and its network beside it. No other file is changed."""
    version, folder = space.book.bases.get(space.name, label), space.book.folder
    if not space.book.bases.is_edited(version):  # As after a double click.
        return
    snapshot, what = version.snapshot, f"Brought back the text of version {label}"
    (_, own), *included = snapshot.files.items()
    if not all(_has_text(folder / name, text) for name, text in included):
        own = snapshot.text  # With what it included then written out.
    if snapshot.network is not None and snapshot.network_name:
        path = folder / snapshot.network_name
        if not os.path.lexists(path):
            files.write_text(path, snapshot.network.decode())
        elif files.read_bytes(path) != snapshot.network:  # Its name is another network's now, so it gets a new one.
            space.file.replace(version.base, who, what, revision)
            return
    space.file.overwrite(own, who, what, revision)


def _has_text(path: Path, text: str) -> bool:
    with suppress(HesError):
        return read_text(path) == text
    return False


def pack_version(space: Workspace, label: str) -> files.Upload:
    """Its rules as one file or, if they need a network, a zip of both."""
    name, snapshot = f"{space.name} version {label}", space.book.bases.get(space.name, label).snapshot
    if snapshot.network is None or not snapshot.network_name:
        return files.Upload(f"{name}.rules", snapshot.text.encode(errors="replace"))
    text, network = snapshot.text, Path(snapshot.network_name).name
    if network != snapshot.network_name:  # In the zip it lies beside the rules.
        text = print_rules(with_network_file(parse_rules(text), network), keep_layout=True)
    with ZipFile(packed := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr(space.file.path.name, text.encode(errors="replace"))
        archive.writestr(network, snapshot.network)
    return files.Upload(f"{name}.zip", packed.getvalue())
