"""Texts that could pass for a category's value, or for some other value, and are not."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import product

from hes.files import USUAL_ENCODINGS

ENCODING_ADVICE = f"Save the file as CSV (UTF-8), or name its encoding with --encoding, such as {USUAL_ENCODINGS}."
_WRITTEN_IN = (
    *("utf-8", "mac-roman", "mac-latin2", "mac-cyrillic", "iso8859-2", "iso8859-15", "koi8-r"),
    *(f"cp{page}" for page in (437, 850, 852, 857, 866, 874, 932, 936, 949, 950, *range(1250, 1259))),
)
_READ_AS = ("cp1252", "latin-1", "mac-roman", "cp850", "cp437", "cp1250", "cp1251", "utf-8")
_NEVER_TYPED = re.compile("[\x80-\x9f\ufffd]")
_BETWEEN_VALUES = re.compile(r"""[,;|/+&\n\[\]{}"]|(?<!\w)'|'(?!\w)|\band\b""")
_ALLELES = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)


def garblings(text: str) -> Iterator[str]:
    """What becomes of the text when it is saved in one encoding and read in another."""
    cased = {text, text.lower(), text.upper(), text.title()}
    for form in {unicodedata.normalize(how, each) for how in ("NFC", "NFD") for each in cased}:
        for saved, read in product({form.encode(written, "replace") for written in _WRITTEN_IN}, _READ_AS):
            yield saved.decode(read, "replace")
        for read in _READ_AS:
            yield form.encode(errors="replace").decode(read, "replace").encode().decode(read, "replace")
        yield form.encode("ascii", "replace").decode()
        yield form.encode(errors="replace").decode("ascii", "replace").replace("\ufffd", "?")


def is_garbled(text: str) -> bool:
    """Whether that shows without knowing what was meant: it has stray control codes, or is UTF-8 read bytewise."""
    with suppress(UnicodeError):
        if text.encode("cp1252").decode() != text:
            return True
    return bool(_NEVER_TYPED.search(text))


def without_accents(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFD", text) if not unicodedata.combining(each))


def listed_values(text: str) -> list[str]:
    """The parts of `rash; fever` or `['rash']`, and none for a text that is no list."""
    parts = [part for part in _BETWEEN_VALUES.split(text) if part.strip()]
    return parts if len(parts) > 1 or text.startswith(("[", "{", "(")) else []


def are_genotypes(spellings: Collection[str]) -> bool:
    """Whether these spellings of one text are like AA, Aa and aa. Ii is more likely a Roman two."""
    return any(
        _ALLELES.fullmatch(each) and not (each.isupper() or each.islower() or each == "Ii") for each in spellings
    )


def possible_genotypes(values: Collection[str]) -> list[str]:
    """Those like AA or aabb, unless other short codes show what they are: II beside III, or mm beside cm."""
    paired = [value for value in values if _ALLELES.fullmatch(value)]
    return [] if any(len(value) <= 3 and value.isalpha() and value not in paired for value in values) else paired
