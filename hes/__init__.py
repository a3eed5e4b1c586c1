"""A hybrid expert-system shell: fuzzy rules that learn from cases and justify their answers."""

from typing import TYPE_CHECKING, Any

from hes.errors import HesError
from hes.version import VERSION as __version__

if TYPE_CHECKING:
    from hes.api import KnowledgeBase, learn, load, parse, refine

__all__ = ["HesError", "KnowledgeBase", "__version__", "learn", "load", "parse", "refine"]


def __getattr__(name: str) -> Any:
    """The engine loads on first use, so that commands which do not need it start at once."""
    if name not in __all__:
        raise AttributeError(f"module 'hes' has no attribute {name!r}")
    import hes.api

    globals()[name] = getattr(hes.api, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
