"""What sources list, what a collection keeps of it, and what a search returns."""

import os
import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from hxman.facts import Facts
from hxman.features import MODALITIES, Modality
from hxman.text import normal

Kind: TypeAlias = Modality
"""What an item is. Its parts have a modality, and so far all of them have the item's own."""
KINDS = MODALITIES
Fields: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Entry:
    """An image or a text, as one source lists it."""

    kind: Kind
    path: str = ""
    """The image, or the image that a caption describes, relative to the source's folder."""
    text: str = ""
    repeat: int = 0
    """How many identical rows came before it."""
    labels: tuple[str, ...] = ()
    rows: tuple[Fields, ...] = ()
    """The fields of each row that names it, as of the sizes of a shirt with one photo."""
    captions: tuple[str, ...] = ()
    linked_to: str = ""
    """Where its folder really lies, if the way there leads through a link."""

    @property
    def key(self) -> tuple[str, str, int]:
        """What makes it the same entry when the source is listed again."""
        return self.path, normal(self.text), self.repeat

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
    """What a pairs file calls its `image`, `text` or `labels`."""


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


class Part(NamedTuple):
    """What is encoded as one row: a whole picture or text, or a stretch of time in seconds."""

    modality: Modality
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Item:
    """What a search returns. Sources that list the same file share one."""

    kind: Kind
    digest: str
    """Of the bytes that its parts were encoded from. Empty while it waits for that."""
    listings: tuple[Listing, ...] = ()
    """The oldest source first. With none it is retired, and only lends its rows to its content."""
    stamp: str = ""
    """The size and time of its file and sidecars: while they hold, nothing is read again."""
    facts: Facts = field(default_factory=Facts)
    """A caption has its image's date."""
    parts: tuple[Part, ...] = ()
    """Left out where the whole item is its one part."""
    id: int = 0
    order: int = 0
    """When it got its content, which settles ties. Like the id it is 0 until it is saved."""

    @property
    def is_waiting(self) -> bool:
        return not self.digest

    @property
    def file(self) -> Path | None:
        """The image, or the image that a caption describes."""
        source, entry = self.listings[0]
        return source.file(entry.path) if entry.path else None

    @property
    def text(self) -> str:
        return self.listings[0].entry.text

    @property
    def labels(self) -> set[str]:
        return {label for _, entry in self.listings for label in entry.labels}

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
        variants = (
            _merged(other for other in self.listings if other is not own) | row
            for own in reversed(self.listings)
            for row in own.entry.rows
        )
        return list({repr(sorted(one.items())): one for one in variants}.values()) or [{}]

    def hit(self, score: float, distance: int, part: int, matched: dict[str, list[str]]) -> "Hit":
        file = str(self.file) if self.file else None
        return Hit(
            id=self.id,
            path=file if self.kind == "image" else None,
            text=self.text or None,
            score=score,
            distance=distance,
            fields=self.fields,
            kind=self.kind,
            image=None if self.kind == "image" else file,
            start=self.parts[part].start if self.parts else None,
            matched=matched,
            waiting=self.is_waiting,
        )

    def listed(self, listing: Listing) -> "Item":
        listings = [*self.unlisted(listing).listings, listing]
        listings.sort(key=lambda one: (one.source.number, one.entry.path))
        return replace(self, listings=tuple(listings))

    def unlisted(self, gone: Listing) -> "Item":
        place = gone.source.key, gone.entry.path
        kept = [one for one in self.listings if (one.source.key, one.entry.path) != place]
        return replace(self, listings=tuple(kept))

    def retired(self) -> "Item":
        return replace(self, listings=(), stamp="", facts=Facts())


def _merged(listings: Iterable[Listing]) -> Fields:
    merged: Fields = {}
    for _, entry in listings:
        own: Fields = {}
        for row in entry.rows:
            own |= {name: value for name, value in row.items() if own.get(name) in (None, "")}
        merged |= own
    return merged


class Share(NamedTuple):
    """One part of a run of indexing, counted from 1."""

    number: int
    among: int


class Skip(NamedTuple):
    """An image that a source lists, and that could not be indexed."""

    path: str
    reason: str
    stamp: str = ""
    """The file is not tried again while this holds. Empty where the fault may pass by itself."""


@dataclass(frozen=True)
class Hit:
    """One result of a search. An image has a `path`, and a text has a `text`."""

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
    """Seconds to its best part, where it has parts in time."""
    matched: dict[str, list[str]] = field(default_factory=dict)
    """Its texts that hold words of the query, by where they come from."""
    waiting: bool = False
    """It is not encoded yet, so its words alone have found it, and its distance is a guess."""

    def as_json(self) -> dict[str, Any]:
        known = {name: value for name, value in vars(self).items() if value is not None}
        return {name: v for name, v in known.items() if v or name not in ("matched", "waiting")}
