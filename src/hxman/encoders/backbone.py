"""Which checkpoint a name stands for, and getting its files."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hxman.encoders import hub
from hxman.messages.errors import HxmanError, whole_number
from hxman.messages.notices import notice
from hxman.util.arrays import Ints
from hxman.util.files import checked_path
from hxman.util.text import digest

DEFAULT_BACKBONE = "google/siglip2-base-patch16-224"
RESNET_IMAGE_SIZE = 448
"""The side of a ResNet's input in pixels, unless another is asked for."""
TOWERS_FILE = "towers.json"
"""The file that describes a pair of ready ONNX towers."""
# In pixels. A ResNet's last map has one cell for every 32.
_MIN_IMAGE_SIZE = 32
_MAX_IMAGE_SIZE = 1024
# A fast backbone keeps this share of the patches along each side.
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
        folder = checked_path(name)
        if folder.is_dir():
            _check_checkpoint(name, folder)
            name = str(folder.resolve())
            revision = _hash_folder(folder)
        else:
            folder = _download(name, None)
            revision = folder.name
        if _family(folder) == "resnet":
            side = RESNET_IMAGE_SIZE if image_size is None else image_size
            argument = notice("backbone.image_size")
            side = whole_number(argument, side, _MIN_IMAGE_SIZE, _MAX_IMAGE_SIZE)
            return Backbone(name, revision, side)
        if image_size is not None:
            raise HxmanError("backbone.fixed_image_size", name=name)
        return Backbone(name, revision)

    @property
    def reads_text(self) -> bool:
        """Whether it has a text tower, as every backbone but a ResNet does."""
        return self.image_size is None

    @property
    def identity(self) -> str:
        """A name that is equal for backbones that give the same pooled vectors."""
        size = "fast" if self.fast else self.image_size
        return f"{self.revision}@{size}" if size else self.revision

    @property
    def image_identity(self) -> str:
        """A name that is equal for backbones that also give an image the same tokens."""
        return f"{self.identity}-{self.tuned_blocks}" if self.tuned_blocks else self.identity

    def entering_tuned_blocks(self, inputs: list[str]) -> str:
        """Pick, from the inputs of all the blocks, that of the first one that is fine-tuned."""
        if self.tuned_blocks > len(inputs):
            raise HxmanError("backbone.too_few_blocks", blocks=len(inputs))
        return inputs[-self.tuned_blocks]

    def check_reads_text(self) -> None:
        """Refuse a backbone that has no text tower."""
        if not self.reads_text:
            raise HxmanError("backbone.reads_no_text", name=self.name)

    def is_called(self, name: str) -> bool:
        """Say whether a hub name or a path, as a user wrote it, stands for this backbone."""
        return self.name in (name, str(checked_path(name).resolve()))

    def folder(self) -> Path:
        """Give the folder with this revision's files, downloading them if need be."""
        folder = Path(self.name)
        if not folder.is_absolute():
            return _download(self.name, self.revision)
        if not folder.is_dir() or _hash_folder(folder) != self.revision:
            raise HxmanError("backbone.changed", folder=folder)
        return folder

    def load(self) -> Any:
        """Load the checkpoint as a transformers model, in float32."""
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        folder = self.folder()
        try:
            model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32).eval()
        except Exception as error:
            raise HxmanError("backbone.unloadable_weights", folder=folder) from error
        if self.fast:
            _keep_fewer_patches(model)
        return model


def fewer_patches(side: int) -> Ints:
    """Give each patch along a smaller grid the nearest learned position, to take unchanged.

    Interpolating positions, as is usual, loses much more recall; so does merging tokens.
    """
    return np.linspace(0, side - 1, int(side * _FAST_SHARE_OF_SIDE)).round().astype(int)


def kept_positions(count: int, side: int) -> Ints:
    """Pick, of `count` learned positions, those of any class token and of the smaller grid."""
    class_tokens = count - side**2
    along = fewer_patches(side)
    return np.append(np.arange(class_tokens), class_tokens + along[:, None] * side + along)


def files_in(folder: Path) -> list[Path]:
    """List the files that make a folder the backbone that it is."""
    if (folder / TOWERS_FILE).exists():
        return sorted(
            [folder / TOWERS_FILE, *folder.glob("tokenizer.json"), *folder.glob("*.onnx*")]
        )
    settings = [folder / file for file in _FILES if (folder / file).exists()]
    return [*settings, *sorted(folder.glob("model*.safetensors"))]


def _keep_fewer_patches(model: Any) -> None:
    import torch

    config = model.config.vision_config
    embeddings = model.vision_model.embeddings
    side = config.image_size // config.patch_size
    table = embeddings.position_embedding.weight
    kept = table[torch.tensor(kept_positions(len(table), side))]
    config.image_size = len(fewer_patches(side)) * config.patch_size
    embeddings.image_size = config.image_size
    embeddings.position_embedding.weight = torch.nn.Parameter(kept)
    embeddings.position_ids = torch.arange(len(kept))[None]


def _family(folder: Path) -> str | None:
    try:
        return str(json.loads((folder / "config.json").read_bytes())["model_type"])
    except (OSError, ValueError, KeyError):
        return None


def _check_checkpoint(name: str, folder: Path, *, weights: bool = True) -> None:
    if (folder / TOWERS_FILE).exists():
        return
    family = _family(folder)
    if family not in _FILES_BY_FAMILY:
        raise HxmanError(
            "backbone.unknown_family", name=name, file=TOWERS_FILE, default=DEFAULT_BACKBONE
        )
    for file in _FILES_BY_FAMILY[family]:
        if not (folder / file).exists():
            raise HxmanError("backbone.lacks_file", name=name, file=file)
    if weights and not any(folder.glob("model*.safetensors")):
        raise HxmanError("backbone.lacks_file", name=name, file="model.safetensors")


def _is_checkpoint(folder: Path) -> bool:
    try:
        _check_checkpoint(folder.name, folder)
    except HxmanError:
        return False
    return True


def _hash_folder(folder: Path) -> str:
    hashes = []
    for path in files_in(folder):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest("".join(hashes))


def _download(name: str, revision: str | None) -> Path:
    files = *_FILES, "model*.safetensors*"
    if cached := hub.cached(name, revision, files, _is_checkpoint):
        return cached
    try:
        # The small files come first, so that the weights of an unusable model are never fetched.
        _check_checkpoint(name, hub.downloaded(name, revision, _FILES), weights=False)
        folder = hub.downloaded(name, revision, files)
    except hub.NoSuchModelError as error:
        raise HxmanError("backbone.not_found", name=name, default=DEFAULT_BACKBONE) from error
    _check_checkpoint(name, folder)
    return folder
