"""The syntax tree of a rule base. It is immutable, and every name is spelled as it was declared."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from math import inf, log
from typing import Literal, NamedTuple, Self, TypeVar

from hes.language.conditions import Condition, Formula, leaves, names_in
from hes.language.shapes import SHAPES
from hes.language.source import Commented, SyntaxNode, fold
from hes.language.values import Day, Item, has_item, join_items

_FAMILIES = ("einstein", "bounded", "hamacher", "drastic", "nilpotent")  # Each has an AND and an OR.
CONJUNCTIONS = ("min", "product", *_FAMILIES)
DISJUNCTIONS = ("max", "probabilistic", *_FAMILIES)
USUAL_OPERATORS = {"additive": ("product", "probabilistic"), "minmax": ("min", "max")}
WEIGHTED_METHODS = ("weighted_average", "weighted_sum")
# The clauses of a numeric output that choose among words.
CHOICES = {
    "METHOD": ("centroid", "bisector", "mean_of_maxima", "smallest_of_maxima", "largest_of_maxima", *WEIGHTED_METHODS),
    "IMPLICATION": CONJUNCTIONS,
    "AGGREGATION": (*DISJUNCTIONS, "sum"),
    "HEDGING": ("term", "strength"),
}


class Settings(NamedTuple):
    """How a numeric output is estimated, with the defaults filled in."""

    style: Literal["mamdani", "sugeno", "tsukamoto"]
    method: str
    implication: str
    aggregation: str
    hedging: str  # What a hedge or NOT in a conclusion acts on.


Logic = Literal["additive", "minmax"]
Kind = Literal["number", "fact", "category", "list"]  # A count and a date are numbers.
# One input's value: a number, a fact's degree, a category, a number's term or limit ("<5"), or None for unknown.
# A list's is text, such as "cough; rash".
Value = float | str | None


@dataclass(frozen=True)
class Title(Commented):
    text: str


@dataclass(frozen=True)
class Notice(Commented):
    text: str


@dataclass(frozen=True)
class LogicChoice(Commented):
    logic: Logic
    conjunction: str = ""  # Another `AND` than the logic's own.
    disjunction: str = ""


@dataclass(frozen=True)
class NetworkLink(Commented):
    file: str


class SourceFile(NamedTuple):
    name: str  # What messages call it.
    path: str  # Absolute, and without links. Empty for a text that is no file.
    text: str


@dataclass(frozen=True)
class Include(Commented):
    """In a base, the statements that it brings follow it."""

    file: str
    found: SourceFile = field(compare=False, repr=False)
    statements: tuple["Statement", ...] = field(default=(), compare=False, repr=False)  # As they were read.


@dataclass(frozen=True)
class Extension(Commented):
    """Where `EXTEND name:` stands. What it says is a part of that declaration."""

    name: str


@dataclass(frozen=True)
class Term(Commented):
    """`high = rising(140, 180)`, or under a numeric output `high = 2 * x + 5`, whose shape is "formula"."""

    name: str
    shape: str
    points: tuple[float, ...]
    height: float = 1.0
    formula: Formula | None = None

    @property
    def positions(self) -> tuple[float, ...]:
        """Those of its points that are values on the scale. The others are widths, steepnesses or degrees."""
        return () if self.formula else self.points[SHAPES[self.shape].positions]

    @property
    def plateau(self) -> tuple[float, float] | None:
        """The interval where its degree is 1, if there is just one."""
        return None if self.formula or self.height != 1 else SHAPES[self.shape].plateau(self.points)


@dataclass(frozen=True)
class Direction(SyntaxNode):
    """`RAISES risk IS high` or `LOWERS risk IS high`: more of a number or fact may only move that class this way."""

    output: str
    value: str
    raises: bool


@dataclass(frozen=True)
class Variable(Commented):
    """What inputs, derived numbers and outputs share."""

    name: str
    kind: Kind = "number"
    values: tuple[str, ...] = ()  # The values of a category or a list, or an output's classes.
    range: tuple[float, float] | None = None
    unit: str = ""
    terms: tuple[Term, ...] = ()
    column: str | None = None
    codes: tuple[tuple[str, Value], ...] = ()  # Other spellings in case files, and what each means.
    blank: Value = None  # What an empty cell means.
    protected: bool = False
    question: str = ""
    ask_first: bool = False
    usual: tuple[float, float] | None = None  # A range that values may leave.
    clamped: bool = False  # A value outside `usual` counts as its nearer end.
    directions: tuple[Direction, ...] = ()
    label: str | None = None  # What people see in place of its name.
    value_labels: tuple[tuple[str, str], ...] = ()  # The same for its values, classes and terms.
    is_whole: bool = False
    is_date: bool = False  # Then it is whole too.

    @property
    def extent(self) -> tuple[float, float] | None:
        """The range to draw it over, and for a numeric output the one that its shape is taken over."""
        return self.range or self.usual

    @property
    def possible(self) -> tuple[float, float]:
        """The values that rules can see."""
        return (self.usual if self.clamped else self.range) or (-inf, inf)

    @property
    def members(self) -> tuple[str, ...]:
        """What may follow its `IS`: a category's values, or the names of a number's terms."""
        return *self.values, *(term.name for term in self.terms)

    def as_value(self, number: float) -> float:
        """One of its numbers, which for a date is printed as one."""
        return Day(number) if self.is_date else number

    def term(self, name: str) -> Term:
        return next(term for term in self.terms if term.name == name)


@dataclass(frozen=True)
class OnlyIf(SyntaxNode):
    condition: Condition
    otherwise: Value


@dataclass(frozen=True)
class Input(Variable):
    allows_others: bool = False  # The list of values ends in `...`.
    only_if: OnlyIf | None = None
    effort: float | None = None  # What finding it out costs, against 1 for an input without it.

    @property
    def stand_ins(self) -> tuple[Value, ...]:
        """The values that its `BLANK`, `ELSE` and `CODES` put in a cell's place. A term named here is in use."""
        return self.blank, self.only_if.otherwise if self.only_if else None, *dict(self.codes).values()

    @cached_property
    def facts(self) -> tuple["Input", ...]:
        """For a list, the yes/no input that each of its values stands for."""
        return tuple(map(self._fact, self.values)) if self.kind == "list" else ()

    def spread(self, value: Value) -> dict[str, Value]:
        """A value, by the names in `RuleBase.inputs` that it gives."""
        if self.kind != "list":
            return {self.name: value}
        return {fact.name: has_item(value, each) for fact, each in zip(self.facts, self.values, strict=True)}

    def _fact(self, value: str) -> "Input":
        labels = self.label or self.name.replace("_", " "), dict(self.value_labels).get(value, value.replace("_", " "))
        return Input(
            Item.of(self.name, value, len(self.values)),
            "fact",
            blank=has_item(self.blank, value),
            protected=self.protected,
            question=self.question,
            ask_first=self.ask_first,
            label=": ".join(labels),
            only_if=self.only_if and replace(self.only_if, otherwise=has_item(self.only_if.otherwise, value)),
            effort=self.effort,
            place=self.place,
        )


@dataclass(frozen=True)
class Derived(Variable):
    formula: Formula = field(kw_only=True)


@dataclass(frozen=True)
class Output(Variable):
    kind: Kind = "category"
    costs: tuple[tuple[str, float], ...] = ()
    advice: tuple[tuple[str, str], ...] = ()
    urgent: tuple[str, ...] = ()
    needs: float | None = None
    margin: float | None = None
    calibration: float | None = None  # A class's log-odds are this times its score,
    shifts: tuple[tuple[str, float], ...] = ()  # plus its shift, which undoes what the cut-off put in the defaults.
    fitted_to: str = ""  # The `score_fingerprint` of the rules that the calibration was fitted to.
    is_stale: bool = field(default=False, compare=False)  # They have been edited since. `mark_stale` works it out.
    # For a number. The words are empty unless stated; `settings` has the defaults.
    method: str = ""
    implication: str = ""
    aggregation: str = ""
    hedging: str = ""
    otherwise: float | None = None  # The estimate where no rule fires.

    @property
    def settings(self) -> Settings:
        has_formulas = any(term.formula for term in self.terms)
        method = self.method or ("weighted_average" if has_formulas else "centroid")
        if method in WEIGHTED_METHODS:
            return Settings(
                "sugeno" if has_formulas else "tsukamoto", method, "", self.aggregation or "sum", "strength"
            )
        return Settings("mamdani", method, self.implication or "min", self.aggregation or "max", self.hedging or "term")

    @property
    def support_needed(self) -> float:
        """`NEEDS`, or its default."""
        if self.needs is not None:
            return self.needs
        return 0.1 if self.calibration is None else 0.0

    def cost(self, value: str) -> float:
        return dict(self.costs).get(value, 1.0)

    def shift(self, value: str) -> float:
        """A calibration from hes 0.1.0 is a scale alone. It was fitted with each class weighed by its cost."""
        return dict(self.shifts).get(value, 0.0) if self.fitted_to or self.shifts else -log(self.cost(value))


@dataclass(frozen=True)
class Concept(Commented):
    name: str
    description: str = ""
    label: str | None = None


@dataclass(frozen=True)
class Conclusion(SyntaxNode):
    """A concept (`value` is None), a vote for or against a class, or a term of a numeric output."""

    name: str
    value: str | None = None
    weight: float = 1.0
    against: bool = False
    hedges: tuple[str, ...] = ()  # Only before a term.


@dataclass(frozen=True)
class Rule(Commented):
    name: str
    condition: Condition
    conclusions: tuple[Conclusion, ...]
    because: str = ""
    standing: Literal["open", "locked", "decisive"] = "open"
    priority: int = 0
    label: str | None = None

    @property
    def is_open(self) -> bool:
        """Whether it is a learner's to change. It may still lie behind one that is not."""
        return self.standing == "open" and not self.is_included


@dataclass(frozen=True)
class Default(Commented):
    conclusion: Conclusion


@dataclass(frozen=True)
class Expectation(SyntaxNode):
    """`y IS a`, `y IS a CONCLUDED`, `y = 12 WITHIN 0.5`, `y UNSETTLED` or `y UNDECIDED`."""

    name: str
    value: str | None = None
    verdict: Literal["concluded", "unsettled", "undecided"] | None = None
    amount: float | None = None
    within: float | None = None


@dataclass(frozen=True)
class Test(Commented):
    __test__ = False  # Not for pytest to collect.

    name: str
    given: tuple[tuple[str, Value], ...]
    expectations: tuple[Expectation, ...]


Link = NetworkLink | Include | Extension  # These say where things are kept, and mean nothing themselves.
Statement = Title | Notice | LogicChoice | Link | Input | Derived | Concept | Output | Rule | Default | Test
IN_BRACES = re.compile(r"\{([^{}]+)\}")
_S = TypeVar("_S", bound=Statement)


@dataclass(frozen=True)
class RuleBase:
    """A file's statements, in order. The mappings go by declared name, in the order declared."""

    statements: tuple[Statement, ...]
    closing_comments: tuple[str, ...] = field(default=(), compare=False)
    line_end: str = field(default="\n", compare=False, repr=False)

    def every(self, kind: type[_S]) -> tuple[_S, ...]:
        return tuple(statement for statement in self.statements if isinstance(statement, kind))

    def with_statements(self, statements: Iterable[Statement]) -> Self:
        return replace(self, statements=tuple(statements))

    def with_each(self, kind: type[_S], change: Callable[[_S], Statement]) -> Self:
        """The base with `change` applied to every statement of one kind."""
        return self.with_statements(change(each) if isinstance(each, kind) else each for each in self.statements)

    @cached_property
    def title(self) -> str:
        return next((title.text for title in self.every(Title)), "")

    @cached_property
    def notice(self) -> str | None:
        """Every `NOTICE`, as one paragraph."""
        return " ".join(dict.fromkeys(notice.text for notice in self.every(Notice))) or None

    def fill_advice(self, text: str, show: Callable[[str], str]) -> str:
        """The text with `show(name)` in place of each declared name in braces. Other braces are plain text."""
        return IN_BRACES.sub(lambda at: show(name) if (name := self.find_name(at[1])) else at[0], text)

    def find_name(self, word: str) -> str | None:
        """The declared name that this is, in any letter case."""
        return self._spellings.get(fold(word))

    @cached_property
    def _spellings(self) -> Mapping[str, str]:
        return {fold(name): name for name in (*self.variables, *self.lists, *self.concepts)}

    @cached_property
    def logic(self) -> Logic:
        return next((choice.logic for choice in self.every(LogicChoice)), "additive")

    @property
    def aggregation(self) -> str:
        """How the votes for one class, or those against it, come together: by their "sum" or their "max"."""
        return "sum" if self.logic == "additive" else "max"

    def combine_votes(self, weights: Iterable[float]) -> float:
        """For arrays, the engine has `vote_function`."""
        return sum(weights) if self.aggregation == "sum" else max(weights)

    @cached_property
    def operators(self) -> tuple[str, str]:
        """What `AND` and `OR` mean."""
        choice = next(iter(self.every(LogicChoice)), LogicChoice(self.logic))
        conjunction, disjunction = USUAL_OPERATORS[self.logic]
        return choice.conjunction or conjunction, choice.disjunction or disjunction

    @cached_property
    def network_file(self) -> str | None:
        return next((link.file for link in self.every(NetworkLink)), None)

    @property
    def included_paths(self) -> list[str]:
        return [each.found.path for each in self.every(Include)]

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        """What a case gives. In the place of a list stand its facts, one for each value."""
        return {each.name: each for declared in self.every(Input) for each in declared.facts or (declared,)}

    @cached_property
    def lists(self) -> Mapping[str, Input]:
        return {each.name: each for each in self.every(Input) if each.kind == "list"}

    def declaration_of(self, name: str) -> Input:
        """An input or a list as it was declared. For a fact of a list, that list."""
        if name in self.lists:
            return self.lists[name]
        own = self.inputs[name]
        return self.lists.get(own.name.owner, own) if isinstance(own.name, Item) else own

    def spread_lists(self, given: Mapping[str, Value]) -> Mapping[str, Value]:
        """The values, with those of its facts in the place of each list's."""
        if self.lists.keys().isdisjoint(given):
            return given
        spread = (self.lists[name].spread(value) for name, value in given.items() if name in self.lists)
        others = {name: value for name, value in given.items() if name not in self.lists}
        return {name: value for each in spread for name, value in each.items()} | others

    def gather_lists(self, given: Mapping[str, Value]) -> dict[str, Value]:
        """The reverse, for each list whose facts are all given as yes or no, or all as unknown."""
        whole: dict[str, tuple[str, Value]] = {}
        for name, each in self.lists.items():
            degrees = [given.get(fact.name, "") for fact in each.facts]
            if set(degrees) <= {0, 1} or set(degrees) == {None}:
                value = None if None in degrees else join_items(compress(each.values, degrees))
                whole |= {fact.name: (name, value) for fact in each.facts}
        return dict(whole.get(name, (name, value)) for name, value in given.items())

    @cached_property
    def derived(self) -> Mapping[str, Derived]:
        return {each.name: each for each in self.every(Derived)}

    @cached_property
    def outputs(self) -> Mapping[str, Output]:
        return {each.name: each for each in self.every(Output)}

    @property
    def class_outputs(self) -> list[Output]:
        return [each for each in self.outputs.values() if each.values]

    @cached_property
    def variables(self) -> Mapping[str, Variable]:
        return {**self.inputs, **self.derived, **self.outputs}

    @cached_property
    def concepts(self) -> Mapping[str, Concept]:
        return {each.name: each for each in self.every(Concept)}

    @cached_property
    def rules(self) -> Mapping[str, Rule]:
        return {each.name: each for each in self.every(Rule)}

    @cached_property
    def conclusions(self) -> tuple[Conclusion, ...]:
        """Those of all its rules. The defaults are not among them."""
        return tuple(each for rule in self.rules.values() for each in rule.conclusions)

    @cached_property
    def defaults(self) -> tuple[Default, ...]:
        return self.every(Default)

    @cached_property
    def tests(self) -> tuple[Test, ...]:
        return self.every(Test)

    @cached_property
    def sources(self) -> Mapping[str, Sequence[Condition | Formula]]:
        """For every declared name, what it is worked out from: its rules' conditions, its formula or its ONLY IF."""
        found: dict[str, list[Condition | Formula]] = {name: [] for name in (*self.variables, *self.concepts)}
        for variable in self.variables.values():
            if isinstance(variable, Derived):
                found[variable.name].append(variable.formula)
            elif isinstance(variable, Input) and variable.only_if:
                found[variable.name].append(variable.only_if.condition)
            found[variable.name] += (term.formula for term in variable.terms if term.formula)
        for rule in self.rules.values():
            for name in dict.fromkeys(conclusion.name for conclusion in rule.conclusions):
                found.setdefault(name, []).append(rule.condition)
        return found

    @cached_property
    def concluding(self) -> Mapping[str, Sequence[tuple[Rule, Conclusion]]]:
        """For every concept and output, each conclusion about it, with its rule."""
        found: dict[str, list[tuple[Rule, Conclusion]]] = {name: [] for name in (*self.concepts, *self.outputs)}
        for rule in self.rules.values():
            for conclusion in rule.conclusions:
                found.setdefault(conclusion.name, []).append((rule, conclusion))
        return found

    @cached_property
    def dependencies(self) -> Mapping[str, Sequence[str]]:
        """For every declared name, the names that it directly depends on."""
        return {
            name: list(dict.fromkeys(used for source in each for used in names_in(source)))
            for name, each in self.sources.items()
        }

    @cached_property
    def dependents(self) -> Mapping[str, Sequence[str]]:
        """For every name that is used, the names that directly depend on it."""
        users: dict[str, list[str]] = {}
        for user, used in self.dependencies.items():
            for name in used:
                users.setdefault(name, []).append(user)
        return users

    @cached_property
    def condition_count(self) -> int:
        return sum(len(leaves(rule.condition)) for rule in self.rules.values())
