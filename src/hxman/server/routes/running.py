"""The routes about the server itself: its collections, who is signed in, and how it is."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from hxman import Collection, __version__
from hxman.server.access import Access, rights_of
from hxman.server.answers import JsonAnswer
from hxman.server.library import Library
from hxman.server.limits import WorkQueue
from hxman.server.operations import ServerMetrics
from hxman.server.refusals import RefusalError
from hxman.server.request_schemas import SignInBody
from hxman.server.response_schemas import (
    InfoJson,
    SessionJson,
    SummaryJson,
    VersionJson,
)


def routes(library: Library, access: Access) -> APIRouter:
    """Make the routes for collections and sessions, which share one queue."""
    api = APIRouter(prefix="/api")
    queue = WorkQueue()

    @api.get("/info", response_model=InfoJson)
    async def info(collection: str | None = None) -> JsonAnswer:
        """Say what a collection holds and could not index, as `hxman info --json` does."""
        return JsonAnswer(await queue.run(lambda: library.info(collection)))

    @api.get("/version", response_model=VersionJson)
    async def version() -> JsonAnswer:
        """Say which release of hxman is running."""
        return JsonAnswer({"version": __version__})

    @api.get("/collections", response_model=list[SummaryJson])
    async def collections() -> JsonAnswer:
        """List the collections that are served, with their counts and what is being indexed."""
        return JsonAnswer(await queue.run(lambda: list(map(library.summary, library.names))))

    @api.get("/session", response_model=SessionJson)
    async def session(request: Request) -> JsonAnswer:
        """Say what the caller may do."""
        rights = rights_of(request)
        return JsonAnswer(
            {
                "writes": rights.writes,
                "adds_folders": rights.manages,
                "signed_in": rights.can_sign_out,
                "downloads": rights.downloads,
                "extras": Collection.installed_features(),
            }
        )

    @api.post("/session", status_code=204)
    async def sign_in(body: SignInBody, request: Request) -> Response:
        """Sign a browser in: it gets a cookie that stands for the token or the write token."""
        token = body.token.strip()
        if not access.knows(token):
            raise RefusalError("access.wrong_token", 401)
        response = Response(status_code=204)
        await access.sign_in(request, response, token)
        return response

    @api.delete("/session", status_code=204)
    async def sign_out(request: Request) -> Response:
        """Sign a browser out."""
        response = Response(status_code=204)
        access.sign_out(request, response)
        return response

    return api


def probes(library: Library, metrics: ServerMetrics) -> APIRouter:
    """Make the routes that monitoring asks. They have their own queue."""
    api = APIRouter()
    queue = WorkQueue()

    @api.get("/api/health")
    async def health() -> dict[str, str]:
        """The liveness probe. It needs no token, and answers at once however busy the server is."""
        return {"status": "ok"}

    @api.get("/api/ready")
    async def ready() -> dict[str, str]:
        """The readiness probe: 200 while every collection answers a search, and otherwise 503.

        It needs no token.
        """
        if not library.is_warm:
            raise RefusalError("http.warming_up", 503)
        if not await queue.run(lambda: all(map(library.answers_a_search, library.names))):
            # Anyone may ask, so the reason names nothing. A search gives it in full.
            raise RefusalError("http.not_ready", 503)
        return {"status": "ready"}

    @api.get("/metrics", response_class=Response)
    async def measured() -> Response:
        """Give metrics for Prometheus: requests, their times, writes and the collections' sizes."""
        content = await queue.run(lambda: generate_latest(metrics.registry))
        return Response(content, media_type=CONTENT_TYPE_LATEST)

    return api
