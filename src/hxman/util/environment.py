"""What the machine and the user's environment variables decide."""

import math
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import platformdirs

from hxman.messages.errors import HxmanError, whole_number
from hxman.messages.notices import warn
from hxman.util.files import PRIVATE_FOLDER, checked_path, make_private

# Patterns of the files in /dev that NVIDIA's and AMD's drivers make, and any GPU under WSL.
_GPU_DEVICES = ("nv[hig]*", "kfd", "dxg")
_DEFAULT_CACHE_GB = 20
# More than any machine has cores, so a larger number is a mistake.
_MAX_THREADS = 4096
# Enough for the first line of a driver's message.
_MAX_CAUSE_LENGTH = 200
# The files that state a container's CPU quota and its period, in cgroups v2 and in v1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
_CGROUP = Path("/sys/fs/cgroup")
_NETWORK_FILE_SYSTEM = re.compile(
    r"(fuse\.)?(nfs\d?|cifs|smb\w*|afpfs|webdav|davfs2?|sshfs|rclone|9p|afs|ceph|glusterfs|lustre|gpfs)"
)
_has_one_search = threading.Event()
_gpu_failures: list[str] = []

Result = TypeVar("Result")


def default_collection() -> str:
    """Return the collection that is used when none is named."""
    return os.environ.get("HXMAN_COLLECTION") or own_collection()


def own_collection() -> str:
    """Return the folder that the system sets aside for the user's collection."""
    return str(platformdirs.user_data_path("hxman") / "collection")


def cache_folder() -> Path:
    """Return the folder of converted backbones, features and checkpoints. It may be deleted."""
    chosen = os.environ.get("HXMAN_CACHE")
    return checked_path(chosen or platformdirs.user_cache_path("hxman"))


def private_cache(name: str) -> Path:
    """Make a folder in the cache that only this account can read, for what tells of its files."""
    folder = cache_folder().absolute() / name
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    make_private(folder)
    return folder


def feature_cache_bytes() -> int:
    """Return the size limit of the feature cache."""
    try:
        return int(float(os.environ.get("HXMAN_CACHE_GB") or _DEFAULT_CACHE_GB) * 1e9)
    except (ValueError, OverflowError):
        raise HxmanError("environment.bad_cache_size") from None


def playable_cache_bytes() -> int:
    """Return the size limit of the playable copies of videos."""
    return feature_cache_bytes() // 4


def precision() -> str:
    """Return the arithmetic of the backbone on a CPU: int8 or float32."""
    return _choice("HXMAN_PRECISION", "int8", "float32")


def bridges() -> bool:
    """Tell whether a multilingual adapter may help the text encoder with Chinese."""
    return _choice("HXMAN_BRIDGE", "on", "off") == "on"


def reads_meaning() -> bool:
    """Tell whether this process may run the sentence model that compares texts by meaning."""
    return _choice("HXMAN_MEANING", "on", "off") == "on"


def may_use_gpu() -> bool:
    """Tell whether the user allows a GPU, and none has failed."""
    return _choice("HXMAN_DEVICE", "auto", "cpu") == "auto" and not _gpu_failures


def device() -> str:
    """Return the torch device for bulk work. It may import torch, so searches never ask."""
    if not (may_use_gpu() and find_spec("torch")):
        return "cpu"
    if sys.platform == "linux" and not any(any(Path("/dev").glob(name)) for name in _GPU_DEVICES):
        return "cpu"  # Without the seconds that importing torch takes.
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def on_gpu_or_else_cpu(work: Callable[[], Result]) -> Result:
    """Do `work`. If a GPU fails it, for want of kernels or of memory, do it again on the CPU."""
    try:
        return work()
    except RuntimeError as error:
        if device() == "cpu":
            raise
        cause = str(error).strip().partition("\n")[0][:_MAX_CAUSE_LENGTH]
        _gpu_failures.append(cause)
        warn("environment.gpu_failed", cause=cause)
    return work()


def has_gpu_failed() -> bool:
    """Tell whether this process has given up on its GPU."""
    return bool(_gpu_failures)


@contextmanager
def searching_once() -> Iterator[None]:
    """Meanwhile nothing is loaded for later searches, since the process is about to end."""
    _has_one_search.set()
    try:
        yield
    finally:
        _has_one_search.clear()


def searches_once() -> bool:
    """Tell whether the process is within `searching_once`."""
    return _has_one_search.is_set()


def cores() -> int:
    """Return how many threads may work at once."""
    asked = os.environ.get("HXMAN_THREADS")
    if not asked:
        return _usable_cores()
    count = int(asked) if asked.isdecimal() else asked
    return whole_number("HXMAN_THREADS", count, 1, _MAX_THREADS)


def cap_threads() -> None:
    """Pass the limit on threads to the libraries that count the cores as they load."""
    if cores() < (os.cpu_count() or 1):
        for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS":
            os.environ.setdefault(variable, str(cores()))


def is_on_network(path: Path) -> bool:
    """Tell whether a path lies on a network file system."""
    import psutil

    real = Path(os.path.realpath(path))
    if real.drive.startswith("\\\\"):  # A UNC path on Windows.
        return True
    mounts = psutil.disk_partitions(all=True)
    above = [mount for mount in mounts if real.is_relative_to(mount.mountpoint)]
    if not above:
        return False
    # Of two mounts at one point, the later hides the earlier.
    nearest = max(reversed(above), key=lambda mount: len(mount.mountpoint))
    is_remote = "remote" in nearest.opts.split(",")
    return is_remote or _NETWORK_FILE_SYSTEM.fullmatch(nearest.fstype) is not None


def _usable_cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, _quota())


@cache
def _quota() -> int:
    """Return the CPU quota of the container, in cores."""
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):
            stated = " ".join((_CGROUP / name).read_text() for name in names)
            quota, period = map(int, stated.split())
            if quota > 0:
                return math.ceil(quota / period)
    return sys.maxsize


def _choice(variable: str, default: str, other: str) -> str:
    value = (os.environ.get(variable) or default).lower()
    if value not in (default, other):
        raise HxmanError(
            "environment.bad_choice", variable=variable, default=default, other=other, value=value
        )
    return value
