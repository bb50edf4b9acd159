"""Annotating items: checking what a user says, and writing it."""

import os
import re
from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial

from hxman.core.annotations import Annotations
from hxman.core.items import LARGEST_ID, WRITTEN, Entry, Item, Listing
from hxman.index.reader import IndexReader
from hxman.ingest.changes import Put
from hxman.ingest.rehoming import redate_captions, with_annotations
from hxman.ingest.upsert import ITEMS_A_TRANSACTION, until_it_holds
from hxman.ingest.writer import IndexWriter
from hxman.media.metadata import dates
from hxman.messages.errors import HxmanError, several, whole_number
from hxman.schema.conditions import has
from hxman.schema.scales import period
from hxman.schema.terms import of_content, of_file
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
        path = paths[min(unknown)]
        if os.path.isdir(path):
            raise HxmanError("annotating.is_a_folder", path=path)
        raise HxmanError("annotating.not_indexed", path=path)
    numbers = [name for name in named if not isinstance(name, str | os.PathLike)]
    ids = {whole_number("id", number, 0, LARGEST_ID) for number in numbers}
    by_id = [item for item in index.get(ids) if item.listings]
    if absent := ids - {item.id for item in by_id}:
        raise HxmanError("shown_item.absent", id=min(absent))
    items += by_id
    if texts := [item.id for item in items if item.kind == "text" and not item.key]:
        raise HxmanError("annotating.no_file", id=texts[0])
    return sorted({_shown_in_place_of(item, index).id for item in items})


def _shown_in_place_of(item: Item, index: IndexReader) -> Item:
    """Of Takeout's copies of a photo, only one is ever shown."""
    if not item.is_album_copy:
        return item
    alike = index.find(has(of_content(item.kind, item.digest)))
    shown = (one for one in alike if one.albums and one.metadata.hidden == item.metadata.hidden)
    return next(shown, item)


def _term_of(path: str | os.PathLike[str]) -> str:
    file = located(path)
    return of_file("image", Listing(WRITTEN, Entry("image", file.as_posix())))


def annotate(store: Store, ids: Sequence[int], changes: Annotations) -> None:
    """Apply changes to items, in transactions that wait for no job."""
    for batch in batches(ids, ITEMS_A_TRANSACTION):
        until_it_holds(partial(_annotate, store, batch, changes))


def _annotate(store: Store, ids: Sequence[int], changes: Annotations) -> None:
    with store.transaction() as writer:
        index = IndexWriter(writer)
        items = [item for item in index.get(ids) if item.listings]
        changed = [(item.annotations or Annotations()).followed_by(changes) for item in items]
        if any(len(annotations.added_keywords) > _MOST_KEYWORDS for annotations in changed):
            raise HxmanError("annotating.too_many_keywords", most=_MOST_KEYWORDS)
        annotated = with_annotations(index, items, changed)
        index.apply(Put(new, replaces=old) for old, new in zip(items, annotated, strict=True))
        redate_captions(index, [item for item in annotated if item.kind != "text"])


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
