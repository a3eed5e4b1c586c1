"""What a pruning must not lose: the fit, each class's answers, and the sense of the rules. Each test says why not."""

from collections.abc import Collection, Iterator, Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from hes import hyperparameters as hp
from hes.engine.answers import TOLERANCE, Answers, best_class
from hes.engine.cases import Cases
from hes.engine.directions import Directions, TrendFinder
from hes.engine.program import Program
from hes.evaluation.scoring import Truth
from hes.language.source import fold
from hes.language.tree import Conclusion, Rule, RuleBase
from hes.learners.pruning.scores import PruningScores

_PER_CONDITION = 1.0  # The log-likelihood that a condition must be worth, as in Akaike's criterion.
_NOISE = 0.002  # The share of the cases by which counts of answers may worsen in all, as any refit moves a few.
_CLEAR = 2.0  # Standard errors.
_LOST_EFFECT = 0.02  # The share of the cases in which an untried rule may newly be outvoted.


class Guards:
    """Holds the base that the trials start from."""

    def __init__(
        self,
        base: RuleBase,
        results: PruningScores,
        cases: Cases,
        untried: Collection[str],
        fallbacks: Mapping[str, str],
        counts: Mapping[str, float],
    ) -> None:
        """By output, `fallbacks` has the folded name of the fall-back class, and `counts` the effective cases."""
        self.base, self.results, self.cases = base, results, cases
        self._untried, self._fallbacks, self._counts = untried, fallbacks, counts
        finder = TrendFinder(base, cases)
        self._directions = {name: Directions(finder, name) for name in results.classes}
        self._reversing = set(self._find_reversing(base))
        self._effects, self._supports = self._measure_effects(base), self._measure_support(base, base.rules)

    def find_loss_of_fit(self, old: RuleBase, before: PruningScores, new: RuleBase, after: PruningScores) -> str:
        """Since the last trial that was kept. One output's gain does not make up for another's loss."""
        allowed = _PER_CONDITION * (old.condition_count - new.condition_count)
        for name, now in after.classes.items():
            if (now.log_loss - before.classes[name].log_loss) * self._counts[name] > allowed + 1e-3:
                return f"it makes the true outcomes of {name} less likely"
        for name, errors in after.numbers.items():
            if errors.unanswered > before.numbers[name].unanswered:
                return f"it leaves more cases without an estimate of {name}"
            if (errors.rmse or 0) > (before.numbers[name].rmse or 0) + TOLERANCE:
                return f"it raises the error of {name}"
        return ""

    def find_loss_of_answers(self, after: PruningScores) -> str:
        """Since the start."""
        for name, now in after.classes.items():
            was = self.results.classes[name]
            for value, share in now.shares_found.items():
                if share < was.shares_found[value] - TOLERANCE and fold(value) != self._fallbacks[name]:
                    return f"it finds less of {value}"
            count = was.right + was.wrong + was.unconcluded
            noise = int(_NOISE * count) + 1e-6
            if now.cost_by_score > was.cost_by_score + noise:
                return f"it puts a wrong class of {name} first more often"
            if self.base.outputs[name].calibration:  # Its margin is set anew, and may hold back other cases.
                noise += hp.Cutoff.most_held * count
            elif now.cost_of_misses > was.cost_of_misses + noise:
                return f"it loses right conclusions on {name}"
            if now.right < was.right - noise:
                return f"it loses right conclusions on {name}"
            if now.wrong > was.wrong + noise or now.cost_of_wrong > was.cost_of_wrong + noise:
                return f"it adds wrong conclusions on {name}"
            if lost := [value for value in was.found if value not in now.found]:
                return f"it loses the last right conclusion of {lost[0]}"
        return ""

    def find_loss_of_sense(self, base: RuleBase) -> str:
        if turned := set(self._find_reversing(base)) - self._reversing:
            return f"{min(turned)} would count an input the other way round"
        for key, share in self._measure_effects(base).items():
            if share < self._effects[key] - _LOST_EFFECT:
                return f"{key[0]}, which the cases do not try, would be outvoted more often"
        return next((f"{name} would no longer be true on its own" for name in self._find_untrue(base)), "")

    def _list_votes(self, base: RuleBase) -> Iterator[tuple[Rule, Conclusion, int]]:
        """Those on the classes that the cases show, each with the position of its class."""
        for name in self.results.classes:
            for rule, vote in base.concluding[name]:
                if rule.standing != "decisive":
                    yield rule, vote, base.outputs[name].values.index(vote.value or "")

    def _find_reversing(self, base: RuleBase) -> Iterator[str]:
        """The rules that go against a direction which the first rules all kept to, or which is stated."""
        finder, directions = TrendFinder(base, self.cases), {name: copy(x) for name, x in self._directions.items()}
        for each in directions.values():
            each.finder = finder
        for rule, vote, position in self._list_votes(base):
            if not directions[vote.name].allows(rule.condition, against=vote.against)[position]:
                yield rule.name

    def _measure_effects(self, base: RuleBase) -> dict[tuple[str, str, int], float]:
        """For each untried vote, the share of the cases in which it would have its way, were it to fire."""
        votes = [each for each in self._list_votes(base) if each[0].name in self._untried]
        answers = Program(base).run(self.cases) if votes else {}
        return {
            (rule.name, vote.name, position): _measure_effect(answers[vote.name], vote, position, base)
            for rule, vote, position in votes
        }

    def _find_untrue(self, base: RuleBase) -> Iterator[str]:
        """The shortened rules whose class is not clearly commoner where they hold, unless it was no clearer before."""
        names = {name for name, rule in base.rules.items() if rule.condition != self.base.rules[name].condition}
        for (name, vote), support in self._measure_support(base, names).items():
            if support < min(_CLEAR, self._supports[name, vote]) or support <= 0:
                yield name

    def _measure_support(self, base: RuleBase, names: Collection[str]) -> dict[tuple[str, Conclusion], float]:
        """By how many standard errors each of these rules' votes goes with its class."""
        votes = [each for each in self._list_votes(base) if each[0].name in names]
        if not votes:
            return {}
        program, truths = Program(base), {name: Truth(base.outputs[name], self.cases) for name in self.results.classes}
        sums = np.zeros((len(votes), 5))
        for which, block in program.blocks(self.cases):
            table = program.trace(block).table
            for at, (rule, vote, position) in enumerate(votes):
                truth, degrees = truths[vote.name], table[program.row(rule.condition), 0]
                own = truth.one_hot[position, which] != vote.against
                terms = np.array([np.ones(len(own)), degrees, degrees**2, own, degrees * own])
                sums[at] += terms @ (truth.weights * truth.known)[which]
        _, degree, square, share, both = sums.T / sums[:, 0]
        correlations = (both - degree * share) / np.sqrt(np.maximum((square - degree**2) * share * (1 - share), 1e-18))
        return {
            (rule.name, replace(vote, weight=1.0)): float(correlation * self._counts[vote.name] ** 0.5)
            for (rule, vote, _), correlation in zip(votes, correlations, strict=True)
        }


def _measure_effect(answers: Answers, vote: Conclusion, position: int, base: RuleBase) -> float:
    scores = answers.scores.copy()
    if base.logic == "additive" or vote.against:
        scores[position] += -vote.weight if vote.against else vote.weight
    else:
        scores[position] = np.maximum(scores[position], vote.weight)
    scores[position] += (-2 if vote.against else 2) * TOLERANCE  # It is not outvoted in a tie.
    return float(((best_class(scores, answers.ruled_out) == position) != vote.against).mean())
