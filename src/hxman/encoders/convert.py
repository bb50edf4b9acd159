"""Convert a checkpoint, once, to a folder that ONNX Runtime runs without torch."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hxman.arrays import Floats, unit
from hxman.encoders import calibration
from hxman.encoders.backbone import Backbone
from hxman.encoders.inputs import InputFormat
from hxman.encoders.last_blocks import last_blocks
from hxman.encoders.resnet import write_resnet
from hxman.encoders.runtimes import (
    IMAGE_GRAPH,
    INPUT_FORMAT,
    MEANS,
    TEXT_GRAPH,
    WORD_TABLE,
    OnnxRuntime,
    Runtime,
    TorchRuntime,
)
from hxman.encoders.tokenizer import Tokenizer, write_tokenizer
from hxman.encoders.towers import Calibration, write_image_tower, write_text_tower
from hxman.progress import log

MIN_INT8_COSINE = 0.99


def convert(backbone: Backbone, folder: Path, *, int8: bool) -> None:
    """Fill `folder`. A ResNet stays in float."""
    source, model = backbone.folder(), backbone.load()
    last_blocks(model, tuned := backbone.tuned_blocks)  # Refuses too many.
    inputs = InputFormat.of(model.config, source, backbone.image_size)
    (folder / INPUT_FORMAT).write_text(json.dumps(asdict(inputs)))
    if backbone.reads_text:
        write_tokenizer(source, folder)
        _convert_towers(model, inputs, folder, int8, tuned)
    else:
        write_resnet(model, inputs.side, folder / IMAGE_GRAPH, tuned)


def _convert_towers(model: Any, inputs: InputFormat, folder: Path, int8: bool, tuned: int) -> None:
    """A tower that int8 would move too far from the original stays in float."""
    words = model.text_model.embeddings.token_embedding.weight
    np.save(folder / WORD_TABLE, words.detach().half().numpy())
    tokenize, original = Tokenizer(folder, inputs, bulk=False), TorchRuntime(model, "cpu")

    def embed_pictures(runtime: Runtime, pictures: list[Any]) -> Floats:
        return unit(runtime.images(inputs.normalise(np.stack([*map(inputs.resize, pictures)])))[0])

    def embed_sentences(runtime: Runtime, sentences: list[Any]) -> Floats:
        return unit(runtime.texts(tokenize(sentences))[0])

    def convert_tower(
        tower: Any,
        write: Callable[[Any, Calibration, Path], None],
        path: Path,
        embed: Callable[[Runtime, list[Any]], Floats],
        samples: calibration.Samples,
    ) -> Floats:
        """Write the tower's graph, and return its samples' mean embedding."""
        with calibration.observe(tower) as seen:
            calibrated = embed(original, samples.to_calibrate)
        expected = embed(original, samples.to_check)
        write(model, seen if int8 else {}, path)
        if int8:
            cosines = (expected * embed(OnnxRuntime(folder), samples.to_check)).sum(axis=1)
            if not cosines.mean() >= MIN_INT8_COSINE:
                log.info(
                    "This backbone's %s tower is inaccurate in int8; using float32.", path.stem
                )
                write(model, {}, path)
        return np.asarray(np.vstack([calibrated, expected]).mean(axis=0))

    image_mean = convert_tower(
        model.vision_model,
        partial(write_image_tower, tuned_blocks=tuned),
        folder / IMAGE_GRAPH,
        embed_pictures,
        calibration.pictures(),
    )
    text_mean = convert_tower(
        model.text_model,
        write_text_tower,
        folder / TEXT_GRAPH,
        embed_sentences,
        calibration.sentences(),
    )
    np.save(folder / MEANS, [image_mean, text_mean])
