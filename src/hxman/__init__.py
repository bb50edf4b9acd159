"""Find images by text and texts by image, through compact binary codes.

The names here are the public interface; every other module may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from hxman.messages.errors import HxmanError, needing_full_install
from hxman.messages.notices import Notice

if TYPE_CHECKING:
    from hxman import methods
    from hxman.background import Activity, BackgroundJobs
    from hxman.collection import Collection, Deletion
    from hxman.collection_reader import CollectionReader, open_for_reading
    from hxman.core.dictionaries import (
        CollectionInfo,
        CollectionSummary,
        ItemChange,
        KeyedItem,
        SettingChanges,
    )
    from hxman.core.items import Hit
    from hxman.core.search_options import FilterOptions, SearchOptions
    from hxman.core.settings import Settings
    from hxman.hamming.hamming import HammingIndex
    from hxman.index.shares import Share
    from hxman.index.view import SourceState
    from hxman.ingest.sync.synchronizer import IndexReport
    from hxman.ingest.upsert import Outcome
    from hxman.maintenance.check import CheckReport
    from hxman.maintenance.duplicates import Duplicate
    from hxman.maintenance.learning import ClickReport, QueryGain
    from hxman.maintenance.tag import Tagged
    from hxman.models.export import encode
    from hxman.models.pair_codes import PairCodeTrial
    from hxman.models.training import TrainingReport, train
    from hxman.models.trial import Gain
    from hxman.research.bench.evaluation import evaluate
    from hxman.research.bench.runner import run_bench
    from hxman.search.explain import ExplainedSide, Explanation
    from hxman.search.indexed_files import IndexedFile, NotAsIndexedError
    from hxman.search.item_files import Original
    from hxman.search.request import ItemQuery
    from hxman.search.response import (
        Facets,
        FieldSummary,
        Folder,
        HitDetails,
        ItemDetails,
        Passage,
        Preview,
        Reading,
        SearchResults,
        ValueCount,
    )
    from hxman.server.server import serve
    from hxman.sources.clicks import holds_clicks
    from hxman.util.progress import Step

__version__ = "0.1.0"
__all__ = [
    "Activity",
    "BackgroundJobs",
    "CheckReport",
    "ClickReport",
    "Collection",
    "CollectionInfo",
    "CollectionReader",
    "CollectionSummary",
    "Deletion",
    "Duplicate",
    "ExplainedSide",
    "Explanation",
    "Facets",
    "FieldSummary",
    "FilterOptions",
    "Folder",
    "Gain",
    "HammingIndex",
    "Hit",
    "HitDetails",
    "HxmanError",
    "IndexReport",
    "IndexedFile",
    "ItemChange",
    "ItemDetails",
    "ItemQuery",
    "KeyedItem",
    "NotAsIndexedError",
    "Notice",
    "Original",
    "Outcome",
    "PairCodeTrial",
    "Passage",
    "Preview",
    "QueryGain",
    "Reading",
    "SearchOptions",
    "SearchResults",
    "SettingChanges",
    "Settings",
    "Share",
    "SourceState",
    "Step",
    "Tagged",
    "TrainingReport",
    "ValueCount",
    "encode",
    "evaluate",
    "holds_clicks",
    "methods",
    "open_for_reading",
    "run_bench",
    "serve",
    "train",
]

# Each is imported on first use, so that `hxman --help` and `HammingIndex` load only what they need.
_NAMES_BY_MODULE = {
    "background": ["Activity", "BackgroundJobs"],
    "collection": ["Collection", "Deletion"],
    "core.dictionaries": [
        "CollectionInfo",
        "CollectionSummary",
        "ItemChange",
        "KeyedItem",
        "SettingChanges",
    ],
    "core.items": ["Hit"],
    "core.search_options": ["FilterOptions", "SearchOptions"],
    "hamming.hamming": ["HammingIndex"],
    "ingest.sync.synchronizer": ["IndexReport"],
    "ingest.upsert": ["Outcome"],
    "maintenance.check": ["CheckReport"],
    "maintenance.tag": ["Tagged"],
    "models.export": ["encode"],
    "models.training": ["TrainingReport", "train"],
    "models.pair_codes": ["PairCodeTrial"],
    "models.trial": ["Gain"],
    "research.bench.evaluation": ["evaluate"],
    "research.bench.runner": ["run_bench"],
    "search.explain": ["ExplainedSide", "Explanation"],
    "search.indexed_files": ["IndexedFile", "NotAsIndexedError"],
    "search.item_files": ["Original"],
    "search.request": ["ItemQuery"],
    "search.response": [
        "Facets",
        "FieldSummary",
        "Folder",
        "Passage",
        "HitDetails",
        "ItemDetails",
        "Preview",
        "Reading",
        "SearchResults",
        "ValueCount",
    ],
    "server.server": ["serve"],
    "collection_reader": ["CollectionReader", "open_for_reading"],
    "core.settings": ["Settings"],
    "maintenance.learning": ["ClickReport", "QueryGain"],
    "sources.clicks": ["holds_clicks"],
    "util.progress": ["Step"],
    "maintenance.duplicates": ["Duplicate"],
    "index.view": ["SourceState"],
    "index.shares": ["Share"],
}

# A type checker that saw this function would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "methods":
            return import_module("hxman.methods")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                with needing_full_install():
                    return getattr(import_module(f"hxman.{module}"), name)
        raise AttributeError(f"module 'hxman' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
