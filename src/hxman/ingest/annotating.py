"""Annotating items, and keeping annotations with their photo when its file moves or changes.

The writer keeps a second copy of each item's annotations, under the name of the item's file or key.
A copy whose item has gone is an orphan. Each job ends by looking for the orphans' new items.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from hxman.core import records
from hxman.core.annotations import Annotations
from hxman.core.items import LARGEST_ID, WRITTEN, Entry, Item, Listing
from hxman.core.records import ANNOTATIONS, SavedAnnotations
from hxman.index.reader import IndexReader
from hxman.ingest.changes import Put, Update
from hxman.ingest.upsert import ITEMS_A_TRANSACTION, until_it_holds
from hxman.ingest.writer import IndexWriter, annotations_name
from hxman.media.metadata import dates
from hxman.messages.errors import HxmanError, several, whole_number
from hxman.schema.conditions import EVERYTHING, has
from hxman.schema.scales import period
from hxman.schema.terms import ANNOTATED, EDITED_SINCE_ANNOTATED, of_content, of_file, of_item
from hxman.store.protocol import Store
from hxman.util.arrays import batches
from hxman.util.files import located
from hxman.util.text import caseless, distinct, normal

_MOST_KEYWORDS = 200
_LONGEST_KEYWORD = 100
_CONTROL = re.compile("[\\0-\\x1f\\x7f\\ud800-\\udfff\\ufffe\\uffff]")


def checked_annotations(
    add_keywords: Iterable[str],
    remove_keywords: Iterable[str],
    favourite: bool | None,
    hidden: bool | None,
    taken: str | date | None,
) -> Annotations:
    """Check the changes as a user has given them."""
    if not (isinstance(favourite, bool | None) and isinstance(hidden, bool | None)):
        raise HxmanError("annotating.not_a_flag")
    added, removed = _keywords(add_keywords), _keywords(remove_keywords)
    if both := set(map(caseless, added)) & set(map(caseless, removed)):
        raise HxmanError("annotating.added_and_removed", keyword=min(both))
    changes = Annotations(favourite, hidden, added, removed, _date(taken))
    if changes == Annotations():
        raise HxmanError("annotating.nothing")
    return changes


def items_named(index: IndexReader, named: Sequence[object]) -> list[int]:
    """Return the ids that ids and paths stand for. One that names no item is refused."""
    paths = {_term_of(name): name for name in named if isinstance(name, str | os.PathLike)}
    items = index.with_terms(paths)
    found = {of_file(item.kind, listing) for item in items for listing in item.listings}
    if unknown := paths.keys() - found:
        raise HxmanError("annotating.not_indexed", path=paths[min(unknown)])
    numbers = [name for name in named if not isinstance(name, str | os.PathLike)]
    ids = {whole_number("id", number, 0, LARGEST_ID) for number in numbers}
    by_id = [item for item in index.get(ids) if item.listings]
    if absent := ids - {item.id for item in by_id}:
        raise HxmanError("shown_item.absent", id=min(absent))
    items += by_id
    if texts := [item.id for item in items if item.kind == "text" and not item.key]:
        raise HxmanError("annotating.no_file", id=texts[0])
    return sorted({item.id for item in items})


def _term_of(path: str | os.PathLike[str]) -> str:
    file = located(path)
    return of_file("image", Listing(WRITTEN, Entry("image", file.as_posix())))


def annotate(store: Store, ids: Sequence[int], changes: Annotations) -> None:
    """Apply changes to items, in transactions that wait for no job."""
    for batch in batches(ids, ITEMS_A_TRANSACTION):
        until_it_holds(partial(_annotate, store, batch, changes))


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


def _annotate(store: Store, ids: Sequence[int], changes: Annotations) -> None:
    with store.transaction() as writer:
        index = IndexWriter(writer)
        items = [item for item in index.get(ids) if item.listings]
        with_content = _by_content(index, {_content(item) for item in items})
        annotated = []
        for item in items:
            annotations = (item.annotations or Annotations()).followed_by(changes)
            if len(annotations.added_keywords) > _MOST_KEYWORDS:
                raise HxmanError("annotating.too_many_keywords", most=_MOST_KEYWORDS)
            annotated.append(_settled(item, annotations, with_content))
        index.apply(Put(new, replaces=old) for old, new in zip(items, annotated, strict=True))
        redate_captions(index, [item for item in annotated if item.kind != "text"])


def _rehome(index: IndexWriter, unsettled: dict[str, SavedAnnotations]) -> None:
    """They go to a new item with their content, and otherwise to whatever lies at their place."""
    at_place = {of_item(i): i for i in index.with_terms(s.place for s in unsettled.values())}
    contents = {of_content(saved.kind, saved.annotations.digest) for saved in unsettled.values()}
    with_content = _by_content(index, contents | set(map(_content, at_place.values())))

    homes: dict[int, tuple[Item, str]] = {}

    def is_free(item: Item) -> bool:
        has_its_own = item.annotations is not None and annotations_name(item) not in unsettled
        return item.id not in homes and not has_its_own

    for name, saved in unsettled.items():
        alike = with_content.get(of_content(saved.kind, saved.annotations.digest), [])
        heirs = [
            item for item in alike if item.id not in saved.annotations.copies and is_free(item)
        ]
        if heirs and not saved.has_key:
            heir = max(heirs, key=lambda item: of_item(item) == saved.place)
            homes[heir.id] = heir, name
    housed = {name for _, name in homes.values()}
    for name, saved in unsettled.items():
        item = at_place.get(saved.place)
        if name not in housed and item and is_free(item):
            homes[item.id] = item, name
            housed.add(name)

    vacated = [item for item in at_place.values() if item.annotations and is_free(item)]
    changed = [replace(item, annotations=None) for item in vacated]
    for item, name in homes.values():
        changed.append(_settled(item, unsettled[name].annotations, with_content))
    index.apply(Update(new.id, partial(_with_those_of, new)) for new in changed)
    redate_captions(index, [item for item in changed if item.kind != "text"])
    in_use = {annotations_name(item) for item in changed if item.annotations}
    index.store.put_blobs(dict.fromkeys(housed - in_use))


def _with_those_of(annotated: Item, item: Item) -> Item:
    return replace(item, annotations=annotated.annotations)


def _settled(item: Item, annotations: Annotations, with_content: dict[str, list[Item]]) -> Item:
    """Return an item with annotations that are made for its present content."""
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


def _keywords(given: Iterable[str]) -> tuple[str, ...]:
    keywords = []
    for keyword in several(given):
        tidy = normal(" ".join(keyword.split())) if isinstance(keyword, str) else ""
        if not 0 < len(tidy) <= _LONGEST_KEYWORD or _CONTROL.search(tidy):
            raise HxmanError("annotating.bad_keyword", value=keyword, most=_LONGEST_KEYWORD)
        keywords.append(tidy)
    if len(keywords) > _MOST_KEYWORDS:
        raise HxmanError("annotating.too_many_keywords", most=_MOST_KEYWORDS)
    return distinct(keywords)


def _date(given: str | date | None) -> str | None:
    if not given:
        return None if given is None else ""
    text = given.isoformat() if isinstance(given, date) else str(given)
    whole_period = period(text) or text
    if taken := dates.year_or_month(whole_period) or dates.stated(whole_period):
        return taken
    raise HxmanError("annotating.bad_date", text=text)
