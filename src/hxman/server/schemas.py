"""What the API takes and gives. The docstrings are its reference."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from hxman.server import limits

Text = Annotated[str, Field(max_length=limits.QUERY_LENGTH)]
Texts = Annotated[list[Text], Field(max_length=limits.PARTS)]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Kind = Literal["images", "videos", "recordings", "texts"]


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


class Filters(Schema):
    collection: Text | None = None
    """Its name; by default the first."""
    find: Kind | None = None
    """By default texts for one image, and else all that is no text."""
    folder: Text | None = None
    """An absolute path, or the name of a folder at any depth. It may hold * and ?."""
    since: Text | None = None
    """Taken in or after 2024, 2024-06 or 2024-06-30."""
    until: Text | None = None
    """Taken in or before it."""
    label: Texts = Field(default_factory=list)
    """A label that results must have."""
    field: Texts = Field(default_factory=list)
    """NAME=VALUE, for a column of a pairs file."""
    where: Texts = Field(default_factory=list)
    """A test of a column, such as price<30, colour=grey|white or size!=XL."""
    place: Texts = Field(default_factory=list)
    """A town, a region or a country."""
    keyword: Texts = Field(default_factory=list)
    """A keyword, a person or a label."""


class Selection(Filters):
    k: int = Field(default=10, ge=1, le=limits.K)
    """How many results."""
    offset: int = Field(default=0, ge=0, le=limits.OFFSET)
    """How many to pass over first."""


class Stretch(Filters):
    k: int = Field(default=100, ge=1, le=limits.K)
    offset: int = Field(default=0, ge=0, lt=2**31)


class FacetQuery(Filters):
    q: Text = ""
    """Only names that hold this."""
    k: int = Field(default=10, ge=1, le=limits.K)
    """How many of each."""


class Options(Selection):
    mode: Literal["best", "hamming"] = "best"
    """Re-score a shortlist, or rank by the codes alone."""
    min_score: float | None = None
    """No lower scores."""
    exact: bool = False
    """On a cluster, score every code and not only the likely cells."""
    words: bool = True
    """Whether names, captions, keywords and places count too."""
    group_by: Text | None = None
    """A column: the best result for each of its values."""


class Parameters(Options):
    q: Text | None = None
    """The text to look for."""
    like: Id | None = None
    """An item to search with."""
    add: Texts = Field(default_factory=list)
    """More of this text. `2:snow` doubles its weight."""
    subtract: Texts = Field(default_factory=list)
    """Less of this text."""


class Part(Schema):
    """One of `text`, `item` and `upload`."""

    text: Text | None = None
    item: Id | None = None
    collection: Text | None = None
    """The one that holds the item; by default the one that is searched."""
    second: float = Field(default=0, ge=0)
    """Which moment of that item, if it is a video or a recording."""
    upload: Text | None = None
    """An id from /api/uploads."""
    weight: float = Field(default=1, ge=-1000, le=1000)
    """Below zero, the part is subtracted."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if [self.text, self.item, self.upload].count(None) != 2:
            raise ValueError("give exactly one of text, item and upload")
        return self


Parts = Annotated[list[Part], Field(min_length=1, max_length=limits.PARTS)]


class Query(Options):
    parts: Parts


class Refusal(Schema):
    detail: str
    """The reason, in one sentence."""


def first_fault(errors: Sequence[Any], skipped: int = 0) -> str:
    """In one sentence. So many names of where it lies are left out."""
    place = errors[0]["loc"]
    where = ".".join(map(str, place[skipped:])).lstrip("0123456789") or "".join(map(str, place[:1]))
    return f"{where}: {errors[0]['msg']}.".removeprefix(": ")


def _or_its_fault(given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    try:
        return validate(given)
    except ValidationError as error:
        if not info.data.get("partial"):
            raise
        return Refusal(detail=first_fault(error.errors()))


class Batch(Schema):
    partial: bool = False
    """A query that fails gives a refusal in the place of its page, and the others go on."""
    queries: list[Annotated[Query, WrapValidator(_or_its_fault)]] = Field(
        min_length=1, max_length=limits.BATCH
    )

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if (
            sum(query.offset + query.k for query in self.queries if isinstance(query, Query))
            > limits.BATCH_HITS
        ):
            raise ValueError(f"k and offset may add up to {limits.BATCH_HITS:,} at most")
        return self


class Question(Schema):
    parts: Parts
    """The query."""
    item: Id
    """The result to explain."""
    collection: Text | None = None


class Hit(Schema):
    """A file has a `path`, and a text has a `text`."""

    id: int
    path: str | None = None
    text: str | None = None
    score: float
    """A cosine, and what matching words add to it; higher is better."""
    distance: int
    """The Hamming distance; lower is better."""
    fields: dict[str, Any]
    kind: str
    key: str | None = None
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


class Item(Schema):
    id: int
    kind: str
    key: str | None
    path: str | None
    text: str | None
    fields: dict[str, Any]
    labels: list[str]
    captions: list[str]
    taken: str | None
    """When the camera took it, in ISO 8601."""
    places: list[str]
    keywords: list[str]
    camera: str | None
    seconds: float | None
    """How long it plays."""
    offline: bool
    """Its drive is away."""
    thumbnail: str | None
    """A URL, relative to the page: of the image, or of the image that a caption describes."""
    waiting: bool
    """It is not encoded yet."""


class Result(Item):
    start: float | None
    score: float
    distance: int
    matched: dict[str, list[str]]
    """Its texts that hold words of the query, by where they come from."""
    right: bool | None
    """If the query is an item: whether this is its partner, or shares a label with it."""


class Page(Schema):
    results: list[Result]
    searched: int
    """How many items passed the filters."""
    milliseconds: float
    strong: int | None
    """The results turn weak after so many, counted from the first page. Null if unknown."""
    notes: list[str]
    """Warnings about the query."""


class Upload(Schema):
    id: str


class Count(Schema):
    value: str
    count: int


class Facets(Schema):
    kinds: dict[str, int]
    """How many of each kind pass the filters."""
    folders: list[Count]
    places: list[Count]
    keywords: list[Count]
    unmet: list[str]
    """The filters that no item passes."""


class Record(Schema):
    """What is left out stays as it is."""

    key: str | None = None
    """Your own name for the item. In a batch it is required."""
    image: str | None = None
    """The picture in base64; or in a multipart batch, the name of the part that holds it."""
    text: str | None = None
    """Its words; or with no image, the text that it is."""
    fields: dict[str, Any] | None = None
    """These join those that it has. Null takes one away."""
    labels: list[str] | None = None


class Stored(Record):
    id: int
    kind: str


class Records(Schema):
    items: list[Any] = Field(max_length=limits.WRITES)
    """Each is a Record."""


class KeyList(Schema):
    keys: list[Any] = Field(max_length=limits.WRITES)


class Outcome(Schema):
    key: str | None
    status: Literal["added", "updated", "unchanged", "deleted", "absent", "failed"]
    reason: str | None = None


class NewFolder(Schema):
    path: Text
    """On the server's machine."""
    extras: Texts = Field(default_factory=list)
    """As for --with."""
    collection: Text | None = None


class SignIn(Schema):
    token: Text


class Session(Schema):
    writes: bool
    adds_folders: bool
    downloads: bool
    """Whether originals are served."""
    extras: list[str]
    """What --with could name here."""


class Step(Schema):
    what: str
    done: int
    total: int
    seconds_left: float | None


class Activity(Schema):
    """What this server is doing to a collection."""

    adding: list[str]
    step: Step | None
    failure: str | None
    """Why the last folder could not be added."""


class Outline(Schema):
    name: str
    images: int = 0
    texts: int = 0
    videos: int = 0
    recordings: int = 0
    bits: int = 0
    model: str = ""
    trained: bool = False
    waiting: int = 0
    """How many more files are known by their words, and are yet to be encoded."""
    seconds_left: int | None = None
    """For those, while a run is at work on them."""


class Summary(Outline):
    exists: bool = True
    skipped_count: int = 0
    command: str
    """What indexes into it."""
    activity: Activity


class Info(Outline):
    collection: str
    """Its folder, or its URL."""
    model_id: str
    """Codes can be compared only where this is the same."""
    earlier_copies: list[str]
    """The copies that upgrades have set aside."""
    backbone: str
    fast: bool
    sources: list[str]
    offline: list[str]
    """The sources whose drive is away."""
    with_: list[str] = Field(alias="with")
    unexamined: dict[str, int]
    missing_parts: list[str]
    unfinished_copy_of: str | None
    excluded: dict[str, list[str]]
    skipped: dict[str, str]
    """Why each file could not be indexed."""
    passed_over: dict[str, int]
    """How many files of each other kind its folders hold."""
