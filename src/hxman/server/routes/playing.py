"""The routes that play videos and recordings, and give what is said in them."""

import time
from concurrent.futures import wait
from pathlib import Path

import anyio
from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from hxman.media.video.playable import PlayableFormat
from hxman.server.answers import JsonAnswer
from hxman.server.library import Library
from hxman.server.limits import WorkQueue
from hxman.server.playing import Conversion, Conversions
from hxman.server.response_schemas import PassageJson, PlaybackJson
from hxman.server.routes.browsing import IdInPath, unreadable_as_not_found
from hxman.server.visitors import Visible

_SECONDS_A_WAIT = 1


def routes() -> APIRouter:
    """Make these routes, which share one queue."""
    api = APIRouter(prefix="/api")
    queue = WorkQueue()
    conversions = Conversions()

    async def conversion_of(
        library: Library, name: str | None, item_id: int, format: PlayableFormat
    ) -> Conversion:
        """Begin or join a conversion, and give it a moment to end."""
        location = library[name].collection.location
        conversion = await queue.run(
            lambda: conversions.of(location, library.holder_of(item_id, name), item_id, format)
        )
        await anyio.to_thread.run_sync(wait, [conversion.copy], _SECONDS_A_WAIT)
        return conversion

    @api.get("/items/{id}/playback", response_model=PlaybackJson)
    async def playback(
        library: Visible,
        id: IdInPath,
        collection: str | None = None,
        format: PlayableFormat = "mp4",
    ) -> JsonAnswer:
        """Begin to make a video or a recording playable, and say how far that has come.

        Ask again until it is `ready`. The work stops if nobody asks for ten seconds.
        """
        conversion = await conversion_of(library, collection, id, format)
        is_ready = conversion.copy.done() and _copy_of(conversion) is not None
        return JsonAnswer({"ready": is_ready, "second": conversion.second})

    @api.get("/items/{id}/play", response_class=Response)
    async def play(
        library: Visible,
        id: IdInPath,
        collection: str | None = None,
        format: PlayableFormat = "mp4",
    ) -> Response:
        """Give a copy of a video or a recording that a browser can play, whole or one range of it.

        It waits until the copy is made. The copy has none of the file's tags, such as its position.
        """
        conversion = await conversion_of(library, collection, id, format)
        while not conversion.copy.done():
            conversion.wanted_at = time.monotonic()
            await anyio.sleep(_SECONDS_A_WAIT)
        return FileResponse(_copy_of(conversion), media_type=f"video/{format}")

    @api.get("/items/{id}/transcript", response_model=list[PassageJson])
    async def transcript(
        library: Visible, id: IdInPath, collection: str | None = None
    ) -> JsonAnswer:
        """Give an item's subtitles, or else what was heard in it."""
        passages = await queue.run(lambda: library.holder_of(id, collection).transcript(id))
        return JsonAnswer([passage._asdict() for passage in passages])

    return api


def _copy_of(conversion: Conversion) -> Path:
    with unreadable_as_not_found():
        return conversion.copy.result()
