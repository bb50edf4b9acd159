"""The terms that an item is indexed under. Collections store them: a change needs a migration."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from hxman.items import Fields, Item, Kind, Listing, Source
from hxman.terms.conditions import Has, has, term
from hxman.terms.fields import field_terms
from hxman.terms.scales import DATES
from hxman.terms.words import is_code, spaced, words_in
from hxman.text import caseless, digest, normal

RETIRED, SEVERAL_ROWS = "retired", "several rows"
TAKEN = "taken"
PROPER = "person", "place"
"""The origins of proper names."""

_MOST_TEXTS = 2000
_NO_WORD = re.compile(r"-?\d*[.,]\d{1,2}|true|false|https?://\S+", re.IGNORECASE)


class Text(NamedTuple):
    """Some of an item's words."""

    origin: str
    text: str
    is_name: bool = True
    """Whether it names the item, where a caption describes it."""


def of_kind(kind: Kind) -> str:
    return term("kind", kind)


def of_waiting(kind: Kind) -> str:
    """In place of `of_kind`, so that only what asks for such items meets them."""
    return term("waiting", kind)


def of_any_state(kind: Kind) -> Has:
    return has(of_kind(kind), of_waiting(kind))


def of_content(kind: Kind, content_digest: str) -> str:
    return f"content\t{kind}\t{content_digest}"


def of_source(source: Source, *folder: str) -> str:
    return term("source", source.key, *folder)


def of_file(kind: Kind, listing: Listing) -> str:
    """One for each image, through whichever source; and one for all its captions."""
    real = f"{_real_folder(listing)}/{posixpath.basename(listing.entry.path)}"
    return term("file", kind, digest(real)[:20])


def of_label(label: str) -> str:
    return term("label", caseless(label))


def of_folder(folder: str) -> str:
    """By its absolute path."""
    return term("folder", normal(folder).rstrip("/") + "/")


def of_folder_names(folder: str) -> str:
    return term("folders", caseless(folder).rstrip("/") + "/")


def of_word(kind: Kind, word: str) -> str:
    return f"word\t{kind}\t{word}"


def of_proper_word(kind: Kind, word: str) -> str:
    return term("proper", kind, word)


def of_whole_text(kind: Kind, spaced_text: str) -> str:
    return term("whole", kind, digest(spaced_text)[:12])


def texts_of(item: Item) -> list[Text]:
    facts, texts = item.facts, list[Text]()
    for source, entry in item.listings:
        texts += [Text("text", entry.text, False)]
        if entry.path:
            folder, name = posixpath.split(entry.path)
            folders = [source.path.name] * (source.path == source.root) + folder.split("/")
            texts += [Text("name", posixpath.splitext(name)[0])]
            texts += [Text("folder", one) for one in folders]
        texts += [Text("caption", caption, False) for caption in entry.captions]
        texts += [Text("label", label) for label in entry.labels]
        texts += [text for row in entry.rows for text in texts_in(row)]
    texts += [Text("caption", caption, False) for caption in facts.captions]
    texts += [Text("keyword", keyword) for keyword in facts.keywords]
    texts += [Text("person", person) for person in facts.people]
    texts += [Text("place", place) for place in facts.places]
    texts += [Text("year", facts.taken[:4], False)]
    return list(islice(dict.fromkeys(text for text in texts if text.text), _MOST_TEXTS))


def texts_in(fields: Fields) -> Iterator[Text]:
    for name, value in fields.items():
        for member in value if isinstance(value, list) else [value]:
            if isinstance(member, str | int) and not _NO_WORD.fullmatch(text := str(member)):
                yield Text(name, text, text.count(" ") < 4)


def terms_of(item: Item) -> set[str]:
    terms = {of_content(item.kind, item.digest)}
    if not item.listings:
        return terms | {RETIRED}
    terms.add(of_waiting(item.kind) if item.is_waiting else of_kind(item.kind))
    if item.facts.taken:
        terms.update(DATES.terms(item.facts.taken, TAKEN))
    for listing in item.listings:
        source, entry = listing
        terms.update([of_source(source), of_source(source, entry.folder)])
        terms.update(_folder_terms(_real_folder(listing)), map(of_label, entry.labels))
        if entry.path:
            terms.add(of_file(item.kind, listing))
    terms.update(*map(field_terms, variants := item.variants))
    if variants[1:]:
        terms.add(SEVERAL_ROWS)
    for origin, text, _ in texts_of(item):
        terms.update(_text_terms(item.kind, text))
        if origin in PROPER:
            terms.update(of_proper_word(item.kind, word) for word in words_in(text))
    return terms


def _real_folder(listing: Listing) -> str:
    return listing.entry.linked_to or _joined(listing.source, listing.entry.folder)


@lru_cache(maxsize=1024)
def _joined(source: Source, folder: str) -> str:
    return source.file(folder).as_posix()


@lru_cache(maxsize=1024)
def _folder_terms(folder: str) -> list[str]:
    return [of_folder(folder), of_folder_names(folder)]


@lru_cache(maxsize=16_384)
def _text_terms(kind: Kind, text: str) -> list[str]:
    terms = [of_word(kind, word) for word in words_in(text)]
    if text.isascii() and " " not in text and is_code(text):  # So few share it that all are seen.
        return terms
    return [*terms, of_whole_text(kind, spaced(text))]
