"""The votes on an output's classes, and the decisive rules that stand above them."""

from collections.abc import Sequence

import numpy as np

from hes.engine.answers import NO_CLASS, fires
from hes.explanation.outputs.chain import Chain
from hes.explanation.structure import Reason, Ruling, RulingStatus
from hes.explanation.wording import apportioned, fixed, tidy, vote_strength
from hes.explanation.working.circuit import Working
from hes.explanation.working.situation import Situation


def contributions(working: Working, output: str) -> list[float]:
    """What each voter adds to its class's score."""
    voters = working.circuit.voters[output]
    sizes = [voter.conclusion.weight * working.degree(voter) for voter in voters]
    if working.circuit.base.logic == "minmax":
        strongest: dict[tuple[int, bool], int] = {}
        for position in sorted(range(len(sizes)), key=lambda at: -sizes[at]):
            strongest.setdefault((voters[position].choice, voters[position].conclusion.against), position)
        counted = set(strongest.values())
        sizes = [size if position in counted else 0.0 for position, size in enumerate(sizes)]
    return [-size if voter.conclusion.against else size for voter, size in zip(voters, sizes, strict=True)]


def reasons_for(situation: Situation, output: str, chain: Chain, ranking: Sequence[int], places: int) -> list[Reason]:
    """Every vote that was cast, class by class in the order of `ranking`."""
    working, answers = situation.rules, situation.run.answers[output]
    voters, amounts = working.circuit.voters[output], contributions(working, output)
    cast: dict[int, list[int]] = {choice: [] for choice in ranking}
    for position in sorted(range(len(voters)), key=lambda at: -abs(amounts[at])):
        if working.degree(voters[position]) > 1e-15:
            cast[voters[position].choice].append(position)
    reasons = []
    for choice, positions in cast.items():
        rounded = apportioned([amounts[at] for at in positions], tidy(float(answers.scores[choice, 0])), places)
        for position, shown in zip(positions, rounded, strict=True):
            voter, node, amount = voters[position], chain.plan.votes[position], amounts[position]
            grounds, basis = chain.account(node)
            reasons.append(
                Reason(
                    rule=voter.rule.name if voter.rule else None,
                    class_=answers.output.values[choice],
                    contribution=round(amount, 15) + 0.0,
                    shown=("-" if amount < 0 else "+") + fixed(abs(shown), places),
                    strength=vote_strength(abs(amount)) if amount else "outshone",
                    weight=voter.conclusion.weight,
                    degree=tidy(working.degree(voter)),
                    against=voter.conclusion.against,
                    outshone=not amount,
                    because=voter.rule.because if voter.rule else "",
                    grounds=grounds,
                    basis=basis,
                    node=node,
                )
            )
    return reasons


def rulings_on(situation: Situation, output: str, chain: Chain) -> list[Ruling]:
    """The decisive rules that fire or still may, from the highest priority down."""
    answers, rulings = situation.run.answers[output], []
    if answers.ruled_out is None:
        return []
    deciders = [
        (voter.rule, voter, node)
        for voter, node in zip(situation.machine.rules.deciders[output], chain.plan.rulings, strict=True)
        if voter.rule and node is not None
    ]
    top_priority = None
    for rule, voter, node in sorted(deciders, key=lambda each: -each[0].priority):
        surely, maybe = fires(np.array([chain.nodes[node].low, chain.nodes[node].high]))
        if not maybe:
            continue
        value, against = answers.output.values[voter.choice], voter.conclusion.against
        effect = f"out {value}" if against else f"out every class but {value}"
        excluded = (np.arange(len(answers.scores)) == voter.choice) == against
        if surely and top_priority is None:
            top_priority = rule.priority
        status: RulingStatus
        if not surely:
            status, text = "open", f"would rule {effect}, but it is not known whether it applies"
        elif answers.answer[0] == NO_CLASS and rule.priority == top_priority:
            status, text = "conflicts", f"rules {effect}"
        elif answers.answer[0] != NO_CLASS and answers.ruled_out[excluded, 0].all():
            status, text = "applies", f"rules {effect}"
        else:
            status, text = "overridden", f"would rule {effect}, but yields to decisive rules of higher priority"
        grounds, basis = chain.account(node, fires=surely)
        text = f"The decisive rule {rule.name} {text}."
        rulings.append(
            Ruling(rule.name, value, against, rule.priority, status, text, rule.because, grounds, basis, node)
        )
    return rulings
