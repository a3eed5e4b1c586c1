"""Names for what a program declares."""

import unicodedata
from collections.abc import Iterable
from itertools import count

from hes.language.source import fold
from hes.language.words import is_plain

_SPOKEN = str.maketrans({"%": " percent ", "<": " under ", ">": " over ", "+": " plus ", "'": "", "’": ""})


def tidy_name(text: str, taken: Iterable[str] = ()) -> str:
    """A name in lower case that needs no quotes and is none of those taken: `Max. rate (%)` is `max_rate_percent`."""
    letters = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).translate(_SPOKEN).lower())
    name = "_".join("".join(each if each != "_" and is_plain(f"x{each}") else " " for each in letters).split()) or "x"
    if not is_plain(name):
        name = f"{name}_" if name.isidentifier() else f"x_{name}"
    used = {fold(each) for each in taken}
    if fold(name) not in used:
        return name
    return next(numbered for n in count(2) if fold(numbered := f"{name.rstrip('_')}_{n}") not in used)
