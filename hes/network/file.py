"""The network file: JSON with a format version and the fingerprint of the rules that it was trained for."""

from dataclasses import replace
from typing import Any

from hes.language.conditions import Condition, Junction, rewritten
from hes.language.edits import with_network_file
from hes.language.meaning import fingerprint
from hes.language.parser import parse_rules
from hes.language.printer import print_rules, print_statement
from hes.language.source import fold
from hes.language.tree import Concept, Default, LogicChoice, Output, Rule, RuleBase, Statement, Term, Variable
from hes.network.glance import FORMAT, VERSION, Content, as_text, checksum, damage_in, is_stale
from hes.network.network import Hybrid, Network
from hes.network.seen import SeenCases


def network_text(hybrid: Hybrid) -> str:
    content: Content = {"format": FORMAT, "version": VERSION, "rules_fingerprint": fingerprint(hybrid.rules)}
    content["network"] = hybrid.network and _encoded(hybrid.network.wiring)
    content["seen_tables"] = hybrid.seen.to_json()
    return as_text({**content, "checksum": checksum(content)})


def with_network(rules: RuleBase, content: Content, name: str) -> Hybrid:
    """The rules with this file's network, or alone if their meaning has changed since it was trained."""
    with damage_in(name):
        if content["version"] == 1:
            seen = SeenCases.from_version_1(rules, content["seen_cases"])
        else:
            seen = SeenCases.from_json(content["seen_tables"])
        if not content["network"]:  # Rules that name a network and have none would pass for stale.
            return Hybrid(with_network_file(rules, None), None, seen)
        return Hybrid(rules, None if is_stale(content, rules) else Network(_decoded(content["network"], rules)), seen)


def _encoded(wiring: RuleBase) -> dict[str, Any]:
    """All that the rules' own declarations do not say."""
    units = [each for each in wiring.statements if isinstance(each, Concept | Rule | Default)]
    return {
        "scales": {name: output.calibration for name, output in wiring.outputs.items()},
        "terms": {
            name: [[term.name, term.shape, *term.points] for term in variable.terms]
            for name, variable in wiring.variables.items()
            if variable.terms and not isinstance(variable, Output)
        },
        "units": [print_statement(each) for each in units],
        "importances": {
            name: importances for name, rule in wiring.rules.items() if any(importances := _importances(rule.condition))
        },
    }


def _importances(condition: Condition) -> list[tuple[float, ...]]:
    """Those of each junction, from the leaves up."""
    found = []

    def note(part: Condition) -> Condition:
        if isinstance(part, Junction):
            found.append(part.importances)
        return part

    rewritten(condition, note)
    return found


def _decoded(stored: dict[str, Any], rules: RuleBase) -> RuleBase:
    terms = {fold(name): each for name, each in stored["terms"].items()}
    scales = {fold(name): scale for name, scale in stored["scales"].items()}
    declarations: list[Statement] = [*rules.every(LogicChoice)]
    for variable in rules.statements:
        if isinstance(variable, Output):
            scale = scales[fold(variable.name)] if variable.values else None
            declarations.append(replace(variable, calibration=scale))
        elif isinstance(variable, Variable):
            heights = {fold(term.name): term.height for term in variable.terms}
            tuned = (
                Term(name, shape, tuple(points), heights.get(fold(name), 1.0))
                for name, shape, *points in terms.get(fold(variable.name), ())
            )
            declarations.append(replace(variable, terms=tuple(tuned)))
    # Through the parser, which checks it all and spells each name as the rules now do.
    wiring = parse_rules("\n".join([print_rules(RuleBase(tuple(declarations))), *stored["units"]]))
    if wiring.variables.keys() != rules.variables.keys():
        raise ValueError("The units declare variables of their own.")
    importances = stored["importances"]
    return wiring.with_statements(
        _weighted(each, importances[each.name]) if isinstance(each, Rule) and each.name in importances else each
        for each in wiring.statements
    )


def _weighted(rule: Rule, stored: list[list[float]]) -> Rule:
    waiting = stored[::-1]

    def weigh(part: Condition) -> Condition:
        if not isinstance(part, Junction):
            return part
        importances = tuple(map(float, waiting.pop()))
        if len(importances) not in (0, len(part.operands)) or not all(0 <= each <= 1 for each in importances):
            raise ValueError(rule.name)
        return replace(part, importances=importances)

    return replace(rule, condition=rewritten(rule.condition, weigh))
