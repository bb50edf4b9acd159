"""Checking a collection, and making again what it has lost."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hxman.core import records
from hxman.core.features import MODALITIES
from hxman.core.items import Item
from hxman.core.records import SOURCES, SPARE, Record, unsealed
from hxman.index.reader import FINGERPRINTS, KEPT, THUMBNAIL
from hxman.index.stored_models import model_in
from hxman.ingest import spaces
from hxman.ingest.writer import IndexWriter
from hxman.media.image import copies
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.messages.errors import DamageError, StoreError
from hxman.models.coding import BulkCoder
from hxman.schema.conditions import EVERYTHING, has
from hxman.schema.terms import of_absent_key, of_key_digest
from hxman.store.protocol import MAIN
from hxman.util.arrays import batches

_KEY_IN_A_RECORD = re.compile(r'"key":("(?:[^"\\]|\\.)*")')
_AT_ONCE = 200


@dataclass
class CheckReport:
    repaired: int = 0
    """How many items were damaged, and are whole again."""
    damaged: list[str] = field(default_factory=list)
    """What cannot be made again from what is here: a file's path, or the item in words."""
    keys_to_write: list[str] = field(default_factory=list)
    """The keys among those, which only another `upsert` can bring back."""

    def add_key(self, what: str, key: str) -> None:
        self.damaged.append(f"{what} of the key {key!r}")
        self.keys_to_write.append(key)


def check_and_repair(editor: IndexWriter) -> CheckReport:
    report = CheckReport(editor.store.mended)
    damaged_notes = [name for name, note in editor.store.notes("").items() if not _is_sound(note)]
    if any(name.startswith(SOURCES) for name in damaged_notes):
        raise StoreError(
            "The list of sources is damaged; restore it, or index into a new collection."
        )
    _repair_records(editor, report)
    if damaged_notes or report.repaired or report.damaged:
        with editor.store.transaction():  # The next run finds out again all that these notes said.
            editor.store.note(dict.fromkeys([*damaged_notes, *editor.store.notes(FINGERPRINTS)]))
        report.repaired += len(damaged_notes)
    ids = editor.store.ids(EVERYTHING)
    _repair_pictures(editor, ids, report)
    for role in editor.store.spaces:
        _repair_space(editor, role, ids, report)
    pictures = [*editor.store.blob_names(THUMBNAIL), *editor.store.blob_names(KEPT)]
    editor.drop_pictures(name.partition("/")[2] for name in pictures)
    return report


def _repair_records(editor: IndexWriter, report: CheckReport) -> None:
    """A record with a key and its spare copy each mend the other."""
    store, damaged, have_a_record = editor.store, dict[int, Record](), set[str]()
    for batch in batches(store.ids(EVERYTHING), 1000):
        with store.transaction():
            found = store.records(batch)
            damaged |= {record.id: record for record in found if not _is_sound(record.body)}
            due: dict[str, bytes] = {}
            for item in editor.get(record.id for record in found if record.id not in damaged):
                due |= records.spare_of(item)
            held = store.blobs(list(due))
            if faulty := {name: own for name, own in due.items() if held.get(name) != own}:
                store.put_blobs(faulty)
            have_a_record.update(due)
    for name in {*store.blob_names(SPARE)} - have_a_record:
        with store.transaction():
            report.repaired += _restore(editor, name, damaged)
    with store.transaction():
        # One that is sound by now was written by key meanwhile.
        lost = [record for record in store.records(list(damaged)) if not _is_sound(record.body)]
        store.delete([record.id for record in lost])
    for record in lost:
        if key := _key_in(record.body):
            report.add_key("the text, fields and labels", key)
        else:
            report.damaged.append(f"what was known of item {record.id}")


def _restore(editor: IndexWriter, name: str, damaged: dict[int, Record]) -> bool:
    """From the spare record of this name, in the place of the damaged one if that can be told."""
    store, key_digest = editor.store, name.removeprefix(SPARE)
    ids = store.ids(has(of_key_digest(key_digest), of_absent_key(key_digest)))
    if any(item_id not in damaged for item_id in ids):
        return False  # It was written by key meanwhile.
    body = store.blobs([name]).get(name, b"").decode("latin-1")
    if not _is_sound(body):
        store.put_blobs({name: None})
        return False
    place = damaged[ids[0]] if ids else Record(0, 0, "")
    editor.save([(editor.item_of(place._replace(body=body)), {})])
    return True


def _key_in(damaged_body: str) -> str:
    with suppress(ValueError):
        for spelled in _KEY_IN_A_RECORD.findall(damaged_body):
            return str(json.loads(spelled))
    return ""


def _repair_pictures(editor: IndexWriter, ids: list[int], report: CheckReport) -> None:
    """A kept copy cannot be made again, and a thumbnail can."""
    thumbnails = {*editor.store.blob_names(THUMBNAIL)}
    for batch in batches(ids, _AT_ONCE):
        items = list(editor.get(batch))
        kept = {item.id: KEPT + digest for item in items if (digest := _kept_digest(item))}
        shown = {item.id: THUMBNAIL + item.digest for item in items if item.listings}
        sound = _sound_pictures(editor, [*kept.values(), *thumbnails.intersection(shown.values())])
        for item in items:
            if item.id in kept and kept[item.id] not in sound and item.key:
                report.add_key("the picture", item.key)
            elif shown.get(item.id) in thumbnails and shown[item.id] not in sound:
                _make_thumbnail(editor, item)
                sound.add(shown[item.id])
                report.repaired += 1


def _kept_digest(item: Item) -> str:
    if item.is_kept:
        return item.digest
    return item.own_picture.digest if item.own_picture and not item.own_picture.path else ""


def _sound_pictures(editor: IndexWriter, names: list[str]) -> set[str]:
    sound = set()
    for name, blob in editor.store.blobs(names).items():
        content = records.unsealed_picture(blob)
        # One of an earlier format has no checksum, but must at least be a picture.
        if content and (content != blob or _can_be_decoded(content)):
            sound.add(name)
    return sound


def _can_be_decoded(content: bytes) -> bool:
    try:
        ImageFile(Path("a kept picture"), content).decode(copies.THUMBNAIL_SIDE // 2)
    except UnreadableImageError:
        return False
    return True


def _make_thumbnail(editor: IndexWriter, item: Item) -> None:
    """Where that cannot be done, the page makes one from the file each time."""
    editor.store.put_blobs({THUMBNAIL + item.digest: None})
    with suppress(UnreadableImageError):
        file = editor.picture(item) if item.kind == "image" else None
        if file and (item.is_kept or file.digest == item.digest):
            picture = file.decode(copies.THUMBNAIL_SIDE // 2)
            editor.put_pictures({THUMBNAIL + item.digest: copies.thumbnail(picture)})


def _repair_space(editor: IndexWriter, role: str, ids: list[int], report: CheckReport) -> None:
    store, model, to_read = editor.store, model_in(editor.store, role), list[Item]()
    for batch, modality in ((batch, modality) for batch in batches(ids) for modality in MODALITIES):
        vector_field = store.spaces[role], modality
        damaged = {
            item: rows for item, rows in store.rows(vector_field, batch).items() if rows.damage
        }
        items, mended = list(editor.get(damaged)), {}
        for item in (item for item in items if item.listings):
            if damaged[item.id].damage == "codes" and model.can_recode(model):
                mended[item.id] = {vector_field: spaces.recoded(model, modality, damaged[item.id])}
            else:
                to_read.append(item)
        editor.amend([i for i in items if i.id in mended], partial(spaces.with_rows, mended))
        report.repaired += len(mended)
        retired = [item for item in items if not item.listings]
        editor.save((item.emptied(), {}) for item in retired if item.absent_key)
        editor.delete([item for item in retired if not item.absent_key])
    to_read += spaces.lacking(editor, role) if role == MAIN else []
    unread = list(spaces.fill(editor, role, BulkCoder(model), to_read))
    report.repaired += len(to_read) - len(unread)
    report.damaged += [item.name for item in unread if item.key not in report.keys_to_write]


def _is_sound(sealed: str) -> bool:
    try:
        unsealed(sealed)
    except DamageError:
        return False
    return True
