"""Writing FIS for MATLAB, Octave and fuzzylite alike, or else for as many of them as can run it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise, product
from math import prod

from hes.exchange import fis_reader as fis
from hes.exchange.exporting import PortableBase
from hes.exchange.fuzzylite import faults_of_version_6, numbers_text, with_one_rule_for_each_term
from hes.exchange.syntax import with_carried_hedges
from hes.exchange.system import FormatFault, quote, spelling_of
from hes.exchange.terms import (
    ALWAYS,
    FAR,
    FUZZYLITE_IN_FIS,
    MATLAB,
    is_one_sided,
    sampling_notes,
    span,
    with_slanted_sides,
    write_shape,
)
from hes.language.conditions import And, Condition, HasTerm, Junction, Not, Or, leaves, negate
from hes.language.linear import linear_in_inputs
from hes.language.printer import print_number
from hes.language.tree import Conclusion, Output, Rule, RuleBase, Settings, Term, Variable

_MOST_ROWS = 200  # That one rule may be spread over.
_IN_MATLAB = {"min", "max", "product", "probabilistic", "sum"}
Row = tuple[list[Condition], int]  # Single tests, and 1 if AND joins them or 2 if OR does.


def write_fis(portable: PortableBase) -> str:
    _shared_settings(portable.base)  # Refuses the aggregations that would need an output of their own.
    portable = with_one_rule_for_each_term(portable.with_identifiers(any_script=True).with_negated_terms_only())
    return "".join(f"{line}\n" for line in _Writer(portable).lines())


class _Writer:
    def __init__(self, portable: PortableBase) -> None:
        self.portable, self.base = portable, portable.base
        base = portable.base
        self.settings = _shared_settings(base)
        tests = [test for rule in base.rules.values() for test in leaves(rule.condition) if isinstance(test, HasTerm)]
        said = base.conclusions
        hedges = set().union(*(test.hedges for test in tests), *(each.hedges for each in said))
        of_strength = [each for each in said if base.outputs[each.name].settings.hedging == "strength"]
        is_sugeno = self.settings.style == "sugeno"
        self.is_fuzzylite = bool(hedges & {"extremely", "seldom"}) or any(
            each.against or (each.hedges and not is_sugeno) for each in of_strength
        )
        self.hedges = fis.FUZZYLITE_HEDGES if self.is_fuzzylite else fis.OCTAVE_HEDGES
        self.hedged_outputs = {each.name for each in said if each.hedges}
        self.unsupported: dict[fis.Tool, dict[str, None]] = {"MATLAB": {}, "Octave": {}, "fuzzylite": {}}
        if self.is_fuzzylite:
            self._exclude("reads hedges or a NOT after THEN in another way", "Octave")
            self._exclude("lacks hedges, and a NOT that acts on a rule's strength", "MATLAB")
        elif hedges:
            self._exclude("lacks hedges", "MATLAB")
        if "highly" in hedges:
            self._exclude("lacks HIGHLY", "fuzzylite")
        if any(each.against or (each.hedges and not self.is_fuzzylite) for each in said):
            self._exclude("reads a hedge or NOT after THEN in another way", "fuzzylite")
        if self.settings.style == "tsukamoto":
            self._exclude("lacks Tsukamoto's method", "MATLAB", "Octave")
        if self.settings.method == "bisector":
            self._exclude("gives the number of a sample in place of the bisector", "Octave")
        for reason in faults_of_version_6(base):
            self._exclude(reason, "fuzzylite")

    def _exclude(self, reason: str, *tools: fis.Tool) -> None:
        for tool in tools:
            self.unsupported[tool][reason] = None

    def lines(self) -> list[str]:
        rules = [line for rule in self.base.rules.values() for line in self._rule_lines(rule)]
        if len(rules) == 1 and self.settings.style == "mamdani":  # Octave would aggregate a lone rule's samples.
            rules.append(re.sub(r"\(.*\)", "(0)", rules[0]))
        variables = []
        for kind, declared in (("Input", self.base.inputs), ("Output", self.base.outputs)):
            for number, variable in enumerate(declared.values(), 1):
                variables += ["", f"[{kind}{number}]", *self._variable_lines(variable)]
        head = list(self._head_lines(rules))
        names = {"MATLAB": "MATLAB", "Octave": "Octave's toolkit", "fuzzylite": "fuzzylite 6"}
        reasons = {names[tool]: " and ".join(found) for tool, found in self.unsupported.items() if found}
        if len(reasons) == len(names):
            causes = "; ".join(f"{tool} {reason}" for tool, reason in reasons.items())
            raise FormatFault(next(iter(self.base.outputs.values())), f"No tool could run this as FIS: {causes}.")
        for tool, reason in reasons.items():
            self.portable.note_unsupported(tool, reason)
        self.portable.notes.extend(sampling_notes(self.base))
        return [*head, *variables, "", "[Rules]", *rules]

    def _head_lines(self, rules: list[str]) -> Iterator[str]:
        base, settings = self.base, self.settings
        yield from ("[System]", f"Name='{self.portable.name}'", f"Type='{settings.style}'")
        yield f"Version={'6.0' if self.is_fuzzylite else '2.0'}"
        yield from (f"NumInputs={len(base.inputs)}", f"NumOutputs={len(base.outputs)}", f"NumRules={len(rules)}")
        # An operator that no row uses is written as one that every tool has.
        joints = {line[-1] for line in rules if sum(code != "0" for code in line.partition(",")[0].split()) > 1}
        chosen = [
            ("AndMethod", base.operators[0] if "1" in joints else "min", fis.ANDS),
            ("OrMethod", base.operators[1] if "2" in joints else "max", fis.ORS),
            ("ImpMethod", settings.implication or "product", fis.ANDS),
            ("AggMethod", settings.aggregation, fis.AGGREGATIONS),
        ]
        operators = {operator for _, operator, _ in chosen}
        for operator in sorted(operators - _IN_MATLAB):
            self._exclude(f"lacks the {operator} operators", "MATLAB")
        if "nilpotent" in operators:
            self._exclude("lacks the nilpotent operators", "Octave")
        if "drastic" in operators:
            self._exclude("miscalculates the drastic operators", "Octave")
        words = {key: spelling_of(operator, known) for key, operator, known in chosen}
        if "probabilistic" in operators and not self.unsupported["Octave"]:
            words = {key: "algebraic_sum" if word == "probor" else word for key, word in words.items()}
            self._exclude("needs the word probor in place of algebraic_sum", "MATLAB", "fuzzylite")
        yield from (f"{key}='{word}'" for key, word in words.items())
        yield f"DefuzzMethod='{spelling_of(settings.method, fis.METHODS)}'"

    def _variable_lines(self, variable: Variable) -> Iterator[str]:
        if variable.clamped or getattr(variable, "otherwise", None) is not None:
            word = "CLAMPED" if variable.clamped else "OTHERWISE, the default value"
            raise FormatFault(variable, f"FIS has no counterpart of {word} of {quote(variable.name)}.")
        extent, terms = variable.extent, variable.terms or (Term("any_value", *ALWAYS),)
        if isinstance(variable, Output):
            extent = extent or span(terms) or (0, 1)
        elif not extent:  # Octave refuses a case that is outside it.
            self.portable.notes.append(f"{quote(variable.name)} has no range, so it gets one that holds any value.")
        elif (
            not variable.range
            and (note := "Octave refuses a value outside a USUALLY range.") not in self.portable.notes
        ):
            self.portable.notes.append(note)
        yield f"Name='{variable.name}'"
        yield f"Range=[{numbers_text(extent or (-FAR, FAR))}]"
        yield f"NumMFs={len(terms)}"
        for number, term in enumerate(terms, 1):
            kind, points = self._shape(term, variable)
            yield f"MF{number}='{term.name}':'{kind}',[{numbers_text(points)}]"

    def _shape(self, term: Term, variable: Variable) -> tuple[str, tuple[float, ...]]:
        if term.formula and (form := linear_in_inputs(self.base, term.formula)):
            # MATLAB wants one kind of term throughout an output.
            forms = (linear_in_inputs(self.base, each.formula) for each in variable.terms if each.formula)
            if not any(each and each.factors for each in forms):
                return "constant", (form.constant,)
            return "linear", (*(form.factors.get(name, 0.0) for name in self.base.inputs), form.constant)
        if term.shape in ("sigmoid_difference", "sigmoid_excess"):
            term = self._as_difference(term, variable)
        if self.settings.style == "tsukamoto" and isinstance(variable, Output) and term.shape in ("rising", "falling"):
            found: tuple[str, tuple[float, ...]] | None = "rampmf", term.points[:: 1 if term.shape == "rising" else -1]
        else:
            found = write_shape(with_slanted_sides(term), MATLAB | FUZZYLITE_IN_FIS)
        if not found or term.height != 1:
            lacking = "a HEIGHT" if found else "a formula that is not linear" if term.formula else term.shape
            raise FormatFault(term, f"FIS has no counterpart of {lacking}, which the term {quote(term.name)} has.")
        if found[0] in FUZZYLITE_IN_FIS:
            self._exclude(f"lacks the shape {found[0]}", "MATLAB", "Octave")
        if term.shape == "bell" and term.points[2] % 1:
            self._exclude("wants a whole number as a bell's steepness", "Octave")
        return found

    def _as_difference(self, term: Term, variable: Variable) -> Term:
        """Octave's `dsigmf` stops at 0, where the others take the distance."""
        extent = (variable.extent if isinstance(variable, Output) or variable.range else None) or (-FAR, FAR)
        if is_one_sided(term, extent):
            return replace(term, shape="sigmoid_difference")
        if term.shape == "sigmoid_difference":
            if is_one_sided(swapped := replace(term, points=(*term.points[2:], *term.points[:2])), extent):
                return swapped
            self._exclude("gives 0 where the second sigmoid of a difference is the higher", "Octave")
        return term

    def _rule_lines(self, rule: Rule) -> Iterator[str]:
        """A row holds one weight, one test of each input, and one conclusion about each output."""
        for (tests, joint), said in product(self._rows(rule), self._groups(rule)):
            group = {each.name: self._conclusion_code(each, rule) for each in said}
            codes = dict(self._test_code(test, rule) for test in tests)
            if len(codes) < len(tests):
                raise FormatFault(rule, f"Rule {quote(rule.name)} tests an input twice, which FIS cannot hold.")
            left = " ".join(codes.get(name, "0") for name in self.base.inputs)
            right = " ".join(group.get(name, "0") for name in self.base.outputs)
            yield f"{left}, {right} ({print_number(said[0].weight)}) : {joint}"

    def _groups(self, rule: Rule) -> list[list[Conclusion]]:
        order = list(self.base.outputs)
        said = sorted(rule.conclusions, key=lambda each: order.index(each.name))
        if len({each.weight for each in said}) > 1 or len({each.name for each in said}) < len(said):
            return [[each] for each in said]
        if not self.is_fuzzylite:
            return [said]
        # fuzzylite carries a hedge on to the later conclusions of a row, so each states only what it adds.
        added = [said[0], *(replace(b, hedges=b.hedges[: len(b.hedges) - len(a.hedges)]) for a, b in pairwise(said))]
        fits = not any(each.against for each in said) and list(with_carried_hedges(added, 0)) == said
        return [added] if fits else [[each] for each in said]

    def _rows(self, rule: Rule) -> list[Row]:
        tests = leaves(rule.condition)
        if len(options := _options(rule.condition, rule)) == 1:
            return [(options[0], 1)]
        tests_each_input_once = len({test.name for test in tests}) == len(tests)
        if tests_each_input_once and self._adds_up(rule):
            return [(option, 1) for option in _options(_exclusive(rule.condition), rule)]
        if tests_each_input_once and all(len(option) == 1 for option in options):
            return [([option[0] for option in options], 2)]
        if (self.base.operators[1], self.settings.aggregation) != ("max", "max") or self.settings.style != "mamdani":
            raise FormatFault(
                rule, f"Rule {quote(rule.name)} mixes AND and OR, or tests an input twice, which FIS cannot hold."
            )
        if any(each.against and self.is_fuzzylite for each in rule.conclusions):
            raise FormatFault(rule, f"Rule {quote(rule.name)} cannot be spread over several rows of FIS.")
        return [(option, 1) for option in options]  # The maximum over rules is then the same as OR.

    def _adds_up(self, rule: Rule) -> bool:
        """Whether rows that exclude each other add up to the rule. They need no `probor`, which Octave lacks."""
        is_linear = self.settings.style == "sugeno" or self.settings[2:4] == ("product", "sum")
        is_plain = not any(each.hedges or each.against for each in rule.conclusions)
        return is_linear and is_plain and self.base.operators == ("product", "probabilistic")

    def _test_code(self, test: Condition, rule: Rule) -> tuple[str, str]:
        inner = test.operand if isinstance(test, Not) else test
        assert isinstance(inner, HasTerm)
        if inner.name not in self.base.inputs:
            raise FormatFault(
                rule, f"Rule {quote(rule.name)} tests the output {quote(inner.name)}, which FIS cannot hold."
            )
        return inner.name, _code(
            self.base.inputs[inner.name], inner.term, inner.hedges, inner is not test, self.hedges, rule
        )

    def _conclusion_code(self, said: Conclusion, rule: Rule) -> str:
        output = self.base.outputs[said.name]
        is_mamdani = self.settings.style == "mamdani"
        read_as = "term" if is_mamdani and not (self.is_fuzzylite and said.name in self.hedged_outputs) else "strength"
        if (said.hedges or said.against) and read_as != output.settings.hedging:
            raise FormatFault(
                rule, f"In FIS, the NOT or hedge in the conclusion of {quote(rule.name)} would act on the {read_as}."
            )
        hedges = self.hedges if is_mamdani or self.is_fuzzylite else fis.OCTAVE_SUGENO_HEDGES
        return _code(output, said.value or "", said.hedges, said.against, hedges, rule)


def _code(
    variable: Variable,
    term: str,
    hedges: tuple[str, ...],
    negated: bool,
    known: Mapping[int, tuple[str, ...]],
    rule: Rule,
) -> str:
    hundredths = next((code for code, words in known.items() if words == hedges), None)
    if hundredths is None:
        raise FormatFault(
            rule, f"FIS has no counterpart of {' '.join(hedges).upper()} as rule {quote(rule.name)} uses it."
        )
    number = variable.terms.index(variable.term(term)) + 1
    code = f"{number}.{hundredths:02}" if hundredths else str(number)
    return f"-{code}" if negated else code


def _options(condition: Condition, rule: Rule) -> list[list[Condition]]:
    """The condition as alternatives, each of single tests that must all hold."""
    if not isinstance(condition, Junction):
        return [[condition]]
    parts = [_options(each, rule) for each in condition.operands]
    if (sum if isinstance(condition, Or) else prod)(map(len, parts)) > _MOST_ROWS:
        raise FormatFault(rule, f"Rule {quote(rule.name)} would need more than {_MOST_ROWS} rows in FIS.")
    if isinstance(condition, And):
        return [[test for option in chosen for test in option] for chosen in product(*parts)]
    return [option for part in parts for option in part]


def _exclusive(condition: Condition, *, holds: bool = True) -> Condition:
    """It or its negation, with `a OR b` as `a OR (NOT a AND b)`. Under the product, such alternatives add up."""
    if not isinstance(condition, Junction):
        return condition if holds else negate(condition)
    wanted = [_exclusive(each, holds=holds) for each in condition.operands]
    if isinstance(condition, And) == holds:
        return And(tuple(wanted))
    failed = [_exclusive(each, holds=not holds) for each in condition.operands[:-1]]
    return Or(tuple(And((*failed[:at], each)) for at, each in enumerate(wanted)))


def _shared_settings(base: RuleBase) -> Settings:
    counts = Counter((each.name, each.value) for each in base.conclusions)
    found: list[Settings] = []
    for output in base.outputs.values():
        settings = output.settings._replace(hedging="")
        if settings.style != "mamdani" and settings.aggregation != "sum":
            if any(counts[output.name, term.name] > 1 for term in output.terms):
                raise FormatFault(
                    output, f"FIS adds up Sugeno rules, and {quote(output.name)} joins them by {settings.aggregation}."
                )
            settings = settings._replace(aggregation="sum")
        found.append(settings)
        if settings != found[0]:
            raise FormatFault(
                output, f"FIS has one method and one set of operators, and those of {quote(output.name)} differ."
            )
    return found[0]
