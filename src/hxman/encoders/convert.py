"""Convert a checkpoint, once, to a folder that ONNX Runtime runs without torch."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from hxman.arrays import Floats, unit
from hxman.encoders import calibration
from hxman.encoders.backbone import Backbone
from hxman.encoders.inputs import InputFormat, Tokenizer
from hxman.encoders.runtimes import (
    IMAGE_GRAPH,
    TEXT_GRAPH,
    WORD_TABLE,
    OnnxRuntime,
    Runtime,
    TorchRuntime,
)
from hxman.encoders.towers import Calibration, write_image_tower, write_text_tower
from hxman.progress import log

MIN_INT8_COSINE = 0.99


def convert(backbone: Backbone, folder: Path, *, int8: bool) -> None:
    """Fill `folder`. A tower that int8 would move too far from the original stays in float."""
    source, model = backbone.folder(), backbone.load()
    inputs = InputFormat.of(model.config, source)
    (folder / "inputs.json").write_text(json.dumps(asdict(inputs)))
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")
    words = model.text_model.embeddings.token_embedding.weight
    np.save(folder / WORD_TABLE, words.detach().half().numpy())
    tokenize, original = Tokenizer(folder / "tokenizer.json", inputs), TorchRuntime(model, "cpu")

    def sample_images(runtime: Runtime, held_out: bool) -> Floats:
        pictures = calibration.pictures(3, seed=1) if held_out else calibration.pictures(6, seed=0)
        return runtime.images(inputs.normalise(np.stack([*map(inputs.resize, pictures)])))[0]

    def sample_texts(runtime: Runtime, held_out: bool) -> Floats:
        texts = calibration.CHECK_SENTENCES if held_out else calibration.SENTENCES
        return runtime.texts(tokenize(texts))[0]

    def convert_tower(
        tower: Any,
        write: Callable[[Any, Calibration, Path], None],
        sample: Callable[[Runtime, bool], Floats],
        path: Path,
    ) -> None:
        if int8:
            write(model, calibration.observe(tower, lambda: sample(original, False)), path)
            cosines = unit(sample(original, True)) * unit(sample(OnnxRuntime(folder), True))
            if cosines.sum(axis=1).mean() >= MIN_INT8_COSINE:
                return
            log.info("This backbone's %s tower is inaccurate in int8; using float32.", path.stem)
        write(model, {}, path)

    convert_tower(model.vision_model, write_image_tower, sample_images, folder / IMAGE_GRAPH)
    convert_tower(model.text_model, write_text_tower, sample_texts, folder / TEXT_GRAPH)
