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
    """Nothing is read or made yet. `in_own_folder` refuses a folder that holds other things."""
    host = _HOST_AND_PORT.match(str(location))
    if not (_URL.search(str(location)) or (host and not os.path.exists(host[0]))):
        folder = located(location)
        if in_own_folder and any(folder.glob("*")) and not (folder / FILE_NAME).exists():
            raise HxmanError(f"{folder} holds other files; name a new folder, as in {folder}/NAME.")
        return LocalStore(folder)
    address = Address.parse(str(location))
    try:
        from hxman.store.opensearch.store import ClusterStore
    except ModuleNotFoundError as error:
        raise HxmanError(
            "A cluster needs hxman's extra; in your clone, run pip install '.[opensearch]' "
            "or, for the slim install, './slim[opensearch]'."
        ) from error
    return ClusterStore(address)
