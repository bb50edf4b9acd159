"""Find images by text and texts by image, through compact binary codes.

The names here are the public interface; every other module may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hxman.errors import HxmanError, needing_full_install

if TYPE_CHECKING:
    from hxman import methods
    from hxman.bench.evaluation import evaluate
    from hxman.bench.runner import run_bench
    from hxman.collection.collection import Collection
    from hxman.index.hamming import HammingIndex
    from hxman.items import Hit
    from hxman.model.export import encode
    from hxman.model.training import train
    from hxman.web.server import serve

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
    "Collection": "collection.collection",
    "HammingIndex": "index.hamming",
    "Hit": "items",
    "encode": "model.export",
    "evaluate": "bench.evaluation",
    "run_bench": "bench.runner",
    "serve": "web.server",
    "train": "model.training",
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
