"""Listing a collection's sources, each under the rules that are remembered for it."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from hxman.core.items import Kind, Rules, Source
from hxman.index.reader import IndexReader
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.schema.conditions import has
from hxman.schema.terms import of_source
from hxman.sources.arrivals import is_being_written
from hxman.sources.columns import Columns
from hxman.sources.inventory import Exclusion, Fingerprints, Inventory, Scope
from hxman.sources.listing import list_source, root_of
from hxman.util.files import real_place

_FILES_TO_RECOGNISE_A_SOURCE = 100


@dataclass(frozen=True)
class RuleChanges:
    """What one job changes about its sources' remembered rules."""

    added: Rules = field(default_factory=Rules)
    clear_excludes: bool = False

    @staticmethod
    def of(
        exclude: Iterable[str], clear_excludes: bool, columns: Mapping[str, str]
    ) -> "RuleChanges":
        """Check the patterns and columns as a user has given them."""
        patterns = (exclude,) if isinstance(exclude, str) else tuple(exclude)
        # Each of these refuses what is malformed.
        Exclusion(patterns)
        Columns(dict(columns))
        return RuleChanges(Rules(patterns, dict(columns)), clear_excludes)

    def applied(self, path: Path, rules: Rules) -> Rules:
        root = root_of(path)
        kept = () if self.clear_excludes else rules.exclude
        added = (_within(root, pattern) for pattern in self.added.exclude)
        return Rules(tuple(dict.fromkeys([*kept, *added])), rules.columns | self.added.columns)


def _within(root: Path, pattern: str) -> str:
    """People also name a folder by its path, as their shell completes it. Make that a pattern."""
    typed = os.path.expanduser(pattern)
    if "\0" in typed:
        raise HxmanError("sync.nul_in_pattern")
    place = Path(os.path.realpath(typed))
    if "/" not in typed.rstrip("/") or root not in place.parents:
        return pattern
    anchored = f"/{place.relative_to(root).as_posix()}"
    if place.exists():
        with_literal_brackets = re.sub(r"[][\\]", r"\\\g<0>", anchored)
        return re.sub(r"[*?]", r"[\g<0>]", with_literal_brackets)
    return anchored if os.path.isabs(typed) else pattern


class Lister:
    """Lists the sources of one job."""

    def __init__(
        self, index: IndexReader, given: Sequence[Path], timed: tuple[Kind, ...], *, in_full: bool
    ) -> None:
        """With `in_full` it goes through unchanged folders too."""
        self._index = index
        self._given = given
        self._in_full = in_full
        self._known = {source.path: source for source in index.sources}
        self._scope = Scope(timed, other_sources={*self._known, *given})
        self._used_patterns: set[str] = set()
        self.stale: list[str] = []
        """The tables with keys that could not be read."""

    def given(self, rule_changes: RuleChanges) -> list[Inventory]:
        """The sources that the job names. A fault in one of them is the job's."""
        inventories = []
        for path in self._given:
            found = self._list(path, self._remembered_rules(path), rule_changes)
            if not (found.entries or (found.unchanged and self._index.holds_items_of(path))):
                warn("sync.nothing_to_index", source=path)
            inventories.append(found)
        return inventories

    def others(self, rule_changes: RuleChanges, *, is_patient: bool = False) -> list[Inventory]:
        """The other sources. One absent drive or broken file must not stop a refresh."""
        inventories = []
        for path, source in self._known.items():
            if path in self._given or (is_patient and is_being_written(path)):
                continue
            try:
                inventories.append(self._list(path, source.rules, rule_changes))
            except (HxmanError, OSError) as error:
                self._pass_over(source, error)
        return inventories

    def around(self, files: Collection[Path]) -> list[Inventory]:
        """Just these files; or nothing, if to look at them alone would leave something out."""
        inventories = []
        for source in self._known.values():
            focus = {
                f.relative_to(source.root).as_posix() for f in files if source.root in f.parents
            }
            if not focus:
                continue
            if not source.path.is_dir() or "key" in source.rules.columns:
                return []
            scope = replace(self._scope, focus=focus)
            inventories.append(list_source(source.path, source.rules, scope))
        return inventories if all(found.focus and found.entries for found in inventories) else []

    def behind_links(self) -> list[Inventory]:
        """Sources that have moved and left a link. A new source may well name their files again."""
        if all(path in self._known for path in self._given):
            return []
        inventories = []
        for path, source in self._known.items():
            if real_place(path) != path:
                with suppress(HxmanError, OSError):
                    inventories.append(self._list(path, source.rules, RuleChanges()))
        return inventories

    def warn_of_idle(self, rule_changes: RuleChanges) -> None:
        patterns = rule_changes.added.exclude
        for pattern in patterns:
            if pattern not in self._used_patterns:
                warn("sync.idle_pattern", pattern=pattern)
        if patterns and patterns[0].startswith("!"):
            warn("sync.negated_pattern", pattern=patterns[0])

    def _pass_over(self, source: Source, error: HxmanError | OSError) -> None:
        is_there = os.path.exists(source.path)
        if self._index.holds_items_of(source.path):
            cause = error.notice if isinstance(error, HxmanError) else str(error)
            if is_there:
                warn("sync.source_unreadable", cause=cause)
            else:
                warn("sync.source_missing", cause=cause)
        if is_there and "key" in source.rules.columns:
            self.stale.append(str(source.path))

    def _list(self, path: Path, rules: Rules, rule_changes: RuleChanges) -> Inventory:
        new_patterns = rule_changes.added.exclude
        rules = rule_changes.applied(path, rules)
        exclusion = Exclusion(rules.exclude)
        known: Fingerprints = {}
        if path in self._known and not (self._in_full or new_patterns):
            known = self._index.notes.fingerprints(self._known[path])
        found = list_source(path, rules, replace(self._scope, known=known), exclusion)
        is_partly_changed = found.unchanged and found.unchanged != {*found.fingerprints, *known}
        if "key" in rules.columns and is_partly_changed:
            # A write by key may have given an item a picture in another folder than its row's.
            found = list_source(path, rules, self._scope, exclusion)
        for pattern in new_patterns:
            if _within(root_of(path), pattern) not in exclusion.idle:
                self._used_patterns.add(pattern)
        return found

    def _remembered_rules(self, path: Path) -> Rules:
        """A source that has moved here brings its rules, or what was left out would be indexed."""
        if path in self._known:
            return self._known[path].rules
        for source in self._known.values():
            if source.rules != Rules() and not os.path.exists(source.path):
                names = self._some_files(source)
                found_here = sum(os.path.exists(root_of(path) / name) for name in names)
                if found_here > len(names) / 2:
                    return source.rules
        return Rules()

    def _some_files(self, source: Source) -> list[str]:
        ids = self._index.store.ids(has(of_source(source)), _FILES_TO_RECOGNISE_A_SOURCE)
        listings = [listing for item in self._index.get(ids) for listing in item.listings]
        return [entry.path for other, entry in listings if other == source and entry.path]
