"""Values as people type them, on the command line or in a consultation."""

import re
from collections.abc import Mapping, Sequence
from datetime import date

from hes.cases.spelling import normalise, quote
from hes.cases.values import parse_given, parse_value
from hes.errors import CaseError
from hes.explanation.wording import to_plain, word_value
from hes.language.meaning import crisp_facts
from hes.language.tree import Input, RuleBase, Value

GivenValues = Mapping[str, object] | Sequence[str]  # By input, or as texts of the form `NAME=VALUE`.

# How sure somebody is of a yes/no fact.
DEGREES = {
    "definitely": 1.0,
    "very likely": 0.9,
    "probably": 0.75,
    "likely": 0.75,
    "maybe": 0.5,
    "perhaps": 0.5,
    "possibly": 0.5,
    "probably not": 0.25,
    "unlikely": 0.25,
    "very unlikely": 0.1,
    "definitely not": 0.0,
}
TODAY = "today"
_UNKNOWN = ("don't know", "dont know", "do not know", "not known", "skip")
_BETWEEN = re.compile(r"[,;]")
_NUMBERS = re.compile(r"(?:[0-9\s,;]|and)+")
_EVERYDAY = {normalise(word): value for word, value in {**DEGREES, **dict.fromkeys(_UNKNOWN)}.items()}


def is_declared(variable: Input, text: str) -> bool:
    """Whether the base itself gives this text a meaning, which then comes before any other."""
    return normalise(text) in _find_meanings(variable)


def _find_meanings(variable: Input) -> dict[str, str]:
    """Each declared word, with the text that a case file has for it. A label counts if it can mean nothing else."""
    labels = [normalise(label) for _, label in variable.value_labels]
    unique = {
        label: value
        for label, (value, _) in zip(labels, variable.value_labels, strict=True)
        if labels.count(label) == 1
    }
    return unique | {normalise(word): word for word in (*dict(variable.codes), *variable.members)}


def word_choices(variable: Input) -> list[str]:
    """Its values or terms as people see them, each in words that can be typed back."""
    meanings, words = _find_meanings(variable), {each: word_value(variable, each) for each in variable.members}
    return [word if meanings.get(normalise(word)) == value else value for value, word in words.items()]


def is_numbered(variable: Input) -> bool:
    """Whether it is a list whose values may be picked by their numbers."""
    return variable.kind == "list" and not any(map(str.isdigit, _find_meanings(variable)))


def _remove_labels(variable: Input, text: str) -> str:
    """The text as a case file would have it."""
    meanings = _find_meanings(variable)
    if variable.kind != "list":
        meant = meanings.get(normalise(text), text)
        return text if normalise(meant) == normalise(text) else meant  # Letter case may tell two values apart.
    if is_numbered(variable):
        meanings |= {str(number): value for number, value in enumerate(variable.values, 1)}
        text = re.sub(r"(?<=[0-9])\s+(and\s+)?(?=[0-9])", ",", text) if _NUMBERS.fullmatch(text) else text
    # A label may hold commas of its own, so the longest run of parts that is one comes first.
    by_parts = {tuple(each.strip("_") for each in _BETWEEN.split(word)): value for word, value in meanings.items()}
    parts, values = _BETWEEN.split(text), []
    while parts:
        runs = (tuple(map(normalise, parts[:count])) for count in range(max(map(len, by_parts)), 0, -1))
        run = next(filter(by_parts.__contains__, runs), ())
        values.append(by_parts.get(run, parts[0]))
        del parts[: len(run) or 1]
    return ";".join(values)


def parse_typed(variable: Input, text: object, *, is_crisp: bool = False, today: date | None = None) -> Value:
    """What a cell could hold, a label, or an everyday word for not knowing or, unless `is_crisp`, for a degree."""
    if not isinstance(text, str):
        return parse_value(variable, text)
    word = normalise(text)
    if today and word == TODAY and variable.is_date and not is_declared(variable, text):
        return parse_value(variable, today)  # Kept as this date, so that the case reads the same tomorrow.
    if word in _EVERYDAY and (variable.kind == "fact" or _EVERYDAY[word] is None) and not is_declared(variable, text):
        if is_crisp and is_partial(_EVERYDAY[word]):
            raise CaseError(needs_yes_or_no(variable.name))
        return _EVERYDAY[word]
    return parse_value(variable, _remove_labels(variable, text))


def is_partial(degree: Value) -> bool:
    return degree not in (None, 0, 1)


def needs_yes_or_no(name: str) -> str:
    return f"{name} needs yes, no or unknown, because a score counts it or a decisive rule tests it."


def as_typed(variable: Input, value: Value) -> str:
    """The text that gives this value."""
    if value is None:
        return "don't know" if is_declared(variable, "unknown") else "unknown"
    return str(to_plain(variable, value))


def find_input(base: RuleBase, name: str) -> Input:
    """By its name or its label."""
    labelled = [each.name for each in base.every(Input) if each.label and normalise(each.label) == normalise(name)]
    if len(labelled) == 1 and normalise(name) not in map(normalise, (*base.inputs, *base.lists)):
        return base.declaration_of(labelled[0])
    found = parse_given(base, {name: "unknown"})
    if not found:
        raise CaseError(f"{quote(name)} is an output, which the rules work out, so a case cannot give it.")
    first = next(iter(found))
    return base.declaration_of(first) if len(found) > 1 else base.inputs[first]


def parse_settings(base: RuleBase, given: GivenValues, today: date | None = None) -> dict[str, Value]:
    """A list gives its facts. All faults are reported together."""
    values: dict[str, Value] = {}
    faults, crisp = [], crisp_facts(base)
    if not isinstance(given, list | tuple) and not hasattr(given, "items"):
        raise CaseError(f'Give values by their inputs, such as {{"age": 63}}, not as a {type(given).__name__}.')
    for name, text in given.items() if hasattr(given, "items") else (str(pair).partition("=")[::2] for pair in given):
        try:
            variable = find_input(base, str(name).strip())
            value = parse_typed(
                variable, text.strip() if isinstance(text, str) else text, is_crisp=variable.name in crisp, today=today
            )
            if any(values.setdefault(key, each) != each for key, each in variable.spread(value).items()):
                raise CaseError(f"{variable.name} is given twice, with different values.")
        except CaseError as error:
            faults.append(str(error))
    if faults:
        raise CaseError("\n".join(faults))
    return values
