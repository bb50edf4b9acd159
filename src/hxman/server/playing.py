"""Making playable copies for the page, while it asks how far they are."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from hxman import CollectionReader
from hxman.media.video.playable import PlayableFormat
from hxman.server.refusals import RefusalError

# The page asks every second, so after this long its viewer has moved on.
_ABANDONED_AFTER_SECONDS = 10
_MOST_WAITING = 16
_AT_ONCE = 2


class _AbandonedError(BaseException):
    """Ends a conversion that nobody waits for. It passes every `except Exception` on its way."""


@dataclass
class Conversion:
    """The making of one copy."""

    copy: Future[Path] = field(default_factory=Future)
    second: float = 0
    """How far into the video it has come."""
    wanted_at: float = field(default_factory=time.monotonic)


class Conversions:
    """The copies that are being made."""

    def __init__(self) -> None:
        self._running: dict[tuple[str, int, str], Conversion] = {}
        self._lock = threading.Lock()
        self._turns = threading.Semaphore(_AT_ONCE)

    def of(
        self, name: str, reader: CollectionReader, item_id: int, format: PlayableFormat
    ) -> Conversion:
        """Return an item's conversion, which is begun now unless it is under way."""
        reader.item(item_id)  # A visitor may not join the conversion of what it cannot see.
        key = name, item_id, format
        with self._lock:
            if key not in self._running:
                if len(self._running) >= _MOST_WAITING:
                    raise RefusalError("http.busy", 503, waiting=_MOST_WAITING)
                self._running[key] = conversion = Conversion()

                def make(on_progress: Callable[[float], None]) -> Path:
                    return reader.playable(item_id, format=format, on_progress=on_progress)

                threading.Thread(
                    target=self._run, args=[key, conversion, make], daemon=True
                ).start()
            self._running[key].wanted_at = time.monotonic()
            return self._running[key]

    def _run(
        self,
        key: tuple[str, int, str],
        conversion: Conversion,
        make: Callable[[Callable[[float], None]], Path],
    ) -> None:
        has_a_turn = False

        def on_progress(second: float) -> None:
            nonlocal has_a_turn
            # A copy from the cache makes no progress, and so waits for no turn.
            has_a_turn = has_a_turn or self._turns.acquire()
            conversion.second = max(second, conversion.second)
            if time.monotonic() > conversion.wanted_at + _ABANDONED_AFTER_SECONDS:
                raise _AbandonedError

        try:
            conversion.copy.set_result(make(on_progress))
        except _AbandonedError:
            conversion.copy.set_exception(RefusalError("http.busy", 503, waiting=_MOST_WAITING))
        except Exception as error:
            conversion.copy.set_exception(error)
        finally:
            if has_a_turn:
                self._turns.release()
            with self._lock:
                del self._running[key]
