"""What searching and browsing return."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

from hxman.core.items import Hit, Kind
from hxman.messages.notices import Notice

ReadingKind: TypeAlias = Literal["date", "place", "kind", "camera", "price", "without"]


class Preview(NamedTuple):
    """Which picture shows an item: its own, or for a caption the image that it describes.

    Attributes:
        id: What to give to `Collection.thumbnail`.
        version: It changes when the picture does, so a thumbnail may be kept until then.
    """

    id: int
    version: str


@dataclass(frozen=True)
class ItemDetails:
    """All that a collection knows of one item.

    Attributes:
        id: It stays the same while the item is indexed.
        kind: "image", "video", "recording" or "text".
        key: Your own name for it, if it has one.
        path: Its file. A text has none.
        text: The text that it is. A file has none.
        title: The text that it is, or a file's first caption.
        fields: The other columns of its table.
        labels: Its labels, in alphabetical order.
        captions: The texts that describe a file.
        taken: When it was taken, in ISO 8601. A corrected date may be only a year or a month.
        places: The names of where it was taken.
        keywords: The keywords and the people in its metadata.
        camera: The camera's name.
        seconds: How long a video or a recording plays.
        preview: The picture that shows it, if any does.
        waiting: It is not encoded yet.
        offline: Its drive is away.
        rating: From 1 to 5 stars, or -1 if it was rejected, as its metadata says.
        favourite: You or its metadata have marked it as a favourite.
        hidden: It shows only when hidden items are asked for.
    """

    id: int
    kind: Kind
    key: str | None
    path: str | None
    text: str | None
    title: str | None
    fields: dict[str, Any]
    labels: list[str]
    captions: list[str]
    taken: str | None
    places: list[str]
    keywords: list[str]
    camera: str | None
    seconds: float | None
    preview: Preview | None
    waiting: bool
    offline: bool
    rating: int | None = None
    favourite: bool = False
    hidden: bool = False


class HitDetails(NamedTuple):
    """What `search(details=True)` adds to a hit.

    Attributes:
        item: All that is known of the item.
        right: If the query is itself an item: whether this one is its partner, or shares a label
            with it. None where the collection cannot tell.
    """

    item: ItemDetails
    right: bool | None


@dataclass(frozen=True)
class Reading:
    """One thing that a search understood in its text. `str` gives its description in English.

    Attributes:
        kind: "date", "place", "kind", "camera", "price" or "without".
        text: The words as they were typed. Give them as `literal` to undo this reading alone.
        value: What they were taken for, such as "2015-07", "United States" or "price<30".
        remainder: The query without those words. It may be empty.
        description: A short phrase for the user, such as "date: 2015-07".
    """

    kind: ReadingKind
    text: str
    value: str
    remainder: str
    description: Notice

    def __str__(self) -> str:
        return str(self.description)


class SearchResults(list[Hit]):
    """A list of hits, the best first, with what else the search found out.

    A slice, a copy or a pickle of it is a plain list.

    Attributes:
        notices: Warnings about the search, such as that no item passes one of its filters.
        understood: The dates, places and so on that were read from the text, in its order.
        searched: How many items passed the filters. It is 0 if none of them could be ranked.
        milliseconds: How long it took to encode the query and to rank.
        strong: How many hits come before they turn weak, counted from the first page. It is 0 if
            nothing fits, and None where that cannot be told, as for a query with `add`.
        details: One for each hit if `details=True` was given, and otherwise none.
        facets: For each facet that was asked for, the number of items with each value, the
            commonest first. A range is named by the test that selects it, such as "10<=price<25".
    """

    def __init__(
        self,
        hits: Iterable[Hit] = (),
        *,
        searched: int = 0,
        milliseconds: float = 0,
        strong: int | None = None,
        count_total: Callable[[], int] = lambda: 0,
    ) -> None:
        super().__init__(hits)
        self.notices: list[Notice] = []
        self.understood: list[Reading] = []
        self.searched = searched
        self.milliseconds = milliseconds
        self.strong = strong
        self.details: list[HitDetails] = []
        self.facets: dict[str, dict[str, int]] = {}
        self._count_total = cache(count_total)

    @property
    def total(self) -> int:
        """How many items pass the filters and fit the query; with `group_by`, how many groups.

        Unless the search had `sort`, `facets` or `fitting`, it is counted when it is first read.
        """
        return self._count_total()

    def __reduce__(self) -> tuple[type[list[Hit]], tuple[list[Hit]]]:
        return list, (list(self),)


class ValueCount(NamedTuple):
    """A month, a folder, a place, a keyword or a suggestion, and how many items have it."""

    value: str
    items: int


@dataclass(frozen=True)
class Facets:
    """What the items that pass some filters can be counted by.

    Attributes:
        kinds: How many "images", "videos", "recordings" and "texts" pass, whatever `find` is.
        folders: The commonest folders first.
        places: The commonest places first.
        keywords: The commonest keywords first.
        unmet: The filters that no item at all passes.
    """

    kinds: dict[str, int]
    folders: list[ValueCount]
    places: list[ValueCount]
    keywords: list[ValueCount]
    unmet: list[Notice]


class Folder(NamedTuple):
    """A folder, how many items lie in it and below it, and whether it has such subfolders."""

    path: str
    items: int
    has_subfolders: bool


class FieldSummary(NamedTuple):
    """What one field holds: its commonest values or, if it has many numbers, their range."""

    name: str
    values: list[ValueCount]
    lowest: float | None = None
    highest: float | None = None


class Passage(NamedTuple):
    """Some words of a video or a recording, and the second at which they begin."""

    start: float
    text: str
