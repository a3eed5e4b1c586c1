"""The changes between two rule bases, each with its evidence: the cases that it covers, fixes and breaks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hes.analysis.blocs import WORTH_CONDENSING, condensed
from hes.analysis.effects import Effect, Side, cases_for, effect, results_of
from hes.engine.cases import Cases
from hes.language.diff import Difference, applied, dependent_groups, differences, matched, with_part
from hes.language.source import fold
from hes.language.tree import Rule, RuleBase, Statement

_FEW_GROUPS = 8
_REASONED = ("condition changed", "conclusion changed")
_WITHOUT_EFFECT = (
    "advice",
    "question",
    "reason",
    "description",
    "test",
    "title",
    "rule renamed",
)  # How such kinds begin.


@dataclass(frozen=True)
class Change:
    """The evidence is that of the change's whole group: the new base, against the new base without that group."""

    kind: str
    rule: str | None
    subject: str
    before: str | None
    after: str | None
    summary: str
    group: int  # Changes with the same number stand or fall together.
    doubtful_because: str | None  # The rule's BECAUSE, if that stayed while the rule came to say something else.
    covers: int | None  # How many cases it moves a score in. None without cases,
    fixes: int | None  # and these two also without true outcomes.
    breaks: int | None
    effect: Effect | None = field(compare=False, repr=False)  # Which cases those are.
    difference: Difference = field(compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("effect", "difference")}


def changes_between(
    old: RuleBase, new: RuleBase, cases: Cases | None = None, old_cases: Cases | None = None
) -> list[Change]:
    """In the order of the new file, group by group.

    Calibrations come last. A review does not ask about them, and so gives every other group the same number.

    `cases` are as `new` reads them. Where `old` declares other inputs, `old_cases` are the same rows as it reads them.
    """
    found = differences(old, new)
    versions = _Versions(old, new, found)
    groups = sorted(dependent_groups(old, new, found), key=lambda group: is_new_calibration(group[0]))
    effects: Sequence[Effect | None] = [None] * len(groups)
    if cases is not None and groups:
        old_sides = [] if old_cases is None else [Side(old, old_cases)]
        effects = _effects(versions, groups, Side(new, cases), *old_sides)
    labelled = cases is not None and any(cases.labelled(name).any() for name in new.outputs)
    return [
        Change(
            kind=each.kind,
            rule=each.rule,
            subject=each.subject,
            before=each.before,
            after=each.after,
            summary=each.summary,
            group=number,
            doubtful_because=versions.doubtful_because(each),
            covers=len(seen.covered) if seen else None,
            fixes=len(seen.fixed) if seen and labelled else None,
            breaks=len(seen.broken) if seen and labelled else None,
            effect=seen,
            difference=each,
        )
        for number, (group, seen) in enumerate(zip(groups, effects, strict=True), 1)
        for each in group
    ]


def is_new_calibration(change: Change | Difference) -> bool:
    return change.kind == "calibration changed" and bool(change.after)


def grouped(changes: Sequence[Change]) -> list[list[Change]]:
    groups: dict[int, list[Change]] = {}
    for change in changes:
        groups.setdefault(change.group, []).append(change)
    return list(groups.values())


def changed_statement(old: RuleBase, new: RuleBase, change: Change) -> Statement | None:
    """The statement of `new` that the change concerns, unless it is not there."""
    return matched(old, new)[1].get(change.difference.address.key)


class _Versions:
    """The bases that lie between an old and a new one."""

    def __init__(self, old: RuleBase, new: RuleBase, found: list[Difference]) -> None:
        self.old, self.new, self.found = old, new, found
        self.before, self.after = matched(old, new)
        ours, theirs = _spellings(old), _spellings(new)
        self.spelled_alike = all(theirs.get(key, word) == word for key, word in ours.items())

    def undoing(self, group: list[Difference], base: RuleBase) -> RuleBase:
        """The new base, or one that stands in for it, without these differences."""
        if not self.spelled_alike:  # Only reading it back gives every name one spelling.
            return applied(self.old, self.new, [each for each in self.found if each not in group])
        undone = {key: self.after.get(key) for key in (difference.address.key for difference in group)}
        gone = set(map(id, undone.values()))
        for address in (difference.address for difference in group):
            was = self.before.get(address.key)
            undone[address.key] = was if address.part == "whole" else with_part(undone[address.key], was, address)
        kept = (statement for statement in base.statements if id(statement) not in gone)
        return RuleBase((*kept, *filter(None, undone.values())))

    def touched_by(self, groups: list[list[Difference]]) -> list[RuleBase]:
        """The old and the new form of the statements that differ in these groups."""
        keys = {difference.address.key for group in groups for difference in group}
        return [RuleBase(tuple(side[key] for key in keys if key in side)) for side in (self.before, self.after)]

    def doubtful_because(self, difference: Difference) -> str | None:
        if difference.kind not in _REASONED:
            return None
        was, now = self.before[difference.address.key], self.after[difference.address.key]
        assert isinstance(was, Rule) and isinstance(now, Rule)
        return now.because if now.because and now.because == was.because else None


def _spellings(base: RuleBase) -> dict[tuple[str, str], str]:
    words = {("", fold(name)): name for name in (*base.variables, *base.concepts)}
    for name, variable in base.variables.items():
        words.update({(fold(name), fold(member)): member for member in variable.members})
    return words


def _effects(versions: _Versions, groups: list[list[Difference]], new: Side, *old: Side) -> list[Effect]:
    """Running the whole base for each group would take rules × groups, so each half of them gets a smaller base."""
    if versions.spelled_alike and len(new.base.rules) >= WORTH_CONDENSING:
        new = condensed(new, versions.touched_by(groups))
        if len(groups) > _FEW_GROUPS:
            half = len(groups) // 2
            return _effects(versions, groups[:half], new, *old) + _effects(versions, groups[half:], new, *old)
    count = len(new.cases)
    after = results_of(new.base, new.cases)

    def of(group: list[Difference]) -> Effect:
        if all(each.kind.startswith(_WITHOUT_EFFECT) for each in group):
            return effect({}, {}, count)
        undone = versions.undoing(group, new.base)
        return effect(results_of(undone, cases_for(undone, new, *old)), after, count)

    return [of(group) for group in groups]
