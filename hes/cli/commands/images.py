"""`hes images fit` and `hes images classify`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from hes.cli.image_options import extraction_options, features_of, open_backbone
from hes.cli.options import force_table_option, guard_output
from hes.cli.printing import tell
from hes.counting import counted
from hes.errors import SettingError
from hes.views.figures import percent

if TYPE_CHECKING:
    from collections.abc import Iterable


@click.group("images")
def command() -> None:
    """Fit an image classifier, or classify images with one."""


def _patterns(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [each.rpartition("=") for each in given]
    if not all(all(pair) for pair in pairs):
        raise click.BadParameter("write it as PATTERN=CLASS, such as 'normal_*=normal'.")
    return {pattern: label for pattern, _, label in pairs}


@command.command("fit")
@click.argument("images")
@click.option("-o", "--output", required=True, metavar="CLASSIFIER.json", help="The file to write.")
@click.option(
    "--merge", multiple=True, metavar="PATTERN=CLASS", callback=_patterns, help="Count these subfolders as one class."
)
@click.option("--no-estimate", is_flag=True, help="Do not cross-validate.")
@extraction_options
def fit(
    images: str, output: str, merge: dict[str, str], no_estimate: bool, backbone: str | None, **options: Any
) -> None:
    """Fit a classifier to a folder of images.

    IMAGES has a subfolder for each class.
    """
    from fnmatch import fnmatchcase

    from hes.learners.images.features import find_images
    from hes.learners.images.pipeline import ImageClassifier, held_out_answers

    guard_output(output, images)
    sources = find_images(images)
    for pattern in merge:
        if not any(source.label and fnmatchcase(source.label, pattern) for source in sources):
            raise SettingError(f"--merge: no subfolder of {images} matches {pattern}.")
    model = open_backbone(backbone)
    found = features_of(sources, model, **options)
    for row in found.rows:
        if not row.source.label and not row.copy:
            tell(f"Skipped {row.source.path}: it is in no subfolder, so it has no class.")
    classifier = ImageClassifier.fit(found, model, merge=merge, seed=options["seed"])
    classifier.save(output)
    boxes = counted(classifier.network.size, "box", "boxes")
    tell(f"Wrote {output}: {boxes} for {', '.join(classifier.classes)}.")
    if not no_estimate:
        _show_estimate(held_out_answers(found, model, merge=merge, seed=options["seed"]))


def _show_estimate(answers: "Iterable[tuple[str, str]]") -> None:
    from hes.learners.checks import UnfitCasesError
    from hes.views.terminal import console, table

    try:
        pairs = list(answers)
    except UnfitCasesError:
        pairs = []
    if not pairs:
        tell("There are too few separate images of each class to estimate the accuracy.")
        return
    made = table("class", ">images", ">right", title="On images left out of the fit")
    rows = [(label, [pair for pair in pairs if pair[0] == label]) for label in sorted({truth for truth, _ in pairs})]
    for label, own in (*rows, ("all", pairs)):
        made.add_row(label, f"{len(own):,}", percent(sum(truth == answer for truth, answer in own) / len(own)))
    console().print(made)


@command.command("classify")
@click.argument("classifier")
@click.argument("images", nargs=-1, required=True)
@click.option("-o", "--output", metavar="ANSWERS.csv", help="The table to write.  [default: CSV on standard output]")
@click.option("--backbone", "--model", metavar="NAME", help="Where the classifier's backbone is now, if it has moved.")
@force_table_option
def classify(classifier: str, images: tuple[str, ...], output: str | None, backbone: str | None, force: bool) -> None:
    """Classify images, or folders of them."""
    import shutil

    from hes.cases.writer import IMAGE_CLASSES, RowBlock, spool_csv, table_writer
    from hes.learners.images.features import find_images
    from hes.learners.images.pipeline import ImageClassifier

    if output:
        guard_output(output, classifier, *images)
    write = table_writer(output, IMAGE_CLASSES, force=force) if output else None
    sources = [source for place in images for source in find_images(place)]
    loaded = ImageClassifier.load(classifier, open_backbone(backbone) if backbone else None)
    found = features_of(sources, loaded.backbone)
    findings = loaded.findings(found.values)
    if strangers := sum(not finding.label for finding in findings):
        tell(f"No class for {counted(strangers, 'image')}, unlike all that the classifier was fitted to.")
    block = RowBlock(
        ["image", "class", *(f"membership_{label}" for label in loaded.classes)],
        [
            [str(row.source.path) for row in found.rows],
            [finding.label for finding in findings],
            *([round(finding.memberships[label], 4) for finding in findings] for label in loaded.classes),
        ],
    )
    if write:
        write([block])
    else:
        spool_csv([block], lambda file: shutil.copyfileobj(file, sys.stdout.buffer))
