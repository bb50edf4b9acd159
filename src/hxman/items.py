"""What sources list, what a store keeps of it, and what a search returns."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hxman.features import Modality


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Source:
    """A folder or file that was indexed."""

    path: Path
    root: Path
    """The folder that its entries' paths are relative to."""

    def file(self, entry: Entry) -> Path:
        return Path(os.path.normpath(self.root / entry.path))


@dataclass(frozen=True)
class Content:
    """Which bytes an item was encoded from."""

    digest: str
    stamp: str = ""
    """A file's size and modification time: while they hold, it is not read again."""


@dataclass(frozen=True)
class Item:
    """A stored item as one source lists it. Sources that list the same file share its id."""

    id: int
    source: Source
    entry: Entry
    content: Content

    @property
    def file(self) -> Path:
        return self.source.file(self.entry)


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
