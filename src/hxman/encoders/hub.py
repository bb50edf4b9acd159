"""A model's files, from the Hugging Face cache. What is there already costs no network call."""

import errno
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.messages.notices import inform

HUB_ADDRESS = "https://huggingface.co"
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES)


class NoSuchModelError(HxmanError):
    """The hub has no model of that name."""


def fetched(name: str, revision: str, files: Sequence[str], *, is_optional: bool = False) -> Path:
    """Give the folder that holds these files of a model, downloading them if need be.

    Without a network, the hub's client goes on trying for half a minute or much longer. Work that
    can do without the model, which then `is_optional`, is spared that wait.
    """
    from huggingface_hub import constants

    def is_whole(folder: Path) -> bool:
        return all(os.path.exists(folder / file) for file in files)

    # The cache's documented place for a commit. A search cannot wait for the client's import.
    repository = "models--" + name.replace("/", "--")
    pinned = Path(constants.HF_HUB_CACHE, repository, "snapshots", revision)
    if is_whole(pinned):
        return pinned
    if folder := cached(name, revision, files, is_whole):
        return folder
    if is_optional and not _hub_answers():
        raise HxmanError("hub.cannot_download", name=name, endpoint=constants.ENDPOINT)
    return downloaded(name, revision, files)


def cached(
    name: str, revision: str | None, patterns: Sequence[str], is_whole: Callable[[Path], bool]
) -> Path | None:
    """Give a model's folder if the cache has all of it. If not, announce the download."""
    try:
        folder = _snapshot(name, revision, patterns, offline=True)
        if is_whole(folder):
            return folder
    except (OSError, ValueError):
        pass  # The cache has nothing of it, or the name is not one that the hub allows.
    inform("hub.downloading", name=name)
    return None


def downloaded(name: str, revision: str | None, patterns: Sequence[str]) -> Path:
    """Download a model's files that match these patterns, and give their folder."""
    from huggingface_hub import constants, errors

    try:
        return _snapshot(name, revision, patterns, offline=False)
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        if isinstance(error, errors.RepositoryNotFoundError) and _uses_mirror():
            raise HxmanError("hub.not_on_mirror", name=name, mirror=constants.ENDPOINT) from error
        raise NoSuchModelError("hub.no_such_model", name=name) from error
    except Exception as error:  # The hub passes on its HTTP client's errors as they are.
        if cause := _disk_fault(error):
            raise HxmanError(
                "hub.cannot_save", name=name, folder=constants.HF_HUB_CACHE, cause=cause
            ) from error
        raise HxmanError("hub.cannot_download", name=name, endpoint=constants.ENDPOINT) from error


def _snapshot(name: str, revision: str | None, patterns: Sequence[str], *, offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    folder = snapshot_download(
        name,
        revision=revision,
        allow_patterns=list(patterns),
        local_files_only=offline,
        # With None, the library sends the user's token to any endpoint. False withholds it.
        token=False if _uses_mirror() else None,
    )
    return Path(folder)


def _hub_answers() -> bool:
    """Ask once, with no token. Any answer counts, even a refusal."""
    from huggingface_hub import constants, get_session

    seconds = constants.HF_HUB_ETAG_TIMEOUT / 2  # It is 5, unless the user has set that variable.
    answers = []

    def ask() -> None:
        with suppress(Exception):  # The HTTP client's errors have no base that the hub exports.
            client = get_session()
            answers.append(client.head(constants.ENDPOINT, timeout=seconds, follow_redirects=False))

    # The client's timeout applies to each of a host's addresses, and not to looking them up.
    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(seconds)
    return bool(answers)


def _uses_mirror() -> bool:
    """Whether downloads go anywhere but to Hugging Face itself, over HTTPS."""
    from huggingface_hub import constants

    return constants.ENDPOINT.rstrip("/").lower() != HUB_ADDRESS


def _disk_fault(error: BaseException | None) -> str:
    """Give the system's words for a fault of the disk among an error's causes, if there is one."""
    while error:
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS and error.strerror:
            return error.strerror.lower()
        # The hub's quick downloader gives the system's error only as text.
        if "no space left" in str(error).lower():
            return "no space left on device"
        error = error.__cause__ or error.__context__
    return ""
