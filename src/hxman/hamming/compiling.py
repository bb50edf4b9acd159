"""The three ways in which Numba compiles a function here."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from hxman.messages.notices import inform
from hxman.util import environment

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first call, and keep the machine code in the cache for the next process."""
    usual = numba.config.CACHE_DIR  # Numba has one setting for all, which it reads at this point.
    numba.config.CACHE_DIR = usual or str(environment.cache_folder() / "kernels")
    try:
        return cast(Function, numba.njit(nogil=True, cache=True)(function))
    finally:
        numba.config.CACHE_DIR = usual


def borrowing(function: Function) -> Function:
    """Compile without reference counts, which cost more than a block's sums. It cannot allocate."""
    return cast(Function, numba.njit(_nrt=False)(function))


def inlined(function: Function) -> Function:
    """Compile as a part of each function that calls it."""
    return cast(Function, numba.njit(inline="always")(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Tells the user why the first search takes long."""

    has_spoken = False

    def on_start(self, started: Any) -> None:
        is_ours = started.data["dispatcher"].py_func.__module__.startswith("hxman.")
        if is_ours and not self.has_spoken:
            self.has_spoken = True
            inform("hamming.compiling")

    def on_end(self, _ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
