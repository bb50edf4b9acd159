"""A checkpoint's settings and weights, read from its files without transformers."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  NumPy knows bfloat16 once this is loaded.
import numpy as np
from safetensors import SafetensorError, safe_open

from hxman.messages.errors import HxmanError
from hxman.util.arrays import Floats

# config.json leaves out whatever is usual for its family.
_USUAL_FOR_CLIP = {"hidden_act": "quick_gelu", "layer_norm_eps": 1e-5}
_USUAL_FOR_CLIP_TEXT = {"hidden_size": 512, "num_attention_heads": 8, "max_position_embeddings": 77}


@dataclass(frozen=True)
class Tower:
    """By the names of config.json, with SigLIP's defaults."""

    hidden_size: int = 768
    num_attention_heads: int = 12
    hidden_act: str = "gelu_pytorch_tanh"
    layer_norm_eps: float = 1e-6
    image_size: int = 224
    max_position_embeddings: int = 64


@dataclass(frozen=True)
class Weights:
    """Those whose names begin with `prefix`. Each is read when it is asked for."""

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
        """Its numbered members, such as layers."""
        return takewhile(bool, (self / number for number in count()))

    def rows(self, name: str, which: slice) -> Floats:
        with self._opened(name) as file:  # Anew each time, or all its pages would stay in memory.
            return np.asarray(file.get_slice(self.prefix + name)[which], np.float32)

    def shape(self, name: str) -> list[int]:
        with self._opened(name) as file:
            return list(file.get_slice(self.prefix + name).get_shape())

    def _opened(self, name: str) -> Any:
        if name not in self:
            raise HxmanError(f"The backbone lacks {self.prefix}{name}; choose another.")
        return safe_open(self.files[self.prefix + name], "numpy")


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        self.family: str = self.config["model_type"]
        files: dict[str, Path] = {}
        try:
            for path in sorted(folder.glob("model*.safetensors")):
                with safe_open(path, "numpy") as file:
                    files |= dict.fromkeys(file.keys(), path)
        except SafetensorError as error:
            raise HxmanError(
                f"The backbone's weights in {folder} cannot be loaded; download them again."
            ) from error
        # Under a classifier, they bear their family's name.
        self.weights = Weights(files) / self.family or Weights(files)

    def tower(self, name: str) -> Tower:
        """`vision` or `text`."""
        stated: dict[str, Any] = {}
        if self.family == "clip":
            stated = _USUAL_FOR_CLIP | (_USUAL_FOR_CLIP_TEXT if name == "text" else {})
        for key in f"{name}_config", f"{name}_config_dict":
            stated |= self.config.get(key) or {}
        return Tower(**{f.name: stated[f.name] for f in fields(Tower) if f.name in stated})
