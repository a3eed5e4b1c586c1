"""From a rule base to one that has only what other fuzzy tools know: numbers, terms, AND, OR and NOT."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from graphlib import TopologicalSorter
from itertools import groupby
from typing import Self

from hes.exchange.formulas import renamed
from hes.exchange.system import RuleBlock, Unfit, distinct, line_of, shown
from hes.language.conditions import And, Condition, HasTerm, Junction, Not, Or, names_in, negated, rewritten
from hes.language.tree import CONJUNCTIONS, DISJUNCTIONS, Conclusion, Rule, RuleBase, Statement, Variable

# The words that FCL, or fuzzylite's rules and formulas, would not take for a name.
_RESERVED = re.compile(
    "if|is|then|and|or|not|with|any|very|somewhat|extremely|seldom|nan|inf|pi|gt|ge|eq|neq|le|lt|min|max|f?abs|pow|fmod"
    "|a?(sin|cos|tan)h?|atan2|ceil|floor|round|exp|ln|log(10|1p)?|sqrt|rule(block)?|term|range|method|default|accu|act"
    "|real|function(_block)?|(de)?fuzzify|end_.*|var(_input|_output)?|co[ag][sf]?|[lmr]m|nc|[abn]?sum|prod|probor|bdif"
    "|(d|nip)(min|max)|trian|trape|gauss2?|gbell|d?sigm|cosine|singletons|einstein|hamacher",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Plain:
    """A base whose variables are all numbers and whose tests are all of terms. Its notes are for the user."""

    base: RuleBase
    notes: list[str]

    @property
    def name(self) -> str:
        return _identifier(self.base.title or "system")

    def note_unfit(self, tool: str, reason: str) -> None:
        """`reason` follows "which"."""
        if (note := f"This file is not for {tool}, which {reason}.") not in self.notes:
            self.notes.append(note)

    def with_identifiers(self, *, any_script: bool = False) -> Self:
        """With names of letters, digits and underscores only."""
        variables, identifier = self.base.variables, partial(_identifier, any_script=any_script)
        names = dict(zip(variables, distinct(map(identifier, variables), "variable"), strict=True))
        terms = {
            (name, term.name): new
            for name, each in variables.items()
            for term, new in zip(each.terms, distinct((identifier(t.name) for t in each.terms), "term"), strict=True)
        }
        self.notes.extend(f"{shown(old)} is called {new} here." for old, new in names.items() if old != new)

        def test(part: Condition) -> Condition:
            if isinstance(part, HasTerm):
                return replace(part, name=names[part.name], term=terms[part.name, part.term])
            return part

        def rename(each: Statement) -> Statement:
            if isinstance(each, Rule):
                said = (replace(c, name=names[c.name], value=terms[c.name, c.value or ""]) for c in each.conclusions)
                return replace(each, condition=rewritten(each.condition, test), conclusions=tuple(said))
            if not isinstance(each, Variable):
                return each
            formulas = (term.formula and renamed(term.formula, names.__getitem__) for term in each.terms)
            pairs = zip(each.terms, formulas, strict=True)
            own = (replace(term, name=terms[each.name, term.name], formula=formula) for term, formula in pairs)
            return replace(each, name=names[each.name], terms=tuple(own))

        return replace(self, base=self.base.with_statements(map(rename, self.base.statements)))

    def with_negated_terms_only(self) -> Self:
        """By De Morgan's laws, which hold where AND and OR are of one family."""
        conjunction, disjunction = self.base.operators
        are_dual = CONJUNCTIONS.index(conjunction) == DISJUNCTIONS.index(disjunction)

        def inwards(part: Condition, rule: Rule) -> Condition:
            match part:
                case Not(Not(operand)):
                    return inwards(operand, rule)
                case Not(Junction(operands) as junction) if are_dual:
                    dual = Or if isinstance(junction, And) else And
                    return dual(tuple(inwards(negated(each), rule) for each in operands))
                case Not(Junction()):
                    raise Unfit(rule, f"Rule {shown(rule.name)} has NOT before a bracket, which this format lacks.")
                case Junction(operands):
                    return replace(part, operands=tuple(inwards(each, rule) for each in operands))
            return part

        statements = (
            replace(each, condition=inwards(each.condition, each)) if isinstance(each, Rule) else each
            for each in self.base.statements
        )
        return replace(self, base=self.base.with_statements(statements))

    def blocks(self, *, by_aggregation: bool = False) -> Iterator[RuleBlock]:
        """The rules, each after those that it tests, cut so that a rule has one weight and a block one implication."""
        base, needs, depths = self.base, self.base.dependencies, dict[str, int]()
        for name in TopologicalSorter(needs).static_order():
            depths[name] = max((depths[used] + 1 for used in needs[name]), default=0)
        pieces: list[tuple[tuple[int, str, str], Rule]] = []
        usual = next((each.settings.implication for each in base.outputs.values() if each.settings.implication), "")
        for rule in base.rules.values():
            depth = max(depths[name] for name in names_in(rule.condition))
            alike: dict[tuple[tuple[int, str, str], float, int | None], list[Conclusion]] = {}
            for at, each in enumerate(rule.conclusions):
                settings = base.outputs[each.name].settings
                block = depth, settings.implication or usual, settings.aggregation if by_aggregation else ""
                # In fuzzylite a hedge would also act on the conclusions after it.
                apart = at if each.hedges or each.against else None
                alike.setdefault((block, each.weight, apart), []).append(each)
            pieces += ((block, replace(rule, conclusions=tuple(said))) for (block, _, _), said in alike.items())
        pieces.sort(key=lambda piece: piece[0])
        for (implication, aggregation), group in groupby(pieces, key=lambda piece: piece[0][1:]):
            rules = [rule for _, rule in group]
            yield RuleBlock("", line_of(rules[0]), *base.operators, implication, aggregation, rules=rules)


def _identifier(name: str, *, any_script: bool = False) -> str:
    letters = name if any_script else unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    word = name if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) else re.sub(r"\W+", "_", letters).strip("_")
    word = word if word[:1].isalpha() else f"v{word}"
    if word.lower().startswith("end_"):  # An ending would not tell it from FCL's END_VAR and the like.
        return f"v_{word}"
    return f"{word}_" if _RESERVED.fullmatch(word) else word
