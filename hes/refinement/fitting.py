"""One whole fit: the rules of every output refined and named, and a network trained to check them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from hes.counting import counted
from hes.engine.cases import Cases
from hes.errors import SettingError
from hes.language.conditions import Condition
from hes.language.meaning import needed_by
from hes.language.tree import Rule, RuleBase
from hes.network.network import Hybrid, Network
from hes.network.training import FITTED, labelled, one_thread, train
from hes.progress import unreported
from hes.refinement.harm import harm_downstream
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


def fit(start: Hybrid, cases: Cases, settings: Settings, report: Callable[[str], None] = unreported) -> Fitted:
    outputs, cases = labelled(start.rules, cases)
    outputs, held_back = _in_order(start.rules, outputs), []
    must_shrink = _limits(settings).excess(len(start.rules.rules), len(start.rules.concepts)) > 0
    with one_thread():
        rules, generations, notes = _refined(start.rules, outputs, cases, settings, report)
        while not must_shrink and (harm := harm_downstream(start.rules, rules, outputs, cases)):
            outputs.remove(harm.cause)
            held_back.append(f"The rules for {harm.cause} are kept as they are: changing them made {harm.to} worse.")
            rules, generations, notes = _refined(start.rules, outputs, cases, settings, report)
        report("Fitting the network to the new rules")
        has_classes = any(each.values and cases.labelled(name).any() for name, each in rules.outputs.items())
        network, said = (None, []) if has_classes else _old_network(start, rules)
        return Fitted(train(Hybrid(rules, network, start.seen), cases, FITTED), generations, held_back + notes + said)


def _refined(
    rules: RuleBase, outputs: list[str], cases: Cases, settings: Settings, report: Callable[[str], None]
) -> tuple[RuleBase, list[Generation], list[str]]:
    with_classes = [name for name in outputs if rules.outputs[name].values]
    generations, notes = [], []
    for batch in batches(rules, outputs):
        if batch[0] in with_classes:
            waiting = with_classes[with_classes.index(batch[0]) :]
            rules, searched, said = _refined_classes(rules, waiting, cases, settings, report)
            generations += searched
        else:
            report("Tuning the numeric outputs")
            rules, said = refined_estimates(rules, batch, cases, settings.seed)
        notes += said
    return rules, generations, notes


def _in_order(rules: RuleBase, outputs: list[str]) -> list[str]:
    """An output that tests another comes after it. Numbers go first, as a new rule for a class would fix its terms."""

    def rank(name: str) -> tuple[int, bool]:
        return len(needed_by(rules, [name]) & rules.outputs.keys()), rules.outputs[name].kind != "number"

    return sorted(outputs, key=rank)


def _refined_classes(
    rules: RuleBase, waiting: list[str], cases: Cases, settings: Settings, report: Callable[[str], None]
) -> tuple[RuleBase, list[Generation], list[str]]:
    """Refine and name the rules of the first of the outputs that are waiting. They share the room for new rules."""
    limits = _limits(settings) if len(waiting) == 1 else _limits(settings)._replace(least_concepts=0)
    count = len(rules.rules)
    own_rules = count + (settings.max_rules - count) // len(waiting) if settings.max_rules else math.inf
    refinement = OutputRefinement(rules, waiting[0], cases, limits._replace(rules=own_rules), settings.seed, report)
    refined = with_named_terms(refinement.rules(settings.generations), rules)
    refined = with_named_rules(_with_concepts(refined, rules, refinement.proven, limits), rules, cases)
    return refined, refinement.generations, [refinement.note] if refinement.note else []


def _limits(settings: Settings) -> Limits:
    least, most = settings.concepts or (0, math.inf)
    return Limits(settings.max_rules or math.inf, most, least)


def _old_network(start: Hybrid, rules: RuleBase) -> tuple[Network | None, list[str]]:
    """Where the cases have no classes to train a new one: the old one if it still fits, or else a note of its loss."""
    if rules == start.rules:
        return start.network, []
    if start.network and any(each.values for each in rules.outputs.values()):
        return None, ["The old network does not fit the new rules. Run hes train with cases that have true classes."]
    return None, []


def check_limits(rules: RuleBase, settings: Settings) -> None:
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


def _with_concepts(base: RuleBase, before: RuleBase, proven: list[Condition], limits: Limits) -> RuleBase:
    """The parts of new rules that deserve it become concepts, and others too until there are enough."""
    least = limits.least_concepts
    while len(base.rules) < limits.rules and len(base.concepts) < limits.concepts:
        voters = [name for name, rule in base.rules.items() if all(each.value for each in rule.conclusions)]
        rules = [name for name in voters if _is_new_or_reworded(base.rules[name], before)]
        parts, deserving = concept_candidates(base, rules, proven)
        if not parts and len(base.concepts) < least:
            rules = [name for name in voters if base.rules[name].standing == "open"]
            parts, _ = concept_candidates(base, rules, proven)
        if not parts or not (deserving or len(base.concepts) < least):
            break
        base = with_concept(base, rules, parts[0])
    return base


def _is_new_or_reworded(rule: Rule, before: RuleBase) -> bool:
    return rule.name not in before.rules or rule.condition != before.rules[rule.name].condition
