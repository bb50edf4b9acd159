"""Splitting the work of indexing between machines that never talk to each other."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from functools import cache

from hxman.core.items import Partition, Source
from hxman.core.records import sealed, unsealed
from hxman.index.progress import PARTS
from hxman.messages.errors import HxmanError, whole_number
from hxman.messages.notices import log
from hxman.store.protocol import Writer

_MOST_PARTS = 256  # All renew their leases in one document.


def partition_of(part: str | tuple[int, int]) -> Partition:
    found = re.fullmatch(r"[( ]*(\d+) *[/,] *(\d+)[ )]*", str(part))
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise HxmanError(f"{part!r} is no part; of four parts, the first is 1/4 and the last 4/4.")
    return Partition(
        int(found[1]), whole_number("The number of parts", int(found[2]), 1, _MOST_PARTS)
    )


def owned_by(share: Partition | None, source: Source) -> Callable[[str, str], bool]:
    """A file falls to one part, through whichever source, and so do its captions.

    The answer is asked for an entry's path and text.
    """
    if share is None:
        return lambda _path, _text: True
    real_folder = cache(lambda folder: os.path.realpath(source.root / folder))

    def is_own(path: str, text: str) -> bool:
        folder, _, name = path.rpartition("/")
        key = f"{real_folder(folder)}/{name}" if name else text
        hashed = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
        return int.from_bytes(hashed) % share.among == share.number - 1

    return is_own


def note_part(
    store: Writer, share: Partition | None, sources: Iterable[Source], is_done: bool
) -> None:
    """Another split takes the place of an earlier one, and a whole run of its sources ends it."""
    notes, keys = store.notes(PARTS), sorted(source.key for source in sources)
    if share:
        own = f"{PARTS}{share.among}/"
        outdated = dict.fromkeys(name for name in notes if not name.startswith(own))
        name = f"{own}{share.number}"
        earlier = unsealed(notes[name])[1] if name in notes else []
        done = sorted({*earlier, *keys} if is_done else {*earlier} - {*keys})
        store.note(outdated | {name: sealed([sorted({*earlier, *keys}), done])})
    elif notes and is_done and all({*unsealed(note)[0]} <= {*keys} for note in notes.values()):
        store.note(dict.fromkeys(notes))


def warn_of_unseen(sources: list[Source]) -> None:
    """Files are dealt out by their paths, so a machine that mounts them elsewhere leaves gaps."""
    if unseen := [source.path for source in sources if not os.path.exists(source.path)]:
        log.warning(
            "This machine does not see the source %s. If it has those files at another path, "
            "the parts leave gaps; mount them at the same path on every machine.",
            unseen[0],
        )


def warn_of_new_rules(known: list[Source], listed: list[Source]) -> None:
    rules = {source: source.rules for source in known}
    for source in listed:
        if rules.get(source, source.rules) != source.rules:
            log.warning(
                "This part changes the --exclude or --column of %s for all parts; "
                "repeat any that ran before it.",
                source.path,
            )
