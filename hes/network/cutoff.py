"""Moving a network's cut-off with that of its rules, so that the two do not fall into dispute over it."""

import math
from dataclasses import replace

import numpy as np

from hes.arrays import Floats
from hes.fitting.cutoff import CutoffError, move_defaults
from hes.language.tree import Conclusion, Default
from hes.network.network import Network


def with_cutoff_shift(network: Network, output: str, log_odds: Floats) -> Network | None:
    """The network with these log-odds added to each class's, and with the same probabilities. None if it cannot be."""
    wiring = network.wiring
    declared = wiring.outputs[output]
    bias = log_odds / (declared.calibration or 1.0)
    if wiring.logic == "additive":
        counts = [math.ceil(each) for each in np.abs(bias).tolist()]  # A default weighs at most 1.
        added = (
            Default(Conclusion(output, value, abs(amount) / count, amount < 0))
            for value, amount, count in zip(declared.values, bias.tolist(), counts, strict=True)
            for _ in range(count)
        )
        wiring = wiring.with_statements([*wiring.statements, *added])
    else:
        try:
            wiring = move_defaults(wiring, output, bias)
        except CutoffError:
            return None
    cutoffs = {**network.cutoffs, output: (network.cutoff(output) + log_odds).tolist()}
    return replace(network, wiring=wiring, cutoffs=cutoffs)
