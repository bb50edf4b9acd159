"""The terms that an item is indexed under. Collections store them: a change needs a migration.

Each `of_...` function spells one kind of term, for the index and for those who ask it alike.
"""

import posixpath
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from hxman.core.features import Modality
from hxman.core.items import TIMED, Item, Kind, Listing, Source
from hxman.core.settings import ALL_FIELDS, FieldChoice
from hxman.schema.columns import column_terms, once_each
from hxman.schema.conditions import FACET, Condition, Has, beginning, has, term
from hxman.schema.descriptions import descriptions_of
from hxman.schema.fields import FIELDS, Analyser, Field, real_folder
from hxman.schema.numbers import numbers_written
from hxman.schema.scales import DATES
from hxman.schema.texts import Text, texts_of
from hxman.schema.words import is_code, spaced, words_in
from hxman.util.text import caseless, digest, normal

RETIRED = "retired"
"""No source lists the item any more. It is kept so that its vectors can be reused."""
SEVERAL_ROWS = "several rows"
"""More than one row of a table names the item."""
HAS_WRITING = "has writing"
"""OCR has found text in the item."""
HAS_LAYERS = "has layers"
"""The user has written to an item that a table lists."""
KEYED_TEXT = "keyed text"
"""The item is a product with no picture."""
DESCRIBED = "described"
"""The item has a text, a caption or a passage that should have a sentence vector."""
HIDDEN = "hidden"
FAVOURITE = "favourite"
FROM_TAKEOUT = "from takeout"
"""The item has a sidecar of Google Takeout's, or had one when its copies were joined."""
ALBUM_COPY = "album copy"
"""Another item stands for this one."""
ANNOTATED = FACET + term("annotated", "")
"""The term of an item with annotations begins so, and ends in its `place_digest`."""
EDITED_SINCE_ANNOTATED = "edited since annotated"

TALLIED = (FACET, *(term(kind, "") for kind in ("label", "holds", "is", "number", "date")))
"""How the terms begin that a store must be able to count items by."""

# These many hex digits of a digest are kept. A whole text is checked again, so it may collide.
_FILE_DIGITS = 20
_WHOLE_TEXT_DIGITS = 12

_VALUES_CACHED = 16_384
"""Folders, labels, places and cells repeat from item to item."""


def of_kind(kind: Kind) -> str:
    """Return the term of the encoded items of a kind."""
    return term("kind", kind)


def of_waiting(kind: Kind) -> str:
    """Return the term that a pending item has in place of `of_kind`, so that few meet it."""
    return term("waiting", kind)


def of_any_state(*kinds: Kind) -> Has:
    """Return the condition for the items of these kinds, whether encoded or pending."""
    return has(*map(of_kind, kinds), *map(of_waiting, kinds))


def of_rows(modality: Modality) -> tuple[str, str]:
    """Return the terms of the items with vectors of a modality: whole ones, and segmented ones."""
    return of_kind(modality), term("parts", modality)


def of_key(key: str) -> str:
    """Return the term of the item with this key."""
    return of_key_digest(digest(key))


def of_key_digest(key_digest: str) -> str:
    """Return the term of the item whose key has this digest."""
    return term("key", key_digest)


def of_absent_key(key_digest: str) -> str:
    """Return the term of the retired item that had this key."""
    return term("absent key", key_digest)


def of_own_picture(content_digest: str) -> str:
    """Return the term of the items to which this picture was written by key."""
    return term("own picture", content_digest)


def of_examined(examination: str) -> str:
    """Return the term of the items that an enrichment pass, such as OCR, has gone through."""
    return term("examined", examination)


def of_number(number: str) -> str:
    """Return the term of the pictures in which OCR has read this number."""
    return f"written\t{number}"


def of_facet(name: str, *value: str) -> str:
    """Return a term that items are counted by. A text comes in lower case, and then as shown."""
    return FACET + term(name, *value)


def of_content(kind: Kind, content_digest: str) -> str:
    """Return the term of the items that were encoded from the same bytes."""
    return f"content\t{kind}\t{content_digest}"


def of_source(source: Source, *folder: str) -> str:
    """Return the term of the items that a source lists, or lists in one folder."""
    return term("source", source.key, *folder)


def of_file(kind: Kind, listing: Listing) -> str:
    """Return the term of a file, whichever source lists it, or of all that file's captions."""
    real_path = f"{real_folder(listing)}/{posixpath.basename(listing.entry.path)}"
    return term("file", _side(kind), digest(real_path)[:_FILE_DIGITS])


def of_folder(folder: str) -> str:
    """Return the term of the items directly in the folder with this absolute path."""
    return term("folder", normal(folder).rstrip("/") + "/")


def of_folder_names(folder: str) -> str:
    """Return the same in lower case, for patterns that look for a folder by its name."""
    return term("folders", caseless(folder).rstrip("/") + "/")


def of_word(kind: Kind, word: str) -> str:
    """Return the term of the items that have a word in any text."""
    return f"word\t{_side(kind)}\t{word}"


def of_proper_word(kind: Kind, word: str) -> str:
    """Return the term of the items that have a word in a proper name."""
    return term("proper", _side(kind), word)


def of_whole_text(kind: Kind, spaced_text: str) -> str:
    """Return the term of the items with a text that is just these words."""
    return term("whole", _side(kind), digest(spaced_text)[:_WHOLE_TEXT_DIGITS])


def pairs_said(text: str) -> list[str]:
    """Return a term for each two neighbouring words, by which a passage is found."""
    pairs = pairwise(spaced(text).split())
    return list(dict.fromkeys(term("said", *pair) for pair in pairs))


def of_label(label: str) -> str:
    """Return the term of the items with this label, in any letter case."""
    return _of_value(FIELDS.by_name["label"], label)


def of_item(item: Item) -> str:
    """Return a term that only this item has. It must have a key or a file."""
    return of_key(item.key) if item.key else of_file(item.kind, item.listings[0])


def place_digest(item: Item) -> str:
    """Return a short name for an item's key or its file."""
    return digest(of_item(item))


def of_rating(stars: int) -> str:
    """Return the term of the items with this rating."""
    return term("rating", str(stars))


def with_value(field: Field, value: str) -> Condition:
    """Return the condition for the items with this value in a field that has a filter."""
    if field.is_filtered_by_facet:
        return beginning(of_facet(field.facet, caseless(value), ""))
    return has(_of_value(field, value))


def _of_value(field: Field, value: str) -> str:
    return term(field.name, caseless(value))


def _side(kind: Kind) -> str:
    """Videos and recordings are searched together with images, so they share their terms."""
    return "text" if kind == "text" else "image"


def terms_of(item: Item, searched: FieldChoice = ALL_FIELDS) -> set[str]:
    """Return all the terms that a store indexes an item under."""
    terms = {of_content(item.kind, item.digest)}
    _add_layer_terms(terms, item)
    if not item.listings:
        terms.add(RETIRED)
        return terms

    _add_state_terms(terms, item)
    terms |= field_terms(item)

    variants = item.variants
    terms |= once_each(present for row in variants for present in column_terms(row))
    if len(variants) > 1:
        terms.add(SEVERAL_ROWS)

    texts = texts_of(item, searched)
    _add_word_terms(terms, texts, item.kind)
    if item.kind == "text" and item.key:  # It is also sought among the products with a picture.
        terms.add(KEYED_TEXT)
        _add_word_terms(terms, texts, "image")
    return terms


def _add_layer_terms(terms: set[str], item: Item) -> None:
    """Add the terms by which an item's edits are found, even after it is retired."""
    if item.layers:
        terms.add(HAS_LAYERS)
    if item.own_picture:
        terms.add(of_own_picture(item.own_picture.digest))
    if item.absent_key:
        terms.add(of_absent_key(item.absent_key))


def _add_state_terms(terms: set[str], item: Item) -> None:
    """Add the terms that say who lists an item, and which work has been done on it."""
    terms.add(of_waiting(item.kind) if item.is_waiting else of_kind(item.kind))
    terms.update(map(of_examined, item.examined))
    if item.is_album_copy:
        terms.add(ALBUM_COPY)
    if item.metadata.from_takeout or item.is_album_copy or item.albums:
        terms.add(FROM_TAKEOUT)
    if item.annotations:
        terms.add(ANNOTATED + place_digest(item))
        if item.annotations.digest != item.digest:
            terms.add(EDITED_SINCE_ANNOTATED)
    if descriptions_of(item):
        terms.add(DESCRIBED)
    if item.kind in TIMED:
        terms.update(of_rows(modality)[1] for modality in item.modalities)
    for listing in item.listings:
        source, entry = listing
        terms.add(of_source(source))
        terms.add(of_source(source, entry.folder))
        if entry.key:
            terms.add(of_key(entry.key))
        elif entry.path:
            terms.add(of_file(item.kind, listing))


def field_terms(item: Item) -> set[str]:
    """Return the terms for the filters and facets of our own fields."""
    terms: set[str] = set()
    if item.is_hidden:
        terms.add(HIDDEN)
    if item.is_favourite:
        terms.add(FAVOURITE)
    if item.metadata.rating:
        terms.add(of_rating(item.metadata.rating))
    # An item counts once for a value, in however many spellings it has it.
    facet_terms: dict[tuple[str, str], str] = {}
    for field in FIELDS.beyond_words:
        for value in field.values(item):
            value_terms, counted_as, facet_term = _analysed(field, value)
            terms.update(value_terms)
            if facet_term:
                facet_terms[field.facet, counted_as] = facet_term
    return terms | set(facet_terms.values())


@lru_cache(maxsize=_VALUES_CACHED)
def _analysed(field: Field, value: str) -> tuple[Sequence[str], str, str]:
    """Return a value's terms for filters, what a facet counts it as, and its term for that."""
    terms = _filter_terms(field, value)
    if not field.facet:
        return terms, "", ""
    if field.analyser is Analyser.VERBATIM:
        return terms, value, of_facet(field.facet, value)
    counted_as = caseless(value)
    return terms, counted_as, of_facet(field.facet, counted_as, value)


def _filter_terms(field: Field, value: str) -> Sequence[str]:
    terms = []
    if field.analyser is Analyser.DATE:
        terms = DATES.terms(value, field.name)
    elif field.analyser is Analyser.PATH:
        terms = [of_folder(value), of_folder_names(value)]
    elif field.analyser is Analyser.OCR:
        terms = [HAS_WRITING, *map(of_number, numbers_written([value]))]
    if field.filter and not field.is_filtered_by_facet:
        terms.append(_of_value(field, value))
    return terms


def _add_word_terms(terms: set[str], texts: Sequence[Text], kind: Kind) -> None:
    """Add the terms by which a query's words find an item."""
    for text in texts:
        terms.update(_word_terms(kind, text.field, text.text))
        if text.start is not None:
            terms.update(pairs_said(text.text))


@lru_cache(maxsize=_VALUES_CACHED)
def _word_terms(kind: Kind, field: Field, text: str) -> Sequence[str]:
    words = words_in(text)
    prefix = of_word(kind, "")
    terms = [prefix + word for word in words]
    if field.is_proper_name:
        terms += [of_proper_word(kind, word) for word in words]
    if field.is_incidental:
        return terms
    # So few items share a code that a search sees all of them anyway.
    is_one_code = text.isascii() and " " not in text and is_code(text)
    if not is_one_code:
        terms.append(of_whole_text(kind, spaced(text)))
    return terms
