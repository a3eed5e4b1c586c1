"""Letting a rule conclude another of the output's terms."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hes.engine.graph import RuleLink
from hes.language.tree import Conclusion, RuleBase
from hes.refinement.numeric.dials import Vote
from hes.refinement.numeric.response import Response
from hes.refinement.numeric.surface import Surface


class _Offer(NamedTuple):
    change: float  # Of the loss.
    vote: Vote
    term: str


def repointed(surface: Surface) -> Surface:
    """With each change of term that earns its price, the most promising first. The rule gets its first weight back."""
    dials = surface.problem.dials
    offers = (offer for response in surface.responses for offer in _offers(surface, response))
    for _, vote, term in sorted(offers, key=lambda offer: offer.change):
        values, pointing = surface.values.copy(), {**surface.pointing, vote: term}
        values[dials.positions[vote]] = dials.starts[dials.positions[vote]]
        if term == _as_written(surface.problem.base, vote).value:
            del pointing[vote]
        if (tried := surface.problem.at(values, pointing)).loss < surface.loss:
            surface = tried
    return surface


def _as_written(base: RuleBase, vote: Vote) -> Conclusion:
    said = [each.conclusion for each in base.defaults] if vote.rule is None else base.rules[vote.rule].conclusions
    return said[vote.position]


def _offers(surface: Surface, response: Response) -> Iterator[_Offer]:
    """The best term for each rule that would do better with another."""
    lessons, (inference, strengths, _) = response.lessons, response.firing
    terms = np.array([term.name for term in response.output.terms], dtype=object)
    # A spare conclusion for each term takes over the strength of the rule that is on trial.
    spare = [RuleLink(None, 0, Conclusion(lessons.name, term)) for term in terms]
    wide = response.inference(response.output, [*inference.links, *spare])
    for at, link in enumerate(inference.links):
        vote, rows = Vote.of(link), np.flatnonzero(strengths[at, 0] > 1e-3)
        if vote not in surface.problem.dials.pointable or not len(rows):
            continue
        written = _as_written(surface.problem.base, vote)
        own = strengths[at, 0, rows] * written.weight / link.conclusion.weight
        others = np.tile(strengths[:, 0, rows], len(terms))
        others[at] = 0
        pooled = wide.pooled(np.vstack([others, np.kron(np.eye(len(terms)), own)])[:, None])
        estimates = response.estimates(wide, pooled, np.tile(rows, len(terms))).reshape(len(terms), -1)
        misses = np.tile(response.misses, (len(terms), 1))
        misses[:, rows] = lessons.misses(estimates, rows)
        prices = surface.problem.pointing_price * (1.0 * (terms != written.value) - (vote in surface.pointing))
        changes = lessons.loss(misses) - lessons.loss(response.misses) + prices
        if changes.min() < 0 and terms[changes.argmin()] != link.conclusion.value:
            yield _Offer(float(changes.min()), vote, terms[changes.argmin()])
