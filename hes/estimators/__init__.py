"""The learners as scikit-learn classifiers. Each is imported when it is first named."""

import importlib
from typing import TYPE_CHECKING

from hes.errors import needs_extra

if TYPE_CHECKING:
    from hes.estimators.boxes import FuzzyMinMaxClassifier
    from hes.estimators.neighbours import FuzzyKNNClassifier
    from hes.estimators.rules import HESClassifier, NefclassClassifier

__all__ = ["FuzzyKNNClassifier", "FuzzyMinMaxClassifier", "HESClassifier", "NefclassClassifier"]
_MODULES = {
    "FuzzyKNNClassifier": "neighbours",
    "FuzzyMinMaxClassifier": "boxes",
    "HESClassifier": "rules",
    "NefclassClassifier": "rules",
}


def __getattr__(name: str) -> type:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("sklearn"):
        estimator: type = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    return estimator


def __dir__() -> list[str]:
    return __all__
