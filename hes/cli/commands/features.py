"""`hes features`."""

from typing import Any

import click

from hes.cli.image_options import extraction_options, features_of, open_backbone
from hes.cli.options import force_table_option, guard_output
from hes.cli.printing import tell
from hes.counting import counted


@click.command("features")
@click.argument("images")
@click.option("-o", "--output", required=True, metavar="CASES.csv", help="The table to write: CSV, Excel or Parquet.")
@force_table_option
@extraction_options
def command(images: str, output: str, force: bool, backbone: str | None, **options: Any) -> None:
    """Turn a folder of images into a table of cases.

    IMAGES has a subfolder for each class. The table's columns are image, group, the features, and class.
    """
    import polars as pl

    from hes.cases.writer import FEATURES, RowBlock, table_writer
    from hes.learners.images.features import find_images

    guard_output(output, images)
    write, sources = table_writer(output, FEATURES, force=force), find_images(images)
    found = features_of(sources, open_backbone(backbone), **options)
    names = [f"{row.source.name}#{row.copy}" if row.copy else row.source.name for row in found.rows]
    groups, labels = [row.group for row in found.rows], [row.source.label for row in found.rows]
    width = found.values.shape[1]
    headings = ["image", "group", *(f"f{number}" for number in range(1, width + 1)), "class"]
    write([RowBlock(headings, [names, groups, *(pl.Series(column) for column in found.values.T), labels])])
    tell(f"Wrote {counted(len(names), 'case')} of {counted(width, 'feature')} to {output}.")
    if len(set(groups)) < len(groups):
        tell("Some rows belong together. Cross-validation keeps each group in one fold.")
