"""What a collection asks of a store: to keep records, terms, rows, notes and blobs.

A *space* is a model with the code and finer vector, or *row*, of each part that it has encoded.
It may be partly filled. A collection keeps a few, each in a role of its own.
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
from hxman.util.arrays import Codes, Floats, Vectors, quantise, restore, spans
from hxman.util.text import digest

MAIN, NEXT, BACKBONE = "main", "next", "backbone"
"""The roles of the space that gives the codes, of one that is being filled to follow it, and of
the untrained one that stands beside a trained model's."""

UPGRADED = (
    "Upgraded %s from format %d to %d, which earlier releases cannot open. They can open %s, "
    "a copy of it as it was; hxman drop that when you need no way back."
)

Recoder: TypeAlias = Callable[[Modality, Floats], Codes]
"""Makes codes from finer vectors."""


class Space(NamedTuple):
    name: str
    """It comes from the model's bytes."""
    code_bytes: int
    vector_width: int


class StoredModel(NamedTuple):
    """A model as a store sees it: bytes to keep, and the size of the rows that it makes."""

    content: bytes
    code_bytes: int
    vector_width: int

    @property
    def space(self) -> Space:
        return Space(digest(self.content)[:16], self.code_bytes, self.vector_width)


VectorField: TypeAlias = tuple[Space, Modality]
"""The rows that one search goes through."""


class Rows(NamedTuple):
    """Of one item on one shelf, a part a row."""

    codes: Codes
    vectors: Vectors
    damage: Literal["codes", "vectors"] | None = None
    """What disagrees with its checksum."""

    @staticmethod
    def of(coded: Coded) -> "Rows":
        return Rows(coded.codes, quantise(coded.vectors))

    @staticmethod
    def joined(each: Sequence["Rows"]) -> "Rows":
        return Rows(np.vstack([r.codes for r in each]), np.vstack([r.vectors for r in each]))

    @staticmethod
    def checked(codes: Codes, vectors: Vectors, codes_agree: bool, vectors_agree: bool) -> "Rows":
        return Rows(
            codes, vectors, "vectors" if not vectors_agree else None if codes_agree else "codes"
        )


class Change(NamedTuple):
    record: Record
    """An id of 0 makes a new item. An order of 0 makes it the newest, and drops all its rows."""
    terms: Collection[str]
    rows: Mapping[VectorField, Rows]
    """On other shelves it keeps what it has."""


class Snapshot(Protocol):
    """The same spaces, whatever a writer does meanwhile. A call may raise `ChangedError`.

    An item that `nearest` has returned stays readable. Others may come and go, on a cluster.
    """

    @property
    def spaces(self) -> Mapping[str, Space]:
        """By role."""

    def model(self, space: Space) -> bytes: ...

    def notes(self, prefix: str) -> dict[str, str]:
        """Those whose names begin so."""

    def count(self, conditions: Sequence[Condition]) -> list[int]: ...

    def tally(self, prefix: str, only: Condition) -> dict[str, int]:
        """How many items have each term that begins so. The prefix begins with `FACET`."""

    def blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        """Those that it has. A blob is a thumbnail, a kept picture or a spare record."""

    def ids(self, only: Condition, most: int | None = None, *, newest: bool = False) -> list[int]:
        """By their order: from the oldest on, or from the newest back."""

    def records(self, ids: Sequence[int]) -> list[Record]:
        """Of those that exist, in turn."""

    def rows(self, vector_field: VectorField, ids: Sequence[int]) -> dict[int, Rows]:
        """Of those that have any."""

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
        """The `k` items with the best parts, in no order. A tie goes to the oldest, or to all.

        Unless it is `exact`, mode best may leave out codes that are unlikely to be near.
        """


class Writer(Snapshot, Protocol):
    """It reads what it has written. Each call is durable, and seen by new snapshots, on return.

    One that has only a share must not change the spaces while other parts write.
    """

    mended: int
    """How many faults of its own the store has mended, if it was opened `to_check`."""

    def transaction(self) -> AbstractContextManager[None]:
        """A short while in which nothing is written by key. Items with keys change only in one.

        Turns may be nested. What is written in one may not be durable before its end.
        """

    def put(self, changes: Sequence[Change]) -> None:
        """Each item changes in one step. None may come twice."""

    def delete(self, ids: Sequence[int]) -> None: ...

    def note(self, notes: Mapping[str, str | None]) -> None:
        """None deletes."""

    def put_blobs(self, blobs: Mapping[str, bytes | None]) -> None:
        """None deletes."""

    def blob_names(self, prefix: str) -> list[str]:
        """Those that begin so."""

    def add_space(self, role: str, model: StoredModel, like: Snapshot | None = None) -> None:
        """An empty one, in the place of the role's own. `like` holds the rows that will come."""

    def recode(self, role: str, model: StoredModel, code: Recoder) -> None:
        """Give the role a model that keeps its finer vectors, and makes new codes from them."""

    def assign(self, roles: Mapping[str, str]) -> None:
        """Give each role the space that another had, in one step. Other spaces are dropped."""

    def finish_partition(self) -> bool:
        """Whether it is the last. If so, it now writes alone; if not, it must write no more."""


class Store(Protocol):
    location: str
    """Its folder or its URL, fit to be shown."""
    name: str

    def read(self) -> AbstractContextManager[Snapshot]: ...

    def write(
        self, *, to_check: bool = False, share: Partition | None = None, wait: bool = True
    ) -> AbstractContextManager[Writer]:
        """A run: wait for any other, and create the store if need be. It tidies up at the end.

        Runs of different shares of one split need not wait for each other.
        `to_check` has it look for damage of its own, and opens it even if rows are missing.
        One that is not to `wait` raises `BusyError`.
        """

    def transaction(self) -> AbstractContextManager[Writer]:
        """A `Writer.turn` alone, which waits for no run. It must not change the spaces."""

    def is_untidy(self) -> bool:
        """Whether turns have left work for the end of a run."""

    def earlier_copies(self) -> list[str]:
        """The locations of the collections that upgrades have set aside."""

    def drop(self) -> None:
        """Delete it all, with its earlier copies, once no run writes."""


def in_vector_field(vector_field: VectorField) -> Condition:
    return all_of(has(*of_rows(vector_field[1])), InSpace(vector_field[0].name))


def sample(snapshot: Snapshot, vector_field: VectorField, which: slice) -> Floats:
    """Finer vectors to fit something to, by their items' place in the order added."""
    ids, found = snapshot.ids(in_vector_field(vector_field), which.stop)[which], []
    for span in spans(len(ids), 2000):
        rows = snapshot.rows(vector_field, ids[span])
        found += [rows[item].vectors[:1] for item in ids[span] if item in rows]
    return restore(np.vstack([np.zeros((0, vector_field[0].vector_width), np.int8), *found]))
