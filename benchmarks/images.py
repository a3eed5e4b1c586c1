"""Herlev's cells, normal against abnormal: `python -m benchmarks images [FEATURES.npy]`.

The backbone's features are kept in that file, so that a second run needs no Torch.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, train_test_split

from benchmarks.common import SHARED, show
from hes.learners.images.backbone import PretrainedBackbone
from hes.learners.images.features import ImageFeatures, Row, extract_features, find_images, group_keys
from hes.learners.images.pipeline import ImageClassifier, merged

TWO_CLASSES = {"normal_*": "normal", "*": "abnormal"}
SEEDS = range(10)


def herlev(cache: Path | None) -> ImageFeatures:
    sources = find_images(SHARED / "images" / "herlev")
    values = np.load(cache) if cache and cache.exists() else extract_features(sources, PretrainedBackbone()).values
    if cache:
        np.save(cache, values)
    slides = group_keys(sources, r"^\d+")
    return ImageFeatures(tuple(Row(source, 0, slide) for source, slide in zip(sources, slides, strict=True)), values)


def main() -> None:
    images = herlev(Path(sys.argv[1]) if sys.argv[1:] else None)
    truth = np.array([merged(row.source.label, TWO_CLASSES) for row in images.rows])
    every, slides = np.arange(len(truth)), [row.group for row in images.rows]

    def by_slide(seed: int):
        tenths = list(StratifiedGroupKFold(10, shuffle=True, random_state=seed).split(every, truth, slides))
        test = np.concatenate([rows for _, rows in tenths[:3]])
        return np.setdiff1d(every, test), test

    splits = {
        "by cell": [train_test_split(every, test_size=0.3, stratify=truth, random_state=seed) for seed in SEEDS],
        "by slide": [by_slide(seed) for seed in SEEDS],
    }
    rows = []
    for kind, parts in splits.items():
        scores, sizes = [], []
        for seed, (training, test) in enumerate(parts):
            fitted = ImageClassifier.fit(images.take(training), backbone=None, merge=TWO_CLASSES, seed=seed)
            answers = [finding.label for finding in fitted.findings(images.values[test])]
            scores.append(100 * np.mean(answers == truth[test]))
            sizes.append(fitted.network.size)
        rows.append([kind, np.mean(scores[:5]), np.mean(scores), np.std(scores), np.mean(sizes)])
    show("Herlev, 70/30, ResNet-50 and URFMN", ["split", ">seeds 0-4", ">seeds 0-9", ">sd", ">boxes"], rows)
