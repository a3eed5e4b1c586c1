"""FCL: the standard IEC 61131-7, with jFuzzyLogic's and fuzzylite's additions.

A base is written as the standard has it where that will do, and otherwise in fuzzylite's dialect.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import isfinite, isnan
from typing import TypeVar

from hes.exchange.exporting import PortableBase
from hes.exchange.fuzzylite import heading, numbers_text, resolve_version, rules_for_fuzzylite, term_text
from hes.exchange.syntax import (
    FUZZYLITE_FUNCTIONS,
    JFUZZYLOGIC_FUNCTIONS,
    WORD,
    RuleReader,
    Tokens,
    Word,
    function_term,
    join_equal_terms,
    rule_text,
)
from hes.exchange.system import FormatFault, RuleBlock, System, SystemVariable, look_up, quote, read_range, spelling_of
from hes.exchange.terms import (
    FUZZYLITE,
    JFUZZYLOGIC,
    as_points,
    has_vertical_edge,
    read_term,
    sampling_notes,
    span,
    write_shape,
)
from hes.language.conditions import Constant, HasTerm, leaves
from hes.language.faults import split_lines
from hes.language.linear import linear_in_inputs
from hes.language.printer import print_number
from hes.language.tree import CONJUNCTIONS, DISJUNCTIONS, WEIGHTED_METHODS, Output, RuleBase, Term, Variable

# The standard's words come first in each, then jFuzzyLogic's, then fuzzylite's.
ANDS = {"MIN": "min", "PROD": "product", "BDIF": "bounded", "DMIN": "drastic", "NIPMIN": "nilpotent"}
ANDS |= {"HAMACHER": "hamacher", "DPROD": "drastic", "EPROD": "einstein", "HPROD": "hamacher", "NMIN": "nilpotent"}
ORS = {"MAX": "max", "ASUM": "probabilistic", "BSUM": "bounded", "NSUM": "bounded", "PROBOR": "probabilistic"}
ORS |= {"DMAX": "drastic", "NIPMAX": "nilpotent", "EINSTEIN": "einstein"}
ORS |= {"DSUM": "drastic", "ESUM": "einstein", "HSUM": "hamacher", "NMAX": "nilpotent"}
METHODS = {"COG": "centroid", "COA": "bisector", "LM": "smallest_of_maxima", "RM": "largest_of_maxima"}
METHODS |= {"MM": "mean_of_maxima", "COGS": "weighted_average", "COGF": "weighted_average", "COGSS": "weighted_sum"}
_ACCUMULATIONS = ORS | {"SUM": "sum", "UnboundedSum": "sum", "NONE": ""}
# Where a block names only one of AND and OR, the other is its partner.
_PARTNERS = dict(zip(CONJUNCTIONS, DISJUNCTIONS, strict=True)) | {"hamacher": "einstein", "einstein": "einstein"}
_TOKEN = re.compile(rf"(?P<comment>\(\*.*?(?:\*\)|\Z)|/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*)|\n|{WORD}", re.DOTALL)
_POINT_LIST = {"points": FUZZYLITE["Discrete"]}
_TRUTHS = {"TRUE": True, "FALSE": False}
_T = TypeVar("_T")
_WRITTEN_ANDS = dict(zip(CONJUNCTIONS, ("MIN", "PROD", "EPROD", "BDIF", "HPROD", "DPROD", "NMIN"), strict=True))
_WRITTEN_ORS = dict(zip(DISJUNCTIONS, ("MAX", "ASUM", "ESUM", "BSUM", "HSUM", "DSUM", "NMAX"), strict=True))
_STANDARD_ACCUMULATIONS = {"max": "MAX", "bounded": "BSUM", "probabilistic": "PROBOR", "sum": "SUM"}


def read_fcl(text: str) -> System:
    system, lines = System(), split_lines(text)
    _FclReader(Tokens(_words("\n".join(lines), system), len(lines)), system).file()
    return system


def _words(text: str, system: System) -> Iterator[Word]:
    line, last_word_line = 1, 0
    for match in _TOKEN.finditer(text):
        found = match[0]
        if match["comment"]:
            closer = {"(*": "*)", "/*": "*/"}.get(found[:2], "")
            if not found[2:].endswith(closer):
                raise FormatFault(line, f"This comment is never closed with {closer}.")
            for at, part in enumerate(found.removesuffix(closer).lstrip("(/*#").split("\n"), line):
                (system.beside if at == last_word_line else system.above)[at] = part.strip(" \t*/")
        elif found != "\n":
            last_word_line = line
            yield Word(found, line)
        line += found.count("\n")


def _dialect(tokens: Tokens) -> tuple[bool, bool]:
    """Whether the file has jFuzzyLogic's shapes, and whether fuzzylite wrote it. COSINE could be either's."""
    pairs = list(pairwise(word.text for word in tokens.words))
    values = {second for first, second in pairs if first == ":="}
    has_java_shapes = any(value.upper() in JFUZZYLOGIC.keys() - {"COSINE"} for value in values)
    lacks_semicolons = any(second == "END_RULEBLOCK" and first != ";" for first, second in pairs)
    has_fuzzylite_words = bool(values & ({*FUZZYLITE, "nan"} - {"Cosine"}))
    return has_java_shapes, not has_java_shapes and (has_fuzzylite_words or lacks_semicolons)


class _FclReader:
    def __init__(self, tokens: Tokens, system: System) -> None:
        self.tokens, self.system = tokens, system
        has_java_shapes, self.is_fuzzylite = _dialect(tokens)
        self.shapes = JFUZZYLOGIC | FUZZYLITE
        del self.shapes["COSINE" if self.is_fuzzylite else "Cosine"]  # Their numbers differ in meaning.
        self.rules = RuleReader(tokens, left_to_right=has_java_shapes)
        self.declared: dict[str, SystemVariable] = {}

    def file(self) -> None:
        tokens = self.tokens
        line = self.system.line = tokens.line
        tokens.expect("FUNCTION_BLOCK")
        self.system.name = self._optional_name(line, "VAR_INPUT", "VAR_OUTPUT")
        while not tokens.accept("END_FUNCTION_BLOCK"):
            self._section()
        if tokens.peek() == "FUNCTION_BLOCK":
            raise FormatFault(tokens.line, "This is a second FUNCTION_BLOCK. Give each a file of its own.")
        if tokens.peek():
            raise tokens.unexpected("the end of the file")
        for variable in self.declared.values():
            if variable.is_output:
                self._finish(variable)
        if self.is_fuzzylite:
            resolve_version(self.system)
        reading = "from left to right, as in jFuzzyLogic" if self.rules.left_to_right else "with AND first"
        for line in dict.fromkeys(self.rules.ambiguous_lines if not self.is_fuzzylite else ()):
            self.system.notes.append(f"Line {line} mixes OR and AND without brackets. It is read {reading}.")

    def _optional_name(self, line: int, *followers: str) -> str:
        tokens = self.tokens
        if tokens.peek() in followers:
            return ""
        name = tokens.name()
        while tokens.line == line and tokens.peek() not in ("", *followers):  # fuzzylite allows any name here.
            if tokens.accept("-"):
                name += "-"
            else:
                name += tokens.name() if name.endswith("-") else f" {tokens.name()}"
        return name

    def _section(self) -> None:
        tokens, line = self.tokens, self.tokens.line
        if (word := tokens.peek()) in ("VAR_INPUT", "VAR_OUTPUT"):
            tokens.expect(word)
            while not tokens.accept("END_VAR"):
                self._declaration(is_output=word == "VAR_OUTPUT")
        elif tokens.accept("FUZZIFY", "DEFUZZIFY"):
            name = tokens.name()
            variable = self.declared.get(name) or _in_any_case(self.declared, name)
            if not variable or variable.is_output != (word == "DEFUZZIFY"):
                raise FormatFault(
                    line, f"{quote(name)} is not declared in VAR_{'IN' if word == 'FUZZIFY' else 'OUT'}PUT."
                )
            variable.description = self.system.beside.get(variable.line, "")
            variable.line = line
            while not tokens.accept(f"END_{word}"):
                self._item(variable, f"END_{word}")
        elif tokens.accept("RULEBLOCK"):
            self._block(line)
        elif word in ("VAR", "OPTION", "OPTIONS"):
            raise FormatFault(line, f"A {word} section cannot be carried over. Put its values where they are used.")
        else:
            raise tokens.unexpected("VAR_INPUT, VAR_OUTPUT, FUZZIFY, DEFUZZIFY, RULEBLOCK or END_FUNCTION_BLOCK")

    def _declaration(self, *, is_output: bool) -> None:
        tokens, line = self.tokens, self.tokens.line
        names = [tokens.name("a name or END_VAR")]
        while tokens.accept(","):
            names.append(tokens.name())
        tokens.expect(":")
        tokens.name("a type, such as REAL")
        tokens.accept(";")
        extent = self._range() if tokens.peek(1) == ":=" and tokens.accept("RANGE") else None
        for name in names:
            self.system.variables.append(self.declared.setdefault(name, SystemVariable(name, line, is_output, extent)))

    def _range(self) -> tuple[float, float] | None:
        tokens, line = self.tokens, self.tokens.line
        tokens.accept(":=")
        tokens.expect("(")
        low = tokens.number()
        tokens.expect("..")
        high = tokens.number()
        tokens.expect(")")
        tokens.accept(";")
        return read_range([low, high], line)

    def _choice(self, known: Mapping[str, _T], what: str) -> _T:
        tokens = self.tokens
        if not tokens.accept(":="):
            tokens.expect(":")
        line, word = tokens.line, tokens.name(what)
        tokens.accept(";")
        return look_up(word, known, what, line)

    def _item(self, variable: SystemVariable, closer: str) -> None:
        tokens, line = self.tokens, self.tokens.line
        if tokens.accept("TERM"):
            variable.terms.append(self._term(variable, line))
            tokens.expect(";")
        elif tokens.accept("RANGE"):
            variable.range = self._range()
        elif tokens.accept("ENABLED"):
            variable.enabled = self._choice(_TRUTHS, "a truth value")
        elif variable.is_output and tokens.accept("METHOD"):
            variable.method = self._choice(METHODS, "a METHOD")
        elif variable.is_output and tokens.accept("ACCU"):
            variable.aggregation = self._choice(_ACCUMULATIONS, "an ACCU")
        elif variable.is_output and tokens.accept("DEFAULT"):
            tokens.expect(":=")
            if tokens.accept("NC") or not (isfinite(number := tokens.number()) or isnan(number)) or tokens.accept("|"):
                raise FormatFault(
                    line, "DEFAULT must be a number: NC keeps the last answer, and hes takes each case alone."
                )
            variable.otherwise = None if isnan(number) else number
            tokens.accept(";")
        elif tokens.accept("LOCK"):
            locks_previous = self._choice({"RANGE": False, "PREVIOUS": True}, "a LOCK")
            if locks_previous or tokens.accept("|"):
                raise FormatFault(line, "LOCK : PREVIOUS cannot be carried over: hes answers each case alone.")
            variable.clamped = True
        else:
            items = "TERM, RANGE, METHOD, DEFAULT" if variable.is_output else "TERM, RANGE"
            raise tokens.unexpected(f"{items} or {closer}")

    def _term(self, variable: SystemVariable, line: int) -> Term:
        tokens, name, numbers = self.tokens, self.tokens.name(), list[float]()
        tokens.expect(":=")
        if tokens.peek() == "(":
            while tokens.accept("("):
                numbers.append(tokens.number())
                tokens.expect(",")
                numbers.append(tokens.number())
                tokens.expect(")")
                tokens.accept(",")
            term = read_term(name, "points", numbers, _POINT_LIST, line)
            variable.listed_values += numbers[::2]
            return term
        if tokens.has_number():
            value = tokens.number()
            kind, numbers = ("Constant", [value]) if variable.is_output else ("Triangle", [value] * 3)
            return read_term(name, kind, numbers, FUZZYLITE, line)
        if tokens.accept("FUNCTION") or tokens.peek(1) == ";":
            return function_term(name, tokens, FUZZYLITE_FUNCTIONS if self.is_fuzzylite else JFUZZYLOGIC_FUNCTIONS)
        look_up(kind := tokens.name("a shape"), self.shapes, "a shape", line)
        while tokens.peek() != ";":
            numbers.append(tokens.number())
        return read_term(name, kind, numbers, self.shapes, line)

    def _block(self, line: int) -> None:
        tokens = self.tokens
        name = self._optional_name(line, "AND", "OR", "ACT", "ACCU", "RULE", "ENABLED", "END_RULEBLOCK")
        block = RuleBlock(name, line, implication="min", aggregation="sum")
        while not tokens.accept("END_RULEBLOCK"):
            if tokens.accept("RULE"):
                label = tokens.name("the rule's number") if tokens.peek() != ":" else ""
                tokens.expect(":")
                block.rules.append(self.rules.rule(f"r{label}" if label[:1].isdigit() else label))
                tokens.accept(";")
            elif tokens.accept("AND"):
                block.conjunction = self._choice(ANDS | {"NONE": ""}, "an AND")
            elif tokens.accept("OR"):
                block.disjunction = self._choice(ORS | {"NONE": ""}, "an OR")
            elif tokens.accept("ACT"):
                block.implication = self._choice(ANDS | {"NONE": ""}, "an ACT")
            elif tokens.accept("ACCU"):
                block.aggregation = self._choice(_ACCUMULATIONS, "an ACCU")
            elif tokens.accept("ENABLED"):
                block.enabled = self._choice(_TRUTHS, "a truth value")
            else:
                raise tokens.unexpected("RULE, AND, OR, ACT, ACCU or END_RULEBLOCK")
        partners = (each for each in reversed(CONJUNCTIONS) if _PARTNERS[each] == (block.disjunction or "max"))
        block.conjunction = block.conjunction or next(partners, "hamacher")
        block.disjunction = block.disjunction or _PARTNERS[block.conjunction]
        self.system.blocks.append(block)

    def _finish(self, output: SystemVariable) -> None:
        if output.method == "centroid" and output.terms and all(term.formula for term in output.terms):
            output.method = "weighted_average"
        if output.method not in WEIGHTED_METHODS and not output.range and (ends := span(output.terms)):
            output.range = min([*ends, *output.listed_values]), max([*ends, *output.listed_values])
        if self.is_fuzzylite:
            return
        for rule in (rule for block in self.system.blocks for rule in block.rules):
            if any(test.name == output.name for test in leaves(rule.condition)):
                raise FormatFault(
                    rule, f"A test of the output {quote(output.name)} would see the previous case's answer."
                )
        join_equal_terms(output, self.system.blocks)


def _in_any_case(declared: Mapping[str, SystemVariable], name: str) -> SystemVariable | None:
    return next((each for spelling, each in declared.items() if spelling.lower() == name.lower()), None)


def write_fcl(portable: PortableBase) -> str:
    portable = portable.with_identifiers()
    for variable in portable.base.variables.values():
        if variable.clamped:
            raise FormatFault(variable, f"CLAMPED, under {quote(variable.name)}, has no counterpart in FCL.")
    if not (standard := _is_standard(portable.base)):
        portable = rules_for_fuzzylite(portable)
        portable.notes.append("This is fuzzylite's dialect of FCL, since the standard one cannot say all of it.")
    else:
        portable.note_unsupported("fuzzylite", "does not read standard FCL. Give it FLL")
    portable.notes.extend(sampling_notes(portable.base))
    comments = portable.notes if standard else heading(portable)
    return "".join(f"{line}\n" for line in (*(f"// {note}" for note in comments), *_write_lines(portable, standard)))


def _is_standard(base: RuleBase) -> bool:
    tests = [test for rule in base.rules.values() for test in leaves(rule.condition)]
    said = base.conclusions
    return (
        base.operators in (("min", "max"), ("product", "probabilistic"), ("bounded", "bounded"))
        and all(isinstance(test, HasTerm) and test.name in base.inputs and not test.hedges for test in tests)
        and not any(each.hedges or each.against for each in said)
        and all(_standard_term(term, base) for variable in base.variables.values() for term in variable.terms)
        and all(map(_has_standard_settings, base.outputs.values()))
    )


def _has_standard_settings(output: Output) -> bool:
    style, method, implication, aggregation, _ = output.settings
    formulas = [term.formula for term in output.terms if term.formula]
    # The standard joins singletons that lie at the same place.
    stay_apart = aggregation == "sum" or (
        all(isinstance(f, Constant) for f in formulas) and len({*formulas}) == len(formulas)
    )
    known = implication in ("", "min", "product") and aggregation in _STANDARD_ACCUMULATIONS
    return known and stay_apart and style != "tsukamoto" and method != "weighted_sum"


def _point_list(points: tuple[float, ...]) -> str:
    return " ".join(f"({print_number(x)}, {print_number(y)})" for x, y in zip(points[::2], points[1::2], strict=True))


def _standard_term(term: Term, base: RuleBase) -> str | None:
    if term.formula:
        if not (form := linear_in_inputs(base, term.formula)):
            return None
        parts = [*(f"({print_number(x)} * {name})" for name, x in form.factors.items()), print_number(form.constant)]
        return f"FUNCTION {' + '.join(parts)}" if form.factors else parts[0]
    if (points := as_points(term)) and not has_vertical_edge(points):
        return _point_list(points)
    if term.height != 1 or (term.shape == "two_gaussians" and not term.plateau):
        return None
    if term.shape == "cosine":
        centre, width = term.points
        return f"COSINE {numbers_text([width / 2, centre])}"
    found = write_shape(term, JFUZZYLOGIC)
    return f"{found[0]} {numbers_text(found[1])}" if found else None


def _fuzzylite_term(term: Term, base: RuleBase) -> str:
    text = term_text(term, base)
    if term.shape == "points":
        return _point_list(as_points(term) or ())
    return text.removeprefix("Constant ")


def _write_lines(portable: PortableBase, standard: bool) -> Iterator[str]:
    base = portable.base
    yield f"FUNCTION_BLOCK {portable.name}"
    for section, variables in (("VAR_INPUT", base.inputs), ("VAR_OUTPUT", base.outputs)):
        yield from ("", section)
        for name, variable in variables.items():
            has_range = standard and section == "VAR_INPUT" and variable.extent
            yield f"  {name} : REAL;" + (f" {_range(variable)}" if has_range else "")
        yield "END_VAR"
    for each in base.variables.values():
        yield from _variable_lines(each, base, standard)
    for number, block in enumerate(portable.blocks(by_aggregation=standard), 1):
        yield from ("", f"RULEBLOCK rules{number}", f"  AND : {_WRITTEN_ANDS[block.conjunction]};")
        yield f"  OR : {_WRITTEN_ORS[block.disjunction]};"
        if block.implication:
            yield f"  ACT : {_WRITTEN_ANDS[block.implication]};"
        if standard:
            yield f"  ACCU : {_STANDARD_ACCUMULATIONS[block.aggregation]};"
        for at, rule in enumerate(block.rules, 1):
            yield f"  RULE {at} : {rule_text(rule, standard=standard)}{';' if standard else ''}"
        yield "END_RULEBLOCK"
    yield from ("", "END_FUNCTION_BLOCK")


def _range(variable: Variable) -> str:
    return f"RANGE := ({' .. '.join(map(print_number, variable.extent or ()))});"


def _variable_lines(variable: Variable, base: RuleBase, standard: bool) -> Iterator[str]:
    term_text_of = _standard_term if standard else _fuzzylite_term
    texts = {term.name: term_text_of(term, base) or "" for term in variable.terms}
    section = "DEFUZZIFY" if isinstance(variable, Output) else "FUZZIFY"
    yield from ("", f"{section} {variable.name}")
    if variable.extent and (isinstance(variable, Output) or not standard):
        yield f"  {_range(variable)}"
    yield from (f"  TERM {name} := {text};" for name, text in texts.items())
    if isinstance(variable, Output):
        settings = variable.settings
        has_functions = standard and any(text.startswith("FUNCTION") for text in texts.values())
        yield f"  METHOD : {'COGF' if has_functions else spelling_of(settings.method, METHODS)};"
        if not standard and (settings.aggregation != "sum" or settings.style == "mamdani"):
            yield f"  ACCU : {_WRITTEN_ORS.get(settings.aggregation, 'UnboundedSum')};"
        if variable.otherwise is not None or not standard:
            yield f"  DEFAULT := {'nan' if variable.otherwise is None else print_number(variable.otherwise)};"
    yield f"END_{section}"
