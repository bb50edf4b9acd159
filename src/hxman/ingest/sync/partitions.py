"""Splitting a job between machines that never talk to each other: `--part`."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeAlias

from hxman.core.items import Partition, Source
from hxman.core.records import sealed
from hxman.index.notes import PARTITIONS, PartitionState
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import HxmanError, whole_number
from hxman.messages.notices import warn

_MOST_PARTITIONS = 256
"""On a cluster, all of them renew their leases in one document."""
_TYPED = re.compile(r"[( ]*(\d+) *[/,] *(\d+)[ )]*")

Ownership: TypeAlias = Callable[[str, str], bool]
"""Given an entry's path and text, whether it falls to this partition."""


def partition_of(part: str | tuple[int, int]) -> Partition:
    """Check a partition as a user has given it: "2/4" or (2, 4)."""
    typed = _TYPED.fullmatch(str(part))
    if not typed or not 1 <= int(typed[1]) <= int(typed[2]):
        raise HxmanError("partition.malformed", part=part)
    among = whole_number("The number of parts", int(typed[2]), 1, _MOST_PARTITIONS)
    return Partition(int(typed[1]), among)


def ownership(partition: Partition | None, source: Source) -> Ownership:
    """A file falls to one partition, through whichever source, and so do its captions."""
    if partition is None:
        return lambda _path, _text: True

    @cache
    def real_folder(folder: str) -> str:
        return os.path.realpath(source.root / folder)

    def is_own(path: str, text: str) -> bool:
        folder, _, name = path.rpartition("/")
        key = f"{real_folder(folder)}/{name}" if name else text
        hashed = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
        return int.from_bytes(hashed) % partition.among == partition.number - 1

    return is_own


def note_progress(
    index: IndexWriter, partition: Partition, sources: Iterable[Source], *, is_done: bool
) -> None:
    """Note that a partition has begun or finished these sources. It ends any other split."""
    states = index.notes.partitions()
    name = f"{partition.among}/{partition.number}"
    keys = {source.key for source in sources}
    finished = set(states[name].finished) if name in states else set()
    state = PartitionState(
        begun=sorted(finished | keys),
        finished=sorted(finished | keys if is_done else finished - keys),
    )
    other_splits = [other for other in states if not other.startswith(f"{partition.among}/")]
    outdated = dict.fromkeys(PARTITIONS + other for other in other_splits)
    index.store.note(outdated | {PARTITIONS + name: sealed(state)})


def end_split(index: IndexWriter, mirrored: Iterable[Source]) -> None:
    """A whole job that has covered all the sources of a split leaves no partition missing."""
    states = index.notes.partitions()
    keys = {source.key for source in mirrored}
    if states and all(set(state.begun) <= keys for state in states.values()):
        index.store.note(dict.fromkeys(PARTITIONS + name for name in states))


def warn_of_unseen(sources: list[Source]) -> None:
    """Files are dealt out by their paths, so a machine that mounts them elsewhere leaves gaps."""
    if unseen := [source.path for source in sources if not os.path.exists(source.path)]:
        warn("partition.source_unseen", source=unseen[0])


def warn_of_new_rules(known: list[Source], listed: list[Source]) -> None:
    known_rules = {source: source.rules for source in known}
    for source in listed:
        if source in known_rules and known_rules[source] != source.rules:
            warn("partition.changes_rules", source=source.path)
