"""What one request may ask for, and how many may wait."""

from collections.abc import Callable
from typing import TypeVar

import anyio
from fastapi import HTTPException

from hxman.util import environment

UPLOAD_BYTES = 30_000_000
UPLOAD_PIXELS = 64_000_000
JSON_BYTES = 1_000_000
QUERY_LENGTH = 2000
K, OFFSET = 1000, 9000
PARTS, BATCH, BATCH_HITS = 8, 32, 10_000
WRITES, DOWNLOADS = 10_000, 500
WAITING, PICTURES_WAITING = 64, 2000
SILENT_SECONDS, SENDING_SECONDS = 30, 600
STOPPING_SECONDS = 3

Result = TypeVar("Result")


class Queue:
    """Runs slow work a core's worth at a time, and turns away what would wait too long."""

    def __init__(self, most_waiting: int | None = None) -> None:
        self._most_waiting = most_waiting or WAITING
        self._cores = anyio.CapacityLimiter(environment.cores())
        self._admitted = 0

    async def run(self, work: Callable[[], Result]) -> Result:
        if self._admitted >= self._cores.total_tokens + self._most_waiting:
            reason = f"The server is busy, with {self._most_waiting} waiting; try again shortly."
            raise HTTPException(503, reason, {"Retry-After": "2"})
        self._admitted += 1
        try:
            return await anyio.to_thread.run_sync(work, limiter=self._cores)
        finally:
            self._admitted -= 1
