"""Searches."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, UploadFile
from pydantic import ValidationError

from hxman.messages.errors import HxmanError
from hxman.search.explain import Explanation
from hxman.server import schemas
from hxman.server.answers import Json
from hxman.server.library import Library
from hxman.server.limits import Queue

Parameters = Annotated[schemas.Parameters, Query()]


def routes(library: Library) -> APIRouter:
    api, queue = APIRouter(prefix="/api"), Queue()

    async def answer(work: Callable[[], object]) -> Json:
        return Json(await queue.run(work))

    @api.get("/search", response_model=list[schemas.Hit])
    async def search_by_text(asked: Parameters) -> Json:
        """The best matches for a text, or for an item, as `hxman search --json` lists them."""
        return await answer(lambda: library.hits(asked))

    @api.post("/search", response_model=list[schemas.Hit])
    async def search_by_image(image: UploadFile, asked: Parameters, request: Request) -> Json:
        """The same, for the picture in the multipart field `image`. Options may be fields too."""
        asked = await _with_form(asked, request)
        return await answer(lambda: library.hits(asked, image.file.read()))

    @api.post("/searches", response_model=list[schemas.Page | schemas.Refusal])
    async def search_in_batch(batch: schemas.Batch) -> Json:
        """A page for each query, with captions, thumbnails and judgements."""
        return await answer(lambda: [_page(library, q, batch.partial) for q in batch.queries])

    @api.post("/explain", response_model=Explanation)
    async def explain(question: schemas.Question) -> Json:
        """The codes of a query and of a result; with an HX_MAN model, also its attention."""
        return await answer(lambda: library.explain(question))

    @api.post("/uploads", response_model=schemas.Upload)
    async def upload(image: UploadFile) -> Json:
        """Keep the picture in the multipart field `image` for a while, as a part for queries."""
        return await answer(lambda: {"id": library.uploads.add(image.file.read())})

    return api


async def _with_form(asked: schemas.Parameters, request: Request) -> schemas.Parameters:
    """Fields that are no options, such as a form's button, are passed over."""
    form, options = await request.form(), asked.model_dump()
    for name in form.keys() & options.keys():
        if isinstance(options[name], list):
            options[name] += form.getlist(name)
        elif request.query_params.get(name, form[name]) != form[name]:
            raise HTTPException(422, f"{name} is both in the URL and in the form; give one.")
        elif form[name] != "":
            options[name] = form[name]
    try:
        return schemas.Parameters.model_validate(options)
    except ValidationError as error:
        raise HTTPException(422, schemas.first_fault(error.errors())) from None


def _page(
    library: Library, query: schemas.Query | schemas.Refusal, fails_alone: bool
) -> schemas.Page | schemas.Refusal:
    if isinstance(query, schemas.Refusal):
        return query
    try:
        return library.page(query)
    except (HxmanError, HTTPException) as error:
        if not fails_alone:
            raise
        reason = error.detail if isinstance(error, HTTPException) else str(error)
        return schemas.Refusal.model_construct(detail=library.completed(reason, query.collection))
