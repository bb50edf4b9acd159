"""Encoding a pairs file to a file of codes."""

import io
import os
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hxman.core.features import Coded
from hxman.messages.errors import HxmanError
from hxman.models.coding import BulkCoder
from hxman.models.examples import complete_rows
from hxman.models.file import read_model
from hxman.models.model import Model
from hxman.research.datasets import read_pairs
from hxman.util.arrays import Codes, Vectors, quantise
from hxman.util.files import check_npz_name, output_path, replace_file

FORMAT_VERSION = 3


class _Side(NamedTuple):
    """One picture or text as a collection would store it, so that its pair code is the same."""

    codes: Codes
    vectors: Vectors

    @staticmethod
    def of(coded: Coded) -> "_Side":
        return _Side(coded.codes, quantise(coded.vectors))


def encode(
    pairs: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | None = None,
    bits: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> int:
    """Write the binary codes of a pairs file's images and texts to a NumPy `.npz` file.

    The file has these arrays:

    - `image_codes` and `text_codes`: packed bits as `uint8`, one pair a row.
    - `fused_codes`: one code from both sides of each pair, only if the model makes pair codes.
    - `rows`: each pair's row in `pairs`, counted from 0. A row that lacks a text or a readable
      image is left out.
    - `model_id`: two files' codes are comparable only if this is the same.
    - `bits`, the length of a code, and `format`, the version of this layout.

    Args:
        pairs: A table with an image and a text in each row, or the folder of a known data set.
        out: The file to write. An existing one is replaced.
        model: A model file that `train` wrote. Without one the codes are fitted to nothing, so
            a row's codes do not depend on the other rows.
        bits: The length of a code. With a model it must be one of the lengths that the model
            was trained for, and is by default the longest. Without a model the default is 256.
        columns: The table's own names for hxman's columns, such as `{"text": "caption"}`.

    Returns:
        The number of pairs that were written.

    Raises:
        HxmanError: If the pairs or the model cannot be read, or no row can be encoded.
    """
    destination = output_path(out, pairs, model)
    table = read_pairs(pairs, columns)
    check_npz_name(destination)
    image_paths = complete_rows(table).image_paths()
    coder = BulkCoder(read_model(model, bits) if model else Model.untrained(bits=bits))

    readable = _readable_images(coder, image_paths)
    rows = {
        number: row for number, row in enumerate(table.rows) if row.text and row.image in readable
    }
    if not rows:
        raise HxmanError("training.no_readable_image", path=table.path)
    images = [readable[row.image] for row in rows.values()]
    texts = _texts(coder, [row.text for row in rows.values()])
    codes: dict[str, Any] = {
        "image_codes": np.vstack([image.codes for image in images]),
        "text_codes": np.vstack([text.codes for text in texts]),
    }
    if coder.model.pair_coder:
        pairs_of_sides = zip(images, texts, strict=True)
        fused = [coder.model.pair_codes(*image, *text) for image, text in pairs_of_sides]
        codes["fused_codes"] = np.vstack(fused)

    archive = io.BytesIO()
    np.savez(
        archive,
        **codes,
        rows=list(rows),
        bits=coder.model.bits,
        model_id=coder.model.id,
        format=FORMAT_VERSION,
    )
    replace_file(destination, archive.getvalue())
    return len(rows)


def _readable_images(coder: BulkCoder, paths: Mapping[str, Path]) -> dict[str, _Side]:
    results = chain.from_iterable(coder.images(list(paths.values())))
    return {
        name: _Side.of(result.coded)
        for name, result in zip(paths, results, strict=True)
        if result.coded
    }


def _texts(coder: BulkCoder, texts: list[str]) -> list[_Side]:
    sides = []
    for result in chain.from_iterable(coder.texts(texts)):
        if result.coded is None:
            raise HxmanError("encoder.text_failed", reason=result.failure)
        sides.append(_Side.of(result.coded))
    return sides
