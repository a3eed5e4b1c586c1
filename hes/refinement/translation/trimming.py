"""Taking back what does not change answers. Edits earn their price in likelihood, but an expert reviews answers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hes.engine.answers import best_class
from hes.language.conditions import leaves
from hes.network.targets import Targets
from hes.refinement.translation.draft import Draft
from hes.refinement.translation.prices import LAST_RESORT
from hes.refinement.translation.translation import Translation
from hes.refinement.translation.votes import Fit

WORTH = 0.0006  # The share of the lessons that a new condition must put right,
LEARNED_WORTH = 0.0001  # or one where there were no rules to keep,
EXPERT_WORTH = 0.003  # and a change to one of the expert's rules.
_PRICE_SLACK = 1  # Taking a change back may raise the price a little, but never past a limit.
_SAME = 0.002  # The share of the lessons that may change their answer when a redundant concept goes.


def trimmed(translation: Translation, draft: Draft, truth: Targets) -> Draft:
    """Less each change without which, once the weights are refitted, the answers are as good."""
    ballot = translation.ballot
    fit = ballot.fit(draft, steps=0)
    weight = float(ballot.targets.weights.sum())

    def errors(of: Fit) -> tuple[float, float]:
        """As a share of the lessons, and as a count of the real cases."""
        return ballot.targets.errors(of.logits).sum() / weight, truth.errors(of.logits[:, : len(truth.weights)]).sum()

    for name in _weakest_first(translation, draft, fit):
        for undone, worth in _undone(translation, fit.draft, name):
            if translation.prices.of(undone) < translation.prices.of(fit.draft) + _PRICE_SLACK:
                tried = ballot.fit(translation.connected(undone), steps=2)
                (was, was_real), (now, now_real) = errors(fit), errors(tried)
                fit = tried if now - was < worth and now_real <= was_real else fit
    return fit.draft


def _weakest_first(translation: Translation, draft: Draft, fit: Fit) -> list[str]:
    """New rules by how far they move the logits, and then the expert's."""
    strengths = dict.fromkeys(translation.degrees.conditions, np.inf)
    for vote, degrees in zip(fit.design.votes, fit.design.degrees, strict=True):
        if vote.rule:
            strengths[vote.rule] = strengths.get(vote.rule, 0.0) + abs(draft.weights[vote]) * degrees.std()
    return sorted(strengths, key=strengths.__getitem__)


def without_redundant_concepts(translation: Translation, draft: Draft) -> Draft:
    """Less each concept that many cases have tried, and without which the answers stay the same."""
    ballot = translation.ballot
    fit = ballot.fit(draft, steps=0)
    answers = best_class(fit.logits, ballot.targets.ruled_out)
    for concept in reversed(translation.well_tried_concepts()):
        if reworded := translation.editor.dropping(concept, draft):
            smaller = draft.reworded(reworded)
            if translation.prices.of(smaller) < translation.prices.of(draft) + LAST_RESORT / 2:
                tried = ballot.fit(translation.connected(smaller), steps=8)
                if (best_class(tried.logits, ballot.targets.ruled_out) != answers).mean() <= _SAME:
                    draft = tried.draft
    return draft


def _undone(translation: Translation, draft: Draft, name: str) -> Iterator[tuple[Draft, float]]:
    """The draft with this rule as the expert had it, if it differs, and what the difference must be worth."""
    original, present = translation.degrees.conditions.get(name), draft.conditions.get(name)
    if original is None and present is not None:
        worth = WORTH if translation.degrees.conditions else LEARNED_WORTH
        yield draft.reworded({name: None}), worth * len(leaves(present))
    elif original is not None and original != present:
        # Rules that no vote leads to come back too, in case this one needs their concept. `connected` drops the rest.
        lost = {each: was for each, was in translation.degrees.conditions.items() if each not in draft.conditions}
        live = translation.prices.live(draft.conditions, draft.weights)
        used = {rule for concept in (live.concepts if live else ()) for rule, _ in translation.degrees.feeders[concept]}
        restored = draft.reworded({each: was for each, was in lost.items() if each not in used} | {name: original})
        votes = {vote: w * draft.scale for vote, w in translation.written.items() if vote.rule == name}
        yield replace(restored, weights=votes | dict(restored.weights)), EXPERT_WORTH
