""".mat packagings: v5 or v7.3, in structs or not, with items in rows or in columns."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hxman.messages.errors import HxmanError
from hxman.messages.notices import inform, notice
from hxman.research.datasets.numeric import PairArrays, Split
from hxman.research.datasets.parts import locate_images
from hxman.research.datasets.variables import Variables, is_mat
from hxman.sources.pairs import Pairs
from hxman.util import environment
from hxman.util.arrays import Floats, multi_hot
from hxman.util.files import replace_file
from hxman.util.progress import track
from hxman.util.text import digest

_ROLES = ("image", "text", "labels")
_ROLE_NOUNS = (notice("array_file.images"), notice("array_file.texts"), notice("array_file.labels"))
# So many pictures are looked at to tell whether pixels run from 0 to 255, or only to 1.
_PICTURES_CHECKED = 100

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
    """Tell whether this is a .mat file, or a folder with some."""
    return bool(_files(path))


def read(path: Path, columns: Mapping[str, str] | None = None) -> Pairs | PairArrays:
    """Read the variables of all the files together, with any split that they list."""
    variables = Variables(path, {})
    for file in _files(path):
        found = Variables.read(file).values
        if repeated := sorted(found.keys() & variables.values.keys()):
            raise HxmanError("array_file.repeated", path=path, name=repeated[0])
        variables.values.update(found)
    pairs = pairs_in(variables, columns or {})
    if isinstance(pairs, Pairs) or pairs.split or not variables.find("ind_test"):
        return pairs
    sides = "ind_test", "ind_db", "ind_train"
    return replace(pairs, split=listed_split(variables, len(pairs.labels), sides, first=1))


def pairs_in(variables: Variables, columns: Mapping[str, str]) -> Pairs | PairArrays:
    """Find the pairs. `columns` names a role's variable, or its parts: queries,training[,db]."""
    path = variables.path
    parts = [_aligned(variables, names) for names in _parts(variables, columns)]
    if len(parts) > 1:
        return _joined(path, parts)
    images, texts, flags = parts[0]
    files = _images(path, images)
    labels = multi_hot(flags)
    if texts.dtype.kind != "U":
        return PairArrays(path, files, _numbers(path, texts), labels)
    if not isinstance(files, list):
        return PairArrays(path, files, texts.tolist(), labels)
    names = (map(str, np.flatnonzero(row)) for row in labels)
    return Pairs.of(path, zip(files, texts.tolist(), names, strict=True))


def listed_split(variables: Variables, count: int, sides: Sequence[str], first: int) -> Split:
    """Read a split from lists of rows. Of the database's and training's, one will do for both."""
    queries, database, training = sides
    listed = queries, variables.find(database) or training, variables.find(training) or database
    return Split(*(np.unique(variables.row_numbers(name, count, first)) for name in listed))


def _parts(variables: Variables, columns: Mapping[str, str]) -> list[Names]:
    """Return the names of all pairs' variables; or of the queries', training's and database's."""
    for role in columns:
        if role not in _ROLES:
            raise HxmanError("array_file.unknown_role", role=role)
    chosen = {role: names.split(",") for role, names in columns.items()}
    count = _number_of_parts(variables, chosen)
    if count > 1:
        usual = [_QUERIES, _TRAINING, _DATABASE][:count]
    elif variables.find(*_VIEWS[0]) and not variables.find(*_WHOLE[0]):
        usual = [_VIEWS]
        if not chosen:
            inform("array_file.views_assumed")
    else:
        usual = [_WHOLE]
    return [
        [
            (chosen[role][part].strip(),) if role in chosen else names
            for role, names in zip(_ROLES, usual[part], strict=True)
        ]
        for part in range(count)
    ]


def _number_of_parts(variables: Variables, chosen: Mapping[str, list[str]]) -> int:
    """Return 1 for a whole data set, 2 for queries and training, and 3 with a database too."""
    if counts := {len(names) for names in chosen.values()}:
        if len(counts) > 1 or max(counts) > 3:
            raise HxmanError("array_file.bad_parts")
        return counts.pop()
    if variables.find(*_DATABASE[0]):
        return 3
    return 2 if variables.find(*_QUERIES[0]) else 1


def _joined(path: Path, parts: list[list[NDArray[Any]]]) -> PairArrays:
    """Join features that come already split. Without a database, the training pairs are that."""
    try:
        images, texts, labels = map(np.concatenate, zip(*parts, strict=True))
    except ValueError:
        raise HxmanError("array_file.parts_differ", path=path) from None
    ends = np.cumsum([len(part_labels) for _, _, part_labels in parts[:-1]])
    queries, training, *database = np.split(np.arange(len(labels)), ends)
    split = Split(queries, database[0] if database else training, training)
    return PairArrays(path, _numbers(path, images), _numbers(path, texts), multi_hot(labels), split)


def _files(path: Path) -> list[Path]:
    files = [*path.glob("*.mat"), *path.glob("?All/*.mat")] if path.is_dir() else [path]
    return sorted(file for file in files if is_mat(file) and file.is_file())


def _aligned(variables: Variables, wanted: Names) -> list[NDArray[Any]]:
    """Return images, texts and labels with the items first. That axis is the length they share."""
    path = variables.path
    arrays = _arrays_by_name(variables, wanted)
    shared = set.intersection(*({array.shape[0], array.shape[-1]} for array in arrays.values()))
    if not shared:
        shapes = [
            notice("array_file.shape", name=name, shape=array.shape)
            for name, array in arrays.items()
        ]
        raise HxmanError(
            "array_file.shapes_differ",
            path=path,
            images=shapes[0],
            texts=shapes[1],
            labels=shapes[2],
        )
    count = max(shared)
    in_columns = any(len(array) != count for array in arrays.values() if array.ndim == 2)

    def items_first(array: NDArray[Any]) -> NDArray[Any]:
        # A square matrix shows no orientation, so it takes that of the others.
        is_square = array.shape == (count, count)
        if len(array) != count or (is_square and in_columns):
            return np.moveaxis(array, -1, 0)
        return array

    images, texts, labels = map(items_first, arrays.values())
    if labels.ndim > 2 or (labels.dtype.kind == "f" and not np.isfinite(labels).all()):
        raise HxmanError("array_file.bad_labels", path=path)
    return [images, texts, labels]


def _arrays_by_name(variables: Variables, wanted: Names) -> dict[str, NDArray[Any]]:
    """Return the variable that fills each role, in the order of the roles."""
    path = variables.path
    arrays = {}
    for role, noun, names in zip(_ROLES, _ROLE_NOUNS, wanted, strict=True):
        name = variables.find(*names)
        if not name:
            contents = variables.listing()
            raise HxmanError(
                "array_file.role_missing", path=path, role=noun, contents=contents, name=names[0]
            )
        if name in arrays:
            raise HxmanError("array_file.two_roles", name=name, path=path, role=noun)
        arrays[name] = _as_array(variables.get(name), join=role == "image")
    return arrays


def _as_array(value: Any, *, join: bool) -> NDArray[Any]:
    """Strings come padded and nested: a path as folder and name, or several captions an image."""
    if not isinstance(value, list):
        value = np.atleast_1d(value)
        if value.dtype.kind not in "UO":
            return np.asarray(value)
    cells = [[str(piece).strip() for piece in np.ravel(cell)] or [""] for cell in value]
    return np.array(["/".join(pieces) if join else pieces[0] for pieces in cells])


def _numbers(path: Path, array: NDArray[Any]) -> Floats:
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise HxmanError("array_file.bad_features", path=path)
    return array.astype(np.float32)


def _images(path: Path, images: NDArray[Any]) -> Floats | list[Path]:
    if images.dtype.kind == "U":
        return locate_images(path if path.is_dir() else path.parent, images.tolist(), path)
    if images.ndim != 4:
        return _numbers(path, images)
    is_rgb = 3 in (images.shape[1], images.shape[3])
    if not is_rgb or images[0].min() < 0 or images[:_PICTURES_CHECKED].max() <= 1:
        raise HxmanError("array_file.bad_pixels", path=path)
    return _unpack_pixels(images)


def _unpack_pixels(pixels: NDArray[Any]) -> list[Path]:
    """Write the pictures into the cache once, so that from here on they are files like any."""
    if pixels.shape[1] == 3:  # MATLAB's axes, in reverse.
        pixels = pixels.transpose(0, 3, 2, 1)
    paths = []
    with track("data_set.unpacking", len(pixels)) as advance:
        for picture in pixels:
            image = Image.fromarray(picture.astype(np.uint8))
            name = f"{digest(image.tobytes())}-{image.width}.png"
            path = environment.private_cache("unpacked") / name
            if not path.exists():
                buffer = io.BytesIO()
                image.save(buffer, "PNG", compress_level=1)
                replace_file(path, buffer.getvalue())
            paths.append(path)
            advance(1)
    return paths
