"""The application: the routes, the page's files, and one form for every refusal."""

import mimetypes
from collections.abc import Iterable
from functools import cache

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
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
from hxman.server.routes import browsing, keys, running, searching


def create_app(
    library: Library,
    hosts: Iterable[str] = (),
    token: str | None = None,
    own_host: str = "localhost",
    write_token: str | None = None,
    originals: bool | None = None,
) -> FastAPI:
    """Make the application for some collections.

    `own_host` is where it listens, and `hosts` are its other names, such as a proxy's.
    Without a `token` it makes one, which is `app.state.token`, and lets its own account in too.
    """
    hosts = list(hosts)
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
    app.add_middleware(Guard, hosts=hosts, access=access, own_host=own_host)
    app.add_middleware(RequestRecorder, metrics=metrics)
    for routes in (
        searching.routes(library),
        keys.routes(library, access, metrics),
        browsing.routes(library),
        browsing.file_routes(library),
        running.routes(library, access),
        running.probes(library, metrics),
    ):
        app.include_router(routes)
    describe = app.openapi
    app.openapi = cache(lambda: reference.completed(describe()))  # type: ignore[method-assign]

    @app.get("/docs", include_in_schema=False)
    def docs() -> RedirectResponse:
        return RedirectResponse("api.html")

    _add_refusals(app, library)
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain.
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def _add_refusals(app: FastAPI, library: Library) -> None:
    @app.exception_handler(HxmanError)
    @app.exception_handler(RefusalError)
    async def refuse(request: Request, error: HxmanError) -> JsonAnswer:
        name = request.query_params.get("collection")
        return refusal(error, library.flag_for(error.notice, name))

    @app.exception_handler(OSError)
    async def refuse_for_now(_request: Request, error: OSError) -> JsonAnswer:
        return refusal(RefusalError("http.system_error", 503, reason=error.strerror or str(error)))

    @app.exception_handler(HTTPException)
    async def refuse_for_starlette(_request: Request, error: HTTPException) -> JsonAnswer:
        reason = notice("http.refused", reason=error.detail)
        return JsonAnswer(notice_json(reason), error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def refuse_form(_request: Request, error: RequestValidationError) -> JsonAnswer:
        # The outermost level only says "query" or "body".
        return JsonAnswer(notice_json(first_fault(error.errors(), skipped_levels=1)), 422)
