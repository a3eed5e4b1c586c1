"""Training a network, for one output or for a base whose rules stay as they are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Floats
from hes.engine.cases import Cases
from hes.errors import CaseError
from hes.fitting.calibration import case_losses, fit_calibration, recalibrate
from hes.fitting.cutoff import RankedCases, choose_bias, find_fallback, find_recall_floors
from hes.fitting.folds import folds
from hes.fitting.training_set import TrainingSet
from hes.fitting.untried import find_needed_factor
from hes.language.conditions import Condition
from hes.language.tree import Kind, Output, RuleBase
from hes.network.backprop import Committee, Problem, fill_in
from hes.network.build import Blueprint, build_network
from hes.network.candidates import Candidates
from hes.network.network import Hybrid, Network, OutputNetwork

LARGEST = 1e100  # Sums of squares must stay finite.
_FITTING = RLock()


class TrainedNetwork(NamedTuple):
    network: OutputNetwork  # With no cut-off yet.
    training: TrainingSet
    unseen_logits: Floats  # For the training set's cases, each from members that never saw it. They lack its offsets.

    @property
    def loss(self) -> float:
        return float(case_losses(self.unseen_logits, self.training.labels) @ self.training.weights)


def train(hybrid: Hybrid, cases: Cases, seed: int = 0) -> Hybrid:
    """The same rules, calibrated again, with a new network for each class output that the cases have outcomes for."""
    outputs, cases = select_labelled(hybrid.rules, cases)
    rules, trained = recalibrate(hybrid.rules, cases), []
    with one_thread():
        for name in (name for name in outputs if rules.outputs[name].values):
            trained.append(train_network(Candidates(TrainingSet(rules, name, cases, hp.Backprop.most_cases, seed))))
    return join(hybrid, rules, trained, cases)


def join(start: Hybrid, rules: RuleBase, trained: Sequence[TrainedNetwork], cases: Cases) -> Hybrid:
    """The fitted rules with these networks, which take on their cut-offs. Any other output keeps its old one."""
    kept = start.network.outputs if start.network else {}
    networks = {name: each for name, each in kept.items() if _still_fits(each.wiring, rules)}
    for each in trained:
        output = rules.outputs[each.network.output]
        networks[output.name] = _keep_untried_rules(
            each.training, replace(each.network, cutoff=_choose_cutoff(each, output))
        )
    return Hybrid(rules, Network(networks) if networks else None, start.seen.with_table(rules, cases))


def _still_fits(wiring: RuleBase, rules: RuleBase) -> bool:
    """Its file takes the declarations from the rules, with the terms of any numeric output that it tests."""
    numeric = (each for each in wiring.outputs.values() if not each.values)
    return wiring.variables.keys() <= rules.variables.keys() and all(
        x.terms == rules.outputs[x.name].terms for x in numeric
    )


def train_network(candidates: Candidates, concepts: Sequence[Condition] = ()) -> TrainedNetwork:
    """Build it from the rules, with these further concepts, and train it by backpropagation."""
    training, blueprint = candidates.training, build_network(candidates, concepts)
    name, conditions = training.output.name, tuple(unit.condition for unit in blueprint.units)
    network = OutputNetwork(name, blueprint.wiring, np.zeros(len(training.offsets)), conditions)
    degrees = network.degrees(training.cases, training.answers)
    is_known = degrees[:, 0] == degrees[:, -1]
    usual = (degrees[:, 0] * is_known).sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
    features = fill_in(degrees, usual) - usual[:, None]
    spreads = np.maximum(features.std(axis=1), hp.Units.least_spread)
    gains = np.array(
        [unit.gain / (x if unit.is_standardised else 1) for unit, x in zip(blueprint.units, spreads, strict=True)]
    )
    problem = Problem(
        features * gains[:, None],
        blueprint.groups,
        training.labels,
        training.weights,
        _find_prior(training, blueprint) / gains,
        blueprint.may_raise,
        blueprint.may_lower,
        blueprint.is_protected,
    )
    held_out = [rows for _, rows in folds(training.cases, hp.Backprop.folds, training.seed)]
    committee = Committee(problem, held_out or [np.arange(len(training))], training.rng)
    committee.train()
    layers, unseen = committee.merge(usual, gains)
    scale = np.clip(fit_calibration(unseen, training.labels, training.weights)[0], *hp.Backprop.scales)
    scale **= len(training) / (len(training) + hp.Backprop.prior_cases)
    shifts = fit_calibration(unseen, training.labels, training.weights, scale)[1]
    network = replace(network, layers=layers.calibrated(scale, shifts + training.offsets).rounded())
    return TrainedNetwork(network, training, scale * unseen + shifts[:, None])


def _find_prior(training: TrainingSet, blueprint: Blueprint) -> Floats:
    """The given rules' votes as log-odds. The more cases there are, the less the network leans on them."""
    trust = hp.Backprop.trusted_cases / (hp.Backprop.trusted_cases + len(training))
    return blueprint.votes * (training.output.calibration or hp.Backprop.usual_scale) * trust


def _choose_cutoff(trained: TrainedNetwork, output: Output) -> Floats:
    """The one that the rules' calibration shows. Without one, the network finds as much of each class as they do."""
    if output.fitted_to and not output.costs:
        return -np.array([output.shift(value) for value in output.values])
    training = trained.training
    given, weights = training.answers[output.name], training.weights * np.exp(training.offsets)[training.labels]
    ranked = RankedCases(trained.unseen_logits + training.offsets[:, None], training.labels, weights, given.ruled_out)
    fallback = find_fallback(training.base, output.name, ranked.totals())
    return choose_bias(ranked, output, find_recall_floors(given, training.labels, weights, fallback), fallback)


def _keep_untried_rules(training: TrainingSet, network: OutputNetwork) -> OutputNetwork:
    """No case has shown the network what such a rule is worth, so it must not dispute the rule where it fires."""
    assert network.layers
    output, votes = training.output, dict[Condition, Floats]()
    for rule, vote in training.base.concluding[output.name]:
        if rule.standing != "decisive":
            own = votes.setdefault(rule.condition, np.zeros(len(output.values)))
            own[output.values.index(vote.value or "")] += (-1) ** vote.against * vote.weight
    degrees = training.program.bounds(training.cases, votes)[:, 0] if votes else np.empty((0, 0))
    if (is_tried := training.is_tried(degrees)).all():
        return network
    scores = network.logits(training.cases, training.answers) + network.cutoff[:, None]
    weights = network.layers.weights.copy()
    direct = weights[-len(output.values) :]
    for (condition, own), tried in zip(votes.items(), is_tried, strict=True):
        if not tried:
            at = network.units.index(condition)
            after = scores + direct[:, at, None]
            direct[:, at] += own * find_needed_factor(training.answers[output.name].scores, own[:, None], after, own)
    return replace(network, layers=replace(network.layers, weights=weights).rounded())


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
