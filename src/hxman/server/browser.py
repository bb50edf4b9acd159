"""Opening the page in the user's browser."""

import html
import os
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_REDIRECT = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={link}">
<title>hxman</title>
<a href="{link}">Open hxman</a>
"""


@contextmanager
def opened_in_browser(link: str) -> Iterator[None]:
    """Open a link that holds a token in the user's browser.

    Other accounts can read a command line, so the browser gets a private file that redirects.
    """
    with TemporaryDirectory(prefix="hxman-") as private_folder:
        page = Path(private_folder, "open.html")
        page.touch(0o600)
        page.write_text(_REDIRECT.format(link=html.escape(link)), encoding="utf-8")
        if _has_browser():
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield


def _has_browser() -> bool:
    """With no desktop, Python would start a text browser in the server's terminal."""
    has_desktop = sys.platform in ("darwin", "win32")
    return has_desktop or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
