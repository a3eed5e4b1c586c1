"""A rule as choices from lists, and back. A choice's key is a piece of the language, and its words are the expert's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from hes.api.workbench.editor_text import EditorText, open_text
from hes.api.workbench.workspace import Workspace
from hes.cases.values import parse_value
from hes.engine.answers import fires
from hes.engine.program import Program
from hes.errors import CaseError, SettingError, StaleError
from hes.evaluation.scoring import Truth, labelled_class_outputs
from hes.explanation.phrases import word_answer, word_concept, word_condition, word_relation, word_term
from hes.explanation.wording import word_name, word_value
from hes.language import conditions as tree
from hes.language.edits import add_statement, remove_statements, replace_statement
from hes.language.faults import RulesError
from hes.language.lexer import print_label, print_name, print_number, tidy_name
from hes.language.parser import parse_statements
from hes.language.printer import print_conclusion, print_condition, print_statement
from hes.language.tree import Concept, Conclusion, Default, Input, Output, Rule, RuleBase, Variable

NEW_CONCEPT = "new"  # No conclusion is printed so, as each has its weight.
_OPERATORS, _LISTS = (">=", ">", "<=", "<", "="), {"IS ONE OF": "is one of", "IS NOT ONE OF": "is none of"}


class Choice(NamedTuple):
    key: str
    words: str
    needs: Literal["", "number", "values"] = ""  # What must be given with it.


@dataclass
class ConditionRow:
    subject: str = ""
    test: str = ""
    number: str = ""
    values: list[str] = field(default_factory=list)


@dataclass
class ConclusionRow:
    target: str = ""
    weight: str = "0.5"
    name: str = ""  # That of a new concept.


@dataclass
class RuleForm:
    """Without conditions, it is a default."""

    original: str = ""  # The statement that it replaces, as it is printed.
    name: str = ""
    needed: str = "all"  # Or "any", or how many of the conditions must hold.
    conditions: list[ConditionRow] = field(default_factory=lambda: [ConditionRow()])
    conclusions: list[ConclusionRow] = field(default_factory=lambda: [ConclusionRow()])
    standing: Literal["open", "locked", "decisive"] = "open"
    because: str = ""
    priority: str = "0"  # Among decisive rules.


class Target(NamedTuple):
    key: str
    words: str
    weight: str  # The usual one. Only a vote for a class is weighed against others, so the rest count in full.


class Subject(NamedTuple):
    name: str
    words: str
    tests: list[Choice]
    values: list[Choice]
    unit: str = ""


class ListedRule(NamedTuple):
    statement: Rule | Default
    key: str
    name: str
    condition: str
    conclusions: list[str]


def list_rules(rules: RuleBase) -> list[ListedRule]:
    """With the defaults, in the order of the file."""
    return [_word_rule(rules, each) for each in rules.statements if isinstance(each, Rule | Default)]


def _word_rule(rules: RuleBase, rule: Rule | Default) -> ListedRule:
    if isinstance(rule, Default):
        return ListedRule(rule, print_statement(rule), "Default", "", [_word_vote(rules, rule.conclusion)])
    word = _word_conclusion if rule.standing == "decisive" else _word_vote
    conclusions = [word(rules, each) for each in rule.conclusions]
    return ListedRule(rule, print_statement(rule), word_name(rule), word_condition(rules, rule.condition), conclusions)


def _word_vote(rules: RuleBase, conclusion: Conclusion) -> str:
    return f"{_word_conclusion(rules, conclusion)}, with weight {print_number(conclusion.weight)}"


def _word_conclusion(rules: RuleBase, conclusion: Conclusion) -> str:
    if conclusion.value is None:
        return word_concept(rules.concepts[conclusion.name])
    output = rules.outputs[conclusion.name]
    if not (before := [*["not"] * conclusion.against, *conclusion.hedges]):
        return word_answer(output, conclusion.value)
    return f"{word_name(output)} is {' '.join(before)} {word_value(output, conclusion.value)}"


def open_form(rules: RuleBase, key: str) -> RuleForm:
    """For the rule or default that is printed as `key`."""
    rule = _find(rules, key)
    conclusions = [rule.conclusion] if isinstance(rule, Default) else rule.conclusions
    rows = [ConclusionRow(_key_of(each), print_number(each.weight)) for each in conclusions]
    if isinstance(rule, Default):
        return RuleForm(key, conditions=[], conclusions=rows)
    top, conditions = rule.condition, [_as_row(rules, each) for each in _find_parts(rules, key)]
    needed = str(top.count) if isinstance(top, tree.AtLeast) else "any" if isinstance(top, tree.Or) else "all"
    return RuleForm(key, word_name(rule), needed, conditions, rows, rule.standing, rule.because, str(rule.priority))


def _as_row(rules: RuleBase, condition: tree.Condition) -> ConditionRow:
    name = tree.names_in(condition)[0]
    subject = rules.declaration_of(name).name if name in rules.inputs else name
    match condition:
        case tree.Compare(_, operator, threshold):
            return ConditionRow(subject, operator, print_number(threshold))
        case tree.OneOf(_, values) if values[1:]:
            return ConditionRow(subject, "IS ONE OF", values=list(values))
        case tree.Not(tree.OneOf(_, values)) if values[1:]:
            return ConditionRow(subject, "IS NOT ONE OF", values=list(values))
    return ConditionRow(subject, print_condition(condition))


def list_subjects(rules: RuleBase, form: RuleForm) -> list[Subject]:
    """All that a condition can be about. What the form's own rule says beyond the lists is on offer too."""
    declared: list[Variable | Concept] = [*rules.every(Input), *rules.derived.values(), *rules.concepts.values()]
    declared += (each for each in rules.outputs.values() if rules.outputs.keys() - {each.name})
    subjects = {each.name: _as_subject(rules, each) for each in declared}
    for part in _find_parts(rules, form.original):
        row = _as_row(rules, part)
        if row.test not in (each.key for each in subjects[row.subject].tests):
            subjects[row.subject].tests.append(Choice(row.test, word_condition(rules, part)))
    return list(subjects.values())


def _find_parts(rules: RuleBase, key: str) -> tuple[tree.Condition, ...]:
    if not key or not isinstance(rule := _find(rules, key), Rule):
        return ()
    return rule.condition.operands if isinstance(rule.condition, tree.Junction) else (rule.condition,)


def _as_subject(rules: RuleBase, declared: Variable | Concept) -> Subject:
    name = declared.name
    if isinstance(declared, Concept):
        return Subject(name, word_name(declared), [*_both_ways([(tree.Holds(name), "holds", "does not hold")])], [])
    word = word_term if declared.terms else word_value
    words = {each: word(declared, each) for each in declared.members}
    tests: list[tuple[tree.Condition, str, str]]
    if isinstance(declared, Input) and declared.facts:
        pairs = zip(declared.facts, words.values(), strict=True)
        tests = [(tree.Fact(fact.name), f"has {each}", f"has no {each}") for fact, each in pairs]
    elif declared.kind == "fact":
        tests = [(tree.Fact(name), "is yes", "is no")]
    else:
        make = (lambda x: tree.HasTerm(name, x)) if declared.kind == "number" else (lambda x: tree.OneOf(name, (x,)))
        tests = [(make(member), f"is {each}", f"is not {each}") for member, each in words.items()]
    choices, values = [*_both_ways(tests)], []
    if declared.kind == "number":
        relations = ((each, word_relation(declared, each, negated=False)) for each in _OPERATORS)
        choices += (Choice(operator, f"is {each} …", "number") for operator, each in relations)
    elif declared.kind == "category" and isinstance(declared, Input):
        choices += (Choice(key, f"{each} …", "values") for key, each in _LISTS.items())
        values = [Choice(*each) for each in words.items()]
    if isinstance(declared, Input):
        choices.append(Choice(f"{print_name(name)} IS UNKNOWN", "is unknown"))
    return Subject(name, word_name(declared), choices, values, declared.unit)


def _both_ways(tests: list[tuple[tree.Condition, str, str]]) -> Iterator[Choice]:
    yield from (Choice(print_condition(test), words) for test, words, _ in tests)
    yield from (Choice(print_condition(tree.Not(test)), words) for test, _, words in tests)


def list_targets(rules: RuleBase, form: RuleForm) -> list[Target]:
    """All that a rule can conclude."""
    outputs = rules.outputs.values()
    conclusions = [Conclusion(each.name, value) for each in outputs for value in each.members]
    many = (each for each in outputs if each.values[2:])  # With two classes, a vote for the other says it more plainly.
    conclusions += (Conclusion(each.name, value, against=True) for each in many for value in each.values)
    conclusions += (Conclusion(name) for name in rules.concepts if form.conditions)
    if form.original:
        conclusions += rule.conclusions if isinstance(rule := _find(rules, form.original), Rule) else [rule.conclusion]
    voted = {each.name for each in rules.class_outputs}
    targets = (Target(_key_of(x), _word_conclusion(rules, x), "0.5" if x.name in voted else "1") for x in conclusions)
    return [*dict.fromkeys(targets), *[Target(NEW_CONCEPT, "a new concept …", "1")] * bool(form.conditions)]


def _key_of(conclusion: Conclusion) -> str:
    return f"{print_conclusion(replace(conclusion, weight=1))} WITH"


def put_rule(rules: RuleBase, form: RuleForm) -> RuleBase:
    """The rules with the form's, in the place of its original or after the other rules."""
    return _put(rules, form)[0]


def _put(rules: RuleBase, form: RuleForm) -> tuple[RuleBase, Rule | Default]:
    old, votes = _find(rules, form.original) if form.original else None, []
    for row in form.conclusions:
        target = row.target
        if target == NEW_CONCEPT:
            if not row.name.strip():
                raise SettingError("Give the new concept a name, such as “heart strain”.")
            name, label = choose_name(row.name, [*rules.variables, *rules.lists, *rules.concepts])
            rules, target = add_statement(rules, Concept(name, label=label), Concept, Input), _key_of(Conclusion(name))
        votes.append(_print_vote(target, "1" if form.standing == "decisive" else row.weight))
    opening = f"RULE r: IF {_print_conditions(rules, form)} THEN" if form.conditions else "DEFAULT"
    new = replace(_parse(rules, f"{opening} {', '.join(votes)}"), place=old.place if old else None, written=None)
    if isinstance(new, Rule):
        new = _complete(rules, new, form, old if isinstance(old, Rule) else None)
    if old:
        return rules if new == old else replace_statement(rules, old, [new]), new
    return add_statement(rules, new, type(new), Rule, Output), new


def _complete(rules: RuleBase, new: Rule, form: RuleForm, old: Rule | None) -> Rule:
    """With its name, reason and standing."""
    typed, others = form.name.strip(), [each for each in rules.rules.values() if each is not old]
    taken = [each.name for each in others]
    if old and typed in ("", word_name(old).strip()):
        name, label = old.name, old.label
    elif typed:
        name, label = choose_name(typed, taken)
    else:
        declared: dict[str, Variable | Concept] = {**rules.variables, **rules.lists, **rules.concepts}
        subjects = dict.fromkeys(declared[row.subject] for row in form.conditions[:2] if row.subject in declared)
        name = tidy_name(" and ".join(each.name for each in subjects), taken)
        words = " and ".join(map(word_name, subjects))
        label = words if any(each.label for each in subjects) and words not in map(word_name, others) else None
    priority = _parse_priority(form.priority) if form.standing == "decisive" else 0
    return replace(new, name=name, label=label, because=form.because, standing=form.standing, priority=priority)


def _parse_priority(text: str) -> int:
    try:
        return int(text.strip() or 0)
    except ValueError:
        raise SettingError("The priority is a whole number, such as 0 or 2.") from None


def choose_name(words: str, taken: Iterable[str]) -> tuple[str, str | None]:
    """A name, and a label if the name alone would not read as it was typed."""
    name = tidy_name(words := " ".join(words.split()), taken)
    return name, None if name.replace("_", " ") in (words.replace("_", " "), words[:1].lower() + words[1:]) else words


def _print_vote(target: str, typed: str) -> str:
    if not target:
        raise SettingError("Choose what the rule concludes.")
    weight = parse_number(Input("The weight"), typed)
    return target.removesuffix(" WITH") if weight == 1 else f"{target} {print_number(weight)}"


def _print_conditions(rules: RuleBase, form: RuleForm) -> str:
    parts = []
    for row in form.conditions:
        if not row.subject or not row.test:
            raise SettingError("Choose what each condition is about, or remove it.")
        if row.test in _OPERATORS and (variable := rules.variables.get(row.subject)):
            parts.append(f"{print_name(row.subject)} {row.test} {print_number(parse_number(variable, row.number))}")
        elif row.test in _LISTS:
            if not row.values:
                raise SettingError(f"Tick at least one value of {row.subject}.")
            parts.append(f"{print_name(row.subject)} {row.test} ({', '.join(map(print_label, row.values))})")
        else:
            parts.append(row.test)
    if form.needed in ("all", "any"):
        return (" OR " if form.needed == "any" else " AND ").join(f"({each})" for each in parts)
    return f"AT LEAST {form.needed} OF ({', '.join(parts)})"


def parse_number(variable: Variable, text: str) -> float:
    """As a consultation reads it, so with a decimal comma too. It may lie outside the variable's range."""
    number = Input(word_name(variable), is_date=variable.is_date, is_whole=variable.is_date, unit=variable.unit)
    if not isinstance(value := parse_value(number, text), float | int):
        raise CaseError(f"{number.name}: type a {'date' if variable.is_date else 'number'}.")
    return variable.as_value(value)


def _parse(rules: RuleBase, text: str) -> Rule | Default:
    try:
        statement = parse_statements(text, rules)[0]
    except RulesError as error:
        raise SettingError(error.faults[0].message) from None
    assert isinstance(statement, Rule | Default)
    return statement


def remove_rule(rules: RuleBase, key: str) -> RuleBase:
    return remove_statements(rules, [_find(rules, key)])


def remove_test(rules: RuleBase, name: str) -> RuleBase:
    return remove_statements(rules, (each for each in rules.tests if each.name == name and not each.is_included))


def _find(rules: RuleBase, key: str) -> Rule | Default:
    for each in rules.statements:
        if isinstance(each, Rule | Default) and not each.is_included and print_statement(each) == key:
            return each
    raise StaleError("That rule has been changed or removed in the meantime. Cancel, and open it again.")


class Preview(NamedTuple):
    rule: ListedRule
    holds: int | None = None  # In how many cases,
    cases: int = 0  # of so many.
    classes: Sequence[tuple[str, int, float]] = ()  # Each true class among those, and its share of all cases.


def preview_rule(space: Workspace, text: EditorText, form: RuleForm) -> Preview:
    """The rule in words, and the cases in which it holds, before it is put into the text."""
    edited, rule = _put(text.rules, form)
    rules, table = open_text(space, text.edit(lambda _: edited)).rules, space.tables.in_use
    worded = _word_rule(rules, rule)
    if table is None or isinstance(rule, Default):
        return Preview(worded)
    try:
        cases = space.tables.read(table, rules).cases
    except CaseError:
        return Preview(worded)
    holds, outputs = fires(Program(rules).bounds(cases, [rule.condition])[0, 0]), labelled_class_outputs(rules, cases)
    classes = []
    for output in sorted(outputs, key=lambda each: each.name != rule.conclusions[0].name)[:1]:
        truth = Truth(output, cases)
        counts = zip(output.values, truth.count_classes(holds), truth.count_classes() / truth.known.sum(), strict=True)
        classes = [(word_value(output, value), int(count), float(share)) for value, count, share in counts if count]
    return Preview(worded, int(holds.sum()), len(cases), sorted(classes, key=lambda each: -each[1]))
