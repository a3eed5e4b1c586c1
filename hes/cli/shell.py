"""Commands that hes prints for its user to run."""

import re
import shlex
import sys
from collections.abc import Sequence

_BARE_ON_WINDOWS = re.compile(r"[\w./\\:=+-]+")
_SPECIAL_TO_POWERSHELL = re.compile('[$`"“”„]')  # Even within double quotes.


def hes_command(arguments: Sequence[str]) -> str:
    """As this system's shells take it: on Windows one line for both cmd.exe and PowerShell, if there can be one."""
    if sys.platform != "win32":
        return shlex.join(["hes", *arguments])
    rest = " ".join(map(_quoted_for_windows, arguments))
    if any(map(_SPECIAL_TO_POWERSHELL.search, arguments)):
        return f"hes {rest}\nOr, in PowerShell:\nhes --% {rest}"  # After that sign it passes the line on untouched.
    return f"hes {rest}"


def _quoted_for_windows(argument: str) -> str:
    """`subprocess.list2cmdline` will not do: it leaves & and < bare, and cmd.exe does not know its \\"."""
    if _BARE_ON_WINDOWS.fullmatch(argument):
        return argument
    doubled = re.sub(r'(\\+)(?="|$)', r"\1\1", argument).replace('"', '""')
    return f'"{doubled}"'
