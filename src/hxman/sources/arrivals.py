"""Whether a file is still being written, and whether a drive is away."""

import os
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path

from hxman.media.file_kinds import is_litter
from hxman.util.files import nearest_existing

QUIET_SECONDS = 1.0
"""A file that changed within this time is taken to be still in the writing."""
# A picture that lacks its end is waited for this long. After that it is taken to be cut off.
_SECONDS_FOR_AN_END = 20
# The mark with which a JPEG or a PNG ends, by its first two bytes.
_END_MARKS = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND"}
# Some cameras add a little after the mark.
_END_WITHIN_BYTES = 256
# A drive that takes longer to answer counts as away, so that no search hangs on it.
_SECONDS_FOR_A_DRIVE = 1

_probes: dict[Path, tuple[Future[set[Path]], float]] = {}
"""The looks at a drive that have not ended, each with its deadline."""


def is_being_written(path: Path) -> bool:
    """Tell whether a file has just changed, or is a recent picture that still lacks its end."""
    with suppress(OSError):
        status = os.stat(path)
        age = min(abs(time.time() - moment) for moment in (status.st_mtime, status.st_ctime))
        if age >= _SECONDS_FOR_AN_END or not path.is_file():
            return False
        return age < QUIET_SECONDS or _lacks_its_end(path, status.st_size)
    return False


def _lacks_its_end(path: Path, size: int) -> bool:
    with path.open("rb") as file:
        start = file.read(2)
        if not start:
            return True
        if start not in _END_MARKS:
            return False
        file.seek(max(size - _END_WITHIN_BYTES, 0))
        return _END_MARKS[start] not in file.read()


def empty_folder_above(folder: Path) -> Path | None:
    """Return the nearest existing folder if it is empty or a broken link, like a mount point."""
    nearest = nearest_existing(folder)
    try:
        with os.scandir(nearest) as children:
            is_empty = all(is_litter(child.name) for child in children)
    except NotADirectoryError:
        return None
    except OSError:
        return nearest
    return nearest if is_empty else None


def is_away(root: Path) -> bool:
    """Tell whether the drive of a source's root is unplugged or hangs."""
    return bool(away_among(root, {root}))


def away_among(root: Path, folders: set[Path]) -> set[Path]:
    """Return those folders within a root whose drive is away. One thread looks at all of them."""
    if earlier := _probes.get(root):
        earlier_answer, deadline = earlier
        if not _comes_within(earlier_answer, max(deadline - time.monotonic(), 0)):
            return folders
    answer = Future[set[Path]]()
    _probes[root] = (answer, time.monotonic() + _SECONDS_FOR_A_DRIVE)

    def probe() -> None:
        exists = os.path.exists(root)
        answer.set_result(
            {folder for folder in folders if not exists or empty_folder_above(folder)}
        )
        _probes.pop(root, None)

    threading.Thread(target=probe, daemon=True).start()
    return answer.result() if _comes_within(answer, _SECONDS_FOR_A_DRIVE) else folders


def _comes_within(answer: Future[set[Path]], seconds: float) -> bool:
    return bool(wait([answer], seconds).done)
