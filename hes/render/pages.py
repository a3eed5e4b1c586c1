"""Pages as HTML or Markdown. Every value that enters a template is escaped for its format."""

import hashlib
import re
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from hes.counting import counted, listed
from hes.errors import FileError, SettingError
from hes.explanation import wording
from hes.files import PathLike
from hes.language.printer import print_statement
from hes.language.tree import Link, Test
from hes.network.file import encode_network
from hes.network.network import Hybrid
from hes.render.text import percent, printable
from hes.version import VERSION

FORMATS = {".html": ".html", ".htm": ".html", ".md": ".md", ".markdown": ".md"}  # By the suffix of a file.

# What Markdown would obey anywhere in a line, what it would make a link of, and what would start a list or heading.
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=/|\w+:)|(?<=www)\.|^[-+=](?![\d.])", re.IGNORECASE
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_FILTERS: dict[str, Any] = {
    "breakable": lambda text: escape(printable(text)).replace("_", Markup("_<wbr>")),
    "capitalise": wording.capitalise,
    "counted": counted,
    "css_string": lambda text: Markup('"{}"').format(re.sub(r"[^\w :.-]", lambda c: f"\\{ord(c[0]):06x} ", text)),
    "degree": lambda low, high=None: wording.format_degree(low, low if high is None else high),
    "fixed": wording.fixed,
    "format_estimate": wording.format_estimate,
    "percent": percent,
    "listed": listed,
    "word_name": wording.word_name,
    "word_value": wording.word_value,
}


def format_of(path: PathLike) -> str:
    """The suffix of the templates for a page of this name."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise FileError(f"{path}: the name of a report must end in .html or .md.")
    return FORMATS[suffix]


def suffix_for(format: str) -> str:
    if f".{format}" not in FORMATS:
        raise SettingError(f"format must be html or md, not {format!r}.")
    return FORMATS[f".{format}"]


def page_facts(hybrid: Hybrid, rules_file: PathLike = "") -> dict[str, str]:
    """What every page says of its base, and the day on which it is made."""
    return {
        "title": hybrid.rules.title or "Report",
        "notice": hybrid.rules.notice or "",
        "rules_file": Path(rules_file).name,
        "fingerprint": page_fingerprint(hybrid),
        "date": date.today().isoformat(),
    }


def page_fingerprint(hybrid: Hybrid) -> str:
    """Of all in a base that can reach a page or a question. Comments, layout, tests and files' names do not count.

    `hes.language.meaning.fingerprint` leaves out the words, since a network stays fit whatever they are.
    """
    parts = [print_statement(each) for each in hybrid.rules.statements if not isinstance(each, Link | Test)]
    if hybrid.network or hybrid.seen:
        parts.append(encode_network(hybrid))
    return hashlib.sha256("\n".join(parts).encode(errors="backslashreplace")).hexdigest()[:16]


def fill_template(template: str, **values: Any) -> str:
    """The template's suffix, `.html` or `.md`, says how to escape."""
    return make_environment(template.endswith(".html")).get_template(template).render(values)


@cache
def make_environment(is_html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("hes.render"),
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
