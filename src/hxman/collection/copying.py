"""Copying a collection into another store, ids and all, with nothing encoded again."""

from hxman.arrays import batches
from hxman.collection.catalogue import SURVEYS, Catalogue, Editor
from hxman.errors import HxmanError
from hxman.items import KINDS
from hxman.progress import track
from hxman.store.protocol import NEXT, Snapshot, Store, StoredModel
from hxman.terms.conditions import EVERYTHING, any_of
from hxman.terms.describing import of_any_state


def copy_collection(original: Catalogue, target: Store) -> int:
    """The target must be new, or else hold a part of the original, as a stopped copy does."""
    store = original.store
    spaces = {role: space for role, space in store.spaces.items() if role != NEXT}
    ids = store.ids(any_of(map(of_any_state, KINDS)))
    with target.write() as writer:
        copied = writer.ids(EVERYTHING)
        if not (writer.spaces.items() <= spaces.items() and _agree(store, writer, copied)):
            raise HxmanError(
                f"{target.location} is neither new nor an earlier copy; copy to a new name."
            )
        for role, space in spaces.items():
            if role not in writer.spaces:
                writer.add_space(role, StoredModel(store.model(space), *space[1:]), store)
        writer.note({n: note for n, note in store.notes("").items() if not n.startswith(SURVEYS)})
        editor, done = Editor(writer), set(copied)
        with track("Copying", len(ids) - len(done)) as advance:
            for batch in batches(item for item in ids if item not in done):
                items = [item for item in original.get(batch) if item.listings]
                shelves = {(space, item.kind) for space in spaces.values() for item in items}
                rows = {shelf: store.rows(shelf, batch) for shelf in shelves}
                if any(one.damage for own in rows.values() for one in own.values()):
                    raise HxmanError(
                        "The original is damaged; run hxman check on it, and copy again."
                    )
                editor.save((i, {s: r[i.id] for s, r in rows.items() if i.id in r}) for i in items)
                advance(len(batch))
    return len(ids)


def _agree(original: Snapshot, copy: Snapshot, ids: list[int]) -> bool:
    return all(original.records(batch) == copy.records(batch) for batch in batches(ids))
