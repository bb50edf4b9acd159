"""Copying a collection's items into one that has items of its own."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from hxman.core.items import WRITTEN, Item, Listing, Source
from hxman.core.records import sealed
from hxman.index.feature_flags import ON_BY_DEFAULT, FeatureFlags, FlagChanges
from hxman.index.meaning_space import MEANING_FIELD, has_meaning_space
from hxman.index.notes import DELETED_ROWS, SUPERSEDED_ROWS, held_row_name
from hxman.index.stored_models import model_in
from hxman.index.view import IndexView
from hxman.ingest import features, spaces
from hxman.ingest.changes import Put, RowsByField, has_same_descriptions
from hxman.ingest.jobs import rehome_and_join_albums
from hxman.ingest.pipeline import Pipeline
from hxman.ingest.stages.embed import BackboneStage
from hxman.ingest.stages.meaning import MeaningStage
from hxman.ingest.stages.pairs import PairStage
from hxman.ingest.sync import bookkeeping
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import HxmanError
from hxman.models.model import Model
from hxman.schema.terms import of_absent_key, of_content, of_file, of_key_digest
from hxman.store.protocol import MAIN


class Merger:
    """An item takes the place of one with its key, its file or its row. Others get new ids."""

    def __init__(self, original: IndexView, index: IndexWriter, location: str) -> None:
        self._original = original
        self._index = index
        self._model = model_in(index.store)
        self._target_space = index.store.spaces[MAIN]
        self._sources: dict[Source, Source] = {WRITTEN: WRITTEN}
        """For each of the original's sources, the target's."""
        has_same_model = index.store.spaces[MAIN] == original.store.spaces[MAIN]
        if not (has_same_model or _differ_in_their_fit_alone(self._model, original.model)):
            raise HxmanError("copy.other_model", target=location)

    def begin(self) -> None:
        """Take over the original's features and sources."""
        index = self._index
        turned_on = frozenset(FeatureFlags.of(self._original.store).on) - {*ON_BY_DEFAULT}
        index.store.note(FlagChanges(turned_on).applied(FeatureFlags.of(index.store)).note)
        features.add_or_drop_meaning_space(index.store, FeatureFlags.of(index.store))
        known = {source.path: source for source in index.sources}
        for source in self._original.sources:
            self._sources[source] = known.get(source.path) or index.enrol(source)
        self._take_over_held_rows()
        bookkeeping.drop_fingerprints(index, self._sources.values())

    def merge(self, puts: Sequence[Put]) -> None:
        """`puts` hold items and rows as the original has them."""
        puts = [replace(put, item=self._in_target_sources(put.item)) for put in puts]
        with self._index.store.transaction():
            counterparts = self._counterparts([put.item for put in puts])
            merged = []
            for put in puts:
                found = (counterparts.get(place) for place in _places(put.item))
                old = next(filter(None, found), None)
                if put.item.listings or old is None:  # An absent row takes nothing's place.
                    merged.append(self._with_meaning(self._in_place_of(old, put), put))
            self._index.apply(merged)

    def finish(self) -> None:
        pipeline = Pipeline(self._index, model=self._model)
        rehome_and_join_albums(self._index)
        pipeline.refit_if_due()
        BackboneStage(pipeline).run_pending()
        PairStage(pipeline).run_pending()
        MeaningStage(pipeline).run_pending()

    def _take_over_held_rows(self) -> None:
        """A deletion may have been noted under a table that has been removed since."""
        target_keys = {source.key: target.key for source, target in self._sources.items()}
        notes = {}
        for prefix in DELETED_ROWS, SUPERSEDED_ROWS:
            for held in self._original.notes.held_rows(prefix):
                source_key = target_keys.get(held.source_key, held.source_key)
                notes[held_row_name(prefix, source_key, held.key_digest)] = sealed(held.row_digest)
        self._index.store.note(notes)

    def _in_target_sources(self, item: Item) -> Item:
        listings = (Listing(self._sources[source], entry) for source, entry in item.listings)
        return replace(item, listings=tuple(listings))

    def _counterparts(self, items: Sequence[Item]) -> dict[Hashable, Item]:
        """The target's items that these may replace, under each of their places."""
        absent_terms, terms = [], []
        for item in items:
            if item.key_digest:
                absent_terms.append(of_absent_key(item.key_digest))
                terms.append(of_key_digest(item.key_digest))
            elif item.kind == "text":
                terms.append(of_content("text", item.digest))
            else:
                terms += [of_file(item.kind, listing) for listing in item.listings]
        found = [*self._index.with_terms(absent_terms), *self._index.with_terms(terms)]
        return {place: item for item in found for place in _places(item)}

    def _in_place_of(self, old: Item | None, put: Put) -> Put:
        item = put.item
        if old is None:
            return Put(replace(item, id=0, order=0), self._recoded(put))
        if item.is_waiting and item.kind != "text" and old.listings:
            item = replace(old, listings=item.listings)  # The target may have encoded it.
        item = replace(item, annotations=put.item.annotations or old.annotations)
        if not old.key:
            for listing in old.listings:
                if listing.source not in dict(item.listings):
                    item = item.listed(listing)
        if (old.digest, old.segments) == (item.digest, item.segments):
            return Put(replace(item, id=old.id, order=old.order), replaces=old)
        return Put(replace(item, id=old.id, order=0), self._recoded(put), replaces=old)

    def _with_meaning(self, merged: Put, original: Put) -> Put:
        """The original's sentence vectors serve, unless the target adds captions of its own."""
        rows = original.rows.get(MEANING_FIELD)
        if rows is None or not has_meaning_space(self._index.store):
            return merged
        if not has_same_descriptions(merged.item, original.item):
            return merged
        return replace(merged, rows={**merged.rows, MEANING_FIELD: rows})

    def _recoded(self, put: Put) -> RowsByField:
        """Its rows for the target's main space, whose untrained codes have another fit."""
        return {
            (self._target_space, modality): spaces.recoded(self._model, modality, rows)
            for (space, modality), rows in put.rows.items()
            if space == self._original.store.spaces[MAIN]
        }


def _differ_in_their_fit_alone(first: Model, second: Model) -> bool:
    return first.is_untrained and second.is_untrained and first.can_recode(second)


def _places(item: Item) -> list[Hashable]:
    """What makes an item of one collection the same as one of another."""
    if item.key_digest:
        return [of_key_digest(item.key_digest)]
    if item.kind == "text":
        return [(source, entry.identity) for source, entry in item.listings]
    return [of_file(item.kind, listing) for listing in item.listings]
