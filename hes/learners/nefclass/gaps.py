"""Stand-ins for unknown values, while rules are chosen.

An unknown value meets every term. So a rule for a rare class fires in full on the common classes' cases that lack its
inputs, and those outvote it. The cases with their gaps filled show what the rule is worth where its inputs are known.
"""

from dataclasses import replace

import numpy as np

from hes.arrays import Ints
from hes.engine.cases import Cases


def with_gaps_filled(cases: Cases, classes: Ints, seed: int) -> Cases:
    """Each gap takes the value of a random case of the same class, if one has it. Without any, the same object."""
    random, gaps = np.random.default_rng(seed), np.isnan(cases.values)
    if not gaps.any():
        return cases
    donors = np.tile(np.arange(len(cases)), (len(gaps), 1))
    for label in np.unique(classes):
        for row in np.flatnonzero(gaps.any(axis=1)):
            lacking, having = (np.flatnonzero((classes == label) & each) for each in (gaps[row], ~gaps[row]))
            if len(having):
                donors[row, lacking] = random.choice(having, len(lacking))
    highs = None if cases.highs is None else np.take_along_axis(cases.highs, donors, axis=1)
    return replace(cases, values=np.take_along_axis(cases.values, donors, axis=1), highs=highs)
