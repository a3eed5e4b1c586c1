"""Writing FCL: as the standard and jFuzzyLogic have it where that will do, and otherwise in fuzzylite's dialect."""

from collections.abc import Callable, Iterator

from hes.exchange.exporting import Plain
from hes.exchange.fcl_reader import METHODS
from hes.exchange.fuzzylite import numbers_text, rules_for_fuzzylite, term_text
from hes.exchange.rule_text import rule_text
from hes.exchange.system import Unfit, shown, spelling_of
from hes.exchange.terms import JFUZZYLOGIC, as_points, has_vertical_edge, written
from hes.language.conditions import Constant, HasTerm, leaves
from hes.language.linear import linear_in_inputs
from hes.language.printer import print_number
from hes.language.settings import CONJUNCTIONS, DISJUNCTIONS
from hes.language.tree import Output, RuleBase, Term, Variable

_ANDS = dict(zip(CONJUNCTIONS, ("MIN", "PROD", "EPROD", "BDIF", "HPROD", "DPROD", "NMIN"), strict=True))
_ORS = dict(zip(DISJUNCTIONS, ("MAX", "ASUM", "ESUM", "BSUM", "HSUM", "DSUM", "NMAX"), strict=True))
_STANDARD_ACCUMULATIONS = {"max": "MAX", "bounded": "BSUM", "probabilistic": "PROBOR", "sum": "SUM"}


def write_fcl(plain: Plain) -> str:
    plain = plain.with_identifiers()
    for variable in plain.base.variables.values():
        if variable.clamped:
            raise Unfit(variable, f"CLAMPED, under {shown(variable.name)}, has no counterpart in FCL.")
    if not (standard := _is_standard(plain.base)):
        plain = rules_for_fuzzylite(plain)
        plain.notes.append("This is fuzzylite's dialect of FCL, since the standard one cannot say all of it.")
    return "".join(f"{line}\n" for line in (*(f"// {note}" for note in plain.notes), *_lines(plain, standard)))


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
        return "FUNCTION " * bool(form.factors) + " + ".join(parts)
    if (points := as_points(term)) and not has_vertical_edge(points):
        return _point_list(points)
    if term.shape == "cosine":
        found = ("COSINE", (term.points[1] / 2, term.points[0]))
    elif not (found := written(term, JFUZZYLOGIC)) or (term.shape == "two_gaussians" and not term.plateau):  # type: ignore[assignment]
        return None
    return f"{found[0]} {numbers_text(found[1])}" if term.height == 1 else None


def _fuzzylite_term(term: Term, base: RuleBase) -> str:
    text = term_text(term, base)
    if term.shape == "points":
        return _point_list(as_points(term) or ())
    return text.removeprefix("Constant ")


def _lines(plain: Plain, standard: bool) -> Iterator[str]:
    base = plain.base
    yield f"FUNCTION_BLOCK {plain.name}"
    for section, variables in (("VAR_INPUT", base.inputs), ("VAR_OUTPUT", base.outputs)):
        yield from ("", section)
        for name, variable in variables.items():
            has_range = standard and section == "VAR_INPUT" and variable.extent
            yield f"  {name} : REAL;" + (f" {_range(variable)}" if has_range else "")
        yield "END_VAR"
    for each in base.variables.values():
        yield from _variable_lines(
            each, lambda term: (_standard_term if standard else _fuzzylite_term)(term, base), standard
        )
    for number, block in enumerate(plain.blocks(by_aggregation=standard), 1):
        yield from ("", f"RULEBLOCK rules{number}", f"  AND : {_ANDS[block.conjunction]};")
        yield f"  OR : {_ORS[block.disjunction]};"
        if block.implication:
            yield f"  ACT : {_ANDS[block.implication]};"
        if standard:
            yield f"  ACCU : {_STANDARD_ACCUMULATIONS[block.aggregation]};"
        for at, rule in enumerate(block.rules, 1):
            yield f"  RULE {at} : {rule_text(rule, standard=standard)}{';' * standard}"
        yield "END_RULEBLOCK"
    yield from ("", "END_FUNCTION_BLOCK")


def _range(variable: Variable) -> str:
    return f"RANGE := ({' .. '.join(map(print_number, variable.extent or ()))});"


def _variable_lines(variable: Variable, text_of: Callable[[Term], str | None], standard: bool) -> Iterator[str]:
    section = "DEFUZZIFY" if isinstance(variable, Output) else "FUZZIFY"
    yield from ("", f"{section} {variable.name}")
    if variable.extent and (isinstance(variable, Output) or not standard):
        yield f"  {_range(variable)}"
    yield from (f"  TERM {term.name} := {text_of(term)};" for term in variable.terms)
    if isinstance(variable, Output):
        settings = variable.settings
        has_functions = standard and any((text_of(term) or "").startswith("FUNCTION") for term in variable.terms)
        yield f"  METHOD : {'COGF' if has_functions else spelling_of(settings.method, METHODS)};"
        if not standard and (settings.aggregation != "sum" or settings.style == "mamdani"):
            yield f"  ACCU : {_ORS.get(settings.aggregation, 'UnboundedSum')};"
        if variable.otherwise is not None or not standard:
            yield f"  DEFAULT := {'nan' if variable.otherwise is None else print_number(variable.otherwise)};"
    yield f"END_{section}"
