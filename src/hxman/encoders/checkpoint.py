"""A checkpoint's settings and weights, read from its files without transformers."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open

from hxman.messages.errors import HxmanError
from hxman.util.arrays import Floats

# config.json leaves out whatever is usual for its family.
_USUAL_FOR_CLIP = {"hidden_act": "quick_gelu", "layer_norm_eps": 1e-5}
_USUAL_FOR_CLIP_TEXT = {"hidden_size": 512, "num_attention_heads": 8, "max_position_embeddings": 77}


@dataclass(frozen=True)
class TowerConfig:
    """One tower's settings, by their names in config.json and with SigLIP's defaults."""

    hidden_size: int = 768
    num_attention_heads: int = 12
    hidden_act: str = "gelu_pytorch_tanh"
    layer_norm_eps: float = 1e-6
    image_size: int = 224
    max_position_embeddings: int = 64


@dataclass(frozen=True)
class Weights:
    """The tensors whose names begin with `prefix`. Each is read when it is asked for.

    As with a path, `weights / "encoder"` goes down one level. It is false if nothing is there.
    """

    files: Mapping[str, Path]
    prefix: str = ""

    def __truediv__(self, part: object) -> "Weights":
        return Weights(self.files, f"{self.prefix}{part}.")

    def __bool__(self) -> bool:
        return any(name.startswith(self.prefix) for name in self.files)

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.files

    def __getitem__(self, name: str) -> Floats:
        return self.rows(name, slice(None))

    def __iter__(self) -> Iterator["Weights"]:
        """Go through the numbered members, such as layers."""
        return takewhile(bool, (self / number for number in count()))

    def rows(self, name: str, which: slice) -> Floats:
        """Read some rows of a tensor, in float32."""
        with self._opened(name) as file:  # Anew each time, or all its pages would stay in memory.
            return np.asarray(file.get_slice(self.prefix + name)[which], np.float32)

    def shape(self, name: str) -> list[int]:
        """Give a tensor's shape without reading it."""
        with self._opened(name) as file:
            return list(file.get_slice(self.prefix + name).get_shape())

    def _opened(self, name: str) -> Any:
        # NumPy knows bfloat16 once this is loaded, which takes as long as a whole search.
        import ml_dtypes  # noqa: F401

        if name not in self:
            raise HxmanError("backbone.lacks_tensor", name=self.prefix + name)
        return safe_open(self.files[self.prefix + name], "numpy")


class Checkpoint:
    """A folder with a config.json and weights in safetensors files."""

    def __init__(self, folder: Path) -> None:
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        self.family: str = self.config["model_type"]
        files: dict[str, Path] = {}
        try:
            for path in sorted(folder.glob("model*.safetensors")):
                with safe_open(path, "numpy") as file:
                    files |= dict.fromkeys(file.keys(), path)
        except SafetensorError as error:
            raise HxmanError("backbone.unloadable_weights", folder=folder) from error
        # Under a classifier, the weights bear their family's name.
        prefixed = Weights(files) / self.family
        self.weights = prefixed if prefixed else Weights(files)

    def tower(self, name: Literal["vision", "text"]) -> TowerConfig:
        """Give a tower's settings, with its family's defaults for those that are not stated."""
        stated: dict[str, Any] = {}
        if self.family == "clip":
            stated |= _USUAL_FOR_CLIP
            if name == "text":
                stated |= _USUAL_FOR_CLIP_TEXT
        for key in f"{name}_config", f"{name}_config_dict":
            stated |= self.config.get(key) or {}
        wanted = {field.name for field in fields(TowerConfig)}
        return TowerConfig(**{key: value for key, value in stated.items() if key in wanted})
