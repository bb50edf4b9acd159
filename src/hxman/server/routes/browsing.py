"""Items without a query, their pictures and their files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response

from hxman.media.image.files import UnreadableImageError
from hxman.server import limits, schemas
from hxman.server.access import rights_of
from hxman.server.answers import Jpeg, Json
from hxman.server.archives import archive
from hxman.server.downloads import download
from hxman.server.indexed_files import NotAsIndexedError
from hxman.server.library import Library
from hxman.server.pictures import Size, reduced

ItemId = Annotated[int, Path(ge=0, lt=2**63)]
Month = Annotated[str, Path(pattern=r"^(\d{4}-\d\d|undated)$")]


def routes(library: Library) -> APIRouter:
    api, queue = APIRouter(prefix="/api"), limits.Queue()

    @api.get("/items", response_model=list[schemas.Item])
    async def items(asked: Annotated[schemas.Selection, Query()]) -> Json:
        """The items that were added last."""
        return Json(await queue.run(lambda: library.newest(asked)))

    @api.get("/items/{id}", response_model=schemas.Item)
    async def item(id: ItemId, collection: str | None = None) -> Json:
        """One item."""
        return Json(await queue.run(lambda: library.item(collection, id)))

    @api.get("/months", response_model=list[schemas.Count])
    async def months(asked: Annotated[schemas.Filters, Query()]) -> Json:
        """How many items each month has, the latest first; and then those that are `undated`."""
        return Json(await queue.run(lambda: library.months(asked)))

    @api.get("/months/{month}", response_model=list[schemas.Item])
    async def month(month: Month, asked: Annotated[schemas.Stretch, Query()]) -> Json:
        """The items of one of those, the latest first."""
        return Json(await queue.run(lambda: library.in_month(month, asked)))

    @api.get("/facets", response_model=schemas.Facets)
    async def facets(asked: Annotated[schemas.FacetQuery, Query()]) -> Json:
        """The commonest folders, places and keywords of the items that pass, with their counts."""
        return Json(await queue.run(lambda: library.facets(asked)))

    return api


def file_routes(library: Library) -> APIRouter:
    api, queue = APIRouter(prefix="/api"), limits.Queue(limits.PICTURES_WAITING)  # Its own.

    def check_downloads(request: Request) -> None:
        if not rights_of(request).downloads:
            raise HTTPException(403, "This server gives no originals; start it with --originals.")

    @api.get("/items/{id}/thumbnail", response_class=Jpeg)
    async def thumbnail(
        id: ItemId,
        collection: str | None = None,
        size: Size = "small",
        at: Annotated[float | None, Query(ge=0, le=10**7)] = None,
        v: str | None = None,
    ) -> Jpeg:
        """A JPEG of 360 or 2,000 pixels at most; of a video, `at` a second. `v` lets it be kept."""
        with _unreadable_as_not_found():
            content = await queue.run(lambda: library.thumbnail(collection, id, size, at))
        is_kept = v and size == "small"  # Asking for a large one tells that its file has gone.
        return Jpeg(
            content, headers={"Cache-Control": "private, max-age=604800"} if is_kept else None
        )

    @api.get("/items/{id}/original", response_class=Response)
    async def original(id: ItemId, request: Request, collection: str | None = None) -> Response:
        """Its own file, whole or a range of it, unless that has changed since it was indexed."""
        check_downloads(request)
        with _unreadable_as_not_found():
            found = await queue.run(lambda: library.original(collection, id))
            return await queue.run(lambda: download(found, request.headers))

    @api.get("/originals", response_class=Response)
    async def originals(
        id: Annotated[list[schemas.Id], Query(max_length=limits.DOWNLOADS)],
        request: Request,
        collection: str | None = None,
    ) -> Response:
        """Several, as a zip file. Any that cannot be had are named in its missing.txt."""
        check_downloads(request)
        found, missing = await queue.run(lambda: library.originals(collection, id))
        return archive(found, missing)

    @api.get("/uploads/{id}", response_class=Jpeg)
    async def uploaded(id: str) -> Jpeg:
        """The thumbnail of an upload."""
        return Jpeg(await queue.run(lambda: reduced(library.uploads[id], "small")))

    return api


@contextmanager
def _unreadable_as_not_found() -> Iterator[None]:
    try:
        yield
    except NotAsIndexedError:
        raise  # It has a status of its own.
    except UnreadableImageError as error:
        raise HTTPException(404, str(error)) from error
