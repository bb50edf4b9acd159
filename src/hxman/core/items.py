"""The domain model: what sources list, what a collection keeps of it, and what a search returns.

A `Source` lists `Entry`s. A collection keeps one `Item` for each file, text or key, with a
`Listing` for each source that lists it. A search returns a `Hit` for an item.
"""

import os
import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from hxman.core.annotations import Annotations
from hxman.core.features import Modality
from hxman.core.metadata import Metadata
from hxman.util.text import digest, distinct, normal

Kind: TypeAlias = Literal["image", "video", "recording", "text"]
"""An item's media type."""
TIMED: tuple[Kind, ...] = "video", "recording"
"""The kinds that are encoded in segments of time."""
MEDIA: tuple[Kind, ...] = "image", *TIMED
"""The kinds that a text finds unless it is told otherwise."""
KINDS: tuple[Kind, ...] = *MEDIA, "text"
EXTRA_FOR: dict[Kind, str] = {"video": "videos", "recording": "speech"}
"""What `--with` must name for a kind to be indexed."""
LARGEST_ID = 2**63 - 1
"""An id is a signed 64-bit integer in both stores."""
Fields: TypeAlias = dict[str, Any]
"""The user's own columns in one row of a table, by their names."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A file or a text, as one source lists it. The attributes' names are keys in records."""

    kind: Kind
    path: str = ""
    """The file, or the file that a caption describes, relative to the source's folder."""
    text: str = ""
    repeat: int = 0
    """How many identical rows came before it."""
    labels: tuple[str, ...] = ()
    rows: tuple[Fields, ...] = ()
    """The fields of each row that names it, as of the sizes of a shirt with one photo."""
    captions: tuple[str, ...] = ()
    """The texts that the source gives for this file."""
    linked_to: str = ""
    """Where its folder really lies, if the way there leads through a link."""
    key: str = ""
    """The user's own name for it. Such an entry is an item by itself, whoever lists its file."""
    row_captions: tuple[tuple[str, ...], ...] = ()
    row_labels: tuple[tuple[str, ...], ...] = ()
    """Where it has several rows: which of the captions and labels each of them gave."""

    @property
    def identity(self) -> tuple[str, str, int]:
        """What makes it the same entry when the source is listed again."""
        if self.key:
            return "", self.key, -1  # No entry without a key has a negative repeat.
        return self.path, normal(self.text), self.repeat

    @property
    def folder(self) -> str:
        """The folder of its file, relative to the source's."""
        return folder_of(self.path)


def folder_of(path: str) -> str:
    """Return a path's folder: empty for no path, and a dot for the source's own folder."""
    if not path:
        return ""
    return posixpath.dirname(path) or "."


@dataclass(frozen=True)
class Rules:
    """The options that say how a source is read. The collection remembers them with it."""

    exclude: tuple[str, ...] = ()
    """Patterns as in a .gitignore file."""
    columns: dict[str, str] = field(default_factory=dict)
    """What a pairs file calls its `image`, `text`, `labels` or `key`."""


@dataclass(frozen=True)
class Source:
    """A folder or file that was indexed."""

    path: Path
    root: Path
    """The folder that its entries' paths are relative to."""
    rules: Rules = field(default=Rules(), compare=False)
    key: str = field(default="", compare=False)
    """What its items know it by, wherever it moves."""
    number: int = field(default=0, compare=False)
    """Its place in the order in which the sources were added."""

    def file(self, path: str) -> Path:
        """Return the whole path of one of its entries."""
        return Path(self.path_of(path))

    def path_of(self, path: str) -> str:
        """Return the same as a text, which is far quicker to make."""
        return os.path.normpath(os.path.join(self.root, path))

    def shown(self, path: str) -> str:
        """Return an entry's path for a message. A table may name a web address in its place."""
        return path if "://" in path else str(self.file(path))


WRITTEN = Source(Path(), Path(), key="written")
"""The source of the items that `upsert` has made. Their paths are absolute."""


def link_follower(source: Source) -> Callable[[Entry], Entry]:
    """Return a function that gives entries their `linked_to`. It asks once for each folder."""

    @cache
    def target(folder: str) -> str:
        real = Path(os.path.realpath(source.root / folder))
        return "" if real == source.file(folder) else real.as_posix()

    def follow(entry: Entry) -> Entry:
        real = target(entry.folder)
        return replace(entry, linked_to=real) if real else entry

    return follow


class Listing(NamedTuple):
    """An entry, with the source that lists it."""

    source: Source
    entry: Entry


class TableRow(NamedTuple):
    """One of several rows that name the same file."""

    fields: Fields
    captions: tuple[str, ...]
    labels: tuple[str, ...]


def row_identity(fields: Fields) -> str:
    """Return a text that is the same for rows with the same fields, in whatever order."""
    return repr(sorted(fields.items()))


class Segment(NamedTuple):
    """What is encoded as one vector: a whole picture or text, or a stretch of time in seconds."""

    modality: Modality
    start: float | None = None
    end: float | None = None
    text: str = ""
    """What is said in it."""


@dataclass(frozen=True, slots=True)
class OwnPicture:
    """A picture that was written by key."""

    path: str
    """It is empty where the collection keeps a copy."""
    digest: str
    metadata: Metadata


@dataclass(frozen=True, slots=True)
class Written:
    """What writes by key have said of an item. None stands for nothing said."""

    picture: OwnPicture | None = None
    text: str | None = None
    fields: Fields = field(default_factory=dict)
    """A value of None takes its field away."""
    labels: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Layers:
    """What the user wrote to an item that a table lists. It cannot be read again, as a row can."""

    own: Written
    """All that was written. It lies under the row, and shows wherever the row says nothing."""
    recent: Written
    """What was written since the row last changed in that part. It lies over the row."""
    row_digest: str
    """The digest of the row, by which a change of it is noticed."""
    stands_alone: bool
    """The item was there before its row, so it stays when the row goes."""
    covered: dict[str, str] = field(default_factory=dict)
    """For each part of `recent`, the digest of what the row said there."""


FINDINGS = ("writing", "examined", "tags")
"""The members of `Item` that stages fill from its content, each with a tuple. Records keep them,
a file that has moved takes them along, and a retired item loses them."""


@dataclass(frozen=True, slots=True)
class Item:
    """All that a collection keeps of one file, text or key. Sources that list a file share it."""

    kind: Kind
    digest: str
    """The digest of the bytes that it was encoded from. It is empty while the item is pending."""
    listings: tuple[Listing, ...] = ()
    """The oldest source comes first. With none it is retired, and kept only for its vectors."""
    signature: str = ""
    """The size and time of its file and sidecars: while they hold, nothing is read again."""
    metadata: Metadata = field(default_factory=Metadata)
    """What its file says of itself. A caption has its file's `metadata_for_captions`."""
    segments: tuple[Segment, ...] = ()
    """The segments of a video or a recording. Any other item is encoded whole."""
    id: int = 0
    order: int = 0
    """When it got its content, which settles ties. Like the id it is 0 until it is saved."""
    writing: tuple[str, ...] = ()
    """The lines that OCR has read in the picture."""
    examined: tuple[str, ...] = ()
    """The enrichment passes, such as OCR, that have gone through its content."""
    tags: tuple[str, ...] = ()
    """Labels that the model chose."""
    layers: Layers | None = None
    """The user's edits of an item that a table lists. Its entry shows them already."""
    absent_key: str = ""
    """The digest of the key that a retired item had. If the key comes back, so does the item."""
    annotations: Annotations | None = None
    """What the user has said of it. `taken`, `keywords` and the like show them already."""
    albums: tuple[str, ...] = ()
    """The folders that hold Takeout's other copies of it."""
    is_album_copy: bool = False
    """Whether it is such a copy, for which another item stands in all results."""

    @property
    def taken(self) -> str:
        """When it was taken, in ISO 8601. It may be only a year or a month, or be empty."""
        return (self.annotations and self.annotations.taken) or self.metadata.taken

    @property
    def first_day(self) -> str:
        """The day on which `taken` begins, by which it is filtered and listed."""
        taken = self.taken
        return (taken + "0000-01-01"[len(taken) :])[:10] if taken else ""

    @property
    def keywords(self) -> tuple[str, ...]:
        """Its file's keywords, as the user has changed them."""
        of_the_file = self.metadata.keywords
        return self.annotations.keywords_with(of_the_file) if self.annotations else of_the_file

    @property
    def people(self) -> tuple[str, ...]:
        """The names in its file. They are shown as keywords, so the user can remove them too."""
        named = self.metadata.people
        return self.annotations.not_removed(named) if self.annotations else named

    @property
    def is_favourite(self) -> bool:
        """Whether the user or a sidecar has marked it so."""
        said = self.annotations.favourite if self.annotations else None
        return self.metadata.favourite if said is None else said

    @property
    def is_hidden(self) -> bool:
        """Whether it shows only when hidden items are asked for."""
        said = self.annotations.hidden if self.annotations else None
        return self.metadata.hidden if said is None else said

    @property
    def metadata_for_captions(self) -> Metadata:
        """A caption has its file's date, and is hidden with it."""
        return Metadata(self.taken, hidden=self.is_hidden)

    @property
    def key(self) -> str:
        """The user's own name for it, or an empty text."""
        return self.listings[0].entry.key if self.listings else ""

    @property
    def key_digest(self) -> str:
        """The digest of the key that it has, or had before it was retired."""
        return digest(self.key) if self.key else self.absent_key

    @property
    def own_picture(self) -> OwnPicture | None:
        """The picture written by key. It is kept even while a row shows another, or is absent."""
        return self.layers.own.picture if self.layers else None

    @property
    def modality(self) -> Modality:
        """The modality of its first vector."""
        return modality_of(self.kind)

    @property
    def modalities(self) -> set[Modality]:
        """The modalities in which it has vectors. A recording may have none."""
        return (
            {segment.modality for segment in self.segments}
            if self.kind in TIMED
            else {self.modality}
        )

    def segments_in(self, modality: Modality) -> list[Segment]:
        """Return its segments of one modality, in the order of their vectors."""
        return [segment for segment in self.segments if segment.modality == modality]

    @property
    def is_kept(self) -> bool:
        """Whether it is a picture with no file, of which the collection has a copy."""
        return self.kind == "image" and bool(self.listings) and not self.listings[0].entry.path

    @property
    def name(self) -> str:
        """What a message calls it."""
        return str(self.file or self.key or self.text)

    def with_new_content(self, digest: str, like: "Item | None" = None) -> "Item":
        """Return it with other content, and with what was found in that for an item `like` it."""
        if like is None:
            like = Item(self.kind, digest)
        return replace(
            self,
            digest=digest,
            order=self.order if self.is_waiting else 0,  # An edited file counts as added anew.
            segments=like.segments,
            **{name: getattr(like, name) for name in FINDINGS},
        )

    @property
    def is_waiting(self) -> bool:
        """Whether it is pending: listed, but not encoded yet."""
        return not self.digest

    @property
    def file(self) -> Path | None:
        """Its file, or the one that a caption describes."""
        source, entry = self.listings[0]
        return source.file(entry.path) if entry.path else None

    @property
    def text(self) -> str:
        """The content of a text. It is empty for any other kind."""
        return self.listings[0].entry.text

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels from all its sources as they were typed, and those that the model chose."""
        of_sources = [label for _, entry in self.listings for label in entry.labels]
        return distinct([*of_sources, *self.tags])

    @property
    def title(self) -> str:
        """The content of a text, or a file's first caption. It may be empty."""
        return next(filter(None, [self.text, *self.captions, *self.metadata.captions]), "")

    @property
    def captions(self) -> list[str]:
        """The captions from all its sources, each once."""
        return list(dict.fromkeys(text for _, entry in self.listings for text in entry.captions))

    @property
    def fields(self) -> Fields:
        """Each field's first value. A later source overrides an earlier one."""
        return _merged(self.listings)

    @property
    def variants(self) -> list[Fields]:
        """Each row's fields, with those that only other sources give. There is at least one."""
        if len(self.listings) == 1:
            variants = list(self.listings[0].entry.rows)
        else:
            variants = [row.fields for row in self.table_rows]
        return variants if variants else [{}]

    @property
    def table_rows(self) -> list[TableRow]:
        """The `variants`, each with the captions and labels that not all of them have."""
        rows: dict[str, TableRow] = {}
        for listing in reversed(self.listings):
            of_others = _merged(other for other in self.listings if other is not listing)
            entry = listing.entry
            for place, given in enumerate(entry.rows):
                fields = of_others | given
                captions = entry.row_captions[place] if entry.row_captions else ()
                labels = entry.row_labels[place] if entry.row_labels else ()
                rows.setdefault(row_identity(fields), TableRow(fields, captions, labels))
        return list(rows.values())

    def hit(
        self, score: float, distance: int, start: float | None, matched: dict[str, list[str]]
    ) -> "Hit":
        """Return it as the result of a search."""
        file = str(self.file) if self.file else None
        return Hit(
            id=self.id,
            path=None if self.kind == "text" else file,
            text=self.text or None,
            score=score,
            distance=distance,
            fields=self.fields,
            kind=self.kind,
            key=self.key or None,
            image=file if self.kind == "text" else None,
            start=start,
            matched=matched,
            waiting=self.is_waiting,
            title=self.title or None,
            labels=list(self.labels),
        )

    def listed(self, listing: Listing) -> "Item":
        """Return it with this listing, in place of any that the source had for that path."""
        listings = [*self.unlisted(listing).listings, listing]
        listings.sort(key=lambda kept: (kept.source.number, kept.entry.path))
        return replace(self, listings=tuple(listings), absent_key="")

    def unlisted(self, gone: Listing) -> "Item":
        """Return it without what that source had for that path."""
        if self.key:  # It has one listing, though its path may change.
            return replace(self, listings=())
        place = gone.source.key, gone.entry.path
        kept = [other for other in self.listings if (other.source.key, other.entry.path) != place]
        return replace(self, listings=tuple(kept))

    def retired(self) -> "Item":
        """Return it as a tombstone, which no search finds, but whose vectors can be reused."""
        return replace(
            self,
            listings=(),
            signature="",
            metadata=Metadata(),
            absent_key=self.key_digest,
            annotations=None,  # The writer has a copy, which finds the file again.
            albums=(),
            is_album_copy=False,
        )

    def emptied(self) -> "Item":
        """Return a retired item without its content. Saving that drops its vectors."""
        return Item(self.kind, "", id=self.id, layers=self.layers, absent_key=self.absent_key)


def modality_of(kind: Kind) -> Modality:
    """Return the modality in which a kind is encoded first. A recording is its transcript."""
    return "text" if kind in ("text", "recording") else "image"


def _merged(listings: Iterable[Listing]) -> Fields:
    merged: Fields = {}
    for _, entry in listings:
        first: Fields = {}
        for row in entry.rows:
            first |= {name: value for name, value in row.items() if first.get(name) in (None, "")}
        merged |= first
    return merged


class Partition(NamedTuple):
    """One worker's share of an indexing job, as `--part 2/8` names it."""

    number: int
    """It is counted from 1."""
    among: int
    """How many partitions there are."""


class Skip(NamedTuple):
    """A file that a source lists, and that could not be indexed."""

    path: str
    reason: str
    signature: str = ""
    """The file is not tried again while this holds. Empty where the fault may pass by itself."""


@dataclass(frozen=True)
class Hit:
    """One result of a search. A file has a `path`, and a text has a `text`."""

    id: int
    """Names the item, as in `like=`. It is opaque, and stays the same while the item is indexed,
    also through edits and changes of the model."""
    path: str | None
    """The file's absolute path. It is None for a text, and for a picture that was given as data."""
    text: str | None
    """The content of a text. It is None for any other kind."""
    score: float
    """The cosine of the re-ranking vectors, plus what its texts and a trained model add.
    Higher is better. Compare it within one search, and not between models."""
    distance: int
    """The Hamming distance: how many bits differ from the query's code. Lower is better."""
    fields: Fields
    """The item's other columns in its table, or the fields that were written to it. Of several
    rows that share a photo, it has the one that matched, or else each field's first value."""
    kind: Kind = "image"
    """Whether it is an "image", a "video", a "recording" or a "text"."""
    image: str | None = None
    """The path of the image that a caption describes."""
    start: float | None = None
    """The second at which the best moment of a video or a recording begins."""
    matched: dict[str, list[str]] = field(default_factory=dict)
    """The item's texts that hold words of the query, if they added to its score. Each key says
    where they come from: a field such as "name", "folder", "caption" or "place", or a column."""
    waiting: bool = False
    """Whether it is not encoded yet. Then its words alone found it, and its distance is a guess."""
    key: str | None = None
    """The user's own name for the item, if `upsert` or a table's key column gave it one."""
    offline: bool = field(default=False, compare=False)
    """Whether its file lies on a drive that is not connected."""
    near: bool = False
    """Whether it has a number that is one character off the query's, and not the number itself."""
    title: str | None = None
    """The content of a text, or a file's first caption."""
    labels: list[str] = field(default_factory=list)
    """Its labels, as they were typed."""

    def as_json(self) -> dict[str, Any]:
        """Return it as `hxman search --json` prints it, without the members that do not apply."""
        known = {name: value for name, value in vars(self).items() if value is not None}
        optional = "matched", "waiting", "offline", "near", "labels"
        return {name: value for name, value in known.items() if value or name not in optional}
