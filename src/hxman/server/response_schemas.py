"""What the API gives. The docstrings are its reference.

The routes answer with plain dictionaries, which are quicker and can hold any file name. A test
checks those against these schemas.
"""

from typing import Any, Literal

from pydantic import Field

from hxman.server.request_schemas import ApiSchema


class NoticeJson(ApiSchema):
    """A warning, or the reason for a refusal."""

    detail: str
    """One sentence. It is in English, unless the request has the header `Hxman-Language: zh`."""
    code: str
    """Its name, which stays the same when the sentence is reworded."""
    parameters: dict[str, Any]
    """What the sentence is made from. One may itself have a `code` and `parameters`."""


class HitJson(ApiSchema):
    """One result of a search. A file has a `path`, and a text has a `text`."""

    id: int
    """It stays the same while the item is indexed."""
    path: str | None = None
    text: str | None = None
    score: float
    """A cosine, and what matching words add to it; higher is better."""
    distance: int
    """The Hamming distance between the codes; lower is better."""
    fields: dict[str, Any]
    """The other columns of its table."""
    kind: str
    """image, video, recording or text."""
    key: str | None = None
    """Your own name for it."""
    start: float | None = None
    """Seconds to the best moment of a video or a recording."""
    offline: bool = False
    """Its drive is away."""
    image: str | None = None
    """The image that a caption describes."""
    matched: dict[str, list[str]] = Field(default_factory=dict)
    """Its texts that hold words of the query, by where they come from."""
    waiting: bool = False
    """It is not encoded yet, and its words alone have found it."""
    near: bool = False
    """It has a number that is one character off the query's, and not the number itself."""
    title: str | None = None
    """The text that it is, or a file's first caption."""
    labels: list[str] = Field(default_factory=list)
    """Its labels, as they were typed."""


class ItemJson(ApiSchema):
    """All that is known of an item. A file has a `path`, and a text has a `text`."""

    id: int
    """It stays the same while the item is indexed."""
    kind: str
    """image, video, recording or text."""
    key: str | None
    """Your own name for it."""
    path: str | None
    text: str | None
    title: str | None
    """The text that it is, or a file's first caption."""
    fields: dict[str, Any]
    """The other columns of its table."""
    labels: list[str]
    captions: list[str]
    """The texts that describe a file."""
    taken: str | None
    """When the camera took it, in ISO 8601."""
    places: list[str]
    """The names of where it was taken."""
    keywords: list[str]
    """The keywords and the people in its metadata."""
    camera: str | None
    seconds: float | None
    """How long it plays."""
    offline: bool
    """Its drive is away."""
    thumbnail: str | None
    """A URL, relative to the page: of the image, or of the image that a caption describes."""
    waiting: bool
    """It is not encoded yet."""
    rating: int | None
    """From 1 to 5 stars, or -1 if it was rejected."""
    favourite: bool
    hidden: bool


class ResultJson(ItemJson):
    """An item as the result of a search in a batch."""

    start: float | None
    """Seconds to the best moment of a video or a recording."""
    score: float
    """A cosine, and what matching words add to it; higher is better."""
    distance: int
    """The Hamming distance between the codes; lower is better."""
    matched: dict[str, list[str]]
    """Its texts that hold words of the query, by where they come from."""
    near: bool
    """It has a number that is one character off the query's, and not the number itself."""
    right: bool | None
    """If the query is an item: whether this is its partner, or shares a label with it."""


class ReadingJson(ApiSchema):
    """One thing that a search understood in its text."""

    kind: str
    """What sort of thing it is, such as date, place or without."""
    text: str
    """The words as they were typed. Give them as `literal` to undo this reading alone."""
    value: str
    """What they were taken for, such as `2015-07`."""
    remainder: str
    """The query without those words. It may be empty."""
    description: str
    """A short phrase for the user, in the language of the request."""


class PageJson(ApiSchema):
    """The answer to one search of a batch."""

    results: list[ResultJson]
    """The best first."""
    total: int | None
    """How many items pass the filters and fit the query. It is null if it was not asked for."""
    facets: dict[str, dict[str, int]]
    """For each facet, how many of those have each value. A range is named by its filter."""
    understood: list[ReadingJson]
    """The dates, places and so on that were read from the first part's text, in its order."""
    searched: int
    """How many items passed the filters."""
    milliseconds: float
    """How long it took to encode the query and to rank."""
    strong: int | None
    """The results turn weak after so many, counted from the first page. It is 0 if nothing fits,
    and null if that cannot be told."""
    notes: list[str]
    """Warnings about the search, as sentences."""
    notices: list[NoticeJson]
    """The same warnings, with their codes."""


class SideJson(ApiSchema):
    """A query or an item, as the model sees it."""

    bits: str
    """Its code in zeros and ones, first bit first."""
    model_id: str
    """The id of the model that made the code."""
    regions: list[list[float]] | None
    """An HX_MAN model's attention over a picture, row by row."""
    words: list[tuple[str, float]] | None
    """Its attention over a text. A token that stands for none of the text is empty."""


class ExplanationJson(ApiSchema):
    """Why an item answers a query."""

    query: SideJson
    item: SideJson


class UploadJson(ApiSchema):
    """A picture that the server keeps for a while."""

    id: str
    """What to give as a part's `upload`."""


class CountJson(ApiSchema):
    """A month, a folder, a place, a keyword or a suggestion, and how many items have it."""

    value: str
    count: int


class FacetsJson(ApiSchema):
    """What the items that pass the filters can be counted by. The commonest come first."""

    kinds: dict[str, int]
    """How many of each kind pass the filters."""
    folders: list[CountJson]
    places: list[CountJson]
    keywords: list[CountJson]
    unmet: list[str]
    """The filters that no item passes, in words."""


class FieldJson(ApiSchema):
    """What one field holds: its commonest values or, if it has many numbers, their range."""

    name: str
    values: list[CountJson]
    lowest: float | None
    highest: float | None


class FolderJson(ApiSchema):
    """A folder, and how many items lie in it and below it."""

    path: str
    items: int
    has_subfolders: bool


class PassageJson(ApiSchema):
    """Some words of a video or a recording."""

    start: float
    """In seconds."""
    text: str


class PlaybackJson(ApiSchema):
    """How far the making of a playable copy has come."""

    ready: bool
    second: float


class AnnotatedJson(ApiSchema):
    """How many items were annotated."""

    annotated: int


class ShareJson(ApiSchema):
    """A shared link."""

    id: str
    name: str
    filters: dict[str, Any]
    expires_at: float
    """In seconds since 1970."""
    token: str
    link: str
    """Its address, relative to the page."""


class SharedJson(ApiSchema):
    """The name of a shared link. It is null for any other token."""

    name: str | None


class SourceJson(ApiSchema):
    """A folder or a table that was indexed."""

    path: str
    items: int
    """How many of its items are encoded."""
    waiting: int
    unfinished: bool
    """Whether its indexing is under way, or was stopped."""
    offline: bool
    skipped: dict[str, str]
    """Why each of some files could not be indexed."""


class DuplicateJson(ApiSchema):
    """One photo of a group of near-identical ones."""

    item: ItemJson
    width: int
    height: int
    bytes: int


class KeyedItemJson(ApiSchema):
    """An item that has a key."""

    key: str
    id: int
    kind: str
    """image, video, recording or text."""
    text: str | None
    """Its caption, or the text that it is."""
    fields: dict[str, Any]
    labels: list[str]


class OutcomeJson(ApiSchema):
    """What became of one item of a write."""

    key: str | None
    status: Literal["added", "updated", "unchanged", "deleted", "absent", "failed"]
    reason: str | None = None
    """Why it failed."""


class SettingsJson(ApiSchema):
    """A collection's settings. Null stands for a default."""

    searched: list[str] | None
    returned: list[str] | None
    public: list[str] | None
    synonyms: list[str]
    boosts: dict[str, float]
    owners: dict[str, str]


class TokenJson(ApiSchema):
    """A visitor's token."""

    token: str
    """Send it as a Bearer token."""


class QueryGainJson(ApiSchema):
    """The nDCG@10 of some queries, for which the clicked items count as right."""

    queries: int
    before: float
    after: float
    noise: float
    """Two standard errors of the gain."""


class ClickReportJson(ApiSchema):
    """What was learned from clicks."""

    queries: int
    unknown_keys: int
    """How many of the clicked keys no item has."""
    reach: float
    """From 0 to 1, how much a query's clicks count for others that share its words."""
    clicked: QueryGainJson
    """On the queries that were learned, by the same clicks."""
    held_out: QueryGainJson | None
    """On queries whose clicks were kept from it, if there are enough."""


class VersionJson(ApiSchema):
    """The release that is running."""

    version: str


class SessionJson(ApiSchema):
    """What the caller may do."""

    writes: bool
    """Whether it may write by key."""
    adds_folders: bool
    """Whether it may have a folder indexed, and may annotate and share."""
    signed_in: bool
    """Whether a cookie lets it in, so that it can sign out."""
    downloads: bool
    """Whether it is given originals."""
    extras: list[str]
    """What `hxman index --with` could name on the server's machine."""


class StepJson(ApiSchema):
    """How far one stage of indexing has come."""

    what: str
    """The name of the stage."""
    done: int
    total: int
    seconds_left: float | None


class ActivityJson(ApiSchema):
    """What this server is doing to a collection."""

    adding: list[str]
    """The folders that are being indexed, or wait for that."""
    step: StepJson | None
    failure: str | None
    """Why the last folder could not be added."""


class _CountsJson(ApiSchema):
    name: str
    """What `collection=` calls it."""
    images: int
    texts: int
    videos: int
    recordings: int
    bits: int
    """The length of a code."""
    model: str
    """The name of the method that makes the codes."""
    trained: bool
    waiting: int
    """How many more files are known by their words, and are yet to be encoded."""
    unfinished: int
    """How many sources are being indexed, or were stopped before their end."""
    with_: list[str] = Field(alias="with")
    """What `hxman index --with` has turned on."""
    seconds_left: int | None
    """For the waiting files, while a run is at work on them."""


class SummaryJson(_CountsJson):
    """One served collection, in short."""

    exists: bool
    """False until something has been indexed or written."""
    skipped_count: int
    """How many files could not be indexed."""
    command: str
    """The command that indexes into it."""
    activity: ActivityJson


class InfoJson(_CountsJson):
    """What a collection holds, where that comes from, and what could not be indexed."""

    collection: str
    """Its folder, or its URL."""
    model_id: str
    """Codes can be compared only where this is the same."""
    pair_codes: bool
    """Whether a picture with a title or a caption has one code from both."""
    earlier_copies: list[str]
    """The copies that upgrades have set aside."""
    backbone: str
    """The network that reads pictures and texts."""
    fast: bool
    """Whether the backbone runs in its quicker, less accurate form."""
    sources: list[str]
    offline: list[str]
    """The sources whose drive is away."""
    unexamined: dict[str, int]
    """How many items wait for OCR (`writing`), transcription (`speech`) and `meaning`."""
    missing_parts: list[str]
    """The parts of a run in parts that have not finished."""
    unfinished_copy_of: str | None
    """The collection that this is being copied from."""
    excluded: dict[str, list[str]]
    """Each source's patterns of files to leave out."""
    skipped: dict[str, str]
    """Why each file could not be indexed."""
    passed_over: dict[str, int]
    """How many files of each other kind its folders hold."""
