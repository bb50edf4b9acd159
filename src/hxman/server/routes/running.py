"""The server itself: its collections, who is signed in, and how it is."""

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from hxman.index.feature_flags import installed
from hxman.server import limits, schemas
from hxman.server.access import Access, rights_of
from hxman.server.answers import Json
from hxman.server.library import Library
from hxman.server.operations import Metrics


def routes(library: Library, access: Access) -> APIRouter:
    api, queue = APIRouter(prefix="/api"), limits.Queue()

    @api.get("/info", response_model=schemas.Info)
    async def info(collection: str | None = None) -> Json:
        """What a collection holds, and which files it could not index."""
        return Json(await queue.run(lambda: library.info(collection)))

    @api.get("/collections", response_model=list[schemas.Summary])
    async def collections() -> Json:
        """The collections that are served."""
        return Json(await queue.run(lambda: [*map(library.summary, library.names)]))

    @api.post("/sources", response_model=schemas.Activity, status_code=202)
    async def add_folder(folder: schemas.NewFolder, request: Request) -> Json:
        """Start to index a folder. For the user of this machine, or with the write token."""
        if not rights_of(request).adds_folders:
            raise HTTPException(403, "Only a local user, or one who may write, can add a folder.")
        jobs = library[folder.collection].jobs
        await queue.run(lambda: jobs.add(folder.path, folder.extras))
        return Json(jobs.activity(), 202)

    @api.get("/session", response_model=schemas.Session)
    async def session(request: Request) -> Json:
        """What the caller may do."""
        rights = rights_of(request)
        own = {name: value for name, value in rights._asdict().items() if name != "reads"}
        return Json(own | {"extras": installed()})

    @api.post("/session", status_code=204)
    async def sign_in(given: schemas.SignIn, request: Request) -> Response:
        """Give a browser the cookie for either token."""
        if not access.knows(token := given.token.strip()):
            raise HTTPException(401, "That is not this server's token.")
        response = Response(status_code=204)
        await access.sign_in(request, response, token)
        return response

    return api


def probes(library: Library, metrics: Metrics) -> APIRouter:
    api, queue = APIRouter(), limits.Queue()

    @api.get("/api/health")
    async def health() -> dict[str, str]:
        """Liveness. It answers at once, however busy the server is, and needs no token."""
        return {"status": "ok"}

    @api.get("/api/ready")
    async def ready() -> dict[str, str]:
        """Readiness: 200 while every collection answers a search, else 503. It needs no token."""
        if not library.is_warm:
            raise HTTPException(503, "The server is loading its models.")
        if not await queue.run(lambda: all(map(library.answers_a_search, library.names))):
            # Anyone may ask, so the reason names nothing. A search gives it in full.
            raise HTTPException(503, "Searches cannot be answered now.")
        return {"status": "ready"}

    @api.get("/metrics", response_class=Response)
    async def measured() -> Response:
        """For Prometheus."""
        content = await queue.run(lambda: generate_latest(metrics.registry))
        return Response(content, media_type=CONTENT_TYPE_LATEST)

    return api
