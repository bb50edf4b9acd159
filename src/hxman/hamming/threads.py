"""Sharing one scan between the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

from hxman.util import environment

# Below this many bytes to read, waking a thread costs more than it saves.
_BYTES_PER_THREAD = 2_000_000

Part = TypeVar("Part")


def in_parts(work: Callable[[int, int], Part], count: int, bytes_read: int) -> list[Part]:
    """Call `work` with the start and the stop of each thread's part of `range(count)`.

    The calling thread takes the first part.
    """
    parts = max(1, min(environment.cores(), count, bytes_read // _BYTES_PER_THREAD))
    first, *others = pairwise(count * part // parts for part in range(parts + 1))
    started = [_threads(os.getpid()).submit(work, *part) for part in others]
    return [work(*first), *(future.result() for future in started)]


@cache
def _threads(_process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(thread_name_prefix="hxman-scan")
