"""Encoding a pairs file to a file of codes."""

import io
import os
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import numpy as np

from hxman.messages.errors import HxmanError
from hxman.models.coding import BulkCoder
from hxman.models.examples import complete_rows
from hxman.models.file import read_model
from hxman.models.model import Model
from hxman.research.datasets import read_pairs
from hxman.util.arrays import Codes
from hxman.util.files import check_npz_name, output_path, replace_file

FORMAT_VERSION = 2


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

    image_codes = _codes_of_readable_images(coder, image_paths)
    rows = {
        number: row
        for number, row in enumerate(table.rows)
        if row.text and row.image in image_codes
    }
    if not rows:
        raise HxmanError("training.no_readable_image", path=table.path)
    text_codes = _codes_of_texts(coder, [row.text for row in rows.values()])

    archive = io.BytesIO()
    np.savez(
        archive,
        image_codes=np.vstack([image_codes[row.image] for row in rows.values()]),
        text_codes=text_codes,
        rows=list(rows),
        bits=coder.model.bits,
        model_id=coder.model.id,
        format=FORMAT_VERSION,
    )
    replace_file(destination, archive.getvalue())
    return len(rows)


def _codes_of_readable_images(coder: BulkCoder, paths: Mapping[str, Path]) -> dict[str, Codes]:
    results = chain.from_iterable(coder.images(list(paths.values())))
    return {
        name: result.coded.codes
        for name, result in zip(paths, results, strict=True)
        if result.coded
    }


def _codes_of_texts(coder: BulkCoder, texts: list[str]) -> Codes:
    codes = []
    for result in chain.from_iterable(coder.texts(texts)):
        if result.coded is None:
            raise HxmanError("encoder.text_failed", reason=result.failure)
        codes.append(result.coded.codes)
    return np.vstack(codes)
