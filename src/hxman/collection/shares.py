"""Splitting the work of indexing between machines that never talk to each other."""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache

from hxman.errors import HxmanError, whole_number
from hxman.items import Entry, Share, Source

_MOST_PARTS = 1000


def share_of(part: str | tuple[int, int]) -> Share:
    found = re.fullmatch(r"[( ]*(\d+) *[/,] *(\d+)[ )]*", str(part))
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise HxmanError(f"{part!r} is no part; of four parts, the first is 1/4 and the last 4/4.")
    return Share(int(found[1]), whole_number("The number of parts", int(found[2]), 1, _MOST_PARTS))


def owned_by(share: Share | None, source: Source) -> Callable[[Entry], bool]:
    """A file falls to one part, through whichever source, and so do its captions."""
    if share is None:
        return lambda _entry: True
    real_folder = cache(lambda folder: os.path.realpath(source.root / folder))

    def is_own(entry: Entry) -> bool:
        folder, _, name = entry.path.rpartition("/")
        key = f"{real_folder(folder)}/{name}" if name else entry.text
        hashed = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
        return int.from_bytes(hashed) % share.among == share.number - 1

    return is_own
