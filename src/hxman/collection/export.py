"""A collection's ids and codes, as arrays that faiss takes as they are."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from hxman.collection.view import View
from hxman.errors import HxmanError
from hxman.files import replace_file
from hxman.items import KINDS

FORMAT_VERSION = 1


def export_codes(view: View, out: Path) -> int:
    if out.exists() and out.stat().st_size and out.suffix.lower() != ".npz":
        raise HxmanError(f"{out} exists and is no .npz file; name another file to write.")
    arrays: dict[str, Any] = {"bits": view.model.bits, "format": FORMAT_VERSION}
    for kind in KINDS:
        ids, codes = view.codes(kind)
        arrays |= {f"{kind}_ids": np.array(ids, np.int64), f"{kind}_codes": codes}
    paths = {image.id: str(image.file) for image in view.get(arrays["image_ids"].tolist())}
    arrays["image_paths"] = np.array([paths.get(item, "") for item in arrays["image_ids"]], str)
    archive = io.BytesIO()
    np.savez_compressed(archive, **arrays)
    replace_file(out, archive.getvalue())
    return len(arrays["image_ids"]) + len(arrays["text_ids"])
