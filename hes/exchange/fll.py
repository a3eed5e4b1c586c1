"""fuzzylite's own language, FLL: a `key: value` on each line."""

from collections.abc import Iterator
from math import inf, isinf, isnan

from hes.exchange.exporting import Plain
from hes.exchange.fuzzylite import NORMS, SUMS, heading, numbers_text, rules_for_fuzzylite, settle_version, term_text
from hes.exchange.syntax import RuleReader, Tokens, function_term, rule_text
from hes.exchange.system import (
    Declared,
    RuleBlock,
    System,
    Unfit,
    looked_up,
    read_number,
    read_range,
    shown,
    spelling_of,
)
from hes.exchange.terms import FUZZYLITE, read_term, samples_needed
from hes.language.faults import split_lines
from hes.language.tree import WEIGHTED_METHODS, Output, Term

METHODS = {
    "Centroid": "centroid",
    "Bisector": "bisector",
    "MeanOfMaximum": "mean_of_maxima",
    "SmallestOfMaximum": "smallest_of_maxima",
    "LargestOfMaximum": "largest_of_maxima",
    "WeightedAverage": "weighted_average",
    "WeightedSum": "weighted_sum",
    "none": "",
}
_TRUTHS = {"true": True, "false": False}
_NONE = {"none": ""}
_FEWEST_SAMPLES = 2000  # At which fuzzylite is to take a shape, so that it comes close to our exact answers.


def read_fll(text: str) -> System:
    system = System()
    section: System | Declared | RuleBlock = system
    for line, whole in enumerate(split_lines(text), 1):
        content, _, comment = (part.strip() for part in whole.partition("#"))
        if comment:
            (system.beside if content else system.above)[line] = comment
        if not content:
            continue
        key, colon, value = (part.strip() for part in content.partition(":"))
        if not colon:
            raise Unfit(line, f"Expected a line like range: 0 10, with a colon, but found {shown(content)}.")
        match key.lower(), section:
            case "engine", _:
                if system.name and system.variables:
                    raise Unfit(line, f"{shown(value)} is a second Engine. Give each a file of its own.")
                system.name, system.line, section = value, line, system
            case "inputvariable" | "outputvariable", _:
                system.variables.append(section := Declared(value, line, key.lower() == "outputvariable"))
            case "ruleblock", _:
                system.blocks.append(section := RuleBlock(value, line))
            case "description", _:
                section.description = value
            case "enabled", Declared() | RuleBlock() as part:
                part.enabled = looked_up(value, _TRUTHS, "a truth value", line)
            case word, Declared() as variable:
                _variable_key(variable, word, value, line)
            case word, RuleBlock() as block:
                _block_key(block, word, value, line)
            case _:
                raise Unfit(line, f"Expected InputVariable, OutputVariable or RuleBlock, but found {shown(key)}.")
    settle_version(system)
    return system


def _variable_key(variable: Declared, key: str, value: str, line: int) -> None:
    match key, variable.is_output:
        case "range", _:
            ends = [read_number(each, line) for each in value.split()]
            variable.range, variable.is_half_open = read_range(ends, line), isinf(ends[0]) != isinf(ends[1])
        case "lock-range", _:
            variable.clamped = looked_up(value, _TRUTHS, "a truth value", line)
        case "term", _:
            variable.terms.append(_term(value, line))
        case "aggregation" | "accumulation", True:
            variable.aggregation = looked_up(value or "none", SUMS | _NONE, "an aggregation", line)
        case "defuzzifier", True:
            method, *details = value.split() or ["none"]
            variable.method = looked_up(method, METHODS, "a defuzzifier", line)
            variable.needs_formulas = details == ["TakagiSugeno"]
        case "default", True:
            variable.otherwise = None if isnan(number := read_number(value, line)) else number
            if isinf(number):
                raise Unfit(line, "An infinite default cannot be carried over.")
        case "lock-previous" | "lock-valid", True:
            if looked_up(value, _TRUTHS, "a truth value", line):
                raise Unfit(line, f"{key} cannot be carried over: hes answers each case alone. Set it to false.")
        case _:
            raise Unfit(
                line, f"{shown(key)} is not a key of an {'output' if variable.is_output else 'input'} variable."
            )
    if variable.clamped and variable.is_half_open:
        raise Unfit(line, "lock-range cannot be carried over for a range with one infinite end.")


def _term(text: str, line: int) -> Term:
    if len(parts := text.split(maxsplit=2)) < 3:
        raise Unfit(line, "A term needs a name, a shape and its numbers, as in term: low Triangle 0 5 10.")
    name, kind, rest = parts
    if kind.lower() != "function":
        return read_term(name, kind, [read_number(each, line) for each in rest.split()], FUZZYLITE, line)
    term = function_term(name, tokens := Tokens.of_line(rest, line))
    tokens.expect("")
    return term


def _block_key(block: RuleBlock, key: str, value: str, line: int) -> None:
    if key == "rule":
        tokens = Tokens.of_line(value, line, r"[^\s()]+|[()]")
        block.rules.append(RuleReader(tokens).rule(""))
        tokens.expect("")
    elif key in ("conjunction", "implication") or (key == "activation" and value in NORMS):
        # Up to version 5, the implication was called activation.
        operator = looked_up(value or "none", NORMS | _NONE, f"an operator for {key}", line)
        setattr(block, "conjunction" if key == "conjunction" else "implication", operator)
    elif key == "disjunction":
        block.disjunction = looked_up(value or "none", SUMS | _NONE, "an operator for disjunction", line)
        if block.disjunction == "sum":
            raise Unfit(line, "UnboundedSum cannot be carried over as a disjunction, since it may exceed 1.")
    elif key != "activation":
        raise Unfit(line, f"{shown(key)} is not a key of a rule block.")
    elif value.lower() not in ("general", "none", ""):
        raise Unfit(
            line, f"The activation {shown(value)} cannot be carried over: here every rule fires, as in General."
        )


def write_fll(plain: Plain) -> str:
    plain = rules_for_fuzzylite(plain.with_identifiers())
    return "".join(f"{line}\n" for line in (*(f"# {note}" for note in heading(plain)), *_lines(plain)))


def _lines(plain: Plain) -> Iterator[str]:
    base = plain.base
    yield f"Engine: {plain.name}"
    for variable in base.variables.values():
        yield f"{'Output' if isinstance(variable, Output) else 'Input'}Variable: {variable.name}"
        yield "  enabled: true"
        yield f"  range: {numbers_text(variable.extent or (-inf, inf))}"
        yield f"  lock-range: {str(variable.clamped).lower()}"
        if isinstance(variable, Output):
            method, aggregation = variable.settings.method, variable.settings.aggregation
            is_weighted = method in WEIGHTED_METHODS
            yield f"  aggregation: {'none' if is_weighted and aggregation == 'sum' else spelling_of(aggregation, SUMS)}"
            samples = max(samples_needed(base, variable), _FEWEST_SAMPLES)
            yield f"  defuzzifier: {spelling_of(method, METHODS)} {'Automatic' if is_weighted else samples}"
            yield f"  default: {'nan' if variable.otherwise is None else numbers_text([variable.otherwise])}"
            yield "  lock-previous: false"
        yield from (f"  term: {term.name} {term_text(term, base)}" for term in variable.terms)
    for number, block in enumerate(plain.blocks(), 1):
        yield f"RuleBlock: rules{number}"
        yield "  enabled: true"
        yield f"  conjunction: {spelling_of(block.conjunction, NORMS)}"
        yield f"  disjunction: {spelling_of(block.disjunction, SUMS)}"
        yield f"  implication: {spelling_of(block.implication, NORMS | _NONE)}"
        yield "  activation: General"
        yield from (f"  rule: {rule_text(rule)}" for rule in block.rules)
