"""Removing a collection's sources, and following those that have moved."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hxman.core.items import WRITTEN, Item, Listing, Source, link_follower
from hxman.core.records import source_note
from hxman.ingest import changes, layers, pending, unpacked
from hxman.ingest.changes import Update
from hxman.ingest.pipeline import Pipeline
from hxman.ingest.sync import bookkeeping
from hxman.ingest.sync.synchronizer import bring_back_superseded_rows
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import HxmanError
from hxman.messages.notices import inform, warn
from hxman.schema.conditions import all_of, any_of, beginning, has
from hxman.schema.terms import HAS_LAYERS, of_folder, of_source
from hxman.util.files import real_place


def remove_sources(index: IndexWriter, paths: Sequence[Path], location: str) -> int:
    """Take sources out of the collection at `location`. Returns how many items went."""
    known = {real_place(source.path): source for source in index.sources}
    known |= {source.path: source for source in index.sources}
    if unknown := [path for path in paths if path not in known]:
        raise HxmanError("sync.not_a_source", path=unknown[0])
    unpacked_before = unpacked.pictures_in(index)
    removed = sum(bookkeeping.forget(index, known[path]) for path in dict.fromkeys(paths))
    returned = bring_back_superseded_rows(Pipeline(index))
    pending.encode_in_every_space(index)
    unpacked.hold(index, location, unpacked_before)
    return max(removed - returned, 0)


def relocate_sources(index: IndexWriter, old: Path, new: Path) -> int:
    """Give the sources at or under `old` their place under `new`. Returns how many they were."""
    moves = {
        source: _at(source, new / source.path.relative_to(old))
        for source in index.sources
        if source.path.is_relative_to(old)
    }
    own_pictures = _own_pictures_under(index, old)
    if not (moves or own_pictures):
        raise HxmanError("sync.no_source_under", path=old)
    for source, target in moves.items():
        if target in index.sources and target not in moves:
            raise HxmanError("sync.source_already", target=target.path, source=source.path)
        if not _is_at(index, source, target):
            raise HxmanError("sync.not_at_target", source=source.path, target=target.path)
    moved = [_with_picture_moved(old, new, item) for item in own_pictures]
    if not moves and not any(map(_has_its_picture, moved)):
        raise HxmanError("sync.not_at_target", source=old, target=new)
    # The items go first: if this is stopped, the same command can finish it.
    index.apply(Update(item.id, partial(_with_picture_moved, old, new)) for item in own_pictures)
    move = _mover(moves)
    index.apply(Update(item_id, move) for item_id in index.store.ids(has(*map(of_source, moves))))
    notes: dict[str, str] = {}
    for target in moves.values():
        notes |= source_note(target)
    index.store.note(notes)
    return len(moves)


def follow_move(index: IndexWriter, new: Source) -> int:
    """Empty a vanished source if all that it held, name for name and byte for byte, is in `new`.

    It stays on the list, since `new` may be a backup, and the drive may come back.
    Returns how many items went.
    """
    vanished = [source for source in index.sources if not os.path.exists(source.path)]
    if new in vanished:  # Its own drive went during the job.
        return 0
    removed = 0
    for source in vanished:
        listed = index.listed_by(source)
        if not listed:
            continue
        held = {(listing.entry.identity, item.digest) for item, listing in index.listed_by(new)}
        # A photo that waits has no digest, and is known by its name alone.
        held |= {(identity, "") for identity, _ in held}
        found = sum((listing.entry.identity, item.digest) in held for item, listing in listed)
        if found == len(listed):
            inform("sync.has_moved", old=source.path, new=new.path)
            bookkeeping.drop_fingerprints(index, [source])
            removed += index.apply(map(changes.unlisting, listed))
        elif found > len(listed) / 2:
            warn("sync.may_have_moved", old=source.path, new=new.path)
    return removed


def _own_pictures_under(index: IndexWriter, folder: Path) -> list[Item]:
    """The items whose picture was written by key, as a path under this folder."""
    written_there = all_of(has(of_source(WRITTEN)), beginning(of_folder(folder.as_posix())))
    items = index.find(any_of([written_there, has(HAS_LAYERS)]))
    return [item for item in items if _with_picture_moved(folder, Path(), item) != item]


def _with_picture_moved(old: Path, new: Path, item: Item) -> Item:
    def moved(path: str) -> str:
        is_under_old = path and Path(path).is_relative_to(old)
        return (new / Path(path).relative_to(old)).as_posix() if is_under_old else path

    return layers.with_own_paths(item, moved)


def _has_its_picture(item: Item) -> bool:
    path = item.own_picture.path if item.own_picture else item.file
    return os.path.exists(path or "")


def _at(source: Source, path: Path) -> Source:
    is_folder = source.root == source.path
    return replace(source, path=path, root=path if is_folder else path.parent)


def _is_at(index: IndexWriter, source: Source, target: Source) -> bool:
    """Whether the target exists, with at least one of the source's files."""
    if not os.path.exists(target.path):
        return False
    paths = [listing.entry.path for item, listing in index.listed_by(source) if item.kind != "text"]
    return not paths or any(os.path.exists(target.file(path)) for path in paths)


def _mover(moves: Mapping[Source, Source]) -> Callable[[Item], Item]:
    followers = {source: link_follower(target) for source, target in moves.items()}

    def moved(listing: Listing) -> Listing:
        source, entry = listing
        if source not in moves:
            return listing
        return Listing(moves[source], followers[source](replace(entry, linked_to="")))

    def move(item: Item) -> Item:
        return replace(item, listings=tuple(map(moved, item.listings)))

    return move
