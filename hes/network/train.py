"""Fitting a network to rules as they stand."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any

import numpy as np

from hes.engine.cases import Cases
from hes.errors import CaseError
from hes.language.tree import Kind, RuleBase
from hes.network.build import Trust, Wiring, tidied
from hes.network.candidates import candidates
from hes.network.editable import Freedom
from hes.network.loss import Targets
from hes.network.network import Hybrid, Network

# Hand-set weights are a first guess. Calibrated ones were fitted to cases, so the network stays nearer to them.
HAND_SET = Trust(importance=0.4, importance_pull=0.2, weight_pull=0.4, term_pull=10.0, unit_pull=2.0)
FITTED = Trust(importance=0.97, importance_pull=1.0, weight_pull=20.0, term_pull=200.0, unit_pull=80.0)
_DIRECT_PULL = {HAND_SET: 10.0, FITTED: 80.0}
_STEPS = {HAND_SET: 80, FITTED: 25}
_MOST_CASES = 20_000
LARGEST = 1e100  # Sums of squares must stay finite.
_FITTING = RLock()


def train(hybrid: Hybrid, cases: Cases, trust: Trust | None = None) -> Hybrid:
    """The same rules, with a new network for the class outputs that the cases have outcomes for."""
    rules = hybrid.rules
    outputs, cases = labelled(rules, cases)
    seen = hybrid.seen.with_table(rules, cases)
    if not any(rules.outputs[name].values for name in outputs):
        return Hybrid(rules, hybrid.network, seen)
    outputs, cases = labelled(rules, cases, "category")
    trust = trust or (FITTED if all(rules.outputs[name].calibration for name in outputs) else HAND_SET)
    cases = sample(cases, _MOST_CASES, np.random.default_rng(0))
    with one_thread():
        return Hybrid(rules, _network(hybrid, outputs, cases, trust), seen)


def _network(hybrid: Hybrid, outputs: list[str], cases: Cases, trust: Trust) -> Network:
    freedom, answers = Freedom(hybrid.rules, outputs), hybrid.program.run(cases)
    found = candidates(freedom, cases)
    wiring = Wiring(found.base, freedom, trust)
    wiring.connect(found.plain, _DIRECT_PULL[trust])
    tuner = wiring.tuner(cases, answers)
    targets = {name: Targets.of(answers[name], cases.labels[name]) for name in outputs}
    values = tuner.values(tuner.fit(targets, tuner.start(), _STEPS[trust]))
    return Network(tidied(tuner.written(values), hybrid.rules))


def labelled(rules: RuleBase, cases: Cases, kind: Kind | None = None) -> tuple[list[str], Cases]:
    """The outputs, of any kind or of one, that some case has a true outcome for, and those cases."""
    outputs = [name for name, each in rules.outputs.items() if kind in (None, each.kind) and cases.labelled(name).any()]
    if not outputs:
        raise CaseError(
            f"No case has a true outcome for {' or '.join(rules.outputs)}, so there is nothing to learn from."
        )
    _check_sizes(cases)
    return outputs, cases.take(np.logical_or.reduce([cases.labelled(name) for name in outputs]))


def _check_sizes(cases: Cases) -> None:
    for name, values in (*zip(cases.inputs, cases.values, strict=True), *cases.labels.items()):
        if len(huge := values[np.isfinite(values) & (np.abs(values) > LARGEST)]):
            raise CaseError(
                f"A case has {name} = {huge[0]:g}, but learning takes numbers only up to {LARGEST:g} in size. "
                "If that stands for an unknown value, leave the cell empty."
            )


def sample(cases: Cases, most: int, rng: np.random.Generator) -> Cases:
    """At most about so many of the cases, in their order."""
    return cases if len(cases) <= most else cases.take(np.sort(rng.choice(len(cases), most, replace=False)))


@contextmanager
def one_thread() -> Iterator[None]:
    """A sum depends on how threads divide it, and the same seed must give the same bytes everywhere.

    The limit holds for the whole process, so fits in several of the user's threads take turns.
    """
    with _FITTING, _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> Any:
    import scipy.optimize  # noqa: F401 - its own BLAS must be loaded before it can be limited.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
