"""A model's files, from the Hugging Face cache. What is there already costs no network call."""

import errno
from collections.abc import Callable, Sequence
from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.messages.notices import log

HUB_ADDRESS = "https://huggingface.co"


class NoSuchModelError(HxmanError):
    pass


def fetched(name: str, revision: str, files: Sequence[str]) -> Path:
    """The folder that holds these files."""
    found = cached(name, revision, files, lambda folder: all((folder / f).exists() for f in files))
    return found or downloaded(name, revision, files)


def cached(
    name: str, revision: str | None, patterns: Sequence[str], is_whole: Callable[[Path], bool]
) -> Path | None:
    try:
        if is_whole(folder := _snapshot(name, revision, patterns, offline=True)):
            return folder
    except (OSError, ValueError):
        pass
    log.info("Downloading %s, once.", name)
    return None


def downloaded(name: str, revision: str | None, patterns: Sequence[str]) -> Path:
    from huggingface_hub import constants, errors

    try:
        return _snapshot(name, revision, patterns, offline=False)
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        if isinstance(error, errors.RepositoryNotFoundError) and _uses_mirror():
            raise HxmanError(
                f"The mirror {constants.ENDPOINT} has no public model {name}; check the name. "
                "Your token goes to no mirror, so for a private or gated model unset HF_ENDPOINT, "
                "or download the model yourself and give its folder."
            ) from error
        raise NoSuchModelError(f"There is no model {name}.") from error
    except Exception as error:  # The hub passes on its HTTP client's errors as they are.
        if cause := _of_the_disk(error):
            raise HxmanError(
                f"Cannot save {name} in {constants.HF_HUB_CACHE} ({cause}); "
                "mend that, or set HF_HOME to another folder, and run this again."
            ) from error
        raise HxmanError(
            f"Cannot download {name}; check the name and your connection to {constants.ENDPOINT}, "
            "or set HF_ENDPOINT to a mirror, and run this again."
        ) from error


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


def _uses_mirror() -> bool:
    """Whether downloads go anywhere but to Hugging Face itself, over HTTPS."""
    from huggingface_hub import constants

    return constants.ENDPOINT.rstrip("/").lower() != HUB_ADDRESS


def _of_the_disk(error: BaseException | None) -> str:
    """The hub's quick downloader gives the system's error only as text."""
    while error:
        codes = errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES
        if isinstance(error, OSError) and error.errno in codes and error.strerror:
            return error.strerror.lower()
        if "no space left" in str(error).lower():
            return "no space left on device"
        error = error.__cause__ or error.__context__
    return ""
