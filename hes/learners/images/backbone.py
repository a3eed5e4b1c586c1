"""A frozen, pretrained network that turns pictures into numbers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hes.errors import SettingError
from hes.extras import needs_extra

DEFAULT_BACKBONE = "microsoft/resnet-50"
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}

Pixels = NDArray[np.uint8]  # Pictures × side × side × 3.
Features = NDArray[np.float32]  # One row for each picture.


class Backbone(Protocol):
    name: str
    side: int  # The width and height of the pictures that it takes.

    def __call__(self, pixels: Pixels) -> Features: ...


class PretrainedBackbone:
    """A vision model from Hugging Face, or from a folder in its format. Only safetensors are read, and no code."""

    def __init__(self, name: str = DEFAULT_BACKBONE) -> None:
        self.name = _located(name)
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


def _located(name: str) -> str:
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
