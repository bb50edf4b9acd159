"""Which store a folder or a URL stands for."""

import os
import re

from hxman.errors import HxmanError
from hxman.files import located
from hxman.store.embedded.store import EmbeddedStore
from hxman.store.opensearch.address import Address
from hxman.store.protocol import Store

# With one slash too: that is what pathlib makes of a URL, and it must not become a folder.
_URL = re.compile(r"://|^\s*opensearch[\w+]*:/", re.IGNORECASE)


def open_store(location: str | os.PathLike[str]) -> Store:
    """Nothing is read or made yet."""
    if not _URL.search(str(location)):
        return EmbeddedStore(located(location))
    address = Address.parse(str(location))
    try:
        from hxman.store.opensearch.store import ClusterStore
    except ModuleNotFoundError as error:
        raise HxmanError(
            "A cluster needs hxman's extra; in your clone, run pip install '.[opensearch]'."
        ) from error
    return ClusterStore(address)
