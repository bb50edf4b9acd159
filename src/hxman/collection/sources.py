"""A collection's list of sources: listing them under their rules, and moving or dropping them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hxman.data.columns import Columns
from hxman.data.sources import Listing, exclusion, list_source, root_of
from hxman.errors import HxmanError
from hxman.items import Rules, Source
from hxman.progress import log
from hxman.store.protocol import Writer


@dataclass(frozen=True)
class Amendment:
    """What one run changes about its sources' remembered rules."""

    added: Rules
    clear_excludes: bool

    @staticmethod
    def of(exclude: Iterable[str], clear_excludes: bool, columns: Mapping[str, str]) -> "Amendment":
        added = Rules((exclude,) if isinstance(exclude, str) else tuple(exclude), dict(columns))
        exclusion(added), Columns(added.columns)  # Each refuses what is malformed.
        return Amendment(added, clear_excludes)

    def applied(self, path: Path, rules: Rules) -> Rules:
        root = root_of(path)
        kept = () if self.clear_excludes else rules.exclude
        exclude = *kept, *(_relative(pattern, root) for pattern in self.added.exclude)
        return Rules(tuple(dict.fromkeys(exclude)), rules.columns | self.added.columns)


def _relative(pattern: str, root: Path) -> str:
    """People also name a folder by its path, as their shell completes it."""
    typed = os.path.expanduser(pattern)
    place = Path(os.path.realpath(typed))
    if "/" not in typed.rstrip("/") or root not in place.parents:
        return pattern
    anchored = f"/{place.relative_to(root).as_posix()}"
    if place.exists():
        return re.sub(r"([][*?\\])", r"\\\1", anchored)
    return anchored if os.path.isabs(typed) else pattern


def list_given(writer: Writer, paths: Sequence[Path], amendment: Amendment) -> list[Listing]:
    listings = [list_source(p, amendment.applied(p, _remembered(writer, p))) for p in paths]
    for listing in listings:
        if not listing.entries:
            log.warning("%s holds nothing to index.", listing.source.path)
    return listings


def _remembered(writer: Writer, path: Path) -> Rules:
    """A source that has moved here brings its rules, or what was left out would be indexed."""
    sources = writer.sources()
    for source in sources:
        if source.path == path:
            return source.rules
    root = root_of(path)
    for source in sources:
        if source.rules != Rules() and not os.path.exists(source.path):
            names = [item.entry.path for item in writer.items(source) if item.entry.path][:100]
            if 2 * sum(os.path.exists(root / name) for name in names) > len(names):
                return source.rules
    return Rules()


def list_others(
    writer: Writer, paths: Sequence[Path], amendment: Amendment | None
) -> list[Listing]:
    """List what can be listed. One absent drive or broken file must not stop a refresh."""
    listings = []
    for source in [source for source in writer.sources() if source.path not in paths]:
        rules = amendment.applied(source.path, source.rules) if amendment else source.rules
        try:
            listings.append(list_source(source.path, rules))
        except (HxmanError, OSError) as error:
            if writer.items(source):
                log.warning("%s Its items are kept; hxman relocate or remove deals with it.", error)
    return listings


def remove(writer: Writer, paths: Sequence[Path]) -> int:
    known = {source.path: source for source in writer.sources()}
    if unknown := [path for path in paths if path not in known]:
        raise HxmanError(
            f"{unknown[0]} is not a source here; hxman info lists them, "
            "and hxman index --exclude drops a folder inside one."
        )
    return sum(writer.forget(known[path]) for path in paths)


def relocate(writer: Writer, old: Path, new: Path) -> int:
    def moved(source: Source) -> Source:
        path = new / source.path.relative_to(old)
        return replace(source, path=path, root=path if source.root == source.path else path.parent)

    sources = writer.sources()
    moves = [(source, moved(source)) for source in sources if source.path.is_relative_to(old)]
    if not moves:
        raise HxmanError(f"No source lies at or under {old}; hxman info lists them.")
    staying = {source.path for source in sources if not source.path.is_relative_to(old)}
    for source, target in moves:
        if target.path in staying:
            raise HxmanError(f"{target.path} is a source already; hxman remove {source.path}.")
        images = [item.entry for item in writer.items(source) if item.entry.modality == "image"]
        if not target.path.exists() or (
            images and not any(target.file(e).exists() for e in images)
        ):
            raise HxmanError(f"What {source.path} held is not at {target.path}; check the path.")
    writer.relocate(moves)
    return len(moves)


def follow_move(writer: Writer, new: Source) -> int:
    """Empty a vanished source if all that it held, name for name and byte for byte, is in `new`.

    It stays on the list: `new` may be a backup, and the drive may come back.
    Returns how many items went.
    """
    gone = 0
    vanished = [source for source in writer.sources() if not os.path.exists(source.path)]
    held = (
        {(item.entry.key, item.content.digest) for item in writer.items(new)} if vanished else set()
    )
    for source in vanished:
        items = writer.items(source)
        found = [item for item in items if (item.entry.key, item.content.digest) in held]
        if found and len(found) == len(items):
            log.info("%s has moved to %s; nothing was encoded again.", source.path, new.path)
            gone += writer.unlist(items)
        elif 2 * len(found) > len(items):
            log.warning("If %s has moved to %s, hxman remove the old name.", source.path, new.path)
    return gone
