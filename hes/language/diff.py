"""How two rule bases differ in meaning, and the base that has only some of the differences."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hes.language.conditions import (
    And,
    AtLeast,
    Condition,
    Junction,
    Or,
    count_needed,
)
from hes.language.edits import remove_statements, with_comments_above
from hes.language.includes import write_out
from hes.language.meaning import canonicalise, logic_meaning, rule_meaning, variable_meaning
from hes.language.parser import parse_rules
from hes.language.printer import (
    print_calibration,
    print_clauses,
    print_conclusion,
    print_condition,
    print_heading,
    print_name,
    print_number,
    print_rules,
    print_statement,
    print_term,
    quoted,
)
from hes.language.source import fold
from hes.language.tree import (
    Concept,
    Conclusion,
    Default,
    Derived,
    Extension,
    Include,
    Link,
    LogicChoice,
    Notice,
    Output,
    Rule,
    RuleBase,
    Statement,
    Term,
    Test,
    Title,
    Variable,
)

Aspect = tuple[str, str]  # The kind of difference, and its summary.
_SETTINGS = ("calibration", "needs", "margin")
_CALIBRATION = ("calibration", "shifts", "fitted_to", "is_stale")  # These go together.


Key = tuple[object, ...]  # Finds the same statement in both bases.


class Address(NamedTuple):
    key: Key
    part: str = "whole"  # Or, in a declaration: "declaration", "term" or a setting.
    term: str = ""  # Folded.


@dataclass(frozen=True)
class Difference:
    """One change that an expert can accept or reject."""

    kind: str  # Such as "rule added", "condition changed", "weight changed" or "term changed".
    rule: str | None  # The rule's name, in the new base if it is there.
    subject: str  # What changed: a rule, a declared name, `age IS older`, `risk IS low`.
    before: str | None
    after: str | None
    summary: str
    address: Address = field(default=Address(()), repr=False)


def find_differences(old: RuleBase, new: RuleBase) -> list[Difference]:
    """In the order of the new file, then what was removed. Layout, comments, order and links make no difference."""
    before, after = match_statements(old, new)
    found: list[Difference] = []
    for key in {**after, **before}:
        left, right = before.get(key), after.get(key)
        if left == right or isinstance(left or right, Link):
            continue
        if isinstance(left, Variable) and _sort_of(left) == _sort_of(right):
            assert isinstance(right, Variable)
            found += _variable_differences(key, left, right)
        elif aspects := list(_aspects(left, right, old, new)):
            statement = right or left
            assert statement
            texts = print_statement(left, old) if left else None, print_statement(right, new) if right else None
            rule = statement.name if isinstance(statement, Rule) else None
            summary = "; ".join(text for _, text in aspects)
            found.append(Difference(aspects[0][0], rule, _subject(statement), *texts, summary, Address(key)))
    return found


def _sort_of(statement: object) -> tuple[object, ...]:
    """Declarations of one sort are compared part by part."""
    return type(statement), getattr(statement, "kind", None), getattr(statement, "is_date", None)


def _by_key(base: RuleBase) -> dict[Key, Statement]:
    keyed: dict[Key, Statement] = {}
    repeats = Counter[Key]()
    for statement in base.statements:
        key: Key = (type(statement).__name__,)
        if isinstance(statement, Variable | Concept):
            key = ("name", fold(statement.name))
        elif isinstance(statement, Rule | Test):
            key += (fold(statement.name),)
        elif isinstance(statement, Default):
            key += _conclusion_key(statement.conclusion)
            repeats[key] += 1
            key += (repeats[key],)
        elif isinstance(statement, Notice | Include | Extension):
            repeats[key] += 1
            key += (repeats[key],)
        keyed[key] = statement
    return keyed


def match_statements(old: RuleBase, new: RuleBase) -> tuple[dict[Key, Statement], dict[Key, Statement]]:
    """Both bases' statements by key. A rule that was only renamed has its old key in both."""
    before, after = _by_key(old), _by_key(new)
    gone: defaultdict[str, list[Key]] = defaultdict(list)
    for key, statement in reversed(before.items()):
        if isinstance(statement, Rule) and key not in after:
            gone[rule_meaning(statement)].append(key)
    renamed = {}
    for key, statement in after.items():
        if isinstance(statement, Rule) and key not in before and (alike := gone[rule_meaning(statement)]):
            renamed[key] = alike.pop()
    return before, {renamed.get(key, key): statement for key, statement in after.items()}


def _noun(statement: Statement) -> str:
    return {Derived: "derived number", LogicChoice: "logic"}.get(type(statement), type(statement).__name__.lower())


def _subject(statement: Statement) -> str:
    if isinstance(statement, Default):
        vote = statement.conclusion
        return f"{vote.name} {'IS NOT' if vote.against else 'IS'} {vote.value}"
    return getattr(statement, "name", _noun(statement))


def _one_line(statement: Statement, base: RuleBase) -> str:
    return " ".join(line.strip() for line in print_statement(statement, base).split("\n"))


def _aspects(left: Statement | None, right: Statement | None, old: RuleBase, new: RuleBase) -> Iterator[Aspect]:
    if isinstance(left or right, LogicChoice):
        if logic_meaning(old) != logic_meaning(new):
            yield "logic changed", _arrow(logic_meaning(old), logic_meaning(new))
    elif left is None or right is None:
        statement, base, verb = (left, old, "removed") if left else (right, new, "added")
        assert statement
        text = _one_line(statement, base)
        yield f"{_noun(statement)} {verb}", text[text.index(" IF ") + 1 :] if isinstance(statement, Rule) else text
    elif isinstance(left, Rule) and isinstance(right, Rule):
        yield from _rule_aspects(left, right)
    elif isinstance(left, Default) and isinstance(right, Default):
        if left.conclusion.weight != right.conclusion.weight:
            yield "default changed", _weight_change(left.conclusion, right.conclusion)
    elif _comparable(left) != _comparable(right):
        kinds = {Test: "test changed", Title: "title changed", Notice: "notice changed"}
        is_described_alike = getattr(left, "description", "") == getattr(right, "description", "")
        kinds[Concept] = "label changed" if is_described_alike else "description changed"
        kind = kinds[type(left)] if type(left) is type(right) and type(left) in kinds else "declaration changed"
        yield kind, _arrow(_one_line(left, old), _one_line(right, new))


def _comparable(statement: Statement) -> object:
    if isinstance(statement, Test):
        given = {fold(name): fold(value) if isinstance(value, str) else value for name, value in statement.given}
        expected = (
            replace(each, name=fold(each.name), value=fold(each.value or "")) for each in statement.expectations
        )
        return given, set(expected)
    return (statement.description, statement.label) if isinstance(statement, Concept) else statement


def _bare(variable: Variable, lone_terms: set[str]) -> Any:
    """Without the parts that are differences of their own."""
    settings: dict[str, Any] = {**dict.fromkeys(_SETTINGS), "shifts": ()} if isinstance(variable, Output) else {}
    labels = tuple(each for each in variable.value_labels if fold(each[0]) not in lone_terms)
    return replace(variable, terms=(), value_labels=labels, **settings)


def _terms(variable: Any) -> dict[str, Term]:
    return {fold(term.name): term for term in variable.terms}


def _variable_differences(key: Key, old: Variable, new: Variable) -> Iterator[Difference]:
    # The label of a term that comes or goes is a part of that change.
    lone = _terms(old).keys() ^ _terms(new).keys()
    left, right = _bare(old, lone), _bare(new, lone)
    meanings = [(variable_meaning(side), side.protected, side.ask_first) for side in (left, right)]
    kinds = ["declaration changed"] * (meanings[0] != meanings[1]) + list(_changed_texts(left, right))
    if kinds:
        texts = print_statement(left), print_statement(right)
        summary = _declaration_change(left, right)
        yield Difference(kinds[0], None, new.name, *texts, summary, Address(key, "declaration"))
    yield from _term_differences(key, old, new)
    if isinstance(old, Output):
        yield from _setting_differences(key, old, new)


def _term_differences(key: Key, old: Variable, new: Variable) -> Iterator[Difference]:
    before, after = _terms(old), _terms(new)
    for name, term in {**after, **before}.items():
        was = print_term(replace(before[name], name=term.name)) if name in before else None
        now = print_term(replace(after[name], name=term.name)) if name in after else None
        if was == now:
            continue
        if was and now:
            kind, summary = (
                "term changed",
                _arrow(*(each.removeprefix(f"{print_name(term.name)} = ") for each in (was, now))),
            )
        else:
            kind, summary = "term added" if now else "term removed", print_term(term)
        yield Difference(kind, None, f"{new.name} IS {term.name}", was, now, summary, Address(key, "term", name))


def _setting_differences(key: Key, old: Variable, new: Variable) -> Iterator[Difference]:
    for setting in _SETTINGS:
        if _setting_meaning(old, setting) != _setting_meaning(new, setting):
            texts = [_setting_text(side, setting) for side in (old, new)]
            was, now = (text and f"{setting.upper()} {text}" for text in texts)
            summary = f"{setting} {_arrow(*texts)}"
            yield Difference(f"{setting} changed", None, new.name, was, now, summary, Address(key, setting))


def _setting_meaning(output: Any, setting: str) -> object:
    """A calibration's stamp is no part of it."""
    if setting != "calibration" or output.calibration is None:
        return getattr(output, setting)
    return output.calibration, {fold(value): shift for value, shift in output.shifts if shift}


def _setting_text(output: Any, setting: str) -> str | None:
    if (amount := getattr(output, setting)) is None:
        return None
    return print_calibration(output) if setting == "calibration" else print_number(amount)


def _arrow(before: str | None, after: str | None) -> str:
    return f"{before or 'none'} → {after or 'none'}"


def _weight_change(before: Conclusion, after: Conclusion) -> str:
    return f"weight {_arrow(print_number(before.weight), print_number(after.weight))}"


def _rule_aspects(old: Rule, new: Rule) -> Iterator[Aspect]:
    """How the rules differ, the weightiest first."""
    if fold(old.name) != fold(new.name):
        yield "rule renamed", f"renamed {_arrow(old.name, new.name)}"
    if canonicalise(old.condition) != canonicalise(new.condition):
        yield "condition changed", _condition_change(old.condition, new.condition)
    before, after = ({_conclusion_key(each): each for each in rule.conclusions} for rule in (old, new))
    if before.keys() != after.keys():
        was, now = (", ".join(map(print_conclusion, rule.conclusions)) for rule in (old, new))
        yield "conclusion changed", f"THEN {_arrow(was, now)}"
    else:
        for key, conclusion in before.items():
            if conclusion.weight != after[key].weight:
                which = f" for {conclusion.value or conclusion.name}" if len(before) > 1 else ""
                yield "weight changed", _weight_change(conclusion, after[key]) + which
    if old.standing != new.standing:
        yield "standing changed", _arrow(old.standing, new.standing)
    if old.priority != new.priority:
        yield "standing changed", f"priority {old.priority} → {new.priority}"
    if old.because != new.because:
        yield "reason changed", f"BECAUSE {_arrow(quoted(old.because), quoted(new.because))}"
    if old.label != new.label:
        yield "label changed", f"LABEL {_arrow(*(each.label and quoted(each.label) for each in (old, new)))}"


def _conclusion_key(conclusion: Conclusion) -> tuple[str | bool, ...]:
    """What a conclusion says, whatever its weight."""
    return fold(conclusion.name), fold(conclusion.value or ""), conclusion.against, *conclusion.hedges


def _condition_change(old: Condition, new: Condition) -> str:
    before, after = ({canonicalise(part): part for part in _operands(side)} for side in (old, new))
    if not before.keys() & after.keys():
        return _arrow(print_condition(old), print_condition(new))
    dropped = [_item(part) for key, part in before.items() if key not in after]
    added = [_item(part) for key, part in after.items() if key not in before]
    phrases = _drops_and_adds(dropped, added)
    if isinstance(old, And | Or | AtLeast) and isinstance(new, And | Or | AtLeast):
        if type(old) is not type(new) or isinstance(new, AtLeast):
            phrases.append(f"needs {_arrow(_quorum(old), _quorum(new))}")
    elif added and isinstance(new, Or | AtLeast):
        phrases.append(f"needs {_quorum(new)}")
    return "; ".join(phrases) or _arrow(print_condition(old), print_condition(new))


def _operands(condition: Condition) -> Sequence[Condition]:
    return condition.operands if isinstance(condition, Junction) else [condition]


def _item(condition: Condition) -> str:
    text = print_condition(condition)
    return f"({text})" if isinstance(condition, And | Or) else text


def _quorum(junction: And | Or | AtLeast) -> str:
    count = len(junction.operands)
    return f"all {count}" if count_needed(junction) == count else f"{count_needed(junction)} of {count}"


def _drops_and_adds(dropped: list[str], added: list[str]) -> list[str]:
    return [f"{verb} {', '.join(items)}" for verb, items in (("drops", dropped), ("adds", added)) if items]


def _changed_texts(old: Variable, new: Variable) -> Iterator[str]:
    """The kinds of change that move no score, and yet alter what people enter or do. The weightiest comes first."""
    ways = [{(fold(each.output), fold(each.value), each.raises) for each in side.directions} for side in (old, new)]
    if ways[0] != ways[1]:
        yield "direction changed"
    if old.unit != new.unit:
        yield "unit changed"
    before, after = ({fold(value): text for value, text in getattr(side, "advice", ())} for side in (old, new))
    if before != after:
        yield "advice changed"
    if old.question != new.question:
        yield "question changed"
    if {*map(fold, getattr(old, "urgent", ()))} != {*map(fold, getattr(new, "urgent", ()))}:
        yield "urgency changed"
    if (getattr(old, "effort", None) or 1) != (getattr(new, "effort", None) or 1):
        yield "effort changed"
    before, after = ({fold(value): text for value, text in side.value_labels} for side in (old, new))
    if (old.label, before) != (new.label, after):
        yield "label changed"


def _declaration_change(old: Variable, new: Variable) -> str:
    """How the heading and clauses differ."""
    headings = [print_heading(side).partition(": ")[2] for side in (old, new)]
    if type(old) is not type(new):
        headings = [print_heading(old), print_heading(new)]
    before, after = print_clauses(old), print_clauses(new)
    dropped, added = [each for each in before if each not in after], [each for each in after if each not in before]
    phrases = [] if headings[0] == headings[1] else [_arrow(*headings)]
    return "; ".join(phrases + _drops_and_adds(dropped, added))


def apply_differences(old: RuleBase, new: RuleBase, chosen: Iterable[Difference]) -> RuleBase:
    """`old` with the chosen differences. Raises a `RulesError` if they split one of the `group_differences`."""
    addresses = dict.fromkeys(difference.address for difference in chosen)
    if not addresses:
        return old
    if addresses.keys() == {difference.address for difference in find_differences(old, new)}:
        return new
    return take_parts(old, new, addresses)


def take_parts(old: RuleBase, new: RuleBase, addresses: Collection[Address]) -> RuleBase:
    """`old`, in its own order and with its own comments, but as `new` has it at these addresses."""
    if not _include_alike(old, new):  # Only some of another file's changes may be chosen.
        old, new = write_out(old), write_out(new)
    before, after = match_statements(old, new)
    old_comments = {line for statement in old.statements for line in statement.comments.above if line}
    current = dict(before)
    for address in addresses:
        key = address.key
        if address.part != "whole":
            current[key] = with_part(current[key], after[key], address)
        elif key in after:
            current[key] = _with_comments(after[key], before.get(key), old_comments)
    removed = [before[address.key] for address in addresses if address.key not in after]
    mixed = remove_statements(
        old.with_statements(current[key] for key in _merged_order(before, after, current)), removed
    )
    # Reading it back checks it, and spells each name as it is now declared.
    return parse_rules(print_rules(mixed, keep_layout=True), "<the chosen changes>", like=mixed)


def _include_alike(old: RuleBase, new: RuleBase) -> bool:
    return [each.found.text for each in old.every(Include)] == [each.found.text for each in new.every(Include)]


def with_part(variable: Any, source: Any, address: Address) -> Any:
    if address.part == "term":
        terms = _terms(variable) | {address.term: _terms(source).get(address.term)}
        labels = variable.value_labels
        if address.term not in {*_terms(variable), *(fold(value) for value, _ in labels)}:
            labels += tuple(each for each in source.value_labels if fold(each[0]) == address.term)
        return replace(variable, terms=tuple(term for term in terms.values() if term), value_labels=labels)
    if address.part == "declaration":
        own = ("terms", "comments", *((*_SETTINGS, *_CALIBRATION) if isinstance(variable, Output) else ()))
        mixed = replace(source, **{name: getattr(variable, name) for name in own})
    else:
        taken = _CALIBRATION if address.part == "calibration" else (address.part,)
        mixed = replace(variable, **{name: getattr(source, name) for name in taken})
    if not isinstance(mixed, Output):
        return mixed
    classes = {fold(value): value for value in mixed.values}  # The other side may have had other ones.
    shifts = ((classes[fold(value)], shift) for value, shift in mixed.shifts if fold(value) in classes)
    return replace(mixed, shifts=tuple(shifts))


def _with_comments(statement: Statement, earlier: Statement | None, old_comments: set[str]) -> Statement:
    """The old file's comments stay where they were there, and new ones come with their statement."""
    fresh = [line for line in statement.comments.above if line not in old_comments]
    return with_comments_above(statement, [*earlier.comments.above, *filter(None, fresh)] if earlier else fresh)


def _merged_order(before: Iterable[Key], after: Iterable[Key], present: dict[Key, Statement]) -> Iterator[Key]:
    """The old order, with each added statement after the old one that it follows in the new file."""
    followers: dict[Key, list[Key]] = {(): [], **{key: [] for key in before}}
    last: Key = ()
    for key in after:
        if key in followers:
            last = key
        elif key in present:
            followers[last].append(key)
    for key, added in followers.items():
        yield from [key, *added] if key else added
