"""An image classifier: a backbone, a reduction and a min-max network. It is saved as JSON."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from hes.arrays import Floats, Ints
from hes.engine.cases import Cases
from hes.errors import FileError, NetworkError, SettingError, check_count
from hes.files import PathLike, file_faults, read_bytes, write_text
from hes.fitting.folds import folds
from hes.learners.checks import UnfitCasesError
from hes.learners.images.backbone import Backbone, Features, PretrainedBackbone
from hes.learners.images.features import ImageFeatures, extract_features, find_images
from hes.learners.minmax.classifier import BoxSettings, MinMaxNetwork

_SHRINKAGE = 0.5  # With fewer cases than features, plain covariances part the training cases perfectly and no others.
_FORMAT = "hes image classifier 1"
_MOST_MEGABYTES = 200
_DRIFT = 0.01  # How far one backbone's answers may differ between machines, as a share of their length.
_ANY_NOVELTY = 3.0  # Cosine distances end at 2.
_NOVELTY_FACTOR = 1.25  # Times the highest novelty among the training images.
_FEWEST_TO_JUDGE = 30  # Fewer images do not show how far their kind varies.


@dataclass(frozen=True, eq=False)
class Projection:
    centre: Floats
    directions: Floats  # Features × one fewer than the classes.
    roots: bool  # Whether it starts from the features' square roots.

    def __call__(self, features: Features) -> Floats:
        return (_prepare(features, self.roots) - self.centre) @ self.directions

    def novelty(self, features: Features) -> Floats:
        """The cosine distance of each image from the training images' mean. The directions discard most of that."""
        values = _prepare(features, self.roots)
        lengths = np.linalg.norm(values, axis=1) * np.linalg.norm(self.centre)
        distances: Floats = 1 - values @ self.centre / np.maximum(lengths, np.finfo(float).tiny)
        return distances


def fit_reduction(features: Features, labels: Ints) -> Projection:
    """Standardise, rotate onto all principal components, and take the shrunk linear discriminants."""
    roots = bool((features >= 0).all())
    values = _prepare(features, roots)
    centre, deviation = values.mean(axis=0), values.std(axis=0)
    if not deviation.any():
        raise UnfitCasesError("The images all look the same to this backbone, so there is nothing to learn.")
    deviation[deviation == 0] = 1
    values = (values - centre) / deviation
    # The result is the same in any orthonormal basis of the cases' span, and QR finds one faster than SVD does.
    basis = np.linalg.qr(values.T).Q if len(values) < values.shape[1] else np.eye(values.shape[1])
    rotated = values @ basis
    classes, positions = np.unique(labels, return_inverse=True)
    means = np.array([rotated[labels == label].mean(axis=0) for label in classes])
    total, within = _shrunk_covariance(rotated), _shrunk_covariance(rotated - means[positions])
    within += 1e-9 * np.diag(total.diagonal())  # One image of each class has no spread at all.
    size = len(total)
    _, vectors = eigh(total - within, within, subset_by_index=(max(0, size - len(classes) + 1), size - 1))
    return Projection(centre, basis @ vectors[:, ::-1] / deviation[:, None], roots)


def _prepare(features: Features, roots: bool) -> Floats:
    """Features that are never negative have long tails, which discriminant analysis does not expect."""
    values = features.astype(float)
    return np.sqrt(np.maximum(values, 0)) if roots else values


def _shrunk_covariance(centred: Floats) -> Floats:
    covariance = centred.T @ centred / len(centred)
    shrunk: Floats = (1 - _SHRINKAGE) * covariance + _SHRINKAGE * covariance.diagonal().mean() * np.eye(len(covariance))
    return shrunk


class ImagePrediction(NamedTuple):
    label: str  # Empty for an image that is unlike all those of the training.
    memberships: dict[str, float]


@dataclass(frozen=True, eq=False)
class ImageClassifier:
    backbone: Backbone
    classes: tuple[str, ...]
    reduction: Projection
    network: MinMaxNetwork
    reach: float = _ANY_NOVELTY  # An image of higher novelty than this gets no class.

    @classmethod
    def fit(
        cls,
        images: ImageFeatures,
        backbone: Backbone,
        *,
        merge: Mapping[str, str] | None = None,
        settings: BoxSettings | None = None,
        seed: int = 0,
    ) -> Self:
        """`merge` maps patterns of subfolders, such as `normal_*`, to classes. The reduction uses the subfolders."""
        check_count("seed", seed, least=0)
        images = _in_subfolders(images)
        folders = [row.source.label for row in images.rows]
        classes, labels = np.unique([merge_label(folder, merge) for folder in folders], return_inverse=True)
        if len(classes) < 2:
            raise UnfitCasesError("Learning needs images of at least two classes, each in a subfolder of its own.")
        reduction = fit_reduction(images.values, np.unique(folders, return_inverse=True)[1])
        points, order = reduction(images.values), np.random.default_rng(seed).permutation(len(labels))
        network = MinMaxNetwork(points.shape[1], len(classes), settings or BoxSettings())
        network.learn(points[order], labels[order])
        can_judge = images.originals.sum() >= _FEWEST_TO_JUDGE
        reach = _NOVELTY_FACTOR * float(reduction.novelty(images.values).max()) if can_judge else _ANY_NOVELTY
        return cls(backbone, tuple(classes.tolist()), reduction, network, reach)

    def classify(self, image: PathLike) -> ImagePrediction:
        """The class of one image file."""
        sources = find_images(image)
        if len(sources) > 1:
            raise SettingError(f"{image}: this is a folder. Classify its images one by one, or use `findings`.")
        return self.findings(extract_features(sources, self.backbone).values)[0]

    def findings(self, features: Features) -> list[ImagePrediction]:
        memberships, winners = self.network.memberships(self.reduction(features))
        labels = np.where(self.reduction.novelty(features) > self.reach, "", np.array(self.classes)[winners])
        return [
            ImagePrediction(label, dict(zip(self.classes, row, strict=True)))
            for label, row in zip(labels.tolist(), memberships.tolist(), strict=True)
        ]

    def save(self, path: PathLike) -> None:
        """Write all but the backbone, which is named, with its answer to a test pattern to know it by."""
        lows, highs, owners = self.network.corners()
        saved = {
            "format": _FORMAT,
            "backbone": self.backbone.name,
            "classes": self.classes,
            "settings": asdict(self.network.settings),
            "roots": self.reduction.roots,
            "reach": self.reach,
            "pattern": _answer_to_pattern(self.backbone),
            "centre": self.reduction.centre,
            "directions": self.reduction.directions,
            "extent": self.network.extent,
            "lows": lows,
            "highs": highs,
            "owners": owners,
        }
        write_text(path, json.dumps(saved, default=np.ndarray.tolist))

    @classmethod
    def load(cls, path: PathLike, backbone: Backbone | None = None) -> Self:
        """Read a saved classifier. Pass `backbone` if it is no longer where the file says."""
        content = read_bytes(path, limit_mb=_MOST_MEGABYTES)
        try:
            saved = json.loads(content)
            if saved["format"] != _FORMAT or not isinstance(roots := saved.get("roots", False), bool):
                raise ValueError
            name, classes = str(saved["backbone"]), tuple(map(str, saved["classes"]))
            centre, directions, pattern = (_finite(saved[key]) for key in ("centre", "directions", "pattern"))
            network, reach = _restore_network(saved, len(classes)), float(_finite(saved.get("reach", _ANY_NOVELTY)))
            if pattern.shape != centre.shape or directions.shape != (*centre.shape, network.boxes.axes):
                raise ValueError
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
            raise NetworkError(f"{path}: this is not a saved image classifier, or it is damaged.") from error
        backbone = backbone or PretrainedBackbone(name)
        answer = _answer_to_pattern(backbone)
        if answer.shape != pattern.shape or np.linalg.norm(answer - pattern) > _DRIFT * np.linalg.norm(pattern):
            raise NetworkError(f"{path}: {backbone.name} is not the backbone that this classifier was fitted with.")
        return cls(backbone, classes, Projection(centre, directions, roots), network, reach)


def check_replaceable(path: PathLike) -> None:
    """Refuse a file with anything in it, unless it starts as a saved classifier does."""
    opening = json.dumps({"format": _FORMAT})[:-1].encode()
    with file_faults("write", path):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                if file.read(len(opening)) not in (b"", opening):
                    raise FileError(
                        f"{os.fspath(path)}: this file already exists, and is not an image classifier from hes. "
                        "Choose another name, or replace it with --force."
                    )


def merge_label(folder: str, merge: Mapping[str, str] | None) -> str:
    """A subfolder's class: that of the first pattern that matches it, or else its own name."""
    return next((label for pattern, label in (merge or {}).items() if fnmatchcase(folder, pattern)), folder)


def held_out_answers(
    images: ImageFeatures, backbone: Backbone, *, merge: Mapping[str, str] | None = None, seed: int = 0, **options: Any
) -> Iterator[tuple[str, str]]:
    """Each original image's class, and the answer of a classifier that saw nothing of its group."""
    images = _in_subfolders(images)
    folders = np.unique([row.source.label for row in images.rows], return_inverse=True)[1]
    groups = np.unique([row.group for row in images.rows], return_inverse=True)[1]
    cases = Cases((), np.empty((0, len(groups))), labels={"class": folders.astype(float)}, groups=groups)
    for training, test in folds(cases, seed=seed):
        classifier = ImageClassifier.fit(images.take(training), backbone, merge=merge, seed=seed, **options)
        held_out = images.take(test[images.originals[test]])
        for row, finding in zip(held_out.rows, classifier.findings(held_out.values), strict=True):
            yield merge_label(row.source.label, merge), finding.label


def _in_subfolders(images: ImageFeatures) -> ImageFeatures:
    return images.take(np.flatnonzero([bool(row.source.label) for row in images.rows]))


def _answer_to_pattern(backbone: Backbone) -> Floats:
    rows, columns, colours = np.indices((backbone.side, backbone.side, 3))
    pattern = (rows * (colours + 1) + columns**2 // 16) % 256
    return backbone(pattern.astype(np.uint8)[None]).ravel().astype(float)


def _finite(listed: object) -> Floats:
    return np.asarray_chkfinite(listed, dtype=float)


def _restore_network(saved: Mapping[str, Any], class_count: int) -> MinMaxNetwork:
    extent, lows, highs, owners = (_finite(saved[key]) for key in ("extent", "lows", "highs", "owners"))
    if not np.isin(owners, range(class_count)).all() or not lows.shape == highs.shape == (len(owners), len(extent[0])):
        raise ValueError
    network = MinMaxNetwork(lows.shape[1], class_count, BoxSettings(**saved["settings"]))
    network.restore(extent, lows, highs, owners.astype(np.intp))
    return network
