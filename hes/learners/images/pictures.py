"""Reading one image, and making altered copies of it to train on."""

import math
from pathlib import Path

import numpy as np

from hes.errors import FileError
from hes.extras import needs_extra

with needs_extra("images"):
    from PIL import Image, ImageFilter, ImageOps, UnidentifiedImageError

# Pillow knows more, but hands some of those to other programs.
FORMATS = ("BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
# How far an altered copy may differ from its original.
_TURN, _SHEAR = 90, 2  # In degrees, either way.
_ZOOMS = (0.85, 1.15)
_HUE_SHIFT = 8  # Of 256 levels, either way.
_SATURATIONS = (0.5, 1.5)
_BLUR = 1.22  # A standard deviation, in pixels.


def read_picture(path: Path, side: int) -> Image.Image:
    """The whole image, upright and in 8-bit colour, squeezed into a square."""
    if path.exists() and not path.is_file():
        raise FileError(f"{path}: this is not an ordinary file.")
    try:
        with Image.open(path, formats=FORMATS) as stored:
            return _in_colour(ImageOps.exif_transpose(stored)).resize((side, side), Image.Resampling.BILINEAR)
    except UnidentifiedImageError as error:
        raise FileError(f"{path}: this is not an image of a known kind ({', '.join(FORMATS)}).") from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise FileError(f"{path}: cannot read this image: {cause}.") from error


def _in_colour(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):  # Pillow would turn every grey above 255 into white.
        greys = np.nan_to_num(np.asarray(picture, dtype=float))
        low, high = (0, 65535) if picture.mode.startswith("I;16") else (greys.min(), greys.max())
        picture = Image.fromarray(np.round((greys - low) / (high - low or 1) * 255).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")


def altered(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    """A square picture as another day at the microscope might have given it: moved, tinted and perhaps blurred."""
    copy = _tinted(_moved(picture, random), random)
    return copy.filter(ImageFilter.GaussianBlur(_BLUR)) if random.random() < 0.5 else copy


def _moved(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    turn, shear = math.radians(random.uniform(-_TURN, _TURN)), math.radians(random.uniform(-_SHEAR, _SHEAR))
    rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    flips = np.diag(random.choice([-1, 1], 2))
    source = rotation @ np.array([[1, math.tan(shear)], [0, 1]]) @ flips / random.uniform(*_ZOOMS)
    # Mirrored margins fill the corners, as a blank there would set every copy apart from every original.
    side = picture.width
    padded = Image.fromarray(np.pad(np.asarray(picture), ((side // 2,), (side // 2,), (0,)), mode="reflect"))
    shift = padded.width / 2 - source @ np.full(2, side / 2)
    terms = np.column_stack([source, shift]).ravel().tolist()
    return padded.transform(picture.size, Image.Transform.AFFINE, terms, Image.Resampling.BILINEAR)


def _tinted(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    hue, saturation, value = picture.convert("HSV").split()
    shift, strength = int(random.integers(-_HUE_SHIFT, _HUE_SHIFT + 1)), random.uniform(*_SATURATIONS)
    hue = hue.point([(level + shift) % 256 for level in range(256)])
    saturation = saturation.point([min(255, round(level * strength)) for level in range(256)])
    return Image.merge("HSV", (hue, saturation, value)).convert("RGB")
