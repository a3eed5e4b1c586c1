"""Carrying out an edit, with weights from which the fit can start."""

from hes.arrays import TINY
from hes.language.conditions import negated
from hes.refinement.translation.draft import Draft, Edit, Vote
from hes.refinement.translation.votes import Fit


def edited(fit: Fit, edit: Edit, size: float) -> Draft:
    """The fit's draft after the edit. `size` is the one that was forecast."""
    draft = fit.draft.reworded(edit.conditions)
    conditions = draft.conditions
    weights = {vote: weight for vote, weight in draft.weights.items() if vote != edit.removed}
    if edit.voters:
        weights.update({vote: weight * size for vote, weight in weights.items() if vote.rule in edit.voters})
    elif edit.added:
        cast = _additive_vote if fit.ballot.degrees.logic == "additive" else _competing_vote
        vote, weight = cast(fit, edit, edit.added, size)
        weights[vote] = weights.get(vote, 0.0) + weight
        if vote.rule != edit.added.rule:  # Another rule carries the vote, so the new one is not needed.
            conditions = fit.draft.conditions
    return Draft(conditions, weights, draft.scale)


def _additive_vote(fit: Fit, edit: Edit, vote: Vote, size: float) -> tuple[Vote, float]:
    """A new rule that is there already, or its opposite, can carry the vote."""
    for condition in filter(None, edit.conditions.values()):
        for twin, sign in ((condition, 1), (negated(condition), -1)):
            if twin in fit.new_rules:
                return vote._replace(rule=fit.new_rules[twin]), sign * size
    return vote, size


def _competing_vote(fit: Fit, edit: Edit, vote: Vote, size: float) -> tuple[Vote, float]:
    """Under min-max no weight is negative, and only the strongest counts, so a new one must start above its rivals."""
    if size < 0:
        vote = Vote(vote.rule, 1 - vote.value) if len(fit.logits) == 2 else vote._replace(against=True)
    rivals = 0.0 if vote.against else float(fit.logits[vote.value] @ edit.shift / (edit.shift.sum() + TINY))
    return vote, abs(size) + max(rivals, 0.0)
