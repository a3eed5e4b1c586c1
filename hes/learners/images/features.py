"""A folder of images, with a subfolder for each class, as rows of features."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import networkx as nx
import numpy as np

from hes.arrays import Flags, Ints
from hes.errors import CaseError, FileError, SettingError, check_count
from hes.files import PathLike
from hes.learners.images.backbone import Backbone, Features, Pixels, augment_picture, read_picture
from hes.progress import Progress, ignore_progress

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")


class Source(NamedTuple):
    path: Path
    name: str  # The path from the folder that was given.
    label: str = ""  # The subfolder that it is in, or nothing.


class Row(NamedTuple):
    source: Source
    copy: int  # 0 for the original.
    group: str  # Rows with the same group must stay on one side of a split.


@dataclass(frozen=True, eq=False)
class ImageFeatures:
    rows: tuple[Row, ...]
    values: Features
    skipped: tuple[str, ...] = ()  # Why each unreadable file was left out.

    @property
    def originals(self) -> Flags:
        return np.array([row.copy == 0 for row in self.rows], dtype=bool)

    def take(self, which: Ints) -> Self:
        return replace(self, rows=tuple(self.rows[at] for at in which.tolist()), values=self.values[which])


def find_images(place: PathLike) -> list[Source]:
    """One file, or every file below a folder in the order of their names, leaving out hidden ones."""
    root = Path(place)
    if not os.path.isdir(root):  # noqa: PTH112 - `Path.is_dir` can raise.
        if not os.path.lexists(root):
            raise FileError(f"{root}: there is no such file or folder.")
        return [Source(root, str(root))]
    names = [path.relative_to(root) for path in _files(root, ())]
    if not names:
        raise FileError(f"{root}: this folder holds no images.")
    return [Source(root / name, name.as_posix(), name.parts[0] if len(name.parts) > 1 else "") for name in names]


def _files(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links to folders are followed, but not round a loop."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise FileError(f"{folder}: cannot read this folder: {error.strerror}.") from error
    for entry in entries:
        if not entry.name.startswith(".") and entry.name.lower() not in _CLUTTER:
            yield from _files(entry, (*above, real)) if entry.is_dir() else [entry]


def extract_features(
    sources: Sequence[Source],
    backbone: Backbone,
    *,
    augment: int = 0,
    group_by: str | None = None,
    seed: int = 0,
    batch: int = 8,
    progress: Progress = ignore_progress,
) -> ImageFeatures:
    """A row for each readable image, followed by `augment` altered copies of it.

    A group holds an image, its copies, any identical image, and those in whose path `group_by` finds the same text.
    """
    check_count("augment", augment, least=0)
    check_count("seed", seed, least=0)
    check_count("batch", batch)
    keys = group_keys(sources, group_by)
    reading = _PictureReader(backbone.side, augment, seed)

    def pictures() -> Iterator[Pixels]:
        for done, (source, key) in enumerate(zip(sources, keys, strict=True)):
            progress(f"Image {done + 1:,} of {len(sources):,}", done, len(sources))
            yield from reading.pictures(source, key)

    values = [backbone(np.stack(each)) for each in _batches(pictures(), batch)]
    if not values:
        raise CaseError("\n".join([*reading.skipped, "There is no readable image."]))
    return ImageFeatures(reading.grouped_rows(), np.concatenate(values), tuple(reading.skipped))


class _PictureReader:
    """Keeps a row for each picture that it hands out, so that the pictures themselves need not be kept."""

    def __init__(self, side: int, augment: int, seed: int) -> None:
        self._side, self._augment, self._seed = side, augment, seed
        self._groups = nx.utils.UnionFind()
        self._rows: list[Row] = []
        self.skipped: list[str] = []

    def pictures(self, source: Source, key: str) -> Iterator[Pixels]:
        """An image and its altered copies, or nothing if it cannot be read."""
        try:
            picture = read_picture(source.path, self._side)
        except FileError as error:
            self.skipped.append(str(error))
            return
        content = hashlib.sha256(picture.tobytes()).digest()
        self._groups.union(key, content)
        random = np.random.default_rng([self._seed, *content])  # Copies do not depend on what else the folder holds.
        for copy in range(self._augment + 1):
            self._rows.append(Row(source, copy, key))
            yield np.asarray(augment_picture(picture, random) if copy else picture)

    def grouped_rows(self) -> tuple[Row, ...]:
        """Groups that share an identical image become one, under the first of their names."""
        names: dict[object, str] = {}
        return tuple(row._replace(group=names.setdefault(self._groups[row.group], row.group)) for row in self._rows)


def group_keys(sources: Sequence[Source], pattern: str | None) -> list[str]:
    """What the regular expression, or its first bracket, finds in each file's name, or else in its path."""
    if pattern is None:
        return [source.name for source in sources]
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise SettingError(f"{pattern} is not a regular expression: {error}.") from error
    matches = [expression.search(source.path.name) or expression.search(source.name) for source in sources]
    if not any(matches):
        raise SettingError(f"The pattern {pattern} matches no image's name.")
    found = [match and match[min(expression.groups, 1)] for match in matches]
    return [key or source.name for key, source in zip(found, sources, strict=True)]


def _batches(pictures: Iterator[Pixels], size: int) -> Iterator[list[Pixels]]:
    while batch := list(islice(pictures, size)):
        yield batch
