"""A collection's ids and codes, as arrays that faiss takes as they are."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from hxman.collection.reader import View
from hxman.errors import HxmanError
from hxman.features import MODALITIES
from hxman.files import replace_file
from hxman.items import one_each

FORMAT_VERSION = 1


def export_codes(view: View, out: Path) -> int:
    if out.exists() and out.stat().st_size and out.suffix.lower() != ".npz":
        raise HxmanError(f"{out} exists and is no .npz file; name another file to write.")
    arrays: dict[str, Any] = {"bits": view.model.bits, "format": FORMAT_VERSION}
    for modality in MODALITIES:
        items = one_each(view.snapshot.listings(modality))
        ids = arrays[f"{modality}_ids"] = np.array([item.id for item in items], np.int64)
        arrays[f"{modality}_codes"] = view.snapshot.codes(modality, ids)
        if modality == "image":
            arrays["image_paths"] = np.array([str(item.file) for item in items], str)
    archive = io.BytesIO()
    np.savez_compressed(archive, **arrays)
    replace_file(out, archive.getvalue())
    return len(arrays["image_ids"]) + len(arrays["text_ids"])
