"""What sources list, what a store keeps of it, and what a search returns."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hxman.features import Modality


@dataclass(frozen=True, slots=True)
class Entry:
    """An image or a text, as one source lists it."""

    modality: Modality
    path: str = ""
    """The image, or the image that a caption describes, relative to the source's folder."""
    text: str = ""
    repeat: int = 0
    """How many identical rows came before it."""
    labels: tuple[str, ...] = ()
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, str, int]:
        """What makes it the same entry when the source is listed again."""
        return self.path, self.text, self.repeat

    @property
    def name(self) -> str:
        """The image's file name."""
        return self.path.rpartition("/")[2]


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

    def file(self, entry: Entry) -> Path:
        return Path(os.path.normpath(self.root / entry.path))


@dataclass(frozen=True, slots=True)
class Content:
    """Which bytes an item was encoded from."""

    digest: str
    stamp: str = ""
    """A file's size and modification time: while they hold, it is not read again."""
    taken: str | None = ""
    """When a photo was taken, in ISO 8601. Empty if it does not say; None until that is read."""


@dataclass(frozen=True, slots=True)
class Item:
    """A stored item as one source lists it. Sources that list the same file share its id."""

    id: int
    source: Source
    entry: Entry
    content: Content

    @property
    def file(self) -> Path:
        return self.source.file(self.entry)


def fields_of(listings: list[Item]) -> dict[str, Any]:
    """Of one item, through all the sources that list it."""
    return {name: value for item in listings for name, value in item.entry.fields.items()}


def labels_of(listings: list[Item]) -> set[str]:
    return {label for item in listings for label in item.entry.labels}


def one_each(listings: list[Item]) -> list[Item]:
    """Each item as its first source lists it."""
    firsts: dict[int, Item] = {}
    for item in listings:
        firsts.setdefault(item.id, item)
    return list(firsts.values())


class Share(NamedTuple):
    """One part of a run of indexing, counted from 1."""

    number: int
    among: int


class Skip(NamedTuple):
    """An image that a source lists, and that could not be indexed."""

    entry: Entry
    reason: str
    stamp: str = ""
    """The file is not tried again while this holds. Empty where the fault may pass by itself."""


@dataclass(frozen=True)
class Filter:
    """Which items a search may return. A caption has the folder and the date of its image."""

    folder: Path | None = None
    """An absolute folder, or else the name of one at any depth."""
    first_day: str = ""
    last_day: str = ""
    """In ISO 8601; perhaps only a year, or a year and a month."""
    labels: tuple[str, ...] = ()
    fields: tuple[tuple[str, str], ...] = ()
    """Like the labels they are case-folded, and an item must have them all."""


@dataclass(frozen=True)
class Hit:
    """One result of a search. An image has a `path`, and a text has a `text`."""

    id: int
    """Opaque. It stays the same while the item is indexed, through edits and model changes."""
    path: str | None
    text: str | None
    score: float
    """The cosine of the finer vectors; higher is better."""
    distance: int
    """The Hamming distance between the codes; lower is better."""
    fields: dict[str, Any]
    """The other columns of its pairs file."""

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def hit_of(listings: list[Item], score: float, distance: int) -> Hit:
    item, fields = listings[0], fields_of(listings)
    if item.entry.modality == "image":
        return Hit(item.id, str(item.file), None, score, distance, fields)
    return Hit(item.id, None, item.entry.text, score, distance, fields)
