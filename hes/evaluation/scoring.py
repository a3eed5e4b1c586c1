"""Answers against true outcomes: intervals for a share, and the errors of estimates."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import TOLERANCE, Verdict
from hes.engine.estimates import Estimates
from hes.language.tree import Output

_Z = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations.
_NOTICEABLE = 0.01  # As a share of the spread of the true outcomes.


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    """The 95% interval for a share, which stays sensible for few cases. With none it is all of 0 to 1."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    spread = right * (total - right) / total if total else 0.0
    reach = _Z * sqrt(spread + _Z**2 / 4) / (total + _Z**2)
    return 0.0 if right == 0 else centre - reach, 1.0 if right == total else centre + reach


def accuracy_interval(is_right: Flags, groups: Ints | None) -> tuple[float, float]:
    """The 95% interval for the share right. Cases of one group tend to fare alike, so they count as fewer."""
    if groups is None:
        return wilson_interval(int(is_right.sum()), len(is_right))
    positions, accuracy = np.unique(groups, return_inverse=True)[1], float(is_right.mean())
    sizes, surpluses = np.bincount(positions), np.bincount(positions, is_right - accuracy)
    if 0 < accuracy < 1:
        cases_for_one = max(float(surpluses @ surpluses) / (len(is_right) * accuracy * (1 - accuracy)), 1)
    else:  # Nothing shows how alike they fare, so a group counts as one case.
        cases_for_one = float(sizes @ sizes) / len(is_right)
    effective = len(is_right) / cases_for_one
    return wilson_interval(accuracy * effective, effective)


def share(part: float, whole: float) -> float | None:
    """None where there is nothing to take a share of."""
    return float(part / whole) if whole else None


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
