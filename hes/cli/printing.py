"""What a command prints without Rich."""

import json

import click

from hes.views.text import printable


def tell(message: str) -> None:
    """A message on standard error. Users' text in it stays text."""
    click.echo(printable(message), err=True)


def print_json(content: object) -> None:
    click.echo(json.dumps(content, indent=2, allow_nan=False))
