"""What fuzzylite's FLL and its dialect of FCL share."""

from collections.abc import Iterable
from dataclasses import replace
from math import inf

from hes.exchange.exporting import Plain
from hes.exchange.formulas import formula_text, notch_text
from hes.exchange.rule_text import HEDGES
from hes.exchange.system import Unfit, distinct, shown
from hes.exchange.terms import FUZZYLITE, complement, has_vertical_edge, written
from hes.exchange.versions import faults_of_version_6, with_one_rule_for_each_term
from hes.language.conditions import HasTerm, walk
from hes.language.linear import linear_in_inputs
from hes.language.printer import print_conclusion, print_number
from hes.language.tree import Conclusion, Output, Rule, RuleBase, Term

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
