"""Image embeddings that were made elsewhere, so that the images need not be encoded here."""

import os
import zipfile
from pathlib import Path

import numpy as np

from hxman.messages.errors import HxmanError
from hxman.util.arrays import Floats, unit
from hxman.util.files import located, real_place, spelling_on_disk


def read_embeddings(file: str | os.PathLike[str]) -> dict[Path, Floats]:
    """Read an .npz file with `paths`, absolute or relative to it, and `embeddings`, one a row."""
    path = located(file)
    if not path.is_file():
        raise HxmanError("file.missing", path=path)
    try:
        with np.load(path, allow_pickle=False) as arrays:
            paths = arrays["paths"]
            vectors = arrays["embeddings"].astype(np.float32)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise HxmanError("embeddings_file.lacks_arrays", path=path) from error
    if not _has_a_vector_for_each_path(paths, vectors):
        raise HxmanError("embeddings_file.bad_rows", path=path)
    on_disk = spelling_on_disk(path.parent)
    files = [real_place(path.parent / on_disk(os.fsdecode(name))) for name in paths.tolist()]
    return dict(zip(files, unit(vectors), strict=True))


def _has_a_vector_for_each_path(paths: np.ndarray, vectors: Floats) -> bool:
    are_strings = paths.dtype.kind in "US"
    if not are_strings or vectors.ndim != 2 or paths.shape != vectors.shape[:1]:
        return False
    if any("\0" in os.fsdecode(name) for name in paths.tolist()):
        return False
    return bool(np.isfinite(vectors).all() and vectors.any(axis=1).all())
