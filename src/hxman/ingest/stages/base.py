"""What every stage is, and what those share that look for words in a file."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from hxman.core.items import Item
from hxman.index.feature_flags import require
from hxman.ingest.pipeline import Pipeline
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn

Finding = TypeVar("Finding")


class Stage(ABC):
    """One kind of work on items that are in the collection already."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.index = pipeline.index

    @abstractmethod
    def pending(self) -> list[int]:
        """The ids of the items that it has yet to deal with."""

    @abstractmethod
    def run(self, ids: Sequence[int]) -> None:
        """Deal with these items, and apply the changes a batch at a time."""

    def run_pending(self) -> None:
        if ids := self.pending():
            self.run(ids)


class RecognitionStage(Stage):
    """A stage that a feature turns on, and that marks each item that it has seen."""

    feature: str

    def pending(self) -> list[int]:
        """The newest first. None is pending on a machine that lacks the feature's libraries."""
        condition = self.pipeline.flags.unexamined.get(self.feature)
        if condition is None:
            return []
        ids = self.index.store.ids(condition, newest=True)
        if not ids:
            return []
        try:
            require(self.feature)
        except HxmanError as error:
            warn("stage.lacks_libraries", count=len(ids), cause=error.notice)
            return []
        return ids

    def within_reach(self, ids: Sequence[int]) -> list[int]:
        """Without the files on a drive that is away, for which no model should be loaded."""
        items = self.index.get(ids)
        return [item.id for item in items if not item.file or os.path.exists(item.file)]


def attempted(item: Item, recognise: Callable[[], Iterable[Finding]]) -> tuple[Finding, ...] | None:
    """What was recognised, or None if another job may do better. No file holds up the others."""
    try:
        return tuple(recognise())
    except Exception as error:  # The recognisers' errors have no common base.
        warn("stage.found_no_words", name=item.name, cause=getattr(error, "reason", str(error)))
        is_of_the_machine = isinstance(error, OSError | MemoryError | ImportError | HxmanError)
        is_transient = getattr(error, "is_transient", is_of_the_machine)
        return None if is_transient else ()


def without_marks(item: Item, prefix: str) -> Item:
    """The item as if no stage whose mark begins with the prefix had seen it."""
    marks = tuple(mark for mark in item.examined if not mark.startswith(prefix))
    return replace(item, examined=marks)
