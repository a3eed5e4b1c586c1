"""Herlev's cells, normal against abnormal: `python -m benchmarks images [FEATURES.npy]`.

The backbone's features are kept in that file, so that a second run needs no Torch.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, train_test_split

from benchmarks.common import SHARED, show
from hes.learners.images.backbone import PretrainedBackbone
from hes.learners.images.features import ImageFeatures, Row, extract_features, find_images, group_keys
from hes.learners.images.pipeline import ImageClassifier, merge_label

TWO_CLASSES = {"normal_*": "normal", "*": "abnormal"}
SEEDS = range(10)
COPIES = 3
STEP = COPIES + 1  # Rows for each cell.


def herlev(cache: Path | None) -> ImageFeatures:
    """Each cell, followed by its altered copies."""
    sources = find_images(SHARED / "images" / "herlev")
    if cache and cache.exists():
        values = np.load(cache)
    else:
        values = extract_features(sources, PretrainedBackbone(), augment=COPIES).values
        if cache:
            np.save(cache, values)
    slides = zip(sources, group_keys(sources, r"^\d+"), strict=True)
    return ImageFeatures(tuple(Row(source, copy, slide) for source, slide in slides for copy in range(STEP)), values)


def main() -> None:
    images = herlev(Path(sys.argv[1]) if sys.argv[1:] else None)
    truth = np.array([merge_label(row.source.label, TWO_CLASSES) for row in images.rows[::STEP]])
    every, slides = np.arange(len(truth)), [row.group for row in images.rows[::STEP]]

    def by_slide(seed: int):
        tenths = list(StratifiedGroupKFold(10, shuffle=True, random_state=seed).split(every, truth, slides))
        # The largest slides always go to the first tenths, so each seed takes three others.
        test = np.concatenate([tenths[(3 * seed + step) % 10][1] for step in range(3)])
        return np.setdiff1d(every, test), test

    splits = {
        "by cell": [train_test_split(every, test_size=0.3, stratify=truth, random_state=seed) for seed in SEEDS],
        "by slide": [by_slide(seed) for seed in SEEDS],
    }
    rows = []
    for (kind, parts), copies in product(splits.items(), (0, COPIES)):
        scores, sizes = [], []
        for seed, (training, test) in enumerate(parts):
            seen = images.take(np.concatenate([STEP * training + copy for copy in range(copies + 1)]))
            fitted = ImageClassifier.fit(seen, backbone=None, merge=TWO_CLASSES, seed=seed)
            answers = [finding.label for finding in fitted.findings(images.values[STEP * test])]
            scores.append(100 * np.mean(answers == truth[test]))
            sizes.append(fitted.network.size)
        rows.append([kind, copies, np.mean(scores[:5]), np.mean(scores), np.std(scores), np.mean(sizes)])
    headings = ["split", ">copies", ">seeds 0-4", ">seeds 0-9", ">sd", ">boxes"]
    show("Herlev, 70/30, ResNet-50 and URFMN", headings, rows)
