"""Image embeddings that were made elsewhere, so that the images need not be encoded here."""

import os
import zipfile
from pathlib import Path

import numpy as np

from hxman.messages.errors import HxmanError
from hxman.util.arrays import Floats, unit
from hxman.util.files import located, real_place, spelling_on_disk


def read_embeddings(file: str | os.PathLike[str]) -> dict[Path, Floats]:
    """An .npz file with `paths`, absolute or relative to it, and `embeddings`, one a row."""
    path = located(file)
    if not path.is_file():
        raise HxmanError(f"There is no file {path}; check the path.")
    try:
        with np.load(path, allow_pickle=False) as arrays:
            paths, vectors = arrays["paths"], arrays["embeddings"].astype(np.float32)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise HxmanError(
            f"{path} must hold the arrays paths (of strings, not objects) and embeddings; "
            "write it with numpy.savez(file, paths=..., embeddings=...)."
        ) from error
    is_table = paths.dtype.kind in "US" and vectors.ndim == 2 and paths.shape == vectors.shape[:1]
    is_table = is_table and not any("\0" in os.fsdecode(name) for name in paths.tolist())
    if not (is_table and np.isfinite(vectors).all() and vectors.any(axis=1).all()):
        raise HxmanError(f"{path} needs a row of finite numbers, not all zero, for each path.")
    on_disk = spelling_on_disk(path.parent)
    files = [real_place(path.parent / on_disk(os.fsdecode(name))) for name in paths.tolist()]
    return dict(zip(files, unit(vectors), strict=True))
