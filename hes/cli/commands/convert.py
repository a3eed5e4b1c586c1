"""`hes convert`."""

import os
from pathlib import Path

import click

from hes import files
from hes.cli.options import guard_output
from hes.cli.printing import tell
from hes.counting import counted
from hes.errors import FileError


@click.command("convert")
@click.argument("source", metavar="FROM", type=click.Path(path_type=Path, readable=False))
@click.argument("target", metavar="TO", type=click.Path(path_type=Path, readable=False))
@click.option("--force", is_flag=True, help="Replace an existing file.")
def command(source: Path, target: Path, force: bool) -> None:
    """Convert between .rules and other fuzzy tools' .fcl, .fll and .fis files."""
    from hes.exchange.formats import converted

    guard_output(target, source, force=force)
    base, text, notes = converted(source, target)
    # It may be the only copy of somebody's system, just as a .rules file may.
    if os.path.lexists(target) and not force:
        raise FileError(f"{target}: this file already exists. Choose another name, or replace it with --force.")
    files.write_text(target, text)
    counts = ((len(base.inputs), "input"), (len(base.outputs), "output"), (len(base.rules), "rule"))
    summary = ", ".join(counted(count, noun) for count, noun in counts)
    tell("\n".join([*notes, f"Wrote {target}: {summary}."]))
