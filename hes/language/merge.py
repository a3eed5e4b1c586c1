"""A three-way merge of rule bases, statement by statement and term by term."""

from dataclasses import replace
from typing import NamedTuple

from hes.language.diff import Address, Difference, find_differences, match_statements, take_parts
from hes.language.faults import RulesError
from hes.language.tree import RuleBase


class Clash(NamedTuple):
    """What each side did to the same part of the original."""

    current: Difference
    incoming: Difference


def find_clashes(original: RuleBase, current: RuleBase, incoming: RuleBase) -> list[Clash]:
    """A calibration is no clash, as it has to be fitted again anyway."""
    theirs = find_differences(original, incoming)
    return [
        Clash(ours, each)
        for ours in find_differences(original, current)
        for each in theirs
        if _overlap(ours.address, each.address) and ours.after != each.after and each.address.part != "calibration"
    ]


def _overlap(one: Address, other: Address) -> bool:
    return one.key == other.key and (one == other or "whole" in (one.part, other.part))


def merge_bases(original: RuleBase, current: RuleBase, incoming: RuleBase, *, incoming_wins: bool) -> RuleBase:
    """`current`, with what `incoming` changed in the original. Raises a `RulesError` if those do not go together."""
    clashes = find_clashes(original, current, incoming)
    wanted = {each.address for each in find_differences(original, incoming)}
    if not incoming_wins:
        wanted -= {each.incoming.address for each in clashes}
    overruled = [each.current for each in clashes if incoming_wins]
    keys = {each.address.key for each in overruled if each.address.part == "whole"}
    renamed = {each.rule for each in overruled if each.rule}
    chosen = [
        each
        for each in find_differences(current, incoming)
        if each.address in wanted or each.address.key in keys or each.rule in renamed
    ]
    try:
        merged = take_parts(current, incoming, [each.address for each in chosen])
    except RulesError:  # What is removed as unused may since have found a use.
        needless = ("term removed", "concept removed")
        merged = take_parts(current, incoming, [each.address for each in chosen if each.kind not in needless])
    return _keep_remarks(current, merged)


def _keep_remarks(current: RuleBase, merged: RuleBase) -> RuleBase:
    """A statement that was replaced keeps the comments that stood in it."""
    before, after = match_statements(current, merged)
    statements = []
    for key, each in after.items():
        lost = [x for x in (before[key].comments.beside if key in before else ()) if x not in each.comments.beside]
        comments = each.comments._replace(beside=(*each.comments.beside, *lost))
        statements.append((each, replace(each, comments=comments) if lost else each))
    kept = {id(old): new for old, new in statements}
    return merged.with_statements(kept.get(id(each), each) for each in merged.statements)
