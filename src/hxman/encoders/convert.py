"""Converting a checkpoint, once, to a folder that ONNX Runtime runs. Neither step needs torch."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL.Image import Image

from hxman.encoders import calibration, ready
from hxman.encoders.backbone import TOWERS_FILE, Backbone
from hxman.encoders.calibration import CalibrationSamples
from hxman.encoders.checkpoint import Checkpoint
from hxman.encoders.inputs import InputFormat
from hxman.encoders.resnet import write_resnet
from hxman.encoders.runtimes import (
    IMAGE_GRAPH,
    INPUT_FORMAT,
    MEANS,
    TEXT_GRAPH,
    WORD_TABLE,
    OnnxRuntime,
    open_session,
)
from hxman.encoders.tokenizer import Tokenizer, write_tokenizer
from hxman.encoders.towers import WrittenTower, image_side, image_tower, text_tower
from hxman.encoders.transformer import Calibration
from hxman.messages.notices import inform
from hxman.util.arrays import Floats, spans, unit

MIN_INT8_COSINE = 0.99
"""A tower runs in int8 only if its embeddings keep this mean cosine with those in float."""
_WORD_TABLE_WEIGHTS = "text_model.embeddings.token_embedding.weight"
_WORD_ROWS_AT_ONCE = 20_000

Feed: TypeAlias = dict[str, Any]
"""A graph's inputs, for one picture or sentence."""
WriteTower: TypeAlias = Callable[[Calibration, Path], WrittenTower]
"""Writes a tower's graph. With an empty calibration, all its layers are in float."""


def convert(backbone: Backbone, folder: Path, *, int8: bool) -> None:
    """Fill `folder`. A ResNet stays in float, and ready towers stay as they are."""
    source = backbone.folder()
    if (source / TOWERS_FILE).exists():
        _adopt_ready_towers(backbone, source, folder)
        return
    checkpoint = Checkpoint(source)
    if backbone.image_size:
        _save_input_format(InputFormat.of(source, backbone.image_size), folder)
        write_resnet(checkpoint, backbone, backbone.image_size, folder / IMAGE_GRAPH)
        return
    inputs = InputFormat.of(
        source,
        image_side(checkpoint, backbone),
        crop=checkpoint.family == "clip",
        window=checkpoint.tower("text").max_position_embeddings,
    )
    _save_input_format(inputs, folder)
    write_tokenizer(source, folder)
    _write_word_table(checkpoint, folder / WORD_TABLE)
    pictures = calibration.pictures().map(lambda picture: {"pixels": _pixels(inputs, picture)})
    sentences = _tokenised_sentences(inputs, folder).map(OnnxRuntime(folder).text_feed)
    write_image_tower = partial(image_tower, checkpoint, backbone)
    write_text_tower = partial(text_tower, checkpoint)
    image_mean = _convert_tower(write_image_tower, folder / IMAGE_GRAPH, pictures, int8)
    text_mean = _convert_tower(write_text_tower, folder / TEXT_GRAPH, sentences, int8)
    np.save(folder / MEANS, [image_mean, text_mean])


def _adopt_ready_towers(backbone: Backbone, source: Path, folder: Path) -> None:
    inputs = ready.adopt(backbone, source, folder)
    _save_input_format(inputs, folder)
    write_tokenizer(source, folder)
    runtime = ready.ReadyRuntime(folder)
    with ready.explained(source):
        pictures = calibration.pictures().to_calibrate
        images = [runtime.images(_pixels(inputs, picture))[0] for picture in pictures]
        sentences = _tokenised_sentences(inputs, folder).to_calibrate
        texts = [runtime.texts(sentence)[0] for sentence in sentences]
        means = [unit(np.vstack(pooled)).mean(axis=0) for pooled in (images, texts)]
        np.save(folder / MEANS, np.stack(means))


def _convert_tower(
    write: WriteTower, path: Path, samples: CalibrationSamples, int8: bool
) -> Floats:
    """Save a tower, and give its samples' mean embedding. If int8 harms it, it stays in float."""
    embeddings, statistics = _calibrate(write, path, samples)
    _save_tower(write(statistics if int8 else {}, path))
    if int8:
        expected = embeddings[len(samples.to_calibrate) :]
        quantised = _embeddings_in(_run(path, samples.to_check))
        cosine = (expected * quantised).sum(axis=1).mean()
        if np.isnan(cosine) or cosine < MIN_INT8_COSINE:
            is_image = path.name == IMAGE_GRAPH
            inform("backbone.image_tower_in_float" if is_image else "backbone.text_tower_in_float")
            _save_tower(write({}, path))
    return np.asarray(embeddings.mean(axis=0))


def _calibrate(
    write: WriteTower, path: Path, samples: CalibrationSamples
) -> tuple[Floats, Calibration]:
    """Run the tower in float. Give all samples' embeddings, and what enters each linear layer."""
    graph, pooled, _ = write({}, path)
    moments = []
    for layer_input in graph.linear_inputs.values():
        square = graph.op("Mul", layer_input, layer_input)
        moments.append(graph.op("ReduceMean", layer_input, axes=[0], keepdims=0))
        moments.append(graph.op("ReduceMean", square, axes=[0], keepdims=0))
    graph.save(pooled, *moments)

    runs = _run(path, samples.to_calibrate + samples.to_check)
    moments_by_sample = [outputs[1:] for outputs in runs[: len(samples.to_calibrate)]]
    averages = [np.mean(moment, axis=0) for moment in zip(*moments_by_sample, strict=True)]
    statistics = {}
    for name, mean, mean_square in zip(
        graph.linear_inputs, averages[::2], averages[1::2], strict=True
    ):
        statistics[name] = mean, np.sqrt((mean_square - mean**2).clip(0))
    return _embeddings_in(runs), statistics


def _save_tower(tower: WrittenTower) -> None:
    tower.graph.save(tower.pooled, tower.tokens)


def _run(path: Path, feeds: list[Feed]) -> list[list[Floats]]:
    session = open_session(path)
    return [session.run(None, feed) for feed in feeds]


def _embeddings_in(runs: list[list[Floats]]) -> Floats:
    return unit(np.vstack([outputs[0] for outputs in runs]))


def _tokenised_sentences(inputs: InputFormat, folder: Path) -> CalibrationSamples:
    with closing(Tokenizer(folder, inputs, bulk=False)) as tokenize:
        return calibration.sentences().map(lambda sentence: tokenize([sentence]))


def _pixels(inputs: InputFormat, picture: Image) -> Floats:
    return inputs.normalise(inputs.resize(picture)[None])


def _save_input_format(inputs: InputFormat, folder: Path) -> None:
    (folder / INPUT_FORMAT).write_text(json.dumps(asdict(inputs)))


def _write_word_table(checkpoint: Checkpoint, path: Path) -> None:
    """Write it in float16, a few rows at a time, because it is most of the model."""
    shape = tuple(checkpoint.weights.shape(_WORD_TABLE_WEIGHTS))
    with path.open("wb") as file:
        header = {"descr": "<f2", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for span in spans(shape[0], _WORD_ROWS_AT_ONCE):
            file.write(checkpoint.weights.rows(_WORD_TABLE_WEIGHTS, span).astype("<f2").tobytes())
