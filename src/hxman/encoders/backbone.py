"""Which checkpoint a name stands for, and getting its files."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hxman.encoders import hub
from hxman.messages.errors import HxmanError, whole_number
from hxman.util.arrays import Ints
from hxman.util.files import checked_path
from hxman.util.text import digest

DEFAULT_BACKBONE = "google/siglip2-base-patch16-224"
RESNET_IMAGE_SIZE = 448
RECORD = "towers.json"
"""It describes a pair of ready ONNX towers."""
_FAST_SHARE_OF_SIDE = 2 / 3

_IMAGE_FILES = ("config.json", "preprocessor_config.json")
_FILES = (*_IMAGE_FILES, "tokenizer.json", "tokenizer_config.json")
_FILES_BY_FAMILY = {"siglip": _FILES, "clip": _FILES, "resnet": _IMAGE_FILES}


@dataclass(frozen=True)
class Backbone:
    """A checkpoint or two ready towers, pinned so that old and new vectors stay comparable."""

    name: str
    """A hub name, or an absolute folder."""
    revision: str
    """The hub's commit, or a hash of the folder's files."""
    image_size: int | None = None
    """The side of a ResNet's input. The others have their own."""
    fast: bool = False
    """Whether SigLIP or CLIP sees a smaller picture than it was trained on."""
    tuned_blocks: int = 0
    """If a model has its own copy of so many last blocks, an image's tokens are their input.
    The pooled vector is the frozen backbone's all the same."""
    bridged: bool = True
    """Whether `bridge` helps with its texts. Not for a model that was trained without."""

    @staticmethod
    def named(name: str | None = None, image_size: int | None = None) -> "Backbone":
        """Pin a hub name or a folder to what it holds now, downloading it on first use."""
        name = name or DEFAULT_BACKBONE
        if (folder := checked_path(name)).is_dir():
            _check_checkpoint(name, folder)
            name, revision = str(folder.resolve()), _hash_folder(folder)
        else:
            folder = _download(name, None)
            revision = folder.name
        if _family(folder) == "resnet":
            side = RESNET_IMAGE_SIZE if image_size is None else image_size
            return Backbone(name, revision, whole_number("The image size", side, 32, 1024))
        if image_size is not None:
            raise HxmanError(f"{name} has one image size; leave out --image-size.")
        return Backbone(name, revision)

    @property
    def reads_text(self) -> bool:
        return self.image_size is None

    @property
    def identity(self) -> str:
        """Equal for backbones that give the same pooled vectors."""
        size = "fast" if self.fast else self.image_size
        return f"{self.revision}@{size}" if size else self.revision

    @property
    def image_identity(self) -> str:
        """Equal for those that also give an image the same tokens."""
        return f"{self.identity}-{self.tuned_blocks}" if self.tuned_blocks else self.identity

    def entering_tuned_blocks(self, inputs: list[str]) -> str:
        """Given the input of each block."""
        if self.tuned_blocks > len(inputs):
            raise HxmanError(f"This backbone has {len(inputs)} blocks; set tuned_blocks no higher.")
        return inputs[-self.tuned_blocks]

    def check_reads_text(self) -> None:
        if not self.reads_text:
            raise HxmanError(
                f"{self.name} reads no text; train a model on it with --preset paper, "
                "or choose a SigLIP or CLIP backbone."
            )

    def is_called(self, name: str) -> bool:
        return self.name in (name, str(checked_path(name).resolve()))

    def folder(self) -> Path:
        """The folder with this revision's files."""
        if not (folder := Path(self.name)).is_absolute():
            return _download(self.name, self.revision)
        if not folder.is_dir() or _hash_folder(folder) != self.revision:
            raise HxmanError(f"The backbone in {folder} has changed or gone; put it back.")
        return folder

    def load(self) -> Any:
        """The checkpoint as a transformers model, in float32."""
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        folder = self.folder()
        try:
            model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32).eval()
        except Exception as error:
            raise HxmanError(
                f"The backbone's weights in {folder} cannot be loaded; download them again."
            ) from error
        if self.fast:
            _keep_fewer_patches(model)
        return model


def fewer_patches(side: int) -> Ints:
    """For each patch along a smaller grid, the nearest learned position, which it takes unchanged.

    Interpolating positions, as is usual, loses much more recall; so does merging tokens.
    """
    return np.linspace(0, side - 1, int(side * _FAST_SHARE_OF_SIDE)).round().astype(int)


def kept_positions(count: int, side: int) -> Ints:
    """Of `count` learned positions, those of any class token and of the smaller grid."""
    before_grid, along = count - side**2, fewer_patches(side)
    return np.append(np.arange(before_grid), before_grid + along[:, None] * side + along)


def files_in(folder: Path) -> list[Path]:
    """Those that make it the backbone that it is."""
    if (folder / RECORD).exists():
        return sorted([folder / RECORD, *folder.glob("tokenizer.json"), *folder.glob("*.onnx*")])
    settings = [folder / file for file in _FILES if (folder / file).exists()]
    return [*settings, *sorted(folder.glob("model*.safetensors"))]


def _keep_fewer_patches(model: Any) -> None:
    import torch

    config, embeddings = model.config.vision_config, model.vision_model.embeddings
    side, table = config.image_size // config.patch_size, embeddings.position_embedding.weight
    kept = table[torch.tensor(kept_positions(len(table), side))]
    config.image_size = embeddings.image_size = len(fewer_patches(side)) * config.patch_size
    embeddings.position_embedding.weight = torch.nn.Parameter(kept)
    embeddings.position_ids = torch.arange(len(kept))[None]


def _family(folder: Path) -> str | None:
    try:
        return str(json.loads((folder / "config.json").read_bytes())["model_type"])
    except (OSError, ValueError, KeyError):
        return None


def _check_checkpoint(name: str, folder: Path, *, weights: bool = True) -> None:
    if fault := _fault(name, folder, weights=weights):
        raise HxmanError(fault)


def _fault(name: str, folder: Path, *, weights: bool = True) -> str:
    if (folder / RECORD).exists():
        return ""
    if (family := _family(folder)) not in _FILES_BY_FAMILY:
        return (
            f"{name} is not a SigLIP, CLIP or ResNet checkpoint, and has no {RECORD}; "
            f"try {DEFAULT_BACKBONE}."
        )
    missing = [file for file in _FILES_BY_FAMILY[family] if not (folder / file).exists()]
    if weights and not any(folder.glob("model*.safetensors")):
        missing.append("model.safetensors")
    return f"The backbone {name} has no {missing[0]}; choose one that has." if missing else ""


def _hash_folder(folder: Path) -> str:
    hashes = []
    for path in files_in(folder):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest("".join(hashes))


def _download(name: str, revision: str | None) -> Path:
    files = *_FILES, "model*.safetensors*"
    if folder := hub.cached(name, revision, files, lambda folder: not _fault(name, folder)):
        return folder
    try:
        _check_checkpoint(name, hub.downloaded(name, revision, _FILES), weights=False)
        _check_checkpoint(name, folder := hub.downloaded(name, revision, files))
    except hub.NoSuchModelError as error:
        raise HxmanError(
            f"There is no backbone {name}; give a folder, or a name such as {DEFAULT_BACKBONE}."
        ) from error
    return folder
