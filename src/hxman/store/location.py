"""Which store a folder or a URL stands for."""

import os
import re

from hxman.messages.errors import HxmanError
from hxman.store.local.database import FILE_NAME
from hxman.store.local.store import LocalStore
from hxman.store.opensearch.address import Address
from hxman.store.protocol import Store
from hxman.util.files import located

_URL = re.compile(r"://|^\s*opensearch[\w+]*:/", re.IGNORECASE)  # pathlib drops a slash.
_HOST_AND_PORT = re.compile(r"(opensearch//)?[\w.-]+:\d{2,5}(?=[,/])")  # The scheme was forgotten.


def open_store(location: str | os.PathLike[str], *, in_own_folder: bool = False) -> Store:
    """Return the store at a folder or a URL. Nothing is read or made yet.

    With `in_own_folder`, a folder that holds other things and no collection is refused.
    """
    if _is_meant_as_url(str(location)):
        return _open_cluster(Address.parse(str(location)))
    folder = located(location)
    if in_own_folder and any(folder.glob("*")) and not (folder / FILE_NAME).exists():
        raise HxmanError("local_store.holds_other_files", folder=folder)
    return LocalStore(folder)


def _is_meant_as_url(location: str) -> bool:
    if _URL.search(location):
        return True
    host = _HOST_AND_PORT.match(location)
    return host is not None and not os.path.exists(host[0])


def _open_cluster(address: Address) -> Store:
    try:
        from hxman.store.opensearch.store import ClusterStore
    except ModuleNotFoundError as error:
        raise HxmanError("opensearch.needs_extra") from error
    return ClusterStore(address)
