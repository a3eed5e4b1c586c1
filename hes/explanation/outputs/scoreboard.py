"""How the classes of one output stand in one case, and the sentences that say so."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence

from hes.arrays import Floats
from hes.counting import listed
from hes.engine.answers import NO_CLASS, TOLERANCE
from hes.explanation.structure import Deadlock, Reason, Ruling
from hes.explanation.wording import decimals_for, fixed, percent, tidy
from hes.explanation.working.situation import Situation

_LEADS = ("narrow", "fair", "clear")
_BY_SIZE = (0.1, 0.5)  # Where a lead becomes fair, and clear. Below the first it is less than a weak vote.
_BY_SHARE = (0.1, 0.25)  # The same as a share of the leader's score, where there is no calibration,
_BY_ODDS = (2, 4)  # and as the odds on the leader against the next, where there is.


class Scoreboard:
    def __init__(self, situation: Situation, output: str) -> None:
        self.answers = answers = situation.run.answers[output]
        self.output, self.classes, self.verdict = answers.output, answers.output.values, situation.verdict(output)
        self.scores: list[float] = (answers.scores[:, 0].round(12) + 0.0).tolist()
        self.lowest, self.highest = ([tidy(x) for x in each[:, 0].tolist()] for each in situation.run.reach(output))
        out = [False] * len(self.classes) if answers.ruled_out is None else answers.ruled_out[:, 0].tolist()
        self.ruled_out = tuple(value for value, is_out in zip(self.classes, out, strict=True) if is_out)
        best = int(answers.answer[0])
        self.ranking = sorted(range(len(out)), key=lambda at: (at != best, out[at], -self.scores[at]))
        self.answer = self._class(best)
        self.network_answer = None if answers.network is None else self._class(int(answers.network[0]))
        self.conclusion = self.answer if self.verdict == "concluded" else None
        self._standing = [at for at in self.ranking if not out[at]]
        self._support = float(situation.run.rules.votes[output][0, best, 0, 0])
        self.places = decimals_for([self.scores[at] for at in self._standing[:2]])
        self.shown = {self.classes[at]: self.figure(self.scores[at]) for at in self.ranking}
        self.leaders = [self.classes[at] for at in self._standing if self.scores[at] >= self.scores[best] - TOLERANCE]

    def _class(self, position: int) -> str | None:
        return None if position == NO_CLASS else self.classes[position]

    def figure(self, score: float) -> str:
        return fixed(score, self.places)

    def _by_class(self, table: Floats) -> dict[str, float]:
        return dict(zip(self.classes, map(tidy, table[:, 0].tolist()), strict=True))

    def network_scores(self) -> dict[str, float] | None:
        return None if self.answers.network_scores is None else self._by_class(self.answers.network_scores)

    def probabilities(self) -> dict[str, float] | None:
        shares = self.answers.probabilities()
        return None if shares is None or self.answer is None else self._by_class(shares)

    def cause(self, blocked: Deadlock | None) -> Deadlock:
        """Why nothing is proved, though nothing is left to ask."""
        if self.answer is None:
            remedy = "Check the findings behind the decisive rules. If they are right, one needs a higher PRIORITY."
            return Deadlock("conflict", "decisive rules conflict and leave no class", remedy)
        if blocked:
            return blocked
        if self._support < self.output.support_needed - TOLERANCE:
            return Deadlock("support", self._shortfall(), "Judge this case yourself, and consider a rule to cover it.")
        if len(self.leaders) > 1:
            tied = listed(self.leaders)
            remedy = f"Judge this case yourself, and consider a rule that tells {tied} apart."
            return Deadlock("tie", f"there is a tie between {tied}", remedy)
        clause = f"the lead of {self.answer} is no more than the margin of {self.output.margin or 0:g}"
        return Deadlock("margin", clause, "Judge this case yourself: it is closer than the base allows.")

    def _shortfall(self) -> str:
        figures = [self._support, self.output.support_needed]
        if self._support <= TOLERANCE:
            return "there is too little support, with no vote for " + listed(self.leaders, "or", most=4)
        support, needed = (fixed(figure, decimals_for(figures)) for figure in figures)
        return f"there is too little support: the votes for {self.answer} come to {support}, and {needed} is needed"

    def headline(self, cause: str, *, is_futile: bool) -> str:
        name = self.output.name
        if self.verdict == "concluded":
            return f"Concluded: {name} is {self.answer}."
        if self.verdict == "disputed":
            both = f"the rules give {self.answer}, but the network gives {self.network_answer}"
            return f"Disputed: the system cannot conclude on {name}, since {both}."
        if self.verdict == "undecided":
            return f"Undecided: nothing is proved for {name}, because {cause}."
        if is_futile:
            return f"Unsettled: nothing is proved for {name}, and what is still unknown cannot prove a class."
        leaning = f"the rules only lean to {self.answer}" if len(self.leaders) == 1 else "no class leads"
        return f"Unsettled: {name} depends on what is not known yet. So far {leaning}."

    def summary(self, reasons: Sequence[Reason], rulings: Sequence[Ruling]) -> list[str]:
        if len(self._standing) < 2:
            return self._without_a_vote(rulings)
        sentences = [*self._overruled(rulings), self._lead()]
        counted = [each for each in reasons if not each.outshone]
        backing = [each for each in counted if each.class_ == self.answer and not each.against]
        if counted and not any(each.rule for each in reasons):
            sentences.append("Only a default voted: no rule has a vote for or against any class.")
        elif backing and not any(each.rule for each in backing):
            sentences.append(f"Only a default counts for {self.answer}.")
        shares = self.probabilities()
        if shares and self.answer and self.verdict != "unsettled":
            sentences.append(
                f"The rules' calibration puts the probability of {self.answer} at {percent(shares[self.answer])}."
            )
        return sentences

    def _without_a_vote(self, rulings: Sequence[Ruling]) -> list[str]:
        """Where decisive rules leave one class, or none."""
        acting = [each for each in rulings if each.status in ("applies", "conflicts")]
        if not acting:
            return []
        if not self._standing:
            return [f"{_decisive(acting, 'rules', 'rule')} out every class."]
        consequence = ", so the votes do not count" if self.answers.proved[0] else " so far"
        return [f"{_decisive(acting, 'leaves', 'leave')} no class but {self.answer}{consequence}."]

    def _overruled(self, rulings: Sequence[Ruling]) -> Iterator[str]:
        """The classes that would lead, were they not ruled out."""
        for value, score in zip(self.classes, self.scores, strict=True):
            against = [each for each in rulings if each.status == "applies" and each.excludes(value)]
            if against and score > self.scores[self.ranking[0]]:
                yield f"{_decisive(against, 'rules', 'rule')} out {value}, although that scores {self.shown[value]}."

    def _lead(self) -> str:
        first, second = self._standing[:2]
        scores = f"{self.classes[first]} scores {self.figure(self.scores[first])}"
        scores += f" against {self.figure(self.scores[second])} for {self.classes[second]}"
        if self.verdict == "unsettled":
            reach = [
                f"{self.classes[at]} between {self.figure(self.lowest[at])} and {self.figure(self.highest[at])}"
                for at in sorted(self._standing, key=lambda at: -self.highest[at])
                if self.highest[at] - self.lowest[at] > TOLERANCE
            ]
            bounds = f" The unknowns leave {', and '.join(reach[:2])}." if reach else ""
            return f"On what is known, {scores}.{bounds}"
        if self.verdict == "undecided":
            return f"In the rules, {scores}."
        lead, scale = tidy(self.scores[first] - self.scores[second]), self.output.calibration
        if scale is None:
            steps = [max(size, share * self.scores[first]) for size, share in zip(_BY_SIZE, _BY_SHARE, strict=True)]
            return f"In the rules, {scores}: a {_LEADS[bisect(steps, lead)]} lead."
        return f"In the rules, {scores}: a {_LEADS[bisect([*map(math.log, _BY_ODDS)], scale * lead)]} lead."


def _decisive(rulings: Sequence[Ruling], singular: str, plural: str) -> str:
    """These rules as the subject of a verb."""
    names = list(dict.fromkeys(each.rule for each in rulings))
    return (
        f"The decisive rules {listed(names)} {plural}" if len(names) > 1 else f"The decisive rule {names[0]} {singular}"
    )
