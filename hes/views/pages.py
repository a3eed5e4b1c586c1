"""Filling in the templates of pages. Every value that enters one is escaped for its format."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hes.counting import counted, listed
from hes.errors import FileError
from hes.explanation import wording
from hes.files import PathLike
from hes.language.meaning import fingerprint
from hes.language.tree import RuleBase
from hes.version import VERSION
from hes.views.figures import percent
from hes.views.text import printable

FORMATS = {".html": ".html", ".htm": ".html", ".md": ".md", ".markdown": ".md"}  # By the suffix of a file.

# What Markdown would obey anywhere in a line, what it would make a link of, and what would start a list or heading.
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=/|\w+:)|(?<=www)\.|^[-+=](?![\d.])", re.IGNORECASE
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_FILTERS: dict[str, Any] = {
    "counted": counted,
    "degree": lambda low, high=None: wording.degree_text(low, low if high is None else high),
    "fixed": wording.fixed,
    "percent": percent,
    "rough_percent": wording.percent,
    "listed": listed,
}


def format_of(path: PathLike) -> str:
    """The suffix of the templates for a page of this name."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise FileError(f"{path}: the name of a report must end in .html or .md.")
    return FORMATS[suffix]


def about(rules: RuleBase) -> dict[str, str]:
    """What every page says of its base."""
    return {"title": rules.title or "Report", "fingerprint": fingerprint(rules)[:16]}


def render(template: str, **values: Any) -> str:
    """The template's suffix, `.html` or `.md`, says how to escape."""
    return _environment(template.endswith(".html")).get_template(template).render(values)


@cache
def _environment(is_html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("hes.views"),
        autoescape=is_html,
        finalize=_showable if is_html else _markdown_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= _FILTERS
    environment.globals["version"] = VERSION
    return environment


def _showable(value: object) -> object:
    return printable(value) if type(value) is str else value


def _markdown_text(value: object) -> str:
    if isinstance(value, Markup):
        return value
    text = printable(" ".join(str(value).split()))
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text))
