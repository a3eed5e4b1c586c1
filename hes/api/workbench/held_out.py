"""The accuracy on unseen cases that the last refinement measured, for as long as the file holds its rules."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from hes.api.workbench.storage import read_json, write_json
from hes.language.meaning import fingerprint

if TYPE_CHECKING:
    from hes.api.workbench.review import Proposal
    from hes.api.workbench.workspace import Workspace
    from hes.language.tree import RuleBase

_MOST_KEPT = 20  # Going back to an earlier text brings its estimate back too.


class HeldOut(NamedTuple):
    figures: list[dict[str, Any]]  # As `hes.render.before_after` makes them.
    method: str  # A sentence on how it was measured.
    table: str  # The name of the table.
    is_as_proposed: bool  # Otherwise changes were rejected or edited, and the figures are only a guide.


def find_held_out(space: Workspace, rules: RuleBase) -> HeldOut | None:
    """None unless a review ended in rules that mean the same as these."""
    stored = read_json(space.folder / "held_out.json").get(fingerprint(rules))
    return HeldOut(**stored) if stored else None


def keep_held_out(space: Workspace, proposal: Proposal, rules: RuleBase, *, is_as_proposed: bool) -> None:
    if proposal.offer["changes"] and (method := proposal.found["method"]) and (table := proposal.task.table):
        new = HeldOut(proposal.offer["figures"], method, table.name, is_as_proposed)
        earlier = list(read_json(path := space.folder / "held_out.json").items())[1 - _MOST_KEPT :]
        write_json(path, {**dict(earlier), fingerprint(rules): new._asdict()})
