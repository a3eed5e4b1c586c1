"""`hes lsp`."""

import click

from hes.errors import needs_extra


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Some editors add it unasked.
def command() -> None:
    """Serve an editor, over standard input and output."""
    with needs_extra("lsp"):
        from hes.lsp.server import new_server

    new_server().start_io()
