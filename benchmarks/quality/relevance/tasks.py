"""Every task, by name.

with workspace.opened(data, work) as opened:
    for task in tasks(opened, "fit"):
        ...
"""

from benchmarks.quality.relevance import archive, hardware, media, photos, shop

MAKERS = {
    "hardware-texts": hardware.as_texts,
    "hardware-keyed": hardware.as_keyed_items,
    "archive": archive.archive,
    "scenes": photos.scenes,
    "single-words": photos.single_words,
    "few-photos": photos.few_photos,
    "captions": photos.captions,
    "trained": photos.trained,
    "free-text": photos.free_text,
    "negation": photos.negation,
    "shop": shop.shop,
    "shop-with-gaps": shop.shop_with_gaps,
    "clips": media.clips,
    "receipts": media.receipts,
    "speech": media.speech,
    "speech-meaning": media.speech_by_meaning,
    "scenes-among-media": media.scenes_among_media,
}


def tasks(workspace, split, only=()):
    """Yield the tasks of the split "fit" or "test": those that `only` names, or else all.

    A collection is made when its task is first asked for. Search while the workspace is open.
    """
    for name in only or MAKERS:
        yield MAKERS[name](workspace, split)
