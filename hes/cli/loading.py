"""Opening a rule base for a command."""

from contextlib import suppress
from typing import TYPE_CHECKING

from hes.cli.printing import tell
from hes.errors import NetworkError
from hes.files import PathLike

if TYPE_CHECKING:
    from hes.knowledge_base import KnowledgeBase
    from hes.network.network import Hybrid


def open_base(path: PathLike) -> "KnowledgeBase":
    """The rules with their network. If that is stale, one line on standard error says so."""
    from hes.knowledge_base import KnowledgeBase

    base = KnowledgeBase.open(path)
    if notice := base.staleness(path):
        tell(notice)
    return base


def open_for_refitting(path: str) -> "Hybrid":
    """A new network will be fitted, so a missing or damaged one does no harm."""
    from hes.language.parser import read_rules
    from hes.network.file import load_pair
    from hes.network.network import Hybrid

    rules = read_rules(path)
    with suppress(NetworkError):
        return load_pair(rules, path)
    return Hybrid(rules)
