"""Groups of near-identical photos."""

import numpy as np

from hxman.arrays import spans
from hxman.collection.reader import View
from hxman.errors import whole_number
from hxman.index.blocks import CodeBlocks
from hxman.progress import track

_NEIGHBOURS, _PHOTOS_AT_ONCE = 16, 256
_USUAL_SHARE_OF_BITS = 1 / 4
# Short or trained codes also lie close for photos that are merely alike, so the vectors must agree.
_LEAST_COSINE = 0.97


def find_duplicates(view: View, distance: int | None) -> list[list[str]]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    snapshot, model = view.snapshot, view.model
    usual = int(model.bits * _USUAL_SHARE_OF_BITS)
    most = usual if distance is None else whole_number("The distance", distance, 0, model.bits)
    images = snapshot.items("image")
    ids = np.array([image.id for image in images], np.int64)
    codes = snapshot.codes("image", ids)
    blocks, links = CodeBlocks.of(codes), [np.zeros((2, 0), np.int64)]
    with track("Comparing", len(ids)) as advance:
        for span in spans(len(ids), _PHOTOS_AT_ONCE):
            distances, others = blocks.nearest(codes[span], _NEIGHBOURS)
            own = np.broadcast_to(np.arange(span.start, span.stop)[:, None], others.shape)
            pairs = np.stack([own, others])[:, (distances <= most) & (others != own)]
            first, second = (model.embeddings(snapshot.vectors("image", ids[p])) for p in pairs)
            links.append(pairs[:, (first * second).sum(axis=1) >= _LEAST_COSINE])
            advance(span.stop - span.start)
    linked = np.hstack(links)
    graph = coo_array((np.ones(linked.shape[1]), tuple(linked)), shape=(len(ids), len(ids)))
    group_of, groups = connected_components(graph, directed=False)[1], dict[int, list[str]]()
    for place in np.unique(linked):
        groups.setdefault(group_of[place], []).append(str(images[place].file))
    return list(groups.values())
