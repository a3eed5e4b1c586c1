"""Answers as the columns that `hes run` adds to a table."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import NO_CLASS, Answers, Verdict
from hes.engine.estimates import Estimates

_INVALID = "invalid"
VERDICTS = (*(verdict.word for verdict in Verdict), _INVALID)
_CONCLUDED = Verdict.CONCLUDED.value


class CodedColumn(NamedTuple):
    """A column of text, as positions among its labels. -1 is an empty cell."""

    codes: Ints
    labels: tuple[str, ...]


def answer_columns(answers: Mapping[str, Answers]) -> dict[str, CodedColumn | Floats]:
    columns: dict[str, CodedColumn | Floats] = {}
    for name, each in answers.items():
        if isinstance(each, Estimates):
            columns |= _estimate_columns(name, each)
            continue
        classes = each.output.values
        concluded = np.where(each.verdict == _CONCLUDED, each.answer, NO_CLASS)
        network = np.full(len(concluded), NO_CLASS) if each.network is None else each.network
        columns[f"{name}_conclusion"] = CodedColumn(concluded, classes)
        columns[f"{name}_verdict"] = CodedColumn(each.verdict, VERDICTS)
        columns[f"{name}_rules"] = CodedColumn(each.answer, classes)
        columns[f"{name}_network"] = CodedColumn(network, classes)
        # Rounded, so that the order in which votes were added never shows; adding zero drops the sign of -0.
        scores = each.scores.round(12) + 0.0
        for position, value in enumerate(classes):
            columns[f"{name}_score_{value}"] = scores[position]
    return columns


def over_all_rows(columns: dict[str, CodedColumn | Floats], valid: Flags) -> dict[str, CodedColumn | Floats]:
    """The columns with a cell for each skipped row too: `invalid` for a verdict, and otherwise empty."""
    spread: dict[str, CodedColumn | Floats] = {}
    for heading, column in columns.items():
        if isinstance(column, CodedColumn):
            codes = np.full(len(valid), VERDICTS.index(_INVALID) if column.labels is VERDICTS else -1)
            codes[valid] = column.codes
            spread[heading] = CodedColumn(codes, column.labels)
        else:
            spread[heading] = numbers = np.full(len(valid), np.nan)
            numbers[valid] = column
    return spread


def _estimate_columns(name: str, estimates: Estimates) -> dict[str, CodedColumn | Floats]:
    extent, network = estimates.output.extent, estimates.network_value
    # Eleven digits of the range, so that 20 does not show as 20.00000000000005, and four decimals however wide it is.
    digits = min(max(11 - math.ceil(math.log10(extent[1] - extent[0])), 4), 200) if extent else None

    def rounded(values: Floats) -> Floats:
        if digits is None:
            return values
        tame = values.clip(-1e100, 1e100)  # Rounding multiplies, which would turn a huge value into infinity.
        return np.where(tame == values, tame.round(digits) + 0.0, values)

    value = rounded(estimates.value)
    low, high = np.broadcast_to(value if estimates.intervals is None else rounded(estimates.bounds), (2, len(value)))
    return {
        f"{name}_conclusion": np.where(estimates.verdict == _CONCLUDED, value, np.nan),
        f"{name}_verdict": CodedColumn(estimates.verdict, VERDICTS),
        f"{name}_rules": value,
        f"{name}_network": np.broadcast_to(np.nan, len(value)) if network is None else rounded(network),
        f"{name}_low": low,
        f"{name}_high": high,
    }
