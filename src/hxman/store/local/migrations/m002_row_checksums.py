"""Format 2 spreads its vectors before it rounds them, and keeps a checksum of every row.

It also remembers a source's rules, skipped files, and when a photo was taken.
"""

from dataclasses import replace

import numpy as np

from hxman.core.features import MODALITIES
from hxman.store.local.database import Database
from hxman.store.local.migrations.m003_records import spaces_of_format_2
from hxman.store.local.rows import RowFile
from hxman.store.local.spaces import ROWS_AT_ONCE, keep_only, new_name
from hxman.util.arrays import quantise, spans

_NEW_COLUMNS_AND_TABLES = """
ALTER TABLE sources ADD rules TEXT DEFAULT '{}';
ALTER TABLE items ADD taken TEXT;
CREATE TABLE skips (source INT, path BLOB, reason TEXT, stamp TEXT)
"""


def apply(db: Database) -> None:
    """Turn format 1 into format 2. The vectors go to new files, so no old row changes."""
    db.run_script(_NEW_COLUMNS_AND_TABLES)
    spaces = [files for files, _ in spaces_of_format_2(db).values()]
    # An upgrade that was stopped may have left files.
    keep_only(db.folder, [file for files in spaces for file in files.all()])
    for old in spaces:
        new = replace(old, vectors_name=new_name())
        for modality in MODALITIES:
            codes, old_vectors = old.of(modality)
            _, new_vectors = new.of(modality)
            _spread_vectors(old_vectors, new_vectors)
            codes.complete()
        statement = "UPDATE generations SET vectors_name = ? WHERE name = ?"
        db.run(statement, new.vectors_name, old.codes_name)


def _spread_vectors(old: RowFile, new: RowFile) -> None:
    """Of a file that is cut short, the whole rows are taken, and `check` mends the rest."""
    whole_rows = old.path.stat().st_size // old.width if old.path.exists() else 0
    vectors = replace(old, count=min(old.count, whole_rows)).map().rows
    for span in spans(len(vectors), ROWS_AT_ONCE):
        new.write(quantise(vectors[span].astype(np.float32)), span.start)
