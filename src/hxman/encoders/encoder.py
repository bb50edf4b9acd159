"""A backbone, ready to encode: converted on first use, and run on the best device."""

import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock

from hxman.core.features import Blocks, Encoded, Modality
from hxman.encoders import accelerators
from hxman.encoders.backbone import TOWERS_FILE, Backbone
from hxman.encoders.inputs import InputFormat
from hxman.encoders.runtimes import INPUT_FORMAT, MEANS, OnnxRuntime, Runtime, TorchRuntime
from hxman.encoders.tokenizer import Tokenizer
from hxman.messages.notices import inform, warn
from hxman.util import environment
from hxman.util.arrays import Floats, Pixels, spans, unit
from hxman.util.text import digest

CONVERSION_VERSION = 4
"""It is part of a converted folder's name, so raising it has every backbone converted anew."""
_MAX_LONG_TEXTS_NAMED = 3

Input = TypeVar("Input")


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
        """How the backbone wants its input."""
        return InputFormat(**json.loads((self._folder / INPUT_FORMAT).read_bytes()))

    def prepare(self) -> None:
        """Download and convert the backbone, unless that has been done."""
        _ = self._folder

    def guessed_means(self) -> tuple[Floats, Floats]:
        """Give roughly where images and texts lie in the backbone's space, without any data."""
        images, texts = np.load(self._folder / MEANS)
        return images, texts

    def tuned_blocks(self) -> Blocks:
        """Load the weights of the last image blocks, for a method to fine-tune."""
        from hxman.encoders.last_blocks import weights_of

        self.prepare()  # Conversion refuses more blocks than the backbone has.
        return weights_of(self.backbone.load(), self.backbone.tuned_blocks)

    def encode_images(self, resized: Sequence[Pixels]) -> list[Encoded]:
        """Encode pictures that `inputs.resize` has brought to the backbone's size."""

        def encode(batch: Sequence[Pixels]) -> Iterable[Encoded]:
            pooled, regions = self._runtime.images(self.inputs.normalise(np.stack(batch)))
            return map(Encoded, unit(pooled), regions.astype(np.float16))

        return self._in_batches(encode, resized, "image")

    def encode_texts(self, texts: Sequence[str]) -> list[Encoded]:
        """Encode texts. Whatever does not fit in the backbone's window is cut off."""
        tokenize = self._tokenizer

        def encode(batch: Sequence[str]) -> Iterable[Encoded]:
            tokens = tokenize(batch)
            if self._bulk:
                for text in tokens.cut:
                    self._report_cut(text)
            pooled, states = self._runtime.texts(tokens)
            unpadded = [
                row[:length].astype(np.float16)
                for row, length in zip(states, tokens.lengths, strict=True)
            ]
            return map(Encoded, unit(pooled), unpadded)

        return self._in_batches(encode, texts, "text")

    def warn_of_cut(self, text: str) -> None:
        """Warn that only the beginning of this text is read."""
        warn("encoder.text_cut", tokens=self.inputs.window, text=text)

    def pieces(self, text: str) -> list[str]:
        """Give the piece of the text that each of its tokens stands for."""
        return self._tokenizer.pieces(text)

    def _in_batches(
        self,
        encode: Callable[[Sequence[Input]], Iterable[Encoded]],
        inputs: Sequence[Input],
        modality: Modality,
    ) -> list[Encoded]:
        def encode_all() -> list[Encoded]:
            self._leave_failed_gpu()
            batch_size = self._runtime.batch_sizes[modality]
            batches = [inputs[span] for span in spans(len(inputs), batch_size)]
            with ThreadPoolExecutor(self._runtime.workers) as threads:
                return list(chain.from_iterable(threads.map(encode, batches)))

        return environment.on_gpu_or_else_cpu(encode_all) if self._bulk else encode_all()

    def _leave_failed_gpu(self) -> None:
        """Forget a runtime whose GPU has failed, so that the next one is made for the CPU."""
        loaded_runtime = vars(self).get("_runtime")
        if isinstance(loaded_runtime, TorchRuntime) and environment.has_gpu_failed():
            del self._runtime

    def _report_cut(self, text: str) -> None:
        self._long_texts += 1
        if self._long_texts <= _MAX_LONG_TEXTS_NAMED:
            self.warn_of_cut(text)
        elif self._long_texts == _MAX_LONG_TEXTS_NAMED + 1:
            warn("encoder.more_texts_cut")

    @cached_property
    def _runtime(self) -> Runtime:
        if (self._folder / TOWERS_FILE).exists():
            from hxman.encoders.ready import ReadyRuntime

            return ReadyRuntime(self._folder, bulk=self._bulk)
        device = environment.device() if self._bulk else "cpu"
        if device != "cpu":
            return TorchRuntime(self.backbone.load(), device, self.backbone.tuned_blocks)
        if self._bulk and (provider := accelerators.available_provider()):
            in_float = self._converted("float32")
            return accelerators.checked_runtime(self._folder, in_float, provider, self.inputs)
        return OnnxRuntime(self._folder, bulk=self._bulk)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._folder, self.inputs, bulk=self._bulk)

    @cached_property
    def _folder(self) -> Path:
        return self._converted(environment.precision())

    def _converted(self, precision: str) -> Path:
        name = f"{digest(self.backbone.image_identity)}-{precision}-v{CONVERSION_VERSION}"
        folder = environment.cache_folder() / "backbones" / name
        if folder.exists():
            return folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                inform("backbone.preparing", name=self.backbone.name)
                from hxman.encoders.convert import convert

                partial = folder.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                convert(self.backbone, partial, int8=precision == "int8")
                partial.rename(folder)
        return folder
