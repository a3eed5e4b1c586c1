"""What a command prints without Rich."""

import json

import click

from hes.views.text import printable


def tell(message: str) -> None:
    """A message on standard error. Users' text in it stays text."""
    click.echo(printable(message), err=True)


def print_json(content: object, *, one_line: bool = False) -> None:
    """JSON has no NaN or Infinity, which Python would write. They become null."""
    strict = json.loads(json.dumps(content), parse_constant=lambda _: None)
    click.echo(json.dumps(strict, indent=None if one_line else 2))
