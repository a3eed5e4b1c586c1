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
_SENTENCES = {  # Those that a control's name alone does not mend.
    r" ?(?:With )?--json (?:you get|lists) [^.]*\.": "",
    "hes check will warn": "Rules will now show a warning",
    "Leave out --sheet": "Leave --sheet empty",
    "add --max-error 1 to": "refine with a --max-error of 100 to",
    "Train on more cases, or with": "Refine on more cases, or with",
}
_SHARE = re.compile(r"--max-error (0\.\d+)")


def reword(message: str) -> str:
    for sentence, reworded in _SENTENCES.items():
        message = re.sub(sentence, reworded, message)
    message = _SHARE.sub(lambda found: f"A --max-error of {100 * float(found[1]):g}", message)
    return _MENTION.sub(lambda found: {"R": "Use ", "r": "use ", None: ""}[found[1]] + _CONTROLS[found[2]], message)
