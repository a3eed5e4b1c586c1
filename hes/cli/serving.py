"""`hes serve`."""

import gc
import os
import threading
import webbrowser
from pathlib import Path
from typing import Any

import click

from hes.cli.options import FILE, command, database_option
from hes.cli.terminal import tell


@command
@click.argument("folder", type=FILE, default=".")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="0 is any.  [default: 8000]")
@click.option("--host", default="127.0.0.1", metavar="H", help="Any but this computer's own needs TLS.")
@database_option
@click.option("--certificate", type=FILE, metavar="FILE", help="Serve with TLS, with this PEM certificate.")
@click.option("--key", type=FILE, metavar="FILE", help="The certificate's private key, if it is a separate file.")
@click.option("--public-url", metavar="URL", help="The https address that people use, such as that of a proxy.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def serve(folder: Path, database: str | None, no_browser: bool, **where: Any) -> None:
    """Serve the rules in a folder, to browsers and programs.

    The address that is printed logs you in as the owner. HES_TOKEN sets the owner's token for programs.
    """
    from hes.web.server import open_service
    from hes.web.site import Site

    with open_service(folder, database, Site(**where), os.environ.get("HES_TOKEN", "").strip()) as service:
        tell(f"Serving {service.folder}. This address logs you in, so keep it to yourself. Ctrl-C stops hes.")
        click.echo(service.link)
        if not no_browser:  # A browser's history and its command line are kept, so it gets a key that works once.
            threading.Thread(target=webbrowser.open, args=[service.make_link(once=True)], daemon=True).start()
        gc.freeze()  # Sweeping the modules for garbage would hold up every few edits by a tenth of a second.
        gc.set_threshold(20_000)
        service.run()
