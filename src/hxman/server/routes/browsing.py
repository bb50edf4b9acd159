"""The routes that list items without a query, and give their pictures and their files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response

from hxman import NotAsIndexedError
from hxman.media.image.files import UnreadableImageError
from hxman.server import limits
from hxman.server.access import rights_of
from hxman.server.answers import JpegAnswer, JsonAnswer
from hxman.server.archives import archive
from hxman.server.downloads import download
from hxman.server.refusals import RefusalError
from hxman.server.request_schemas import (
    FacetParameters,
    FilterParameters,
    FolderParameters,
    ItemId,
    ListParameters,
    MonthParameters,
)
from hxman.server.response_schemas import (
    CountJson,
    FacetsJson,
    FieldJson,
    FolderJson,
    ItemJson,
    SharedJson,
)
from hxman.server.visitors import Visible

IdInPath = Annotated[int, Path(ge=0, lt=2**63)]
MonthInPath = Annotated[str, Path(pattern=r"^(\d{4}-\d\d|undated)$")]

_KEEP_FOR_A_WEEK = {"Cache-Control": "private, max-age=604800"}


def routes() -> APIRouter:
    """Make the routes that list and count, which share one queue."""
    api = APIRouter(prefix="/api")
    queue = limits.WorkQueue()

    @api.get("/items", response_model=list[ItemJson])
    async def items(library: Visible, asked: Annotated[ListParameters, Query()]) -> JsonAnswer:
        """List the items that were added last. Without `find`, texts are left out."""
        return JsonAnswer(await queue.run(lambda: library.newest(asked)))

    @api.get("/items/{id}", response_model=ItemJson)
    async def item(library: Visible, id: IdInPath, collection: str | None = None) -> JsonAnswer:
        """Give all that is known of one item. Its id comes from a hit or from a list."""
        return JsonAnswer(await queue.run(lambda: library.item(collection, id)))

    @api.get("/months", response_model=list[CountJson])
    async def months(library: Visible, asked: Annotated[FilterParameters, Query()]) -> JsonAnswer:
        """Count the items that were taken in each month, the latest first, and then `undated`."""
        return JsonAnswer(await queue.run(lambda: library.months(asked)))

    @api.get("/months/{month}", response_model=list[ItemJson])
    async def month(
        library: Visible, month: MonthInPath, asked: Annotated[MonthParameters, Query()]
    ) -> JsonAnswer:
        """List the items of one month, such as `2024-06` or `undated`, the latest first."""
        return JsonAnswer(await queue.run(lambda: library.in_month(month, asked)))

    @api.get("/facets", response_model=FacetsJson)
    async def facets(library: Visible, asked: Annotated[FacetParameters, Query()]) -> JsonAnswer:
        """Count the commonest folders, places and keywords of the items that pass the filters."""
        return JsonAnswer(await queue.run(lambda: library.facets(asked)))

    @api.get("/fields", response_model=list[FieldJson])
    async def fields(library: Visible, asked: Annotated[FilterParameters, Query()]) -> JsonAnswer:
        """Describe the labels and the fields that are worth choosing from."""
        return JsonAnswer(await queue.run(lambda: library.fields(asked)))

    @api.get("/folders", response_model=list[FolderJson])
    async def folders(library: Visible, asked: Annotated[FolderParameters, Query()]) -> JsonAnswer:
        """List the folders directly below one, or else the topmost."""
        return JsonAnswer(await queue.run(lambda: library.folders(asked)))

    @api.get("/ids", response_model=list[int])
    async def ids(library: Visible, asked: Annotated[FilterParameters, Query()]) -> JsonAnswer:
        """List the ids of all the items that pass the filters. Without `find`, no texts'."""
        return JsonAnswer(await queue.run(lambda: library.ids(asked)))

    @api.get("/shared", response_model=SharedJson)
    async def shared(library: Visible) -> JsonAnswer:
        """Give the name of the shared link whose token the request has."""
        return JsonAnswer({"name": await queue.run(library.shared_as)})

    return api


def file_routes() -> APIRouter:
    """Make the routes that give files. They have their own queue, so as not to hold up searches."""
    api = APIRouter(prefix="/api")
    queue = limits.WorkQueue(limits.PICTURES_WAITING)

    @api.get("/items/{id}/thumbnail", response_class=JpegAnswer)
    async def thumbnail(
        library: Visible,
        id: IdInPath,
        collection: str | None = None,
        size: Literal["small", "large"] = "small",
        at: Annotated[float | None, Query(ge=0, le=10**7)] = None,
        v: str | None = None,
    ) -> JpegAnswer:
        """Give a JPEG of an image, or of a video at the second `at`.

        A small one is at most 360 pixels long, and a large one 2,000. With the version `v` from
        an item's `thumbnail`, a browser may keep a small one.
        """
        with unreadable_as_not_found():
            content = await queue.run(
                lambda: library.holder_of(id, collection).thumbnail(id, size=size, at=at)
            )
        # A large one is never kept, since asking for it is what tells that its file has gone.
        may_be_kept = bool(v) and size == "small"
        return JpegAnswer(content, headers=_KEEP_FOR_A_WEEK if may_be_kept else None)

    @api.get("/items/{id}/original", response_class=Response)
    async def original(
        library: Visible, id: IdInPath, request: Request, collection: str | None = None
    ) -> Response:
        """Give an item's own file, whole or one range of it.

        A file that has changed since it was indexed is refused with 409. Originals are only for
        the server's own user, unless it was started with `--originals`.
        """
        _check_may_download(request)
        with unreadable_as_not_found():
            found = await queue.run(lambda: library.holder_of(id, collection).original(id))
            return await queue.run(lambda: download(found, request.headers))

    @api.get("/originals", response_class=Response)
    async def originals(
        library: Visible,
        id: Annotated[list[ItemId], Query(max_length=limits.DOWNLOADS)],
        request: Request,
        collection: str | None = None,
    ) -> Response:
        """Give several items' files as a zip file. Its missing.txt names any that cannot be had."""
        _check_may_download(request)
        found, missing = await queue.run(lambda: library.originals(collection, id))
        return archive(found, missing)

    @api.get("/missing", response_model=list[str])
    async def missing(
        library: Visible,
        id: Annotated[list[ItemId], Query(max_length=limits.DOWNLOADS)],
        request: Request,
        collection: str | None = None,
    ) -> JsonAnswer:
        """Name those of some items whose files are not there now, as before a download."""
        _check_may_download(request)
        return JsonAnswer(await queue.run(lambda: library.missing(collection, id)))

    @api.get("/uploads/{id}", response_class=JpegAnswer)
    async def uploaded(library: Visible, id: str) -> JpegAnswer:
        """Give the thumbnail of an uploaded picture."""
        return JpegAnswer(await queue.run(lambda: library.uploads.thumbnail(id)))

    return api


def _check_may_download(request: Request) -> None:
    if not rights_of(request).downloads:
        raise RefusalError("access.no_originals", 403)


@contextmanager
def unreadable_as_not_found() -> Iterator[None]:
    """Answer 404 for a file that is missing or cannot be read."""
    try:
        yield
    except NotAsIndexedError:
        raise  # It has a status of its own.
    except UnreadableImageError as error:
        raise RefusalError.of(error.notice, 404) from error
