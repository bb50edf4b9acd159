"""The two ways to run a backbone: ONNX Runtime on a CPU, and torch on a GPU."""

import os
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hxman.core.features import Modality, region_weights
from hxman.encoders.tokenizer import TokenIds
from hxman.util import environment
from hxman.util.arrays import Floats

# The files of a converted backbone.
IMAGE_GRAPH = "image.onnx"
TEXT_GRAPH = "text.onnx"
WORD_TABLE = "words.npy"
INPUT_FORMAT = "inputs.json"
MEANS = "means.npy"

# ONNX Runtime's level for logging errors, and no warnings.
_LOG_ERRORS_ONLY = 3
_CPU = "CPUExecutionProvider"


class Runtime(Protocol):
    """Something that runs a backbone's towers."""

    batch_sizes: Mapping[Modality, int]
    workers: int
    """How many batches to run at once."""

    def images(self, pixels: Floats) -> tuple[Floats, Floats]:
        """Give the pooled vectors and the regions of a batch of normalised pictures."""

    def texts(self, tokens: TokenIds) -> tuple[Floats, Floats]:
        """Give the pooled vectors and the token states of a batch of texts."""


class OnnxRuntime:
    """Runs the converted graphs in a folder. Imports neither torch nor transformers."""

    batch_sizes: Mapping[Modality, int] = {"image": 2, "text": 4}
    """More would no longer fit in a core's cache."""

    def __init__(self, folder: Path, *, bulk: bool = False) -> None:
        self._folder = folder
        self._words: Any = None
        self._opening = threading.Lock()
        self._texts_under_way: list[TokenIds] = []
        # One query is quickest on all cores; many items are, with a core for each batch.
        self.workers = environment.cores() if bulk else 1
        self._threads = 1 if bulk else environment.cores()

    def images(self, pixels: Floats) -> tuple[Floats, Floats]:
        pooled, regions = self._image_session.run(None, {"pixels": pixels})
        return pooled, regions

    def texts(self, tokens: TokenIds) -> tuple[Floats, Floats]:
        feed = self.text_feed(tokens)
        # Queries that overlap would fight for the cores, so all but the first take only one.
        overlaps = self._threads > 1 and bool(self._texts_under_way)
        self._texts_under_way.append(tokens)
        try:
            with self._opening:
                session = self._text_session_on_one_core if overlaps else self._text_session
            pooled, states = session.run(None, feed)
        finally:
            self._texts_under_way.pop()
        return pooled, states

    def text_feed(self, tokens: TokenIds) -> dict[str, Any]:
        """Make the text graph's inputs."""
        # The word table is most of the model, and a text needs a few rows of it. A new map lets
        # go of the last text's pages; the old one serves if the cache was deleted meanwhile.
        table = self._folder / WORD_TABLE
        if table.exists() or self._words is None:
            self._words = np.load(table, mmap_mode="r")
        return {"words": self._words[tokens.ids].astype(np.float32), "last": tokens.lengths - 1}

    @cached_property
    def _image_session(self) -> Any:
        return open_session(self._folder / IMAGE_GRAPH, self._threads)

    @cached_property
    def _text_session(self) -> Any:
        return open_session(self._folder / TEXT_GRAPH, self._threads)

    @cached_property
    def _text_session_on_one_core(self) -> Any:
        return open_session(self._folder / TEXT_GRAPH, 1)


def load_onnx_runtime() -> Any:
    """Import the library, with its telemetry turned off."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read when the library loads.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(graph: Path, threads: int | None = None, provider: str = _CPU) -> Any:
    """Load a graph into ONNX Runtime. By default it runs on all the CPU's cores."""
    onnxruntime = load_onnx_runtime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_ERRORS_ONLY
    options.intra_op_num_threads = threads or environment.cores()
    # Spinning threads would take the cores from the scan and from other searches.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if environment.searches_once():  # Packing the weights pays off only over several runs.
        options.add_session_config_entry("session.disable_prepacking", "1")
    providers = list(dict.fromkeys([provider, _CPU]))
    return onnxruntime.InferenceSession(graph, options, providers=providers)


class TorchRuntime:
    """Runs a transformers model: on a GPU for bulk work, on the CPU as the graphs' reference."""

    batch_sizes: Mapping[Modality, int] = {"image": 32, "text": 32}
    workers = 1

    def __init__(self, model: Any, device: str, tuned_blocks: int = 0) -> None:
        from hxman.encoders.last_blocks import last_blocks

        self._model = model.to(device).requires_grad_(False)
        self._device = device
        self._entering: list[Any] = []
        """What last entered the fine-tuned blocks, if there are any."""
        if tuned_blocks:
            first_tuned = last_blocks(model, tuned_blocks)[0]
            first_tuned.register_forward_pre_hook(
                lambda _, inputs: self._entering.append(inputs[0])
            )

    def images(self, pixels: Floats) -> tuple[Floats, Floats]:
        family = self._model.config.model_type
        tower = self._model if family == "resnet" else self._model.get_image_features
        output = tower(pixel_values=self._tensor(pixels))
        are_final = not self._entering
        tokens = output.last_hidden_state if are_final else self._entering.pop()
        if family == "resnet":
            tokens = tokens.flatten(2).mT
        if are_final:
            if family == "clip":
                tokens = self._model.vision_model.post_layernorm(tokens[:, 1:])
            tokens = self._tensor(region_weights(tokens.shape[1])) @ tokens
        return output.pooler_output.flatten(1).cpu().numpy(), tokens.cpu().numpy()

    def texts(self, tokens: TokenIds) -> tuple[Floats, Floats]:
        output = self._model.get_text_features(input_ids=self._tensor(tokens.ids))
        return output.pooler_output.cpu().numpy(), output.last_hidden_state.cpu().numpy()

    def _tensor(self, array: Any) -> Any:
        import torch

        return torch.from_numpy(array).to(self._device)
