"""The command that serves the web page and the API."""

import logging
import sys
from typing import Annotated

from typer import Option

import hxman


def serve(
    collection: Annotated[
        list[str] | None,
        Option(metavar="DIR|URL", help="Give several to compare them side by side."),
    ] = None,
    host: Annotated[
        str, Option(metavar="H", help="Where to listen. Beyond loopback, it needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="P", help="The port; 0 takes any free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also answer to this name, as for a proxy.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="URL", help="Let this site's pages send requests with a token."),
    ] = None,
    token: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="HXMAN_TOKEN", help="The secret that clients must show."),
    ] = None,
    writable: Annotated[
        bool, Option("--writable", help="Take writes by key; it needs a write token.")
    ] = False,
    write_token: Annotated[
        str | None,
        Option(
            metavar="SECRET", envvar="HXMAN_WRITE_TOKEN", help="The secret that writers must show."
        ),
    ] = None,
    originals: Annotated[
        bool | None,
        Option("--originals/--no-originals", help="Serve the files too; by default only to you."),
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Follow the sources as they change.")] = False,
    open_browser: Annotated[
        bool | None,
        Option(
            "--open/--no-open", help="Open the page; by default from a terminal, with no token."
        ),
    ] = None,
    quiet: Annotated[bool, Option("--quiet", help="Log no requests.")] = False,
) -> None:
    """Search in a web page, or through an HTTP API.

    By default the server listens on this machine alone, and lets in only your account and whoever
    has the link that it prints. The API's reference is at /docs.
    """
    logging.getLogger("hxman.requests").setLevel(logging.WARNING if quiet else logging.NOTSET)
    if open_browser is None:
        open_browser = sys.stdout.isatty() and not token
    hxman.serve(
        *collection or [],
        host=host,
        port=port,
        allow_hosts=allow_host or [],
        allow_origins=allow_origin or [],
        token=token,
        writable=writable,
        write_token=write_token,
        originals=originals,
        watch=watch,
        open_browser=open_browser,
        announce=lambda address: print(f"Serving at {address} (Ctrl-C stops it)", flush=True),
        announce_link=lambda link: print(f"Sign in with {link}", flush=True),
    )
