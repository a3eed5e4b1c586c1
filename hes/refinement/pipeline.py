"""The stages of one fit, in order: graph, network, genetic search, translation into rules, and the two joined."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from hes import hyperparameters as hp
from hes.counting import counted
from hes.engine.cases import Cases
from hes.errors import SettingError
from hes.evaluation.scoring import ScoredAnswers, score_outputs
from hes.fitting.training_set import TrainingSet
from hes.language.meaning import dependents_of, mark_stale, needed_by, score_fingerprints
from hes.language.tree import Output, RuleBase
from hes.network.candidates import Candidates
from hes.network.network import Hybrid
from hes.network.train import TrainedNetwork, join, one_thread, select_labelled, train_network
from hes.progress import ignore_progress
from hes.refinement.concepts import inline_concepts
from hes.refinement.contradictions import find_contradictions
from hes.refinement.found import FoundConcepts
from hes.refinement.genetic import search_concepts
from hes.refinement.numeric import group_outputs, tune_numeric_outputs
from hes.refinement.result import Contradiction, Generation
from hes.refinement.revision import revise_rules
from hes.refinement.settings import FitSettings, Limits


class Fitted(NamedTuple):
    base: Hybrid
    generations: list[Generation]
    notes: list[str]
    contradictions: Sequence[Contradiction] = ()
    sizes: Mapping[str, RuleBase] = {}  # Those on offer, the chosen one among them.


Fitter = Callable[..., Fitted]  # Called like `fit`.
Report = Callable[[str], None]  # Told of each stage as it starts.


@dataclass
class _SoFar:
    rules: RuleBase
    networks: list[TrainedNetwork] = field(default_factory=list)
    generations: list[Generation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    contradictions: list[Contradiction] = field(default_factory=list)
    sizes: Mapping[str, RuleBase] = field(default_factory=dict)


def fit(start: Hybrid, cases: Cases, settings: FitSettings, report: Report = ignore_progress) -> Fitted:
    """Refine each output in turn, by `refine_class_output` or `tune_numeric_outputs`."""
    outputs, cases = select_labelled(start.rules, cases)
    with one_thread():
        done = _refine_outputs(start.rules, outputs, cases, settings, report)
        # 5. The network that taught the rules is saved with them, to be their second opinion.
        base = join(start, done.rules, done.networks, cases)
    if start.network and start.network.outputs.keys() - (base.network.outputs if base.network else ()):
        done.notes.append(
            "The old network does not fit the new rules. Run hes train with cases that have true classes."
        )
    return Fitted(base, done.generations, done.notes, done.contradictions, done.sizes)


def refine_class_output(
    done: _SoFar, output: str, cases: Cases, limits: Limits, settings: FitSettings, report: Report
) -> None:
    # 1. The graph: the rules behind the output become an AND/OR graph, and the cases suggest further tests.
    training = TrainingSet(done.rules, output, cases, hp.Backprop.most_cases, settings.seed)
    candidates = Candidates(training)
    # 2. The network: each node becomes a unit, and backpropagation trains the layers above them.
    report("Training the network")
    trained, found = train_network(candidates), FoundConcepts()
    # 3. The genetic search: hidden concepts that explain the cases better become units of a new network.
    if settings.generations != 0 and not settings.weights_only and len(training) >= hp.Pipeline.least_for_concepts:
        report("Searching for concepts")
        found, generations = search_concepts(
            candidates,
            trained,
            settings.generations,
            lambda number: report(f"Searching for concepts, generation {number}"),
        )
        done.generations += generations
        trained = train_network(candidates, found.units) if found.units else trained
    # 4. The translation: if the network beats the rules, they are edited until they answer much as it does.
    report("Translating into rules")
    revision = revise_rules(done.rules, candidates, trained, found, limits, settings)
    done.sizes = {size: _keep_calibrations(done.rules, each, output) for size, each in revision.sizes.items()}
    done.rules = done.sizes[settings.size]
    done.networks.append(trained)
    done.notes += revision.notes
    done.contradictions += find_contradictions(candidates, done.rules)


def _keep_calibrations(old: RuleBase, new: RuleBase, output: str) -> RuleBase:
    """A new term of an input changes the stamp of every output that uses the input, but only this one's scores."""
    moved = dependents_of(old, [output]) - {output}
    users = dependents_of(old, [name for name, x in old.variables.items() if x.terms != new.variables[name].terms])
    users -= moved
    current = [name for name, x in old.outputs.items() if x.fitted_to and not x.is_stale and name in users]
    stamps = score_fingerprints(new, [*current, *[output] * (new != old and bool(new.outputs[output].fitted_to))])
    new = new.with_each(Output, lambda x: replace(x, fitted_to=stamps[x.name]) if x.name in stamps else x)
    return mark_stale(new) if moved else new


def _refine_outputs(base: RuleBase, outputs: list[str], cases: Cases, settings: FitSettings, report: Report) -> _SoFar:
    """An output whose new rules harm another is held back, and the rest are refined again."""
    outputs, held_back = _in_order(base, outputs), dict[str, str]()
    limits = settings.limits
    must_shrink = len(base.rules) > limits.rules or len(base.concepts) > limits.concepts
    smaller = inline_concepts(base, [name for name in outputs if base.outputs[name].values], limits.concepts)
    while True:
        done = _refine_in_turn(mark_stale(smaller), outputs, cases, settings, report)
        if must_shrink or not (harm := _find_harm(base, done.rules, outputs, cases)):
            break
        outputs.remove(harm.cause)
        held_back[harm.cause] = f"The rules for {harm.cause} are kept as they are: changing them made {harm.to} worse."
    for name in (name for name in held_back if base.outputs[name].values):
        done.networks.append(
            train_network(Candidates(TrainingSet(done.rules, name, cases, hp.Backprop.most_cases, settings.seed)))
        )
    done.notes[:0] = held_back.values()
    return done


class Harm(NamedTuple):
    cause: str
    to: str


def _find_harm(old: RuleBase, new: RuleBase, refined: list[str], cases: Cases) -> Harm | None:
    """The last of the `refined` outputs that has changed, and that an output tests which is now worse."""
    users = {cause: dependents_of(old, [cause]) - {cause} for cause in reversed(refined)}
    suspects = [Harm(cause, name) for cause in users for name in old.outputs if name in users[cause]]
    if not suspects:
        return None
    before, after = _by_name(old, cases), _by_name(new, cases)

    def is_real(harm: Harm) -> bool:
        net_fixes = np.nansum(np.sign(after[harm.to].gains_since(before[harm.to])))
        has_changed = after[harm.cause].answers_otherwise(before[harm.cause]).any()
        return bool(has_changed and net_fixes < -hp.Pipeline.tolerated_harm * after[harm.to].labelled)

    return next(filter(is_real, suspects), None)


def _by_name(base: RuleBase, cases: Cases) -> dict[str, ScoredAnswers]:
    return {each.answers.output.name: each for each in score_outputs(base, cases).values()}


def _refine_in_turn(rules: RuleBase, outputs: list[str], cases: Cases, settings: FitSettings, report: Report) -> _SoFar:
    """The class outputs share the room for new rules. Other sizes are on offer only where there is a single one."""
    waiting, done = [name for name in outputs if rules.outputs[name].values], _SoFar(rules)
    settings = replace(settings, estimate=settings.estimate and len(outputs) == 1)
    for batch in group_outputs(rules, outputs):
        if batch[0] in waiting:
            limits, count = settings.limits, len(done.rules.rules)
            if len(waiting) > 1:
                share = count + (limits.rules - count) // len(waiting) if limits.rules < math.inf else math.inf
                limits = limits._replace(rules=share, least_concepts=0)
            refine_class_output(done, batch[0], cases, limits, settings, report)
            waiting.remove(batch[0])
        else:
            report("Tuning the numeric outputs")
            done.rules, said = tune_numeric_outputs(done.rules, batch, cases, settings.seed)
            done.notes += said
    done.sizes = done.sizes if len(done.sizes) > 1 else {}
    return done


def _in_order(rules: RuleBase, outputs: list[str]) -> list[str]:
    """An output that tests another comes after it. Numbers go first, as a new rule for a class would fix its terms."""

    def rank(name: str) -> tuple[int, bool]:
        return len(needed_by(rules, [name]) & rules.outputs.keys()), rules.outputs[name].kind != "number"

    return sorted(outputs, key=rank)


def check_limits(rules: RuleBase, settings: FitSettings) -> None:
    least, most = settings.concepts or (0, None)
    cause = "Locked and decisive rules, what they rest on, and what the tests need must stay."
    if any(output.kind == "number" for output in rules.outputs.values()):
        cause = f"The rules of a numeric output are tuned, and none is added or removed. {cause}"
    for noun, count, limit in (("rule", len(rules.rules), settings.max_rules), ("concept", len(rules.concepts), most)):
        if limit is not None and count > limit:
            left = f"{count:,} {'is' if count == 1 else 'are'} left"
            raise SettingError(f"The base could not be brought down to {counted(limit, noun)}: {left}. {cause}")
    if len(rules.concepts) < least:
        wanted = f"{counted(least, 'concept')} {'was' if least == 1 else 'were'}"
        raise SettingError(f"At least {wanted} asked for, but the cases and limits allow only {len(rules.concepts)}.")
