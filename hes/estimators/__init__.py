"""The learners as scikit-learn classifiers. Each is imported when it is first named."""

from importlib import import_module
from typing import TYPE_CHECKING

from hes.errors import needs_extra

if TYPE_CHECKING:
    from hes.estimators.memberships import FuzzyKNNClassifier, FuzzyMinMaxClassifier
    from hes.estimators.rules import HESClassifier, NefclassClassifier

__all__ = ["FuzzyKNNClassifier", "FuzzyMinMaxClassifier", "HESClassifier", "NefclassClassifier"]


def __getattr__(name: str) -> type:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("sklearn"):
        module = import_module(f"{__name__}.{'memberships' if name.startswith('Fuzzy') else 'rules'}")
    estimator: type = getattr(module, name)
    return estimator


def __dir__() -> list[str]:
    return __all__
