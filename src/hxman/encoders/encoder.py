"""A backbone, ready to encode: converted on first use, and run on the best device."""

import json
import shutil
import textwrap
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock

from hxman import environment
from hxman.arrays import Pixels, spans, unit
from hxman.data.content import digest
from hxman.encoders.backbone import Backbone
from hxman.encoders.inputs import InputFormat, Tokenizer
from hxman.encoders.runtimes import OnnxRuntime, Runtime, TorchRuntime
from hxman.features import Encoded
from hxman.progress import log

if TYPE_CHECKING:
    from PIL.Image import Image

CONVERSION_VERSION = 1
_LONG_TEXTS_NAMED = 3


class Encoder:
    """Gives unit-length pooled vectors, and tokens in float16, as the cache keeps them.

    Only a `bulk` encoder looks for a GPU: for one query, importing torch costs more than it saves.
    """

    def __init__(self, backbone: Backbone, *, bulk: bool = False) -> None:
        self.backbone = backbone
        self._bulk = bulk
        self._long_texts = 0

    @cached_property
    def inputs(self) -> InputFormat:
        return InputFormat(**json.loads((self._folder / "inputs.json").read_bytes()))

    def encode_picture(self, picture: "Image") -> Encoded:
        return self.encode_images([self.inputs.resize(picture)])[0]

    def encode_images(self, resized: Sequence[Pixels]) -> list[Encoded]:
        encoded: list[Encoded] = []
        for span in spans(len(resized), self._runtime.batch_size):
            pooled, regions = self._runtime.images(self.inputs.normalise(np.stack(resized[span])))
            encoded += map(Encoded, unit(pooled), regions.astype(np.float16))
        return encoded

    def encode_texts(self, texts: list[str]) -> list[Encoded]:
        encoded: list[Encoded] = []
        for span in spans(len(texts), 2 * self._runtime.batch_size):
            tokens = self._tokenizer(texts[span])
            for text in tokens.cut:
                self._report_cut(text)
            pooled, states = self._runtime.texts(tokens)
            words = [row[:n].astype(np.float16) for row, n in zip(states, tokens.lengths, strict=True)]
            encoded += map(Encoded, unit(pooled), words)
        return encoded

    def _report_cut(self, text: str) -> None:
        self._long_texts += 1
        if not self._bulk or self._long_texts <= _LONG_TEXTS_NAMED:
            start = textwrap.shorten(text[:50], 50)
            log.warning('Only the first %d tokens of "%s..." are read.', self.inputs.window, start)
        elif self._long_texts == _LONG_TEXTS_NAMED + 1:
            log.warning("More texts are that long; they are cut in the same way.")

    @cached_property
    def _runtime(self) -> Runtime:
        if self._bulk and (device := environment.device()) != "cpu":
            return TorchRuntime(self.backbone.load(), device)
        return OnnxRuntime(self._folder)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._folder / "tokenizer.json", self.inputs)

    @cached_property
    def _folder(self) -> Path:
        precision = environment.precision()
        name = f"{digest(self.backbone.revision)}-{precision}-v{CONVERSION_VERSION}"
        folder = environment.cache_folder() / "backbones" / name
        if folder.exists():
            return folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                log.info("Preparing %s for this machine, once.", self.backbone.name)
                from hxman.encoders.convert import convert

                partial = folder.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                convert(self.backbone, partial, int8=precision == "int8")
                partial.rename(folder)
        return folder
