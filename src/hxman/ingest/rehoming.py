"""Keeping annotations with their photo when its file moves or changes.

The writer keeps a second copy of each item's annotations, under the name of the item's file or key.
A copy whose item has gone is an orphan. Each job ends by looking for the orphans' new items.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hxman.core import records
from hxman.core.annotations import Annotations
from hxman.core.items import Item
from hxman.core.records import ANNOTATIONS, SavedAnnotations
from hxman.ingest.changes import Put, Update
from hxman.ingest.writer import IndexWriter, annotations_name
from hxman.schema.conditions import EVERYTHING, has
from hxman.schema.terms import ANNOTATED, EDITED_SINCE_ANNOTATED, of_content, of_item


def rehome_annotations(index: IndexWriter) -> None:
    """Give annotations to the items that their photos have become."""
    store = index.store
    saved = set(store.blob_names(ANNOTATIONS))
    if not saved:
        return
    in_use = {
        ANNOTATIONS + term.removeprefix(ANNOTATED) for term in store.tally(ANNOTATED, EVERYTHING)
    }
    edited = [annotations_name(item) for item in index.find(has(EDITED_SINCE_ANNOTATED))]
    unsettled = sorted({*(saved - in_use), *edited})
    if unsettled:
        # All at once, since files that were renumbered have taken each other's names.
        with store.transaction():
            _rehome(index, records.saved_annotations_in(store.blobs(unsettled)))


def redate_captions(index: IndexWriter, images: Sequence[Item]) -> None:
    """Give the captions of these images their dates, and hide them with them."""
    index.apply(
        Put(replace(caption, metadata=image.metadata_for_captions), replaces=caption)
        for image, captions in zip(images, index.partners(images), strict=True)
        for caption in captions
        if caption.metadata != image.metadata_for_captions
    )


def _rehome(index: IndexWriter, unsettled: dict[str, SavedAnnotations]) -> None:
    """They go to a new item with their content, and otherwise to whatever lies at their place."""
    at_place = {of_item(i): i for i in index.with_terms(s.place for s in unsettled.values())}
    contents = {of_content(saved.kind, saved.annotations.digest) for saved in unsettled.values()}
    with_content = _by_content(index, contents | set(map(_content, at_place.values())))

    new_owners: dict[int, tuple[Item, str]] = {}

    def is_free(item: Item) -> bool:
        has_its_own = item.annotations is not None and annotations_name(item) not in unsettled
        return item.id not in new_owners and not has_its_own

    for name, saved in unsettled.items():
        alike = with_content.get(of_content(saved.kind, saved.annotations.digest), [])
        heirs = [
            item for item in alike if item.id not in saved.annotations.copies and is_free(item)
        ]
        if heirs and not saved.has_key:
            heir = max(heirs, key=lambda item: of_item(item) == saved.place)
            new_owners[heir.id] = heir, name
    matched = {name for _, name in new_owners.values()}
    for name, saved in unsettled.items():
        item = at_place.get(saved.place)
        if name not in matched and item and is_free(item):
            new_owners[item.id] = item, name
            matched.add(name)

    to_clear = [item for item in at_place.values() if item.annotations and is_free(item)]
    changed = [replace(item, annotations=None) for item in to_clear]
    for item, name in new_owners.values():
        changed.append(_tied_to_content(item, unsettled[name].annotations, with_content))
    index.apply(Update(new.id, partial(_with_annotations_of, new)) for new in changed)
    redate_captions(index, [item for item in changed if item.kind != "text"])
    in_use = {annotations_name(item) for item in changed if item.annotations}
    index.store.put_blobs(dict.fromkeys(matched - in_use))


def _with_annotations_of(annotated: Item, item: Item) -> Item:
    return replace(item, annotations=annotated.annotations)


def with_annotations(
    index: IndexWriter, items: Sequence[Item], annotations: Sequence[Annotations]
) -> list[Item]:
    """Return items with these annotations, each tied to the item's present content."""
    with_content = _by_content(index, set(map(_content, items)))
    return [_tied_to_content(*pair, with_content) for pair in zip(items, annotations, strict=True)]


def _tied_to_content(
    item: Item, annotations: Annotations, with_content: dict[str, list[Item]]
) -> Item:
    copies = tuple(
        other.id for other in with_content.get(_content(item), ()) if other.id != item.id
    )
    return replace(item, annotations=replace(annotations, digest=item.digest, copies=copies))


def _content(item: Item) -> str:
    return of_content(item.kind, item.digest)


def _by_content(index: IndexWriter, terms: set[str]) -> dict[str, list[Item]]:
    """Waiting items have no digest yet, and so no content in common."""
    found: dict[str, list[Item]] = {}
    for item in index.with_terms(term for term in terms if not term.endswith("\t")):
        if item.listings and not item.key:
            found.setdefault(_content(item), []).append(item)
    return found
