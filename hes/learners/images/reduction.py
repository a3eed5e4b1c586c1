"""From thousands of features to the few directions that best part the classes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from hes.arrays import Floats, Ints
from hes.learners.checks import UnfitCasesError
from hes.learners.images.backbone import Features

_SHRINKAGE = 0.5  # With fewer cases than features, plain covariances part the training cases perfectly and no others.


@dataclass(frozen=True, eq=False)
class Reduction:
    centre: Floats
    directions: Floats  # Features × one fewer than the classes.
    roots: bool  # Whether it starts from the features' square roots.

    def __call__(self, features: Features) -> Floats:
        return (_prepared(features, self.roots) - self.centre) @ self.directions

    def strangeness(self, features: Features) -> Floats:
        """The cosine distance of each image from the training images' mean. The directions discard most of that."""
        values = _prepared(features, self.roots)
        lengths = np.linalg.norm(values, axis=1) * np.linalg.norm(self.centre)
        distances: Floats = 1 - values @ self.centre / np.maximum(lengths, np.finfo(float).tiny)
        return distances


def fit_reduction(features: Features, labels: Ints) -> Reduction:
    """Standardise, rotate onto all principal components, and take the shrunk linear discriminants."""
    roots = bool((features >= 0).all())
    values = _prepared(features, roots)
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
    return Reduction(centre, basis @ vectors[:, ::-1] / deviation[:, None], roots)


def _prepared(features: Features, roots: bool) -> Floats:
    """Features that are never negative have long tails, which discriminant analysis does not expect."""
    values = features.astype(float)
    return np.sqrt(np.maximum(values, 0)) if roots else values


def _shrunk_covariance(centred: Floats) -> Floats:
    covariance = centred.T @ centred / len(centred)
    shrunk: Floats = (1 - _SHRINKAGE) * covariance + _SHRINKAGE * covariance.diagonal().mean() * np.eye(len(covariance))
    return shrunk
