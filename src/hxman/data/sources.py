"""What a source holds: a folder of images, one image, a pairs file or a text file."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hxman.data import folders, tables
from hxman.data.columns import Columns
from hxman.data.layouts import holds_pairs, read_pairs
from hxman.data.pairs import MAX_TEXT_LENGTH, Pairs
from hxman.errors import HxmanError
from hxman.items import Entry, Rules, Source
from hxman.progress import log

_PAIRS_SUFFIXES = (".csv", ".tsv", *tables.JSON_SUFFIXES)
_TEXT_SUFFIXES = (".txt", "")


@dataclass
class Listing:
    source: Source
    entries: list[Entry]
    unreadable_folders: list[str] = field(default_factory=list)
    """Path prefixes that could not be listed. What they held is not thereby deleted."""
    is_folder: bool = False
    """Whether it comes from walking a folder, and not from a file that names its items."""


def check_exists(path: Path) -> None:
    if not path.exists():
        raise HxmanError(f"There is no file or folder {path}; check the path.")


def root_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def exclusion(rules: Rules) -> Callable[[str], bool]:
    """Whether a path within a source is left out. Letter case does not count."""
    if not rules.exclude:
        return lambda _path: False
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines([pattern.lower() for pattern in rules.exclude])
    except ValueError as error:
        raise HxmanError(f"{error}; write it as in a .gitignore file.") from error
    return lambda path: bool(path) and spec.match_file(path.lower())


def list_source(path: Path, rules: Rules) -> Listing:
    """List a source without reading any image."""
    check_exists(path)
    is_excluded, root = exclusion(rules), root_of(path)
    if holds_pairs(path):
        pairs = read_pairs(path)
        log.info("Reading %s as a data set of %d pairs.", path, len(pairs.rows))
        entries = _pair_entries(pairs)
    elif path.is_dir():
        found = folders.walk(path, is_excluded)
        return Listing(Source(path, root, rules), found.entries, found.unreadable_folders, True)
    else:
        entries = _file_entries(path, Columns(rules.columns))
    return Listing(Source(path, root, rules), [e for e in entries if not is_excluded(e.path)])


def _file_entries(path: Path, columns: Columns) -> Iterator[Entry]:
    if folders.is_image(path):
        return iter([Entry("image", path.name)])
    if (suffix := path.suffix.lower()) not in (*_PAIRS_SUFFIXES, *_TEXT_SUFFIXES):
        raise HxmanError(
            f"Cannot index {path}; give a folder, an image, a pairs file (.csv, .tsv, .jsonl) "
            "or a text file (.txt)."
        )
    text = tables.read_text(path)
    # Spreadsheets also save tables as .txt. Only the first line can make it one.
    if suffix in _PAIRS_SUFFIXES or tables.has_header(next(tables.lines(text), ""), columns):
        return _pair_entries(Pairs.parse(path, text, columns))
    return _line_entries(path, text)


def _pair_entries(pairs: Pairs) -> Iterator[Entry]:
    """Each image once, with all its rows' labels and each field's first value; then each text."""
    labels: dict[str, set[str]] = {}
    fields: dict[str, dict[str, Any]] = {}
    for row in pairs.rows:
        if row.image:
            labels.setdefault(row.image, set()).update(row.labels)
            merged = fields.setdefault(row.image, {})
            merged |= {name: v for name, v in row.fields.items() if merged.get(name) in (None, "")}
    for image, image_labels in labels.items():
        yield Entry("image", image, labels=tuple(sorted(image_labels)), fields=fields[image])
    repeats: Counter[tuple[str, str]] = Counter()
    for row in pairs.rows:
        if row.text:
            repeat = repeats[row.image, row.text]
            yield Entry("text", row.image, row.text, repeat, row.labels, row.fields)
            repeats[row.image, row.text] += 1


def _line_entries(path: Path, text: str) -> Iterator[Entry]:
    repeats: Counter[str] = Counter()
    for number, line in enumerate(map(str.strip, tables.lines(text)), 1):
        if len(line) > MAX_TEXT_LENGTH:
            raise HxmanError(
                f"Line {number} of {path} is over {MAX_TEXT_LENGTH:,} characters; split it."
            )
        if line:
            yield Entry("text", text=line, repeat=repeats[line])
            repeats[line] += 1
