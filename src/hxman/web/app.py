"""The application: the routes, the page's files, and one form for every refusal."""

import mimetypes
from collections.abc import Iterable
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from hxman import __version__
from hxman.collection.reader import NoSuchItemError
from hxman.errors import HxmanError, StoreError
from hxman.web.guards import Guard
from hxman.web.library import Library
from hxman.web.routes import Json, item_routes, search_routes


def create_app(
    library: Library,
    hosts: Iterable[str] = (),
    token: str | None = None,
    own_host: str = "localhost",
) -> FastAPI:
    """`own_host` is where it listens; `hosts` are its other names, such as a proxy's."""
    # FastAPI's own pages of docs load their scripts from another host.
    app = FastAPI(
        title="hxman",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False},
    )
    app.add_middleware(Guard, hosts=hosts, token=token, own_host=own_host)
    for routes in search_routes, item_routes:
        app.include_router(routes(library), prefix="/api")

    @app.get("/docs", include_in_schema=False)
    def docs() -> RedirectResponse:
        return RedirectResponse("api.html")

    @app.exception_handler(HxmanError)
    async def refuse(_request: Request, error: HxmanError) -> Json:
        status = 404 if isinstance(error, NoSuchItemError) else 400
        return Json({"detail": str(error)}, 503 if isinstance(error, StoreError) else status)

    @app.exception_handler(HTTPException)
    async def refuse_as_told(_request: Request, error: HTTPException) -> Json:
        return Json({"detail": error.detail}, error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def refuse_form(_request: Request, error: RequestValidationError) -> Json:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][1:])).lstrip("0123456789") or first["loc"][0]
        return Json({"detail": f"{where}: {first['msg']}."}, 422)

    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain.
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app
