"""Training a network, for one output or for a base whose rules stay as they are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Floats
from hes.engine.answers import Answers, Verdict, best_class
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import CaseError
from hes.fitting.calibration import case_losses, fit_calibration, round_scale
from hes.fitting.cutoff import RankedCases, choose_bias, find_fallback, find_recall_floors
from hes.fitting.folds import find_copies, folds
from hes.fitting.training_set import TrainingSet, find_open_cases
from hes.fitting.untried import find_needed_factor, find_untried_votes
from hes.language.conditions import Condition
from hes.language.meaning import needed_by, only_about
from hes.language.tree import Kind, Output, RuleBase
from hes.network.backprop import Committee, Problem, fill_in
from hes.network.build import Blueprint, build_network
from hes.network.candidates import Candidates
from hes.network.compact import compact_layers
from hes.network.familiar import Familiarity
from hes.network.network import Hybrid, Network, OutputNetwork
from hes.network.record import Bar, TrackRecord, UnseenAnswers, find_bar

LARGEST = 1e100  # Sums of squares must stay finite.
_FITTING = RLock()


class TrainedNetwork(NamedTuple):
    network: OutputNetwork  # With no cut-off yet.
    training: TrainingSet
    unseen_logits: Floats  # For the training set's cases, each from members that never saw it. They lack its offsets.

    @property
    def loss(self) -> float:
        return float(case_losses(self.unseen_logits, self.training.labels) @ self.training.weights)


def train(hybrid: Hybrid, cases: Cases, seed: int = 0, *, shaped_rules: bool = True) -> Hybrid:
    """The same rules, with a new network for each class output that the cases have outcomes for.

    `shaped_rules` is whether these cases had a part in making the rules. The base's promises are set anew.
    """
    outputs, cases = select_labelled(hybrid.rules, cases)
    rules, trained = hybrid.rules, []
    with one_thread():
        for name in (name for name in outputs if rules.outputs[name].values):
            trained.append(train_network(Candidates(TrainingSet(rules, name, cases, hp.Backprop.most_cases, seed))))
        joined = join(hybrid, rules, trained, cases, shaped_rules=shaped_rules)
    unseen = {}
    for each in (each for each in trained if each.network.output in hybrid.max_errors):
        assert joined.network
        network = joined.network.outputs[name := each.network.output]
        if network.record and not network.record.flatters:
            unseen[name] = _answer_unseen(each, network, each.training.answers[name])
    return set_promises(joined, hybrid.max_errors, cases, unseen, seed)


def join(
    start: Hybrid, rules: RuleBase, trained: Sequence[TrainedNetwork], cases: Cases, *, shaped_rules: bool = True
) -> Hybrid:
    """The fitted rules with these networks, which take on their cut-offs. Any other output keeps its old one."""
    kept = start.network.outputs if start.network else {}
    networks = {name: each for name, each in kept.items() if _still_fits(each.wiring, rules)}
    # A table is recognised only whole, so rules that any cases have shaped may have seen these too.
    were_fitted = shaped_rules or any(table.shaped_rules for table in start.seen.tables)
    for each in trained:
        output = rules.outputs[each.network.output]
        network = _keep_untried_rules(each.training, replace(each.network, cutoff=choose_cutoff(each, output)))
        networks[output.name] = _set_beside(
            rules, each, network, flatters=were_fitted or output.calibration is not None
        )
    seen = start.seen.with_table(rules, cases, shaped_rules=shaped_rules)
    return keep_fences(Hybrid(rules, Network(networks) if networks else None, seen), start, len(cases))


def keep_fences(new: Hybrid, old: Hybrid, cases: int) -> Hybrid:
    """A few cases show only wide fences, or none. So each number keeps those that far more cases have shown."""
    if not new.network or not old.network or not old.seen.far_outnumbers(cases):
        return new
    networks = dict(new.network.outputs)
    for name in networks.keys() & old.network.outputs.keys():
        own, earlier = networks[name], old.network.outputs[name].familiarity.profiles
        used = needed_by(new.rules, [name]) | own.reads
        kept = {x: each for x, each in earlier.items() if x in used and _is_same_number(old.rules, new.rules, x)}
        networks[name] = replace(own, familiarity=Familiarity({**own.familiarity.profiles, **kept}))
    return replace(new, network=Network(networks))


def _is_same_number(old: RuleBase, new: RuleBase, name: str) -> bool:
    was, now = old.inputs[name], new.inputs.get(name)
    return now is not None and was.kind == now.kind == "number" and (was.unit, was.is_date) == (now.unit, now.is_date)


def _set_beside(rules: RuleBase, trained: TrainedNetwork, network: OutputNetwork, *, flatters: bool) -> OutputNetwork:
    """The network with the scale of these rules, with what its cases were like, and with how the two fared on them."""
    training, name = trained.training, network.output
    needs = needed_by(rules, [name])
    own = only_about(rules, needs | needed_by(rules, (x.name for x in rules.inputs.values() if x.only_if)))
    answers = Program(own).run(training.cases)[name]
    scale = answers.output.calibration or round_scale(
        fit_calibration(answers.scores, training.labels, training.weights)[0]
    )
    wiring = network.wiring.with_each(Output, lambda x: replace(x, calibration=scale) if x.name == name else x)
    inputs = [each for each in rules.inputs if each in needs or each in network.reads]
    fenced = needs | _find_inputs_with_a_say(network, training, [each for each in inputs if each not in needs])
    return replace(
        network,
        wiring=wiring,
        familiarity=Familiarity.of(own, training.table, inputs, fenced.intersection(inputs)),
        record=TrackRecord.of(_answer_unseen(trained, network, answers), flatters=flatters),
    )


def _find_inputs_with_a_say(network: OutputNetwork, training: TrainingSet, names: list[str]) -> set[str]:
    """Those without which the network's log-odds would differ noticeably."""
    if not names:
        return set()
    some = np.unique(np.linspace(0, len(training) - 1, hp.Familiar.tried_cases).astype(np.intp))
    tried = training.cases.take(np.tile(some, len(names) + 1))
    rows = np.repeat([tried.inputs.index(name) for name in names], len(some))
    tried.values[rows, np.arange(len(rows))] = tried.upper_ends[rows, np.arange(len(rows))] = np.nan
    answers = training.program.run(tried) if network.program.tested_outputs else {}
    logits = network.logits(tried, answers).reshape(-1, len(names) + 1, len(some))
    changes = np.ptp(logits[:, :-1] - logits[:, -1:], axis=0).mean(axis=1)
    return {name for name, change in zip(names, changes, strict=True) if change >= hp.Familiar.least_say}


def _answer_unseen(trained: TrainedNetwork, network: OutputNetwork, answers: Answers) -> UnseenAnswers:
    """The rules' `answers` to the training set, beside those of the members that never saw each case."""
    training, name = trained.training, network.output
    compared = network.compare(answers, trained.unseen_logits + training.offsets[:, None])
    weights = np.exp(training.offsets)[training.labels] * (
        1 if training.cases.weights is None else training.cases.weights
    )
    decided = training.table_answers[name]  # The network was not trained on what decisive rules settle.
    labels = np.where(find_open_cases(decided), np.nan, training.table.labels[name])
    settled = UnseenAnswers.of(decided.checked_by(decided.scores), labels, training.table.weights)
    return UnseenAnswers.join([UnseenAnswers.of(compared, training.labels, weights), settled])


def set_promises(
    hybrid: Hybrid, max_errors: Mapping[str, float], cases: Cases, unseen: Mapping[str, UnseenAnswers], seed: int = 0
) -> Hybrid:
    """With these promises. `unseen` has answers by rules and networks that never saw the cases, where there are any."""
    networks = dict(hybrid.network.outputs) if hybrid.network else {}
    distinct = (int(find_copies(cases).max()) + 1) / len(cases) if max_errors else 1.0
    for name, max_error in max_errors.items():
        if name in unseen and name in networks:
            networks[name] = replace(networks[name], bar=find_bar(unseen[name], max_error, distinct))
        elif name in networks and cases.labelled(name).any():
            bar = _find_bar_without_rules(hybrid, name, cases.take(cases.labelled(name)), max_error, distinct, seed)
            networks[name] = replace(networks[name], bar=bar)
    return Hybrid(hybrid.rules, Network(networks) if networks else None, hybrid.seen, max_errors=max_errors)


def _find_bar_without_rules(
    hybrid: Hybrid, name: str, cases: Cases, max_error: float, distinct: float, seed: int
) -> Bar:
    """Where the rules may have been fitted to these cases, a network that knows nothing of them is tried instead.

    The one that knows them is too sure of itself here, so it may conclude no larger a share of the cases than that.
    """
    assert hybrid.network
    network, output = hybrid.network.outputs[name], hybrid.rules.outputs[name]
    inputs = (replace(each, terms=(), only_if=None, directions=()) for each in hybrid.rules.inputs.values())
    bare = RuleBase((*inputs, Output(name, values=output.values)))
    own = UnseenAnswers.of(hybrid.answer(cases)[name], cases.labels[name], cases.weights)
    if (is_settled := np.isinf(own.clarity)).all():
        return find_bar(own, max_error, distinct)
    with one_thread():
        training = TrainingSet(bare, name, cases.take(~is_settled), hp.Backprop.most_cases, seed)
        trained = train_network(Candidates(training))
    scores = trained.unseen_logits + (training.offsets + network.cutoff)[:, None]
    alone = Answers(output, scores, best_class(scores), np.full(len(training), Verdict.CONCLUDED))
    settled = UnseenAnswers._make(each[is_settled] for each in own)
    bar = find_bar(UnseenAnswers.join([_answer_unseen(trained, network, alone), settled]), max_error, distinct)
    if bar.clarity is None:
        return bar
    clarity = np.where(own.verdict == Verdict.CONCLUDED, own.clarity.clip(max=1), 0.0)
    at_share = np.quantile(clarity, 1 - bar.share, weights=own.weights, method="inverted_cdf") if bar.share < 1 else 0
    return bar._replace(clarity=max(bar.clarity, round(float(at_share), 3)))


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
    layers = layers.calibrated(scale, shifts + training.offsets)
    layers = compact_layers(layers, features + usual[:, None], blueprint.groups, np.random.default_rng(training.seed))
    network = replace(network, layers=layers.rounded())
    return TrainedNetwork(network, training, scale * unseen + shifts[:, None])


def _find_prior(training: TrainingSet, blueprint: Blueprint) -> Floats:
    """The given rules' votes as log-odds. The more cases there are, the less the network leans on them."""
    trust = hp.Backprop.trusted_cases / (hp.Backprop.trusted_cases + len(training))
    return blueprint.votes * (training.output.calibration or hp.Backprop.usual_scale) * trust


def choose_cutoff(trained: TrainedNetwork, output: Output) -> Floats:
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
    if not (untried := find_untried_votes(training)):
        return network
    before = training.answers[training.output.name].scores
    scores = network.logits(training.cases, training.answers) + network.cutoff[:, None]
    weights = network.layers.weights.copy()
    direct = weights[-len(scores) :]
    for condition, votes in untried.items():
        at = network.units.index(condition)
        direct[:, at] += votes * find_needed_factor(
            before, scores + direct[:, at, None], votes, (training.base.logic, "additive")
        )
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
