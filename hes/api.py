"""The functions that `import hes` offers."""

import warnings

from hes.files import PathLike
from hes.knowledge_base import KnowledgeBase
from hes.language.parser import parse_rules

__all__ = ["KnowledgeBase", "load", "parse"]


def load(path: PathLike) -> KnowledgeBase:
    """Open a `.rules` file with the network that it names."""
    base = KnowledgeBase.open(path)
    if notice := base.staleness(path):
        warnings.warn(notice, stacklevel=2)
    return base


def parse(text: str) -> KnowledgeBase:
    """Read rules from text. Text has no folder, so a `NETWORK` line in it is not followed."""
    return KnowledgeBase(parse_rules(text))
