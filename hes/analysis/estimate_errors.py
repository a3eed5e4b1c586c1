"""How far the estimates of a numeric output are from the true outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.answers import TOLERANCE, Verdict
from hes.engine.estimates import Estimates
from hes.language.tree import Output

_NOTICEABLE = 0.01  # As a share of the spread of the true outcomes.


class Errors(NamedTuple):
    """In the output's unit, over the cases that have both an estimate and a true outcome."""

    estimated: int
    unanswered: int  # Cases with a true outcome and no estimate.
    mae: float | None = None
    rmse: float | None = None
    largest_error: float | None = None
    bias: float | None = None  # Above 0 where the estimates run high.


def errors_of(estimates: Floats, truth: Floats) -> Errors:
    labelled = ~np.isnan(truth)
    gaps = (estimates - truth)[labelled & ~np.isnan(estimates)]
    counts = len(gaps), int(labelled.sum()) - len(gaps)
    if not len(gaps):
        return Errors(*counts)
    largest = float(np.abs(gaps).max())
    scaled = gaps / (largest or 1.0)  # So that no square overflows.
    mae, rmse, bias = (largest * float(x) for x in (np.abs(scaled).mean(), np.sqrt((scaled**2).mean()), scaled.mean()))
    return Errors(*counts, mae, rmse, largest, bias)


def noticeable_change(output: Output, truth: Floats) -> float:
    """The least change in a case's error that counts as fixing or breaking it."""
    known = truth[~np.isnan(truth)]
    spread = float(np.ptp(known)) if len(known) else 0.0
    return _NOTICEABLE * (spread or float(np.ptp(output.extent or 0.0))) or TOLERANCE


def gains(before: Floats, after: Floats, truth: Floats, noticeable: float) -> Floats:
    """1 where the estimate comes noticeably closer or is new, -1 where it moves away or is lost, and otherwise 0."""
    was, now = (np.where(np.isnan(each), np.inf, np.abs(each - truth)) for each in (before, after))
    return np.where(np.isnan(truth), 0.0, (now + noticeable < was).astype(float) - (was + noticeable < now))


class VerdictErrors(NamedTuple):
    cases: int
    share: float
    mae: float | None


@dataclass(frozen=True)
class EstimateEvaluation:
    output: Output
    rules: Errors
    unseen: Errors  # The rules', on the cases that had no part in training.
    network: Errors | None
    mean_guess: Errors  # Of always answering with the mean outcome of the cases that the rules estimate.
    agreement: float | None  # How often the network is within the margin, where the rules prove an estimate.
    verdicts: Mapping[str, VerdictErrors]

    @property
    def labelled(self) -> int:
        return self.rules.estimated + self.rules.unanswered

    def to_dict(self) -> dict[str, Any]:
        return {
            "labelled": self.labelled,
            "unit": self.output.unit,
            "rules_accuracy": None,
            "network_accuracy": None,
            "agreement": self.agreement,
            **self.rules._asdict(),
            "unseen": self.unseen._asdict(),
            "network": self.network and self.network._asdict(),
            "mean_guess": self.mean_guess._asdict(),
            "verdicts": {word: each._asdict() for word, each in self.verdicts.items()},
        }


def evaluate_estimates(estimates: Estimates, truth: Floats, seen: Flags) -> EstimateEvaluation:
    """The rules' estimate is scored whatever the verdict."""
    value, network = estimates.value, estimates.network_value
    scored = truth[~np.isnan(truth) & ~np.isnan(value)]
    compared = estimates.verdict[:0] if network is None else estimates.verdict[estimates.proved & ~np.isnan(network)]
    verdicts = {verdict.word: estimates.verdict == verdict.value for verdict in Verdict}
    return EstimateEvaluation(
        output=estimates.output,
        rules=errors_of(value, truth),
        unseen=errors_of(value[~seen], truth[~seen]),
        network=None if network is None else errors_of(network, truth),
        mean_guess=errors_of(np.full_like(scored, (scored / len(scored)).sum()), scored),
        agreement=float((compared == Verdict.CONCLUDED.value).mean()) if len(compared) else None,
        verdicts={
            word: VerdictErrors(int(has_it.sum()), float(has_it.mean()), errors_of(value[has_it], truth[has_it]).mae)
            for word, has_it in verdicts.items()
        },
    )
