"""Generated images."""

import numpy as np
from PIL import Image


def draw(path, colour, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).normal(colour, 40, (20 + seed % 7, 24, 3))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
    return path
