"""Jobs on folders of images, which have a subfolder for each class: features, and fitting and using a classifier."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from hes.api.job import Job, Result, is_path
from hes.api.writing import TableOutput, guard_output, open_table_writer
from hes.cases.writer import FEATURES, IMAGE_CLASSES
from hes.counting import counted
from hes.errors import SettingError
from hes.files import PathLike
from hes.learners.checks import UnfitCasesError
from hes.learners.images import backbone as backbones
from hes.learners.images.features import ImageFeatures, Source, extract_features, find_images
from hes.render.text import Blocks, TextTable, percent

if TYPE_CHECKING:
    from hes.learners.images.pipeline import ImageClassifier


class _Extraction(Job):
    """Its keywords are `progress`, `notify` and those of `extract_features`."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**{name: keywords.pop(name) for name in ("progress", "notify") if name in keywords})
        self.settings = keywords

    def extract(self, sources: Sequence[Source], backbone: backbones.Backbone) -> ImageFeatures:
        images = extract_features(sources, backbone, progress=self.progress, **self.settings)
        for fault in images.skipped:
            self.note(f"Skipped {fault}")
        return images


def _open_backbone(name: str | None) -> backbones.Backbone:
    return backbones.PretrainedBackbone(name or backbones.DEFAULT_BACKBONE)


@dataclass
class FeatureTable:
    cases: int
    features: int
    groups: int


def features(
    images: PathLike, output: TableOutput, *, backbone: str | None = None, force: bool = False, **keywords: Any
) -> Result[FeatureTable]:
    """Write a table of cases, with the columns image, group, the features, and class."""
    import polars as pl

    from hes.cases.writer import RowBlock

    job, write = _Extraction(**keywords), open_table_writer(output, FEATURES, images, force=force)
    found = job.extract(find_images(images), _open_backbone(backbone))
    names = [f"{row.source.name}#{row.copy}" if row.copy else row.source.name for row in found.rows]
    groups, labels = [row.group for row in found.rows], [row.source.label for row in found.rows]
    table = FeatureTable(len(names), found.values.shape[1], len(set(groups)))
    headings = ["image", "group", *(f"f{number}" for number in range(1, table.features + 1)), "class"]
    write([RowBlock(headings, [names, groups, *(pl.Series(column) for column in found.values.T), labels])])
    where = f" to {output}" * is_path(output)
    job.note(f"Wrote {counted(table.cases, 'case')} of {counted(table.features, 'feature')}{where}.")
    if table.groups < table.cases:
        job.note("Some rows belong together. Cross-validation keeps each group in one fold.")
    return Result(table, job.notes)


@dataclass
class ImageFit:
    classifier: "ImageClassifier"
    held_out: list[tuple[str, str]]  # Each image's class, and the answer of a classifier that saw nothing of its group.

    def to_dict(self) -> dict[str, Any]:
        return {"classes": self.classifier.classes, "boxes": self.classifier.network.size, "held_out": self.held_out}

    def describe(self) -> Blocks:
        pairs, table = self.held_out, TextTable("class", ">images", ">right", title="On images left out of the fit")
        rows = [(label, [pair for pair in pairs if pair[0] == label]) for label in sorted(dict(pairs))]
        for label, own in (*rows, ("all", pairs)) if pairs else ():
            table.add_row(label, f"{len(own):,}", percent(sum(truth == answer for truth, answer in own) / len(own)))
        return [table] if pairs else []


def fit_images(
    images: PathLike,
    output: PathLike | None = None,
    *,
    merge: Mapping[str, str] | None = None,
    estimate: bool = True,
    backbone: str | None = None,
    seed: int = 0,
    force: bool = False,
    **keywords: Any,
) -> Result[ImageFit]:
    """Fit a classifier, and save it as `output` before its accuracy is estimated."""
    from hes.learners.images.pipeline import ImageClassifier, check_replaceable, held_out_answers

    if output is not None:
        guard_output(output, images)
        if not force:
            check_replaceable(output)
    job, sources = _Extraction(seed=seed, **keywords), find_images(images)
    for pattern in merge or ():
        if not any(source.label and fnmatchcase(source.label, pattern) for source in sources):
            raise SettingError(f"--merge: no subfolder of {images} matches {pattern}.")
    found = job.extract(sources, model := _open_backbone(backbone))
    for row in found.rows:
        if not row.source.label and not row.copy:
            job.note(f"Skipped {row.source.path}: it is in no subfolder, so it has no class.")
    fit = ImageFit(classifier := ImageClassifier.fit(found, model, merge=merge, seed=seed), [])
    if output is not None:
        classifier.save(output)
        boxes = counted(classifier.network.size, "box", "boxes")
        job.note(f"Wrote {output}: {boxes} for {', '.join(classifier.classes)}.")
    if estimate:
        with suppress(UnfitCasesError):
            fit.held_out = list(held_out_answers(found, model, merge=merge, seed=seed))
        if not fit.held_out:
            job.note("There are too few separate images of each class to estimate the accuracy.")
    return Result(fit, job.notes, ImageFit.describe)


@dataclass
class ImageClasses:
    images: list[str]
    classes: list[str]  # Empty for an image that is unlike all those of the training.
    memberships: dict[str, list[float]]  # By class.

    def describe(self) -> Blocks:
        table = TextTable("image", "class")
        for image, label in zip(self.images, self.classes, strict=True):
            table.add_row(image, label)
        return [table]


def classify_images(
    classifier: PathLike,
    images: Sequence[PathLike],
    output: TableOutput | None = None,
    *,
    backbone: str | None = None,
    force: bool = False,
    **keywords: Any,
) -> Result[ImageClasses]:
    """Classify a list of images, or of folders of them. `backbone` says where the classifier's is, if it has moved."""
    from hes.cases.writer import RowBlock
    from hes.learners.images.pipeline import ImageClassifier

    job, places = _Extraction(**keywords), [images] if isinstance(images, str | os.PathLike) else images
    write = None if output is None else open_table_writer(output, IMAGE_CLASSES, classifier, *places, force=force)
    sources = [source for place in places for source in find_images(place)]
    loaded = ImageClassifier.load(classifier, _open_backbone(backbone) if backbone else None)
    found = job.extract(sources, loaded.backbone)
    answers = loaded.findings(found.values)
    if strangers := sum(not each.label for each in answers):
        job.note(f"No class for {counted(strangers, 'image')}, unlike all that the classifier was fitted to.")
    memberships = {label: [round(each.memberships[label], 4) for each in answers] for label in loaded.classes}
    table = ImageClasses([str(row.source.path) for row in found.rows], [each.label for each in answers], memberships)
    if write:
        headings = ["image", "class", *(f"membership_{label}" for label in memberships)]
        write([RowBlock(headings, [table.images, table.classes, *memberships.values()])])
    return Result(table, job.notes, ImageClasses.describe)
