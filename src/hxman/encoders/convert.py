"""Convert a checkpoint, once, to a folder that ONNX Runtime runs. Neither step needs torch."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hxman.encoders import calibration, ready
from hxman.encoders.backbone import RECORD, Backbone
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
from hxman.encoders.towers import Written, image_side, image_tower, text_tower
from hxman.encoders.transformer import Calibration
from hxman.messages.notices import log
from hxman.util.arrays import Floats, spans, unit

MIN_INT8_COSINE = 0.99
_WORDS = "text_model.embeddings.token_embedding.weight"

Feed = dict[str, Any]
"""A graph's inputs, for one picture or sentence."""


def convert(backbone: Backbone, folder: Path, *, int8: bool) -> None:
    """Fill `folder`. A ResNet stays in float, and ready towers stay as they are."""
    if ((source := backbone.folder()) / RECORD).exists():
        _adopt(ready.adopt(backbone, source, folder), source, folder)
        return
    checkpoint = Checkpoint(source)
    if backbone.image_size:
        _save(InputFormat.of(source, backbone.image_size), folder)
        write_resnet(checkpoint, backbone, backbone.image_size, folder / IMAGE_GRAPH)
        return
    window = checkpoint.tower("text").max_position_embeddings
    inputs = InputFormat.of(
        source, image_side(checkpoint, backbone), checkpoint.family == "clip", window
    )
    _save(inputs, folder)
    write_tokenizer(source, folder)
    _write_words(checkpoint, folder / WORD_TABLE)
    pictures = calibration.pictures().map(lambda one: {"pixels": _pixels(inputs, one)})
    sentences = _sentences(inputs, folder).map(OnnxRuntime(folder).text_feed)
    means = [
        _convert_tower(
            partial(image_tower, checkpoint, backbone), folder / IMAGE_GRAPH, pictures, int8
        ),
        _convert_tower(partial(text_tower, checkpoint), folder / TEXT_GRAPH, sentences, int8),
    ]
    np.save(folder / MEANS, means)


def _adopt(inputs: InputFormat, source: Path, folder: Path) -> None:
    _save(inputs, folder)
    write_tokenizer(source, folder)
    runtime = ready.ReadyRuntime(folder)
    with ready.explained(source):
        images = [
            runtime.images(_pixels(inputs, p))[0] for p in calibration.pictures().to_calibrate
        ]
        texts = [runtime.texts(one)[0] for one in _sentences(inputs, folder).to_calibrate]
        np.save(
            folder / MEANS, np.stack([unit(np.vstack(x)).mean(axis=0) for x in (images, texts)])
        )


def _convert_tower(
    write: Callable[[Calibration, Path], Written],
    path: Path,
    samples: calibration.Samples,
    int8: bool,
) -> Floats:
    """Returns its samples' mean embedding. If int8 would move it too far, it stays in float."""

    def save(seen: Calibration) -> None:
        graph, *outputs = write(seen, path)
        graph.save(*outputs)

    graph, pooled, _ = write({}, path)
    moments = [
        graph.op("ReduceMean", power, axes=[0], keepdims=0)
        for x in graph.watched.values()
        for power in (x, graph.op("Mul", x, x))
    ]
    graph.save(pooled, *moments)
    runs = _run(path, samples.to_calibrate + samples.to_check)
    expected, calibrated = unit(np.vstack([run[0] for run in runs])), len(samples.to_calibrate)
    averages = [np.mean(each, axis=0) for each in zip(*runs[:calibrated], strict=True)][1:]
    seen = {
        name: (mean, np.sqrt((square - mean**2).clip(0)))
        for name, mean, square in zip(graph.watched, averages[::2], averages[1::2], strict=True)
    }
    save(seen if int8 else {})
    if int8:
        got = unit(np.vstack([run[0] for run in _run(path, samples.to_check)]))
        if not (expected[calibrated:] * got).sum(axis=1).mean() >= MIN_INT8_COSINE:
            log.info("This backbone's %s tower is inaccurate in int8; using float32.", path.stem)
            save({})
    return np.asarray(expected.mean(axis=0))


def _run(path: Path, feeds: list[Feed]) -> list[list[Floats]]:
    session = open_session(path)
    return [session.run(None, feed) for feed in feeds]


def _sentences(inputs: InputFormat, folder: Path) -> calibration.Samples:
    with closing(Tokenizer(folder, inputs, bulk=False)) as tokenize:
        return calibration.sentences().map(lambda one: tokenize([one]))


def _pixels(inputs: InputFormat, picture: Any) -> Floats:
    return inputs.normalise(inputs.resize(picture)[None])


def _save(inputs: InputFormat, folder: Path) -> None:
    (folder / INPUT_FORMAT).write_text(json.dumps(asdict(inputs)))


def _write_words(checkpoint: Checkpoint, path: Path) -> None:
    """A few rows at a time: the table is most of the model."""
    shape = tuple(checkpoint.weights.shape(_WORDS))
    with path.open("wb") as file:
        header = {"descr": "<f2", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for span in spans(shape[0], 20_000):
            file.write(checkpoint.weights.rows(_WORDS, span).astype("<f2").tobytes())
