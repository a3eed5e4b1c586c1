"""Fit an image classifier, save it, and classify a new image with the saved file.

    python examples/images.py [BACKBONE]

This needs the `images` extra, and downloads ResNet-50 unless you name another backbone. It draws its own cells, so
replace `draw_cell` with a folder of your images, one subfolder for each class.
"""

import random
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw

from hes.learners.images.backbone import PretrainedBackbone
from hes.learners.images.features import extract_features, find_images
from hes.learners.images.pipeline import ImageClassifier, held_out_answers

NUCLEUS_RADII = {"normal": (5, 10), "abnormal": (18, 26)}
chance = random.Random(0)


def draw_cell(path: Path, kind: str) -> Path:
    picture = Image.new("RGB", (96, 96), "white")
    pen, centre = ImageDraw.Draw(picture), (chance.uniform(40, 56), chance.uniform(40, 56))
    pen.circle(centre, chance.uniform(30, 40), fill="pink")
    pen.circle(centre, chance.uniform(*NUCLEUS_RADII[kind]), fill="indigo")
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
    return path


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    for kind in NUCLEUS_RADII:
        for number in range(8):
            draw_cell(folder / "cells" / kind / f"{number}.png", kind)

    backbone = PretrainedBackbone(*sys.argv[1:2])
    images = extract_features(find_images(folder / "cells"), backbone, augment=1)
    right = [truth == answer for truth, answer in held_out_answers(images, backbone)]
    print(f"Right on {sum(right)} of {len(right)} images that were left out of the fit.")
    ImageClassifier.fit(images, backbone).save(folder / "cells.json")

    classifier = ImageClassifier.load(folder / "cells.json")
    print(classifier.classify(draw_cell(folder / "new.png", "abnormal")))
