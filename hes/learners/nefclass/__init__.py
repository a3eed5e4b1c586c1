"""NEFCLASS, after Nauck and Kruse: few unweighted rules over shared, trained fuzzy sets."""

from hes.learners.nefclass.learning import learn_nefclass
from hes.learners.nefclass.settings import NefclassSettings

__all__ = ["NefclassSettings", "learn_nefclass"]
