"""Other programs that some tests need."""

import os
import shutil

import pytest


def program(*names):
    """Return the path of the first that is installed. Without any, skip; or in CI, fail."""
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {names[0]} on PATH")
    return found
