"""A collection's list of sources: listing them under their rules, and moving or dropping them."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat, starmap
from pathlib import Path

from hxman.core.items import Entry, Item, Kind, Listing, Rules, Source, link_follower
from hxman.core.records import source_note
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.schema.conditions import has
from hxman.schema.terms import of_source
from hxman.sources.arrivals import is_being_written
from hxman.sources.columns import Columns
from hxman.sources.inventory import Exclusion, Inventory, Scope
from hxman.sources.listing import list_source, root_of
from hxman.util.files import real_place


@dataclass(frozen=True)
class RuleChanges:
    """What one run changes about its sources' remembered rules."""

    added: Rules
    clear_excludes: bool

    @staticmethod
    def of(
        exclude: Iterable[str], clear_excludes: bool, columns: Mapping[str, str]
    ) -> "RuleChanges":
        added = Rules((exclude,) if isinstance(exclude, str) else tuple(exclude), dict(columns))
        Exclusion(added.exclude), Columns(added.columns)  # Each refuses what is malformed.
        return RuleChanges(added, clear_excludes)

    def applied(self, path: Path, rules: Rules) -> Rules:
        root = root_of(path)
        kept = () if self.clear_excludes else rules.exclude
        exclude = *kept, *(_relative(pattern, root) for pattern in self.added.exclude)
        return Rules(tuple(dict.fromkeys(exclude)), rules.columns | self.added.columns)


def _relative(pattern: str, root: Path) -> str:
    """People also name a folder by its path, as their shell completes it."""
    if "\0" in (typed := os.path.expanduser(pattern)):
        raise HxmanError("A pattern cannot hold a NUL character; check it.")
    place = Path(os.path.realpath(typed))
    if "/" not in typed.rstrip("/") or root not in place.parents:
        return pattern
    anchored = f"/{place.relative_to(root).as_posix()}"
    if place.exists():
        return re.sub(r"[*?]", r"[\g<0>]", re.sub(r"[][\\]", r"\\\g<0>", anchored))
    return anchored if os.path.isabs(typed) else pattern


class Lister:
    def __init__(
        self, editor: IndexWriter, given: Sequence[Path], timed: tuple[Kind, ...], *, in_full: bool
    ) -> None:
        """`in_full` goes through unchanged folders too."""
        self._editor, self._given, self._in_full = editor, given, in_full
        self._known = {source.path: source for source in editor.sources}
        self._used: set[str] = set()
        self.stale: list[str] = []
        self._scope = Scope(timed, other_sources={*self._known, *given})

    def given(self, rule_changes: RuleChanges) -> list[Inventory]:
        found = [self._list(path, self._remembered(path), rule_changes) for path in self._given]
        for inventory in found:
            if not (
                inventory.entries
                or (inventory.unchanged and self._editor.holds_items_of(inventory.source.path))
            ):
                log.warning("%s holds nothing to index.", inventory.source.path)
        return found

    def others(
        self, rule_changes: RuleChanges | None, *, is_patient: bool = False
    ) -> list[Inventory]:
        """List what can be listed. One absent drive or broken file must not stop a refresh."""
        found = []
        for source in [source for path, source in self._known.items() if path not in self._given]:
            if is_patient and is_being_written(source.path):
                continue
            try:
                found.append(self._list(source.path, source.rules, rule_changes))
            except (HxmanError, OSError) as error:
                is_there = os.path.exists(source.path)
                if self._editor.holds_items_of(source.path):
                    cure = "" if is_there else "; hxman relocate or remove deals with it"
                    log.warning("%s Its items are kept%s.", error, cure)
                if is_there and "key" in source.rules.columns:
                    self.stale.append(str(source.path))
        return found

    def around(self, files: Collection[Path]) -> list[Inventory] | None:
        """Just these files. None, if that would leave something out."""
        found = []
        for source in self._known.values():
            if own := {
                f.relative_to(source.root).as_posix() for f in files if source.root in f.parents
            }:
                if not source.path.is_dir() or "key" in source.rules.columns:
                    return None
                found.append(
                    list_source(source.path, source.rules, replace(self._scope, focus=own))
                )
        return found if all(one.focus and one.entries for one in found) else None

    def behind_links(self) -> list[Inventory]:
        """Sources that moved and left a link. A new source may well name their files again."""
        found = []
        for path, source in self._known.items() if {*self._given} - {*self._known} else ():
            if real_place(path) != path:
                with suppress(HxmanError, OSError):
                    found.append(self._list(path, source.rules, None))
        return found

    def warn_of_idle(self, rule_changes: RuleChanges) -> None:
        for pattern in (one for one in rule_changes.added.exclude if one not in self._used):
            log.warning("The pattern %s leaves out nothing; check its spelling.", pattern)
        if (patterns := rule_changes.added.exclude) and patterns[0].startswith("!"):
            log.warning("%s brings files back; a name that begins with ! needs a \\.", patterns[0])

    def _list(self, path: Path, rules: Rules, rule_changes: RuleChanges | None) -> Inventory:
        typed = rule_changes.added.exclude if rule_changes else ()
        rules = rule_changes.applied(path, rules) if rule_changes else rules
        source, exclusion = self._known.get(path), Exclusion(rules.exclude)
        known = self._editor.fingerprints(source) if source and not (self._in_full or typed) else {}
        found = list_source(path, rules, replace(self._scope, known=known), exclusion)
        if (
            "key" in rules.columns
            and found.unchanged
            and found.unchanged != {*found.fingerprints, *known}
        ):
            found = list_source(
                path, rules, self._scope, exclusion
            )  # Its items leave their folders.
        self._used.update(
            one for one in typed if _relative(one, root_of(path)) not in exclusion.idle
        )
        return found

    def _remembered(self, path: Path) -> Rules:
        """A source that has moved here brings its rules, or what was left out would be indexed."""
        if path in self._known:
            return self._known[path].rules
        for source in self._known.values():
            if source.rules != Rules() and not os.path.exists(source.path):
                names = _some_paths(self._editor, source)
                if 2 * sum(os.path.exists(root_of(path) / name) for name in names) > len(names):
                    return source.rules
        return Rules()


def remove_sources(editor: IndexWriter, paths: Sequence[Path]) -> int:
    known = {real_place(source.path): source for source in editor.sources}
    known |= {source.path: source for source in editor.sources}
    if unknown := [path for path in paths if path not in known]:
        raise HxmanError(
            f"{unknown[0]} is not a source here; hxman info lists them, "
            "and hxman index --exclude drops a folder inside one."
        )
    return sum(editor.forget(known[path]) for path in dict.fromkeys(paths))


def relocate_sources(editor: IndexWriter, old: Path, new: Path) -> int:
    def moved(source: Source) -> Source:
        path = new / source.path.relative_to(old)
        return replace(source, path=path, root=path if source.root == source.path else path.parent)

    moves = {source: moved(source) for source in editor.sources if source.path.is_relative_to(old)}
    if not moves:
        raise HxmanError(f"No source lies at or under {old}; hxman info lists them.")
    for source, target in moves.items():
        if target in editor.sources and target not in moves:
            raise HxmanError(f"{target.path} is a source already; hxman remove {source.path}.")
        images = [one.entry for item, one in editor.listed_by(source) if item.kind != "text"]
        is_there = not images or any(os.path.exists(target.file(e.path)) for e in images)
        if not (os.path.exists(target.path) and is_there):
            raise HxmanError(f"What {source.path} held is not at {target.path}; check the path.")
    # The folders' terms first: if this is stopped, the same command can finish it.
    editor.edit(zip(editor.store.ids(has(*map(of_source, moves))), repeat(_mover(moves))))
    editor.store.note({k: v for target in moves.values() for k, v in source_note(target).items()})
    return len(moves)


def follow_move(editor: IndexWriter, new: Source) -> int:
    """Empty a vanished source if all that it held, name for name and byte for byte, is in `new`.

    It stays on the list: `new` may be a backup, and the drive may come back.
    Returns how many items went.
    """
    vanished = [source for source in editor.sources if not os.path.exists(source.path)]
    if new in vanished:  # Its own drive went during the run.
        return 0
    gone = 0
    for source in vanished:
        if not (listed := editor.listed_by(source)):
            continue
        held = {(listing.entry.identity, item.digest) for item, listing in editor.listed_by(new)}
        held |= {(key, "") for key, _ in held}  # A photo that waits is known by its name alone.
        found = sum((listing.entry.identity, item.digest) in held for item, listing in listed)
        if found == len(listed):
            log.info("%s has moved to %s; nothing was encoded again.", source.path, new.path)
            editor.drop_fingerprints([source])
            gone += editor.unlist(listed)
        elif 2 * found > len(listed):
            log.warning("If %s has moved to %s, hxman remove the old name.", source.path, new.path)
    return gone


def _mover(moves: Mapping[Source, Source]) -> Callable[[Item], Item]:
    followed = cache(link_follower)

    def moved(source: Source, entry: Entry) -> Listing:
        if not (target := moves.get(source)):
            return Listing(source, entry)
        return Listing(target, followed(target)(replace(entry, linked_to="")))

    return lambda item: replace(item, listings=tuple(starmap(moved, item.listings)))


def _some_paths(editor: IndexWriter, source: Source) -> list[str]:
    items = editor.get(editor.store.ids(has(of_source(source)), 100))
    return [e.path for item in items for own, e in item.listings if own == source and e.path]
