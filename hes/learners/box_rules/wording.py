"""Edges as conditions, with words such as `low` for their ramps."""

from collections.abc import Iterable, Sequence

from hes.cases.terms import round_number
from hes.language.conditions import Condition, Fact, HasTerm, Not, OneOf, at_least
from hes.language.lexer import tidy_name
from hes.language.printer import print_number
from hes.language.tree import Input, RuleBase, Term
from hes.learners.box_rules.edges import USUAL_CUTS, Cut, Edge


class Wording:
    """Turns edges into conditions, and gathers the terms that those need."""

    def __init__(self, base: RuleBase, edges: Iterable[Edge]) -> None:
        self._base = base
        self._cuts = sorted({cut for cut, _ in edges if cut.ramp})
        self._terms: dict[str, dict[tuple[str, tuple[float, ...]], Term]] = {}

    def terms(self) -> dict[str, list[Term]]:
        return {
            name: sorted(terms.values(), key=lambda term: (term.points[0], term.shape))
            for name, terms in self._terms.items()
        }

    def condition(self, edges: Sequence[Edge]) -> Condition:
        parts: list[Condition] = []
        for name in dict.fromkeys(cut.input for cut, _ in edges):
            own, variable = sorted(edge for edge in edges if edge[0].input == name), self._base.inputs[name]
            if variable.kind == "category":
                parts.append(_among(variable, own))
            elif variable.kind == "fact":
                parts.append(Fact(name) if own[0][1] else Not(Fact(name)))
            else:
                parts += self._on_number(name, own)
        return at_least(len(parts), tuple(parts))

    def _on_number(self, name: str, edges: Sequence[Edge]) -> list[Condition]:
        cuts = [cut for cut in self._cuts if cut.input == name]
        if len(cuts) > USUAL_CUTS:  # There are too few words, so each is named by its place.
            return [self._above(cut) if up else Not(self._above(cut)) for cut, up in edges]
        # A lone cut far from the middle names only its smaller side: "low" for nine cases in ten would mislead.
        if len(cuts) == 1 and 0.3 <= cuts[0].share_below <= 0.7:
            return [self._term(name, "high" if up else "low", "rising" if up else "falling", cut) for cut, up in edges]
        # Cuts below the median get the words for low, but there are only two words for each side.
        lows = min(max(sum(cut.share_below < 0.5 for cut in cuts), len(cuts) - 2), 2)
        if 0 < lows < len(cuts):
            low, high = cuts[lows - 1], cuts[lows]
            if edges == [(low, True), (high, False)] and low.ramp[1] <= high.ramp[0]:
                return [self._term(name, "medium", "trapezoid", low, high)]
        conditions: list[Condition] = []
        for cut, up in edges:
            word = ("very_low", "low", "high", "very_high")[2 - lows + cuts.index(cut)]
            rises = word.endswith("high")
            term = self._term(name, word, "rising" if rises else "falling", cut)
            conditions.append(term if up == rises else Not(term))
        return conditions

    def _above(self, cut: Cut) -> Condition:
        middle = print_number(round_number(sum(cut.ramp) / 2, 2 * (cut.ramp[1] - cut.ramp[0]))).replace("-", "minus ")
        return self._term(cut.input, f"above {middle}", "rising", cut)

    def _term(self, name: str, word: str, shape: str, *cuts: Cut) -> Condition:
        points = tuple(point for cut in cuts for point in cut.ramp)
        made = self._terms.setdefault(name, {})
        taken = [each.name for each in (*self._base.inputs[name].terms, *made.values())]
        return HasTerm(name, made.setdefault((shape, points), Term(tidy_name(word, taken), shape, points)).name)


def _among(variable: Input, edges: Sequence[Edge]) -> Condition:
    """The values that the edges leave, listed by what is in or what is out, whichever is shorter."""
    if wanted := [cut.value for cut, up in edges if up]:
        return OneOf(variable.name, (wanted[0],))
    out = tuple(value for value in variable.values if any(cut.value == value for cut, _ in edges))
    left = tuple(value for value in variable.values if value not in out)
    if variable.allows_others or not 0 < len(left) <= len(out):
        return Not(OneOf(variable.name, out))
    return OneOf(variable.name, left)
