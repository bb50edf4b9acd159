"""The table of hxman's own fields, which drives indexing, filters, facets and scoring.

To make a member of `Metadata` searchable, filterable and countable, add one row to `FIELDS`:

    Field("lens", Role.NAME, in_item=lambda item: _if_any(item.metadata.lens),
          facet="lens", filter="lenses"),

Collections store the terms that these rows give. So items that were indexed before a row was
added or changed need a migration that computes their terms again.

The columns of a user's table are not in this table, whatever they are called: see `COLUMN`.
"""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import TypeAlias

from hxman.core.items import Item, Listing, Source

Passage: TypeAlias = tuple[float | None, str]
"""The second at which some words are said, and the words."""

TAKEN = "taken"
"""The name of the field that `since` and `until` test."""

_FOLDERS_CACHED = 1024
"""Files are indexed folder by folder, so few folders are in use at once."""


class Role(Enum):
    """What a searchable field says about its item, which decides how much a match counts."""

    NAME = auto()
    """It names the item, as a file's name or a keyword does."""
    DESCRIPTION = auto()
    """It describes the item, as a caption does."""
    PROPER_NAME = auto()
    """It is a proper name that counts as one only in full: a new car is not New York."""
    PERSONAL_NAME = auto()
    """It is a proper name of which any part will do: Anna is Anna Lind."""
    INCIDENTAL = auto()
    """Its words merely occur in the item. Nobody chose them to describe it."""


class Analyser(Enum):
    """How a field's values become terms."""

    TEXT = auto()
    """A search finds it by its words. A filter or a facet takes it whole, in any letter case."""
    OCR = auto()
    """It is text, and also found by its numbers, which OCR may have split or misread."""
    DATE = auto()
    """It is a date in ISO 8601, which a filter can test for a range."""
    PATH = auto()
    """It is a folder, which a filter can test for a prefix or a pattern."""
    VERBATIM = auto()
    """A facet counts it exactly as it is."""


@dataclass(frozen=True, eq=False)
class Field:
    """One row of the table: something that is known of items, and what can be done with it."""

    name: str
    """It is the field's key in a hit's `matched`."""
    role: Role | None = None
    """A field with no role is not searchable."""
    _: KW_ONLY
    in_listing: Callable[[Listing], Sequence[str]] | None = None
    """Reads the values that one source gives the item."""
    in_item: Callable[[Item], Sequence[str]] | None = None
    """Reads the values that the item has whoever lists it, such as its metadata."""
    in_time: Callable[[Item], Sequence[Passage]] | None = None
    """Reads values that belong to a moment. These can only be searched."""
    analyser: Analyser = Analyser.TEXT
    facet: str = ""
    """The facet that counts items by these values. Several fields may share one."""
    filter: str = ""
    """The parameter of `Filter.of` that keeps the items with a given value."""

    @cached_property
    def is_name(self) -> bool:
        """Whether its values name the item."""
        return self.role is Role.NAME or self.is_proper_name

    @cached_property
    def is_proper_name(self) -> bool:
        """Whether its values are names of people or places."""
        return self.role in (Role.PROPER_NAME, Role.PERSONAL_NAME)

    @cached_property
    def is_incidental(self) -> bool:
        """Whether its words merely occur in the item."""
        return self.role is Role.INCIDENTAL

    @cached_property
    def is_filtered_by_facet(self) -> bool:
        """Whether its filter tests its facet, and so accepts all the fields that share that."""
        return self.facet == self.name and self.analyser is Analyser.TEXT

    def values(self, item: Item) -> Sequence[str]:
        """Return the values from all of the item's listings, and then the item's own."""
        of_item = self.in_item(item) if self.in_item else ()
        if self.in_listing is None:
            return of_item
        values: list[str] = []
        for listing in item.listings:
            values += self.in_listing(listing)
        values += of_item
        return values


class FieldTable:
    """The fields, sorted once into the groups that indexing and filtering go through."""

    def __init__(self, *rows: Field) -> None:
        self.rows = rows
        self.by_name = {field.name: field for field in rows}
        self.by_filter = {field.filter: field for field in rows if field.filter}

        searchable = [field for field in rows if field.role]
        self.texts_in_listing = [(f, f.in_listing) for f in searchable if f.in_listing]
        self.texts_in_item = [(f, f.in_item) for f in searchable if f.in_item]
        self.texts_in_time = [(f, f.in_time) for f in searchable if f.in_time]
        self.beyond_words = [f for f in rows if f.facet or f.filter or f.analyser != Analyser.TEXT]
        """The fields that give other terms than those of their words."""


def real_folder(listing: Listing) -> str:
    """Return the folder in which a listing's file really lies, with links followed."""
    return listing.entry.linked_to or _absolute(listing.source, listing.entry.folder)


@lru_cache(maxsize=_FOLDERS_CACHED)
def _absolute(source: Source, folder: str) -> str:
    return source.file(folder).as_posix()


def _if_any(value: str) -> Sequence[str]:
    return (value,) if value else ()


def _file_name(listing: Listing) -> Sequence[str]:
    """Return the file's name without its suffix."""
    if not listing.entry.path:
        return ()
    name = listing.entry.path.rpartition("/")[2]
    return (posixpath.splitext(name)[0],)


def _folder_names(listing: Listing) -> Sequence[str]:
    """Return the name of each folder from the source down to the file."""
    source, entry = listing
    # An absolute path beside a key says only where a picture happened to be kept.
    if not entry.path or (entry.key and entry.path.startswith("/")):
        return ()
    names = entry.path.split("/")[:-1]
    source_is_a_folder = source.path == source.root
    return [source.path.name, *names] if source_is_a_folder else names


def _album_names(item: Item) -> Sequence[str]:
    return [posixpath.basename(folder) for folder in item.albums]


def _location(listing: Listing) -> Sequence[str]:
    if listing.entry.path or listing.source.root.is_absolute():
        return (real_folder(listing),)
    return ()


def _enclosing_folders(item: Item) -> Sequence[str]:
    """Return each folder that holds the file, up to its source's root. A caption has none."""
    if item.kind == "text":
        return ()
    folders = list(item.albums)
    for source, entry in item.listings:
        if not entry.path:
            continue
        if entry.linked_to:
            folders.append(entry.linked_to)
        else:
            folders += _up_to_the_root(source, entry.folder)
    return folders


@lru_cache(maxsize=_FOLDERS_CACHED)
def _up_to_the_root(source: Source, folder: str) -> Sequence[str]:
    path = source.file(folder)
    above = [parent for parent in path.parents if parent.is_relative_to(source.root)]
    return [enclosing.as_posix() for enclosing in (path, *above)]


def _transcript(item: Item) -> Sequence[Passage]:
    return [(segment.start, segment.text) for segment in item.segments if segment.text]


# The order matters twice. Of two texts that match equally, a hit's `matched` shows the earlier.
# Of two spellings of one value, a facet shows the later.
FIELDS = FieldTable(
    Field("text", Role.DESCRIPTION, in_listing=lambda listing: _if_any(listing.entry.text)),
    Field("key", Role.NAME, in_listing=lambda listing: _if_any(listing.entry.key)),
    Field("name", Role.NAME, in_listing=_file_name),
    Field("folder", Role.NAME, in_listing=_folder_names, in_item=_album_names),
    Field(
        "caption",
        Role.DESCRIPTION,
        in_listing=lambda listing: listing.entry.captions,
        in_item=lambda item: item.metadata.captions,
    ),
    Field(
        "keyword",
        Role.NAME,
        in_item=lambda item: item.keywords,
        facet="keyword",
        filter="keywords",
    ),
    Field("person", Role.PERSONAL_NAME, in_item=lambda item: item.people, facet="keyword"),
    Field(
        "place",
        Role.PROPER_NAME,
        in_item=lambda item: item.metadata.places,
        facet="place",
        filter="places",
    ),
    Field(
        "camera",
        Role.PROPER_NAME,  # An apple is no Apple iPhone.
        in_item=lambda item: _if_any(item.metadata.camera),
        facet="camera",
        filter="cameras",
    ),
    Field("year", Role.NAME, in_item=lambda item: _if_any(item.taken[:4])),
    Field(
        "label",
        Role.NAME,
        in_listing=lambda listing: listing.entry.labels,
        in_item=lambda item: item.tags,
        facet="keyword",
        filter="labels",
    ),
    Field("writing", Role.INCIDENTAL, in_item=lambda item: item.writing, analyser=Analyser.OCR),
    Field("speech", Role.INCIDENTAL, in_time=_transcript),
    Field("subtitles", Role.INCIDENTAL, in_time=lambda item: item.metadata.subtitles),
    Field(TAKEN, in_item=lambda item: _if_any(item.first_day), analyser=Analyser.DATE),
    Field(
        "month",
        in_item=lambda item: _if_any(item.first_day[:7]),
        analyser=Analyser.VERBATIM,
        facet="month",
    ),
    Field(
        "day",
        in_item=lambda item: _if_any(item.first_day),
        analyser=Analyser.VERBATIM,
        facet="day",
    ),
    Field(
        "location", in_listing=_location, in_item=lambda item: item.albums, analyser=Analyser.PATH
    ),
    Field("enclosing", in_item=_enclosing_folders, analyser=Analyser.VERBATIM, facet="folder"),
)

COLUMN = Field("column", Role.DESCRIPTION)
"""Every column of a user's table is searched as this field, so its name cannot affect a score."""
