"""A rule that the cases do not try keeps its effect: were it to fire, it would get its way as often as before."""

import numpy as np

from hes.arrays import Floats
from hes.engine.answers import TOLERANCE, best_class


def find_needed_factor(before: Floats, votes_before: Floats, after: Floats, votes: Floats) -> float:
    """The least factor on its `votes`, one for each class, that keeps its effect on the scores `after`.

    `before` are the given rules' scores, and `votes_before` what its firing would add to them. The cases need not be
    the same. Where it would always have had its way, it gets some room to spare for cases unlike these.
    """
    favoured = votes > votes.min() if (votes > 0).any() else votes == votes.max()
    if favoured.all():
        return 0.0
    share = favoured[best_class(before + votes_before)].mean()
    if share <= favoured[best_class(before)].mean() + TOLERANCE and share < 1:
        return 0.0
    # For each case, the factor from which on some favoured class beats all the others.
    gaps = (after[~favoured] - after[favoured][:, None]) / (votes[favoured][:, None] - votes[~favoured])[..., None]
    needed = gaps.max(axis=1).min(axis=0)
    spare = 0.25 * float(np.ptp(needed)) if share == 1 else 0.0
    return max(float(np.quantile(needed, share, method="inverted_cdf")) + spare, 0.0)
