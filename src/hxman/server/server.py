"""Listening on an address."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from urllib.parse import quote

import uvicorn
from threadpoolctl import threadpool_limits

from hxman.messages.errors import HxmanError, whole_number
from hxman.messages.notices import notice, warn
from hxman.server import limits
from hxman.server.access import is_loopback
from hxman.server.app import create_app
from hxman.server.browser import opened_in_browser
from hxman.server.library import Library

# A process's first searches do without the compiled kernels, so it takes several to load those.
_WARM_UP_SEARCHES = 20


def serve(
    *collections: str | os.PathLike[str],
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_hosts: Iterable[str] = (),
    allow_origins: Iterable[str] = (),
    token: str | None = None,
    announce: Callable[[str], object] | None = None,
    writable: bool = False,
    write_token: str | None = None,
    originals: bool | None = None,
    watch: bool = False,
    open_browser: bool = False,
    announce_link: Callable[[str], object] | None = None,
) -> None:
    """Serve the web page and the HTTP API, until interrupted or sent SIGTERM.

    Args:
        collections: Folders or `opensearch://` URLs. The page shows several side by side.
            With none, it is the one that `Collection()` opens.
        host: The address to listen on. Any but a loopback address needs a `token`.
        port: The port to listen on. 0 takes any that is free.
        allow_hosts: Other names that the server answers to, such as a proxy's.
        allow_origins: The sites whose pages may send requests with a token, such as
            "https://shop.example". "*" allows all.
        token: The secret that clients must show. Without it the server makes one up, and lets
            in the account that runs it too.
        announce: It is called with the page's address, once the server listens.
        writable: Whether to take writes by key. This needs a `write_token`.
        write_token: The secret that clients must show to write.
        originals: Whether to give out the items' own files. By default only the server's own
            user gets them.
        watch: Whether to follow the collections' sources as they change.
        open_browser: Whether to open the page in the user's browser.
        announce_link: It is called with the link that holds the made-up token, if there is one.
            That link lets in other accounts too.
    """
    if not (token or is_loopback(host)):
        raise HxmanError("serving.needs_token", host=host or notice("serving.every_address"))
    if writable and not write_token:
        raise HxmanError("serving.needs_write_token")
    library = Library(collections or [None])
    if write_token and not writable:
        warn("serving.write_token_unused")
        write_token = None
    app = create_app(library, allow_hosts, token, host, write_token, originals, allow_origins)
    for name in library.names:
        library.summary(name)  # A collection that cannot be read stops the server at once.
    config = uvicorn.Config(
        app,
        log_level="warning",
        server_header=False,
        lifespan="off",
        timeout_graceful_shutdown=limits.STOPPING_SECONDS,
    )
    server = uvicorn.Server(config)
    with (
        _listen(host, whole_number(notice("serving.port"), port, 0, 65_535)) as listener,
        # Requests share the cores already, and idle BLAS threads would spin on them.
        threadpool_limits(1, "blas"),
        _stopped_by_sigterm(server),
        _in_the_background(library, server, watch),
        suppress(KeyboardInterrupt),
    ):
        page = _address(listener)
        link = f"{page}?token={quote(app.state.token, safe='')}"
        if announce:
            announce(page)
        if announce_link and not token:
            announce_link(link)
        with opened_in_browser(link) if open_browser else nullcontext():
            server.run([listener])


@contextmanager
def _stopped_by_sigterm(server: uvicorn.Server) -> Iterator[None]:
    """SIGTERM ends the server in order, and then `serve` returns."""
    if threading.current_thread() is not threading.main_thread():  # Only that can take signals.
        yield
        return

    def stop(*_: object) -> None:
        server.should_exit = True

    earlier_handler = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier_handler or signal.SIG_DFL)


@contextmanager
def _in_the_background(library: Library, server: uvicorn.Server, watch: bool) -> Iterator[None]:
    """Warm up and watch beside the server, and end all such work after it."""
    library.is_warm = False
    warming = threading.Thread(target=_warm_up, args=[library, server], daemon=True)
    warming.start()
    all_jobs = [library[name].collection.background for name in library.names]
    for jobs in all_jobs:
        jobs.resume()
        if watch:
            jobs.watch()
    try:
        yield
    finally:
        server.should_exit = True
        for jobs in all_jobs:
            jobs.stop(limits.STOPPING_SECONDS)
        warming.join(limits.STOPPING_SECONDS)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        # An error from looking a name up has a negative number, which strerror does not know.
        if error.errno and error.errno > 0:
            cause = os.strerror(error.errno).lower()
        else:
            cause = str(notice("serving.no_such_address"))
        raise HxmanError("serving.cannot_listen", host=host, port=port, cause=cause) from error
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
    for _ in range(_WARM_UP_SEARCHES):
        for name in library.names:
            if not server.should_exit:
                library.answers_a_search(name)
    library.is_warm = True
