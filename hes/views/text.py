"""Users' text on its way to a terminal."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with a visible mark for each character that a terminal would obey instead of show."""
    return _CONTROLS.sub("\ufffd", text)
