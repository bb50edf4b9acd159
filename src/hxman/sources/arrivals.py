"""Whether a file is still being written, and whether a drive is away."""

import os
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path

from hxman.media.file_kinds import is_litter
from hxman.util.files import nearest_existing

QUIET_SECONDS, _SECONDS_FOR_AN_END = 1.0, 20
_ENDS = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND"}
_SECONDS_FOR_A_DRIVE = 1

_probes: dict[Path, tuple[Future[bool], float]] = {}
"""Those that have not ended, each with its deadline."""


def is_being_written(path: Path) -> bool:
    """It has just changed; or it changed a while ago, and is a picture that lacks its end."""
    with suppress(OSError):
        status = os.stat(path)
        age = min(abs(time.time() - moment) for moment in (status.st_mtime, status.st_ctime))
        if not QUIET_SECONDS <= age < _SECONDS_FOR_AN_END or not path.is_file():
            return age < QUIET_SECONDS and path.is_file()
        with path.open("rb") as file:
            if end := _ENDS.get(start := file.read(2)):
                file.seek(max(status.st_size - 256, 0))
                return end not in file.read()
            return not start
    return False


def empty_folder_above(folder: Path) -> Path | None:
    """The nearest that exists, if it is empty or a broken link, as a drive's mount point is."""
    nearest = nearest_existing(folder)
    try:
        with os.scandir(nearest) as held:
            return nearest if all(is_litter(one.name) for one in held) else None
    except NotADirectoryError:
        return None
    except OSError:
        return nearest


def is_away(root: Path, folder: Path) -> bool:
    """Of a source's root and a folder in it. A network drive that hangs is away too."""
    earlier, deadline = _probes.get(root, (None, 0))
    if earlier and not wait([earlier], max(deadline - time.monotonic(), 0)).done:
        return True
    outcome = Future[bool]()
    _probes[root] = outcome, time.monotonic() + _SECONDS_FOR_A_DRIVE

    def look() -> None:
        outcome.set_result(not os.path.exists(root) or empty_folder_above(folder) is not None)
        _probes.pop(root, None)

    threading.Thread(target=look, daemon=True).start()
    return not wait([outcome], _SECONDS_FOR_A_DRIVE).done or outcome.result()
