"""A draft as the expert's own file, edited."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from hes.language.edits import remove_statements
from hes.language.tree import Conclusion, Default, Output, Rule, RuleBase, Statement, Test
from hes.refinement.translation.draft import DraftVote, RuleDraft
from hes.refinement.translation.translation import Translation


def write_draft(draft: RuleDraft, translation: Translation, base: RuleBase) -> RuleBase:
    """`base` declares the candidate terms. Weights are not yet round, and new rules and terms not yet named."""
    output, original = base.outputs[translation.output], translation.degrees.conditions
    votes, scale = _conclusions(draft, translation, output)

    def edited(statement: Statement) -> Statement:
        if statement is output:
            return replace(output, calibration=scale)
        if not isinstance(statement, Rule) or statement.name not in draft.conditions:
            return statement
        if statement.name in translation.fixed or statement.name in translation.untouched:
            return statement
        others = [each for each in statement.conclusions if each.name != output.name]
        conclusions = (*others, *_one_for_each_class(votes[statement.name]))
        return replace(statement, condition=draft.conditions[statement.name], conclusions=conclusions)

    new_rules = [
        Rule(name, condition, tuple(_one_for_each_class(votes[name])))
        for name, condition in draft.conditions.items()
        if name not in original
    ]
    result = remove_statements(base, [base.rules[name] for name in original if name not in draft.conditions])
    result = with_rules(result.with_statements(map(edited, result.statements)), output.name, new_rules)
    return _without_idle_concepts(with_defaults(result, output.name, _split(votes[None])), base)


def _conclusions(
    draft: RuleDraft, translation: Translation, output: Output
) -> tuple[dict[str | None, list[Conclusion]], float]:
    """Those of each rule, with the defaults under None, and the logits that a weight of 1 then stands for."""
    weights = _with_least_defaults(draft, output) if translation.base.logic == "additive" else dict(draft.weights)
    scale = draft.scale
    if not any(vote.rule in translation.fixed for vote in weights):  # A locked vote sets the scale.
        scale = max(scale, *map(abs, weights.values()))
    votes: dict[str | None, list[Conclusion]] = defaultdict(list)
    for vote, weight in weights.items():
        votes[vote.rule].append(_conclusion(output, vote, weight / scale))
    return votes, scale


def with_rules(base: RuleBase, output: str, rules: list[Rule]) -> RuleBase:
    """After the last rule for this output, or else before the tests."""
    voters = [at for at, each in enumerate(base.statements) if isinstance(each, Rule) and output in _concluded(each)]
    ends = [at for at, each in enumerate(base.statements) if not isinstance(each, Test | Default)]
    place = (voters or ends)[-1] + 1
    return base.with_statements([*base.statements[:place], *rules, *base.statements[place:]])


def with_defaults(base: RuleBase, output: str, conclusions: Iterable[Conclusion]) -> RuleBase:
    """The output's defaults become these. One for the same class keeps its place and comments."""
    waiting, statements, gone = list(conclusions), [], []
    for statement in base.statements:
        if isinstance(statement, Default) and (old := statement.conclusion).name == output:
            if same := next((each for each in waiting if (each.value, each.against) == (old.value, old.against)), None):
                waiting.remove(same)
                statement = replace(statement, conclusion=same)
            else:
                # No other default has this weight, so `remove_statements` cannot take an equal one that is to stay.
                statement = replace(statement, conclusion=replace(old, weight=math.inf))
                gone.append(statement)
        statements.append(statement)
    ends = [at for at, each in enumerate(statements) if isinstance(each, Rule | Default | Output)]
    statements[ends[-1] + 1 : ends[-1] + 1] = map(Default, waiting)
    return remove_statements(base.with_statements(statements), gone)


def _concluded(rule: Rule) -> list[str]:
    return [each.name for each in rule.conclusions]


def _with_least_defaults(draft: RuleDraft, output: Output) -> dict[DraftVote, float]:
    """Adding the same to every class changes nothing, so the weakest default becomes none."""
    totals = [0.0] * len(output.values)
    for vote, weight in draft.weights.items():
        if vote.rule is None:
            totals[vote.value] += -weight if vote.against else weight
    defaults = {DraftVote(None, value): total - min(totals) for value, total in enumerate(totals)}
    return {vote: weight for vote, weight in draft.weights.items() if vote.rule} | defaults


def _conclusion(output: Output, vote: DraftVote, weight: float) -> Conclusion:
    if weight < 0 and len(output.values) == 2 and not vote.against:
        return Conclusion(output.name, output.values[1 - vote.value], -weight)
    return Conclusion(output.name, output.values[vote.value], abs(weight), against=vote.against != (weight < 0))


def _one_for_each_class(votes: list[Conclusion]) -> Iterator[Conclusion]:
    """A vote that changed sides may have met another. No weight is above 1."""
    for value in dict.fromkeys(vote.value for vote in votes):
        same = [vote for vote in votes if vote.value == value]
        net = sum(-vote.weight if vote.against else vote.weight for vote in same)
        yield replace(same[0], weight=min(abs(net), 1.0), against=net < 0 if net else same[0].against)


def _split(defaults: list[Conclusion]) -> Iterator[Conclusion]:
    """Beside a locked vote, a default may need more than the weight of 1 that a statement can carry."""
    for default in defaults:
        whole, rest = divmod(default.weight, 1) if default.weight > 1 else (0, default.weight)
        yield from [replace(default, weight=1.0)] * int(whole)
        yield replace(default, weight=rest)


def _without_idle_concepts(base: RuleBase, before: RuleBase) -> RuleBase:
    concluded = {name for rule in base.rules.values() for name in _concluded(rule)}
    was_concluded = {name for rule in before.rules.values() for name in _concluded(rule)}
    lost = was_concluded - concluded
    return remove_statements(base, [concept for name, concept in base.concepts.items() if name in lost])
