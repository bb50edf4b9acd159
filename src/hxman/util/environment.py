"""What the machine and the user's environment variables decide."""

import math
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import platformdirs

from hxman.messages.errors import HxmanError, whole_number
from hxman.messages.notices import log
from hxman.util.files import PRIVATE_FOLDER, checked_path, make_private

_GPU_DEVICES = "nv[hig]*", "kfd", "dxg"  # NVIDIA's, AMD's, and any under WSL.
_CGROUP = Path("/sys/fs/cgroup")
_NETWORKED = re.compile(
    r"(fuse\.)?(nfs\d?|cifs|smb\w*|afpfs|webdav|davfs2?|sshfs|rclone|9p|afs|ceph|glusterfs|lustre|gpfs)"
)
_gpu_failures: list[str] = []

Result = TypeVar("Result")


def default_collection() -> str:
    return os.environ.get("HXMAN_COLLECTION") or own_collection()


def own_collection() -> str:
    return str(platformdirs.user_data_path("hxman") / "collection")


def cache_folder() -> Path:
    """Where converted backbones, features and training checkpoints go; safe to delete."""
    chosen = os.environ.get("HXMAN_CACHE")
    return checked_path(chosen or platformdirs.user_cache_path("hxman"))


def private_cache(name: str) -> Path:
    """A folder in the cache for what comes from the user's files. Models may be shared."""
    folder = cache_folder().absolute() / name
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    make_private(folder)
    return folder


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
    if _choice("HXMAN_DEVICE", "auto", "cpu") == "cpu" or not find_spec("torch") or _gpu_failures:
        return "cpu"
    if sys.platform == "linux" and not any(any(Path("/dev").glob(name)) for name in _GPU_DEVICES):
        return "cpu"  # Without the seconds that importing torch takes.
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def on_gpu_or_else_cpu(work: Callable[[], Result]) -> Result:
    """If a GPU fails it, for want of kernels or of memory, `work` is done again without one."""
    try:
        return work()
    except RuntimeError as error:
        if device() == "cpu":
            raise
        _gpu_failures.append(cause := str(error).strip().partition("\n")[0][:200])
        log.warning("The GPU failed (%s), so the CPU goes on with the work.", cause)
    return work()


def has_gpu_failed() -> bool:
    return bool(_gpu_failures)


def cores() -> int:
    """How many threads may work at once."""
    if not (asked := os.environ.get("HXMAN_THREADS")):
        return _usable_cores()
    return whole_number("HXMAN_THREADS", int(asked) if asked.isdecimal() else asked, 1, 4096)


def cap_threads() -> None:
    """For libraries that count the cores themselves, as they load."""
    if cores() < (os.cpu_count() or 1):
        for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS":
            os.environ.setdefault(variable, str(cores()))


def is_on_network(path: Path) -> bool:
    import psutil

    if (real := Path(os.path.realpath(path))).drive.startswith("\\\\"):
        return True
    above = [one for one in psutil.disk_partitions(all=True) if real.is_relative_to(one.mountpoint)]
    mount = max(reversed(above), key=lambda one: len(one.mountpoint), default=None)
    return bool(mount and (_NETWORKED.fullmatch(mount.fstype) or "remote" in mount.opts.split(",")))


def _usable_cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, _quota())


@cache
def _quota() -> int:
    """A container's, in cores."""
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((_CGROUP / n).read_text() for n in names).split())
            if quota > 0:
                return math.ceil(quota / period)
    return sys.maxsize


def _choice(variable: str, default: str, other: str) -> str:
    value = (os.environ.get(variable) or default).lower()
    if value not in (default, other):
        raise HxmanError(f"Set {variable} to {default} or {other}, not {value!r}.")
    return value
