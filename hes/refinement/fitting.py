"""One whole fit: the rules of every output refined and named, and a network trained to check them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from hes.cases.cases import Cases
from hes.errors import SettingError
from hes.language.conditions import Condition
from hes.language.meaning import needed_by
from hes.language.tree import RuleBase
from hes.network.network import Hybrid
from hes.network.training import FITTED, labelled, one_thread, train
from hes.refinement.naming import concept_candidates, with_concept, with_named_rules, with_named_terms
from hes.refinement.numeric.output import batches, refined_estimates
from hes.refinement.one_output import OutputRefinement
from hes.refinement.result import Generation
from hes.refinement.settings import Settings
from hes.refinement.translation.prices import Limits


class Fitted(NamedTuple):
    base: Hybrid
    generations: list[Generation]
    notes: list[str]


Fitter = Callable[..., Fitted]  # Called like `fit`.


def fit(start: Hybrid, cases: Cases, settings: Settings, report: Callable[[str], None] = lambda _: None) -> Fitted:
    rules = start.rules
    outputs, cases = labelled(rules, cases)
    least, most = settings.concepts or (0, math.inf)
    most_rules = settings.max_rules or math.inf
    generations, notes = [], []
    # An output that tests another is refined after it. Numbers go first, as a new rule for a class would hold
    # the terms that it uses in place.
    outputs.sort(
        key=lambda name: (len(needed_by(rules, [name]) & rules.outputs.keys()), rules.outputs[name].kind != "number")
    )
    with_classes = [name for name in outputs if rules.outputs[name].values]
    with one_thread():
        for batch in batches(rules, outputs):
            if (output := batch[0]) not in with_classes:
                report("Tuning the numeric outputs")
                rules, said = refined_estimates(rules, batch, cases, settings.seed)
                notes += said
                continue
            room = most_rules - len(rules.rules)
            share = room if room == math.inf else math.floor(room / (len(with_classes) - with_classes.index(output)))
            limits = Limits(len(rules.rules) + share, most, least if output == with_classes[-1] else 0)
            refinement = OutputRefinement(rules, output, limits, settings.seed, report)
            refined = with_named_terms(refinement.rules(cases, settings.generations), rules)
            refined = _with_concepts(refined, rules, refinement.proven, limits._replace(rules=most_rules))
            rules = with_named_rules(refined, rules, cases)
            generations += refinement.generations
            notes += [refinement.note] if refinement.note else []
        report("Fitting the network to the new rules")
        network = start.network if not with_classes and rules == start.rules else None
        has_classes = any(each.values for each in rules.outputs.values())
        if has_classes and not (with_classes or network) and start.network:
            notes.append("The old network does not fit the new rules. Run hes train with cases that have true classes.")
        return Fitted(train(Hybrid(rules, network, start.seen), cases, FITTED), generations, notes)


def check_limits(rules: RuleBase, settings: Settings) -> None:
    least, most = settings.concepts or (0, math.inf)
    cause = "Locked and decisive rules, what they rest on, and what the tests need must stay."
    if any(output.kind == "number" for output in rules.outputs.values()):
        cause = f"The rules of a numeric output are tuned, and none is added or removed. {cause}"
    if settings.max_rules and len(rules.rules) > settings.max_rules:
        raise SettingError(
            f"The base could not be brought down to {settings.max_rules} rules: {len(rules.rules)} are left. {cause}"
        )
    if len(rules.concepts) > most:
        raise SettingError(
            f"The base could not be brought down to {most} concepts: {len(rules.concepts)} are left. {cause}"
        )
    if len(rules.concepts) < least:
        raise SettingError(
            f"At least {least} concepts were asked for, but the cases and limits allow only {len(rules.concepts)}."
        )


def _with_concepts(base: RuleBase, before: RuleBase, proven: list[Condition], limits: Limits) -> RuleBase:
    """The parts of new rules that deserve it become concepts, and others too until there are enough."""
    least = limits.least_concepts
    while len(base.rules) < limits.rules and len(base.concepts) < limits.concepts:
        voters = [name for name, rule in base.rules.items() if all(each.value for each in rule.conclusions)]
        rules = [
            name for name in voters if base.rules[name].condition != getattr(before.rules.get(name), "condition", None)
        ]
        parts, deserving = concept_candidates(base, rules, proven)
        if not parts and len(base.concepts) < least:
            rules = [name for name in voters if base.rules[name].standing == "open"]
            parts, _ = concept_candidates(base, rules, proven)
        if not parts or not (deserving or len(base.concepts) < least):
            break
        base = with_concept(base, rules, parts[0])
    return base
