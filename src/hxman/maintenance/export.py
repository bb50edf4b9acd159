"""A collection's codes as arrays that faiss takes as they are, or all of it as Parquet."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from hxman.core.features import MODALITIES, Modality
from hxman.core.items import TIMED, Item, Segment
from hxman.index.progress import warn_of_waiting
from hxman.index.view import IndexView
from hxman.messages.errors import HxmanError, require_extra
from hxman.messages.notices import log
from hxman.schema.conditions import has
from hxman.schema.terms import of_rows
from hxman.sources.parquet import SUFFIXES
from hxman.store.protocol import Rows
from hxman.util.arrays import batches, restore
from hxman.util.files import check_npz_name, real_place, replacing
from hxman.util.progress import track

NPZ_VERSION = 2
PARQUET_VERSION = 2


def export(view: IndexView, out: Path) -> int:
    if any(real_place(source.path) == real_place(out) for source in view.sources):
        raise HxmanError(f"{out} is a source of this collection; name another file to write.")
    if out.suffix.lower() in SUFFIXES:
        return _as_parquet(view, out)
    if out.exists() and out.stat().st_size and out.suffix.lower() != ".npz":
        raise HxmanError(f"{out} exists and is no .npz file; name another file to write.")
    check_npz_name(out, " or .parquet")
    warn_of_waiting(view)
    if any(map(view.count, TIMED)):
        log.warning("Videos and recordings are left out; a .parquet file holds them.")
    arrays: dict[str, Any] = {
        "bits": view.model.bits,
        "model_id": view.model.id,
        "format": NPZ_VERSION,
    }
    for kind in MODALITIES:
        ids, codes = view.codes(kind)
        arrays |= {f"{kind}_ids": np.array(ids, np.int64), f"{kind}_codes": codes}
    paths = {image.id: str(image.file or "") for image in view.get(arrays["image_ids"].tolist())}
    arrays["image_paths"] = np.array([paths.get(item, "") for item in arrays["image_ids"]], str)
    with replacing(out) as file:
        np.savez_compressed(file, **arrays)
    return len(arrays["image_ids"]) + len(arrays["text_ids"])


def _as_parquet(view: IndexView, out: Path) -> int:
    """A row for each part."""
    require_extra("parquet", "Parquet", "pyarrow")
    import pyarrow as arrow
    from pyarrow.parquet import ParquetWriter

    warn_of_waiting(view)
    space, text, model = view.vector_field("image")[0], arrow.string(), view.model
    width = model.embeddings(np.ones((1, space.vector_width), np.float32)).shape[1]
    about = {
        "format": PARQUET_VERSION,
        "bits": model.bits,
        "model_id": model.id,
        "backbone": model.backbone.name,
    }
    schema = arrow.schema(
        {"id": arrow.int64(), "key": text, "kind": text, "path": text, "text": text}
        | {"start": arrow.float64(), "labels": arrow.list_(text), "fields": text}
        | {"code": arrow.binary(space.code_bytes), "vector": arrow.list_(arrow.float32(), width)},
        {"hxman": json.dumps(about)},
    )
    ids = view.store.ids(has(*of_rows("image"), *of_rows("text")))
    with (
        replacing(out) as file,
        ParquetWriter(file, schema) as writer,
        track("Writing", len(ids)) as advance,
    ):
        for batch in batches(ids):
            items = list(view.get(batch))
            for modality in MODALITIES:
                rows = view.store.rows(view.vector_field(modality), batch)
                if own := [item for item in items if item.id in rows]:
                    joined = Rows.joined([rows[item.id] for item in own])
                    vectors = model.embeddings(restore(joined.vectors)).astype(np.float32)
                    cells = [_cells(item, part) for item in own for part in _parts(item, modality)]
                    columns = [
                        *zip(*cells, strict=True),
                        [code.tobytes() for code in joined.codes],
                        arrow.FixedSizeListArray.from_arrays(vectors.ravel(), width),
                    ]
                    writer.write_table(arrow.table(columns, schema=schema))
            advance(len(batch))
    return len(ids)


def _parts(item: Item, modality: Modality) -> list[Segment]:
    return item.parts_in(modality) or [Segment(modality)]


def _cells(item: Item, part: Segment) -> tuple[object, ...]:
    text = part.text or item.text or next(iter(item.captions), None)
    path, fields = (
        item.file and os.fsencode(item.file).decode(errors="replace"),
        json.dumps(item.fields, ensure_ascii=False),
    )
    return item.id, item.key or None, item.kind, path, text, part.start, sorted(item.labels), fields
