"""Where the bundled rule bases are: inside the package once it is built, and beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
KNOWLEDGE = _PACKAGE / "knowledge" if (_PACKAGE / "knowledge").is_dir() else _PACKAGE.parent / "knowledge"
