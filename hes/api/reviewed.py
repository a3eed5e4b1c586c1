"""What a review decided, kept beside the rules that it wrote until they are released."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hes import files
from hes.errors import FileError
from hes.language.meaning import fingerprint
from hes.language.tree import RuleBase

FORMAT, _SUFFIX, _MAX_MEGABYTES = "hes review", ".review.json", 50


def save_review(path: files.PathLike, rules: RuleBase, changes: Sequence[Mapping[str, Any]]) -> None:
    """Beside the rules at `path`."""
    content = {"format": FORMAT, "version": 1, "rules_fingerprint": fingerprint(rules), "changes": changes}
    files.write_text(Path(path).with_suffix(_SUFFIX), json.dumps(content, indent=1) + "\n")


def name_after_cutoff(path: Path) -> Path:
    """For a review that is passed on to rules with another cut-off, so that the first one stays too."""
    return path.with_suffix(".cutoff.rules")


def delete_review(path: files.PathLike) -> None:
    with files.file_faults("remove", review := Path(path).with_suffix(_SUFFIX)):
        review.unlink(missing_ok=True)


def find_review(folder: Path, rules: RuleBase) -> list[dict[str, Any]]:
    """The changes of the latest review that ended in rules of this meaning, whatever their file is now called."""
    kept = (each for each in folder.glob(f"*{_SUFFIX}") if each.is_file() and not each.is_symlink())
    for path in sorted(kept, key=lambda each: -each.stat().st_mtime_ns):
        with suppress(FileError, ValueError, LookupError, TypeError, RecursionError):  # Then it is not ours.
            content = json.loads(files.read_bytes(path, _MAX_MEGABYTES))
            if content["format"] == FORMAT and content["rules_fingerprint"] == fingerprint(rules):
                return [{**each, "decision": str(each["decision"])} for each in content["changes"]]
    return []
