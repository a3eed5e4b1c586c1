"""fuzzylite: its own language FLL, what its dialect of FCL shares with that, and where versions 6 and 8 differ."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import inf, isinf, isnan

from hes.exchange.exporting import PortableBase
from hes.exchange.syntax import HEDGES, RuleReader, Tokens, formula_text, notch_text, read_function_line, rule_text
from hes.exchange.system import (
    LINEAR,
    FormatFault,
    RuleBlock,
    System,
    SystemVariable,
    look_up,
    make_distinct,
    quote,
    read_number,
    read_range,
    spelling_of,
)
from hes.exchange.terms import FUZZYLITE, complement, has_vertical_edge, read_term, samples_needed, write_shape
from hes.language.conditions import HasTerm, leaves, walk
from hes.language.faults import split_lines
from hes.language.linear import linear_in_inputs
from hes.language.printer import print_conclusion, print_number
from hes.language.tree import WEIGHTED_METHODS, Conclusion, Output, Rule, RuleBase, Term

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
NORMS = {
    "Minimum": "min",
    "AlgebraicProduct": "product",
    "EinsteinProduct": "einstein",
    "BoundedDifference": "bounded",
    "HamacherProduct": "hamacher",
    "DrasticProduct": "drastic",
    "NilpotentMinimum": "nilpotent",
}
SUMS = {
    "Maximum": "max",
    "AlgebraicSum": "probabilistic",
    "EinsteinSum": "einstein",
    "BoundedSum": "bounded",
    "NormalizedSum": "bounded",  # It divides by the sum only past 1, which comes to the same.
    "HamacherSum": "hamacher",
    "DrasticSum": "drastic",
    "NilpotentMaximum": "nilpotent",
    "UnboundedSum": "sum",
}
_MARK = re.compile(r"(?:code automatically generated with )?\w*fuzzylite (\d{1,3})[.\d]*", re.IGNORECASE)
_SAY_WHICH = "Say which is meant, in a comment at the top that reads fuzzylite 6 or fuzzylite 8."
SKIPS = "skips a rule of strength 0, though NOT after THEN turns that into 1"


def read_fll(text: str) -> System:
    system = System()
    section: System | SystemVariable | RuleBlock = system
    for line, whole in enumerate(split_lines(text), 1):
        content, _, comment = (part.strip() for part in whole.partition("#"))
        if comment:
            (system.beside if content else system.above)[line] = comment
        if not content:
            continue
        key, colon, value = (part.strip() for part in content.partition(":"))
        if not colon:
            raise FormatFault(line, f"Expected a line like range: 0 10, with a colon, but found {quote(content)}.")
        match key.lower(), section:
            case "engine", _:
                if system.name and system.variables:
                    raise FormatFault(line, f"{quote(value)} is a second Engine. Give each a file of its own.")
                system.name, system.line, section = value, line, system
            case "inputvariable" | "outputvariable", _:
                system.variables.append(section := SystemVariable(value, line, key.lower() == "outputvariable"))
            case "ruleblock", _:
                system.blocks.append(section := RuleBlock(value, line))
            case "description", _:
                section.description = value
            case "enabled", SystemVariable() | RuleBlock() as part:
                part.enabled = look_up(value, _TRUTHS, "a truth value", line)
            case word, SystemVariable() as variable:
                _variable_key(variable, word, value, line)
            case word, RuleBlock() as block:
                _block_key(block, word, value, line)
            case _:
                raise FormatFault(line, f"Expected InputVariable, OutputVariable or RuleBlock, but found {quote(key)}.")
    resolve_version(system)
    return system


def _variable_key(variable: SystemVariable, key: str, value: str, line: int) -> None:
    match key, variable.is_output:
        case "range", _:
            ends = [read_number(each, line) for each in value.split()]
            variable.range, variable.is_half_open = read_range(ends, line), isinf(ends[0]) != isinf(ends[1])
        case "lock-range", _:
            variable.clamped = look_up(value, _TRUTHS, "a truth value", line)
        case "term", _:
            variable.terms.append(_term(value, line))
        case "aggregation" | "accumulation", True:
            variable.aggregation = look_up(value or "none", SUMS | _NONE, "an aggregation", line)
        case "defuzzifier", True:
            method, *details = value.split() or ["none"]
            variable.method = look_up(method, METHODS, "a defuzzifier", line)
            variable.needs_formulas = details == ["TakagiSugeno"]
        case "default", True:
            variable.otherwise = None if isnan(number := read_number(value, line)) else number
            if isinf(number):
                raise FormatFault(line, "An infinite default cannot be carried over.")
        case "lock-previous" | "lock-valid", True:
            if look_up(value, _TRUTHS, "a truth value", line):
                raise FormatFault(line, f"{key} cannot be carried over: hes answers each case alone. Set it to false.")
        case _:
            raise FormatFault(
                line, f"{quote(key)} is not a key of an {'output' if variable.is_output else 'input'} variable."
            )
    if variable.clamped and variable.is_half_open:
        raise FormatFault(line, "lock-range cannot be carried over for a range with one infinite end.")


def _term(text: str, line: int) -> Term:
    if len(parts := text.split(maxsplit=2)) < 3:
        raise FormatFault(line, "A term needs a name, a shape and its numbers, as in term: low Triangle 0 5 10.")
    name, kind, rest = parts
    if kind.lower() == "function":
        return read_function_line(name, rest, line)
    return read_term(name, kind, [read_number(each, line) for each in rest.split()], FUZZYLITE, line)


def _block_key(block: RuleBlock, key: str, value: str, line: int) -> None:
    if key == "rule":
        tokens = Tokens.of_line(value, line, r"[^\s()]+|[()]")
        block.rules.append(RuleReader(tokens).rule(""))
        tokens.expect("")
    elif key in ("conjunction", "implication") or (key == "activation" and value in NORMS):
        # Up to version 5, the implication was called activation.
        operator = look_up(value or "none", NORMS | _NONE, f"an operator for {key}", line)
        setattr(block, "conjunction" if key == "conjunction" else "implication", operator)
    elif key == "disjunction":
        block.disjunction = look_up(value or "none", SUMS | _NONE, "an operator for disjunction", line)
        if block.disjunction == "sum":
            raise FormatFault(line, "UnboundedSum cannot be carried over as a disjunction, since it may exceed 1.")
    elif key != "activation":
        raise FormatFault(line, f"{quote(key)} is not a key of a rule block.")
    elif value.lower() not in ("general", "none", ""):
        raise FormatFault(
            line, f"The activation {quote(value)} cannot be carried over: here every rule fires, as in General."
        )


def write_fll(portable: PortableBase) -> str:
    portable = rules_for_fuzzylite(portable.with_identifiers())
    return "".join(f"{line}\n" for line in (*(f"# {note}" for note in heading(portable)), *_lines(portable)))


def _lines(portable: PortableBase) -> Iterator[str]:
    base = portable.base
    yield f"Engine: {portable.name}"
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
    for number, block in enumerate(portable.blocks(), 1):
        yield f"RuleBlock: rules{number}"
        yield "  enabled: true"
        yield f"  conjunction: {spelling_of(block.conjunction, NORMS)}"
        yield f"  disjunction: {spelling_of(block.disjunction, SUMS)}"
        yield f"  implication: {spelling_of(block.implication, NORMS | _NONE)}"
        yield "  activation: General"
        yield from (f"  rule: {rule_text(rule)}" for rule in block.rules)


def numbers_text(numbers: Iterable[float]) -> str:
    return " ".join(map(print_number, numbers))


def term_text(term: Term, base: RuleBase) -> str:
    """Its shape and numbers."""
    if term.formula and (form := linear_in_inputs(base, term.formula)):
        factors = [form.factors.get(name, 0.0) for name in base.inputs] if form.factors else []
        return f"{'Linear' if factors else 'Constant'} {numbers_text([*factors, form.constant])}"
    if term.formula or (term.shape == "notch" and term.height == 1):
        if "x" in base.variables:
            raise FormatFault(
                term, f"{quote(term.name)} needs a Function, and in one fuzzylite allows no variable named x."
            )
        return f"Function {formula_text(term.formula) if term.formula else notch_text(*term.points)}"
    found = write_shape(term, FUZZYLITE)
    if term.shape in ("rising", "falling"):
        (foot, top), direction = (term.points, inf) if term.shape == "rising" else (term.points[::-1], -inf)
        found = ("Ramp", (foot, top)) if foot != top else ("Binary", (top, direction))
    is_output_term = any(term in output.terms for output in base.outputs.values())
    if not found or (term.shape == "points" and has_vertical_edge(term.points) and not is_output_term):
        raise FormatFault(term, f"fuzzylite has no shape like that of {quote(term.name)}, {term.shape}.")
    kind, numbers = found
    return f"{kind} {numbers_text(numbers if term.height == 1 else (*numbers, term.height))}"


def rules_for_fuzzylite(portable: PortableBase) -> PortableBase:
    """There, NOT stands only before a term, and a hedge in a conclusion acts on the strength."""
    portable = portable.with_negated_terms_only()
    outputs, rules = dict(portable.base.outputs), []
    for rule in portable.base.rules.values():
        said = [each for each in (*walk(rule.condition), *rule.conclusions) if isinstance(each, HasTerm | Conclusion)]
        for hedge in {hedge for each in said for hedge in each.hedges} - set(HEDGES):
            raise FormatFault(rule, f"fuzzylite has no hedge {hedge.upper()}, which rule {quote(rule.name)} uses.")
        rules.append(replace(rule, conclusions=tuple(_of_strength(each, rule, outputs) for each in rule.conclusions)))
    others = (outputs[each.name] if isinstance(each, Output) else each for each in portable.base.statements)
    base = RuleBase((*(each for each in others if not isinstance(each, Rule)), *rules))
    for reason in faults_of_version_6(base):
        portable.note_unsupported("fuzzylite 6", reason)
    return with_one_rule_for_each_term(replace(portable, base=base))


def _of_strength(conclusion: Conclusion, rule: Rule, outputs: dict[str, Output]) -> Conclusion:
    """A negated term becomes a term of its own, which is added to `outputs`."""
    output = outputs[conclusion.name]
    if output.settings.hedging == "strength" or not (conclusion.hedges or conclusion.against):
        return conclusion
    opposite = complement(output.term(conclusion.value or ""), f"not_{conclusion.value}")
    if conclusion.hedges or not opposite:
        said = quote(print_conclusion(replace(conclusion, weight=1.0)))
        raise FormatFault(
            rule, f"{said} changes the term's shape, and fuzzylite would change the rule's strength instead."
        )
    if opposite not in output.terms:
        opposite = replace(
            opposite, name=make_distinct([*(term.name for term in output.terms), opposite.name], "term")[-1]
        )
        outputs[output.name] = replace(output, terms=(*output.terms, opposite))
    return replace(conclusion, value=opposite.name, against=False)


def resolve_version(system: System) -> None:
    """Read a file as the version that its comments name would. Refuse it if none is named and that matters."""
    version = next((int(mark[1]) for text in system.above.values() if (mark := _MARK.fullmatch(text))), 0)
    rules = [rule for block in system.blocks if block.enabled for rule in block.rules]
    for rule in rules:
        if version < 8 and any(each.against for each in rule.conclusions):
            remedy = "That cannot be carried over." if version == 6 else f"fuzzylite 8 does not. {_SAY_WHICH}"
            raise FormatFault(rule, f"fuzzylite 6 {SKIPS}. {remedy}")
    for output in system.variables:
        if output.is_output and output.enabled and output.method in WEIGHTED_METHODS:
            _resolve_aggregation(output, rules, version)


def _resolve_aggregation(output: SystemVariable, rules: list[Rule], version: int) -> None:
    said = (each for rule in rules for each in rule.conclusions if each.name == output.name and each.weight)
    counts, name = Counter(each.value for each in said), quote(output.name)
    shared = next((term for term in output.terms if counts[term.name] > 1), None)
    adds = output.aggregation in ("", "sum")
    if not shared or (adds and (shared.formula or shared.shape == LINEAR or version == 6)):
        return
    if version == 6:
        if any(test.name == output.name for rule in rules for test in leaves(rule.condition)):
            raise FormatFault(
                output.line, f"fuzzylite 6 adds up the rules for {name}, but joins them where a rule tests it."
            )
        output.aggregation = "sum"
    elif version < 8:
        both = "fuzzylite 6 counts each by itself, and fuzzylite 8 joins them first"
        raise FormatFault(output.line, f"Several rules conclude {quote(shared.name)} of {name}. {both}. {_SAY_WHICH}")
    elif adds:
        raise FormatFault(
            output.line, f"fuzzylite 8 looks up a sum of strengths in the shapes of {name}, which hes cannot."
        )


def faults_of_version_6(base: RuleBase) -> Iterator[str]:
    shapes = {term.shape for variable in base.variables.values() for term in variable.terms}
    yield from (f"lacks the shape {shape}" for shape in sorted(shapes & {"arc", "semi_ellipse"}))
    if any(each.against and base.outputs[each.name].settings.hedging == "strength" for each in base.conclusions):
        yield SKIPS
    for output in base.outputs.values():
        if output.settings.method == "mean_of_maxima":
            yield "takes the mean of only the first of several highest stretches"
        if output.settings.style == "tsukamoto" and not all(map(_is_plain_ramp, output.terms)):
            yield "follows Tsukamoto's method only for rising and falling terms of full height"


def _is_plain_ramp(term: Term) -> bool:
    return term.shape in ("rising", "falling") and term.height == 1 and term.points[0] < term.points[1]


def with_one_rule_for_each_term(portable: PortableBase) -> PortableBase:
    """Version 6 takes each weighted rule by itself, and version 8 joins those of one term. This suits both."""
    base = portable.base
    for output in portable.base.outputs.values():
        style, _, _, aggregation, _ = output.settings
        counts = Counter(each.value for _, each in base.concluding[output.name])
        terms = [term.name for term in output.terms if counts[term.name] > 1]
        if not terms or style == "mamdani" or (style, aggregation) == ("sugeno", "sum"):
            continue
        if aggregation == "sum":
            base = _with_copies(base, output, terms)
        else:
            name = make_distinct([*base.variables, f"{output.name}_strength"], "variable")[-1]
            base = _add_joining_output(base, output, terms, name)
            portable.notes.append(f"The output {name} only joins the rules for {output.name}. Its value means nothing.")
    return replace(portable, base=base)


def _redirect(base: RuleBase, output: Output, terms: list[str], to: Callable[[Conclusion], Conclusion]) -> RuleBase:
    def said(each: Conclusion) -> Conclusion:
        return to(each) if each.name == output.name and each.value in terms else each

    return base.with_each(Rule, lambda rule: replace(rule, conclusions=tuple(map(said, rule.conclusions))))


def _with_copies(base: RuleBase, output: Output, terms: list[str]) -> RuleBase:
    """Each rule gets its own copy of the term."""
    wanted = [each.value or "" for _, each in base.concluding[output.name] if each.value in terms]
    kept = [term for term in output.terms if term.name not in terms]
    names = make_distinct([*(term.name for term in kept), *wanted], "term")[len(kept) :]
    copies = (replace(output.term(old), name=new) for old, new in zip(wanted, names, strict=True))
    new_output, next_name = replace(output, terms=(*kept, *copies)), iter(names)
    base = _redirect(base, output, terms, lambda each: replace(each, value=next(next_name)))
    return base.with_statements(new_output if each is output else each for each in base.statements)


def _add_joining_output(base: RuleBase, output: Output, terms: list[str], name: str) -> RuleBase:
    """The rules conclude the terms of a Mamdani output, which every version aggregates, and one rule hands each on."""
    shapes = tuple(Term(term, "triangle", (0.0, 0.5, 1.0)) for term in terms)
    joiner = Output(name, "number", range=(0.0, 1.0), terms=shapes, aggregation=output.aggregation, hedging="strength")
    labels = make_distinct([*base.rules, *terms], "r")[len(base.rules) :]
    rules = (
        Rule(label, HasTerm(name, term), (Conclusion(output.name, term),))
        for label, term in zip(labels, terms, strict=True)
    )
    base = _redirect(base, output, terms, lambda each: replace(each, name=name))
    return base.with_statements((*base.statements, joiner, *rules))


def heading(portable: PortableBase) -> list[str]:
    """The comments that a file for fuzzylite opens with."""
    return [*(["fuzzylite 8"] if any(faults_of_version_6(portable.base)) else []), *portable.notes]
