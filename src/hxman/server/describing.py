"""An item in the API's terms."""

from typing import Any
from urllib.parse import urlencode

from hxman.core.items import Hit, Item
from hxman.search.page import Shown
from hxman.server import schemas


def described(shown: Shown, collection: str | None, start: float | None = None) -> schemas.Item:
    item, partners, is_offline = shown
    is_text, metadata = item.kind == "text", item.metadata
    pictured = next(iter(partners), None) if is_text else item
    captions = [*(other.text for other in partners), *item.captions, *metadata.captions]
    return schemas.Item.model_construct(
        id=item.id,
        kind=item.kind,
        key=item.key or None,
        path=str(item.file) if item.file and not is_text else None,
        text=item.text if is_text else None,
        fields=item.fields,
        labels=sorted(item.labels),
        captions=[] if is_text else list(dict.fromkeys(captions)),
        taken=metadata.taken or None,
        places=list(metadata.places),
        keywords=[*metadata.keywords, *metadata.people],
        camera=metadata.camera or None,
        seconds=metadata.seconds or None,
        thumbnail=_thumbnail(pictured, collection, start) if pictured else None,
        waiting=item.is_waiting,
        offline=is_offline,
    )


def result(hit: Hit, shown: Shown, right: bool | None, collection: str | None) -> schemas.Result:
    known: dict[str, Any] = dict(described(shown, collection, hit.start)) | {"fields": hit.fields}
    own = {name: getattr(hit, name) for name in ("score", "distance", "matched", "start")}
    return schemas.Result.model_construct(**known, **own, right=right)


def _thumbnail(item: Item, collection: str | None, start: float | None) -> str | None:
    if item.modality != "image":
        return None
    # The digest makes it another URL when the file changes, so a browser may keep it.
    given = {"v": item.digest[:12], "collection": collection, "at": start}
    return f"api/items/{item.id}/thumbnail?{urlencode({n: v for n, v in given.items() if v})}"
