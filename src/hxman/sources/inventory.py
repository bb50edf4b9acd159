"""What a source holds, a folder at a time. A folder that looks as it did is not gone through."""

import errno
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import Entry, Kind, Source
from hxman.messages.errors import HxmanError
from hxman.sources.pairs import Ending
from hxman.util.text import digest, normal

# The signatures of files that have none.
MISSING = "missing"
_UNREADABLE = "unreadable"
_MISSING_ERRNOS = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
# 64 bits are plenty, since a folder is compared only with its own earlier state.
_FINGERPRINT_HEX_DIGITS = 16

# A backslash, and the character after it if git would take the two for an escape.
_BACKSLASH = re.compile(r"\\([][!# \\]?)")
_ESCAPED_WILDCARD = re.compile(r"\\[*?]")


class FolderFingerprint(NamedTuple):
    """What is remembered of a folder, so that it need not be listed again while unchanged."""

    fingerprint: str
    """A hash of its files' names, sizes and times. It is empty if it must be listed again."""
    passed_over: Mapping[str, int] = {}
    """How many files of each kind are not indexed."""


Fingerprints = Mapping[str, FolderFingerprint]


@dataclass
class Inventory:
    """The result of listing a source."""

    source: Source
    is_folder: bool
    """Whether it comes from walking a folder, and not from a file that names its items."""
    fingerprints: dict[str, FolderFingerprint] = field(default_factory=dict)
    unchanged: set[str] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)
    """The entries of all folders but the unchanged ones."""
    sidecars: dict[str, list[Path]] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    """Path prefixes under which something could not be read. What is stored of them stays."""
    focus: Collection[str] | None = None
    """If given, only these files were looked at, and nothing is known of others."""
    endings: dict[str, Ending] = field(default_factory=dict)
    """How the tables and lists that were read end, by their paths within the source."""

    @property
    def passed_over(self) -> Counter[str]:
        """How many files of each kind are not indexed, in all folders."""
        total: Counter[str] = Counter()
        for folder in self.fingerprints.values():
            total.update(folder.passed_over)
        return total

    def note_folder(self, folder: str, state: str, known: Fingerprints) -> bool:
        """Note a folder's fingerprint, and tell whether it is as it was.

        A folder with no `state` never is.
        """
        real = os.path.realpath(self.source.root / folder)
        fingerprint = digest(f"{state}{real}")[:_FINGERPRINT_HEX_DIGITS] if state else ""
        earlier = known.get(folder)
        if fingerprint and earlier is not None and earlier.fingerprint == fingerprint:
            self.fingerprints[folder] = earlier
            self.unchanged.add(folder)
            return True
        self.fingerprints[folder] = FolderFingerprint(fingerprint)
        return False


@dataclass(frozen=True)
class Scope:
    """What a listing looks at, beside the source's own rules."""

    timed: tuple[Kind, ...] = ()
    """The kinds of file that are wanted beside images."""
    known: Fingerprints = field(default_factory=dict)
    """What an earlier listing saw."""
    other_sources: Collection[Path] = ()
    """A metadata file among these is a source itself, and is not read with its folder."""
    focus: Collection[str] | None = None
    """If given, a folder's listing looks only at these paths within it."""


class FolderScan(NamedTuple):
    """The names in one folder."""

    files: list[str]
    folders: list[str]
    links: list[str]
    """The links that lead to folders."""
    signatures: str
    """A hash that changes when any of the files does."""


def scan(folder: Path) -> FolderScan:
    """List a folder, without opening any of its files."""
    files = []
    folders = []
    links = []
    signatures = []
    with os.scandir(folder) as children:
        for child in children:
            try:
                if not child.is_dir():
                    status = child.stat()
                    signatures.append(
                        f"{child.name}/{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
                    )
                    files.append(child.name)
                elif child.is_symlink():
                    links.append(child.name)
                else:
                    folders.append(child.name)
            except OSError as error:
                signatures.append(f"{child.name}/{error.errno}")
                files.append(child.name)
    return FolderScan(sorted(files), sorted(folders), links, digest("\0".join(sorted(signatures))))


def signature_of(file: str | Path) -> str:
    """Return a file's size and time as one text, or a word for why it has none."""
    try:
        status = os.stat(file)
    except OSError as error:
        return MISSING if error.errno in _MISSING_ERRNOS else _UNREADABLE
    return f"{status.st_size}:{status.st_mtime_ns}"


class Exclusion:
    """Tells whether a path within a source is left out, in whatever case or Unicode spelling."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._matches = _matcher(patterns) if patterns else None
        self._idle = {
            pattern: _matcher([pattern]) for pattern in patterns if not pattern.startswith("!")
        }

    def __call__(self, path: str) -> bool:
        if not path or self._matches is None or not self._matches(path):
            return False
        self._idle = {
            pattern: matches for pattern, matches in self._idle.items() if not matches(path)
        }
        return True

    @property
    def idle(self) -> set[str]:
        """The patterns that have left out nothing so far."""
        return set(self._idle)


def _matcher(patterns: list[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    lines = [line for pattern in patterns for line in _readings(normal(pattern).lower())]
    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise HxmanError("listing.bad_pattern", detail=str(error)) from error
    return lambda path: spec.match_file(normal(path).lower())


def _readings(pattern: str) -> list[str]:
    """Return a line of .gitignore for each thing that the user may mean by a pattern."""
    # A backslash is an escape to git, and what Windows puts between folders.
    slashed = _BACKSLASH.sub(lambda found: found[0] if found[1] else "/", pattern)
    anchored = re.sub(r"^\./", "/", slashed)
    readings = [anchored]
    if "\\" not in slashed and not slashed.startswith("!"):
        # It may be a plain name, such as "Trip [2018]".
        readings.append(re.sub(r"[][#]", r"\\\g<0>", anchored))
    if _ESCAPED_WILDCARD.search(pattern):
        readings.append(pattern)
    return readings
