"""Features kept on disk by content and backbone, so that nothing is encoded twice."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from hxman.core.features import Encoded
from hxman.messages.errors import HxmanError
from hxman.util import environment
from hxman.util.arrays import Floats
from hxman.util.files import make_private
from hxman.util.sqlite import choose_journal, create_private_database

FORMAT_VERSION = 1
# So long a run waits for another's write to end.
_BUSY_TIMEOUT_SECONDS = 60

# Use is recorded apart from the features, because SQLite rewrites a whole row to change it.
_SCHEMA = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, width INT, pooled BLOB, tokens BLOB);
CREATE TABLE IF NOT EXISTS usage (key TEXT PRIMARY KEY, bytes INT, used REAL) WITHOUT ROWID;
"""


class FeatureCache:
    """One SQLite file with a size cap, from which the least recently used features are evicted.

    A cache that is not needed counts as empty if it cannot be opened, as another user's cannot.
    """

    def __init__(self, *, is_needed: bool = True) -> None:
        self._path = environment.cache_folder() / f"features-v{FORMAT_VERSION}.sqlite"
        self._cap = environment.feature_cache_bytes()
        self._opened = time.time()
        self._lock = threading.Lock()
        try:
            self._open()
        except (HxmanError, OSError):
            if is_needed:
                raise
            self._db = sqlite3.connect(":memory:", check_same_thread=False)
            self._db.executescript(_SCHEMA)

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def get(self, key: str) -> Encoded | None:
        """Give an item's features, if the cache has them."""
        with self._guarded():
            query = "SELECT width, pooled, tokens FROM features WHERE key = ?"
            row = self._db.execute(query, (key,)).fetchone()
        if row is None:
            return None
        width, pooled, tokens = row
        return Encoded(
            np.frombuffer(pooled, np.float32), np.frombuffer(tokens, np.float16).reshape(-1, width)
        )

    def tokens(self, key: str) -> Floats:
        """Give the tokens of an item that this run has kept."""
        found = self.get(key)
        if found is None:
            raise HxmanError("feature_cache.evicted")
        return found.tokens

    def keep(self, new: Mapping[str, Encoded], reused: Collection[str]) -> None:
        """Store the new items, and spare them and the reused ones for the rest of this run."""
        now = time.time()
        with self._guarded(), self._db:
            self._db.executemany(
                "UPDATE usage SET used = ? WHERE key = ?", [(now, key) for key in reused]
            )
            for key, (pooled, tokens) in new.items():
                row = key, tokens.shape[1], pooled.tobytes(), tokens.tobytes()
                self._db.execute("REPLACE INTO features VALUES (?, ?, ?, ?)", row)
                size = pooled.nbytes + tokens.nbytes
                self._db.execute("REPLACE INTO usage VALUES (?, ?, ?)", (key, size, now))
            if new:
                self._make_room()

    def _open(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        create_private_database(self._path)
        make_private(self._path)
        with self._guarded():
            self._db = sqlite3.connect(
                self._path, timeout=_BUSY_TIMEOUT_SECONDS, check_same_thread=False
            )
            self._db.execute("PRAGMA auto_vacuum = FULL")
            choose_journal(self._db, self._path)
            self._db.executescript(_SCHEMA)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            raise HxmanError("feature_cache.unusable", path=self._path, cause=str(error)) from error

    def _make_room(self) -> None:
        excess = self._db.execute("SELECT total(bytes) FROM usage").fetchone()[0] - self._cap
        if excess <= 0:
            return
        oldest = "SELECT key, bytes FROM usage WHERE used < ? ORDER BY used"
        for key, size in self._db.execute(oldest, (self._opened,)).fetchall():
            self._db.execute("DELETE FROM features WHERE key = ?", (key,))
            self._db.execute("DELETE FROM usage WHERE key = ?", (key,))
            excess -= size
            if excess <= 0:
                return
        raise HxmanError("feature_cache.too_small", gigabytes=self._cap / 1e9)
