"""Dates and times as people write them, in the order in which they happened."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import numpy as np

from hes.arrays import Floats
from hes.cases.spelling import quote
from hes.errors import CaseError

_CLOCK = re.compile(r"(.*?)[\sT,]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)
_QUARTER = re.compile(r"(\d{4}) ?q([1-4])|q([1-4]) ?(\d{4})", re.IGNORECASE)
_GAPS = re.compile(r"[\s/.,-]+")
_PLAIN_FORMATS = ("%Y %m %d", "%Y %m", "%m %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y")
_SHORT_FORMATS = ("%d %b %y", "%b %y")  # As Excel shows a day and a month.
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")


def read_dates(texts: Sequence[str]) -> Floats:
    """In seconds from 1970, with NaN for a text that is no date. Whether days or months come first holds for all."""
    read_day = cache(_read_day)  # Many times fall on one day.
    by_day, by_month = np.array([_read_both_ways(text, read_day) for text in texts]).reshape(-1, 2).T
    lacking = np.isnan(by_day).sum(), np.isnan(by_month).sum()
    if lacking[0] != lacking[1]:
        return np.asarray(by_day if lacking[0] < lacking[1] else by_month)
    both = np.flatnonzero(~np.isnan(by_day + by_month))
    if (np.unique(by_day[both], return_inverse=True)[1] != np.unique(by_month[both], return_inverse=True)[1]).any():
        example = texts[both[by_day[both] != by_month[both]][0]]
        raise CaseError(
            f"{quote(example)} is ambiguous: no date shows whether the day or the month comes first. "
            "Write the dates as 2024-03-31, or save the table as a workbook."
        )
    return np.asarray(by_day)


def _read_both_ways(text: str, read_day: Callable[[str], tuple[float, float]]) -> tuple[float, float]:
    """With the day first, and with the month first."""
    with suppress(ValueError):
        return (seconds := _count_seconds(datetime.fromisoformat(text))), seconds
    if not (clock := _CLOCK.fullmatch(text)):
        return read_day(text)
    hours = int(clock[2]) % 12 + 12 * (clock[5].lower() == "p") if clock[5] else int(clock[2])
    seconds = 3600 * hours + 60 * int(clock[3]) + float(clock[4] or 0)
    by_day, by_month = read_day(clock[1])
    return by_day + seconds, by_month + seconds


def _read_day(text: str) -> tuple[float, float]:
    words = _GAPS.sub(" ", text).strip()
    if quarter := _QUARTER.fullmatch(words):
        words = f"{quarter[1] or quarter[4]} {3 * int(quarter[2] or quarter[3]) - 2}"
    if not math.isnan(plain := _parse(words, (*_PLAIN_FORMATS, *_SHORT_FORMATS))):
        return plain, plain
    by_day = _parse(words, _DAY_FIRST)
    return by_day, by_day if "." in text else _parse(words, _MONTH_FIRST)  # With points, the day always comes first.


def _parse(words: str, formats: Sequence[str]) -> float:
    for each in formats:
        with suppress(ValueError):
            return _count_seconds(datetime.strptime(words, each))
    return math.nan


def _count_seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
