"""What a source holds, a folder at a time. A folder that looks as it did is not gone through."""

import errno
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import Entry, Fields, Kind, Source
from hxman.media.file_kinds import kind_of
from hxman.messages.errors import HxmanError
from hxman.sources.pairs import Ending, Pair
from hxman.util.text import digest, normal

MISSING, _UNREADABLE = "missing", "unreadable"
_BACKSLASH = re.compile(r"\\([][!# \\]?)")


class FolderFingerprint(NamedTuple):
    fingerprint: str
    """Of a folder's files. Empty where it must be gone through again."""
    passed_over: Mapping[str, int] = {}
    """How many files of each kind are not indexed."""


Fingerprints = Mapping[str, FolderFingerprint]


@dataclass
class Inventory:
    source: Source
    is_folder: bool
    """Whether it comes from walking a folder, and not from a file that names its items."""
    fingerprints: dict[str, FolderFingerprint] = field(default_factory=dict)
    unchanged: set[str] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)
    """Of all folders but the unchanged ones."""
    sidecars: dict[str, list[Path]] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    """Path prefixes under which something could not be read. What is stored of them stays."""
    focus: Collection[str] | None = None
    """If given, only these files were looked at, and nothing is known of others."""
    endings: dict[str, Ending] = field(default_factory=dict)
    """Of the tables and lists that were read, by their paths within the source."""

    @property
    def passed_over(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for seen in self.fingerprints.values():
            total.update(seen.passed_over)
        return total

    def note_folder(self, folder: str, state: str, known: Fingerprints) -> bool:
        """Returns whether it is as it was. With no `state` it never is."""
        real = os.path.realpath(self.source.root / folder)
        fingerprint = state and digest(f"{state}{real}")[:16]
        self.fingerprints[folder] = FolderFingerprint(fingerprint)
        if (
            is_same := bool(fingerprint)
            and known.get(folder, FolderFingerprint("")).fingerprint == fingerprint
        ):
            self.fingerprints[folder] = known[folder]
            self.unchanged.add(folder)
        return is_same


@dataclass(frozen=True)
class Scope:
    """What a listing looks at, beside the source's own rules."""

    timed: tuple[Kind, ...] = ()
    """The kinds of file that are wanted beside images."""
    known: Fingerprints = field(default_factory=dict)
    """What an earlier listing saw."""
    other_sources: Collection[Path] = ()
    focus: Collection[str] | None = None


class Scan(NamedTuple):
    files: list[str]
    folders: list[str]
    links: list[str]
    """To folders."""
    signatures: str
    """It changes when any of the files does."""


def scan(folder: Path) -> Scan:
    files, folders, links, signatures = (list[str]() for _ in range(4))
    with os.scandir(folder) as found:
        for one in found:
            try:
                if one.is_dir():
                    (links if one.is_symlink() else folders).append(one.name)
                    continue
                status = one.stat()
                signatures.append(
                    f"{one.name}/{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
                )
            except OSError as error:
                signatures.append(f"{one.name}/{error.errno}")
            files.append(one.name)
    return Scan(sorted(files), sorted(folders), links, digest("\0".join(sorted(signatures))))


def signature_of(file: str | Path) -> str:
    try:
        status = os.stat(file)
    except OSError as error:
        is_absent = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
        return MISSING if is_absent else _UNREADABLE
    return f"{status.st_size}:{status.st_mtime_ns}"


class Exclusion:
    """Whether a path within a source is left out, in whatever case or Unicode spelling."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._any = _matcher(patterns) if patterns else None
        self._idle = {one: _matcher([one]) for one in patterns if not one.startswith("!")}

    def __call__(self, path: str) -> bool:
        if is_excluded := bool(path and self._any and self._any(path)):
            self._idle = {one: fits for one, fits in self._idle.items() if not fits(path)}
        return is_excluded

    @property
    def idle(self) -> set[str]:
        """The patterns that have left out nothing so far."""
        return set(self._idle)


def _matcher(patterns: list[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    lines = []
    for pattern in (normal(pattern).lower() for pattern in patterns):
        # A backslash is an escape to git, and what Windows puts between folders.
        slashed = _BACKSLASH.sub(lambda found: found[0] if found[1] else "/", pattern)
        lines += [re.sub(r"^\./", "/", slashed)]
        if "\\" not in slashed and not slashed.startswith("!"):  # A name, such as "Trip [2018]".
            lines += [re.sub(r"[][#]", r"\\\g<0>", lines[-1])]
        lines += [pattern] * bool(re.search(r"\\[*?]", pattern))
    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise HxmanError(f"{error}; write it as in a .gitignore file.") from error
    return lambda path: spec.match_file(normal(path).lower())


def entries_of(rows: Iterable[Pair], timed: Collection[Kind] = ()) -> list[Entry]:
    """Each file once, with what all its rows say of it; then each text. A key is one entry."""
    by_image: dict[str, list[Pair]] = {}
    by_key: dict[str, list[Pair]] = {}
    texts, repeats = [], dict[tuple[str, str], int]()
    for row in rows:
        if row.key:
            by_key.setdefault(row.key, []).append(row)
            continue
        if row.image:
            by_image.setdefault(row.image, []).append(row)
        if row.text:
            repeat = repeats[row.image, row.text] = repeats.get((row.image, row.text), -1) + 1
            texts.append(Entry("text", row.image, row.text, repeat, row.labels, _distinct([row])))
    return [*(_entry(own, timed) for own in (*by_image.values(), *by_key.values())), *texts]


def _entry(rows: list[Pair], timed: Collection[Kind]) -> Entry:
    labels = tuple(sorted({label for row in rows for label in row.labels}))
    captions = tuple(dict.fromkeys(row.text for row in rows if row.text))
    paths = list(dict.fromkeys(row.image for row in rows if row.image))
    if (named := paths or list(captions))[1:]:
        raise HxmanError(
            f"The key {rows[0].key!r} names both {named[0][:80]!r} and {named[1][:80]!r}; "
            "choose a column that differs for each, and keep this one as a field."
        )
    own = Entry("text", labels=labels, rows=_distinct(rows), key=rows[0].key)
    if len(own.rows) > 1:
        own = _with_words_by_row(own, rows)
    if not paths:
        return replace(own, text=captions[0])
    return replace(own, kind=kind_of(paths[0], timed), path=paths[0], captions=captions)


def _with_words_by_row(entry: Entry, rows: list[Pair]) -> Entry:
    captions: dict[str, dict[str, None]] = {repr(fields): {} for fields in entry.rows}
    labels: dict[str, set[str]] = {repr(fields): set() for fields in entry.rows}
    for row in (row for row in rows if row.fields):
        labels[repr(row.fields)].update(row.labels)
        if row.text:
            captions[repr(row.fields)][row.text] = None
    row_captions = tuple(tuple(own) for own in captions.values())
    row_labels = tuple(tuple(sorted(own)) for own in labels.values())
    # What all rows have in common is the item's, and needs no second mention.
    return replace(
        entry,
        row_captions=row_captions if len(set(row_captions)) > 1 else (),
        row_labels=row_labels if len(set(row_labels)) > 1 else (),
    )


def _distinct(rows: list[Pair]) -> tuple[Fields, ...]:
    if len(rows) == 1:
        return (rows[0].fields,) if rows[0].fields else ()
    return tuple({repr(row.fields): row.fields for row in rows if row.fields}.values())
