"""Deleting items by their keys, or by a filter."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from hxman.core.items import KINDS, Item
from hxman.ingest.changes import Delete
from hxman.ingest.sync.held_rows import note_deleted
from hxman.ingest.upsert import ITEMS_A_TRANSACTION, until_it_holds
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import AbsentError
from hxman.messages.notices import warn
from hxman.schema.conditions import all_of, holds
from hxman.schema.filters import CompiledFilter, Filter
from hxman.schema.terms import of_any_state
from hxman.search.service import SearchService
from hxman.sources.pairs import checked_key
from hxman.store.protocol import Store
from hxman.util.arrays import batches
from hxman.util.text import digest


def delete_keys(store: Store, keys: Iterable[object]) -> list[str]:
    """Delete the items with these keys, and return the keys that had one."""
    wanted = list(dict.fromkeys(map(checked_key, keys)))
    deleted: list[str] = []
    with suppress(AbsentError):
        for batch in batches(wanted, ITEMS_A_TRANSACTION):
            deleted += until_it_holds(partial(_delete_keys, store, batch))
    return deleted


def delete_passing(service: SearchService, only: Filter) -> list[str]:
    """Delete the items that have a key and pass a filter, and return their keys.

    A misspelt field is refused, since `stok!=0` would pass everything.
    """
    with service.view() as view:
        compiled = only.compiled(replace(view.fields, declared=()), is_strict=True)
        ids = view.store.ids(all_of(of_any_state(*KINDS), compiled.condition))
    deleted: list[str] = []
    spared: set[int] = set()
    for batch in batches(ids, ITEMS_A_TRANSACTION):
        deleted += until_it_holds(partial(_delete_passing, service.store, batch, compiled, spared))
    if spared:
        warn("deletion.spared", count=len(spared))
    return deleted


def _delete_keys(store: Store, keys: Sequence[str]) -> list[str]:
    with store.transaction() as writer:
        index = IndexWriter(writer)
        deleted = _delete(index, index.with_keys(keys))
        index.apply(map(Delete, index.absent(map(digest, keys))))
    return deleted


def _delete_passing(
    store: Store, ids: Sequence[int], compiled: CompiledFilter, spared: set[int]
) -> list[str]:
    """The items may have been written since they were listed, so each is tested again."""
    with store.transaction() as writer:
        index = IndexWriter(writer)
        doomed = []
        for item in index.get(ids):
            passes = item.listings and holds(compiled.condition, index.terms_of(item))
            rows = compiled.rows(item) if passes else []
            if item.key and len(rows) == len(item.variants):
                doomed.append(item)
            elif rows:
                spared.add(item.id)
        return _delete(index, doomed)


def _delete(index: IndexWriter, items: Sequence[Item]) -> list[str]:
    note_deleted(index, items)
    index.apply(map(Delete, items))
    return list(dict.fromkeys(item.key for item in items))
