"""The model file: safetensors, with a JSON description in its metadata. Nothing is pickled."""

import hashlib
import json
import os
import re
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
from hxman.methods.scorer.scorer import Scorer, ScorerWeights
from hxman.methods.settings import LATER_SETTINGS
from hxman.models.model import Model
from hxman.util.arrays import Floats
from hxman.util.files import checked_path

FORMAT_VERSION = 4
MAX_FILE_BYTES = 2_000_000_000
_STORED_DEVIATION, _OF_SCORER = ".spread", "scorer."


def to_bytes(model: Model) -> bytes:
    method = model.method
    tensors = {
        name.replace(".deviation", _STORED_DEVIATION): np.ascontiguousarray(array)
        for name, array in method.state.items()
    }
    # A collection names a space by these bytes, so they change only if they must.
    settings = method.settings.as_recorded()
    is_marked = model.backbone.bridged and not (model.scorer or model.fitted_on or model.vocabulary)
    has_no_coder = "text.head.usual" in tensors and "text.head.coder.0.bias" not in tensors
    if model.scorer and not model.scorer.holds_examples:
        version = 4
    elif model.scorer or has_no_coder or is_marked or LATER_SETTINGS & settings.keys():
        version = 3
    else:
        version = 2
    description: dict[str, Any] = {
        "format": version,
        "backbone": asdict(model.backbone),
        "method": method.name,
        "bits": method.bits,
        "seed": method.seed,
        "settings": settings,
        "blend": model.blend,
        "fitted_on": model.fitted_on,
        "vocabulary": model.vocabulary and model.vocabulary.words,
    }
    if model.scorer:
        description["scorer"] = asdict(model.scorer.weights)
        tensors |= {_OF_SCORER + n: np.ascontiguousarray(x) for n, x in model.scorer.state.items()}
    description["backbone"]["bridged"] = is_marked
    for option in "fast", "tuned_blocks", "bridged":
        if not description["backbone"][option]:
            del description["backbone"][option]
    description["checksum"] = _checksum(description, tensors)
    return save(tensors, {"hxman": json.dumps(description)})


def from_bytes(content: bytes, origin: str) -> Model:
    """`origin` says, in an error, where the bytes came from."""
    try:
        tensors = load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        description = json.loads(header["__metadata__"]["hxman"])
        if description["format"] > FORMAT_VERSION:
            raise HxmanError(
                f"{origin} has model format {description['format']}, and this hxman reads up to "
                f"{FORMAT_VERSION}; upgrade hxman."
            )
        if description.pop("checksum") != _checksum(description, tensors):
            raise _damaged(origin)
        if description["format"] == 1:
            description, tensors = _from_format_1(description, tensors)
        return _build(description, tensors)
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise _damaged(origin) from error


def read_model(path: str | os.PathLike[str], bits: int | None = None) -> Model:
    """Open a model file. `bits` picks one of the code lengths that it was trained for."""
    path = checked_path(path)
    if not path.is_file():
        raise HxmanError(f"There is no model file {path}; check the path, or make one with train.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise _damaged(str(path))
    model = from_bytes(path.read_bytes(), str(path))
    if bits is None or bits == model.bits:
        return model
    if bits not in (lengths := model.method.lengths()):
        listed = " or ".join(map(str, lengths))
        raise HxmanError(f"{path} makes codes of {listed} bits; change --bits, or train again.")
    return replace(model, method=model.method.shortened(bits))


def check_replaceable(path: Path) -> None:
    """Training may write over an earlier model, and over nothing else."""
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if b'"hxman"' not in file.read(64):
                raise HxmanError(f"{path} exists and is not a model; name another file to write.")


def _build(description: dict[str, Any], tensors: dict[str, Floats]) -> Model:
    name, bits, seed = description["method"], description["bits"], description["seed"]
    method = methods.create(name, bits, seed, **description["settings"])
    added = {n.removeprefix(_OF_SCORER): tensors.pop(n) for n in [*tensors] if _OF_SCORER in n}
    scorer = Scorer(ScorerWeights(**description["scorer"]), added) if added else None
    method.state = {name.replace(_STORED_DEVIATION, ".deviation"): x for name, x in tensors.items()}
    fitted_on = description["fitted_on"] and tuple(description["fitted_on"])
    vocabulary = description["vocabulary"] and Vocabulary(tuple(description["vocabulary"]))
    backbone = Backbone(**{"bridged": bool(scorer or fitted_on)} | description["backbone"])
    return Model(backbone, method, description["blend"], fitted_on, vocabulary, scorer)


def _from_format_1(
    description: dict[str, Any], tensors: dict[str, Floats]
) -> tuple[dict[str, Any], dict[str, Floats]]:
    """It had no vocabulary. Its HX_MAN had one length, and what is now the head for pairs."""
    settings = description["settings"]
    if description["method"] == "hxman":
        settings = settings | {"pooled_width": 3 * settings["width"], "nested": "off"}
        in_head = re.compile(r"\.(expand|hash|shortcut)\.")
        tensors = {in_head.sub(r".head.\1.", name): array for name, array in tensors.items()}
    return description | {"settings": settings, "vocabulary": None}, tensors


def _checksum(description: dict[str, Any], tensors: dict[str, Floats]) -> str:
    checksum = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, array in sorted(tensors.items()):
        checksum.update(f"{name}{array.shape}{array.dtype}".encode())
        checksum.update(array.tobytes())
    return checksum.hexdigest()


def _damaged(origin: str) -> HxmanError:
    return HxmanError(f"{origin} is damaged or is not an hxman model; copy it or train it again.")
