"""Fitting a classifier to cases that are in memory, and its answers as arrays. The estimators stand on this."""

import os
import re

import numpy as np

from hes.api.knowledge_base import KnowledgeBase, load, parse
from hes.arrays import Floats, Ints
from hes.engine.answers import NO_CLASS, Answers, best_class
from hes.engine.cases import Cases
from hes.errors import SettingError
from hes.evaluation.changes import Change
from hes.language.tree import RuleBase
from hes.learners.checks import check_choice, check_two_classes, labelled_cases
from hes.learners.nefclass import NefclassSettings, learn_nefclass
from hes.learners.pruning import PruneSettings, prune
from hes.learners.space import with_winners
from hes.network.network import Hybrid
from hes.refinement.refine import refine
from hes.refinement.settings import FitSettings

__all__ = ["Answers", "FitSettings", "NefclassSettings"]

_NO_CUTOFF = 0.2  # Shifts that lie this close, in log-odds, put the answer within five points of even odds.
_TIED = 1e-6


def open_start(rules: object) -> Hybrid:
    """The rules that a fit starts from."""
    if isinstance(rules, Hybrid):
        return rules
    if isinstance(rules, RuleBase):
        return Hybrid(rules)
    if isinstance(rules, str) and re.search(r"\n|\bOUTPUT\s.*:", rules, re.IGNORECASE):
        return parse(rules)
    if isinstance(rules, str | os.PathLike):
        return load(rules)
    raise SettingError(f"rules must be a path, the text of a rules file or a KnowledgeBase, not {rules!r}.")


def fit_hes(start: Hybrid, cases: Cases, settings: FitSettings) -> tuple[KnowledgeBase, list[Change]]:
    _check_classes(start.rules, cases)
    refinement = refine(start, cases, settings)
    return KnowledgeBase.of(refinement.base), refinement.changes


def fit_nefclass(start: Hybrid, cases: Cases, settings: NefclassSettings, *, then_prune: bool) -> KnowledgeBase:
    """Prior rules take part in the pruning only if they may be learned again."""
    check_choice("prune", then_prune, (True, False))
    _check_classes(start.rules, cases)
    rules = learn_nefclass(start.rules, cases, settings)
    learned = Hybrid(rules, seen=start.seen.with_table(rules, cases))
    if then_prune:
        kept = () if settings.relearn else start.rules.rules
        learned = prune(learned, cases, PruneSettings(keep_rules=kept, training=settings)).base
    return KnowledgeBase.of(learned)


def _check_classes(rules: RuleBase, cases: Cases) -> None:
    (output,) = (rules.outputs[name] for name in cases.labels)
    check_two_classes(output, labelled_cases(output, cases)[1])


def pick_winners(answers: Answers) -> Ints:
    """The rules' answer, whatever the verdict. Where decisive rules conflict, the class with the highest score."""
    return np.where(answers.answer == NO_CLASS, best_class(answers.scores), answers.answer)


def share_classes(answers: Answers, places: Ints, count: int) -> Floats:
    """Cases × `count` columns that sum to 1. `places` has the column of each of the output's classes, or -1."""
    winners = pick_winners(answers)
    if (shares := answers.probabilities()) is None:
        shares = answers.scores - answers.scores.min(axis=0).clip(max=0) + 1e-12
        if answers.ruled_out is not None:
            shares *= ~answers.ruled_out | (answers.answer == NO_CLASS)
    else:
        _even_out(answers, shares)
    has_place = places >= 0
    table = np.zeros((shares.shape[1], count))
    table[:, places[has_place]] = shares[has_place].T
    table[np.ix_(~table.any(axis=1), places[has_place])] = 1
    table /= table.sum(axis=1, keepdims=True)
    is_level = shares[winners, np.arange(len(winners))] >= shares.max(axis=0) - _TIED
    return with_winners(table, np.where(is_level & (places[winners] >= 0), places[winners], table.argmax(axis=1)))


def _even_out(answers: Answers, probabilities: Floats) -> None:
    """scikit-learn expects the likeliest class to be the answer, which a cut-off or a decisive rule need not give.

    With neither, the two still part on a near tie, as weights are rounded. There they get the mean of both.
    """
    if np.ptp([answers.output.shift(value) for value in answers.output.values]) <= _NO_CUTOFF:
        best, likeliest = best_class(answers.scores), probabilities.argmax(axis=0)
        cases = np.arange(len(best))
        mean = (probabilities[best, cases] + probabilities[likeliest, cases]) / 2
        probabilities[best, cases] = probabilities[likeliest, cases] = mean
