"""What one request may ask for, and how many may wait."""

from collections.abc import Callable
from typing import TypeVar

import anyio

from hxman.server.refusals import RefusalError
from hxman.util import environment

# The body of an upload or of a write: enough for a large camera's photo.
UPLOAD_BYTES = 30_000_000
# One uploaded picture, which takes some 200 MB to decode.
UPLOAD_PIXELS = 64_000_000
# Any other body.
JSON_BYTES = 1_000_000
# Characters in one text of a request.
QUERY_LENGTH = 2000
# Results in one page.
K = 1000
# Results before a page. With K it bounds how deep a search ranks.
OFFSET = 9000
# Parts in one query.
PARTS = 8
# Values of one repeated filter, sort or facet.
REPEATS = 32
# Numbers in a query's vector.
VECTOR_WIDTH = 4096
# Suggestions for one text.
SUGGESTIONS = 100
# Queries in one batch.
BATCH = 32
# Results that one batch may rank in all.
BATCH_HITS = 10_000
# Items in one write.
WRITES = 10_000
# Files in one zip file.
DOWNLOADS = 500
# Requests that may wait in one queue.
WAITING = 64
# The same for pictures, of which one page asks for hundreds at once.
PICTURES_WAITING = 2000
# The longest pause within a body.
SILENT_SECONDS = 30
# The longest time that a whole body may take to arrive.
SENDING_SECONDS = 600
# How long a server that stops waits for what is under way.
STOPPING_SECONDS = 3

Result = TypeVar("Result")


class WorkQueue:
    """Runs slow work in as many threads as there are cores, and refuses what would wait long."""

    def __init__(self, most_waiting: int | None = None) -> None:
        self._most_waiting = most_waiting or WAITING
        self._cores = anyio.CapacityLimiter(environment.cores())
        self._admitted = 0

    async def run(self, work: Callable[[], Result]) -> Result:
        """Wait for a free core, and do the work in a thread."""
        if self._admitted >= self._cores.total_tokens + self._most_waiting:
            raise RefusalError("http.busy", 503, {"Retry-After": "2"}, waiting=self._most_waiting)
        self._admitted += 1
        try:
            return await anyio.to_thread.run_sync(work, limiter=self._cores)
        finally:
            self._admitted -= 1
