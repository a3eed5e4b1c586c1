"""Reading and altering pictures, and the frozen, pretrained network that turns them into numbers."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hes.errors import FileError, SettingError, needs_extra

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
DEFAULT_BACKBONE = "microsoft/resnet-50"
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}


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


def augment_picture(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    """A square picture as another day at the microscope might have given it: moved, tinted and perhaps blurred."""
    copy = _tint(_move(picture, random), random)
    return copy.filter(ImageFilter.GaussianBlur(_BLUR)) if random.random() < 0.5 else copy


def _move(picture: Image.Image, random: np.random.Generator) -> Image.Image:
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


def _tint(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    hue, saturation, value = picture.convert("HSV").split()
    shift, strength = int(random.integers(-_HUE_SHIFT, _HUE_SHIFT + 1)), random.uniform(*_SATURATIONS)
    hue = hue.point([(level + shift) % 256 for level in range(256)])
    saturation = saturation.point([min(255, round(level * strength)) for level in range(256)])
    return Image.merge("HSV", (hue, saturation, value)).convert("RGB")


Pixels = NDArray[np.uint8]  # Pictures × side × side × 3.
Features = NDArray[np.float32]  # One row for each picture.


class Backbone(Protocol):
    name: str
    side: int  # The width and height of the pictures that it takes.

    def __call__(self, pixels: Pixels) -> Features: ...


class PretrainedBackbone:
    """A vision model from Hugging Face, or from a folder in its format. Only safetensors are read, and no code."""

    def __init__(self, name: str = DEFAULT_BACKBONE) -> None:
        self.name = _locate(name)
        with needs_extra("images"):
            import torch
            import transformers

        with _loading(transformers, name):
            model, found = transformers.AutoModel.from_pretrained(
                self.name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        self._model = getattr(model, "vision_model", model).float().eval().to(memory_format=torch.channels_last)
        if self._model.main_input_name != "pixel_values":
            raise SettingError(f"{name}: this model does not take images.")
        self._has_pooler = _has_pooler(name, found["missing_keys"])
        preparation = _preparation(transformers, self.name)
        self._mean, self._deviation = (np.float32(255) * np.float32(preparation[key]) for key in _IMAGENET)
        self.side = _side(preparation, self._model.config)

    def __call__(self, pixels: Pixels) -> Features:
        import torch

        batch = torch.from_numpy((pixels - self._mean) / self._deviation).permute(0, 3, 1, 2)
        with torch.inference_mode():
            output = self._model(pixel_values=batch)
        pooled = output.get("pooler_output") if self._has_pooler else None
        if pooled is None:
            last = output.last_hidden_state
            pooled = last.mean(dim=1 if last.ndim == 3 else (2, 3))
        features: Features = pooled.flatten(1).numpy()
        return features


def _locate(name: str) -> str:
    """A folder's full path, or else the name on Hugging Face."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return str(folder.resolve())
    if folder.exists() or folder.is_absolute() or name.startswith("."):
        raise SettingError(f"{name}: there is no such folder. A backbone is a folder or a name on Hugging Face.")
    return name


def _has_pooler(name: str, missing_keys: Iterable[str]) -> bool:
    """Weights that the file lacks are filled at random. That is harmless only in a pooler, which can be left out."""
    missing = [key for key in missing_keys if not key.endswith("num_batches_tracked")]
    if lacking := [key for key in missing if "pooler" not in key]:
        raise SettingError(f"{name}: this model's file lacks some of its weights, such as {min(lacking)}.")
    return not missing


@contextmanager
def _loading(transformers: Any, name: str) -> Iterator[None]:
    """Hold back the library's report on the unused classifier head, and word its refusals as ours."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    except Exception as error:  # The hub, the file format and each kind of model raise errors of their own.
        raise SettingError(f"{name}: cannot load this backbone. {' '.join(str(error).split())}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def _preparation(transformers: Any, name: str) -> dict[str, Any]:
    """How the model's pictures were prepared when it was trained."""
    try:
        stated, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
    except OSError:
        if not Path(name).is_dir():
            raise SettingError(f"{name}: cannot fetch this backbone's preprocessor_config.json.") from None
        stated = {}
    return _IMAGENET | {key: value for key, value in stated.items() if value is not None}


def _side(preparation: dict[str, Any], config: Any) -> int:
    size = preparation.get("crop_size") or preparation.get("size") or getattr(config, "image_size", 224)
    return int(min(size.values()) if isinstance(size, dict) else np.min(size))
