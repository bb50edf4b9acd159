"""Groups of near-identical photos: the codes propose pairs, and the pictures confirm them.

The backbone alone cannot decide. A recompressed copy may lie farther off than another sunset does.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from hxman import environment
from hxman.arrays import Codes, Floats, Ints, spans, unit
from hxman.collection.view import View
from hxman.data.images import ImageFile, UnreadableImageError
from hxman.errors import whole_number
from hxman.index.blocks import CodeBlocks
from hxman.items import Item
from hxman.progress import log, track

_NEIGHBOURS, _PHOTOS_AT_ONCE = 16, 256
_USUAL_SHARE_OF_BITS = 1 / 3
_LEAST_COSINE = 0.85
_SKETCH_SIDE, _LEAST_CORRELATION = 32, 0.98
_MOST_TINT, _FAINTEST_PATTERN = 8, 2  # In steps of 255.


def find_duplicates(view: View, distance: int | None) -> list[list[str]]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    bits, (ids, codes) = view.model.bits, view.codes("image")
    most = int(bits * _USUAL_SHARE_OF_BITS) if distance is None else distance
    proposed = _near_pairs(view, np.array(ids), codes, whole_number("The distance", most, 0, bits))
    by_id = {image.id: image for image in view.get(ids[place] for place in np.unique(proposed))}
    images = {place: by_id[ids[place]] for place in np.unique(proposed).tolist()}
    linked = np.array(_confirmed(images, proposed), np.int64).reshape(-1, 2)
    graph = coo_array((np.ones(len(linked)), tuple(linked.T)), shape=(len(ids), len(ids)))
    group_of, groups = connected_components(graph, directed=False)[1], dict[int, list[str]]()
    for place in np.unique(linked):
        groups.setdefault(group_of[place], []).append(str(images[place].file))
    return list(groups.values())


def _near_pairs(view: View, ids: Ints, codes: Codes, most: int) -> Ints:
    """Two places in `ids` a row."""
    blocks, found = CodeBlocks.of(codes), [np.zeros((0, 2), np.int64)]
    with track("Comparing codes", len(ids)) as advance:
        for span in spans(len(ids), _PHOTOS_AT_ONCE):
            distances, others = blocks.nearest(codes[span], _NEIGHBOURS)
            own = np.broadcast_to(np.arange(span.start, span.stop)[:, None], others.shape)
            pairs = np.stack([own, others])[:, (distances <= most) & (others != own)]
            first, second = (view.embeddings("image", ids[places].tolist()) for places in pairs)
            found.append(pairs.T[(first * second).sum(axis=1) >= _LEAST_COSINE])
            advance(span.stop - span.start)
    return np.vstack(found)


def _confirmed(images: dict[int, Item], pairs: Ints) -> list[tuple[int, int]]:
    """Only files whose bytes differ are looked at."""
    digests = [(images[a].digest, images[b].digest) for a, b in pairs]
    in_doubt = pairs[np.array([a != b for a, b in digests], bool)]
    files = {images[place].digest: images[place] for place in np.unique(in_doubt)}
    sketches = {}
    with (
        track("Comparing pictures", len(files)) as advance,
        ThreadPoolExecutor(environment.cores()) as threads,
    ):
        for digest, sketch in zip(files, threads.map(_sketch, files.values()), strict=True):
            sketches[digest] = sketch
            advance(1)
    if unread := sum(sketch is None for sketch in sketches.values()):
        log.warning("%d photos are unreadable, so only their exact copies count.", unread)
    return [
        pair
        for pair, (a, b) in zip(map(tuple, pairs), digests, strict=True)
        if a == b or _look_alike(sketches[a], sketches[b])
    ]


def _sketch(image: Item) -> Floats | None:
    try:
        picture = ImageFile.read(image.file or Path()).decode(_SKETCH_SIDE)
    except UnreadableImageError:
        return None
    return np.asarray(picture.resize((_SKETCH_SIDE, _SKETCH_SIDE)), np.float32).reshape(-1, 3)


def _look_alike(first: Floats | None, second: Floats | None) -> bool:
    """The same pattern in the same colours. One product in two colours is no duplicate."""
    if first is None or second is None:
        return False
    difference = first - second
    tint = np.abs(difference - difference.mean(axis=1, keepdims=True)).max(axis=1)
    patterns = [grey - grey.mean() for grey in (first.mean(axis=1), second.mean(axis=1))]
    if min(pattern.std() for pattern in patterns) < _FAINTEST_PATTERN:
        return bool(np.abs(difference).max() <= _FAINTEST_PATTERN)
    is_tinted = np.quantile(tint, 0.9) > _MOST_TINT
    return not is_tinted and float(unit(patterns[0]) @ unit(patterns[1])) >= _LEAST_CORRELATION
