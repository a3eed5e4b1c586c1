"""A proposed change in the expert's words, with the curves of any terms that it moves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from textwrap import shorten
from typing import NamedTuple

from hes.counting import listed
from hes.evaluation.changes import Change
from hes.evaluation.samples import Sample
from hes.explanation.phrases import word_conclusion, word_condition, word_term
from hes.explanation.wording import capitalise, cut_short, format_number, vote_strength, word_name, word_value
from hes.language.diff import Difference, match_statements
from hes.language.printer import print_number
from hes.language.source import fold
from hes.language.tree import Concept, Conclusion, Default, LogicChoice, Rule, RuleBase, Statement, Variable
from hes.render.refinement_page import TermChange, list_term_changes

_KINDS = {
    "rule added": "new rule",
    "term added": "new term",
    "concept added": "new concept",
    "needs changed": "support needed changed",
}
_SETTINGS = {
    "needs": "An answer is only concluded with a support of at least {}.",
    "margin": "An answer is only concluded with a margin of at least {}.",
}
_SHAPES = {
    "rising": "Not at all up to {}, and fully from {}.",
    "falling": "Fully up to {}, and not at all from {}.",
    "triangle": "Not at all up to {}, fully at {}, and not at all from {}.",
    "trapezoid": "Not at all up to {}, fully from {} to {}, and not at all from {}.",
}
_LONGEST_SUBJECT = 60


class WordedChange(NamedTuple):
    change: Change
    subject: str
    kind: str
    before: str  # Empty where there was nothing,
    after: str  # or nothing is left.

    def mark_words(self) -> tuple[list[tuple[str, bool]], list[tuple[str, bool]]]:
        """Both texts in runs of words, each with whether the other text lacks it."""
        old, new = (re.findall(r"\d+(?:\.\d+)?|\w+|\W", each) for each in (self.before, self.after))
        runs = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        both = bool(old and new)
        return (
            [("".join(old[a:b]), both and tag != "equal") for tag, a, b, _, _ in runs if a < b],
            [("".join(new[a:b]), both and tag != "equal") for tag, _, _, a, b in runs if a < b],
        )


class ChangeWords:
    def __init__(self, old: RuleBase, new: RuleBase) -> None:
        self._bases, self._statements = (old, new), match_statements(old, new)

    def word(self, change: Change) -> WordedChange:
        return WordedChange(change, *self.word_difference(change.difference))

    def word_difference(self, change: Difference) -> tuple[str, str, str, str]:
        """Its subject, its kind, and the texts before and after."""
        key, part, term = change.address
        was, now = (side.get(key) for side in self._statements)
        statement, kind = now or was, _KINDS.get(change.kind, change.kind)
        subject, texts = change.subject, [change.before or "", change.after or ""]
        if isinstance(statement, Variable | Concept | Rule):
            subject = capitalise(word_name(statement))
        if isinstance(statement, Variable) and part == "term":
            owner = now if change.after else was
            assert isinstance(owner, Variable)
            subject += f" is {word_term(owner, next(x.name for x in owner.terms if fold(x.name) == term))}"
            texts = [text and (_word_shape(each, term) or text) for each, text in zip((was, now), texts, strict=True)]
        elif isinstance(statement, LogicChoice):
            subject = "How degrees and votes are combined"
        elif part in _SETTINGS:
            texts = [text and _SETTINGS[part].format(text.partition(" ")[2]) for text in texts]
        elif isinstance(statement, Concept) and not (was and now):
            texts = [text and (statement.description or "A step between the inputs and the answer.") for text in texts]
        elif isinstance(statement, Rule | Default):
            texts = [_word_statement(base, each) for base, each in zip(self._bases, (was, now), strict=True)]
            if isinstance(statement, Default):
                subject = "Before anything is known"
            elif not was and not statement.label and all(each.value for each in statement.conclusions):
                condition = word_condition(self._bases[1], statement.condition)  # Its name has no labels in it.
                subject = capitalise(shorten(condition, _LONGEST_SUBJECT, placeholder=" …"))
            elif texts[0] == texts[1]:  # Such as a new name or reason.
                texts = [change.before or "", change.after or ""]
        return subject, kind, texts[0], texts[1]

    def lead(self, group: Sequence[Change]) -> Change:
        """The change that a group goes by: a rule's rather than that of a term which it needs."""
        return next((each for each in reversed(group) if each.rule), group[0])

    def word_evidence(self, change: Change) -> Iterator[str]:
        """For each output with classes: which of them gain or lose, and how the probabilities fare."""
        for name, evidence in change.evidence.items() if change.covers else ():
            output = self._bases[1].outputs[name]
            moves = {word_value(output, value): each.fixes - each.breaks for value, each in evidence.classes.items()}
            largest = sorted(filter(moves.get, moves), key=lambda value: -abs(moves[value]))
            found = listed((f"{abs(moves[x]):,} {'more' if moves[x] > 0 else 'fewer'} “{x}”" for x in largest), most=6)
            fit = "about as well" if evidence.fit == "same" else evidence.fit
            if evidence.gain or found:
                opening = f"{capitalise(word_name(output))}: " * (len(change.evidence) > 1)
                yield f"{opening}{f'It finds {found}. ' * bool(found)}With it, the probabilities fit the cases {fit}."

    def word_sample(self, sample: Sample) -> Sample:
        variables = [self._bases[1].variables[name] for name in sample.names]
        cases = [
            case._replace(
                cells=[
                    word_value(x, y) if y in x.values else cut_short(y)
                    for x, y in zip(variables, case.cells, strict=True)
                ]
            )
            for case in sample.cases
        ]
        return Sample([capitalise(word_name(each)) for each in variables], cases)

    def plot_terms(self, group: Sequence[Change]) -> list[TermChange]:
        """Only the terms that this group changes."""
        wanted = {(each.difference.address.key, each.difference.address.term) for each in group}
        sides = (
            RuleBase(
                tuple(
                    replace(each, terms=terms)
                    for key, each in side.items()
                    if isinstance(each, Variable)
                    and (terms := tuple(x for x in each.terms if (key, fold(x.name)) in wanted))
                )
            )
            for side in self._statements
        )
        return list(list_term_changes(*sides))


def _word_shape(variable: Statement | None, folded: str) -> str:
    """Empty for a shape that its curve tells better."""
    assert isinstance(variable, Variable)
    term = next(each for each in variable.terms if fold(each.name) == folded)
    if term.shape not in _SHAPES or term.height != 1 or len(set(term.points)) < len(term.points):
        return ""
    return _SHAPES[term.shape].format(*(f"{format_number(each)} {variable.unit}".strip() for each in term.points))


def _word_statement(base: RuleBase, statement: Statement | None) -> str:
    if isinstance(statement, Default):
        vote = statement.conclusion
        output = base.outputs[vote.name]
        value = f"{word_name(output)}: {word_value(output, vote.value or '')}"
        return f"Every case starts with a vote {'against' if vote.against else 'for'} “{value}” ({_word_weight(vote)})."
    if not isinstance(statement, Rule):
        return ""
    said = (
        word_conclusion(base, statement, each)
        + f" ({_word_weight(each)})"
        * (statement.standing != "decisive" and (each.value is not None or each.weight != 1))
        for each in statement.conclusions
    )
    return f"If {word_condition(base, statement.condition)}, {' and '.join(said)}."


def _word_weight(vote: Conclusion) -> str:
    return f"{vote_strength(vote.weight)}: {print_number(vote.weight)}"
