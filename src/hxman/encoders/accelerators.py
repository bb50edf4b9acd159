"""Encoding pictures on a GPU without torch, through a provider of ONNX Runtime's."""

import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hxman.core.features import Modality
from hxman.encoders import calibration
from hxman.encoders.inputs import InputFormat
from hxman.encoders.runtimes import IMAGE_GRAPH, OnnxRuntime, load_onnx_runtime, open_session
from hxman.messages.notices import warn
from hxman.util import environment
from hxman.util.arrays import Floats, unit

PROVIDERS = (
    "CUDAExecutionProvider",
    "MIGraphXExecutionProvider",
    "ROCMExecutionProvider",
    "DmlExecutionProvider",
)
"""Each comes only with a build of ONNX Runtime that a user has chosen. Core ML comes with every
Mac's, and may be slower than int8 on the CPU, so it is left out until someone has measured it."""
_LEAST_COSINE = 0.98
"""To the CPU's vectors, which in int8 are themselves a little off."""


class AcceleratedRuntime(OnnxRuntime):
    """Runs the image tower on an accelerator, and the text tower on the CPU."""

    batch_sizes: Mapping[Modality, int] = {**OnnxRuntime.batch_sizes, "image": 16}

    def __init__(self, folder: Path, in_float: Path, provider: str) -> None:
        """`in_float` is the same backbone converted without int8, which accelerators lack."""
        super().__init__(folder, bulk=True)
        self._session = open_session(in_float / IMAGE_GRAPH, provider=provider)
        self._lock = threading.Lock()  # DirectML takes one call at a time.
        if provider not in self._session.get_providers():
            raise RuntimeError(f"{provider} could not be loaded")

    def images(self, pixels: Floats) -> tuple[Floats, Floats]:
        with self._lock:
            if self._session:
                try:
                    pooled, regions = self._session.run(None, {"pixels": pixels})
                    return pooled, regions
                except Exception as error:  # Its memory may run out in the middle of a job.
                    _warn_of_failure(error)
                    self._session = None
        return super().images(pixels)


def _warn_of_failure(error: Exception) -> None:
    warn("environment.gpu_failed", cause=str(error).strip().partition("\n")[0])


def available_provider() -> str | None:
    """Return the first of the providers that this installation has, if it may use a GPU."""
    if not environment.may_use_gpu():
        return None
    available = load_onnx_runtime().get_available_providers()
    return next((provider for provider in PROVIDERS if provider in available), None)


def checked_runtime(
    folder: Path, in_float: Path, provider: str, inputs: InputFormat
) -> OnnxRuntime:
    """Return the accelerator's runtime if it gives the CPU's vectors, and else the CPU's."""
    on_the_cpu = OnnxRuntime(folder, bulk=True)
    pictures = [inputs.resize(picture) for picture in calibration.pictures().to_check]
    pixels = inputs.normalise(np.stack(pictures))
    expected, _ = on_the_cpu.images(pixels)
    try:
        accelerated = AcceleratedRuntime(folder, in_float, provider)
    except Exception as error:  # ONNX Runtime's errors have no narrower class in common.
        _warn_of_failure(error)
        return on_the_cpu
    pooled, _ = accelerated.images(pixels)
    if np.vecdot(unit(pooled), unit(expected)).mean() >= _LEAST_COSINE:
        return accelerated
    warn("environment.gpu_disagrees", provider=provider)
    return on_the_cpu
