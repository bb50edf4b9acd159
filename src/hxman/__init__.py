"""Find images by text and texts by image, through compact binary codes.

The names here are the public interface; every other module may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hxman.messages.errors import HxmanError, needing_full_install

if TYPE_CHECKING:
    from hxman import methods
    from hxman.collection import Collection
    from hxman.core.items import Hit
    from hxman.hamming.hamming import HammingIndex
    from hxman.models.export import encode
    from hxman.models.training import train
    from hxman.research.bench.evaluation import evaluate
    from hxman.research.bench.runner import run_bench
    from hxman.server.server import serve

__version__ = "0.1.0"
__all__ = [
    "Collection",
    "HammingIndex",
    "Hit",
    "HxmanError",
    "encode",
    "evaluate",
    "methods",
    "run_bench",
    "serve",
    "train",
]

# Imported on first use, so that `hxman --help` and `HammingIndex` load only what they need.
_HOMES = {
    "Collection": "collection",
    "HammingIndex": "hamming.hamming",
    "Hit": "core.items",
    "encode": "models.export",
    "evaluate": "research.bench.evaluation",
    "run_bench": "research.bench.runner",
    "serve": "server.server",
    "train": "models.training",
}


def __getattr__(name: str) -> Any:
    if name == "methods":
        return import_module("hxman.methods")
    if name in _HOMES:
        with needing_full_install():
            return getattr(import_module(f"hxman.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hxman' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
