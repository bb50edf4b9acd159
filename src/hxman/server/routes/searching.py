"""The routes that search."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, UploadFile
from pydantic import ValidationError

from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice
from hxman.server.answers import JsonAnswer, JsonObject, notice_json
from hxman.server.library import Library
from hxman.server.limits import WorkQueue
from hxman.server.refusals import RefusalError
from hxman.server.request_schemas import (
    BatchBody,
    ExplainBody,
    QueryBody,
    SearchParameters,
    SuggestionParameters,
    first_fault,
)
from hxman.server.response_schemas import (
    CountJson,
    ExplanationJson,
    HitJson,
    NoticeJson,
    PageJson,
    UploadJson,
)
from hxman.server.visitors import Visible

SearchInUrl = Annotated[SearchParameters, Query()]


def routes() -> APIRouter:
    """Make the routes that search, which share one queue."""
    api = APIRouter(prefix="/api")
    queue = WorkQueue()

    @api.get("/search", response_model=list[HitJson])
    async def search_by_text(asked: SearchInUrl, library: Visible) -> JsonAnswer:
        """Find the best matches for the text `q`, or for the item `like`.

        The answer is the list that `hxman search --json` prints, the best first.
        """
        return JsonAnswer(await queue.run(lambda: library.hits(asked)))

    @api.post("/search", response_model=list[HitJson])
    async def search_by_image(
        image: UploadFile, asked: SearchInUrl, request: Request, library: Visible
    ) -> JsonAnswer:
        """Find the best matches for the picture in the multipart field `image`.

        The options may be in the URL, or be fields of the same form.
        """
        asked = await _with_form_fields(asked, request)
        return JsonAnswer(await queue.run(lambda: library.hits(asked, image.file.read())))

    @api.post("/searches", response_model=list[PageJson | NoticeJson])
    async def search_in_batch(batch: BatchBody, library: Visible) -> JsonAnswer:
        """Answer several searches, each with a page of results.

        A page has more than `/api/search` gives: a total, facets, captions, metadata, thumbnails'
        URLs, warnings, what was understood in the text, and where the matches turn weak. One bad
        query fails the batch, unless that is `partial`.
        """

        def pages() -> list[JsonObject]:
            return [_page(library, query, batch.partial) for query in batch.queries]

        return JsonAnswer(await queue.run(pages))

    @api.get("/suggestions", response_model=list[CountJson])
    async def suggest(
        asked: Annotated[SuggestionParameters, Query()], library: Visible
    ) -> JsonAnswer:
        """Complete a query that is being typed. Each count is of the items that have its words."""
        return JsonAnswer(await queue.run(lambda: library.suggestions(asked)))

    @api.post("/explain", response_model=ExplanationJson)
    async def explain(asked: ExplainBody, library: Visible) -> JsonAnswer:
        """Show why an item answers a query.

        The answer has the codes of both and, with an HX_MAN model, the regions and the words
        that it attended to.
        """
        return JsonAnswer(await queue.run(lambda: library.explain(asked)))

    @api.post("/uploads", response_model=UploadJson)
    async def upload(image: UploadFile, library: Visible) -> JsonAnswer:
        """Keep the picture in the multipart field `image` in memory, as a part for queries.

        It is forgotten when the server stops, or when later uploads need its room.
        """
        upload_id = await queue.run(lambda: library.uploads.add(image.file.read()))
        return JsonAnswer({"id": upload_id})

    return api


async def _with_form_fields(asked: SearchParameters, request: Request) -> SearchParameters:
    """Fields that are no options, such as a form's button, are ignored."""
    form = await request.form()
    options = asked.model_dump()
    for name in form.keys() & options.keys():
        if isinstance(options[name], list):
            options[name] += form.getlist(name)
        elif request.query_params.get(name, form[name]) != form[name]:
            raise RefusalError("http.in_url_and_form", 422, name=name)
        elif form[name] != "":
            options[name] = form[name]
    try:
        return SearchParameters.model_validate(options)
    except ValidationError as error:
        raise RefusalError.of(first_fault(error.errors()), 422) from None


def _page(library: Library, query: QueryBody | Notice, fails_alone: bool) -> JsonObject:
    if isinstance(query, Notice):
        return notice_json(query)
    try:
        return library.page(query)
    except HxmanError as error:
        if not fails_alone:
            raise
        return library.told(error.notice, query.collection)
