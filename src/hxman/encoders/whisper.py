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
from hxman.messages.notices import inform
from hxman.util import environment
from hxman.util.arrays import Floats
from hxman.util.files import located
from hxman.util.text import digest

_COPIED = "tokenizer.json", "preprocessor_config.json"
_FILES = "config.json", "generation_config.json", "model.safetensors", *_COPIED
# Whisper's timestamp tokens are 20 ms apart.
_TIMESTAMPS_PER_SECOND = 50


def converted(name: str) -> Path:
    """Give the folder of a converted Whisper model, downloading and converting it on first use.

    `name` is a hub name or a folder, which may hold a converted model already.
    """
    local = located(name)
    if (local / "model.bin").is_file() and (local / "tokenizer.json").is_file():
        return local
    folder = environment.cache_folder() / "speech" / f"{digest(name)}-v1"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            source = local if local.is_dir() else _from_the_hub(name)
            if not all((source / file).is_file() for file in _FILES):
                raise _no_whisper(name)
            inform("backbone.preparing", name=name)
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            _convert(name, source, partial)
            partial.rename(folder)
    return folder


def _from_the_hub(name: str) -> Path:
    if Path(name).is_absolute() or name.startswith((".", "~")):
        raise HxmanError("whisper.no_folder", name=name)
    try:
        return hub.fetched(name, "main", _FILES)
    except hub.NoSuchModelError:
        raise _no_whisper(name) from None


def _no_whisper(name: str) -> HxmanError:
    return HxmanError("whisper.not_a_checkpoint", name=name, files=", ".join(_FILES))


def _convert(name: str, source: Path, folder: Path) -> None:
    from ctranslate2.specs import WhisperSpec

    checkpoint = Checkpoint(source)
    if checkpoint.family != "whisper":
        raise _no_whisper(name)
    config = checkpoint.config
    weights = checkpoint.weights / "model"
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _fill_stack(spec.encoder, weights / "encoder")
    _fill_stack(spec.decoder, weights / "decoder")
    _fill_linear(spec.encoder.conv1, weights / "encoder" / "conv1")
    _fill_linear(spec.encoder.conv2, weights / "encoder" / "conv2")
    word_table = weights["decoder.embed_tokens.weight"]
    spec.decoder.embeddings.weight = word_table
    spec.decoder.projection.weight = word_table
    spec.register_vocabulary(_vocabulary(source, len(word_table)))
    _fill_generation_settings(spec.config, source, config)
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))
    for file in _COPIED:
        shutil.copyfile(source / file, folder / file)


def _vocabulary(source: Path, size: int) -> list[str]:
    """List the tokens in order. Those beyond the tokenizer's own are timestamps."""
    from tokenizers import Tokenizer

    numbers = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    tokens = sorted(numbers, key=numbers.__getitem__)
    timestamps = [f"<|{step / _TIMESTAMPS_PER_SECOND:.2f}|>" for step in range(size - len(tokens))]
    return tokens + timestamps


def _fill_generation_settings(spec: Any, source: Path, config: dict[str, Any]) -> None:
    stated = json.loads((source / "generation_config.json").read_bytes())
    last_layer = config["decoder_layers"] - 1
    last_heads = [[last_layer, head] for head in range(config["decoder_attention_heads"])]
    spec.suppress_ids = stated.get("suppress_tokens", [])
    spec.suppress_ids_begin = stated.get("begin_suppress_tokens", [])
    spec.lang_ids = sorted(stated.get("lang_to_id", {}).values())
    spec.alignment_heads = stated.get("alignment_heads", last_heads)


def _fill_stack(spec: Any, weights: Weights) -> None:
    """Fill the layers of the encoder or of the decoder."""
    spec.position_encodings.encodings = weights["embed_positions.weight"]
    _fill_norm(spec.layer_norm, weights / "layer_norm")
    for layer_spec, layer in zip(spec.layer, weights / "layers", strict=True):
        _fill_attention(layer_spec.self_attention, layer, "self_attn", [["q", "k", "v"], ["out"]])
        if layer / "encoder_attn":
            _fill_attention(
                layer_spec.attention, layer, "encoder_attn", [["q"], ["k", "v"], ["out"]]
            )
        _fill_norm(layer_spec.ffn.layer_norm, layer / "final_layer_norm")
        _fill_linear(layer_spec.ffn.linear_0, layer / "fc1")
        _fill_linear(layer_spec.ffn.linear_1, layer / "fc2")


def _fill_attention(spec: Any, layer: Weights, name: str, fused: list[list[str]]) -> None:
    """Fill an attention block. `fused` lists the projections that CTranslate2 runs as one."""
    _fill_norm(spec.layer_norm, layer / f"{name}_layer_norm")
    for linear, projections in zip(spec.linear, fused, strict=True):
        _fill_linear(linear, *(layer / name / f"{projection}_proj" for projection in projections))


def _fill_linear(spec: Any, *layers: Weights) -> None:
    """Fill one layer from several that share an input."""
    spec.weight = np.concatenate([layer["weight"] for layer in layers])
    spec.bias = np.concatenate([_bias_of(layer) for layer in layers])


def _bias_of(layer: Weights) -> Floats:
    if "bias" in layer:
        return layer["bias"]
    return np.zeros(layer.shape("weight")[0], np.float32)  # The keys have none.


def _fill_norm(spec: Any, layer: Weights) -> None:
    spec.gamma = layer["weight"]
    spec.beta = layer["bias"]
