"""Declarations that no answer depends on."""

from collections.abc import Iterator

from hes.analysis.weak_spots.finding import Finding, Severity, place_of
from hes.language.conditions import HasTerm, leaves
from hes.language.lexer import print_label, print_name
from hes.language.meaning import needed_by, sources
from hes.language.source import Node
from hes.language.tree import RuleBase

_SPARE = "Keep it if refinement should be free to use it. Otherwise use it in a rule, or remove it."


def unused_declarations(base: RuleBase) -> Iterator[Finding]:
    needed, used_terms = needed_by(base, base.outputs), _used_terms(base)
    for name, concept in base.concepts.items():
        if name not in needed:
            yield _unused(
                "concept", print_name(name), concept, "warning", "Use it in a rule's condition, or remove it."
            )
    for name, variable in base.variables.items():
        if name not in needed:
            yield _unused("input" if name in base.inputs else "derived number", print_name(name), variable)
            continue
        for term in variable.terms:
            if (name, term.name) not in used_terms:
                yield _unused("term", f"{print_name(name)} IS {print_label(term.name)}", term)


def _unused(noun: str, subject: str, node: Node, severity: Severity = "note", remedy: str = _SPARE) -> Finding:
    message = f"The {noun} {subject} is unused: no answer depends on it."
    return Finding(f"unused {noun}", severity, subject, place_of(node), message, remedy)


def _used_terms(base: RuleBase) -> set[tuple[str, object]]:
    """A term also counts as used where it stands for a value, as in `BLANK normal`."""
    tests = (leaf for each in sources(base).values() for source in each for leaf in leaves(source))
    used: set[tuple[str, object]] = {(test.name, test.term) for test in tests if isinstance(test, HasTerm)}
    used.update((each.name, each.value) for each in base.conclusions)
    used.update((default.conclusion.name, default.conclusion.value) for default in base.defaults)
    used.update(pair for test in base.tests for pair in test.given)
    used.update((name, word) for name, variable in base.inputs.items() for word in variable.stand_ins)
    return used
