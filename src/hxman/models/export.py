"""A pairs file to a file of codes."""

import io
import os
from collections.abc import Mapping
from itertools import chain

import numpy as np

from hxman.messages.errors import HxmanError
from hxman.models.coding import BulkCoder
from hxman.models.examples import complete_rows, no_readable_image
from hxman.models.file import read_model
from hxman.models.model import Model
from hxman.research.datasets import read_pairs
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
    """Write `image_codes` and `text_codes` to an .npz file, and return how many rows they have.

    Rows without a text or a readable image are left out; `rows` numbers the others, from 0.
    Two files' codes are comparable if they have the same `model_id`. Without a model the codes
    are fitted to nothing, so they do not depend on the other rows.
    """
    destination, listed = output_path(out, pairs, model), read_pairs(pairs, columns)
    check_npz_name(destination)
    paths = complete_rows(listed).image_paths()
    coder = BulkCoder(read_model(model, bits) if model else Model.untrained(bits=bits))

    results = zip(paths, chain.from_iterable(coder.images(list(paths.values()))), strict=True)
    images = {name: result.coded.codes for name, result in results if result.coded}
    rows = {i: row for i, row in enumerate(listed.rows) if row.text and row.image in images}
    if not rows:
        raise no_readable_image(listed)
    texts = list(chain.from_iterable(coder.texts([row.text for row in rows.values()])))
    for result in texts:
        if result.failure:
            raise HxmanError(result.failure)

    archive = io.BytesIO()
    np.savez(
        archive,
        image_codes=np.vstack([images[row.image] for row in rows.values()]),
        text_codes=np.vstack([result.coded.codes for result in texts if result.coded]),
        rows=list(rows),
        bits=coder.model.bits,
        model_id=coder.model.id,
        format=FORMAT_VERSION,
    )
    replace_file(destination, archive.getvalue())
    return len(rows)
