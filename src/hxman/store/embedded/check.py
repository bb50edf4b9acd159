"""Finding damage, and rebuilding what can be derived."""

import numpy as np

from hxman.arrays import restore, spans
from hxman.errors import StoreError
from hxman.features import MODALITIES
from hxman.store.embedded.catalogue import Catalogue
from hxman.store.embedded.generation import ROWS_AT_ONCE, Generation
from hxman.store.protocol import Damage, Recoder


def check(catalogue: Catalogue, current: Generation, code: Recoder | None) -> Damage:
    _check_tables(catalogue)
    rebuilt, lost = 0, []
    for modality in MODALITIES:
        count, (codes, vectors) = current.rows(modality), current.files(modality)
        bad_codes, bad = codes.damaged(count), vectors.damaged(count)
        if code:
            derivable = np.flatnonzero(bad_codes & ~bad)
            for span in spans(len(derivable), ROWS_AT_ONCE):
                rows = derivable[span]
                codes.write(code(modality, restore(vectors.map(count)[rows])), rows)
            rebuilt += int(catalogue.live_rows(current, modality)[derivable].sum())
        else:
            bad |= bad_codes
        clause = "WHERE modality = ? AND row IN (SELECT value FROM json_each(?)) GROUP BY row"
        lost += catalogue.items(clause, modality, str(np.flatnonzero(bad).tolist()))
    catalogue.note_repair()
    return Damage(rebuilt, lost)


def _check_tables(catalogue: Catalogue) -> None:
    if catalogue.value("PRAGMA integrity_check(1)") == "ok":
        return
    catalogue.db.execute("REINDEX")
    if (fault := catalogue.value("PRAGMA integrity_check(1)")) != "ok":
        raise StoreError(
            f"The catalogue of {catalogue.folder} is damaged ({fault}); "
            "restore it, or index into a new collection."
        )
