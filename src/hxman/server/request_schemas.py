"""What the API takes: a URL's parameters, and bodies. The docstrings are its reference."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
    model_validator,
)

from hxman.core.search_options import FilterOptions, SearchOptions, Spelling, spellings
from hxman.messages.notices import Notice, notice
from hxman.server import limits

ShortText = Annotated[str, Field(max_length=limits.QUERY_LENGTH)]
ShortTexts = Annotated[list[ShortText], Field(max_length=limits.PARTS)]
Repeated = Annotated[
    list[ShortText],
    Field(max_length=limits.REPEATS),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]
ItemId = Annotated[int, Field(ge=0, lt=2**63)]


class ApiSchema(BaseModel):
    """The base of all that the API takes and gives."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


Schema = TypeVar("Schema", bound=ApiSchema)


def _with_options(options: type) -> Callable[[type[Schema]], type[Schema]]:
    """Give a schema a member for each of these search options that it does not declare itself."""

    def extend(schema: type[Schema]) -> type[Schema]:
        members: dict[str, Any] = {}
        for keyword, spelling in spellings(options).items():
            name = spelling.name or keyword
            if name not in schema.model_fields:
                members[name] = _member(spelling)
        return create_model(schema.__name__, __base__=schema, __doc__=schema.__doc__, **members)

    return extend


def _member(spelling: Spelling) -> tuple[Any, Any]:
    if spelling.typed_as == list[str]:
        return Repeated, Field(default_factory=list, description=spelling.help)
    annotation: Any = ShortText if spelling.typed_as is str else spelling.typed_as
    if spelling.default is None:
        annotation = annotation | None
    return annotation, Field(default=spelling.default, description=spelling.help)


@_with_options(FilterOptions)
class FilterParameters(ApiSchema):
    """Which collection is asked, and which of its items may be returned."""

    collection: ShortText | None = None
    """The collection's name. By default it is the first that is served."""


class ListParameters(FilterParameters):
    """One page of a list of items."""

    k: int = Field(default=10, ge=1, le=limits.K)
    """How many results to return."""
    offset: int = Field(default=0, ge=0, le=limits.OFFSET)
    """How many results to skip, to get a later page."""


class MonthParameters(FilterParameters):
    """One page of a month's items."""

    k: int = Field(default=100, ge=1, le=limits.K)
    """How many items to return."""
    offset: int = Field(default=0, ge=0, lt=2**31)
    """How many items to skip, to get a later page."""


class SuggestionParameters(FilterParameters):
    """A query that is being typed."""

    q: ShortText = ""
    """What has been typed so far."""
    k: int = Field(default=5, ge=1, le=limits.SUGGESTIONS)
    """How many suggestions to return."""


class FolderParameters(FilterParameters):
    """One level of the tree of folders."""

    parent: ShortText | None = None
    """The folder whose subfolders to list. By default the topmost are listed."""


class FacetParameters(FilterParameters):
    """Which folders, places and keywords to count."""

    q: ShortText = ""
    """Count only the names that hold this text."""
    k: int = Field(default=10, ge=1, le=limits.K)
    """How many of each to return."""


@_with_options(SearchOptions)
class RankingParameters(ListParameters):
    """What a search in a URL and one in a batch have in common."""

    q: ShortText | None = None
    """The text to look for. Without any query, the items that pass the filters are listed."""
    similar: ShortText | None = None
    """In place of a query: the key of an item, to find others like it."""


class SearchParameters(RankingParameters):
    """A search in a URL."""

    like: ItemId | None = None
    """The id of an item to search with."""
    add: ShortTexts = Field(default_factory=list)
    """More of this text. `2:snow` doubles its weight."""
    subtract: ShortTexts = Field(default_factory=list)
    """Less of this text."""


class PartBody(ApiSchema):
    """One part of a query. It has exactly one of `text`, `item` and `upload`."""

    text: ShortText | None = None
    """A text to look for."""
    item: ItemId | None = None
    """The id of an item to search with."""
    collection: ShortText | None = None
    """The collection that holds the item. By default it is the one that is searched."""
    second: float = Field(default=0, ge=0)
    """Which moment of that item, if it is a video or a recording."""
    upload: ShortText | None = None
    """The id of a picture from `/api/uploads`."""
    weight: float = Field(default=1, ge=-1000, le=1000)
    """How much it counts. Below zero, the part is subtracted."""

    @model_validator(mode="after")
    def _check_it_is_one_thing(self) -> Self:
        given = [value for value in (self.text, self.item, self.upload) if value is not None]
        if len(given) != 1:
            raise ValueError("give exactly one of text, item and upload")
        return self


class QueryBody(RankingParameters):
    """One search of a batch."""

    parts: list[PartBody] = Field(default_factory=list, max_length=limits.PARTS)
    """The query, or more of it beside `q`."""
    vector: list[float] | None = Field(default=None, max_length=limits.VECTOR_WIDTH)
    """An embedding to search with, in the backbone's space."""
    total: bool = True
    """Whether to count what fits. A plain search is quicker without."""


def first_fault(errors: Sequence[Any], skipped_levels: int = 0) -> Notice:
    """Describe the first of pydantic's errors, without the outermost levels of where it lies."""
    error = errors[0]
    levels = [str(level) for level in error["loc"]]
    # For broken JSON the only level within the body is a position, which tells nobody much.
    place = ".".join(levels[skipped_levels:]).lstrip("0123456789")
    if not place and levels:
        place = levels[0]
    if not place:
        return notice("http.invalid_request", problem=error["msg"], type=error["type"])
    return notice("http.invalid_member", place=place, problem=error["msg"], type=error["type"])


def _query_or_its_fault(
    given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
) -> Any:
    """In a partial batch, a notice takes the place of a query that is not valid."""
    try:
        return validate(given)
    except ValidationError as error:
        if not info.data.get("partial"):
            raise
        return first_fault(error.errors())


class BatchBody(ApiSchema):
    """Several searches."""

    partial: bool = False
    """A query that fails gives a refusal in the place of its page, and the others go on."""
    queries: list[Annotated[QueryBody, WrapValidator(_query_or_its_fault)]] = Field(
        min_length=1, max_length=limits.BATCH
    )
    """The searches, which are answered in this order."""

    @model_validator(mode="after")
    def _check_it_is_bounded(self) -> Self:
        valid = [query for query in self.queries if isinstance(query, QueryBody)]
        if sum(query.offset + query.k for query in valid) > limits.BATCH_HITS:
            raise ValueError(f"k and offset may add up to {limits.BATCH_HITS:,} at most")
        return self


class ExplainBody(QueryBody):
    """A search, and one of its results. Its options decide how its text is parsed."""

    item: ItemId
    """The id of the result to explain."""


class ItemBody(ApiSchema):
    """An item to add or to change. What is left out stays as it is."""

    key: str | None = None
    """Your own name for the item. In a batch it is required."""
    image: str | None = None
    """The picture in base64; or in a multipart batch, the name of the part that holds it."""
    text: str | None = None
    """Its caption; or with no image, the text that it is."""
    fields: dict[str, Any] | None = None
    """These join those that it has. Null takes one away."""
    labels: list[str] | None = None
    """These take the place of those that it has."""


class UpsertBody(ApiSchema):
    """Items to add or to change."""

    items: list[Any] = Field(max_length=limits.WRITES)
    """Each is an `ItemBody`."""


class DeleteBody(ApiSchema):
    """Items to delete."""

    keys: list[Any] | None = Field(default=None, max_length=limits.WRITES)
    """Their keys."""
    where: Repeated = Field(default_factory=list)
    """Filter expressions, in place of keys. Only items that have a key are deleted."""


class SettingsBody(ApiSchema):
    """Changes to a collection's settings. Null restores a default."""

    searched: list[str] | None = None
    """The fields in which a query's words are looked for."""
    returned: list[str] | None = None
    """The fields that a hit shows."""
    public: list[str] | None = None
    """The fields that a visitor's token may see, filter, sort and count by."""
    synonyms: list[str | list[str]] | None = None
    """Rules such as `sofa, couch` or `footwear => shoes, sandals`."""
    boosts: dict[str, float] | None = None
    """For each filter expression, how much the items that pass it rise or sink."""
    owners: dict[str, Literal["live", "feed"]] | None = None
    """For each field, whether writes by key or the table have the last word."""


class TokenBody(ApiSchema):
    """What a visitor's token is to grant."""

    where: Repeated = Field(default_factory=list)
    """Filter expressions that every request with it must pass."""
    expires_in: float = 86_400
    """How long it lasts, in seconds."""


class AnnotationsBody(ApiSchema):
    """What to say of some items. What is left out stays as it is."""

    ids: list[ItemId] = Field(max_length=limits.WRITES)
    """The items' ids. If one is unknown, nothing changes."""
    add_keywords: list[ShortText] = Field(default_factory=list)
    """An album is a keyword."""
    remove_keywords: list[ShortText] = Field(default_factory=list)
    favourite: bool | None = None
    hidden: bool | None = None
    taken: ShortText | None = None
    """The right date, such as `1987-08`. An empty text goes back to the file's."""


class ShareBody(FilterParameters):
    """What a shared link is to show."""

    name: ShortText = ""
    """What its page is called."""
    expires_in: float | None = None
    """How long it lasts, in seconds. By default it is ten years."""


class ClicksBody(ApiSchema):
    """Clicks to learn from."""

    clicks: list[Any]
    """Each is an object with `query`, `key` and perhaps `count`."""


class FolderBody(ApiSchema):
    """A folder to index."""

    path: ShortText
    """Its path on the server's machine."""
    extras: ShortTexts = Field(default_factory=list)
    """What else to turn on, as `hxman index --with` names it."""
    collection: ShortText | None = None
    """The collection's name. By default it is the first that is served."""


class SignInBody(ApiSchema):
    """What a browser shows to sign in."""

    token: ShortText
    """The server's token, or its write token."""
