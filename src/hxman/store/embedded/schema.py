"""The catalogue's tables, and the steps that bring an earlier format up to date.

A new collection takes the same steps as an old one, so the two cannot differ.
"""

import os
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from hxman.arrays import quantise, spans
from hxman.errors import StoreError
from hxman.features import MODALITIES
from hxman.progress import log
from hxman.store.embedded.catalogue import Catalogue
from hxman.store.embedded.generation import ROWS_AT_ONCE, new_name

# Paths are bytes, because a file's name need not be valid in any encoding.
_FORMAT_1 = """
CREATE TABLE generations (
    state TEXT PRIMARY KEY CHECK (state IN ('current', 'staged')),
    name TEXT, vectors_name TEXT, code_bytes INT, vector_width INT, image_rows INT, text_rows INT
);
CREATE TABLE models (generation TEXT PRIMARY KEY, content BLOB);
CREATE TABLE sources (id INTEGER PRIMARY KEY, path BLOB UNIQUE, root BLOB);
CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT, modality TEXT, row INT, digest TEXT, stamp TEXT,
    UNIQUE (modality, row)
);
CREATE INDEX items_by_digest ON items (digest);
CREATE TABLE entries (
    item INT, source INT, path BLOB, text TEXT, repeat INT, labels TEXT, fields TEXT,
    UNIQUE (item, source, path)
);
CREATE INDEX entries_by_source ON entries (source);
-- Rows of deleted and edited items. The digest lets a moved file take its old row's content.
CREATE TABLE retired (modality TEXT, row INT, digest TEXT, PRIMARY KEY (modality, row));
CREATE INDEX retired_by_digest ON retired (digest)
"""

_FORMAT_2 = """
ALTER TABLE sources ADD rules TEXT DEFAULT '{}';
ALTER TABLE items ADD taken TEXT;
UPDATE items SET taken = '' WHERE modality = 'text';
ALTER TABLE entries ADD name BLOB;
UPDATE entries SET name = file_name(path);
CREATE INDEX entries_by_name ON entries (name, source, path);
CREATE TABLE skips (source INT, path BLOB, reason TEXT, stamp TEXT, PRIMARY KEY (source, path));
-- Every transaction draws a new token, which tells readers when what they hold is out of date.
-- Rows never change, unless they are repaired.
CREATE TABLE revision (token INT, repairs INT);
INSERT INTO revision VALUES (0, 0)
"""


def _to_format_1(catalogue: Catalogue) -> None:
    _run(catalogue, _FORMAT_1)


def _to_format_2(catalogue: Catalogue) -> None:
    """Beside the new tables, vectors are now spread before they are rounded."""
    catalogue.db.create_function("file_name", 1, lambda path: path.rpartition(b"/")[2])
    _run(catalogue, _FORMAT_2)
    for old in catalogue.generations():
        new = replace(old, vectors_name=new_name())
        for modality in MODALITIES:
            file = old.vectors(modality)
            size = os.path.getsize(file.path) if file.path.exists() else 0
            plain = file.map(min(old.rows(modality), size // file.width))  # `check` mends the rest.
            for span in spans(len(plain), ROWS_AT_ONCE):
                new.vectors(modality).write(quantise(plain[span].astype(np.float32)), span.start)
        update = "UPDATE generations SET vectors_name = ? WHERE name = ?"
        catalogue.db.execute(update, (new.vectors_name, old.name))


_STEPS = _to_format_1, _to_format_2
FORMAT_VERSION = len(_STEPS)


def stored_version(catalogue: Catalogue) -> int:
    """0 where nothing was stored yet."""
    version: int = catalogue.value("PRAGMA user_version")
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{catalogue.folder} has collection format {version}, and this hxman reads up to "
            f"{FORMAT_VERSION}; upgrade hxman."
        )
    return version


def bring_up_to_date(catalogue: Catalogue) -> None:
    """Under the writer's lock. It is one transaction, and no old file changes before its end."""
    if (version := stored_version(catalogue)) == FORMAT_VERSION:
        return
    if version:
        log.info("Bringing %s to collection format %d, once.", catalogue.folder, FORMAT_VERSION)
    catalogue.db.execute("PRAGMA journal_mode = WAL")
    tidily = catalogue.tidily() if version else nullcontext()
    with tidily, catalogue.transaction() as db:
        for step in _STEPS[version:]:
            step(catalogue)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _run(catalogue: Catalogue, script: str) -> None:
    for statement in script.split(";"):  # executescript would end the transaction.
        catalogue.db.execute(statement)
