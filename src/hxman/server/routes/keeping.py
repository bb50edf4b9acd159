"""The routes with which an owner keeps a library: annotations, links, sources and duplicates."""

from dataclasses import asdict

from fastapi import APIRouter, Depends, Response

from hxman import Share
from hxman.core.search_options import FilterOptions, as_keywords
from hxman.server.access import check_manages
from hxman.server.answers import JsonAnswer, JsonObject, item_json
from hxman.server.library import Library
from hxman.server.limits import WorkQueue
from hxman.server.request_schemas import AnnotationsBody, FolderBody, ShareBody
from hxman.server.response_schemas import (
    ActivityJson,
    AnnotatedJson,
    DuplicateJson,
    ShareJson,
    SourceJson,
)


def routes(library: Library) -> APIRouter:
    """Make these routes. They are for the server's own user, or need the write token."""
    api = APIRouter(prefix="/api", dependencies=[Depends(check_manages)])
    queue = WorkQueue()
    slow_queue = WorkQueue()

    @api.post("/annotations", response_model=AnnotatedJson)
    async def annotate(body: AnnotationsBody, collection: str | None = None) -> JsonAnswer:
        """Mark items as favourites, hide them, or change their keywords or their date."""
        served = library[collection]
        changes = body.model_dump()
        count = await queue.run(lambda: served.write(lambda target: target.annotate(**changes)))
        return JsonAnswer({"annotated": count})

    @api.get("/shares", response_model=list[ShareJson])
    async def shares(collection: str | None = None) -> JsonAnswer:
        """List the shared links that have neither expired nor been withdrawn."""
        found = await queue.run(library[collection].collection.shares)
        return JsonAnswer(list(map(_share_json, found)))

    @api.post("/shares", response_model=ShareJson)
    async def share(body: ShareBody) -> JsonAnswer:
        """Make a link that shows what passes some filters, and nothing else."""
        target = library[body.collection].collection
        filters = as_keywords(FilterOptions, vars(body))
        made = await queue.run(
            lambda: target.share(body.name, expires_in=body.expires_in, **filters)
        )
        return JsonAnswer(_share_json(made))

    @api.delete("/shares/{share}", status_code=204)
    async def unshare(share: str, collection: str | None = None) -> Response:
        """Withdraw a shared link, by its id."""
        await queue.run(lambda: library[collection].collection.unshare(share))
        return Response(status_code=204)

    @api.get("/sources", response_model=list[SourceJson])
    async def sources(collection: str | None = None) -> JsonAnswer:
        """List the folders and tables that were indexed, and how far each is."""
        target = library[collection].collection
        found = await queue.run(lambda: target.sources() if target.exists() else [])
        return JsonAnswer([{**asdict(s), "skipped": library.reasons(s.skipped)} for s in found])

    @api.post("/sources", response_model=ActivityJson, status_code=202)
    async def add_folder(folder: FolderBody) -> JsonAnswer:
        """Start to index a folder of the server's machine, or to look at a source again.

        `/api/collections` shows the progress.
        """
        background = library[folder.collection].collection.background
        # A path that is copied from a file manager may stand in quotes.
        path = folder.path.strip().strip("\"'")
        await queue.run(lambda: background.add_folder(path, folder.extras))
        return JsonAnswer(library.activity(folder.collection), 202)

    @api.delete("/sources", status_code=204)
    async def remove_source(path: str, collection: str | None = None) -> Response:
        """Forget a source, after stopping any indexing of it. No file of yours is touched."""
        target = library[collection].collection
        target.background.cancel(path)
        await slow_queue.run(lambda: target.remove(path))
        return Response(status_code=204)

    @api.delete("/indexing", status_code=204)
    async def stop_indexing(path: str | None = None, collection: str | None = None) -> Response:
        """Stop the indexing of one source, or of all. What has been done is kept."""
        library[collection].collection.background.cancel(path)
        return Response(status_code=204)

    @api.get("/duplicates", response_model=list[list[DuplicateJson]])
    async def duplicates(collection: str | None = None) -> JsonAnswer:
        """Find groups of near-identical photos, each with its best first. This may take minutes."""
        groups = await slow_queue.run(library[collection].collection.review_duplicates)
        in_url = {"collection": collection}
        return JsonAnswer(
            [[{**vars(copy), "item": item_json(copy.item, in_url)} for copy in g] for g in groups]
        )

    return api


def _share_json(share: Share) -> JsonObject:
    return {**asdict(share), "link": share.link}
