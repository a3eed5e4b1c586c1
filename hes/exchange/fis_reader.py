"""Reading FIS: MATLAB's format, with what Octave and fuzzylite add to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf, isfinite
from typing import Literal, TypeVar

from hes.exchange.fuzzylite import SKIPS
from hes.exchange.syntax import join_equal_terms, read_function_line, with_carried_hedges
from hes.exchange.system import (
    ANY,
    FormatFault,
    RuleBlock,
    System,
    SystemVariable,
    look_up,
    make_distinct,
    on_line,
    quote,
    read_number,
    read_range,
)
from hes.exchange.terms import FAR, FUZZYLITE_IN_FIS, MATLAB, crossed_trapezoid, read_term, with_upright_sides
from hes.language.conditions import And, Condition, HasTerm, Not, Or
from hes.language.faults import split_lines
from hes.language.tree import WEIGHTED_METHODS, Conclusion, Rule, Term

ANDS = {"min": "min", "prod": "product", "algebraic_product": "product", "einstein_product": "einstein"}
ANDS |= {"bounded_difference": "bounded", "hamacher_product": "hamacher", "drastic_product": "drastic"}
ANDS |= {"nilpotent_minimum": "nilpotent"}
ORS = {"max": "max", "probor": "probabilistic", "algebraic_sum": "probabilistic", "einstein_sum": "einstein"}
ORS |= {"bounded_sum": "bounded", "normalized_sum": "bounded", "hamacher_sum": "hamacher", "drastic_sum": "drastic"}
ORS |= {"nilpotent_maximum": "nilpotent"}
AGGREGATIONS = ORS | {"sum": "sum"}
METHODS = {"centroid": "centroid", "bisector": "bisector", "mom": "mean_of_maxima", "som": "smallest_of_maxima"}
METHODS |= {"lom": "largest_of_maxima", "wtaver": "weighted_average", "wtsum": "weighted_sum"}
# MATLAB has no hedges. The others put them in the hundredths of a term's number, and differ on what .3 is.
_SHARED_HEDGES = {0: (), 5: ("somewhat",), 20: ("very",), 40: ("very", "very")}
FUZZYLITE_HEDGES = _SHARED_HEDGES | {1: ("seldom",), 30: ("extremely",)}
OCTAVE_HEDGES = _SHARED_HEDGES | {30: ("highly",)}
# In a Sugeno conclusion Octave takes the root of the strength, where it would raise a shape to the power.
OCTAVE_SUGENO_HEDGES = {0: (), 5: ("very",), 20: ("somewhat",), 30: ("slightly",), 40: ("somewhat", "somewhat")}
_ANY_CODE = 99
_TYPES = ("mamdani", "sugeno", "tsukamoto", "takagi-sugeno", "inverse tsukamoto", "hybrid")
_TERM = re.compile(r"'(.*)'\s*:\s*'([^':]*)'?\s*,\s*\[(.*)\]")
_RULE = re.compile(r"([^():]*)\(([^()]*)\)\s*:\s*(\S+)")
_T = TypeVar("_T")
Tool = Literal["MATLAB", "Octave", "fuzzylite"]


@dataclass
class _Section:
    name: str
    line: int
    entries: dict[str, tuple[str, int]] = field(default_factory=dict)  # By key in lower case: its value and line.

    def entry(self, key: str) -> tuple[str, int]:
        if key.lower() not in self.entries:
            raise FormatFault(self.line, f"[{self.name}] has no {key}.")
        return self.entries[key.lower()]

    def text(self, key: str) -> str:
        value = self.entries.get(key.lower(), ("", 0))[0]
        return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value

    def choice(self, key: str, known: Mapping[str, _T]) -> _T:
        return look_up(self.text(key), known, f"a choice of {key}", self.entry(key)[1])

    def check_count(self, key: str, found: int) -> None:
        """A count that is too high shows that the file was cut short."""
        if key.lower() in self.entries and read_number(*self.entry(key)) != found:
            raise FormatFault(self.entry(key)[1], f"{key} is {self.text(key)}, but the file has {found}.")

    def check_keys(self, pattern: str) -> None:
        for key, (_, line) in self.entries.items():
            if not re.fullmatch(pattern, key):
                raise FormatFault(line, f"{quote(key)} is not a key of [{self.name}] that hes can carry over.")


def read_fis(text: str) -> System:
    system = System()
    sections, rules = _sections(text, system)
    if "system" not in sections:
        raise FormatFault(1, "There is no [System] section, which a FIS file starts with.")
    head = sections.pop("system")
    head.check_keys("name|type|version|num(inputs|outputs|rules)|(and|or|imp|agg|defuzz)method|disablestructuralchecks")
    head.choice("Type", dict.fromkeys(_TYPES))
    system.name, system.line, method = head.text("Name"), head.line, head.choice("DefuzzMethod", METHODS)
    inputs, outputs = (_numbered_sections(sections, kind) for kind in ("input", "output"))
    for key, count in (("NumInputs", len(inputs)), ("NumOutputs", len(outputs)), ("NumRules", len(rules))):
        head.check_count(key, count)
    # Octave writes version 1, MATLAB 2 to 4, and fuzzylite its own. MATLAB has no comments that start with #.
    version = int(found[0]) if (found := re.match(r"\d{1,3}", head.text("Version"))) else 2
    is_fuzzylite = "fuzzylite" in text[:200].lower() or version >= 5
    tool: Tool = "fuzzylite" if is_fuzzylite else "Octave" if version == 1 or text.lstrip()[:1] == "#" else "MATLAB"
    names = make_distinct([each.text("Name") or each.name.lower() for each in (*inputs, *outputs)], "variable")
    for at, (section, name) in enumerate(zip((*inputs, *outputs), names, strict=True)):
        system.variables.append(_variable(section, name, method, tool, is_output=at >= len(inputs)))
    block = RuleBlock("", head.line)
    block.conjunction = head.choice("AndMethod", ANDS) if head.text("AndMethod") else ""
    block.disjunction = head.choice("OrMethod", ORS) if head.text("OrMethod") else ""
    if method not in WEIGHTED_METHODS:
        block.implication, block.aggregation = head.choice("ImpMethod", ANDS), head.choice("AggMethod", AGGREGATIONS)
    elif (tool == "Octave" or version >= 8) and head.text("AggMethod"):  # The others add up Sugeno rules regardless.
        block.aggregation = head.choice("AggMethod", AGGREGATIONS)
    reader = _RuleReader(system.variables[: len(inputs)], system.variables[len(inputs) :], is_fuzzylite)
    block.rules = [reader.rule(content, line) for content, line in rules]
    for rule in block.rules if is_fuzzylite and version < 8 else ():
        if any(each.against for each in rule.conclusions):
            raise FormatFault(
                rule, f"fuzzylite 6 {SKIPS}. If MATLAB's NOT is meant, remove fuzzylite's name and set Version=2.0."
            )
    reader.resolve_hedging(block.rules)
    system.blocks.append(block)
    for output in reader.outputs if tool == "Octave" else ():
        join_equal_terms(output, [block])
    return system


def _sections(text: str, system: System) -> tuple[dict[str, _Section], list[tuple[str, int]]]:
    sections: dict[str, _Section] = {}
    rules, current = [], None
    for line, content in enumerate(map(str.strip, split_lines(text)), 1):
        if content.startswith(("#", "%", "//")):
            system.above[line] = content.lstrip("#%/ ")
        elif heading := re.fullmatch(r"\[\s*(system|rules|(?:in|out)put\d{1,9})\s*\]", content, re.IGNORECASE):
            if heading[1].lower() in sections:
                raise FormatFault(line, f"[{heading[1]}] is repeated.")
            current = sections[heading[1].lower()] = _Section(heading[1], line)
        elif content and current and current.name.lower() == "rules":
            rules.append((re.split("[#%]", content)[0].strip(), line))
        elif content:
            key, equals, value = (part.strip() for part in content.partition("="))
            if not (current and equals):
                raise FormatFault(
                    line, f"Expected a section such as [System], or Key=value, but found {quote(content)}."
                )
            if current.entries.setdefault(key.lower(), (value, line))[1] != line:
                raise FormatFault(line, f"{quote(key)} is repeated in [{current.name}].")
    return sections, rules


def _numbered_sections(sections: Mapping[str, _Section], kind: str) -> list[_Section]:
    found = sorted(
        (each for key, each in sections.items() if key.startswith(kind)), key=lambda s: int(s.name[len(kind) :])
    )
    for number, section in enumerate(found, 1):
        if int(section.name[len(kind) :]) != number:
            raise FormatFault(section.line, f"There is [{section.name}], but no [{kind.title()}{number}].")
    return found


def _numbers(text: str, line: int) -> list[float]:
    return [read_number(each, line) for each in re.findall(r"[^\s,\[\]]+", text)]


def _variable(section: _Section, name: str, method: str, tool: Tool, *, is_output: bool) -> SystemVariable:
    count = sum(key.startswith("mf") for key in section.entries)
    section.check_count("NumMFs", count)
    section.check_keys(r"name|range|nummfs|mf\d+|enabled|default|lockrange|lock(valid|previous)")
    terms = [_term(*section.entry(f"MF{number}"), tool) for number in range(1, count + 1)]
    terms = [
        replace(term, name=new) for term, new in zip(terms, make_distinct((t.name for t in terms), "mf"), strict=True)
    ]
    extent, line = section.entry("Range")
    ends = [end if abs(end) < FAR else end * inf for end in _numbers(extent, line)]
    variable = SystemVariable(name, section.line, is_output, read_range(ends, line), terms=terms)
    variable.method, variable.hedging = method, "strength" if method in WEIGHTED_METHODS else "term"
    # fuzzylite 4 and 5 wrote the keys that follow.
    flags = {
        key: read_number(*entry) for key, entry in section.entries.items() if key.startswith(("lock", "en", "def"))
    }
    for key in ("lockvalid", "lockprevious"):
        if flags.get(key):
            raise FormatFault(
                section.entry(key)[1], "LockPrevious cannot be carried over: hes answers each case alone."
            )
    variable.enabled, variable.clamped = bool(flags.get("enabled", 1)), bool(flags.get("lockrange"))
    variable.otherwise = flags["default"] if "default" in flags and isfinite(flags["default"]) else None
    return variable


def _term(text: str, line: int, tool: Tool) -> Term:
    if not (match := _TERM.fullmatch(text) if text.count("'") < 50 else None):
        raise FormatFault(line, f"Expected a term like 'low':'trimf',[0 5 10], but found {quote(text)}.")
    name, kind, rest = match.groups()
    if kind == "function":
        return read_function_line(name, rest, line)
    numbers, forms = _numbers(rest, line), MATLAB | FUZZYLITE_IN_FIS
    count = look_up(kind, forms, "a shape", line).size
    # Old versions of MATLAB pad every term's numbers with zeros.
    numbers = with_upright_sides(kind, numbers[:count] if count and not any(numbers[count:]) else numbers)
    if kind == "trapmf" and tool == "MATLAB" and (crossed := crossed_trapezoid(numbers)):
        return Term(name, "triangle", *crossed, place=on_line(line))
    term = read_term(name, kind, numbers, forms, line)
    return replace(term, shape="sigmoid_excess") if (term.shape, tool) == ("sigmoid_difference", "Octave") else term


class _RuleReader:
    def __init__(self, inputs: list[SystemVariable], outputs: list[SystemVariable], is_fuzzylite: bool) -> None:
        self.inputs, self.outputs, self.is_fuzzylite = inputs, outputs, is_fuzzylite
        self.hedges = FUZZYLITE_HEDGES if is_fuzzylite else OCTAVE_HEDGES

    def rule(self, text: str, line: int) -> Rule:
        if not (match := _RULE.fullmatch(text)):
            raise FormatFault(line, f"Expected a rule like 1 2, 1 (1) : 1, but found {quote(text)}.")
        codes, weight, count = _numbers(match[1], line), read_number(match[2].strip(), line), len(self.inputs)
        if len(codes) != count + len(self.outputs) or not all(map(isfinite, codes)):
            raise FormatFault(
                line, f"This rule needs a number for each of {count} inputs and {len(self.outputs)} outputs."
            )
        if (joint := read_number(match[3], line)) not in (1, 2):
            raise FormatFault(line, "A rule ends in 1 for AND or 2 for OR.")
        tests = tuple(self._test(*pair, line) for pair in zip(self.inputs, codes, strict=False) if pair[1])
        if not tests:
            raise FormatFault(
                line, "This rule tests no input. fuzzylite writes that for a test of an output: use its FLL."
            )
        pairs = zip(self.outputs, codes[count:], strict=True)
        said = tuple(self._conclusion(*pair, weight, line) for pair in pairs if pair[1])
        if self.is_fuzzylite and any(each.hedges for each in said):
            said = with_carried_hedges(said, line)
        condition = tests[0] if len(tests) == 1 else And(tests) if joint == 1 else Or(tests)
        return Rule("", condition, said, place=on_line(line))

    def resolve_hedging(self, rules: list[Rule]) -> None:
        """MATLAB's NOT acts on a term's shape, and fuzzylite's NOT and hedges on a rule's strength."""
        said = (each for rule in rules for each in rule.conclusions if each.hedges or each.against)
        hedged = {each.name for each in said} if self.is_fuzzylite else set()
        for output in self.outputs:
            output.hedging = "strength" if output.name in hedged else output.hedging
        of_strength = {output.name for output in self.outputs if output.hedging == "strength"}
        for rule in rules:
            if not self.is_fuzzylite and any(each.against and each.name in of_strength for each in rule.conclusions):
                raise FormatFault(rule, "A Sugeno rule cannot have a negated conclusion.")

    def _test(self, variable: SystemVariable, code: float, line: int) -> Condition:
        is_any = self.is_fuzzylite and round(100 * (abs(code) % 1)) == _ANY_CODE
        test = HasTerm(variable.name, *((ANY, ()) if is_any else _decode(variable, code, self.hedges, line)))
        return Not(test) if code < 0 else test

    def _conclusion(self, variable: SystemVariable, code: float, weight: float, line: int) -> Conclusion:
        takes_roots = variable.method in WEIGHTED_METHODS and not self.is_fuzzylite
        term, hedges = _decode(variable, code, OCTAVE_SUGENO_HEDGES if takes_roots else self.hedges, line)
        return Conclusion(variable.name, term, weight, code < 0, hedges)


def _decode(
    variable: SystemVariable, code: float, hedges: Mapping[int, tuple[str, ...]], line: int
) -> tuple[str, tuple[str, ...]]:
    number, hundredths = divmod(round(100 * min(abs(code), 1e9)), 100)
    if not 1 <= number <= len(variable.terms):
        raise FormatFault(line, f"{quote(variable.name)} has no term number {number}: it has {len(variable.terms)}.")
    if hundredths not in hedges:
        raise FormatFault(line, f"The hedge in {code:g} cannot be carried over.")
    return variable.terms[number - 1].name, hedges[hundredths]
