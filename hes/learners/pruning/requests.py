"""What the user asks by name to have taken out."""

from collections.abc import Iterable, Iterator

from hes.errors import SettingError, did_you_mean
from hes.language.conditions import HasTerm, OneOf, leaves
from hes.language.meaning import locked_parts, needed_by
from hes.language.source import fold
from hes.language.tree import Rule, RuleBase
from hes.learners.pruning.cuts import Cut


def requested_cuts(base: RuleBase, variables: Iterable[str], terms: Iterable[str], rules: Iterable[str]) -> list[Cut]:
    """A term is named as `variable.term`. What is locked, or used by no rule, is refused."""
    cuts = [Cut("variable", _declared(name, [*base.inputs, *base.derived], "input")) for name in variables]
    cuts += [_term(base, text) for text in terms]
    cuts += [Cut("rule", _declared(name, base.rules, "rule")) for name in rules]
    locked = locked_parts(base).rules
    for cut in cuts:
        users = [rule for rule in base.rules.values() if _touches(base, cut, rule)]
        reasons = [*(_lock_on(base, rule) for rule in users if rule.name in locked), *_formulas_with(base, cut)]
        if reasons or not users:
            raise SettingError(f"Cannot drop {cut}: {reasons[0] if reasons else 'no rule uses it'}.")
    return list(dict.fromkeys(cuts))


def _lock_on(base: RuleBase, rule: Rule) -> str:
    """Why a rule among the locked parts must not change."""
    if rule.standing != "open":
        return f"that would change the {rule.standing.upper()} rule {rule.name}"
    holder, concept = next(
        (holder, each.name)
        for holder in base.rules.values()
        if holder.standing != "open"
        for each in rule.conclusions
        if each.name in needed_by(base, [holder.condition], short_of=base.outputs)
    )
    return f"that would change {concept}, on which the {holder.standing.upper()} rule {holder.name} rests"


def _formulas_with(base: RuleBase, cut: Cut) -> Iterator[str]:
    """A variable can be taken out of a condition, but not out of the formula that a rule concludes."""
    said = {(each.name, each.value) for each in base.conclusions} if cut.kind == "variable" else set()
    for name, output in base.outputs.items():
        for term in output.terms:
            if term.formula and (name, term.name) in said and cut.name in needed_by(base, [term.formula], base.outputs):
                yield f"the formula of {name}.{term.name} needs it"


def _declared(name: str, known: Iterable[str], noun: str) -> str:
    spellings = {fold(each): each for each in known}
    if fold(name.strip()) not in spellings:
        raise SettingError(f"There is no {noun} {name!r} to drop.{did_you_mean(name, spellings.values())}")
    return spellings[fold(name.strip())]


def _term(base: RuleBase, text: str) -> Cut:
    variables = (*base.inputs.values(), *base.derived.values())
    cuts = {f"{each.name}.{term}": Cut("set", each.name, term) for each in variables for term in each.members}
    if "." not in text:
        raise SettingError(f"Name the term to drop with its input, as in {next(iter(cuts), 'age.old')}, not {text!r}.")
    if fold(text.partition(".")[0].strip()) in map(fold, base.outputs):
        raise SettingError(f"Cannot drop {text}: it belongs to an output. Drop the rules that conclude it instead.")
    return cuts[_declared(text, cuts, "term")]


def _touches(base: RuleBase, cut: Cut, rule: Rule) -> bool:
    if cut.kind == "rule":
        return rule.name == cut.name
    tests = leaves(rule.condition)
    if cut.kind == "variable":
        derived = [each.name for each in tests if each.name in base.derived]
        return any(each.name == cut.name for each in tests) or bool(derived and cut.name in needed_by(base, derived))
    return any(
        each.name == cut.name and cut.term in (each.values if isinstance(each, OneOf) else [each.term])
        for each in tests
        if isinstance(each, HasTerm | OneOf)
    )
