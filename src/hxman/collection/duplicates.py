"""Groups of near-identical photos: the codes propose pairs, and the pictures confirm them.

The backbone alone cannot decide. A recompressed copy may lie farther off than another sunset does.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

import numpy as np

from hxman import environment
from hxman.arrays import Codes, Ints, Pixels, batches, quantise, spans
from hxman.collection.view import View
from hxman.collection.waiting import warn_of_waiting
from hxman.data import likeness
from hxman.data.images import UnreadableImageError
from hxman.errors import whole_number
from hxman.index.neighbours import neighbours
from hxman.progress import log, track

_NEIGHBOURS = 16
_USUAL_SHARE_OF_BITS = 1 / 3
_LEAST_COSINE = 0.85
_ROWS_AT_ONCE, _PAIRS_AT_ONCE, _SKETCHES_KEPT = 2000, 5000, 200_000


def find_duplicates(view: View, distance: int | None) -> list[list[str]]:
    warn_of_waiting(view)
    bits, (ids, codes) = view.model.bits, view.codes("image")
    most = int(bits * _USUAL_SHARE_OF_BITS) if distance is None else distance
    near = _with_near_codes(codes, whole_number("The distance", most, 0, bits))
    proposed = _with_near_vectors(view, np.array(ids, np.int64), near)
    groups = _groups(_confirmed(view, ids, proposed))
    return [[image.name for image in view.get(ids[p] for p in group)] for group in groups]


def _with_near_codes(codes: Codes, most: int) -> Ints:
    """Two places a row, the lower first, each pair once and in order."""
    distances, others = neighbours(codes, _NEIGHBOURS)
    own = np.broadcast_to(np.arange(len(codes))[:, None], others.shape)
    is_near = (distances <= most) & (others >= 0) & (others != own)
    lower, higher = np.minimum(own, others)[is_near], np.maximum(own, others)[is_near]
    return np.column_stack(np.divmod(np.unique(lower * len(codes) + higher), max(len(codes), 1)))


def _with_near_vectors(view: View, ids: Ints, pairs: Ints) -> Ints:
    if not len(pairs):
        return pairs
    places = np.flatnonzero(np.bincount(pairs.ravel()))
    row_of, kept = np.zeros(len(ids), np.intp), []
    row_of[places] = np.arange(len(places))
    each = (ids[places[span]].tolist() for span in spans(len(places), _ROWS_AT_ONCE))
    vectors = np.vstack([quantise(view.embeddings("image", own)) for own in each])
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
    with track("Comparing vectors", len(pairs)) as advance:
        for span in spans(len(pairs), _ROWS_AT_ONCE):
            a, b = row_of[pairs[span].T]
            products = np.vecdot(vectors[a].astype(np.float32), vectors[b].astype(np.float32))
            kept.append(pairs[span][products >= _LEAST_COSINE * lengths[a] * lengths[b]])
            advance(len(a))
    return np.vstack(kept)


def _confirmed(view: View, ids: list[int], pairs: Ints) -> Iterator[tuple[int, int]]:
    """Only files whose bytes differ are looked at."""
    places = np.flatnonzero(np.bincount(pairs.ravel())).tolist()
    place_of, sketcher = {ids[place]: place for place in places}, _Sketcher(view)
    photos = {
        place_of[one.id]: _Photo(one.digest, str(one.file or "")) for one in view.get(place_of)
    }
    with track("Comparing pictures", len(pairs)) as advance:
        for span in spans(len(pairs), _PAIRS_AT_ONCE):
            both = {(a, b): (photos.get(a), photos.get(b)) for a, b in pairs[span].tolist()}
            batch = {pair: (a, b) for pair, (a, b) in both.items() if a and b}
            yield from (pair for pair, (a, b) in batch.items() if a.digest == b.digest)
            in_doubt = {pair: (a, b) for pair, (a, b) in batch.items() if a.digest != b.digest}
            sketches = sketcher.of({*chain.from_iterable(in_doubt.values())})
            for pair, (a, b) in in_doubt.items():
                if a in sketches and b in sketches and likeness.are_one(sketches[a], sketches[b]):
                    yield pair
            advance(len(both))
    if unread := len(sketcher.unreadable):
        log.warning("%d photos are unreadable, so only their exact copies count.", unread)


class _Photo(NamedTuple):
    digest: str
    file: str


class _Sketcher:
    """Reading photos is most of the work, so it keeps the latest sketches."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.unreadable: set[_Photo] = set()
        self._kept: dict[_Photo, Pixels] = {}

    def of(self, photos: set[_Photo]) -> dict[_Photo, Pixels]:
        if len(self._kept) > _SKETCHES_KEPT:
            self._kept = {photo: self._kept[photo] for photo in photos & self._kept.keys()}
        new = sorted(photos.difference(self._kept, self.unreadable), key=lambda photo: photo.file)
        with ThreadPoolExecutor(environment.cores()) as threads:
            list(threads.map(self._read, batches(new, 64)))
        return self._kept

    def _read(self, photos: list[_Photo]) -> None:
        for photo in photos:
            try:
                self._kept[photo] = likeness.sketch(self._view.picture_at(photo.file, photo.digest))
            except UnreadableImageError:
                self.unreadable.add(photo)


def _groups(pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    group_of: dict[int, list[int]] = {}
    for pair in pairs:
        smaller, larger = sorted((group_of.setdefault(one, [one]) for one in pair), key=len)
        if smaller is not larger:
            larger += smaller
            group_of |= dict.fromkeys(smaller, larger)
    return sorted(sorted(group) for first, group in group_of.items() if group[0] == first)
