"""The application: the routes, the page's files, and one form for every refusal."""

import mimetypes
from collections.abc import Iterable
from functools import cache

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from hxman import __version__
from hxman.messages.errors import HxmanError
from hxman.messages.notices import notice
from hxman.server import reference
from hxman.server.access import Access, is_loopback
from hxman.server.answers import JsonAnswer, notice_json, refusal
from hxman.server.guards import STATIC, Guard
from hxman.server.library import Library
from hxman.server.operations import RequestRecorder, ServerMetrics
from hxman.server.refusals import RefusalError
from hxman.server.request_schemas import first_fault
from hxman.server.routes import browsing, keeping, keys, managing, playing, running, searching
from hxman.server.visitors import checked_origins, library_of


def create_app(
    library: Library,
    hosts: Iterable[str] = (),
    token: str | None = None,
    own_host: str = "localhost",
    write_token: str | None = None,
    originals: bool | None = None,
    origins: Iterable[str] = (),
) -> FastAPI:
    """Make the application for some collections.

    `own_host` is where it listens, and `hosts` are its other names, such as a proxy's.
    Without a `token` it makes one, which is `app.state.token`, and lets its own account in too.
    The pages of the `origins` may send requests with a token.
    """
    hosts = list(hosts)
    origins = checked_origins(origins)
    library.takes_writes = bool(write_token)
    metrics = ServerMetrics(library)
    access = Access(
        token,
        write_token,
        on_loopback=is_loopback(own_host),
        has_other_names=bool(hosts),
        originals=originals,
    )
    # FastAPI's own pages of docs load their scripts from another host.
    app = FastAPI(
        title="hxman",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False},
    )
    app.state.token = access.token
    app.add_middleware(Guard, library, access, hosts, own_host, origins)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Hxman-Language"],
        )
    app.add_middleware(RequestRecorder, metrics=metrics)
    for routes in (
        searching.routes(),
        keys.routes(library, access, metrics),
        browsing.routes(),
        browsing.file_routes(),
        playing.routes(),
        keeping.routes(library),
        managing.routes(library, access),
        running.routes(library, access),
        running.probes(library, metrics),
    ):
        app.include_router(routes)
    describe = app.openapi
    app.openapi = cache(lambda: reference.completed(describe()))  # type: ignore[method-assign]

    @app.get("/docs", include_in_schema=False)
    def docs() -> RedirectResponse:
        return RedirectResponse("api.html")

    _add_refusals(app)
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain.
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def _add_refusals(app: FastAPI) -> None:
    @app.exception_handler(HxmanError)
    @app.exception_handler(RefusalError)
    async def refuse(request: Request, error: HxmanError) -> JsonAnswer:
        name = request.query_params.get("collection")
        return refusal(error, library_of(request).told(error.notice, name))

    @app.exception_handler(OSError)
    async def refuse_for_now(request: Request, error: OSError) -> JsonAnswer:
        reason = error.strerror or str(error)
        refused = RefusalError("http.system_error", 503, reason=reason)
        return refusal(refused, library_of(request).told(refused.notice, None))

    @app.exception_handler(HTTPException)
    async def refuse_for_starlette(_request: Request, error: HTTPException) -> JsonAnswer:
        reason = notice("http.refused", reason=error.detail)
        return JsonAnswer(notice_json(reason), error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def refuse_form(_request: Request, error: RequestValidationError) -> JsonAnswer:
        # The outermost level only says "query" or "body".
        return JsonAnswer(notice_json(first_fault(error.errors(), skipped_levels=1)), 422)
