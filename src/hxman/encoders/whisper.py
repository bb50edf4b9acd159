"""A Whisper checkpoint, converted once to the form that CTranslate2 runs. It needs no torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from hxman.encoders import hub
from hxman.encoders.checkpoint import Checkpoint, Weights
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.util import environment
from hxman.util.files import located
from hxman.util.text import digest

_COPIED = "tokenizer.json", "preprocessor_config.json"
_FILES = "config.json", "generation_config.json", "model.safetensors", *_COPIED


def converted(name: str) -> Path:
    """`name` is a folder or on the hub. A folder may hold a converted model already."""
    if (located(name) / "model.bin").is_file() and (located(name) / "tokenizer.json").is_file():
        return located(name)
    folder = environment.cache_folder() / "speech" / f"{digest(name)}-v1"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            source = located(name) if located(name).is_dir() else _from_the_hub(name)
            if not all((source / file).is_file() for file in _FILES):
                raise _no_whisper(name)
            log.info("Preparing %s for this machine, once.", name)
            shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
            partial.mkdir()
            _convert(name, source, partial)
            partial.rename(folder)
    return folder


def _from_the_hub(name: str) -> Path:
    if Path(name).is_absolute() or name.startswith((".", "~")):
        raise HxmanError(f"There is no folder {name}; check the path.")
    try:
        return hub.fetched(name, "main", _FILES)
    except hub.NoSuchModelError:
        raise _no_whisper(name) from None


def _no_whisper(name: str) -> HxmanError:
    return HxmanError(
        f"{name} is no Whisper checkpoint with {', '.join(_FILES)}; try openai/whisper-small."
    )


def _convert(name: str, source: Path, folder: Path) -> None:
    from ctranslate2.specs import WhisperSpec
    from tokenizers import Tokenizer

    if (checkpoint := Checkpoint(source)).family != "whisper":
        raise _no_whisper(name)
    config, weights = checkpoint.config, checkpoint.weights / "model"
    sizes = ("layers", "attention_heads")
    spec = WhisperSpec(*(config[f"{half}_{n}"] for half in ("encoder", "decoder") for n in sizes))
    for half in "encoder", "decoder":
        _fill_half(getattr(spec, half), weights / half)
    for layer in "conv1", "conv2":
        _fill(getattr(spec.encoder, layer), weights / "encoder" / layer)
    words = weights["decoder.embed_tokens.weight"]
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = words

    known = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    tokens = sorted(known, key=known.__getitem__)
    times = [f"<|{step / 50:.2f}|>" for step in range(len(words) - len(tokens))]
    spec.register_vocabulary(tokens + times)
    usual = json.loads((source / "generation_config.json").read_bytes())
    last_heads = [
        [config["decoder_layers"] - 1, n] for n in range(config["decoder_attention_heads"])
    ]
    spec.config.suppress_ids = usual.get("suppress_tokens", [])
    spec.config.suppress_ids_begin = usual.get("begin_suppress_tokens", [])
    spec.config.lang_ids = sorted(usual.get("lang_to_id", {}).values())
    spec.config.alignment_heads = usual.get("alignment_heads", last_heads)
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))
    for file in _COPIED:
        shutil.copyfile(source / file, folder / file)


def _fill_half(spec: Any, weights: Weights) -> None:
    spec.position_encodings.encodings = weights["embed_positions.weight"]
    _fill_norm(spec.layer_norm, weights / "layer_norm")
    for layer, own in zip(spec.layer, weights / "layers", strict=True):
        _fill_attention(layer.self_attention, own, "self_attn", ["q k v", "out"])
        if own / "encoder_attn":
            _fill_attention(layer.attention, own, "encoder_attn", ["q", "k v", "out"])
        _fill_norm(layer.ffn.layer_norm, own / "final_layer_norm")
        _fill(layer.ffn.linear_0, own / "fc1")
        _fill(layer.ffn.linear_1, own / "fc2")


def _fill_attention(spec: Any, layer: Weights, name: str, joined: list[str]) -> None:
    _fill_norm(spec.layer_norm, layer / f"{name}_layer_norm")
    for linear, parts in zip(spec.linear, joined, strict=True):
        _fill(linear, *(layer / name / f"{part}_proj" for part in parts.split()))


def _fill(spec: Any, *layers: Weights) -> None:
    """Layers that share an input, as one. The keys have no bias."""
    spec.weight = np.concatenate([layer["weight"] for layer in layers])
    spec.bias = np.concatenate(
        [one["bias"] if "bias" in one else np.zeros(one.shape("weight")[0], "f4") for one in layers]
    )


def _fill_norm(spec: Any, layer: Weights) -> None:
    spec.gamma, spec.beta = layer["weight"], layer["bias"]
