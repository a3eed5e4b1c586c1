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
from hes.refinement.one_output import OutputRefinement
from hes.refinement.prices import Limits
from hes.refinement.result import Generation
from hes.refinement.settings import Settings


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
    # An output that tests another is refined after it.
    outputs.sort(key=lambda name: len(needed_by(rules, [name]) & rules.outputs.keys()))
    with one_thread():
        for done, output in enumerate(outputs):
            room = most_rules - max(least - len(rules.concepts), 0) - len(rules.rules)
            share = room if room == math.inf else math.floor(room / (len(outputs) - done))
            refinement = OutputRefinement(rules, output, Limits(len(rules.rules) + share, most), settings.seed, report)
            refined = with_named_terms(refinement.rules(cases, settings.generations), rules)
            wanted = least if output == outputs[-1] else 0
            refined = _with_concepts(refined, rules, refinement.proven, wanted, Limits(most_rules, most))
            rules = with_named_rules(refined, rules, cases)
            generations += refinement.generations
            notes += [refinement.note] if refinement.note else []
        report("Fitting the network to the new rules")
        return Fitted(train(Hybrid(rules, seen=start.seen), cases, FITTED), generations, notes)


def check_limits(rules: RuleBase, settings: Settings) -> None:
    least, most = settings.concepts or (0, math.inf)
    cause = "Locked and decisive rules, what they rest on, and what the tests need must stay."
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


def _with_concepts(base: RuleBase, before: RuleBase, proven: list[Condition], least: int, limits: Limits) -> RuleBase:
    """The parts of new rules that deserve it become concepts, and others too until there are `least`."""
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
