"""Correcting how a column is read. Each correction is an edit of the declarations."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast, get_args

import numpy as np

from hes.api.workbench.columns import NEW, SAME, UNKNOWN, Column, Reading, read_column, survey_table
from hes.api.workbench.workspace import Workspace
from hes.cases.cells import MOST_LISTED
from hes.cases.drafting import InputKind, draft_input, draft_label, draft_output, draft_terms, holds_quantity
from hes.cases.lists import split_cell
from hes.cases.numerals import Marks, UnclearNumberError, read_number
from hes.cases.spelling import BadCellError, Spellings, normalise, quote
from hes.cases.survey import ColumnProfile
from hes.counting import listed, shorten
from hes.errors import CaseError, ConflictError, NotFoundError, SettingError, StaleError
from hes.explanation.wording import to_plain, word_name
from hes.language.conditions import Condition, Formula, names_in
from hes.language.edits import remove_statements, replace_statement
from hes.language.faults import RulesError, split_lines
from hes.language.lexer import is_plain, print_number, scan, split_statements, tidy_name
from hes.language.printer import print_rules
from hes.language.source import fold
from hes.language.tree import Input, Output, RuleBase, Test, Value, Variable
from hes.language.values import NONE
from hes.render.column_summaries import name_kind

INPUT_KINDS, OUTPUT_KINDS = get_args(InputKind), ("category", "number")
_Declared = TypeVar("_Declared", Input, Output)
_BETWEEN_CODES = re.compile(r";|(?<!\d),|,(?!\d)")


@dataclass
class Correction:
    """A declaration as a form shows it."""

    kind: str = ""
    label: str = ""
    unit: str = ""
    least: str = ""
    most: str = ""
    unknown: str = ""  # The codes that mean so.
    blank: str = ""
    allows_others: bool = False
    protected: bool = False
    meanings: Mapping[str, str] = field(
        default_factory=dict
    )  # Of cells that do not fit: UNKNOWN, NEW, or SAME and a value.
    value_labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_form(cls, form: Mapping[str, str]) -> "Correction":
        """A cell's meaning stands under `means:` and the cell, and a value's label under `label:` and the value."""
        texts = (form.get(each, "") for each in ("kind", "label", "unit", "least", "most", "unknown", "blank"))
        meanings = {" ".join(key[6:].split()): text for key, text in form.items() if key.startswith("means:")}
        labels = {key[6:]: " ".join(text.split()) for key, text in form.items() if key.startswith("label:")}
        kind, label, unit, least, most, unknown, blank = texts
        flags = "allows_others" in form, "protected" in form
        return cls(kind, label, unit, least, most, unknown, blank, *flags, meanings, labels)

    @classmethod
    def of(cls, variable: Variable) -> "Correction":
        least, most = map(print_number, variable.range) if variable.range else ("", "")
        unknown = "; ".join(code for code, meaning in variable.codes if meaning is None)
        blank = "" if variable.blank is None else str(to_plain(variable, variable.blank))
        is_open = isinstance(variable, Input) and variable.allows_others
        words = name_kind(variable), variable.label or "", variable.unit, least, most, unknown, blank
        return cls(*words, is_open, variable.protected, {}, dict(variable.value_labels))


class Corrector:
    """Corrects a base by one of its tables. With a `revision`, the file must still be that one."""

    def __init__(self, space: Workspace, key: str, who: str, revision: str | None = None) -> None:
        self._space, self._table, self._who, self._revision = space, space.tables.get(key), who, revision

    def leave_out(self, position: int) -> list[str]:
        def edit(rules: RuleBase, column: Column) -> RuleBase:
            if not (old := column.declared):
                return rules
            if column.is_outcome:
                raise SettingError(f"{word_name(old)} is the outcome. Make another column the outcome first.")
            _refuse_if_used(rules, old, "be left out")
            return _remove(rules, old)

        return self._change(position, edit, "Left out {}")

    def take_in(self, position: int) -> list[str]:
        def edit(rules: RuleBase, column: Column) -> RuleBase:
            if column.declared:
                return rules
            new = _name(rules, column, _draft(column.profile, None))
            places = [at + 1 for at, each in enumerate(rules.statements) if isinstance(each, Input)]
            at = places[-1] if places else next(at for at, x in enumerate(rules.statements) if isinstance(x, Output))
            return rules.with_statements([*rules.statements[:at], new, *rules.statements[at:]])

        return self._change(position, edit, "Took in {}")

    def make_outcome(self, position: int) -> list[str]:
        """In the place of the first output that no rule concludes. The column that this had is left out."""

        def edit(rules: RuleBase, column: Column) -> RuleBase:
            if column.is_outcome:
                return rules
            old = min(rules.outputs.values(), key=lambda each: bool(rules.concluding[each.name]))
            _refuse_if_used(rules, old, "give way to another outcome")
            label = column.declared.label if column.declared else None
            if column.declared:
                _refuse_if_used(rules, column.declared, "become the outcome")
                rules = _remove(rules, column.declared)
            rules = remove_statements(rules, (each for each in rules.defaults if each.conclusion.name == old.name))
            drafted = draft_output(column.profile, as_number=holds_quantity(column.profile))
            new = _name(remove_statements(rules, [old]), column, replace(drafted, label=label))
            return replace_statement(rules, old, [new])

        return self._change(position, edit, "Made {} the outcome")

    def connect(self, position: int, name: str) -> list[str]:
        """Have an input or output read this column."""

        def edit(rules: RuleBase, column: Column) -> RuleBase:
            if not (old := {**rules.inputs, **rules.lists, **rules.outputs}.get(name)):
                raise NotFoundError(f"The rules no longer declare {quote(name)}.")
            if column.declared == old:
                return rules
            if column.declared:
                raise ConflictError(f"{word_name(column.declared)} reads the column {quote(column.heading)} already.")
            return _replace(rules, old, replace(old, column=_column_clause(column, old.name)))

        return self._change(position, edit, "Chose what reads the column {}")

    def correct(self, position: int, typed: Correction) -> list[str]:
        def edit(rules: RuleBase, column: Column) -> RuleBase:
            if not (old := column.declared):
                raise StaleError("This column has been left out in the meantime. Take it in first.")
            new = _with_kind(rules, column, old, typed.kind)
            new = _with_fields(new, Correction.of(old), typed)
            for text, meaning in typed.meanings.items():
                new = _with_meaning(new, text, meaning)
            return _replace(rules, old, _with_fresh_terms(rules, column, old, new))

        return self._change(position, edit, "Corrected how {} is read")

    def _change(self, position: int, edit: Callable[[RuleBase, Column], RuleBase], what: str) -> list[str]:
        """Returns what the author should know of the result."""
        file = self._space.file
        found = file.read()
        rules = file.parse(found.text)
        column = Reading(rules, survey_table(self._space.tables, self._table, rules), None, None).get_column(position)
        if (edited := edit(rules, column)) == rules:  # As after a double click.
            return []
        if self._revision not in (None, found.revision):
            raise StaleError("The rules have changed since this page was opened. Check what it shows, and save again.")
        try:
            file.change(lambda _: edited, self._who, what.format(column.heading), found.revision)
        except RulesError as error:
            broken = shorten(_name_broken(print_rules(edited, keep_layout=True), error), 8)
            raise ConflictError("\n".join(["Nothing was changed, as this would break:", *broken])) from None
        return self._space.open_base().notes if rules.network_file else []


def _name_broken(text: str, error: RulesError) -> Iterator[str]:
    openings = [each[:4] for each in split_statements(scan(split_lines(text), {}))]
    for place, message in error.faults:
        tokens = next((each for each in reversed(openings) if each[0].line <= place.line), [])
        words = [each.value for each in tokens if each.type not in ("LOCKED", "DECISIVE")][:2]
        yield f"{place.file or ' '.join([words[0].lower(), *words[1:]])}: {message}"


def _list_users(rules: RuleBase, variable: Variable) -> list[str]:
    names = {variable.name, *(each.name for each in getattr(variable, "facts", ()))}

    def uses(*sources: Condition | Formula) -> bool:
        return any(names.intersection(names_in(each)) for each in sources)

    using = [x for x in rules.rules.values() if uses(x.condition) or any(each.name in names for each in x.conclusions)]
    declared = (*rules.inputs.values(), *rules.derived.values())
    others = dict.fromkeys(f"the declaration of {word_name(x)}" for x in declared if uses(*rules.sources[x.name]))
    return [*(f"the rule {quote(word_name(each))}" for each in using), *others]


def _refuse_if_used(rules: RuleBase, variable: Variable, what: str) -> None:
    _refuse_if_included(variable)
    if users := _list_users(rules, variable):
        raise ConflictError(
            f"{word_name(variable)} cannot {what}, as {listed(users)} {'use' if users[1:] else 'uses'} it. "
            "Change that under Rules first."
        )


def _refuse_if_included(variable: Variable) -> None:
    if variable.place and variable.place.file:
        file = variable.place.file
        raise ConflictError(f"{word_name(variable)} is declared in {file}, which others may share. Change it there.")


def _replace(rules: RuleBase, old: Variable, new: Variable) -> RuleBase:
    if new == old:
        return rules
    _refuse_if_included(old)
    return replace_statement(rules, cast(Input, old), [cast(Input, new)])


def _remove(rules: RuleBase, old: Variable) -> RuleBase:
    """No rule uses it, so the tests mean the same without it."""

    def without(test: Test) -> Test:
        return replace(test, given=tuple(x for x in test.given if getattr(x[0], "owner", x[0]) != old.name))

    return remove_statements(rules, [cast(Input, old)]).with_each(Test, without)


def _name(rules: RuleBase, column: Column, variable: _Declared) -> _Declared:
    taken = [*rules.variables, *rules.lists, *rules.concepts]
    is_fit = is_plain(column.heading) and not rules.find_name(column.heading)
    name = column.heading if is_fit else tidy_name(column.heading, taken)
    label = variable.label or draft_label(column.heading)
    return replace(variable, name=name, column=_column_clause(column, name), label=label)


def _column_clause(column: Column, name: str) -> str | None:
    """None if the name alone finds it."""
    if why := column.reading.survey.why_nameless(column.position):
        raise CaseError(f"No input can read this column: {why}. Correct the table, and upload it again.")
    alike = [each.heading for each in column.reading.survey.profiles if normalise(each.heading) == normalise(name)]
    return None if alike == [column.heading] else column.heading


def _draft(profile: ColumnProfile, kind: InputKind | None) -> Input:
    if not profile.sample:
        raise CaseError(f"The column {quote(profile.heading)} is empty, so nothing shows how to read it.")
    new = draft_input(profile, kind)
    if new.kind == "list" and len(new.values) < 2:
        raise CaseError(f"The column {quote(profile.heading)} has fewer than two values, so it is no list.")
    read = read_column(profile, new)
    is_mostly_bad = read.misfits.total() > np.count_nonzero(~np.isnan(read.values[0]))
    if kind and is_mostly_bad and (new.kind != "fact" or len(read.misfits) > MOST_LISTED):
        examples = listed(quote(text) for text, _ in read.misfits.most_common(3))
        raise CaseError(f"The column {quote(profile.heading)} cannot be read as {kind}: it has {examples}.")
    return new


def _with_kind(rules: RuleBase, column: Column, old: Variable, kind: str) -> Variable:
    if kind == name_kind(old):
        return old
    if kind not in (OUTPUT_KINDS if column.is_outcome else INPUT_KINDS) or column.is_tick_box:
        raise SettingError(f"{word_name(old)} cannot be read as {quote(kind)}.")
    if {kind, name_kind(old)} == {"number", "whole number"}:
        return replace(old, is_whole=kind == "whole number")
    _refuse_if_used(rules, old, f"be read as {kind}")
    new: Variable
    if isinstance(old, Input):
        new = replace(_draft(column.profile, cast(InputKind, kind)), only_if=old.only_if, effort=old.effort)
    else:
        new = draft_output(column.profile, as_number=kind == "number")
    kept = "name", "column", "label", "protected", "question", "ask_first", "place"
    new = replace(new, **{each: getattr(old, each) for each in kept})
    return _with_unknown_codes(new, [code for code, meaning in (*old.codes, *new.codes) if meaning is None])


def _with_fields(variable: Variable, shown: Correction, typed: Correction) -> Variable:
    """What was left as it was shown changes nothing, since another kind may have brought its own."""
    new = replace(variable, label=" ".join(typed.label.split()) or None)
    if isinstance(new, Input):
        new = replace(new, protected=typed.protected)
        if new.values and typed.allows_others != shown.allows_others:
            new = replace(new, allows_others=typed.allows_others)
    if new.kind == "number" and not new.is_date:
        if typed.unit != shown.unit:
            new = replace(new, unit=" ".join(typed.unit.split()))
        if (typed.least, typed.most) != (shown.least, shown.most):
            new = replace(new, range=_read_range(typed.least.strip(), typed.most.strip()))
    if named := {value: text for value, text in typed.value_labels.items() if value in new.values}:
        new = replace(new, value_labels=tuple(each for each in (dict(new.value_labels) | named).items() if each[1]))
    if typed.unknown != shown.unknown:
        new = _with_unknown_codes(new, _split_codes(typed.unknown))
    if typed.blank != shown.blank:
        new = replace(new, blank=_read_blank(new, typed.blank.strip()))
    return new


def _read_range(*ends: str) -> tuple[float, float] | None:
    if not any(ends):
        return None
    numbers = []
    for text in ends:
        try:
            number = read_number(text, Marks("decimal", "unclear"))
        except UnclearNumberError as error:
            raise SettingError(f"{quote(text)} {error}") from None
        if number is None or not np.isfinite(number):
            raise SettingError(
                f"{quote(text)} is not a number." if text else "Give both ends of the range, or neither."
            )
        numbers.append(number)
    if numbers[0] >= numbers[1]:
        raise SettingError("The possible range runs from a smaller number to a larger one.")
    return numbers[0], numbers[1]


def _split_codes(text: str) -> list[str]:
    codes = [" ".join(each.split()) for each in _BETWEEN_CODES.split(text) if each.strip()]
    if doubtful := next((each for each in codes if "," in each), None):
        raise SettingError(
            f"{quote(doubtful)} could be one code or two. Part codes with ; and write decimals with a point."
        )
    return codes


def _read_blank(variable: Variable, text: str) -> Value:
    if isinstance(variable, Input) and variable.kind == "list" and fold(text) == NONE:
        return NONE
    spellings = Spellings(replace(variable, blank=None, kind="category" if variable.values else variable.kind))
    try:
        return spellings.value(text)
    except BadCellError as error:
        raise SettingError(f"For an empty cell, {spellings.describe_error(text, error)}") from None


def _with_unknown_codes(variable: Variable, codes: Sequence[str]) -> Variable:
    """A value that is now such a code is no value any more."""
    unknown = set(map(normalise, codes))
    values = tuple(each for each in variable.values if normalise(each) not in unknown)
    others = {code: meaning for code, meaning in variable.codes if meaning is not None}
    return replace(variable, values=values, codes=tuple((others | dict.fromkeys(codes)).items()))


def _with_meaning(variable: Variable, text: str, meaning: str) -> Variable:
    value: Value = None if meaning == UNKNOWN else meaning.removeprefix(SAME)
    if variable.kind == "fact" and value in ("no", "yes"):
        value = float(value == "yes")
    spellings = Spellings(replace(variable, kind="category") if variable.values else variable)
    is_value = isinstance(value, float) or (meaning.startswith(SAME) and value in variable.values)
    if is_value and spellings.accepts(text) and spellings.value(text) == value:
        return variable
    if is_value or value is None:
        return replace(variable, codes=tuple((dict(variable.codes) | {text: value}).items()))
    variable = replace(variable, codes=tuple(each for each in variable.codes if each[0] != text or each[1] is None))
    if meaning != NEW or not variable.values:
        return variable
    known = Spellings(replace(variable, kind="category"))
    parts = split_cell(text) if variable.kind == "list" else [text]
    added = [each for each in parts if not known.accepts(each) or known.value(each) not in (None, *variable.values)]
    return replace(variable, values=tuple(dict.fromkeys([*variable.values, *added])))


def _with_fresh_terms(rules: RuleBase, column: Column, old: Variable, new: Variable) -> Variable:
    """Terms that were drafted over a code such as 999 are drafted again, unless they have been edited or used."""
    if not isinstance(new, Input) or not old.terms or new.terms != old.terms or new.codes == old.codes:
        return new
    before, after = (read_column(column.profile, each).values[0] for each in (old, new))
    if _list_users(rules, old) or old.terms != draft_terms(before, is_whole=old.is_whole):
        return new
    return replace(new, terms=draft_terms(after, is_whole=new.is_whole))
