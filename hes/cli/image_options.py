"""What the commands for images share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from hes.cli.options import together
from hes.cli.printing import tell

if TYPE_CHECKING:
    from hes.learners.images.backbone import Backbone
    from hes.learners.images.features import ImageFeatures, Source


# `backbone` is for `open_backbone`, and the rest are for `features_of`.
extraction_options = together(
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


def open_backbone(name: str | None) -> "Backbone":
    from hes.learners.images.backbone import DEFAULT_BACKBONE, PretrainedBackbone

    return PretrainedBackbone(name or DEFAULT_BACKBONE)


def features_of(sources: Sequence["Source"], backbone: "Backbone", **options: Any) -> "ImageFeatures":
    """`extract_features`, with its progress and any skipped files on standard error."""
    from hes.learners.images.features import extract_features
    from hes.views.terminal import progress_bar

    with progress_bar() as report:
        images = extract_features(sources, backbone, progress=report, **options)
    for fault in images.skipped:
        tell(f"Skipped {fault}")
    return images
