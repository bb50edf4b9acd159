"""The terms that an item is indexed under. Collections store them: a change needs a migration."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from hxman.core.features import Modality
from hxman.core.items import TIMED, Fields, Item, Kind, Listing, Source, TableRow
from hxman.schema.conditions import FACET, Has, has, term
from hxman.schema.fields import field_terms
from hxman.schema.numbers import numbers_written
from hxman.schema.scales import DATES
from hxman.schema.words import is_code, spaced, words_in
from hxman.util.text import caseless, digest, normal

RETIRED, SEVERAL_ROWS, HAS_WRITING = "retired", "several rows", "has writing"
HAS_LAYERS, KEYED_TEXT = "has layers", "keyed text"
TAKEN = "taken"
PROPER = "person", "place"
"""The origins of proper names."""
INCIDENTAL = "writing", "speech", "subtitles"
"""The origins of words that merely occur in an item, where others were chosen to describe it."""

_MOST_TEXTS = 2000
_NO_WORD = re.compile(r"-?\d*[.,]\d{1,2}|true|false|https?://\S+", re.IGNORECASE)


class Text(NamedTuple):
    """Some of an item's words."""

    origin: str
    text: str
    is_name: bool = True
    """Whether it names the item, where a caption describes it."""
    start: float | None = None
    """The second at which it is said."""


def of_kind(kind: Kind) -> str:
    return term("kind", kind)


def of_waiting(kind: Kind) -> str:
    """In place of `of_kind`, so that only what asks for such items meets them."""
    return term("waiting", kind)


def of_any_state(*kinds: Kind) -> Has:
    return has(*map(of_kind, kinds), *map(of_waiting, kinds))


def of_rows(modality: Modality) -> tuple[str, str]:
    """An item that is its own one part has the first, and one with parts in time the second."""
    return of_kind(modality), term("parts", modality)


def of_key(key: str) -> str:
    return of_key_digest(digest(key))


def of_key_digest(key_digest: str) -> str:
    return term("key", key_digest)


def of_absent_key(key_digest: str) -> str:
    return term("absent key", key_digest)


def of_own_picture(content_digest: str) -> str:
    return term("own picture", content_digest)


def of_examined(examination: str) -> str:
    return term("examined", examination)


def of_number(number: str) -> str:
    """As it is written in a picture."""
    return f"written\t{number}"


def of_facet(name: str, *value: str) -> str:
    """What items are counted by. A name comes in lower case, and then as it is shown."""
    return FACET + term(name, *value)


def of_content(kind: Kind, content_digest: str) -> str:
    return f"content\t{kind}\t{content_digest}"


def of_source(source: Source, *folder: str) -> str:
    return term("source", source.key, *folder)


def of_file(kind: Kind, listing: Listing) -> str:
    """One for each file, through whichever source; and one for all its captions."""
    real = f"{_real_folder(listing)}/{posixpath.basename(listing.entry.path)}"
    return term("file", _side(kind), digest(real)[:20])


def of_label(label: str) -> str:
    return term("label", caseless(label))


def of_folder(folder: str) -> str:
    """By its absolute path."""
    return term("folder", normal(folder).rstrip("/") + "/")


def of_folder_names(folder: str) -> str:
    return term("folders", caseless(folder).rstrip("/") + "/")


def of_word(kind: Kind, word: str) -> str:
    return f"word\t{_side(kind)}\t{word}"


def of_proper_word(kind: Kind, word: str) -> str:
    return term("proper", _side(kind), word)


def of_whole_text(kind: Kind, spaced_text: str) -> str:
    return term("whole", _side(kind), digest(spaced_text)[:12])


def pairs_said(text: str) -> list[str]:
    return list(dict.fromkeys(term("said", *pair) for pair in pairwise(spaced(text).split())))


def texts_of(item: Item) -> list[Text]:
    metadata, texts = item.metadata, list[Text]()
    for source, entry in item.listings:
        texts += [Text("text", entry.text, False), Text("key", entry.key)]
        if entry.path:
            folder, name = posixpath.split(entry.path)
            folders = [source.path.name] * (source.path == source.root) + folder.split("/")
            texts += [Text("name", posixpath.splitext(name)[0])]
            texts += [
                Text("folder", one) for one in folders if not (entry.key and folder[:1] == "/")
            ]
        texts += [Text("caption", caption, False) for caption in entry.captions]
        texts += [Text("label", label) for label in entry.labels]
        texts += [text for row in entry.rows for text in texts_in(row)]
    texts += [Text("caption", caption, False) for caption in metadata.captions]
    texts += [Text("keyword", keyword) for keyword in metadata.keywords]
    texts += [Text("person", person) for person in metadata.people]
    texts += [Text("place", place) for place in metadata.places]
    texts += [Text("year", metadata.taken[:4], False)]
    texts += [Text("label", tag) for tag in item.tags]
    texts += [Text("writing", line, False) for line in item.writing]
    said = [Text("speech", part.text, False, part.start) for part in item.parts if part.text]
    said += [Text("subtitles", text, False, start) for start, text in metadata.subtitles]
    return [*islice(dict.fromkeys(text for text in texts if text.text), _MOST_TEXTS), *said]


def texts_of_row(row: TableRow) -> set[Text]:
    """Those among its item's that come from this row."""
    captions = {Text("caption", caption, False) for caption in row.captions}
    labels = {Text("label", label) for label in row.labels}
    return captions | labels | set(texts_in(row.fields))


def texts_in(fields: Fields) -> Iterator[Text]:
    for name, value in fields.items():
        for member in value if isinstance(value, list) else [value]:
            if isinstance(member, str | int) and not _NO_WORD.fullmatch(text := str(member)):
                yield Text(name, text, text.count(" ") < 4)


def terms_of(item: Item) -> set[str]:
    terms = {of_content(item.kind, item.digest), *_layer_terms(item)}
    if not item.listings:
        return terms | {RETIRED}
    terms.add(of_waiting(item.kind) if item.is_waiting else of_kind(item.kind))
    if item.metadata.taken:
        terms.update(DATES.terms(item.metadata.taken, TAKEN))
    for listing in item.listings:
        terms.update(_listing_terms(item.kind, listing))
    terms.update(map(of_label, item.labels), map(of_examined, item.examined), _facets(item))
    if item.kind in TIMED:
        terms.update(of_rows(modality)[1] for modality in item.modalities)
    if item.writing:
        terms.update([HAS_WRITING], map(of_number, numbers_written(item.writing)))
    terms.update(*map(field_terms, variants := item.variants))
    if variants[1:]:
        terms.add(SEVERAL_ROWS)
    terms.update(_word_terms(item, item.kind))
    if item.kind == "text" and item.key:  # It is also sought among the products with a picture.
        terms.update([KEYED_TEXT], _word_terms(item, "image"))
    return terms


def _layer_terms(item: Item) -> Iterator[str]:
    if item.layers:
        yield HAS_LAYERS
    if item.own_picture:
        yield of_own_picture(item.own_picture.digest)
    if item.absent_key:
        yield of_absent_key(item.absent_key)


def _word_terms(item: Item, kind: Kind) -> list[str]:
    terms = []
    for text in texts_of(item):
        terms += _text_terms(kind, text.text, text.origin not in INCIDENTAL)
        if text.start is not None:
            terms += pairs_said(text.text)
        if text.origin in PROPER:
            terms += [of_proper_word(kind, word) for word in words_in(text.text)]
    return terms


def _side(kind: Kind) -> str:
    """Videos and recordings are searched together with images, so they share their terms."""
    return "text" if kind == "text" else "image"


def _listing_terms(kind: Kind, listing: Listing) -> list[str]:
    source, entry = listing
    terms = [of_source(source), of_source(source, entry.folder)]
    if entry.path or source.root.is_absolute():
        terms += _folder_terms(_real_folder(listing))
    if entry.key:
        terms.append(of_key(entry.key))
    elif entry.path:
        terms.append(of_file(kind, listing))
    if entry.path and kind != "text":
        terms += _folder_facets(source, entry.folder, entry.linked_to)
    return terms


def _facets(item: Item) -> list[str]:
    metadata = item.metadata
    named = [("place", place) for place in metadata.places]
    named += [("keyword", word) for word in (*metadata.keywords, *metadata.people, *item.labels)]
    dated = [of_facet("month", metadata.taken[:7]), of_facet("day", metadata.taken[:10])]
    spellings = {(name, caseless(value)): value for name, value in named}
    return [of_facet(*key, value) for key, value in spellings.items()] + dated * bool(
        metadata.taken
    )


@lru_cache(maxsize=1024)
def _folder_facets(source: Source, folder: str, linked_to: str) -> list[str]:
    """It, and those above it within its source."""
    own = source.file(folder)
    folders = [own, *(one for one in own.parents if one.is_relative_to(source.root))]
    return [of_facet("folder", one) for one in [linked_to] if one] or [
        of_facet("folder", one.as_posix()) for one in folders
    ]


def _real_folder(listing: Listing) -> str:
    return listing.entry.linked_to or _joined(listing.source, listing.entry.folder)


@lru_cache(maxsize=1024)
def _joined(source: Source, folder: str) -> str:
    return source.file(folder).as_posix()


@lru_cache(maxsize=1024)
def _folder_terms(folder: str) -> list[str]:
    return [of_folder(folder), of_folder_names(folder)]


@lru_cache(maxsize=16_384)
def _text_terms(kind: Kind, text: str, as_a_whole: bool) -> list[str]:
    terms = [of_word(kind, word) for word in words_in(text)]
    # So few share a code that all of them are seen.
    if not as_a_whole or (text.isascii() and " " not in text and is_code(text)):
        return terms
    return [*terms, of_whole_text(kind, spaced(text))]
