"""The community's .mat packagings: v5 or v7.3, with items in rows or in columns."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hxman import environment
from hxman.arrays import Floats, multi_hot
from hxman.data.content import digest
from hxman.data.layouts.parts import locate_images
from hxman.data.numeric import PairArrays, Split
from hxman.data.pairs import Pairs
from hxman.errors import HxmanError
from hxman.files import replace_file
from hxman.progress import track

# For images, texts and labels in turn: the names that each goes by, in order of preference.
Names = tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]
_WHOLE: Names = (
    ("XAll", "IAll", "images", "FAll", "imgs", "index"),
    ("caption", "YAll", "tags"),
    ("LAll", "labels", "category", "label"),
)
_QUERIES: Names = ("I_te", "XTest", "VTest"), ("T_te", "YTest"), ("L_te", "testL")
_TRAINING: Names = ("I_tr", "XDatabase", "VDatabase"), ("T_tr", "YDatabase"), ("L_tr", "databaseL")
_DATABASE: Names = ("I_db",), ("T_db",), ("L_db",)


def matches(path: Path) -> bool:
    return bool(_files(path))


def read(path: Path) -> Pairs | PairArrays:
    variables: dict[str, Any] = {}
    for file in _files(path):
        found = load(file)
        if repeated := sorted(found.keys() & variables.keys()):
            raise HxmanError(f"Several files in {path} hold {repeated[0]}; name just one of them.")
        variables |= found
    if variables.keys() & {*_QUERIES[0]}:
        return split_arrays(path, variables)

    images, texts, flags = _aligned(path, variables, _WHOLE)
    files, labels = _images(path, images), multi_hot(flags)
    if texts.dtype.kind != "U":
        return PairArrays(path, files, _numbers(path, texts), labels)
    if not isinstance(files, list):
        return PairArrays(path, files, texts.tolist(), labels)
    names = (map(str, np.flatnonzero(row)) for row in labels)
    return Pairs.of(path, zip(files, texts.tolist(), names, strict=True))


def load(file: Path) -> dict[str, Any]:
    from pymatreader import read_mat

    try:
        variables = read_mat(file)
    except Exception as error:  # SciPy and h5py raise nearly anything on damaged data.
        raise HxmanError(
            f"{file} is not a MATLAB v5 or v7.3 file ({error}); get it again."
        ) from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def split_arrays(path: Path, variables: dict[str, Any]) -> PairArrays:
    """Features that come already split. Without a database of their own, training is that too."""
    groups = [_QUERIES, _TRAINING, *([_DATABASE] if "I_db" in variables else [])]
    parts = [_aligned(path, variables, names) for names in groups]
    try:
        images, texts, labels = map(np.concatenate, zip(*parts, strict=True))
    except ValueError:
        raise HxmanError(f"The parts of {path} differ in width; get it again.") from None
    queries, training, *database = np.split(
        np.arange(len(labels)), np.cumsum([len(p[2]) for p in parts[:-1]])
    )
    split = Split(queries, database[0] if database else training, training)
    return PairArrays(path, _numbers(path, images), _numbers(path, texts), multi_hot(labels), split)


def _files(path: Path) -> list[Path]:
    files = [*path.glob("*.mat"), *path.glob("?All/*.mat")] if path.is_dir() else [path]
    return sorted(file for file in files if file.suffix.lower() == ".mat" and file.is_file())


def _aligned(path: Path, variables: dict[str, Any], wanted: Names) -> list[NDArray[Any]]:
    """Images, texts and labels with the items first. The item axis is the length they share."""
    arrays = {}
    for role, names in zip(("images", "texts", "labels"), wanted, strict=True):
        name = next((name for name in names if name in variables), None)
        if name is None:
            raise HxmanError(
                f"{path} has no {role}; give a file, or a folder, with {' or '.join(names)}."
            )
        arrays[name] = _as_array(variables[name], join=role == "images")
    shared = set.intersection(*({array.shape[0], array.shape[-1]} for array in arrays.values()))
    if not shared:
        shapes = ", ".join(f"{name} is {array.shape}" for name, array in arrays.items())
        raise HxmanError(f"In {path}, {shapes}; each must have a row, or a column, for each pair.")
    count = max(shared)
    # A square matrix shows no orientation, so it takes that of the others.
    in_columns = any(len(array) != count for array in arrays.values() if array.ndim == 2)
    images, texts, labels = (
        np.moveaxis(array, -1, 0)
        if len(array) != count or (in_columns and array.shape == (count, count))
        else array
        for array in arrays.values()
    )
    if labels.ndim > 2 or (labels.dtype.kind == "f" and not np.isfinite(labels).all()):
        raise HxmanError(f"The labels in {path} must be a matrix of 0 and 1, or a class an item.")
    return [images, texts, labels]


def _as_array(value: Any, *, join: bool) -> NDArray[Any]:
    """Strings come padded and nested: a path as folder and name, or several captions an image."""
    if hasattr(value, "toarray"):
        return np.asarray(value.toarray())
    if isinstance(value, list) or np.asarray(value).dtype.kind in "UO":
        cells = [[str(piece).strip() for piece in np.ravel(cell)] or [""] for cell in value]
        return np.array(["/".join(pieces) if join else pieces[0] for pieces in cells])
    return np.atleast_1d(value)


def _numbers(path: Path, array: NDArray[Any]) -> Floats:
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise HxmanError(f"The features in {path} must be matrices of finite numbers; mend them.")
    return array.astype(np.float32)


def _images(path: Path, images: NDArray[Any]) -> Floats | list[Path]:
    if images.dtype.kind == "U":
        return locate_images(path if path.is_dir() else path.parent, images.tolist(), path)
    if images.ndim != 4:
        return _numbers(path, images)
    if (
        3 not in (images.shape[1], images.shape[3])
        or images[0].min() < 0
        or images[:100].max() <= 1
    ):
        raise HxmanError(f"The pixels in {path} must be RGB, from 0 to 255; use the image files.")
    return _unpack_pixels(images)


def _unpack_pixels(pixels: NDArray[Any]) -> list[Path]:
    """Write the pictures into the cache once, so that from here on they are files like any."""
    if pixels.shape[1] == 3:  # MATLAB's axes, in reverse.
        pixels = pixels.transpose(0, 3, 2, 1)
    paths = []
    with track("Unpacking images", len(pixels)) as advance:
        for picture in pixels:
            image = Image.fromarray(picture.astype(np.uint8))
            name = f"{digest(image.tobytes())}-{image.width}.png"
            paths.append(environment.cache_folder() / "unpacked" / name)
            if not paths[-1].exists():
                image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
                replace_file(paths[-1], buffer.getvalue())
            advance(1)
    return paths
