"""How each column of a table is read. It goes column by column, so it also shows a table that the rules refuse."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from hes.api.workbench.distributions import count_by_class
from hes.api.workbench.tables import Table, Tables
from hes.api.workbench.workspace import Workspace
from hes.arrays import Floats
from hes.cases.cells import MOST_LISTED, Cells, pick
from hes.cases.columns import convert
from hes.cases.dates import find_order
from hes.cases.drafting import draft_input, draft_output, holds_quantity, profile_columns
from hes.cases.extra_rows import without_extra_rows
from hes.cases.lists import ItemSpellings, ListSpellings, Matches, match_columns, possible_headings, tick_spellings
from hes.cases.numerals import Marks
from hes.cases.reader import CaseTable
from hes.cases.spelling import BadCellError, Spellings, normalise
from hes.cases.survey import ColumnProfile, count_texts
from hes.engine.cases import Cases, limits_as_numbers
from hes.errors import CaseError, HesError, NotFoundError
from hes.evaluation.leaks import find_leaks
from hes.explanation.wording import four_digits, to_plain, word_value
from hes.language.meaning import used_inputs
from hes.language.tree import Input, Output, RuleBase, Variable
from hes.render.class_bars import ClassBars, draw_bars, draw_histogram
from hes.render.column_summaries import describe_column, name_bands, name_classes, name_kind, name_values

PAGE_SIZE = 100
UNKNOWN, NEW, SAME = "unknown", "new", "as:"  # What a cell that does not fit may be said to mean.
_FIRST_ROWS, _MOST_LEAK_CASES = 5, 20_000
_OUTCOME_WORDS = re.compile(
    "outcome|target|class|label|diagnosis|result|decision|y|defaulted|died|survived|churn(ed)?|approved|denied|granted"
)
_LIKELY_WORDS = re.compile("status|default|disease|dead|death|fraud|fail(ure|ed)|fault|risk|purchase")


class ReadColumn(NamedTuple):
    values: Floats  # A row for the variable, or for each fact of a list. A bad cell is NaN.
    misfits: Counter[str]  # The bad cells.


class OddCell(NamedTuple):
    text: str
    times: int
    why: str = ""  # It does not fit.
    meaning: str = ""  # As one of `list_meanings`.


@dataclass(eq=False)
class Survey:
    """A table's columns, and what has been worked out about them."""

    batches: list[Cells]
    profiles: list[ColumnProfile]
    _read: dict[int, tuple[Variable, ReadColumn]] = field(default_factory=dict)
    _drafts: dict[int, tuple[str, Input | None]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(map(len, self.profiles[0].parts))

    def read(self, position: int, variable: Variable) -> ReadColumn:
        if (kept := self._read.get(position)) is None or kept[0] != variable:
            kept = self._read[position] = variable, read_column(self.profiles[position], variable)
        return kept[1]

    def draft(self, position: int) -> tuple[str, Input | None]:
        """Why it should be no input, or else the input that it would be."""
        if position not in self._drafts:
            profile = self.profiles[position]
            try:
                why = self.why_nameless(position) or profile.why_useless() or ""
                self._drafts[position] = why, None if why else draft_input(profile)
            except CaseError as error:
                self._drafts[position] = str(error).removeprefix(f"column {profile.heading}: ").rstrip("."), None
        return self._drafts[position]

    def why_nameless(self, position: int) -> str:
        """Why no declaration could name it, if so."""
        heading = self.profiles[position].heading
        return "several columns have this heading" * (self._uses[heading] > 1) if heading else "it has no heading"

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(each.heading for each in self.profiles)

    def match(self, rules: RuleBase) -> Matches:
        """Where the reader would refuse headings for being alike, none of them is matched."""
        headings = self.batches[0].headings
        try:
            return match_columns(headings, rules)
        except CaseError:
            uses = Counter(map(normalise, headings))
            return match_columns([each if uses[normalise(each)] == 1 else " " for each in headings], rules)


def survey_table(tables: Tables, table: Table, rules: RuleBase | None = None) -> Survey:
    source = tables.source(table)
    try:
        return _survey(tuple(source.batches(possible_headings(rules) if rules else [])), source.has_only_cases)
    except CaseError as error:
        raise source.fault(error) from error


@lru_cache(2)
def _survey(batches: tuple[Cells, ...], has_only_cases: bool) -> Survey:
    kept = [x if has_only_cases else without_extra_rows(x, is_first=not at) for at, x in enumerate(batches)]
    return Survey(kept, profile_columns(kept, skip_bad=True))


def read_column(profile: ColumnProfile, variable: Variable) -> ReadColumn:
    """As the reader does."""
    if isinstance(variable, Input) and variable.kind == "list":
        whole = ListSpellings(variable)
        each_spellings: list[Spellings] = [ItemSpellings(whole, fact) for fact in variable.facts]
    else:
        each_spellings = [Spellings(variable)]
    marks = _find_marks(profile, variable)
    rows = [[convert(part, spellings, marks) for part in profile.parts] for spellings in each_spellings]
    bad = (
        pick(part, np.flatnonzero(x.bad)) for part, x in zip(profile.parts, rows[0], strict=True) if x.bad is not None
    )
    values = [np.concatenate([limits_as_numbers(each.lows, each.highs) for each in row]) for row in rows]
    return ReadColumn(np.array(values), count_texts(bad))


def _find_marks(profile: ColumnProfile, variable: Variable) -> Marks:
    return Marks(dates=find_order(profile.texts)) if variable.is_date else profile.marks


def _list_values(variable: Variable) -> tuple[str, ...]:
    return ("no", "yes") if variable.kind == "fact" else variable.values


class OutcomeChoice(NamedTuple):
    heading: str
    classes: tuple[str, ...]  # Empty for a quantity.
    merit: tuple[object, ...]


class Preview(NamedTuple):
    """A table that waits for its outcome to be chosen."""

    size: int
    headings: tuple[str, ...]
    first_rows: list[list[str]]
    notes: list[str]
    choices: list[OutcomeChoice]
    refused: list[str]  # Why each other column cannot be the outcome.

    @property
    def proposed(self) -> str:
        return max(self.choices, key=lambda each: each.merit).heading


def preview_table(tables: Tables, table: Table) -> Preview:
    """It raises the reader's `CaseError`."""
    survey, choices, refused = survey_table(tables, table), [], []
    first, last = survey.batches[0], len(survey.profiles) - 1
    try:
        if not table.skip_bad and any(each.broken for each in survey.batches):
            profile_columns(survey.batches, skip_bad=False)
    except CaseError as error:
        advice = "Correct the table, or use --skip-bad to go on without the bad rows."
        raise CaseError(f"{tables.source(table).fault(error)}\n{advice}") from error
    for at, profile in enumerate(survey.profiles):
        try:
            if survey.why_nameless(at) or (holds_quantity(profile) and profile.why_useless()):
                raise CaseError(f"the column {profile.heading or at + 1}: {survey.draft(at)[0]}.")
            classes = draft_output(profile, as_number=holds_quantity(profile)).values
        except CaseError as error:
            refused.append(str(error))
            continue
        is_named, is_likely = (any(map(x.fullmatch, profile.words)) for x in (_OUTCOME_WORDS, _LIKELY_WORDS))
        is_few = 0 < len(classes) <= 10
        merit = 4 * (is_named and bool(classes)) + 2 * is_likely * is_few + 3 * (at == last) + 2 * is_few, at
        choices.append(OutcomeChoice(profile.heading, classes, merit))
    rows = [first.row_texts(index) for index in range(min(len(first), _FIRST_ROWS))]
    notes = [note for cells in survey.batches for note in cells.notes]
    return Preview(survey.size, first.headings, rows, notes, choices, refused)


@dataclass(eq=False)
class Column:
    reading: "Reading"
    position: int
    declared: Variable | None  # None if it is left out.
    is_tick_box: bool = False  # It holds one value of a list.

    @property
    def profile(self) -> ColumnProfile:
        return self.reading.survey.profiles[self.position]

    @property
    def heading(self) -> str:
        return self.profile.heading or f"Column {self.position + 1}"

    @property
    def is_outcome(self) -> bool:
        return isinstance(self.declared, Output)

    @property
    def why_left_out(self) -> str:
        """Empty if hes has nothing against it."""
        return self.reading.survey.draft(self.position)[0]

    @property
    def can_be_named(self) -> bool:
        return not self.reading.survey.why_nameless(self.position)

    @cached_property
    def variable(self) -> Variable | None:
        """What it is shown as. For a column that is left out, that is what it would be taken in as."""
        if self.is_tick_box and isinstance(whole := self.declared, Input):
            pairs = zip(whole.facts, whole.values, strict=True)
            own = (each for each in pairs if self.reading.matches.positions.get(each[0].name) == self.position)
            return next((tick_spellings(whole, *each).variable for each in own), None)
        return self.declared or self.reading.survey.draft(self.position)[1]

    @property
    def kind(self) -> str:
        return name_kind(self.declared) if self.declared else ""

    @property
    def read(self) -> ReadColumn:
        assert self.variable
        return self.reading.survey.read(self.position, self.variable)

    @property
    def misfit_count(self) -> int:
        return self.read.misfits.total() if self.declared and self.variable else 0

    def list_odd_cells(self) -> list[OddCell]:
        """The commonest that do not fit, that pass as some other value, or that are codes for a value."""
        if not (variable := self.declared) or self.is_tick_box:
            return []
        spellings = ListSpellings(variable) if isinstance(variable, Input) and variable.facts else Spellings(variable)
        misfits, found = self.read.misfits, []
        for text, count in misfits.most_common(MOST_LISTED):
            try:
                spellings.value(text, _find_marks(self.profile, variable))
            except BadCellError as error:
                found.append(OddCell(text, count, f"It {error}"))
        if isinstance(variable, Input) and variable.allows_others:
            unlisted = read_column(self.profile, replace(variable, allows_others=False)).misfits - misfits
            found += (OddCell(*each) for each in unlisted.most_common(MOST_LISTED - len(found)))
        coded = [code for code, meaning in variable.codes if meaning is not None and variable.kind != "number"]
        if variable.kind == "fact" and (found or coded):  # Beside a 2, a 1 may well mean no.
            coded += (text for text, _ in self.profile.texts.most_common(MOST_LISTED) if spellings.accepts(text))
        meanings = {text: to_plain(variable, spellings.value(text)) for text in coded[:MOST_LISTED]}
        known = _list_values(variable)
        return found + [OddCell(x, self.profile.texts[x], "", f"{SAME}{y}") for x, y in meanings.items() if y in known]

    def list_meanings(self, cell: OddCell) -> list[tuple[str, str]]:
        """What it may be said to mean, each with its words."""
        variable = self.declared
        assert variable
        plain = "a mistake in the table" if cell.why else "no code" if cell.meaning else "some other value"
        own = [(NEW, "a new class" if self.is_outcome else "a new value")] if variable.values else []
        same = [(SAME + each, word_value(variable, each)) for each in _list_values(variable)]
        return [("", plain), (UNKNOWN, "unknown"), *own, *same]

    @property
    def page(self) -> int:
        return self.reading.ordered.index(self) // PAGE_SIZE + 1

    @property
    def leak(self) -> str:
        return self.reading.leaks.get(self.declared.name, "") if self.declared else ""

    @property
    def summary(self) -> list[str]:
        if not self.variable:
            return []
        return describe_column(self.variable, self.read.values, self.read.misfits.total())

    @property
    def examples(self) -> list[str]:
        return [text for text, _ in self.profile.sample.most_common(3)]

    @cached_property
    def bars(self) -> ClassBars | None:
        if not (variable := self.variable):
            return None
        output, cases = self.reading.classes
        output = None if self.is_outcome else output
        shown = variable.facts if isinstance(variable, Input) and variable.facts else [variable]
        found = [count_by_class(x, row, cases, output) for x, row in zip(shown, self.read.values, strict=True)]
        classes, first = name_classes(output, found[0].classes), found[0]
        if variable.kind == "number":
            return draw_histogram(variable, classes, first.edges, first.counts, first.outside)
        counts = np.stack([each.counts[:, 1] for each in found], axis=1) if len(found) > 1 else first.counts
        return draw_bars(classes, name_values(variable), counts, first.counts.sum(axis=1))


@dataclass(eq=False)
class Reading:
    """A table as the rules read it. With broken rules, no column is declared."""

    rules: RuleBase
    survey: Survey
    cases: CaseTable | None  # None if the reader refuses the table, or the rules are broken,
    error: HesError | None  # for this reason.

    @cached_property
    def matches(self) -> Matches:
        return self.survey.match(self.rules)

    @cached_property
    def columns(self) -> list[Column]:
        """In the table's order."""
        columns = [Column(self, at, None) for at in range(len(self.survey.profiles))]
        for name, at in self.matches.positions.items():
            declared = self.rules.outputs.get(name) or self.rules.declaration_of(name)
            columns[at] = Column(self, at, declared, declared.name != name and name not in self.matches.in_lists)
        return columns

    def get_column(self, position: int) -> Column:
        if not 0 <= position < len(self.columns):
            raise NotFoundError("This table has no such column.")
        return self.columns[position]

    @property
    def spare(self) -> list[Column]:
        """The columns that are left out, and could be read."""
        return [each for each in self.columns if not each.declared and each.can_be_named]

    @cached_property
    def missing(self) -> list[tuple[Variable, bool]]:
        """The inputs and outputs that have no column, each with whether the rules need it."""
        found = {each.declared.name for each in self.columns if each.declared}
        needed = {self.rules.declaration_of(name).name for name in used_inputs(self.rules)}
        return [(each, each.name in needed) for each in self.declared if each.name not in found]

    @property
    def declared(self) -> list[Input | Output]:
        return [*self.rules.outputs.values(), *self.rules.every(Input)]

    @cached_property
    def output(self) -> Output | None:
        """The first that the table has. One with classes goes before a number."""
        found = (each for each in self.rules.outputs.values() if each.name in self.matches.positions)
        return min(found, key=lambda each: not each.values, default=None)

    @cached_property
    def classes(self) -> tuple[Output | None, Cases]:
        """What the columns are split by, and each row's class. A numeric outcome is cut in thirds."""
        labels = {}
        if output := self.output:
            values = self.survey.read(self.matches.positions[output.name], output).values[0]
            if not output.values:
                cuts = np.unique([four_digits(x) for x in _find_thirds(values[np.abs(values) < 1e300])])
                output = replace(output, values=name_bands(cuts.tolist()))
                values = np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values))
            labels[output.name] = values
        return output, Cases((), np.empty((0, self.survey.size)), labels=labels)

    @cached_property
    def leaks(self) -> dict[str, str]:
        if not self.cases:
            return {}
        return _find_leaks(self.cases, self.rules.with_statements(self.declared))

    @cached_property
    def ordered(self) -> list[Column]:
        """The outcomes first, then whatever needs a look, then the rest."""
        return sorted(self.columns, key=lambda each: (not each.is_outcome, not (each.leak or each.misfit_count)))

    def list_page(self, page: int) -> list[Column]:
        return self.ordered[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]

    @property
    def page_count(self) -> int:
        return -(-len(self.columns) // PAGE_SIZE)


def _find_thirds(numbers: Floats) -> list[float]:
    return np.quantile(numbers, [1 / 3, 2 / 3], method="nearest").tolist() if len(numbers) else [0.0]


@lru_cache(2)
def _find_leaks(table: CaseTable, declared: RuleBase) -> dict[str, str]:
    cases = table.cases
    if len(cases) > _MOST_LEAK_CASES:
        cases = cases.take(np.random.default_rng(0).choice(len(cases), _MOST_LEAK_CASES, replace=False))
    return {declared.declaration_of(name).name: how for name, _, how in find_leaks(declared, cases)}


def read_table(space: Workspace, table: Table) -> Reading:
    """It raises the reader's `CaseError` only if the file shows no columns at all."""
    rules, cases, error = RuleBase(()), None, None
    try:
        rules = space.file.parse(space.file.read().text)
        cases = space.tables.read(table, rules)
    except HesError as fault:
        error = fault
    return Reading(rules, survey_table(space.tables, table, rules), cases, error)
