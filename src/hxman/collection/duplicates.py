"""Groups of near-identical photos: the codes propose pairs, and the pictures confirm them.

The backbone alone cannot decide. A recompressed copy may lie farther off than another sunset does.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hxman import environment
from hxman.arrays import Floats, Ints, spans, unit
from hxman.collection.reader import View
from hxman.data.images import ImageFile, UnreadableImageError
from hxman.errors import whole_number
from hxman.index.blocks import CodeBlocks
from hxman.items import Item, one_each
from hxman.progress import log, track

_NEIGHBOURS, _PHOTOS_AT_ONCE = 16, 256
_USUAL_SHARE_OF_BITS = 1 / 3
_LEAST_COSINE = 0.85
_SKETCH_SIDE, _LEAST_CORRELATION = 32, 0.98


def find_duplicates(view: View, distance: int | None) -> list[list[str]]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    bits, images = view.model.bits, one_each(view.snapshot.listings("image"))
    most = int(bits * _USUAL_SHARE_OF_BITS) if distance is None else distance
    proposed = _near_pairs(view, images, whole_number("The distance", most, 0, bits))
    linked = np.array(_confirmed(images, proposed), np.int64).reshape(-1, 2)
    graph = coo_array((np.ones(len(linked)), tuple(linked.T)), shape=(len(images), len(images)))
    group_of, groups = connected_components(graph, directed=False)[1], dict[int, list[str]]()
    for place in np.unique(linked):
        groups.setdefault(group_of[place], []).append(str(images[place].file))
    return list(groups.values())


def _near_pairs(view: View, images: list[Item], most: int) -> Ints:
    """Two places in `images` a row."""
    snapshot, ids = view.snapshot, np.array([image.id for image in images], np.int64)
    codes = snapshot.codes("image", ids)
    blocks, found = CodeBlocks.of(codes), [np.zeros((0, 2), np.int64)]
    with track("Comparing codes", len(ids)) as advance:
        for span in spans(len(ids), _PHOTOS_AT_ONCE):
            distances, others = blocks.nearest(codes[span], _NEIGHBOURS)
            own = np.broadcast_to(np.arange(span.start, span.stop)[:, None], others.shape)
            pairs = np.stack([own, others])[:, (distances <= most) & (others != own)]
            first, second = (
                view.model.embeddings(snapshot.vectors("image", ids[p])) for p in pairs
            )
            found.append(pairs.T[(first * second).sum(axis=1) >= _LEAST_COSINE])
            advance(span.stop - span.start)
    return np.vstack(found)


def _confirmed(images: list[Item], pairs: Ints) -> list[tuple[int, int]]:
    """Only files whose bytes differ are looked at."""
    digests = [(images[a].content.digest, images[b].content.digest) for a, b in pairs]
    in_doubt = pairs[np.array([a != b for a, b in digests], bool)]
    files = {images[place].content.digest: images[place] for place in np.unique(in_doubt)}
    sketches = {}
    with (
        track("Comparing pictures", len(files)) as advance,
        ThreadPoolExecutor(environment.cores()) as threads,
    ):
        for digest, sketch in zip(files, threads.map(_sketch, files.values()), strict=True):
            sketches[digest] = sketch
            advance(1)
    if unread := sum(not sketch.any() for sketch in sketches.values()):
        log.warning("%d photos are unreadable or blank, so only their exact copies count.", unread)
    return [
        pair
        for pair, (a, b) in zip(map(tuple, pairs), digests, strict=True)
        if a == b or sketches[a] @ sketches[b] >= _LEAST_CORRELATION
    ]


def _sketch(image: Item) -> Floats:
    try:
        picture = ImageFile.read(image.file).decode(_SKETCH_SIDE)
    except UnreadableImageError:
        return np.zeros(_SKETCH_SIDE**2, np.float32)
    grey = np.asarray(picture.convert("F").resize((_SKETCH_SIDE, _SKETCH_SIDE))).ravel()
    return unit(grey - grey.mean())
