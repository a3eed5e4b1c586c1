"""`hes features`, `hes images fit` and `hes images classify`."""

import sys
from typing import Any

import click

from hes import api
from hes.cli import options
from hes.cli.options import command, together
from hes.cli.terminal import feedback, show_result

_extraction_options = together(
    click.option(
        "--backbone",
        "--model",
        metavar="NAME",
        help="A vision model on Hugging Face, or a folder that holds one.  [default: microsoft/resnet-50]",
    ),
    click.option(
        "--augment", type=click.IntRange(0, 100), default=0, help="Add this many altered copies of each image."
    ),
    click.option("--group-by", metavar="REGEX", help="Images in whose names this finds the same text form one group."),
    click.option("--seed", type=click.IntRange(0), default=0, help="The seed of all random choices."),
    click.option(
        "--batch", type=click.IntRange(1, 1024), default=8, help="How many images the backbone takes at once."
    ),
)


@command
@click.argument("images")
@click.option("-o", "--output", required=True, metavar="CASES.csv", help="The table to write: CSV, Excel or Parquet.")
@options.force_table_option
@_extraction_options
def features(**flags: Any) -> None:
    """Turn a folder of images into a table of cases.

    IMAGES has a subfolder for each class. The table's columns are image, group, the features, and class.
    """
    with feedback() as informed:
        api.features(**flags, **informed)


@click.group
def images() -> None:
    """Fit an image classifier, or classify images with one."""


def _split_patterns(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [each.rpartition("=") for each in given]
    if not all(all(pair) for pair in pairs):
        raise click.BadParameter("write it as PATTERN=CLASS, such as 'normal_*=normal'.")
    return {pattern: label for pattern, _, label in pairs}


@images.command
@click.argument("images")
@click.option("-o", "--output", required=True, metavar="CLASSIFIER.json", help="The file to write.")
@click.option(
    "--merge",
    multiple=True,
    metavar="PATTERN=CLASS",
    callback=_split_patterns,
    help="Count these subfolders as one class.",
)
@click.option("--no-estimate", is_flag=True, help="Do not cross-validate.")
@options.force_table_option
@_extraction_options
def fit(no_estimate: bool, **flags: Any) -> None:
    """Fit a classifier to a folder of images.

    IMAGES has a subfolder for each class.
    """
    with feedback() as informed:
        result = api.fit_images(estimate=not no_estimate, **flags, **informed)
    show_result(result)


@images.command
@click.argument("classifier")
@click.argument("images", nargs=-1, required=True)
@click.option("-o", "--output", metavar="ANSWERS.csv", help="The table to write.  [default: CSV on standard output]")
@click.option("--backbone", "--model", metavar="NAME", help="Where the classifier's backbone is now, if it has moved.")
@options.force_table_option
def classify(output: str | None, **flags: Any) -> None:
    """Classify images, or folders of them."""
    stream = sys.stdout.buffer  # Before the progress bar takes over `sys.stdout`.
    with feedback() as informed:
        api.classify_images(output=output or stream, **flags, **informed)
