"""The backbone's embeddings, kept on disk, so that a benchmark encodes each input only once.

Unlike hxman's own feature cache, it also serves queries and the frames of videos.
"""

import hashlib
import sqlite3
import threading
from contextlib import closing, contextmanager
from unittest import mock

import numpy as np

from hxman.core.features import Encoded
from hxman.encoders.encoder import Encoder

_NO_TOKENS = np.zeros((0, 0), np.float16)
# So long a run waits for another's write to end.
_BUSY_TIMEOUT_SECONDS = 120


class EmbeddingCache:
    """One SQLite file of pooled vectors, which several processes may share."""

    def __init__(self, file):
        self._lock = threading.Lock()
        self._db = sqlite3.connect(file, timeout=_BUSY_TIMEOUT_SECONDS, check_same_thread=False)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def close(self):
        """Close the file."""
        self._db.close()

    def put(self, backbone, inputs, vectors):
        """Keep the vectors of these texts or pictures. One that is kept already stays as it is."""
        rows = [
            (_key(backbone, one), vector.astype("f4").tobytes())
            for one, vector in zip(inputs, vectors, strict=True)
        ]
        with self._lock, self._db:
            self._db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    def get(self, backbone, one):
        """Return the vector of a text or a picture, or None."""
        with self._lock:
            query = "SELECT vector FROM vectors WHERE key = ?"
            row = self._db.execute(query, (_key(backbone, one),)).fetchone()
        return np.frombuffer(row[0], "f4").copy() if row else None

    def wrap(self, really_encode):
        """Return a method for `Encoder` that encodes only what the cache lacks."""

        def encode(encoder, inputs):
            backbone = encoder.backbone
            missing = [one for one in inputs if self.get(backbone, one) is None]
            if missing:
                encoded = really_encode(encoder, missing)
                self.put(backbone, missing, [result.pooled for result in encoded])
            return [Encoded(self.get(backbone, one), _NO_TOKENS) for one in inputs]

        return encode


def _key(backbone, one):
    content = one.encode() if isinstance(one, str) else one.tobytes()
    return hashlib.sha256(backbone.name.encode() + b"\0" + content).digest()


@contextmanager
def cached_embeddings(file):
    """Meanwhile every encoder goes through the cache in this file, and gives no tokens."""
    with (
        closing(EmbeddingCache(file)) as cache,
        mock.patch.object(Encoder, "encode_texts", cache.wrap(Encoder.encode_texts)),
        mock.patch.object(Encoder, "encode_images", cache.wrap(Encoder.encode_images)),
    ):
        yield cache
