"""Deleting a base that never came into use, with all that the workbench keeps of it."""

import shutil
from contextlib import suppress

from hes import files
from hes.api.next_version import unmark_proposal
from hes.api.reviewed import delete_review, name_after_cutoff
from hes.api.workbench.starting import list_bases
from hes.api.workbench.tasks import KINDS
from hes.api.workbench.workspace import Workbench
from hes.counting import listed
from hes.errors import ConflictError
from hes.network.file import delete_with_networks


def find_reason_to_keep(bench: Workbench, name: str) -> str:
    """Empty if it can be deleted."""
    if bench.book.bases.released(name):
        return "it has been released"
    if name in bench.book.records.list_bases():
        return "cases have been recorded with it"
    users = [user for each in list_bases(bench) if each.name == name for user in each.included_by]
    return f"it is included by {listed(users)}" if users else ""


def delete_base(bench: Workbench, name: str) -> None:
    """Its file, network, tables and history. A second click finds nothing to do."""
    with bench.turn:
        if name not in bench.list_names():
            return
        if reason := find_reason_to_keep(bench, name):
            raise ConflictError(f"{name} cannot be deleted, as {reason}.")
        space = bench.open_kept(name)
        for kind in KINDS:
            space.tasks.cancel(kind)
        delete_with_networks(path := space.file.path)
        unmark_proposal(path)
        delete_review(path)
        delete_review(name_after_cutoff(path))
        with files.file_faults("remove", space.folder), suppress(FileNotFoundError):
            shutil.rmtree(space.folder)
        bench.close(space)
