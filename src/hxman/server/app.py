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
from hxman.server import reference
from hxman.server.access import Access, is_loopback
from hxman.server.answers import Json, status_of
from hxman.server.guards import STATIC, Guard
from hxman.server.library import Library
from hxman.server.operations import Metrics, Observer
from hxman.server.routes import browsing, keys, running, searching
from hxman.server.schemas import first_fault


def create_app(
    library: Library,
    hosts: Iterable[str] = (),
    token: str | None = None,
    own_host: str = "localhost",
    write_token: str | None = None,
    originals: bool | None = None,
) -> FastAPI:
    """`own_host` is where it listens; `hosts` are its other names, such as a proxy's.

    Without a `token` it makes one, which is `app.state.token`, and lets its own account in too.
    """
    hosts = list(hosts)
    library.takes_writes = bool(write_token)
    metrics = Metrics(library)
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
    app.add_middleware(Observer, metrics=metrics)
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

    @app.exception_handler(HxmanError)
    async def refuse(request: Request, error: HxmanError) -> Json:
        reason = library.completed(str(error), request.query_params.get("collection"))
        return Json({"detail": reason}, status_of(error))

    @app.exception_handler(OSError)
    async def refuse_for_now(_request: Request, error: OSError) -> Json:
        return Json({"detail": f"{error.strerror or error}; put that right on the server."}, 503)

    @app.exception_handler(HTTPException)
    async def refuse_as_told(_request: Request, error: HTTPException) -> Json:
        return Json({"detail": error.detail}, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def refuse_form(_request: Request, error: RequestValidationError) -> Json:
        return Json({"detail": first_fault(error.errors(), skipped=1)}, 422)

    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain.
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app
