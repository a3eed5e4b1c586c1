"""How two versions of a base differ, in the expert's words and line by line."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from hes.counting import listed
from hes.evaluation.changes import Change
from hes.explanation.phrases import word_answer, word_concept, word_condition
from hes.explanation.wording import capitalise, word_name, word_value
from hes.language.faults import split_lines
from hes.language.lexer import print_number
from hes.language.tree import Conclusion, Rule, RuleBase
from hes.network.file import encode_network
from hes.network.network import Hybrid


class WordedChange(NamedTuple):
    subject: str
    kind: str
    summary: str = ""
    before: str = ""
    after: str = ""


class DiffLine(NamedTuple):
    sign: str  # "+", "-", " ", or "@" for the start of a passage.
    text: str


def word_changes(changes: Sequence[Change], old: Hybrid, new: Hybrid) -> list[WordedChange]:
    """With what has become of the network."""
    worded = [_word_change(each, old.rules, new.rules) for each in changes]
    if old.network and new.network:
        is_same = encode_network(old) == encode_network(new)
        return worded + [WordedChange("The network", "changed", "It was trained or set anew.")] * (not is_same)
    if old.network or new.network:
        kind, summary = ("added", "Each answer gets") if new.network else ("left out", "No answer gets")
        worded.append(WordedChange("The network", kind, f"{summary} a second opinion."))
    return worded


def _word_change(change: Change, old: RuleBase, new: RuleBase) -> WordedChange:
    was, now = old.rules.get(change.rule or ""), new.rules.get(change.rule or "")
    if rule := now or was:
        subject = capitalise(word_name(rule))
        if change.kind in ("rule added", "rule removed") or (was and now and change.kind.startswith("con")):
            others = change.summary if was and now and "; " in change.summary else ""  # More than one thing changed.
            return WordedChange(subject, change.kind, others, _word_rule(old, was), _word_rule(new, now))
        return WordedChange(subject, change.kind, change.summary)
    if change.kind == "calibration changed":
        summary = "Its probabilities were fitted anew." if change.after else "It states no probabilities."
        return WordedChange(_word_subject(change.subject, old, new), change.kind, summary)
    return WordedChange(_word_subject(change.subject, old, new), change.kind, change.summary)


def _word_subject(subject: str, old: RuleBase, new: RuleBase) -> str:
    """A name, or such as `age IS older`."""
    name, _, value = (each.strip('"') for each in subject.partition(" IS "))
    declared = {**old.variables, **old.lists, **new.variables, **new.lists}
    if variable := declared.get(name):
        return capitalise(word_name(variable)) + (f": {word_value(variable, value)}" if value else "")
    concept = {**old.concepts, **new.concepts}.get(subject)
    return capitalise(word_concept(concept)) if concept else subject


def _word_rule(base: RuleBase, rule: Rule | None) -> str:
    if rule is None:
        return ""
    is_decisive = rule.standing == "decisive"
    conclusions = listed(_word_conclusion(base, each, is_decisive=is_decisive) for each in rule.conclusions)
    return f"If {word_condition(base, rule.condition)}, that {'decides' if is_decisive else 'speaks'} {conclusions}."


def _word_conclusion(base: RuleBase, conclusion: Conclusion, *, is_decisive: bool) -> str:
    name, value = conclusion.name, conclusion.value
    words = word_concept(base.concepts[name]) if value is None else word_answer(base.outputs[name], value)
    weight = "" if is_decisive else f" (weight {print_number(conclusion.weight)})"
    return f"{'against' if conclusion.against else 'for'} “{words}”{weight}"


def word_losses(draft: Hybrid, in_use: Hybrid | None, *, is_stale: bool) -> Iterator[str]:
    """What these rules were fitted with, or the version in use has, and they now lack."""
    if not draft.network and (is_stale or (in_use and in_use.network)):
        cause = "The rules have changed since their network was trained" if is_stale else "These rules have no network"
        yield f"{cause}, so no answer would get a second opinion."
    stating = {name for name, x in in_use.rules.outputs.items() if x.calibration and not x.is_stale} if in_use else ()
    outputs = draft.rules.outputs.values()
    if stale := listed(word_name(each) for each in outputs if each.calibration and each.is_stale):
        yield f"The probabilities of {stale} were fitted to other rules, so none would be stated."
    if lost := listed(word_name(each) for each in outputs if each.calibration is None and each.name in stating):
        yield f"These rules would state no probabilities of {lost}. They get them when they are refined."


def word_assurances(draft: Hybrid, *, has_losses: bool) -> list[str]:
    """Of a draft whose tests pass."""
    tests, outputs = len(draft.rules.tests), draft.rules.outputs.values()
    lines = [
        {0: "The draft has no tests.", 1: "The draft passes its test."}.get(
            tests, f"The draft passes its {tests:,} tests."
        )
    ]
    if not draft.rules.rules:
        lines.append("It has no rules yet.")
    elif draft.network:
        lines.append("Its network fits its rules.")
    elif not has_losses and any(each.values for each in outputs):
        lines.append("It has no network, so its rules answer alone, with no second opinion.")
    return lines


def diff_texts(old: str, new: str) -> list[DiffLine]:
    before, after, lines = split_lines(old), split_lines(new), []
    for passage in SequenceMatcher(None, before, after).get_grouped_opcodes(2):
        lines.append(DiffLine("@", f"Line {passage[0][3] + 1:,}"))
        for tag, start, end, first, last in passage:
            lines += (DiffLine(" " if tag == "equal" else "-", each) for each in before[start:end])
            lines += (DiffLine("+", each) for each in after[first:last] if tag != "equal")
    return lines
