"""What a collection asks of a store.

A *generation* is one model with every item's code and finer vector under it. Exactly one is
current, and another replaces it in a single step, so codes of two models never meet.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from hxman.arrays import Codes, Floats, Ints
from hxman.features import Coded, Modality, Mode
from hxman.items import Content, Entry, Filter, Hit, Item, Share, Skip, Source

Recoder = Callable[[Modality, Floats], Codes]
"""Makes codes from finer vectors."""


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
    """The item that it is, or that it was in another store."""
    coded: Coded | None = None
    """One row. It may be left out if the store `knows` the content."""


class Damage(NamedTuple):
    """What a check of a store found."""

    rebuilt_codes: int
    lost: list[Item]
    """Items that must be encoded again."""


class Population(Protocol):
    """Items to fit something to."""

    def count(self, modality: Modality) -> int: ...

    def vectors(self, modality: Modality, which: slice) -> Floats:
        """Finer vectors, by the items' place in the order added."""


class Snapshot(Protocol):
    """One generation, whatever a writer does meanwhile. A call may raise `ChangedError`.

    An item that it has returned stays readable. Others may come and go, on a cluster.
    """

    @property
    def generation(self) -> str: ...

    def model(self) -> bytes: ...

    def count(self, modality: Modality, only: Filter | None = None) -> int: ...

    def sources(self) -> list[Source]: ...

    def skipped_count(self) -> int: ...

    def skips(self, source: Source) -> list[Skip]: ...

    def search(
        self,
        modality: Modality,
        query: Coded,
        k: int,
        mode: Mode,
        only: Filter | None = None,
        *,
        exact: bool = False,
    ) -> list[Hit]:
        """Unless it is `exact`, mode best may leave out codes that are unlikely to be near."""

    def item(self, item_id: int) -> list[Item]:
        """The item as each of its sources lists it; nothing, if there is no such item."""

    def listings(self, modality: Modality) -> list[Item]:
        """Each item as each of its sources lists it, in the order added."""

    def newest(self, modality: Modality, count: int, only: Filter | None = None) -> list[int]:
        """The ids of the items added last, the last first."""

    def with_digest(self, modality: Modality, digest: str) -> list[Item]: ...

    def partners(self, item_id: int) -> list[Item]:
        """An image's captions, or a caption's image."""

    def codes(self, modality: Modality, ids: Ints | list[int]) -> Codes: ...

    def vectors(self, modality: Modality, ids: Ints | list[int]) -> Floats: ...

    def are_intact(self, modality: Modality, ids: list[int]) -> bool:
        """Whether their codes and vectors agree with their checksums."""


class Writer(Population, Protocol):
    """Each call is durable, and visible to new snapshots, when it returns.

    One that has only a share must not change the model while other parts write.
    """

    def finish_share(self) -> bool:
        """Whether it is the last. If so, it now writes alone; if not, it must write no more."""

    def model(self) -> bytes | None:
        """The current model; None until the `start`."""

    def sources(self) -> list[Source]: ...

    def items(self, source: Source) -> list[Item]: ...

    def images_named(self, name: str) -> list[Item]: ...

    def skips(self, source: Source) -> list[Skip]: ...

    def knows(self, modality: Modality, digest: str) -> bool:
        """Whether this generation has coded such content. Safe to call from other threads."""

    def start(self, model: StoredModel, coming: Population | None = None) -> None:
        """Give an empty store its model, unless another part is quicker. `coming` is a hint."""

    def begin(self, source: Source, skips: Sequence[Skip], outdated: Sequence[Skip] = ()) -> None:
        """Note a source with its rules, and put these skips in the place of the outdated ones."""

    def save(self, source: Source, changes: Sequence[Change], skips: Sequence[Skip] = ()) -> None:
        """Add to a source that was begun."""

    def unlist(self, items: Sequence[Item]) -> int:
        """Take entries out of their source. Returns how many items went, with no source left."""

    def delete(self, items: Sequence[Item]) -> int:
        """Take items out of every source that lists them."""

    def forget(self, source: Source) -> int:
        """Unlist all of a source's items, and the source itself."""

    def relocate(self, moves: Sequence[tuple[Source, Source]]) -> None:
        """Give each first source the second one's place."""

    def recode(self, model: StoredModel, code: Recoder) -> None:
        """Switch to a model that keeps the finer vectors and makes new codes from them."""

    def stage(self, model: StoredModel) -> list[Item]:
        """Begin a generation, or take up an unfinished one. Returns the items that it lacks."""

    def fill(self, items: Sequence[Item], coded: Sequence[Coded]) -> None:
        """Give the staged generation the next items of one modality, in the order of `stage`."""

    def switch(self) -> None:
        """Make the staged generation current."""

    def check(self, code: Recoder | None) -> Damage:
        """Read everything, and rebuild what can be derived."""

    def mend(self, items: Sequence[Item], coded: Sequence[Coded]) -> None:
        """Write over the codes and vectors of lost items of one modality."""


class Store(Protocol):
    location: str
    """Its folder or its URL, fit to be shown."""
    name: str

    def read(self) -> AbstractContextManager[Snapshot]: ...

    def write(
        self, *, to_check: bool = False, share: Share | None = None
    ) -> AbstractContextManager[Writer]:
        """Wait for any other writer, and create the store if need be.

        Writers of different shares of one split need not wait for each other.
        A store that is plainly damaged opens only `to_check`.
        """
