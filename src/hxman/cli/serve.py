"""The command that serves the web page and the API."""

from typing import Annotated

from typer import Option

import hxman


def serve(
    collection: Annotated[
        list[str] | None,
        Option(metavar="DIR|URL", help="Give several to compare them side by side."),
    ] = None,
    host: Annotated[
        str, Option(metavar="H", help="Beyond loopback, a token is required.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="P", help="0 takes any free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also answer to this name, as for a proxy.")
    ] = None,
    token: Annotated[
        str | None, Option(metavar="SECRET", envvar="HXMAN_TOKEN", help="What clients must show.")
    ] = None,
) -> None:
    """Search in a web page, or through an HTTP API."""
    hxman.serve(
        *collection or [],
        host=host,
        port=port,
        allow_hosts=allow_host or [],
        token=token,
        announce=lambda address: print(f"Serving at {address} (Ctrl-C stops it)", flush=True),
    )
