"""Copying a collection into another store, ids and all, with nothing encoded again."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np

from hxman.arrays import Floats, spans
from hxman.collection import generations
from hxman.collection.reader import View
from hxman.errors import HxmanError
from hxman.features import MODALITIES, Coded, Modality
from hxman.items import Item, one_each
from hxman.progress import track
from hxman.store.protocol import Change, Snapshot, Store, Writer

_ITEMS_AT_ONCE = 2000


@dataclass(frozen=True)
class _Original:
    snapshot: Snapshot
    items: dict[Modality, list[Item]]

    def count(self, modality: Modality) -> int:
        return len(self.items[modality])

    def vectors(self, modality: Modality, which: slice) -> Floats:
        ids = [item.id for item in self.items[modality][which]]
        batches = (ids[span] for span in spans(len(ids), _ITEMS_AT_ONCE))
        return np.vstack([self.snapshot.vectors(modality, batch) for batch in batches])


def copy_collection(view: View, target: Store) -> int:
    """The target must be new, or else hold a part of the original, as a stopped copy does."""
    snapshot, model = view.snapshot, generations.stored_form(view.model)
    listings = {modality: snapshot.listings(modality) for modality in MODALITIES}
    original = _Original(snapshot, {m: one_each(listings[m]) for m in MODALITIES})
    with target.write() as writer:
        if writer.model() is None:
            writer.start(model, original)
        copied = {_identity(item) for s in writer.sources() for item in writer.items(s)}
        missing = [i for m in MODALITIES for i in listings[m] if _identity(i) not in copied]
        foreign = len(copied) + len(missing) - sum(map(len, listings.values()))
        if foreign or writer.model() != model.content:
            raise HxmanError(
                f"{target.location} is neither new nor an earlier copy; copy to a new name."
            )
        for source in snapshot.sources():
            writer.begin(source, snapshot.skips(source), writer.skips(source))
        _save(snapshot, missing, writer)
    return sum(map(original.count, MODALITIES))


def _identity(item: Item) -> str:
    return repr((item.id, item.source.path, item.entry, item.content))


def _save(snapshot: Snapshot, listings: list[Item], writer: Writer) -> None:
    # First each item once, in the order that settles ties; then its other sources, one by one.
    firsts = one_each(listings)
    seen = set(map(id, firsts))
    others = [item for item in listings if id(item) not in seen]
    others.sort(key=lambda item: (item.source.path, item.entry.modality))
    with track("Copying", len(listings)) as advance:
        for batch in _batches(firsts + others):
            modality, ids = batch[0].entry.modality, [item.id for item in batch]
            if not snapshot.are_intact(modality, ids):
                raise HxmanError("The original is damaged; run hxman check on it, and copy again.")
            codes, vectors = snapshot.codes(modality, ids), snapshot.vectors(modality, ids)
            rows = Coded(codes, vectors, np.zeros((len(ids), 0)), 0)
            changes = [
                Change(item.entry, item.content, item.id, rows.take(slice(n, n + 1)))
                for n, item in enumerate(batch)
            ]
            writer.save(batch[0].source, changes)
            advance(len(batch))


def _batches(items: list[Item]) -> Iterator[list[Item]]:
    for _, run in groupby(items, lambda item: (item.source, item.entry.modality)):
        while batch := list(islice(run, _ITEMS_AT_ONCE)):
            yield batch
