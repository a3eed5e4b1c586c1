"""The names that another tool's file declares, and what they are called here."""

from collections.abc import Iterable
from dataclasses import replace

from hes.errors import did_you_mean
from hes.exchange.system import Declared, Unfit, distinct, shown
from hes.language.source import fold


class Names:
    """A file's own spellings, and ours, which must differ in more than letter case."""

    def __init__(self, declared: Iterable[tuple[str, int]], noun: str) -> None:
        self.noun, lines = noun, dict[str, int]()
        for name, line in declared:
            if name in lines:
                raise Unfit(line, f"{shown(name)} is repeated: line {lines[name]} has a {noun} of that name.")
            lines[name] = line
        self.ours = dict(zip(lines, distinct(lines, noun.split()[0]), strict=True))
        self._loose = {fold(name): name for name in reversed(lines)}

    def declared(self, name: str, line: int) -> str:
        if name not in self.ours and fold(name) not in self._loose:
            raise Unfit(line, f"{shown(name)} is not a declared {self.noun}.{did_you_mean(name[:60], self.ours)}")
        return name if name in self.ours else self._loose[fold(name)]

    def find(self, name: str, line: int) -> str:
        return self.ours[self.declared(name, line)]


def rename_hidden_terms(variable: Declared, notes: list[str]) -> None:
    """Of several terms with one name, rules see the last, as in pyfuzzylite and jFuzzyLogic."""
    names = [term.name for term in variable.terms]
    if len(set(names)) == len(names):
        return
    last = {name: at for at, name in enumerate(names)}
    numbered = distinct([*last, *names], "term")[len(last) :]  # Each name is taken by then, so all get a number.
    variable.terms = [
        term if last[term.name] == at else replace(term, name=numbered[at]) for at, term in enumerate(variable.terms)
    ]
    notes.append(f"Several terms of {variable.name} have one name. The rules use the last, and the others are renamed.")
