"""Messages name commands and their flags. In the workbench, they name the control that does the same."""

import re

_CONTROLS = {
    "hes train": "“Train the network”",
    "hes refine": "“Refine”",
    "hes review": "“Review”",
    "hes evaluate": "“Evaluate”",
    "hes cutoff": "“Cut-off”",
    "hes prune": "“Prune”",
    "hes release": "“Release”",
    "--skip-bad": "“Skip bad rows”",
    "--allow-missing": "“Allow missing columns”",
    "--sheet": "“Sheet”",
    "--encoding": "“Encoding”",
    "--target": "“Outcome”",
    "--ignore": "“Leave out”",
    "--max-error": "“Highest error”",
    "--max-rules": "“Most rules”",
    "--weights-only": "“Tune numbers only”",
    "--group": "“Groups”",
    "--weight": "“Case weights”",
    "--time": "“Time”",
}
_MENTION = re.compile(rf"(?:\b([Rr])un )?(?<![\w-])({'|'.join(_CONTROLS)})(?![\w-])")
_FOR_PROGRAMS = re.compile(r" ?(?:With )?--json (?:you get|lists) [^.]*\.")


def reword(message: str) -> str:
    message = _FOR_PROGRAMS.sub("", message)
    return _MENTION.sub(lambda found: {"R": "Use ", "r": "use ", None: ""}[found[1]] + _CONTROLS[found[2]], message)
