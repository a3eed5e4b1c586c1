"""A hybrid expert-system shell: fuzzy rules that learn from cases and justify their answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hes.errors import HesError
from hes.version import VERSION as __version__

if TYPE_CHECKING:
    from hes import api
    from hes.api import KnowledgeBase, check, compare, cutoff, diff, learn, load, parse, prune, refine, review, train
    from hes.files import Upload

__all__ = ["HesError", "KnowledgeBase", "Upload", "__version__", "api", "check", "compare", "diff", "learn", "load"]
__all__ += ["cutoff", "parse", "prune", "refine", "review", "train"]


def __getattr__(name: str) -> Any:
    """The engine loads on first use, so that commands which do not need it start at once."""
    if name not in __all__:
        raise AttributeError(f"module 'hes' has no attribute {name!r}")
    module = import_module("hes.files" if name == "Upload" else "hes.api")
    globals()[name] = module if name == "api" else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
