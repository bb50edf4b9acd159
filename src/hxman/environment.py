"""What the machine and the user's environment variables decide."""

import os
import sys
from pathlib import Path

import platformdirs

from hxman.errors import HxmanError
from hxman.files import checked_path

_GPU_DEVICES = "nv[hig]*", "kfd", "dxg"  # NVIDIA's, AMD's, and any under WSL.


def default_collection() -> str:
    return os.environ.get("HXMAN_COLLECTION") or str(
        platformdirs.user_data_path("hxman") / "collection"
    )


def cache_folder() -> Path:
    """Where converted backbones, features and training checkpoints go; safe to delete."""
    chosen = os.environ.get("HXMAN_CACHE")
    return checked_path(chosen or platformdirs.user_cache_path("hxman"))


def feature_cache_bytes() -> int:
    """The size cap of the feature cache."""
    try:
        return int(float(os.environ.get("HXMAN_CACHE_GB") or 20) * 1e9)
    except (ValueError, OverflowError):
        raise HxmanError("Set HXMAN_CACHE_GB to a number of gigabytes, such as 20.") from None


def precision() -> str:
    """The arithmetic of the backbone on a CPU."""
    return _choice("HXMAN_PRECISION", "int8", "float32")


def bridges() -> bool:
    """Whether a second text model may help with Chinese."""
    return _choice("HXMAN_BRIDGE", "on", "off") == "on"


def device() -> str:
    """The torch device for bulk work. Finding a GPU imports torch, so searches never ask."""
    if _choice("HXMAN_DEVICE", "auto", "cpu") == "cpu":
        return "cpu"
    if sys.platform == "linux" and not any(any(Path("/dev").glob(name)) for name in _GPU_DEVICES):
        return "cpu"  # Without the seconds that importing torch takes.
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _choice(variable: str, default: str, other: str) -> str:
    value = (os.environ.get(variable) or default).lower()
    if value not in (default, other):
        raise HxmanError(f"Set {variable} to {default} or {other}, not {value!r}.")
    return value
