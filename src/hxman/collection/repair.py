"""Checking a collection, and making again what it has lost."""

from dataclasses import dataclass, field
from functools import partial

from hxman.arrays import batches
from hxman.collection import spaces
from hxman.collection.catalogue import SURVEYS, Editor
from hxman.errors import DamageError, StoreError
from hxman.features import MODALITIES
from hxman.items import Item
from hxman.model.coding import BulkCoder
from hxman.records import SOURCES, unsealed
from hxman.store.protocol import MAIN
from hxman.terms.conditions import EVERYTHING


@dataclass
class CheckReport:
    repaired: int = 0
    """How many items were damaged, and are whole again."""
    damaged: list[str] = field(default_factory=list)
    """Damaged images whose file is gone, and items that only their source can bring back."""


def check_and_repair(editor: Editor) -> CheckReport:
    report, store = CheckReport(editor.store.mended), editor.store
    notes = [name for name, note in store.notes("").items() if not _is_sound(note)]
    if any(name.startswith(SOURCES) for name in notes):
        raise StoreError(
            "The list of sources is damaged; restore it, or index into a new collection."
        )
    ids = store.ids(EVERYTHING)
    lost = [r.id for batch in batches(ids) for r in store.records(batch) if not _is_sound(r.body)]
    if notes or lost or store.mended:  # All else that notes say is found out again by the next run.
        with store.turn():
            store.note(dict.fromkeys([*notes, *store.notes(SURVEYS)]))
            store.delete(lost)
        report.repaired += len(notes)
        report.damaged += [f"what was known of item {item}" for item in lost]
    for role in store.spaces:
        _repair_space(editor, role, ids, report)
    editor.drop_pictures(name.partition("/")[2] for name in store.picture_names())
    return report


def _repair_space(editor: Editor, role: str, ids: list[int], report: CheckReport) -> None:
    store, model, to_read = editor.store, spaces.model_in(editor.store, role), list[Item]()
    for batch, modality in ((batch, modality) for batch in batches(ids) for modality in MODALITIES):
        shelf = store.spaces[role], modality
        damaged = {item: rows for item, rows in store.rows(shelf, batch).items() if rows.damage}
        items, mended = list(editor.get(damaged)), {}
        for item in (item for item in items if item.listings):
            if damaged[item.id].damage == "codes" and model.can_recode(model):
                mended[item.id] = {shelf: spaces.recoded(model, modality, damaged[item.id])}
            else:
                to_read.append(item)
        editor.amend([i for i in items if i.id in mended], partial(spaces.with_rows, mended))
        report.repaired += len(mended)
        if retired := [item.id for item in items if not item.listings]:
            store.delete(retired)
    to_read += spaces.lacking(editor, role) if role == MAIN else []
    unread = [item.name for item in spaces.fill(editor, role, BulkCoder(model), to_read)]
    report.repaired += len(to_read) - len(unread)
    report.damaged += unread


def _is_sound(sealed: str) -> bool:
    try:
        unsealed(sealed)
    except DamageError:
        return False
    return True
