"""What changed between two versions of one statement: its kind, and a line in plain words."""

from collections.abc import Iterator, Sequence

from hes.language.conditions import And, AtLeast, Condition, Junction, Or, needed
from hes.language.meaning import canonical
from hes.language.printer import print_clauses, print_conclusion, print_condition, print_heading, print_number, quoted
from hes.language.source import fold
from hes.language.tree import Conclusion, Rule, Variable

Aspect = tuple[str, str]  # The kind of difference, and its summary.


def arrow(before: str | None, after: str | None) -> str:
    return f"{before or 'none'} → {after or 'none'}"


def weight_change(before: Conclusion, after: Conclusion) -> str:
    return f"weight {arrow(print_number(before.weight), print_number(after.weight))}"


def rule_aspects(old: Rule, new: Rule) -> Iterator[Aspect]:
    """How the rules differ, the weightiest first."""
    if fold(old.name) != fold(new.name):
        yield "rule renamed", f"renamed {arrow(old.name, new.name)}"
    if canonical(old.condition) != canonical(new.condition):
        yield "condition changed", _condition_change(old.condition, new.condition)
    before, after = ({target(each): each for each in rule.conclusions} for rule in (old, new))
    if before.keys() != after.keys():
        was, now = (", ".join(map(print_conclusion, rule.conclusions)) for rule in (old, new))
        yield "conclusion changed", f"THEN {arrow(was, now)}"
    else:
        for key, conclusion in before.items():
            if conclusion.weight != after[key].weight:
                which = f" for {conclusion.value or conclusion.name}" if len(before) > 1 else ""
                yield "weight changed", weight_change(conclusion, after[key]) + which
    if old.standing != new.standing:
        yield "standing changed", arrow(old.standing, new.standing)
    if old.priority != new.priority:
        yield "standing changed", f"priority {old.priority} → {new.priority}"
    if old.because != new.because:
        yield "reason changed", f"BECAUSE {arrow(quoted(old.because), quoted(new.because))}"


def target(conclusion: Conclusion) -> tuple[str | bool, ...]:
    """What a conclusion says, whatever its weight."""
    return fold(conclusion.name), fold(conclusion.value or ""), conclusion.against, *conclusion.hedges


def _condition_change(old: Condition, new: Condition) -> str:
    before, after = ({canonical(part): part for part in _operands(side)} for side in (old, new))
    if not before.keys() & after.keys():
        return arrow(print_condition(old), print_condition(new))
    dropped = [_item(part) for key, part in before.items() if key not in after]
    added = [_item(part) for key, part in after.items() if key not in before]
    phrases = _drops_and_adds(dropped, added)
    if isinstance(old, And | Or | AtLeast) and isinstance(new, And | Or | AtLeast):
        if type(old) is not type(new) or isinstance(new, AtLeast):
            phrases.append(f"needs {arrow(_quorum(old), _quorum(new))}")
    elif added and isinstance(new, Or | AtLeast):
        phrases.append(f"needs {_quorum(new)}")
    return "; ".join(phrases) or arrow(print_condition(old), print_condition(new))


def _operands(condition: Condition) -> Sequence[Condition]:
    return condition.operands if isinstance(condition, Junction) else [condition]


def _item(condition: Condition) -> str:
    text = print_condition(condition)
    return f"({text})" if isinstance(condition, And | Or) else text


def _quorum(junction: And | Or | AtLeast) -> str:
    count = len(junction.operands)
    return f"all {count}" if needed(junction) == count else f"{needed(junction)} of {count}"


def _drops_and_adds(dropped: list[str], added: list[str]) -> list[str]:
    return [f"{verb} {', '.join(items)}" for verb, items in (("drops", dropped), ("adds", added)) if items]


def changed_texts(old: Variable, new: Variable) -> Iterator[str]:
    """The kinds of change that move no score, and yet alter what people enter or do. The weightiest comes first."""
    if old.unit != new.unit:
        yield "unit changed"
    before, after = ({fold(value): text for value, text in getattr(side, "advice", ())} for side in (old, new))
    if before != after:
        yield "advice changed"
    if old.question != new.question:
        yield "question changed"


def declaration_change(old: Variable, new: Variable) -> str:
    """How the heading and clauses differ."""
    headings = [print_heading(side).partition(": ")[2] for side in (old, new)]
    if type(old) is not type(new):
        headings = [print_heading(old), print_heading(new)]
    before, after = print_clauses(old), print_clauses(new)
    dropped, added = [each for each in before if each not in after], [each for each in after if each not in before]
    phrases = [] if headings[0] == headings[1] else [arrow(*headings)]
    return "; ".join(phrases + _drops_and_adds(dropped, added))
