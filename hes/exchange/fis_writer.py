"""Writing FIS: as MATLAB has it where that will do, and otherwise with Octave's or fuzzylite's additions."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise, product
from math import prod

from hes.exchange import fis_reader as fis
from hes.exchange.exporting import Plain
from hes.exchange.fuzzylite import numbers_text
from hes.exchange.rule_text import with_carried_hedges
from hes.exchange.system import Unfit, shown, spelling_of
from hes.exchange.terms import FUZZYLITE_IN_FIS, MATLAB, span, with_endless_shoulder, written
from hes.language.conditions import And, Condition, HasTerm, Junction, Not, Or, leaves
from hes.language.linear import linear_in_inputs
from hes.language.printer import print_number
from hes.language.settings import Settings
from hes.language.tree import Conclusion, Output, Rule, RuleBase, Term, Variable

_MOST_ROWS = 200  # That one rule may be spread over.
Row = tuple[list[Condition], int]  # Single tests, and 1 if AND joins them or 2 if OR does.


def write_fis(plain: Plain) -> str:
    plain = plain.with_negated_terms_only()
    return "".join(f"{line}\n" for line in _Writer(plain).lines())


class _Writer:
    def __init__(self, plain: Plain) -> None:
        self.plain, self.base = plain, plain.base
        base = plain.base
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
        operators = {*base.operators, self.settings.implication, self.settings.aggregation}
        if hedges or self.is_fuzzylite or operators - {"min", "max", "product", "probabilistic", "sum", ""}:
            plain.notes.append(
                f"MATLAB lacks some of these operators. {'fuzzylite' if self.is_fuzzylite else 'Octave'} has them."
            )

    def lines(self) -> Iterator[str]:
        base, settings = self.base, self.settings
        rules = [line for rule in base.rules.values() for line in self._rule_lines(rule)]
        yield from ("[System]", f"Name={_quoted(base.title or 'system')}", f"Type='{settings.style}'")
        yield f"Version={'6.0' if self.is_fuzzylite else '2.0'}"
        yield from (f"NumInputs={len(base.inputs)}", f"NumOutputs={len(base.outputs)}", f"NumRules={len(rules)}")
        yield f"AndMethod='{spelling_of(base.operators[0], fis.ANDS)}'"
        yield f"OrMethod='{spelling_of(base.operators[1], fis.ORS)}'"
        yield f"ImpMethod='{spelling_of(settings.implication or 'product', fis.ANDS)}'"
        yield f"AggMethod='{spelling_of(settings.aggregation, fis.AGGREGATIONS)}'"
        yield f"DefuzzMethod='{spelling_of(settings.method, fis.METHODS)}'"
        for kind, variables in (("Input", base.inputs), ("Output", base.outputs)):
            for number, variable in enumerate(variables.values(), 1):
                yield from ("", f"[{kind}{number}]", *self._variable_lines(variable))
        yield from ("", "[Rules]", *rules)

    def _variable_lines(self, variable: Variable) -> Iterator[str]:
        if variable.clamped or getattr(variable, "otherwise", None) is not None:
            word = "CLAMPED" if variable.clamped else "OTHERWISE, the default value"
            raise Unfit(variable, f"FIS has no counterpart of {word} of {shown(variable.name)}.")
        if (name := _quoted(variable.name)) != f"'{variable.name}'":
            self.plain.notes.append(f"{shown(variable.name)} is called {name} here.")
        yield f"Name={name}"
        yield f"Range=[{numbers_text(variable.extent or span(variable.terms) or (0, 1))}]"
        yield f"NumMFs={len(variable.terms)}"
        for number, term in enumerate(variable.terms, 1):
            kind, points = self._shape(term, variable)
            yield f"MF{number}={_quoted(term.name)}:'{kind}',[{numbers_text(points).replace('inf', 'Inf')}]"

    def _shape(self, term: Term, variable: Variable) -> tuple[str, tuple[float, ...]]:
        if term.formula and (form := linear_in_inputs(self.base, term.formula)):
            # MATLAB wants one kind of term throughout an output.
            forms = (linear_in_inputs(self.base, each.formula) for each in variable.terms if each.formula)
            if not any(each and each.factors for each in forms):
                return "constant", (form.constant,)
            return "linear", (*(form.factors.get(name, 0.0) for name in self.base.inputs), form.constant)
        stays_monotone = self.settings.style == "tsukamoto" and isinstance(variable, Output)
        found = written(term if stays_monotone else with_endless_shoulder(term), MATLAB | FUZZYLITE_IN_FIS)
        if not found or term.height != 1:
            lacking = "a HEIGHT" if found else "a formula that is not linear" if term.formula else term.shape
            raise Unfit(term, f"FIS has no counterpart of {lacking}, which the term {shown(term.name)} has.")
        if found[0] in FUZZYLITE_IN_FIS and (note := f"Only fuzzylite reads {found[0]}.") not in self.plain.notes:
            self.plain.notes.append(note)
        return found

    def _rule_lines(self, rule: Rule) -> Iterator[str]:
        """A row holds one weight, one test of each input, and one conclusion about each output."""
        for (tests, joint), said in product(self._rows(rule), self._groups(rule)):
            group = {each.name: self._conclusion_code(each, rule) for each in said}
            codes = dict(self._test_code(test, rule) for test in tests)
            if len(codes) < len(tests):
                raise Unfit(rule, f"Rule {shown(rule.name)} tests an input twice, which FIS cannot hold.")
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
        if tests_each_input_once and all(len(option) == 1 for option in options):
            return [([option[0] for option in options], 2)]
        if (self.base.operators[1], self.settings.aggregation) != ("max", "max") or self.settings.style != "mamdani":
            raise Unfit(
                rule, f"Rule {shown(rule.name)} mixes AND and OR, or tests an input twice, which FIS cannot hold."
            )
        if any(each.against and self.is_fuzzylite for each in rule.conclusions):
            raise Unfit(rule, f"Rule {shown(rule.name)} cannot be spread over several rows of FIS.")
        return [(option, 1) for option in options]  # The maximum over rules is then the same as OR.

    def _test_code(self, test: Condition, rule: Rule) -> tuple[str, str]:
        inner = test.operand if isinstance(test, Not) else test
        assert isinstance(inner, HasTerm)
        if inner.name not in self.base.inputs:
            raise Unfit(rule, f"Rule {shown(rule.name)} tests the output {shown(inner.name)}, which FIS cannot hold.")
        return inner.name, _code(
            self.base.inputs[inner.name], inner.term, inner.hedges, inner is not test, self.hedges, rule
        )

    def _conclusion_code(self, said: Conclusion, rule: Rule) -> str:
        output = self.base.outputs[said.name]
        is_mamdani = self.settings.style == "mamdani"
        read_as = "term" if is_mamdani and not (self.is_fuzzylite and said.name in self.hedged_outputs) else "strength"
        if (said.hedges or said.against) and read_as != output.settings.hedging:
            raise Unfit(
                rule, f"In FIS, the NOT or hedge in the conclusion of {shown(rule.name)} would act on the {read_as}."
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
        raise Unfit(rule, f"FIS has no counterpart of {' '.join(hedges).upper()} as rule {shown(rule.name)} uses it.")
    number = variable.terms.index(variable.term(term)) + 1
    code = f"{number}.{hundredths:02}" if hundredths else str(number)
    return f"-{code}" if negated else code


def _options(condition: Condition, rule: Rule) -> list[list[Condition]]:
    """The condition as alternatives, each of single tests that must all hold."""
    if not isinstance(condition, Junction):
        return [[condition]]
    parts = [_options(each, rule) for each in condition.operands]
    if (sum if isinstance(condition, Or) else prod)(map(len, parts)) > _MOST_ROWS:
        raise Unfit(rule, f"Rule {shown(rule.name)} would need more than {_MOST_ROWS} rows in FIS.")
    if isinstance(condition, And):
        return [[test for option in chosen for test in option] for chosen in product(*parts)]
    return [option for part in parts for option in part]


def _shared_settings(base: RuleBase) -> Settings:
    counts = Counter((each.name, each.value) for each in base.conclusions)
    found: list[Settings] = []
    for output in base.outputs.values():
        settings = output.settings._replace(hedging="")
        if settings.style != "mamdani" and settings.aggregation != "sum":
            if any(counts[output.name, term.name] > 1 for term in output.terms):
                raise Unfit(
                    output, f"FIS adds up Sugeno rules, and {shown(output.name)} joins them by {settings.aggregation}."
                )
            settings = settings._replace(aggregation="sum")
        found.append(settings)
        if settings != found[0]:
            raise Unfit(
                output, f"FIS has one method and one set of operators, and those of {shown(output.name)} differ."
            )
    return found[0]


def _quoted(name: str) -> str:
    """FIS cannot escape a quote."""
    return "'" + "".join(each if each.isprintable() and each != "'" else "_" for each in name) + "'"
