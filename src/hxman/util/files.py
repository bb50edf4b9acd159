"""Naming files, and writing them safely."""

import errno
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from hxman.messages.errors import HxmanError
from hxman.util.text import normal

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
"""What hxman writes tells of the user's files, so no other account may read it."""

_LONGEST_PATH = 4096
_OTHER_FORMATS = frozenset(
    f".{suffix}"
    for suffix in [
        "arrow",
        "csv",
        "feather",
        "h5",
        "json",
        "jsonl",
        "mat",
        "ndjson",
        "npy",
        "parquet",
        "pkl",
        "pt",
        "tsv",
        "txt",
        "xls",
        "xlsx",
    ]
)


def checked_path(path: str | os.PathLike[str]) -> Path:
    """With ~ expanded. It need not exist, but it must be able to."""
    if not isinstance(path, str | os.PathLike):
        raise HxmanError(f"Give each path as its own argument, not as a {type(path).__name__}.")
    try:
        os.stat(path := os.path.expanduser(path))
    except ValueError:
        raise HxmanError(
            f"{os.fspath(path)!r} has a character that no path can; mend it."
        ) from None
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise HxmanError(f"{path} leads into a loop of links; mend them.") from None
        if error.errno == errno.ENAMETOOLONG:
            raise HxmanError(
                f"{os.fspath(path)[:80]}... is too long for a path; shorten it."
            ) from None
    return Path(path)


def located(path: str | os.PathLike[str]) -> Path:
    """The real place of a path that a user gave."""
    return real_place(checked_path(path))


def real_place(path: Path) -> Path:
    """One spelling for each place. Linked folders are followed; a linked file keeps its name."""
    if os.path.isdir(path):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)


def nearest_existing(path: Path) -> Path:
    """Itself or a folder above it. A broken link counts."""
    return next(one for one in (path, *path.parents) if os.path.lexists(one))


def spelling_on_disk(root: Path) -> Callable[[str], str]:
    """Respells paths from `root` as their files are named, be that composed or decomposed."""

    @cache
    def names_in(folder: str) -> dict[str, str]:
        try:
            names = [name for name in os.listdir(root / folder) if not name.isascii()]
        except (OSError, ValueError):
            return {}
        return {normal(name): name for name in names} | {name: name for name in names}

    def respell(path: str) -> str:
        if path.isascii() or len(path) > _LONGEST_PATH:
            return path if path.isascii() else normal(path)
        found = ""
        for name in path.split("/"):
            names = {} if name.isascii() else names_in(found)
            spelled = names.get(name) or names.get(normal(name))
            found += (spelled or name.encode(errors="replace").decode()) + "/"
        return found[:-1]

    return respell


def replace_file(path: Path, *content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.writelines(content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write so that a crash leaves the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        partial.touch(PRIVATE_FILE, exist_ok=False)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def make_private(path: Path) -> None:
    """Some file systems have no modes, and another account's file keeps its own."""
    with suppress(OSError):
        path.chmod(PRIVATE_FOLDER if path.is_dir() else PRIVATE_FILE)


def output_path(out: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> Path:
    """Check a destination before the long work that fills it."""
    path = checked_path(os.path.realpath(checked_path(out)))
    if path.is_dir():
        raise HxmanError(f"{path} is a folder; name a file to write.")
    if path in [Path(os.path.realpath(checked_path(source))) for source in inputs if source]:
        raise HxmanError(f"{path} is also an input; name another file to write.")
    existing = next(folder for folder in path.parents if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise HxmanError(f"Cannot write in {existing}; choose another place.")
    return path


def check_npz_name(path: Path, others: str = "") -> None:
    """A name that promises another format would mislead whatever opens the file."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise HxmanError(f"hxman writes no {path.suffix} file here; end the name in .npz{others}.")
