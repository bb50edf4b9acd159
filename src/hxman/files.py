"""Naming files, and writing them safely."""

import os
import secrets
from pathlib import Path

from hxman.errors import HxmanError


def located(path: str | os.PathLike[str]) -> Path:
    """One spelling for each place. Linked folders are followed; a linked file keeps its name."""
    if not isinstance(path, str | os.PathLike):
        raise HxmanError(f"Give each path as its own argument, not as a {type(path).__name__}.")
    path = Path(os.path.expanduser(path))
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def replace_file(path: Path, *content: bytes | memoryview) -> None:
    """Write so that a crash leaves the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def output_path(out: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> Path:
    """Check a destination before the long work that fills it."""
    path = Path(out).expanduser().resolve()
    if path.is_dir():
        raise HxmanError(f"{path} is a folder; name a file to write.")
    if path in [Path(source).expanduser().resolve() for source in inputs if source]:
        raise HxmanError(f"{path} is also an input; name another file to write.")
    existing = next(folder for folder in path.parents if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise HxmanError(f"Cannot write in {existing}; choose another place.")
    return path
