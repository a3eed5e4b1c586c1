"""Writing FCL: as the standard and jFuzzyLogic have it where that will do, and otherwise in fuzzylite's dialect."""

from collections.abc import Iterator

from hes.exchange.exporting import Plain
from hes.exchange.fcl_reader import METHODS
from hes.exchange.fuzzylite import numbers_text, rules_for_fuzzylite, term_text
from hes.exchange.rule_text import rule_text
from hes.exchange.sampling import sampling_notes
from hes.exchange.system import Unfit, shown, spelling_of
from hes.exchange.terms import JFUZZYLOGIC, as_points, has_vertical_edge, written
from hes.exchange.versions import heading
from hes.language.conditions import Constant, HasTerm, leaves
from hes.language.linear import linear_in_inputs
from hes.language.printer import print_number
from hes.language.tree import CONJUNCTIONS, DISJUNCTIONS, Output, RuleBase, Term, Variable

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
    else:
        plain.note_unfit("fuzzylite", "does not read standard FCL. Give it FLL")
    plain.notes.extend(sampling_notes(plain.base))
    comments = plain.notes if standard else heading(plain)
    return "".join(f"{line}\n" for line in (*(f"// {note}" for note in comments), *_lines(plain, standard)))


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
    found = written(term, JFUZZYLOGIC)
    return f"{found[0]} {numbers_text(found[1])}" if found else None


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
        yield from _variable_lines(each, base, standard)
    for number, block in enumerate(plain.blocks(by_aggregation=standard), 1):
        yield from ("", f"RULEBLOCK rules{number}", f"  AND : {_ANDS[block.conjunction]};")
        yield f"  OR : {_ORS[block.disjunction]};"
        if block.implication:
            yield f"  ACT : {_ANDS[block.implication]};"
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
            yield f"  ACCU : {_ORS.get(settings.aggregation, 'UnboundedSum')};"
        if variable.otherwise is not None or not standard:
            yield f"  DEFAULT := {'nan' if variable.otherwise is None else print_number(variable.otherwise)};"
    yield f"END_{section}"
