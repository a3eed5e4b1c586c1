"""What a column of a table holds, in a few words."""

from collections.abc import Sequence

import numpy as np

from hes.arrays import Floats
from hes.cases.spelling import quote
from hes.counting import listed, shorten
from hes.explanation.wording import format_number, format_value, word_value
from hes.language.tree import Output, Variable

_MOST_LETTERS = 70


def name_kind(variable: Variable) -> str:
    if variable.kind == "number":
        return "date" if variable.is_date else "whole number" if variable.is_whole else "number"
    return "yes/no" if variable.kind == "fact" else variable.kind


def name_values(variable: Variable) -> list[str]:
    """Those of a fact, a category or a list, in the order in which they are counted."""
    if variable.kind == "fact":
        return ["no", "yes"]
    has_others = variable.kind == "category" and getattr(variable, "allows_others", False)
    return [*(word_value(variable, each) for each in variable.values), *["(other)"] * has_others]


def name_classes(output: Variable | None, classes: Sequence[str | None]) -> list[str]:
    if output is None:
        return ["all cases"]
    return ["no outcome" if each is None else word_value(output, each) for each in classes]


def name_bands(cuts: Sequence[float]) -> tuple[str, ...]:
    """The stretches that one or two numbers part. Each belongs to the lower one."""
    ends = list(map(format_number, cuts))
    return f"up to {ends[0]}", *["in between"] * (len(ends) - 1), f"over {ends[-1]}"


def describe_column(variable: Variable, values: Floats, misfits: int) -> list[str]:
    """Phrases. `values` has a row, or one for each value of a list, in which the `misfits` are NaN too."""
    known, phrases = values[0][~np.isnan(values[0])], []
    if variable.kind == "number" and len(known):
        phrases.append(_describe_span(variable, float(known.min()), float(known.max())))
    if variable.range:
        phrases.append(f"possible: {_describe_span(variable, *variable.range)}")
    if variable.values:
        phrases.append(_list_values(variable, known))
    elif variable.kind == "fact" and len(known):
        phrases.append(f"yes in {np.count_nonzero(known >= 0.5):,} of {len(known):,}")
    if unknown := values.shape[1] - len(known) - misfits:
        phrases.append(f"{unknown:,} unknown")
    if codes := [quote(code) for code, meaning in variable.codes if meaning is None]:
        phrases.append(f"{listed(codes, 'or', 4)} means unknown")
    if variable.blank is not None:
        phrases.append(f"an empty cell means {format_value(variable, variable.blank)}")
    return phrases + ["protected"] * variable.protected


def _list_values(variable: Variable, known: Floats) -> str:
    words = [word_value(variable, each) for each in variable.values]
    if isinstance(variable, Output):
        counts = np.bincount(known.astype(np.intp), minlength=len(words)).tolist()
        words = [f"{word} ({count:,})" for word, count in zip(words, counts, strict=True)]
    fitting = int(np.searchsorted(np.cumsum([len(word) + 2 for word in words]), _MOST_LETTERS))
    return ", ".join(shorten(words, max(fitting, 2) + 1)) + " or any other" * getattr(variable, "allows_others", False)


def _describe_span(variable: Variable, *ends: float) -> str:
    texts = (format_number(variable.as_value(end if end % 1 == 0 else float(f"{end:.7g}"))) for end in ends)
    return f"{' to '.join(dict.fromkeys(texts))} {variable.unit}".rstrip()
