"""What the API takes and gives. The docstrings are its reference."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hxman.web import limits

Text = Annotated[str, Field(max_length=limits.QUERY_LENGTH)]
Texts = Annotated[list[Text], Field(max_length=limits.PARTS)]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Kind = Literal["images", "texts"]


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


class Selection(Schema):
    collection: Text | None = None
    """Its name; by default the first."""
    k: int = Field(default=10, ge=1, le=limits.K)
    """How many results."""
    offset: int = Field(default=0, ge=0, le=limits.OFFSET)
    """How many to pass over first."""
    find: Kind | None = None
    """By default texts for one image, and else images."""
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


class Batch(Schema):
    queries: list[Query] = Field(min_length=1, max_length=limits.BATCH)

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if sum(query.offset + query.k for query in self.queries) > limits.BATCH_HITS:
            raise ValueError(f"k and offset may add up to {limits.BATCH_HITS:,} at most")
        return self


class Question(Schema):
    parts: Parts
    """The query."""
    item: Id
    """The result to explain."""
    collection: Text | None = None


class Hit(Schema):
    """An image has a `path`, and a text has a `text`."""

    id: int
    path: str | None = None
    text: str | None = None
    score: float
    """A cosine, and what matching words add to it; higher is better."""
    distance: int
    """The Hamming distance; lower is better."""
    fields: dict[str, Any]
    kind: str
    image: str | None = None
    """The image that a caption describes."""
    matched: dict[str, list[str]] = Field(default_factory=dict)
    """Its texts that hold words of the query, by where they come from."""
    waiting: bool = False
    """It is not encoded yet, and its words alone have found it."""


class Item(Schema):
    id: int
    path: str | None
    text: str | None
    fields: dict[str, Any]
    labels: list[str]
    captions: list[str]
    taken: str | None
    """When the camera took it, in ISO 8601."""
    thumbnail: str | None
    """A URL, relative to the page: of the image, or of the image that a caption describes."""
    waiting: bool
    """It is not encoded yet."""


class Result(Item):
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


class Outline(Schema):
    name: str
    images: int
    texts: int
    bits: int
    model: str
    trained: bool
    waiting: int
    """How many more images are known by their words, and are yet to be encoded."""
    seconds_left: int | None
    """For those, while a run is at work on them."""


class Summary(Outline):
    skipped_count: int


class Info(Outline):
    collection: str
    """Its folder, or its URL."""
    backbone: str
    fast: bool
    sources: list[str]
    excluded: dict[str, list[str]]
    skipped: dict[str, str]
    """Why each file could not be indexed."""
    passed_over: dict[str, int]
    """How many files of each other kind its folders hold."""
