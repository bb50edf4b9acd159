"""What a collection asks of a store: to keep items, their vectors, notes, blobs and spaces.

An item is a record, a set of terms, and *rows*: a code and a finer vector for each of its parts.
A *space* is a model with the rows that it has made, and may be partly filled. A collection keeps
a few spaces, each in a role of its own.

Each job has a narrow protocol. `Snapshot` joins those that read, and `Writer` all of them.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from hxman.core.features import Coded, Modality, Mode
from hxman.core.items import Partition
from hxman.core.records import Record
from hxman.schema.conditions import Condition, InSpace, all_of, has
from hxman.schema.terms import of_rows
from hxman.util.arrays import Codes, Floats, Vectors, batches, quantise, restore
from hxman.util.text import digest

MAIN = "main"
"""The role of the space that gives the codes."""
NEXT = "next"
"""The role of a space that is being filled, to follow the main one."""
BACKBONE = "backbone"
"""The role of the untrained space that stands beside a trained model's."""
MEANING = "meaning"
"""The role of the space of sentence vectors. Its rows are those of texts, for items of any kind."""
PAIR = "pair"
"""The role of the space whose codes come from both an item's picture and its caption."""

_SPACE_NAME_DIGITS = 16
_ITEMS_SAMPLED_AT_ONCE = 2000  # One page of a cluster's results.

Recoder: TypeAlias = Callable[[Modality, Floats], Codes]
"""A function that makes codes from finer vectors."""


class Space(NamedTuple):
    """The name of a space, and the size of its rows."""

    name: str
    """It is a digest of the model's bytes."""
    code_bytes: int
    vector_width: int


class StoredModel(NamedTuple):
    """A model as a store sees it: bytes to keep, and the size of the rows that it makes."""

    content: bytes
    code_bytes: int
    vector_width: int

    @property
    def space(self) -> Space:
        """The space that this model fills."""
        name = digest(self.content)[:_SPACE_NAME_DIGITS]
        return Space(name, self.code_bytes, self.vector_width)


VectorField: TypeAlias = tuple[Space, Modality]
"""The rows that one search goes through: those of one modality in one space."""


class Rows(NamedTuple):
    """One item's codes and vectors in one vector field, with a row for each of its parts."""

    codes: Codes
    vectors: Vectors
    damage: Literal["codes", "vectors"] | None = None
    """What disagrees with its checksum."""

    @staticmethod
    def of(coded: Coded) -> "Rows":
        """Turn what a model has made into the form that is stored."""
        return Rows(coded.codes, quantise(coded.vectors))

    @staticmethod
    def none(space: Space) -> "Rows":
        """Make the rows that take an item out of a vector field."""
        return Rows(
            np.zeros((0, space.code_bytes), np.uint8), np.zeros((0, space.vector_width), np.int8)
        )

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        """Put the rows of several parts one under the other."""
        codes = np.vstack([part.codes for part in parts])
        vectors = np.vstack([part.vectors for part in parts])
        return Rows(codes, vectors)

    @staticmethod
    def checked(codes: Codes, vectors: Vectors, codes_agree: bool, vectors_agree: bool) -> "Rows":
        """Note which checksum failed. Vectors come first, as codes can be made from them."""
        if not vectors_agree:
            return Rows(codes, vectors, "vectors")
        if not codes_agree:
            return Rows(codes, vectors, "codes")
        return Rows(codes, vectors)


class Change(NamedTuple):
    """The new state of one item."""

    record: Record
    """An id of 0 makes a new item. An order of 0 makes it the newest, and drops all its rows."""
    terms: Collection[str]
    rows: Mapping[VectorField, Rows]
    """In other vector fields the item keeps what it has. `Rows.none` takes it out of one."""


class ItemReader(Protocol):
    """Finds items by their terms, and reads their records."""

    def count(self, conditions: Sequence[Condition]) -> list[int]:
        """Count the items that meet each condition."""

    def tally(self, prefix: str, only: Condition) -> dict[str, int]:
        """Count the items of each term that begins with `prefix`, which is one of `TALLIED`'s."""

    def tally_in_order(
        self, prefix: str, only: Condition, most: int, *, descending: bool = False
    ) -> dict[str, int]:
        """Do the same for only the `most` first or last terms that any of these items has."""

    def ids(self, only: Condition, most: int | None = None, *, newest: bool = False) -> list[int]:
        """List the items that meet a condition, from the oldest on or from the newest back."""

    def records(self, ids: Sequence[int]) -> list[Record]:
        """Read the records of the items that exist, in the order of `ids`."""


class VectorReader(Protocol):
    """Reads and searches the items' codes and vectors."""

    def rows(self, vector_field: VectorField, ids: Sequence[int]) -> dict[int, Rows]:
        """Read the rows of the items that have any in this field."""

    def nearest(
        self,
        vector_field: VectorField,
        query: Coded,
        k: int,
        mode: Mode,
        only: Condition,
        *,
        exact: bool,
    ) -> list[int]:
        """Find the `k` items with the best rows, in no order. A tie goes to the oldest, or to all.

        Unless the search is `exact`, mode best may leave out codes that are unlikely to be near.
        """


class KeyValueReader(Protocol):
    """Reads what is kept by name: short texts, or notes, and blobs."""

    def notes(self, prefix: str) -> dict[str, str]:
        """Read the notes whose names begin with `prefix`."""

    def blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        """Read the blobs that exist. A blob is a thumbnail, a kept picture or a spare record."""

    def blob_names(self, prefix: str) -> list[str]:
        """List the names of the blobs that begin with `prefix`."""


class SpaceReader(Protocol):
    """Tells which spaces there are, and reads their models."""

    @property
    def spaces(self) -> Mapping[str, Space]:
        """The spaces, by role."""

    def model(self, space: Space) -> bytes:
        """Read the bytes of a space's model."""


class Snapshot(ItemReader, VectorReader, KeyValueReader, SpaceReader, Protocol):
    """A view for reading, whose spaces stay the same whatever a writer does meanwhile.

    Any call may raise `ChangedError`. An item that `nearest` has returned stays readable; on a
    cluster, others may come and go.
    """


class ItemWriter(Protocol):
    """Adds, replaces and deletes items, with their terms and rows."""

    def transaction(self) -> AbstractContextManager[None]:
        """Keep out other writes by key for a short while. Items with keys change only in one.

        Transactions may be nested. What is written in one may not be durable before its end.
        """

    def put(self, changes: Sequence[Change]) -> None:
        """Add or replace items. Each changes in one step, and none may come twice."""

    def delete(self, ids: Sequence[int]) -> None:
        """Delete the items that exist."""


class KeyValueWriter(Protocol):
    """Writes notes and blobs."""

    def note(self, notes: Mapping[str, str | None]) -> None:
        """Set notes by name. None deletes one."""

    def put_blobs(self, blobs: Mapping[str, bytes | None]) -> None:
        """Set blobs by name. None deletes one."""


class SpaceWriter(Protocol):
    """Adds, changes and drops spaces."""

    def add_space(self, role: str, model: StoredModel, like: Snapshot | None = None) -> None:
        """Give the role a new, empty space. `like` holds the rows that will be copied into it."""

    def recode(self, role: str, model: StoredModel, code: Recoder) -> None:
        """Give the role a model that keeps its vectors, and make new codes from them."""

    def assign(self, roles: Mapping[str, str]) -> None:
        """Give each role the space that another had, in one step. Other spaces are dropped."""


class Writer(Snapshot, ItemWriter, KeyValueWriter, SpaceWriter, Protocol):
    """Writes, and reads what it has written.

    When a call returns, its changes are durable and new snapshots see them.
    """


class JobLock(Protocol):
    """The right to write for one indexing job, or for one partition of a job."""

    @property
    def writer(self) -> Writer:
        """The job's writer. It must not change the spaces while other partitions write."""

    def finish(self) -> bool:
        """End this partition's own work, and return whether it was the last one at work.

        The last one now writes alone, and any other must write no more. A second call gives the
        same answer.
        """


class Store(Protocol):
    """Where one collection is kept."""

    location: str
    """Its folder or its URL, fit to be shown."""
    name: str

    def read(self) -> AbstractContextManager[Snapshot]:
        """Open a snapshot. It waits for no writer."""

    def write(self, *, wait: bool = True) -> AbstractContextManager[Writer]:
        """Write as the only job. The store is created if need be, and maintained at the end.

        While another job writes, this one waits, or raises `BusyError` if it is not to `wait`.
        """

    def lock(self, partition: Partition | None) -> AbstractContextManager[JobLock]:
        """Like `write`, but different partitions of one job need not wait for each other."""

    def check(self) -> AbstractContextManager[tuple[Writer, int]]:
        """Like `write`, but first mend the store's own structures, and count the faults mended.

        It opens a store whose rows are missing, and never creates one.
        """

    def transaction(self) -> AbstractContextManager[Writer]:
        """Open one `Writer.transaction`, which waits for no job. It must not change the spaces."""

    def needs_maintenance(self) -> bool:
        """Return whether transactions have left work that the end of a job would do."""

    def earlier_copies(self) -> list[str]:
        """List the locations of the copies that upgrades have set aside."""

    def drop(self) -> None:
        """Delete the collection with its earlier copies, once no job writes."""


def in_vector_field(store: SpaceReader, vector_field: VectorField) -> Condition:
    """Make the condition that an item has rows in this vector field."""
    space, modality = vector_field
    if space == store.spaces.get(MEANING):
        return InSpace(space.name) if modality == "text" else has()
    return all_of(has(*of_rows(modality)), InSpace(space.name))


def sample(snapshot: Snapshot, vector_field: VectorField, which: slice) -> Floats:
    """Read vectors to fit something to: the first of each item, chosen by the order added."""
    space, _ = vector_field
    ids = snapshot.ids(in_vector_field(snapshot, vector_field), which.stop)[which]
    # Restoring all at once would take four times the memory of the result.
    vectors = np.empty((len(ids), space.vector_width), np.float32)
    count = 0
    for batch in batches(ids, _ITEMS_SAMPLED_AT_ONCE):
        rows = snapshot.rows(vector_field, batch)
        if found := [rows[item_id].vectors[0] for item_id in batch if item_id in rows]:
            vectors[count : count + len(found)] = restore(np.array(found))
            count += len(found)
    return vectors[:count]
