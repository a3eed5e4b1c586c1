"""From another tool's system to a tidy rule base that gives the same answers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from hes.errors import did_you_mean
from hes.exchange.syntax import rename_quantities
from hes.exchange.system import (
    ANY,
    LINEAR,
    FormatFault,
    RuleBlock,
    System,
    SystemVariable,
    line_of,
    make_distinct,
    on_line,
    quote,
)
from hes.exchange.terms import refuse_singletons, span
from hes.language.conditions import And, Condition, HasTerm, Junction, Not, Or, leaves, negate, walk
from hes.language.edits import with_comments_above
from hes.language.faults import MAX_INPUTS, MAX_RULES
from hes.language.linear import Linear
from hes.language.parser import parse_partially
from hes.language.printer import print_number, print_rules, print_statement
from hes.language.source import Comments, fold
from hes.language.tree import (
    USUAL_OPERATORS,
    WEIGHTED_METHODS,
    Conclusion,
    Default,
    Input,
    Logic,
    LogicChoice,
    Output,
    Rule,
    RuleBase,
    Statement,
    Term,
    Title,
)


def import_system(system: System, origin: str) -> RuleBase:
    """Each statement's place is its line in the file that was read, which the opening comment calls `origin`."""
    base = _Importer(system).base(origin)
    text = print_rules(base)
    if faults := parse_partially(text).faults:
        # Only a statement starts a line with a letter.
        index = sum(line[:1].isalpha() for line in text.split("\n")[: faults[0].place.line]) - 1
        raise FormatFault(base.statements[max(index, 0)], faults[0].message)
    refuse_singletons(base)
    return base


class _Importer:
    def __init__(self, system: System) -> None:
        self.system = system
        if len(system.variables) > MAX_INPUTS or sum(len(block.rules) for block in system.blocks) > MAX_RULES:
            raise FormatFault(1, f"This file is past the limits of {MAX_INPUTS:,} variables and {MAX_RULES:,} rules.")
        self.names = Names(((each.name, each.line) for each in system.variables), "variable")
        self.variables = {self.names.ours[each.name]: each for each in system.variables}
        for each in system.variables:
            rename_hidden_terms(each, system.notes)
        self.terms = {
            name: Names(((term.name, line_of(term)) for term in each.terms), f"term of {quote(each.name)}")
            for name, each in self.variables.items()
        }
        self.inputs = [name for name, each in self.variables.items() if not each.is_output]
        self.outputs = [name for name, each in self.variables.items() if each.is_output and each.enabled]
        self.kept: list[tuple[RuleBlock, Condition | None, tuple[Conclusion, ...]]] = []
        system.notes += (f"{old} is called {new} here." for old, new in self.names.ours.items() if old != new)

    def base(self, origin: str) -> RuleBase:
        system = self.system
        if not self.outputs:
            raise FormatFault(1, "This file declares no output that is enabled, so there is nothing to convert.")
        system.notes += (
            f"{name} is disabled, so {'it is left out' if each.is_output else 'every test of it counts as 0'}."
            for name, each in self.variables.items()
            if not each.enabled
        )
        rules, closing = self._rules()
        statements: list[Statement] = [Title(system.name)] if system.name.strip() else []
        statements.append(self._logic())
        statements += map(self._input, self.inputs)
        statements += map(self._output, self.outputs)
        preamble = (text for line, text in system.above.items() if line < system.line)
        opening = [f"Converted from {origin}.", *preamble, system.description, *system.notes]
        if any(isinstance(each, Input) and each.usual and not each.clamped for each in statements):
            opening.append("USUALLY is a variable's range in that file. Values outside it are answered too.")
        statements[0] = with_comments_above(statements[0], _as_comments(opening))
        return RuleBase((*statements, *rules), closing)

    def _comments(self, line: int, *leading: str) -> Comments:
        first = line
        while first - 1 in self.system.above:
            first -= 1
        above = _as_comments(self.system.above[each] for each in range(first, line))
        return Comments((*leading, *above), _as_comments([self.system.beside.pop(line, "")]))

    def _input(self, name: str) -> Input:
        each = self.variables[name]
        terms = tuple(self._term(name, term) for term in each.terms)
        for term in terms:
            if term.formula:
                raise FormatFault(
                    term, f"{quote(term.name)} is a number or formula, and an input's terms must be shapes."
                )
        comments = self._comments(each.line, "", *_as_comments([each.description]))
        usual, clamped = each.range, each.clamped and each.range is not None
        return Input(name, terms=terms, usual=usual, clamped=clamped, comments=comments, place=on_line(each.line))

    def _output(self, name: str) -> Output:
        each, is_mamdani = self.variables[name], self.variables[name].method not in WEIGHTED_METHODS
        if not each.method:
            raise FormatFault(each.line, f"The output {quote(name)} names no defuzzification method.")
        terms = tuple(self._term(name, term) for term in each.terms)
        if is_mamdani and (term := next((term for term in terms if term.formula), None)):
            raise FormatFault(term, f"{quote(term.name)} is a number or formula, and {each.method} needs shapes.")
        if each.needs_formulas and (term := next((term for term in terms if not term.formula), None)):
            raise FormatFault(term, f"{quote(term.name)} is a shape, and TakagiSugeno needs numbers or formulas.")
        comments = self._comments(each.line, "", *_as_comments([each.description]))
        output = Output(name, "number", terms=terms, otherwise=each.otherwise, comments=comments)
        low, high = extent = each.range or (is_mamdani and span(terms)) or (0, 0)
        holds_default = each.otherwise is None or low <= each.otherwise <= high
        if low < high and is_mamdani and holds_default and not each.clamped:
            output = replace(output, range=extent)
        elif low < high:
            output = replace(output, usual=extent, clamped=each.clamped)
        return replace(self._with_settings(output, each), place=on_line(each.line))

    def _with_settings(self, output: Output, each: SystemVariable) -> Output:
        """Only what differs from our defaults is stated."""
        if each.method != output.settings.method:
            output = replace(output, method=each.method)
        said = [(block, one) for block, _, conclusions in self.kept for one in conclusions if one.name == output.name]
        blocks, about = [block for block, _ in said], f"for {quote(output.name)}"
        stated = {"aggregation": each.aggregation or _shared_operator(blocks, "aggregation", about)}
        if output.settings.style == "mamdani":
            stated["implication"] = _shared_operator(blocks, "implication", about)
            for word, choice in stated.items():
                if said and not choice:
                    raise FormatFault(each.line, f"The rules {about} need an {word} operator, and the file names none.")
            if any(one.hedges or one.against for _, one in said):
                stated["hedging"] = each.hedging
        changed = {word: choice for word, choice in stated.items() if choice != getattr(output.settings, word)}
        return replace(output, **changed)  # type: ignore[arg-type]

    def _term(self, owner: str, term: Term) -> Term:
        line = line_of(term)
        term = replace(term, name=self.terms[owner].ours[term.name], comments=self._comments(line))
        if term.shape == LINEAR:
            if len(term.points) - len(self.inputs) not in (0, 1):
                raise FormatFault(line, f"{quote(term.name)} needs a factor for each of {len(self.inputs)} inputs.")
            form = Linear(dict(zip(self.inputs, term.points, strict=False)), (*term.points, 0.0)[len(self.inputs)])
            return replace(term, shape="formula", points=(), formula=form.formula())

        def quantity(name: str) -> str:
            if name == "x" and name not in self.names.ours:
                raise FormatFault(line, f"{quote(term.name)} is a Function of x, which cannot be carried over.")
            earlier = self.outputs[: self.outputs.index(owner)] if owner in self.outputs else []
            if (found := self.names.find(name, line)) not in self.inputs + earlier:
                raise FormatFault(line, f"{quote(term.name)} uses {quote(name)} as it was in the previous case.")
            return found

        return replace(term, formula=rename_quantities(term.formula, quantity)) if term.formula else term

    def _logic(self) -> LogicChoice:
        used = []
        for kind, word in ((And, "conjunction"), (Or, "disjunction")):
            users = [block for block, test, _ in self.kept if test and any(isinstance(p, kind) for p in walk(test))]
            used.append(_shared_operator(users, word, f"for {kind.__name__.upper()}"))
            if users and not used[-1]:
                raise FormatFault(
                    users[0].line, f"These rules use {kind.__name__.upper()}, and the file names no {word}."
                )
        stated = next((block.conjunction for block in self.system.blocks), "")
        logic: Logic = "minmax" if (used[0] or used[1] or stated) in ("min", "max", "") else "additive"
        choices = ("" if each == usual else each for each, usual in zip(used, USUAL_OPERATORS[logic], strict=True))
        return LogicChoice(logic, *choices)

    def _rules(self) -> tuple[list[Statement], tuple[str, ...]]:
        """Those that can fire, and the comments that come after the last of them."""
        statements: list[Statement] = []
        waiting: list[str] = []
        names = iter(make_distinct((rule.name for block in self.system.blocks for rule in block.rules), "r"))
        for block in self.system.blocks:
            waiting += ["", *_as_comments([block.name if len(self.system.blocks) > 1 else "", block.description])]
            for rule in block.rules:
                made = list(self._rule(block, replace(rule, name=next(names)), waiting))
                if made:
                    made[0] = replace(made[0], comments=self._comments(line_of(rule), *waiting))
                    statements += made
                    waiting = []
        self._check_chains(statements)
        return statements, tuple(waiting)

    def _rule(self, block: RuleBlock, rule: Rule, remarks: list[str]) -> Iterator[Statement]:
        line = line_of(rule)
        condition = self._condition(rule.condition, line)
        stated = tuple(self._conclusion(each, line) for each in rule.conclusions)
        conclusions = tuple(each for each in stated if each.name in self.outputs and each.weight)
        for each in stated:
            if each.against and self.variables[each.name].hedging == "strength" and not (condition and each.weight):
                raise FormatFault(line, "A negated conclusion of a rule that can never fire cannot be carried over.")
        if not (block.enabled and conclusions and condition):
            self.system.notes.append(f"The rule on line {line} is disabled or can never fire, so it is a comment.")
            shown_as = rule.condition if isinstance(condition, bool) else condition
            remarks += _as_comments(print_statement(Rule(rule.name, shown_as, stated)).split("\n"))
        elif condition is True:
            self.kept.append((block, None, conclusions))
            yield from (Default(each, place=rule.place) for each in conclusions)
        else:
            self.kept.append((block, condition, conclusions))
            yield replace(rule, condition=condition, conclusions=conclusions)

    def _conclusion(self, conclusion: Conclusion, line: int) -> Conclusion:
        name = self.names.find(conclusion.name, line)
        if not self.variables[name].is_output:
            raise FormatFault(line, f"{quote(name)} is an input, so a rule cannot conclude it.")
        if not 0 <= conclusion.weight <= 1:
            raise FormatFault(
                line, f"The weight {print_number(conclusion.weight)} is out of range: it must be from 0 to 1."
            )
        return replace(conclusion, name=name, value=self.terms[name].find(conclusion.value or "", line))

    def _condition(self, condition: Condition, line: int) -> Condition | bool:
        """With our names, and without the parts that always or never hold."""
        match condition:
            case HasTerm(name, term) | Not(HasTerm(name, term)) if not self.variables[
                self.names.find(name, line)
            ].enabled:
                return False
            case HasTerm(name, term):
                name = self.names.find(name, line)
                if term == ANY and "any" not in self.terms[name].ours:
                    return True
                return replace(condition, name=name, term=self.terms[name].find(term or "any", line))
            case Not(operand):
                inner = self._condition(operand, line)
                return not inner if isinstance(inner, bool) else negate(inner)
        assert isinstance(condition, Junction)
        parts, decides = [self._condition(each, line) for each in condition.operands], isinstance(condition, Or)
        if any(part is decides for part in parts):
            return decides
        left = tuple(part for part in parts if not isinstance(part, bool))
        if not left:
            return not decides
        return replace(condition, operands=left) if len(left) > 1 else left[0]

    def _check_chains(self, statements: list[Statement]) -> None:
        """There, a test of an output sees only the rules before it. Here it sees them all, and stops at 1."""
        total = Counter((each.name, each.value) for _, _, conclusions in self.kept for each in conclusions)
        so_far = Counter[tuple[str, str | None]]()
        for statement in statements:
            assert isinstance(statement, Rule | Default)
            for test in leaves(statement.condition) if isinstance(statement, Rule) else ():
                if isinstance(test, HasTerm) and test.name in self.outputs:
                    self._check_chain(test, so_far[test.name, test.term], total[test.name, test.term])
            said = statement.conclusions if isinstance(statement, Rule) else [statement.conclusion]
            so_far.update((each.name, each.value) for each in said)

    def _check_chain(self, test: HasTerm, so_far: int, total: int) -> None:
        """The counts are of the rules that conclude the tested term."""
        what = f"The test {quote(f'{test.name} is {test.term}')} cannot be carried over"
        if so_far < total:
            raise FormatFault(test, f"{what}: it comes before a rule that concludes that term. Put it after them all.")
        if total > 1 and self.variables[test.name].aggregation in ("", "sum"):
            raise FormatFault(test, f"{what}: it is a sum of several rules, which may exceed 1.")


def _shared_operator(blocks: list[RuleBlock], operator: str, purpose: str) -> str:
    for block in blocks:
        if (own := getattr(block, operator)) != (first := getattr(blocks[0], operator)):
            raise FormatFault(
                block.line,
                f"The rule block {quote(block.name)} has the {operator} {own or 'none'} {purpose}, and the one on line "
                f"{blocks[0].line} has {first or 'none'}. Only one can be carried over.",
            )
    return str(getattr(blocks[0], operator)) if blocks else ""


def _as_comments(texts: Iterable[str]) -> tuple[str, ...]:
    """As comments, each on one line whatever it holds."""
    lines = ("".join(each if each.isprintable() else " " for each in text).strip() for text in texts)
    return tuple(f"# {line}" for line in lines if line)


class Names:
    """A file's own spellings, and ours, which must differ in more than letter case."""

    def __init__(self, declared: Iterable[tuple[str, int]], noun: str) -> None:
        self.noun, lines = noun, dict[str, int]()
        for name, line in declared:
            if name in lines:
                raise FormatFault(line, f"{quote(name)} is repeated: line {lines[name]} has a {noun} of that name.")
            lines[name] = line
        self.ours = dict(zip(lines, make_distinct(lines, noun.split()[0]), strict=True))
        self._loose = {fold(name): name for name in reversed(lines)}

    def find(self, name: str, line: int) -> str:
        if name not in self.ours and fold(name) not in self._loose:
            raise FormatFault(line, f"{quote(name)} is not a declared {self.noun}.{did_you_mean(name[:60], self.ours)}")
        return self.ours[name if name in self.ours else self._loose[fold(name)]]


def rename_hidden_terms(variable: SystemVariable, notes: list[str]) -> None:
    """Of several terms with one name, rules see the last, as in pyfuzzylite and jFuzzyLogic."""
    names = [term.name for term in variable.terms]
    if len(set(names)) == len(names):
        return
    last = {name: at for at, name in enumerate(names)}
    numbered = make_distinct([*last, *names], "term")[len(last) :]  # Each name is taken by then, so all get a number.
    variable.terms = [
        term if last[term.name] == at else replace(term, name=numbered[at]) for at, term in enumerate(variable.terms)
    ]
    notes.append(f"Several terms of {variable.name} have one name. The rules use the last, and the others are renamed.")
