"""The model file: safetensors, with a JSON description in its metadata. Nothing is pickled.

A collection names a space by its model's bytes, so even the order of the JSON's members is fixed.
"""

import hashlib
import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from hxman import methods
from hxman.encoders.backbone import Backbone
from hxman.encoders.words import Vocabulary
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, notice
from hxman.methods.itq import Itq
from hxman.methods.pairs.coder import PairCoder
from hxman.methods.scorer.scorer import Scorer, ScorerWeights
from hxman.models import migrations
from hxman.models.migrations import Description, Tensors
from hxman.models.model import EmbeddingModel, Model, PaperModel, ScorerModel, UntrainedModel
from hxman.util.files import checked_path

FORMAT_VERSION = 5
# A file is read whole, so a larger one is refused before it can fill the memory.
MAX_FILE_BYTES = 2_000_000_000

_METADATA_KEY = "hxman"
# A safetensors file begins with the length of its JSON header, in so many bytes.
_HEADER_LENGTH_BYTES = 8
# The metadata comes first in that header, so its key is within so many bytes of the start.
_METADATA_KEY_WITHIN_BYTES = 64
_SCORER_PREFIX = "scorer."
# The code length follows it, as in `pair_coder.32.image_centre`.
_PAIR_CODER_PREFIX = "pair_coder."
# What a method's state calls a standard deviation, and what the file calls it.
_DEVIATION_IN_STATE = ".deviation"
_DEVIATION_IN_FILE = ".spread"


def to_bytes(model: Model) -> bytes:
    """Serialise a model. Equal models give equal bytes."""
    tensors = _tensors_of(model)
    description = _description_of(model)
    description = {"format": migrations.oldest_format(description, tensors)} | description
    description["checksum"] = _checksum(description, tensors)
    return save(tensors, {_METADATA_KEY: json.dumps(description)})


def from_bytes(content: bytes, origin: str | Notice) -> Model:
    """Read a model of any format. `origin` says, in an error, where the bytes came from."""
    try:
        tensors = load(content)
        description = _description_in(content)
        if description["format"] > FORMAT_VERSION:
            raise HxmanError(
                "model.newer_format",
                origin=origin,
                format=description["format"],
                newest=FORMAT_VERSION,
            )
        stated_checksum = description.pop("checksum")
        if stated_checksum != _checksum(description, tensors):
            raise HxmanError("model.damaged", origin=origin)
        tensors, pair_coders = _split_off_pair_coders(tensors)
        return replace(_build(*migrations.upgraded(description, tensors)), pair_coders=pair_coders)
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise HxmanError("model.damaged", origin=origin) from error


def read_model(path: str | os.PathLike[str], bits: int | None = None) -> Model:
    """Open a model file. `bits` picks one of the code lengths that it was trained for."""
    path = checked_path(path)
    if not path.is_file():
        raise HxmanError("model.no_file", path=path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise HxmanError("model.damaged", origin=path)
    model = from_bytes(path.read_bytes(), str(path))
    if bits is None or bits == model.bits:
        return model
    lengths = model.method.lengths()
    if bits not in lengths:
        raise HxmanError("model.other_lengths", path=path, lengths=_alternatives(lengths))
    pair_coders = {length: coder for length, coder in model.pair_coders.items() if length == bits}
    return replace(model, method=model.method.shortened(bits), pair_coders=pair_coders)


def check_replaceable(path: Path) -> None:
    """Refuse to write over anything but an earlier model or an empty file."""
    if not path.exists() or path.stat().st_size == 0:
        return
    with path.open("rb") as file:
        start = file.read(_METADATA_KEY_WITHIN_BYTES)
    if f'"{_METADATA_KEY}"'.encode() not in start:
        raise HxmanError("model.not_replaceable", path=path)


def _tensors_of(model: Model) -> Tensors:
    tensors = {}
    for name, array in model.method.state.items():
        tensors[name.replace(_DEVIATION_IN_STATE, _DEVIATION_IN_FILE)] = np.ascontiguousarray(array)
    if model.scorer:
        for name, array in model.scorer.state.items():
            tensors[_SCORER_PREFIX + name] = np.ascontiguousarray(array)
    for bits, coder in model.pair_coders.items():
        for name, array in coder.state.items():
            tensors[f"{_PAIR_CODER_PREFIX}{bits}.{name}"] = np.ascontiguousarray(array)
    return tensors


def _split_off_pair_coders(tensors: Tensors) -> tuple[Tensors, dict[int, PairCoder]]:
    others = {}
    states: dict[int, Tensors] = {}
    for name, array in tensors.items():
        if name.startswith(_PAIR_CODER_PREFIX):
            _, bits, member = name.split(".", 2)
            states.setdefault(int(bits), {})[member] = array
        else:
            others[name] = array
    return others, {bits: PairCoder(state) for bits, state in states.items()}


def _description_of(model: Model) -> Description:
    description: Description = {
        "backbone": _backbone_description(model),
        "method": model.method.name,
        "bits": model.method.bits,
        "seed": model.method.seed,
        "settings": model.method.settings.as_recorded(),
        "blend": model.blend,
        "fitted_on": model.fitted_on if isinstance(model, UntrainedModel) else None,
        "vocabulary": model.vocabulary.words if model.vocabulary else None,
    }
    if model.scorer:
        description["scorer"] = asdict(model.scorer.weights)
    return description


def _backbone_description(model: Model) -> dict[str, Any]:
    """Describe the backbone, without the options that are off or that go without saying."""
    description = asdict(model.backbone)
    # Untrained models and those with a scorer always use the bridge, and the paper's never does.
    if isinstance(model, UntrainedModel | ScorerModel | PaperModel):
        description["bridged"] = False
    for option in "fast", "tuned_blocks", "bridged":
        if not description[option]:
            del description[option]
    return description


def _description_in(content: bytes) -> Description:
    header_length = int.from_bytes(content[:_HEADER_LENGTH_BYTES], "little")
    header = json.loads(content[_HEADER_LENGTH_BYTES : _HEADER_LENGTH_BYTES + header_length])
    description: Description = json.loads(header["__metadata__"][_METADATA_KEY])
    return description


def _build(description: Description, tensors: Tensors) -> Model:
    method = methods.create(
        description["method"], description["bits"], description["seed"], **description["settings"]
    )
    scorer_state = {}
    for name, array in tensors.items():
        if name.startswith(_SCORER_PREFIX):
            scorer_state[name.removeprefix(_SCORER_PREFIX)] = array
        else:
            method.state[name.replace(_DEVIATION_IN_FILE, _DEVIATION_IN_STATE)] = array
    implies_bridge = bool(scorer_state or description["fitted_on"])
    backbone = Backbone(**{"bridged": implies_bridge} | description["backbone"])

    if retired := migrations.retired_model(description, backbone, method, scorer_state):
        return retired
    if scorer_state:
        scorer = Scorer(ScorerWeights(**description["scorer"]), scorer_state)
        return ScorerModel(backbone, method, scorer)
    if description["vocabulary"]:
        return PaperModel(backbone, method, Vocabulary(tuple(description["vocabulary"])))
    if description["fitted_on"] and isinstance(method, Itq):
        images, texts = description["fitted_on"]
        return UntrainedModel(backbone, method, (images, texts))
    return EmbeddingModel(backbone, method)


def _checksum(description: Description, tensors: Tensors) -> str:
    checksum = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, array in sorted(tensors.items()):
        checksum.update(f"{name}{array.shape}{array.dtype}".encode())
        checksum.update(array.tobytes())
    return checksum.hexdigest()


def _alternatives(lengths: list[int]) -> int | Notice:
    """Join numbers with the word "or", in whichever language the error is shown."""
    first, *others = lengths
    if not others:
        return first
    return notice("model.either_length", first=first, second=_alternatives(others))
