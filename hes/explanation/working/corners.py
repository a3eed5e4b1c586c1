"""Where a term's degree changes, whatever its shape."""

from functools import lru_cache

import numpy as np

from hes.arrays import Floats
from hes.engine.shapes import landmarks, membership
from hes.language.shapes import STRAIGHT
from hes.language.tree import Term


@lru_cache(maxsize=1024)
def corners_of(term: Term) -> Floats:
    """Values that span the stretch where a term changes. A curve has no corners, so it is probed ever further out."""
    marks = np.array(landmarks(term))
    if term.shape in STRAIGHT:
        return marks
    steps = np.geomspace(1e-12, 1e12, 600)
    probes = np.sort(np.add.outer(marks, np.concatenate([-steps, [0], steps])), axis=None)
    degrees = membership(term, probes)
    left, right = (probes[np.abs(degrees - far) > 0.03] for far in degrees[[0, -1]])
    # Halved, as the distance between two huge numbers may overflow.
    return 2 * np.linspace(left[0] / 2, right[-1] / 2, 61) if len(left) and len(right) else marks
