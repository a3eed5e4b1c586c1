"""A consultation's answers as a file."""

import json
import os
from collections.abc import Mapping

from hes import files
from hes.cases.values import parse_given
from hes.errors import CaseError
from hes.explanation.structure import Plain
from hes.explanation.wording import to_plain
from hes.language.tree import RuleBase, Value

FORMAT, VERSION = "hes case", 1
MAX_MEGABYTES = 20


def plain_answers(base: RuleBase, answers: Mapping[str, Value]) -> dict[str, Plain]:
    return {name: to_plain(base.inputs[name], value) for name, value in answers.items()}


def save_case(base: RuleBase, answers: Mapping[str, Value], path: files.PathLike) -> None:
    """An input that was answered "unknown" is null, and one that was not asked is left out."""
    content = {"format": FORMAT, "version": VERSION, "base": base.title, "answers": plain_answers(base, answers)}
    files.write_text(path, json.dumps(content, indent=2) + "\n")


def load_case(base: RuleBase, path: files.PathLike) -> dict[str, Value]:
    name = os.fspath(path)
    try:
        content = json.loads(files.read_bytes(path, MAX_MEGABYTES))
    except json.JSONDecodeError as error:
        raise CaseError(
            f"{name}: this is not a case that a consultation saved, or it has been damaged at line {error.lineno}."
        ) from None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT or not isinstance(content.get("answers"), dict):
        raise CaseError(f"{name}: this is not a case that a consultation saved, or it has been damaged.")
    if content.get("version") != VERSION:
        raise CaseError(f"{name}: another version of hes saved this case, in a format that this one cannot read.")
    saved = content["answers"]
    try:
        values = parse_given(base, saved)
    except CaseError as error:
        raise CaseError(f"{name}: this case does not fit the rule base.\n{error}") from None
    # Here null is unknown, even for an input whose BLANK gives an empty cell a meaning.
    unknown = parse_given(base, {key: "unknown" for key, value in saved.items() if value is None})
    return values | dict.fromkeys(unknown)
