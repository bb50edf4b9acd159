"""Listening on an address."""

import os
import shutil
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from urllib.parse import quote

import uvicorn
from threadpoolctl import threadpool_limits

from hxman.messages.errors import HxmanError, whole_number
from hxman.server import limits
from hxman.server.access import is_loopback
from hxman.server.app import create_app
from hxman.server.browser import opened_in_browser
from hxman.server.library import Library
from hxman.util import environment


def serve(
    *collections: str | os.PathLike[str],
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_hosts: Iterable[str] = (),
    token: str | None = None,
    announce: Callable[[str], object] | None = None,
    writable: bool = False,
    write_token: str | None = None,
    originals: bool | None = None,
    watch: bool = False,
    open_browser: bool = False,
    announce_link: Callable[[str], object] | None = None,
) -> None:
    """Serve the page and the API until interrupted.

    `announce` gets the page's address. Without a `token` the server makes one, and
    `announce_link` gets the link that holds it, which lets in other accounts too.
    """
    if not (token or is_loopback(host)):
        raise HxmanError(
            f"Others can reach {host or 'every address'}, so it needs a token; "
            "set HXMAN_TOKEN to a long secret."
        )
    if writable and not write_token:
        raise HxmanError(
            "Writes need a token of their own; set HXMAN_WRITE_TOKEN to a long secret."
        )
    library = Library(collections or [None])
    app = create_app(
        library, allow_hosts, token, host, write_token if writable else None, originals
    )
    for name in library.names:
        library.summary(name)
    config = uvicorn.Config(
        app,
        log_level="warning",
        server_header=False,
        lifespan="off",
        timeout_graceful_shutdown=limits.STOPPING_SECONDS,
    )
    server = uvicorn.Server(config)
    with (
        _listen(host, whole_number("The port", port, 0, 65_535)) as listener,
        _in_the_background(library, server, watch),
        suppress(KeyboardInterrupt),
        # Requests share the cores already, and idle BLAS threads would spin on them.
        threadpool_limits(1, "blas"),
    ):
        page = _address(listener)
        link = f"{page}?token={quote(app.state.token, safe='')}"
        if announce:
            announce(f"{page}?token=TOKEN" if token else page)
        if announce_link and not token:
            announce_link(link)
        with opened_in_browser(link) if open_browser else nullcontext():
            server.run([listener])


@contextmanager
def _in_the_background(library: Library, server: uvicorn.Server, watch: bool) -> Iterator[None]:
    """Work beside the server. SIGTERM ends both in order, and then `serve` returns."""
    is_main, library.is_warm = threading.current_thread() is threading.main_thread(), False
    earlier = is_main and signal.signal(
        signal.SIGTERM, lambda *_: setattr(server, "should_exit", True)
    )
    (warming := threading.Thread(target=_warm_up, args=[library, server], daemon=True)).start()
    for name in library.names if watch else ():
        library[name].jobs.watch()
    try:
        yield
    finally:
        server.should_exit = True
        for name in library.names:
            library[name].jobs.stop(limits.STOPPING_SECONDS)
        warming.join(limits.STOPPING_SECONDS)
        if is_main:
            signal.signal(signal.SIGTERM, earlier or signal.SIG_DFL)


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


def _address(listener: socket.socket) -> str:
    """Never `localhost`: another account could listen at its other address, and get the token."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def _warm_up(library: Library, server: uvicorn.Server) -> None:
    """Load the text encoder and the kernels while the browser opens."""
    for name in library.names * 10:  # A process's first searches do without the kernels.
        if not server.should_exit:
            library.answers_a_search(name)
    library.is_warm = True
    # Earlier releases kept thumbnails there, also those of removed items.
    shutil.rmtree(environment.cache_folder() / "thumbnails-v1", ignore_errors=True)
