"""Fitting a network to rules as they stand."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any

import numpy as np

from hes import hyperparameters as hp
from hes.engine.cases import Cases
from hes.errors import CaseError
from hes.fitting.editable import EditableParts
from hes.fitting.loss import Targets
from hes.language.tree import Kind, RuleBase
from hes.network.build import NetworkBuilder, tidy
from hes.network.candidates import find_candidates
from hes.network.network import Hybrid, Network

LARGEST = 1e100  # Sums of squares must stay finite.
_FITTING = RLock()


def train(hybrid: Hybrid, cases: Cases, regularisation: hp.Regularisation | None = None) -> Hybrid:
    """The same rules, with a new network for the class outputs that the cases have outcomes for."""
    rules = hybrid.rules
    outputs, cases = select_labelled(rules, cases)
    seen = hybrid.seen.with_table(rules, cases)
    if not any(rules.outputs[name].values for name in outputs):
        return Hybrid(rules, hybrid.network, seen)
    outputs, cases = select_labelled(rules, cases, "category")
    regularisation = regularisation or (
        hp.FITTED if all(rules.outputs[name].calibration for name in outputs) else hp.HAND_SET
    )
    cases = sample(cases, hp.Backprop.most_cases, np.random.default_rng(0))
    with one_thread():
        return Hybrid(rules, _network(hybrid, outputs, cases, regularisation), seen)


def _network(hybrid: Hybrid, outputs: list[str], cases: Cases, regularisation: hp.Regularisation) -> Network:
    editable, answers = EditableParts(hybrid.rules, outputs), hybrid.program.run(cases)
    candidates = find_candidates(editable, cases)
    builder = NetworkBuilder(candidates.base, editable, regularisation)
    builder.connect(candidates.plain, regularisation.direct_penalty)
    optimiser = builder.optimiser(cases, answers)
    targets = {name: Targets.of(answers[name], cases.labels[name]) for name in outputs}
    values = optimiser.values(optimiser.fit(targets, optimiser.start(), regularisation.steps))
    return Network(tidy(optimiser.write(values), hybrid.rules))


def select_labelled(rules: RuleBase, cases: Cases, kind: Kind | None = None) -> tuple[list[str], Cases]:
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
