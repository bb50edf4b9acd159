"""Reading a collection of an earlier format without changing it."""

from collections.abc import Mapping, Sequence

from hxman.core.features import Coded, Mode
from hxman.core.records import Record
from hxman.schema.conditions import Condition
from hxman.store.migrations.old_pictures import sealed_pictures
from hxman.store.migrations.old_records import upgraded_record
from hxman.store.protocol import Rows, Snapshot, Space, VectorField


class OldFormatSnapshot:
    """A `Snapshot` that upgrades records and pictures as they are read, and passes on the rest."""

    def __init__(self, stored: Snapshot) -> None:
        self._stored = stored

    def records(self, ids: Sequence[int]) -> list[Record]:
        return [upgraded_record(record) for record in self._stored.records(ids)]

    def blobs(self, names: Sequence[str]) -> dict[str, bytes]:
        blobs = self._stored.blobs(names)
        return blobs | sealed_pictures(blobs)

    @property
    def spaces(self) -> Mapping[str, Space]:
        return self._stored.spaces

    def model(self, space: Space) -> bytes:
        return self._stored.model(space)

    def blob_names(self, prefix: str) -> list[str]:
        return self._stored.blob_names(prefix)

    def notes(self, prefix: str) -> dict[str, str]:
        return self._stored.notes(prefix)

    def count(self, conditions: Sequence[Condition]) -> list[int]:
        return self._stored.count(conditions)

    def tally(self, prefix: str, only: Condition) -> dict[str, int]:
        return self._stored.tally(prefix, only)

    def tally_in_order(
        self, prefix: str, only: Condition, most: int, *, descending: bool = False
    ) -> dict[str, int]:
        return self._stored.tally_in_order(prefix, only, most, descending=descending)

    def ids(self, only: Condition, most: int | None = None, *, newest: bool = False) -> list[int]:
        return self._stored.ids(only, most, newest=newest)

    def rows(self, vector_field: VectorField, ids: Sequence[int]) -> dict[int, Rows]:
        return self._stored.rows(vector_field, ids)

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
        return self._stored.nearest(vector_field, query, k, mode, only, exact=exact)
