"""Opening a rule base for a command."""

from typing import TYPE_CHECKING

from hes.cli.printing import tell
from hes.files import PathLike

if TYPE_CHECKING:
    from hes.knowledge_base import KnowledgeBase


def open_base(path: PathLike) -> "KnowledgeBase":
    """The rules with their network. If that is stale, one line on standard error says so."""
    from hes.knowledge_base import KnowledgeBase

    base = KnowledgeBase.open(path)
    if notice := base.staleness(path):
        tell(notice)
    return base
