"""The API's routes. Their docstrings are their reference."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from hxman.collection.explaining import Explanation
from hxman.data.images import UnreadableImageError
from hxman.items import Hit
from hxman.web import schemas
from hxman.web.library import Library
from hxman.web.limits import Queue
from hxman.web.pictures import Size, as_jpeg

ItemId = Annotated[int, Path(ge=0, lt=2**63)]
Parameters = Annotated[schemas.Parameters, Query()]


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, which can also spell a file name that is in no valid encoding."""
        return json.dumps(content, default=_plain).encode()


class Jpeg(Response):
    media_type = "image/jpeg"


def _plain(value: Any) -> dict[str, Any]:
    if isinstance(value, Hit):
        return value.as_json()
    return dict(value) if isinstance(value, BaseModel) else asdict(value)


def search_routes(library: Library) -> APIRouter:
    api, queue = APIRouter(), Queue()

    async def answer(work: Callable[[], object]) -> Json:
        return Json(await queue.run(work))

    @api.get("/search", response_model=list[schemas.Hit])
    async def search_by_text(asked: Parameters) -> Json:
        """The best matches for a text, or for an item, as `hxman search --json` lists them."""
        return await answer(lambda: library.hits(asked))

    @api.post("/search", response_model=list[schemas.Hit])
    async def search_by_image(image: UploadFile, asked: Parameters) -> Json:
        """The same, for the picture in the multipart field `image`."""
        return await answer(lambda: library.hits(asked, image.file.read()))

    @api.post("/searches", response_model=list[schemas.Page])
    async def search_in_batch(batch: schemas.Batch) -> Json:
        """A page for each query, with captions, thumbnails and judgements."""
        return await answer(lambda: [library.page(query) for query in batch.queries])

    @api.post("/explain", response_model=Explanation)
    async def explain(question: schemas.Question) -> Json:
        """The codes of a query and of a result; with an HX_MAN model, also its attention."""
        return await answer(lambda: library.explain(question))

    @api.post("/uploads", response_model=schemas.Upload)
    async def upload(image: UploadFile) -> Json:
        """Keep the picture in the multipart field `image` for a while, as a part for queries."""
        return await answer(lambda: {"id": library.uploads.add(image.file.read())})

    return api


def item_routes(library: Library) -> APIRouter:
    api, queue = APIRouter(), Queue()  # Its own, so that searches never wait behind thumbnails.

    @api.get("/items", response_model=list[schemas.Item])
    async def items(asked: Annotated[schemas.Selection, Query()]) -> Json:
        """The items that were added last."""
        return Json(await queue.run(lambda: library.newest(asked)))

    @api.get("/items/{id}", response_model=schemas.Item)
    async def item(id: ItemId, collection: str | None = None) -> Json:
        """One item."""
        return Json(await queue.run(lambda: library.item(collection, id)))

    @api.get("/items/{id}/thumbnail", response_class=Jpeg)
    async def thumbnail(
        id: ItemId, collection: str | None = None, size: Size = "small", v: str | None = None
    ) -> Jpeg:
        """An image as a JPEG of 480 or 2,000 pixels at most. With `v`, a browser may keep it."""
        try:
            content = await queue.run(lambda: library.thumbnail(collection, id, size))
        except UnreadableImageError as error:
            raise HTTPException(404, str(error)) from error
        return Jpeg(content, headers={"Cache-Control": "private, max-age=604800"} if v else None)

    @api.get("/uploads/{id}", response_class=Jpeg)
    async def uploaded(id: str) -> Jpeg:
        """The thumbnail of an upload."""
        return Jpeg(await queue.run(lambda: as_jpeg(library.uploads[id], "small")))

    @api.get("/info", response_model=schemas.Info)
    async def info(collection: str | None = None) -> Json:
        """What a collection holds, and which files it could not index."""
        return Json(await queue.run(lambda: library.info(collection)))

    @api.get("/collections", response_model=list[schemas.Summary])
    async def collections() -> Json:
        """The collections that are served."""
        return Json(await queue.run(lambda: [*map(library.summary, library.names)]))

    @api.get("/health")
    async def health() -> dict[str, str]:
        """Answers at once, however busy the server is, and needs no token."""
        return {"status": "ok"}

    return api
