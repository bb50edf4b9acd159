"""Listening on an address."""

import os
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

import uvicorn
from threadpoolctl import threadpool_limits

from hxman.errors import HxmanError, whole_number
from hxman.web import limits, schemas
from hxman.web.app import create_app
from hxman.web.guards import is_loopback
from hxman.web.library import Library


def serve(
    *collections: str | os.PathLike[str],
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_hosts: Iterable[str] = (),
    token: str | None = None,
    announce: Callable[[str], object] | None = None,
) -> None:
    """Serve the page and the API until interrupted. `announce` gets the page's address."""
    if not (token or is_loopback(host)):
        raise HxmanError(
            f"Others can reach {host or 'every address'}, so it needs a token; "
            "set HXMAN_TOKEN to a long secret."
        )
    if token and not (token.isascii() and token.isprintable() and " " not in token):
        raise HxmanError("The token must fit in an HTTP header; use ASCII, without spaces.")
    library = Library(collections or [None])
    for name in library.names:
        library.summary(name)
    app = create_app(library, allow_hosts, token, host)
    with _listen(host, whole_number("The port", port, 0, 65_535)) as listener:
        threading.Thread(target=_warm_up, args=[library], daemon=True).start()
        if announce:
            announce(_address(host, listener.getsockname()[1]) + ("?token=TOKEN" if token else ""))
        config = uvicorn.Config(
            app,
            log_level="warning",
            server_header=False,
            lifespan="off",
            timeout_graceful_shutdown=limits.STOPPING_SECONDS,
        )
        # Requests share the cores already, and idle BLAS threads would spin on them.
        with suppress(KeyboardInterrupt), threadpool_limits(1, "blas"):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise HxmanError(
            f"Cannot listen on {host}, port {port} ({cause.lower()}); change --port or --host."
        ) from error
    # Else an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(host: str, port: int) -> str:
    name = "localhost" if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}/"


def _warm_up(library: Library) -> None:
    """Load the text encoder and the kernels while the browser opens."""
    for name in library.names * 10:  # A process's first searches do without the kernels.
        with suppress(HxmanError):
            library.page(schemas.Query(collection=name, parts=[schemas.Part(text="photo")]))
    library.thumbnails.drop_oldest()
