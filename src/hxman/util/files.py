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

# What hxman writes tells of the user's files, so no other account may read it.
PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700

# Linux's PATH_MAX. No file has a longer path, so there is no need to look for one.
_LONGEST_PATH = 4096
# An output's name that ends in one of these promises a format that is not NumPy's .npz.
_NOT_NPZ = frozenset(
    {".arrow", ".csv", ".feather", ".h5", ".json", ".jsonl", ".mat", ".ndjson"}
    | {".npy", ".parquet", ".pkl", ".pt", ".tsv", ".txt", ".xls", ".xlsx"}
)


def checked_path(path: str | os.PathLike[str]) -> Path:
    """Return a user's path with ~ expanded. It need not exist, but it must be able to."""
    if not isinstance(path, str | os.PathLike):
        raise HxmanError("path.not_one_path", kind=type(path).__name__)
    expanded = os.path.expanduser(path)
    try:
        os.stat(expanded)
    except ValueError:
        raise HxmanError("path.bad_character", path=expanded) from None
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise HxmanError("path.link_loop", path=expanded) from None
        if error.errno == errno.ENAMETOOLONG:
            raise HxmanError("path.too_long", path=expanded[:80]) from None
    return Path(expanded)


def located(path: str | os.PathLike[str]) -> Path:
    """Return the real place of a path that a user gave."""
    return real_place(checked_path(path))


def real_place(path: Path) -> Path:
    """Return the one spelling of a place. Linked folders are followed; a linked file is not."""
    if os.path.isdir(path):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)


def nearest_existing(path: Path) -> Path:
    """Return the path itself if it exists, or else a folder above it. A broken link counts."""
    return next(place for place in (path, *path.parents) if os.path.lexists(place))


def spelling_on_disk(root: Path) -> Callable[[str], str]:
    """Return a function that spells a path below `root` as it is on disk, composed or not."""

    @cache
    def names_in(folder: str) -> dict[str, str]:
        return _spellings_in(root / folder)

    def respell(path: str) -> str:
        if path.isascii():
            return path
        if len(path) > _LONGEST_PATH:
            return normal(path)
        folder = ""
        for name in path.split("/"):
            spelled = name if name.isascii() else _spelled(name, names_in(folder))
            folder += spelled + "/"
        return folder.removesuffix("/")

    return respell


def _spellings_in(folder: Path) -> dict[str, str]:
    """Map a folder's names that are not ASCII, as they are and composed, to what they are."""
    try:
        names = [name for name in os.listdir(folder) if not name.isascii()]
    except (OSError, ValueError):
        return {}
    return {normal(name): name for name in names} | {name: name for name in names}


def _spelled(name: str, on_disk: dict[str, str]) -> str:
    for spelling in (name, normal(name)):
        if spelling in on_disk:
            return on_disk[spelling]
    return name.encode(errors="replace").decode()


def replace_file(path: Path, *content: bytes | memoryview) -> None:
    """Write a whole file at once, as `replacing` does."""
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
    """Close a file or folder to other accounts, if its file system and its owner allow that."""
    with suppress(OSError):
        path.chmod(PRIVATE_FOLDER if path.is_dir() else PRIVATE_FILE)


def output_path(out: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> Path:
    """Check a destination before the long work that fills it."""
    path = checked_path(os.path.realpath(checked_path(out)))
    if path.is_dir():
        raise HxmanError("output_file.is_a_folder", path=path)
    if path in [Path(os.path.realpath(checked_path(source))) for source in inputs if source]:
        raise HxmanError("output_file.is_an_input", path=path)
    existing = next(folder for folder in path.parents if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise HxmanError("output_file.not_writable", folder=existing)
    return path


def check_npz_name(path: Path, others: str = "") -> None:
    """Refuse a name that promises another format, which would mislead whatever opens the file.

    `others` names another suffix that the caller can write, such as ".parquet".
    """
    if path.suffix.lower() not in _NOT_NPZ:
        return
    if others:
        raise HxmanError("output_file.not_npz_or_other", suffix=path.suffix, other=others)
    raise HxmanError("output_file.not_npz", suffix=path.suffix)
