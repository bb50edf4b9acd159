"""Checking a collection, and making again what it has lost."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from hxman.core import records
from hxman.core.features import MODALITIES, Modality
from hxman.core.items import Item
from hxman.core.records import SOURCES, SPARE, Record, unsealed
from hxman.index.meaning_space import MEANING_FIELD, has_meaning_space
from hxman.index.notes import FINGERPRINTS
from hxman.index.pair_space import pair_field
from hxman.index.reader import KEPT, THUMBNAIL
from hxman.index.stored_models import content_spaces, model_in
from hxman.ingest import spaces
from hxman.ingest.changes import Delete, IndexChange, Put, Update, with_findings
from hxman.ingest.pipeline import Pipeline
from hxman.ingest.stages.embed import Embedder, lacking
from hxman.ingest.stages.meaning import MeaningStage
from hxman.ingest.stages.pairs import PairStage
from hxman.ingest.writer import IndexWriter, saved_annotations
from hxman.media.image import copies
from hxman.media.image.files import UnreadableImageError
from hxman.messages.errors import DamageError, StoreError
from hxman.models.coding import BulkCoder
from hxman.models.model import Model
from hxman.schema.conditions import EVERYTHING, has
from hxman.schema.terms import of_absent_key, of_key_digest
from hxman.store.protocol import MAIN, Rows, Store, VectorField
from hxman.util.arrays import batches

_KEY_IN_A_RECORD = re.compile(r'"key":("(?:[^"\\]|\\.)*")')
_RECORDS_AT_ONCE = 1000
_PICTURES_AT_ONCE = 200


@dataclass
class CheckReport:
    """What `Collection.check` found."""

    repaired: int = 0
    """How many items were damaged, and are whole again."""
    damaged: list[str] = field(default_factory=list)
    """What cannot be made again from what is here: a file's path, or the item in words."""
    keys_to_write: list[str] = field(default_factory=list)
    """The keys among those, which only another `upsert` can bring back."""


def check(store: Store) -> CheckReport:
    """Read all of a collection against its checksums, and repair what can be repaired."""
    with store.check() as (writer, faults_mended):
        return _Checker(IndexWriter(writer), CheckReport(faults_mended)).run()


class _Checker:
    def __init__(self, index: IndexWriter, report: CheckReport) -> None:
        self._index = index
        self._store = index.store
        self._report = report

    def run(self) -> CheckReport:
        store, report = self._store, self._report
        damaged_notes = [name for name, note in store.notes("").items() if not _is_sound(note)]
        if any(name.startswith(SOURCES) for name in damaged_notes):
            raise StoreError("check.sources_damaged")
        self._repair_records()
        if damaged_notes or report.repaired or report.damaged:
            # With no fingerprints, the next job goes through every source, and finds out again.
            with store.transaction():
                store.note(dict.fromkeys([*damaged_notes, *store.notes(FINGERPRINTS)]))
            report.repaired += len(damaged_notes)
        ids = store.ids(EVERYTHING)
        self._repair_pictures(ids)
        for role in content_spaces(store):
            self._repair_space(role, ids)
        if has_meaning_space(store):
            self._drop_damaged(MEANING_FIELD, ids)
            MeaningStage(Pipeline(self._index)).run_pending()
        if pair_codes := pair_field(store):
            self._drop_damaged(pair_codes, ids)
            PairStage(Pipeline(self._index)).run_pending()
        pictures = [*store.blob_names(THUMBNAIL), *store.blob_names(KEPT)]
        self._index.drop_pictures(name.partition("/")[2] for name in pictures)
        return report

    def _repair_records(self) -> None:
        """A record with a key and its spare copy each mend the other."""
        store = self._store
        damaged: dict[int, Record] = {}
        spares_in_use: set[str] = set()
        for batch in batches(store.ids(EVERYTHING), _RECORDS_AT_ONCE):
            with store.transaction():
                found = store.records(batch)
                damaged |= {record.id: record for record in found if not _is_sound(record.body)}
                spares_in_use |= self._renew_spares([r for r in found if r.id not in damaged])
        for name in set(store.blob_names(SPARE)) - spares_in_use:
            with store.transaction():
                self._restore(name, damaged)
        with store.transaction():
            lost = [record for record in store.records(list(damaged)) if not _is_sound(record.body)]
            store.delete([record.id for record in lost])
        for record in lost:
            if key := _key_in(record.body):
                self._report_key("the text, fields and labels", key)
            else:
                self._report.damaged.append(f"what was known of item {record.id}")

    def _renew_spares(self, sound: list[Record]) -> set[str]:
        """Write the spare copies of these records where they differ. Returns their names."""
        due: dict[str, bytes] = {}
        for record in sound:
            item = self._index.item_of(record)
            due |= records.spare_of(item) | saved_annotations(item)
        held = self._store.blobs(list(due))
        if faulty := {name: spare for name, spare in due.items() if held.get(name) != spare}:
            self._store.put_blobs(faulty)
        return set(due)

    def _restore(self, name: str, damaged: dict[int, Record]) -> None:
        """Put a spare record in the place of the damaged one, or in a new place if that is gone."""
        key_digest = name.removeprefix(SPARE)
        ids = self._store.ids(has(of_key_digest(key_digest), of_absent_key(key_digest)))
        if any(item_id not in damaged for item_id in ids):
            return  # Its key has been written since the records were read.
        body = self._store.blobs([name]).get(name, b"").decode("latin-1")
        if not _is_sound(body):
            self._store.put_blobs({name: None})
            return
        place = damaged[ids[0]] if ids else Record(0, 0, "")
        self._index.apply([Put(self._index.item_of(place._replace(body=body)))])
        self._report.repaired += 1

    def _repair_pictures(self, ids: list[int]) -> None:
        """A kept copy cannot be made again, and a thumbnail can."""
        thumbnails = set(self._store.blob_names(THUMBNAIL))
        for batch in batches(ids, _PICTURES_AT_ONCE):
            items = [item for item in self._index.get(batch) if item.listings]
            kept = {item.id: KEPT + digest for item in items if (digest := _kept_digest(item))}
            shown = {THUMBNAIL + item.digest: item for item in items}
            names = [*kept.values(), *(thumbnails & shown.keys())]
            unsound = set(names) - self._index.stored_pictures(names).keys()
            for item in items:
                if kept.get(item.id) in unsound:
                    self._report_key("the picture", item.key)
            for name in unsound & shown.keys():
                self._make_thumbnail(shown[name])
                self._report.repaired += 1

    def _make_thumbnail(self, item: Item) -> None:
        """Where that cannot be done, the page makes one from the file each time."""
        name = THUMBNAIL + item.digest
        self._store.put_blobs({name: None})
        if item.kind != "image":
            return
        with suppress(UnreadableImageError):
            file = self._index.picture(item)
            if item.is_kept or file.digest == item.digest:
                picture = file.decode(copies.THUMBNAIL_SIDE // 2)
                self._index.put_pictures({name: copies.thumbnail(picture)})

    def _repair_space(self, role: str, ids: list[int]) -> None:
        index, report = self._index, self._report
        model = model_in(self._store, role)
        to_encode: list[Item] = []
        for batch in batches(ids):
            for modality in MODALITIES:
                to_encode += self._repair_rows(role, model, modality, batch)
        if role == MAIN:
            to_encode += index.get(lacking(index, role))
        failed = list(Embedder(index, role, BulkCoder(model)).embed(to_encode))
        report.repaired += len(to_encode) - len(failed)
        report.damaged += [item.name for item in failed if item.key not in report.keys_to_write]

    def _repair_rows(
        self, role: str, model: Model, modality: Modality, ids: list[int]
    ) -> list[Item]:
        """Make damaged codes again from their vectors. Returns the items that need encoding."""
        vector_field = self._store.spaces[role], modality
        stored = self._store.rows(vector_field, ids)
        damaged = {item_id: rows for item_id, rows in stored.items() if rows.damage}
        changes: list[IndexChange] = []
        to_encode = []
        for item in self._index.get(damaged):
            if item.absent_key:
                changes.append(Update(item.id, _emptied_if_absent))
            elif not item.listings:
                changes.append(Delete(item))
            elif damaged[item.id].damage == "codes" and model.can_recode(model):
                rows = spaces.recoded(model, modality, damaged[item.id])
                changes.append(with_findings(item, rows={vector_field: rows}))
                self._report.repaired += 1
            else:
                to_encode.append(item)
        self._index.apply(changes)
        return to_encode

    def _drop_damaged(self, vector_field: VectorField, ids: list[int]) -> None:
        """Drop the damaged rows of a space that a stage can fill again without reading a file."""
        space, _ = vector_field
        no_rows = {vector_field: Rows.none(space)}
        for batch in batches(ids):
            stored = self._store.rows(vector_field, batch)
            damaged = [item_id for item_id, rows in stored.items() if rows.damage]
            self._index.apply(
                with_findings(item, rows=no_rows) for item in self._index.get(damaged)
            )
            self._report.repaired += len(damaged)

    def _report_key(self, what: str, key: str) -> None:
        self._report.damaged.append(f"{what} of the key {key!r}")
        self._report.keys_to_write.append(key)


def _emptied_if_absent(item: Item) -> Item:
    return item if item.listings else item.emptied()


def _kept_digest(item: Item) -> str:
    """The digest of the uploaded picture that the collection keeps for this item, if any."""
    if item.is_kept:
        return item.digest
    if item.own_picture and not item.own_picture.path:
        return item.own_picture.digest
    return ""


def _key_in(damaged_body: str) -> str:
    """The key, if that part of a damaged record can still be read."""
    found = _KEY_IN_A_RECORD.search(damaged_body)
    try:
        return str(json.loads(found[1])) if found else ""
    except ValueError:
        return ""


def _is_sound(sealed: str) -> bool:
    try:
        unsealed(sealed)
    except DamageError:
        return False
    return True
