"""What a collection asks of a store.

A *generation* is one model with every item's code and finer vector under it. Exactly one is
current, and another replaces it in a single step, so codes of two models never meet.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from hxman.arrays import Codes, Floats
from hxman.features import Coded, Modality, Mode
from hxman.items import Content, Entry, Hit, Item, Source


class StoredModel(NamedTuple):
    """A model as a store sees it: bytes to keep, and the size of the rows that it makes."""

    content: bytes
    code_bytes: int
    vector_width: int


class Change(NamedTuple):
    """An entry to save."""

    entry: Entry
    content: Content
    id: int | None = None
    """The item that it is, unless it is new."""
    coded: Coded | None = None
    """One row. It may be left out if the store `knows` the content."""


class Snapshot(Protocol):
    """One consistent state, whatever a writer does meanwhile."""

    @property
    def generation(self) -> str: ...

    def model(self) -> bytes: ...

    def count(self, modality: Modality) -> int: ...

    def sources(self) -> list[Source]: ...

    def search(self, modality: Modality, query: Coded, k: int, mode: Mode) -> list[Hit]: ...


class Writer(Protocol):
    """The only writer. Each call is durable, and visible to new snapshots, when it returns."""

    def model(self) -> bytes | None:
        """The current model; None until the first `switch`."""

    def count(self, modality: Modality) -> int: ...

    def sources(self) -> list[Source]: ...

    def items(self, source: Source) -> list[Item]: ...

    def knows(self, modality: Modality, digest: str) -> bool:
        """Whether this generation has coded such content. Safe to call from other threads."""

    def vectors(self, modality: Modality, which: slice) -> Floats:
        """Finer vectors, by the items' place in the order added."""

    def save(self, source: Source, changes: Sequence[Change]) -> None: ...

    def unlist(self, items: Sequence[Item]) -> None:
        """Take entries out of their source. An item goes when no source lists it any more."""

    def delete(self, items: Sequence[Item]) -> None:
        """Take items out of every source that lists them."""

    def forget(self, source: Source) -> None:
        """Unlist all of a source's items, and the source itself."""

    def recode(self, model: StoredModel, code: Callable[[Modality, Floats], Codes]) -> None:
        """Switch to a model that keeps the finer vectors and makes new codes from them."""

    def stage(self, model: StoredModel) -> list[Item]:
        """Begin a generation, or take up an unfinished one. Returns the items that it lacks."""

    def fill(self, items: Sequence[Item], coded: Sequence[Coded]) -> None:
        """Give the staged generation the next items of one modality, in the order of `stage`."""

    def switch(self) -> None:
        """Make the staged generation current."""


class Store(Protocol):
    def read(self) -> AbstractContextManager[Snapshot]: ...

    def write(self) -> AbstractContextManager[Writer]:
        """Wait for any other writer, and create the store if need be."""
