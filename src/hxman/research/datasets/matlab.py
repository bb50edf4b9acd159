""".mat packagings: v5 or v7.3, in structs or not, with items in rows or in columns."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hxman.messages.errors import HxmanError, one_of
from hxman.messages.notices import log
from hxman.research.datasets.numeric import PairArrays, Split
from hxman.research.datasets.parts import locate_images
from hxman.research.datasets.variables import Variables
from hxman.sources.pairs import Pairs
from hxman.util import environment
from hxman.util.arrays import Floats, multi_hot
from hxman.util.files import replace_file
from hxman.util.progress import track
from hxman.util.text import digest

_ROLES = "image", "text", "labels"
# For each role in turn: the names that it goes by, in order of preference.
Names = Sequence[tuple[str, ...]]
_WHOLE: Names = (
    ("XAll", "IAll", "images", "FAll", "imgs", "index", "image_features"),
    ("caption", "YAll", "tags", "texts", "text_features"),
    ("LAll", "labels", "category", "label"),
)
_VIEWS: Names = ("X1",), ("X2",), ("Y",)
_QUERIES: Names = ("I_te", "XTest", "VTest"), ("T_te", "YTest"), ("L_te", "testL")
_TRAINING: Names = ("I_tr", "XDatabase", "VDatabase"), ("T_tr", "YDatabase"), ("L_tr", "databaseL")
_DATABASE: Names = ("I_db",), ("T_db",), ("L_db",)


def matches(path: Path) -> bool:
    return bool(_files(path))


def read(path: Path, columns: Mapping[str, str] | None = None) -> Pairs | PairArrays:
    variables = Variables(path, {})
    for file in _files(path):
        found = Variables.read(file).values
        if repeated := sorted(found.keys() & variables.values.keys()):
            raise HxmanError(f"Several files in {path} hold {repeated[0]}; name just one of them.")
        variables.values.update(found)
    pairs = pairs_in(variables, columns or {})
    if isinstance(pairs, Pairs) or pairs.split or not variables.find("ind_test"):
        return pairs
    sides = "ind_test", "ind_db", "ind_train"
    return replace(pairs, split=listed_split(variables, len(pairs.labels), sides, first=1))


def pairs_in(variables: Variables, columns: Mapping[str, str]) -> Pairs | PairArrays:
    """`columns` names a role's variable, or its parts: "queries,training[,database]"."""
    path, parts = variables.path, [_aligned(variables, n) for n in _parts(variables, columns)]
    if len(parts) > 1:
        return _joined(path, parts)
    images, texts, flags = parts[0]
    files, labels = _images(path, images), multi_hot(flags)
    if texts.dtype.kind != "U":
        return PairArrays(path, files, _numbers(path, texts), labels)
    if not isinstance(files, list):
        return PairArrays(path, files, texts.tolist(), labels)
    names = (map(str, np.flatnonzero(row)) for row in labels)
    return Pairs.of(path, zip(files, texts.tolist(), names, strict=True))


def listed_split(variables: Variables, count: int, sides: Sequence[str], first: int) -> Split:
    """From lists of the queries', the database's and the training rows. One of the last will do."""
    queries, database, training = sides
    listed = queries, variables.find(database) or training, variables.find(training) or database
    return Split(*(np.unique(variables.row_numbers(name, count, first)) for name in listed))


def _parts(variables: Variables, columns: Mapping[str, str]) -> list[Names]:
    """The names of all the pairs' variables; or of the queries', training's and the database's."""
    chosen = {one_of("role", role, _ROLES): names.split(",") for role, names in columns.items()}
    in_parts = [_QUERIES, _TRAINING, _DATABASE]
    if counts := set(map(len, chosen.values())):
        count = counts.pop()
    else:
        count = 3 if variables.find("I_db") else 2 if variables.find(*_QUERIES[0]) else 1
    if counts or count > len(in_parts):
        raise HxmanError("Give each --column one variable, or each the parts QUERIES,TRAINING.")
    usual = in_parts[:count] if count > 1 else [_WHOLE]
    if count == 1 and variables.find(*_VIEWS[0]) and not variables.find(*_WHOLE[0]):
        usual = [_VIEWS]
        if not chosen:
            log.info("Taking X1 as the images and X2 as the texts; --column can change that.")
    return [
        [
            (chosen[role][part].strip(),) if role in chosen else names
            for role, names in zip(_ROLES, usual[part], strict=True)
        ]
        for part in range(count)
    ]


def _joined(path: Path, parts: list[list[NDArray[Any]]]) -> PairArrays:
    """Features that come already split. Without a database of their own, training is that too."""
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


def _aligned(variables: Variables, wanted: Names) -> list[NDArray[Any]]:
    """Images, texts and labels with the items first. The item axis is the length they share."""
    path, arrays = variables.path, {}
    for role, names in zip(("images", "texts", "labels"), wanted, strict=True):
        if not (name := variables.find(*names)):
            raise HxmanError(
                f"{path} has no {role}; it holds {variables.listing()}, and no {names[0]}, so "
                "name yours with --column image=NAME --column text=NAME --column labels=NAME."
            )
        if name in arrays:
            raise HxmanError(
                f"{name} in {path} cannot fill two roles; name another for the {role}."
            )
        arrays[name] = _as_array(variables.get(name), join=role == "images")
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
    if isinstance(value, list) or (value := np.atleast_1d(value)).dtype.kind in "UO":
        cells = [[str(piece).strip() for piece in np.ravel(cell)] or [""] for cell in value]
        return np.array(["/".join(pieces) if join else pieces[0] for pieces in cells])
    return np.asarray(value)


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
            paths.append(environment.private_cache("unpacked") / name)
            if not paths[-1].exists():
                image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
                replace_file(paths[-1], buffer.getvalue())
            advance(1)
    return paths
