"""A collection's codes as arrays that faiss takes as they are, or all of it as Parquet."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hxman.core.features import MODALITIES, Modality
from hxman.core.items import TIMED, Item, Segment
from hxman.index.progress import warn_of_waiting
from hxman.index.view import IndexView
from hxman.messages.errors import HxmanError, require_extra
from hxman.messages.notices import warn
from hxman.schema.conditions import has
from hxman.schema.terms import of_rows
from hxman.sources.parquet import SUFFIXES
from hxman.store.protocol import Rows
from hxman.util.arrays import batches, restore
from hxman.util.files import check_npz_name, real_place, replacing
from hxman.util.progress import track
from hxman.util.text import caseless

NPZ_VERSION = 2
PARQUET_VERSION = 2


def export(view: IndexView, out: Path) -> int:
    """Write the file that the name's suffix asks for. Returns how many items it holds."""
    if any(real_place(source.path) == real_place(out) for source in view.sources):
        raise HxmanError("export.is_a_source", file=out)
    if out.suffix.lower() in SUFFIXES:
        return _as_parquet(view, out)
    if out.exists() and out.stat().st_size and out.suffix.lower() != ".npz":
        raise HxmanError("export.would_replace", file=out)
    check_npz_name(out, ".parquet")
    return _as_arrays(view, out)


def _as_arrays(view: IndexView, out: Path) -> int:
    warn_of_waiting(view)
    if any(map(view.count, TIMED)):
        warn("export.timed_left_out")
    image_ids, image_codes = view.codes("image")
    text_ids, text_codes = view.codes("text")
    paths = {image.id: str(image.file or "") for image in view.get(image_ids)}
    with replacing(out) as file:
        np.savez_compressed(
            file,
            bits=view.model.bits,
            model_id=view.model.id,
            format=NPZ_VERSION,
            image_ids=np.array(image_ids, np.int64),
            image_codes=image_codes,
            text_ids=np.array(text_ids, np.int64),
            text_codes=text_codes,
            image_paths=np.array([paths.get(image_id, "") for image_id in image_ids], str),
        )
    return len(image_ids) + len(text_ids)


def _as_parquet(view: IndexView, out: Path) -> int:
    """Write a row for each picture, text, scene or passage."""
    require_extra("parquet", "Parquet", "pyarrow")
    from pyarrow.parquet import ParquetWriter

    warn_of_waiting(view)
    schema = _parquet_schema(view)
    ids = view.store.ids(has(*of_rows("image"), *of_rows("text")))
    with (
        replacing(out) as file,
        ParquetWriter(file, schema) as writer,
        track("step.exporting", len(ids)) as advance,
    ):
        for batch in batches(ids):
            items = list(view.get(batch))
            for modality in MODALITIES:
                table = _parquet_table(view, items, modality, schema)
                if table is not None:
                    writer.write_table(table)
            advance(len(batch))
    return len(ids)


def _parquet_schema(view: IndexView) -> Any:
    import pyarrow as arrow

    model = view.model
    space, _ = view.vector_field("image")
    embedding_width = model.embeddings(np.ones((1, space.vector_width), np.float32)).shape[1]
    columns = {
        "id": arrow.int64(),
        "key": arrow.string(),
        "kind": arrow.string(),
        "path": arrow.string(),
        "text": arrow.string(),
        "start": arrow.float64(),
        "labels": arrow.list_(arrow.string()),
        "fields": arrow.string(),
        "code": arrow.binary(space.code_bytes),
        "vector": arrow.list_(arrow.float32(), embedding_width),
    }
    about = {
        "format": PARQUET_VERSION,
        "bits": model.bits,
        "model_id": model.id,
        "backbone": model.backbone.name,
    }
    return arrow.schema(columns, {"hxman": json.dumps(about)})


def _parquet_table(view: IndexView, items: Sequence[Item], modality: Modality, schema: Any) -> Any:
    """The items' segments of one modality; or None, if they have none."""
    import pyarrow as arrow

    stored = view.store.rows(view.vector_field(modality), [item.id for item in items])
    items = [item for item in items if item.id in stored]
    if not items:
        return None
    rows = Rows.joined([stored[item.id] for item in items])
    embeddings = view.model.embeddings(restore(rows.vectors)).astype(np.float32)
    cells = [
        _cells(item, segment)
        for item in items
        for segment in item.segments_in(modality) or [Segment(modality)]
    ]
    columns = [
        *zip(*cells, strict=True),
        [code.tobytes() for code in rows.codes],
        arrow.FixedSizeListArray.from_arrays(embeddings.ravel(), embeddings.shape[1]),
    ]
    return arrow.table(columns, schema=schema)


def _cells(item: Item, segment: Segment) -> tuple[object, ...]:
    """The values of the columns from `id` to `fields`."""
    path = os.fsencode(item.file).decode(errors="replace") if item.file else None
    text = segment.text or item.text or next(iter(item.captions), None)
    fields = json.dumps(item.fields, ensure_ascii=False)
    labels = sorted(item.labels, key=caseless)
    return item.id, item.key or None, item.kind, path, text, segment.start, labels, fields
