"""How two versions of a base differ, in the expert's words and line by line."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from hes.counting import listed
from hes.evaluation.changes import Change
from hes.explanation.wording import word_name
from hes.language.faults import split_lines
from hes.network.file import encode_network
from hes.network.network import Hybrid
from hes.render.change_words import ChangeWords

_LONG = 60  # Characters.


class VersionChange(NamedTuple):
    subject: str
    kind: str
    summary: str = ""
    before: str = ""
    after: str = ""


class DiffLine(NamedTuple):
    sign: str  # "+", "-", " ", or "@" for the start of a passage.
    text: str


def word_changes(changes: Sequence[Change], old: Hybrid, new: Hybrid) -> list[VersionChange]:
    """What has become of the network comes first."""
    words = ChangeWords(old.rules, new.rules)
    return [*_word_network(old, new), *(_word_change(each, words) for each in changes)]


def _word_network(old: Hybrid, new: Hybrid) -> Iterator[VersionChange]:
    if old.network and not new.network:
        yield VersionChange("The network", "left out", "No answer gets a second opinion.")
    elif new.network and not old.network:
        yield VersionChange("The network", "added", "Each answer gets a second opinion.")
    elif new.network and encode_network(old) != encode_network(new):
        yield VersionChange("The network", "changed", "It was trained again, or follows a new cut-off.")


def _word_change(change: Change, words: ChangeWords) -> VersionChange:
    """One that has no words of its own goes by its summary, which is shorter than its statement."""
    _, subject, kind, before, after = words.word(change)
    if kind == "calibration changed":
        return VersionChange(
            subject, kind, "It was fitted again, or follows a new cut-off." if after else "It has no probabilities."
        )
    if (before, after) == (change.before or "", change.after or ""):
        sides = change.summary.split(" → ")
        is_long = len(sides) == 2 and min(map(len, sides)) > _LONG  # Then each gets a line of its own.
        return VersionChange(subject, kind, "", *sides) if is_long else VersionChange(subject, kind, change.summary)
    others = change.summary if before and after and "; " in change.summary else ""  # More than one thing changed.
    return VersionChange(subject, kind, others, before, after)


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
