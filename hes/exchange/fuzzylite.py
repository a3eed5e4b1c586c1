"""What fuzzylite's FLL and its dialect of FCL share, and where its versions 6 and 8 give different answers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import inf

from hes.exchange.exporting import Plain
from hes.exchange.syntax import HEDGES, formula_text, notch_text
from hes.exchange.system import LINEAR, Declared, System, Unfit, distinct, shown
from hes.exchange.terms import FUZZYLITE, complement, has_vertical_edge, written
from hes.language.conditions import HasTerm, leaves, walk
from hes.language.linear import linear_in_inputs
from hes.language.printer import print_conclusion, print_number
from hes.language.tree import WEIGHTED_METHODS, Conclusion, Output, Rule, RuleBase, Term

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


def numbers_text(numbers: Iterable[float]) -> str:
    return " ".join(map(print_number, numbers))


def term_text(term: Term, base: RuleBase) -> str:
    """Its shape and numbers."""
    if term.formula and (form := linear_in_inputs(base, term.formula)):
        factors = [form.factors.get(name, 0.0) for name in base.inputs] if form.factors else []
        return f"{'Linear' if factors else 'Constant'} {numbers_text([*factors, form.constant])}"
    if term.formula or (term.shape == "notch" and term.height == 1):
        if "x" in base.variables:
            raise Unfit(term, f"{shown(term.name)} needs a Function, and in one fuzzylite allows no variable named x.")
        return f"Function {formula_text(term.formula) if term.formula else notch_text(*term.points)}"
    found = written(term, FUZZYLITE)
    if term.shape in ("rising", "falling"):
        (foot, top), direction = (term.points, inf) if term.shape == "rising" else (term.points[::-1], -inf)
        found = ("Ramp", (foot, top)) if foot != top else ("Binary", (top, direction))
    is_output_term = any(term in output.terms for output in base.outputs.values())
    if not found or (term.shape == "points" and has_vertical_edge(term.points) and not is_output_term):
        raise Unfit(term, f"fuzzylite has no shape like that of {shown(term.name)}, {term.shape}.")
    kind, numbers = found
    return f"{kind} {numbers_text(numbers if term.height == 1 else (*numbers, term.height))}"


def rules_for_fuzzylite(plain: Plain) -> Plain:
    """There, NOT stands only before a term, and a hedge in a conclusion acts on the strength."""
    plain = plain.with_negated_terms_only()
    outputs, rules = dict(plain.base.outputs), []
    for rule in plain.base.rules.values():
        said = [each for each in (*walk(rule.condition), *rule.conclusions) if isinstance(each, HasTerm | Conclusion)]
        for hedge in {hedge for each in said for hedge in each.hedges} - set(HEDGES):
            raise Unfit(rule, f"fuzzylite has no hedge {hedge.upper()}, which rule {shown(rule.name)} uses.")
        rules.append(replace(rule, conclusions=tuple(_of_strength(each, rule, outputs) for each in rule.conclusions)))
    others = (outputs[each.name] if isinstance(each, Output) else each for each in plain.base.statements)
    base = RuleBase((*(each for each in others if not isinstance(each, Rule)), *rules))
    for reason in faults_of_version_6(base):
        plain.note_unfit("fuzzylite 6", reason)
    return with_one_rule_for_each_term(replace(plain, base=base))


def _of_strength(conclusion: Conclusion, rule: Rule, outputs: dict[str, Output]) -> Conclusion:
    """A negated term becomes a term of its own, which is added to `outputs`."""
    output = outputs[conclusion.name]
    if output.settings.hedging == "strength" or not (conclusion.hedges or conclusion.against):
        return conclusion
    opposite = complement(output.term(conclusion.value or ""), f"not_{conclusion.value}")
    if conclusion.hedges or not opposite:
        said = shown(print_conclusion(replace(conclusion, weight=1.0)))
        raise Unfit(rule, f"{said} changes the term's shape, and fuzzylite would change the rule's strength instead.")
    if opposite not in output.terms:
        opposite = replace(opposite, name=distinct([*(term.name for term in output.terms), opposite.name], "term")[-1])
        outputs[output.name] = replace(output, terms=(*output.terms, opposite))
    return replace(conclusion, value=opposite.name, against=False)


def settle_version(system: System) -> None:
    """Read a file as the version that its comments name would. Refuse it if none is named and that matters."""
    version = next((int(mark[1]) for text in system.above.values() if (mark := _MARK.fullmatch(text))), 0)
    rules = [rule for block in system.blocks if block.enabled for rule in block.rules]
    for rule in rules:
        if version < 8 and any(each.against for each in rule.conclusions):
            remedy = "That cannot be carried over." if version == 6 else f"fuzzylite 8 does not. {_SAY_WHICH}"
            raise Unfit(rule, f"fuzzylite 6 {SKIPS}. {remedy}")
    for output in system.variables:
        if output.is_output and output.enabled and output.method in WEIGHTED_METHODS:
            _settle_aggregation(output, rules, version)


def _settle_aggregation(output: Declared, rules: list[Rule], version: int) -> None:
    said = (each for rule in rules for each in rule.conclusions if each.name == output.name and each.weight)
    counts, name = Counter(each.value for each in said), shown(output.name)
    shared = next((term for term in output.terms if counts[term.name] > 1), None)
    adds = output.aggregation in ("", "sum")
    if not shared or (adds and (shared.formula or shared.shape == LINEAR or version == 6)):
        return
    if version == 6:
        if any(test.name == output.name for rule in rules for test in leaves(rule.condition)):
            raise Unfit(output.line, f"fuzzylite 6 adds up the rules for {name}, but joins them where a rule tests it.")
        output.aggregation = "sum"
    elif version < 8:
        both = "fuzzylite 6 counts each by itself, and fuzzylite 8 joins them first"
        raise Unfit(output.line, f"Several rules conclude {shown(shared.name)} of {name}. {both}. {_SAY_WHICH}")
    elif adds:
        raise Unfit(output.line, f"fuzzylite 8 looks up a sum of strengths in the shapes of {name}, which hes cannot.")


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


def with_one_rule_for_each_term(plain: Plain) -> Plain:
    """Version 6 takes each weighted rule by itself, and version 8 joins those of one term. This suits both."""
    base = plain.base
    for output in plain.base.outputs.values():
        style, _, _, aggregation, _ = output.settings
        counts = Counter(each.value for each in base.conclusions if each.name == output.name)
        terms = [term.name for term in output.terms if counts[term.name] > 1]
        if not terms or style == "mamdani" or (style, aggregation) == ("sugeno", "sum"):
            continue
        if aggregation == "sum":
            base = _with_copies(base, output, terms)
        else:
            name = distinct([*base.variables, f"{output.name}_strength"], "variable")[-1]
            base = _joined_beforehand(base, output, terms, name)
            plain.notes.append(f"The output {name} only joins the rules for {output.name}. Its value means nothing.")
    return replace(plain, base=base)


def _redirected(base: RuleBase, output: Output, terms: list[str], to: Callable[[Conclusion], Conclusion]) -> RuleBase:
    def said(each: Conclusion) -> Conclusion:
        return to(each) if each.name == output.name and each.value in terms else each

    return base.with_statements(
        replace(each, conclusions=tuple(map(said, each.conclusions))) if isinstance(each, Rule) else each
        for each in base.statements
    )


def _with_copies(base: RuleBase, output: Output, terms: list[str]) -> RuleBase:
    """Each rule gets its own copy of the term."""
    wanted = [each.value or "" for each in base.conclusions if each.name == output.name and each.value in terms]
    kept = [term for term in output.terms if term.name not in terms]
    names = distinct([*(term.name for term in kept), *wanted], "term")[len(kept) :]
    copies = (replace(output.term(old), name=new) for old, new in zip(wanted, names, strict=True))
    new_output, next_name = replace(output, terms=(*kept, *copies)), iter(names)
    base = _redirected(base, output, terms, lambda each: replace(each, value=next(next_name)))
    return base.with_statements(new_output if each is output else each for each in base.statements)


def _joined_beforehand(base: RuleBase, output: Output, terms: list[str], name: str) -> RuleBase:
    """The rules conclude the terms of a Mamdani output, which every version aggregates, and one rule hands each on."""
    shapes = tuple(Term(term, "triangle", (0.0, 0.5, 1.0)) for term in terms)
    joiner = Output(name, "number", range=(0.0, 1.0), terms=shapes, aggregation=output.aggregation, hedging="strength")
    labels = distinct([*base.rules, *terms], "r")[len(base.rules) :]
    rules = (
        Rule(label, HasTerm(name, term), (Conclusion(output.name, term),))
        for label, term in zip(labels, terms, strict=True)
    )
    base = _redirected(base, output, terms, lambda each: replace(each, name=name))
    return base.with_statements((*base.statements, joiner, *rules))


def heading(plain: Plain) -> list[str]:
    """The comments that a file for fuzzylite opens with."""
    return [*(["fuzzylite 8"] if any(faults_of_version_6(plain.base)) else []), *plain.notes]
