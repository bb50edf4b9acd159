"""What sources list, what a collection keeps of it, and what a search returns."""

import os
import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from hxman.core.features import Modality
from hxman.core.metadata import Metadata
from hxman.util.text import digest, normal

Kind: TypeAlias = Literal["image", "video", "recording", "text"]
TIMED: tuple[Kind, ...] = "video", "recording"
MEDIA: tuple[Kind, ...] = "image", *TIMED
KINDS: tuple[Kind, ...] = *MEDIA, "text"
EXTRA_FOR: dict[Kind, str] = {"video": "videos", "recording": "speech"}
"""What `--with` must name for a kind to be indexed."""
Fields: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Entry:
    """A file or a text, as one source lists it."""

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
        return ("", self.key, -1) if self.key else (self.path, normal(self.text), self.repeat)

    @property
    def folder(self) -> str:
        return folder_of(self.path)


def folder_of(path: str) -> str:
    """Empty for no path, and a dot for the source's own folder."""
    return path and (posixpath.dirname(path) or ".")


@dataclass(frozen=True)
class Rules:
    """How a source is read. They are remembered with it."""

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
    """Keeps the sources in the order added."""

    def file(self, path: str) -> Path:
        return Path(os.path.normpath(self.root / path))

    def shown(self, path: str) -> str:
        """A table may name a web address in place of a file."""
        return path if "://" in path else str(self.file(path))


WRITTEN = Source(Path(), Path(), key="written")
"""Of the items that `upsert` has made. Their paths are absolute."""


def link_follower(source: Source) -> Callable[[Entry], Entry]:
    """Gives entries their `linked_to`. It asks the disk once for each folder."""

    @cache
    def target(folder: str) -> str:
        real = Path(os.path.realpath(source.root / folder))
        return "" if real == source.file(folder) else real.as_posix()

    return lambda e: replace(e, linked_to=real) if (real := target(e.folder)) else e


class Listing(NamedTuple):
    source: Source
    entry: Entry


class TableRow(NamedTuple):
    """One of several rows that name the same file."""

    fields: Fields
    captions: tuple[str, ...]
    labels: tuple[str, ...]


class Segment(NamedTuple):
    """What is encoded as one row: a whole picture or text, or a stretch of time in seconds."""

    modality: Modality
    start: float | None = None
    end: float | None = None
    text: str = ""
    """What is said in it."""


@dataclass(frozen=True, slots=True)
class OwnPicture:
    """A picture that was written by key."""

    path: str
    """Empty where the collection keeps a copy."""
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
    """All of it. It lies under the row, and shows wherever the row says nothing."""
    recent: Written
    """What was written since the row last changed. It lies over the row."""
    row_digest: str
    stands_alone: bool
    """The item was there before its row, so it stays when the row goes."""


@dataclass(frozen=True, slots=True)
class Item:
    """What a search returns. Sources that list the same file share one."""

    kind: Kind
    digest: str
    """Of the bytes that its parts were encoded from. Empty while it waits for that."""
    listings: tuple[Listing, ...] = ()
    """The oldest source first. With none it is retired, and only lends its rows to its content."""
    signature: str = ""
    """The size and time of its file and sidecars: while they hold, nothing is read again."""
    metadata: Metadata = field(default_factory=Metadata)
    """A caption has its file's date."""
    parts: tuple[Segment, ...] = ()
    """Of a video or a recording. Any other item is its own one part."""
    id: int = 0
    order: int = 0
    """When it got its content, which settles ties. Like the id it is 0 until it is saved."""
    writing: tuple[str, ...] = ()
    """The lines that were recognised in the picture."""
    examined: tuple[str, ...] = ()
    """The later passes that have seen its content, such as that for writing."""
    tags: tuple[str, ...] = ()
    """Labels that the model chose."""
    layers: Layers | None = None
    """Its entry shows them already. An item that no table lists needs none."""
    absent_key: str = ""
    """Of a retired item: the digest of its key. If the key comes back, so does the item."""

    @property
    def key(self) -> str:
        return self.listings[0].entry.key if self.listings else ""

    @property
    def key_digest(self) -> str:
        return digest(self.key) if self.key else self.absent_key

    @property
    def own_picture(self) -> OwnPicture | None:
        """It is kept even while a row shows another picture, or is absent."""
        return self.layers.own.picture if self.layers else None

    @property
    def modality(self) -> Modality:
        """Of its first part."""
        return modality_of(self.kind)

    @property
    def modalities(self) -> set[Modality]:
        return {part.modality for part in self.parts} if self.kind in TIMED else {self.modality}

    def parts_in(self, modality: Modality) -> list[Segment]:
        """In the order of its rows."""
        return [part for part in self.parts if part.modality == modality]

    @property
    def is_kept(self) -> bool:
        """Whether it is a picture with no file, of which the collection has a copy."""
        return self.kind == "image" and bool(self.listings) and not self.listings[0].entry.path

    @property
    def name(self) -> str:
        """For messages."""
        return str(self.file or self.key or self.text)

    def holding(self, digest: str, like: "Item | None" = None) -> "Item":
        """With other content. What was found in that comes from an item `like` it, if any."""
        like = like or Item(self.kind, digest)
        found = {name: getattr(like, name) for name in ("parts", "writing", "examined", "tags")}
        return replace(self, digest=digest, order=self.order * self.is_waiting, **found)

    @property
    def is_waiting(self) -> bool:
        return not self.digest

    @property
    def file(self) -> Path | None:
        """Its own, or the one that a caption describes."""
        source, entry = self.listings[0]
        return source.file(entry.path) if entry.path else None

    @property
    def text(self) -> str:
        return self.listings[0].entry.text

    @property
    def labels(self) -> set[str]:
        return {label for _, entry in self.listings for label in entry.labels} | {*self.tags}

    @property
    def captions(self) -> list[str]:
        return list(dict.fromkeys(text for _, entry in self.listings for text in entry.captions))

    @property
    def fields(self) -> Fields:
        """Each field's first value. A later source overrides an earlier one."""
        return _merged(self.listings)

    @property
    def variants(self) -> list[Fields]:
        """Each row's fields, with those that only other sources give. There is at least one."""
        if not self.listings[1:]:
            return [row for _, entry in self.listings for row in entry.rows] or [{}]
        return [row.fields for row in self.table_rows] or [{}]

    @property
    def table_rows(self) -> list[TableRow]:
        """The `variants`, each with the captions and labels that not all of them have."""
        rows: dict[str, TableRow] = {}
        for own in reversed(self.listings):
            of_others = _merged(other for other in self.listings if other is not own)
            entry = own.entry
            for place, given in enumerate(entry.rows):
                fields = of_others | given
                captions = entry.row_captions[place] if entry.row_captions else ()
                labels = entry.row_labels[place] if entry.row_labels else ()
                rows.setdefault(repr(sorted(fields.items())), TableRow(fields, captions, labels))
        return list(rows.values())

    def hit(
        self, score: float, distance: int, start: float | None, matched: dict[str, list[str]]
    ) -> "Hit":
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
        )

    def listed(self, listing: Listing) -> "Item":
        listings = [*self.unlisted(listing).listings, listing]
        listings.sort(key=lambda one: (one.source.number, one.entry.path))
        return replace(self, listings=tuple(listings), absent_key="")

    def unlisted(self, gone: Listing) -> "Item":
        place = gone.source.key, gone.entry.path
        kept = [one for one in self.listings if (one.source.key, one.entry.path) != place]
        kept = [] if self.key else kept  # It has one listing, though its path may change.
        return replace(self, listings=tuple(kept))

    def retired(self) -> "Item":
        return replace(
            self, listings=(), signature="", metadata=Metadata(), absent_key=self.key_digest
        )

    def emptied(self) -> "Item":
        """Of a retired item: without its content. Saving it drops its rows."""
        return Item(self.kind, "", id=self.id, layers=self.layers, absent_key=self.absent_key)


def modality_of(kind: Kind) -> Modality:
    return "text" if kind in ("text", "recording") else "image"


def _merged(listings: Iterable[Listing]) -> Fields:
    merged: Fields = {}
    for _, entry in listings:
        own: Fields = {}
        for row in entry.rows:
            own |= {name: value for name, value in row.items() if own.get(name) in (None, "")}
        merged |= own
    return merged


class Partition(NamedTuple):
    """One part of a run of indexing, counted from 1."""

    number: int
    among: int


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
    """Opaque. It stays the same while the item is indexed, through edits and model changes."""
    path: str | None
    text: str | None
    score: float
    """The cosine of the finer vectors, and what matching words add to it; higher is better."""
    distance: int
    """The Hamming distance between the codes; lower is better."""
    fields: Fields
    """The other columns of its pairs file."""
    kind: str = "image"
    image: str | None = None
    """The image that a caption describes."""
    start: float | None = None
    """Seconds to the best moment of a video or a recording."""
    matched: dict[str, list[str]] = field(default_factory=dict)
    """Its texts that hold words of the query, by where they come from."""
    waiting: bool = False
    """It is not encoded yet, so its words alone have found it, and its distance is a guess."""
    key: str | None = None
    offline: bool = field(default=False, compare=False)
    """Its drive is away."""

    def as_json(self) -> dict[str, Any]:
        known = {name: value for name, value in vars(self).items() if value is not None}
        optional = "matched", "waiting", "offline"
        return {name: value for name, value in known.items() if value or name not in optional}
