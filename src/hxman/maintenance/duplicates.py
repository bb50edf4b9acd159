"""Groups of near-identical photos: the codes propose pairs, and the pictures confirm them.

The backbone alone cannot decide. A recompressed copy may lie farther off than another sunset does.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from hxman.core.items import Item
from hxman.hamming.neighbours import neighbours
from hxman.hamming.search import pair_cosines
from hxman.index.progress import warn_of_waiting
from hxman.index.view import IndexView
from hxman.media.image import likeness
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.media.image.likeness import Alignment, Sketch
from hxman.messages.errors import whole_number
from hxman.messages.notices import warn
from hxman.schema.conditions import has
from hxman.schema.terms import ALBUM_COPY, HIDDEN
from hxman.search.details import item_details
from hxman.search.response import ItemDetails
from hxman.sources.inventory import MISSING, signature_of
from hxman.util import environment
from hxman.util.arrays import Codes, Ints, Value, batches, spans
from hxman.util.progress import track

_NEIGHBOURS = 16
_USUAL_SHARE_OF_BITS = 1 / 3
_LEAST_COSINE = 0.85
_ROWS_AT_ONCE = 2000
_PAIRS_AT_ONCE = 5000
_ROUNDS_OF_LINKING = 2  # More would join all photos into one neighbourhood.
_MOST_PEERS = 4
"""Besides its leader, a group's newcomer is compared with this many of the largest members."""

# These bound memory. A sketch takes 3 kB, a preview 400 kB, and a picture in full up to 17 MB.
_SKETCHES_KEPT = 200_000
_PREVIEWS_KEPT = 500
_KEPT_IN_FULL = 16
_MOST_COMPARING_THREADS = 4

Digest: TypeAlias = str
"""Of a file's bytes."""


class _Photo(NamedTuple):
    """The little that is needed of an item, since a million may have to be held."""

    id: int
    digest: Digest
    path: str


@dataclass(frozen=True)
class Duplicate:
    """One photo of a group of near-identical ones.

    Attributes:
        item: All that is known of it.
        width: In pixels, or 0 if its file cannot be read now.
        height: The same.
        bytes: The size of its file.
    """

    item: ItemDetails
    width: int
    height: int
    bytes: int


def find_duplicates(view: IndexView, distance: int | None) -> list[list[Item]]:
    """Return the groups. Hidden photos have been dealt with, and are in none."""
    warn_of_waiting(view)
    bits, (ids, codes) = view.model.bits, view.codes("image")
    if left_out := view.store.ids(has(HIDDEN, ALBUM_COPY)):
        is_shown = ~np.isin(ids, left_out)
        ids, codes = list(compress(ids, is_shown)), codes[is_shown]
    most = int(bits * _USUAL_SHARE_OF_BITS) if distance is None else distance
    near = _with_near_codes(codes, whole_number("The distance", most, 0, bits))
    proposed = _with_near_vectors(view, np.array(ids, np.int64), near)
    return [list(view.get(ids[p] for p in group)) for group in _groups(view, ids, proposed)]


def best_first(view: IndexView, group: list[Item]) -> list[Duplicate]:
    """The best has the most pixels. Among equals it is a favourite, has a date, or is largest."""
    copies = []
    for item, details in zip(group, item_details(view, group), strict=True):
        try:
            file = view.picture(item)
            copies.append(Duplicate(details, *file.size(), len(file.content)))
        except UnreadableImageError:
            copies.append(Duplicate(details, 0, 0, 0))

    def merit(copy: Duplicate) -> tuple[int, bool, bool, int]:
        return copy.width * copy.height, copy.item.favourite, bool(copy.item.taken), copy.bytes

    return sorted(copies, key=merit, reverse=True)


def _with_near_codes(codes: Codes, most: int) -> Ints:
    """Two places a row, the lower first, each pair once and in order."""
    distances, others = neighbours(codes, _NEIGHBOURS)
    own = np.broadcast_to(np.arange(len(codes))[:, None], others.shape)
    is_near = (distances <= most) & (others >= 0) & (others != own)
    lower, higher = np.minimum(own, others)[is_near], np.maximum(own, others)[is_near]
    return np.column_stack(np.divmod(np.unique(lower * len(codes) + higher), max(len(codes), 1)))


def _with_near_vectors(view: IndexView, ids: Ints, pairs: Ints) -> Ints:
    if not len(pairs):
        return pairs
    places = np.flatnonzero(np.bincount(pairs.ravel()))
    row_of = np.zeros(len(ids), np.intp)
    row_of[places] = np.arange(len(places))
    parts = []
    with track("step.comparing_vectors", len(places)) as advance:
        for span in spans(len(places), _ROWS_AT_ONCE):
            parts.append(view.rounded_embeddings("image", ids[places[span]].tolist()))
            advance(len(parts[-1]))
    return np.asarray(pairs[pair_cosines(np.vstack(parts), row_of[pairs]) >= _LEAST_COSINE])


def _groups(view: IndexView, ids: list[int], pairs: Ints) -> list[list[int]]:
    """Of places in `ids`. Files with the same bytes count as one picture, and need no look."""
    place_of = {ids[place]: place for place in np.unique(pairs).tolist()}
    digest_at: dict[int, Digest] = {}
    places: dict[Digest, list[int]] = defaultdict(list)
    files: dict[Digest, list[str]] = defaultdict(list)
    for photo in _distinct_files(_as_indexed(view, view.get(place_of))):
        digest_at[place_of[photo.id]] = photo.digest
        places[photo.digest].append(place_of[photo.id])
        files[photo.digest].append(photo.path)

    pictures = _Pictures(view, files)
    similar = _with_similar_sketches(pictures, digest_at, _by_neighbourhood(pairs, len(ids)))
    families = _connected(similar)
    threads = min(environment.cores(), _MOST_COMPARING_THREADS)
    with (
        track("step.comparing_details", len(similar)) as advance,
        ThreadPoolExecutor(threads) as pool,
    ):
        sorted_out = pool.map(partial(_sort_out, pictures, similar), families)
        for family, copies in zip(families, sorted_out, strict=True):
            for first, *others in copies:
                for other in others:
                    places[first] += places.pop(other)
            advance(len(family))
    if pictures.unreadable:
        count = sum(len(files[digest]) for digest in pictures.unreadable)
        warn("duplicates.unreadable", count=count)
    return sorted(sorted(group) for group in places.values() if len(group) > 1)


def _by_neighbourhood(pairs: Ints, count: int) -> Ints:
    """Bring together the pairs that share photos, so that a sketch is still kept when needed."""
    lowest = np.arange(count)  # The lowest place that each photo is known to be linked to.
    for _ in range(_ROUNDS_OF_LINKING):
        of_pairs = lowest[pairs].min(axis=1)
        for places in pairs.T:
            np.minimum.at(lowest, places, of_pairs)
        lowest = lowest[lowest]
    return np.asarray(pairs[np.argsort(lowest[pairs[:, 0]], kind="stable")])


def _as_indexed(view: IndexView, items: Iterable[Item]) -> list[_Photo]:
    """Without those whose file has changed or gone since. People delete on a group's word."""
    unchanged = []
    changed = 0
    for item in items:
        source, entry = item.listings[0]
        path = source.path_of(entry.path) if entry.path else ""
        if path and _has_changed(view, item, path):
            changed += 1
        else:
            unchanged.append(_Photo(item.id, item.digest, path))
    if changed:
        warn("duplicates.changed", count=changed)
    return unchanged


def _has_changed(view: IndexView, item: Item, path: str) -> bool:
    signature = signature_of(path)
    if signature == MISSING:
        return not view.is_offline(item)
    if signature == item.signature.partition(" ")[0]:
        return False
    try:
        return ImageFile.read(Path(path)).digest != item.digest
    except UnreadableImageError:
        return False  # It is counted among the unreadable ones.


def _distinct_files(photos: Iterable[_Photo]) -> list[_Photo]:
    """One item for each file. Two keys may share a photo, and a link is no copy of its target."""
    real_folder = cache(os.path.realpath)
    by_file: dict[str | int, _Photo] = {}
    links = []
    for photo in photos:
        folder, name = os.path.split(photo.path)
        if os.path.islink(photo.path):
            links.append(photo)
        else:
            by_file.setdefault(os.path.join(real_folder(folder), name) if name else photo.id, photo)
    for link in links:
        by_file.setdefault(os.path.realpath(link.path), link)
    return list(by_file.values())


class _Pictures:
    """Reading photos is most of the work, so it keeps the latest of what it has read."""

    def __init__(self, view: IndexView, files: dict[Digest, list[str]]) -> None:
        self._view = view
        self._files = files
        self.unreadable: set[Digest] = set()
        self.sketch = lru_cache(_SKETCHES_KEPT)(self._sketch)
        self._preview = lru_cache(_PREVIEWS_KEPT)(self._make_preview)
        self._in_full = lru_cache(_KEPT_IN_FULL)(self._decode)

    def compare(self, first: Digest, second: Digest) -> Alignment | None:
        """How they lie on each other, if one is a copy of the other."""
        rough = self.rough_alignments(first, second)
        if not rough:
            return None
        try:
            previews = self._preview(first), self._preview(second)
            return likeness.confirmed(
                rough, previews, lambda: (self._in_full(first), self._in_full(second))
            )
        except UnreadableImageError:
            return None

    def rough_alignments(self, first: Digest, second: Digest) -> list[Alignment]:
        a, b = self.sketch(first), self.sketch(second)
        return likeness.rough_alignments(a, b) if a and b else []

    def area(self, digest: Digest) -> int:
        sketch = self.sketch(digest)
        return sketch.area if sketch else 0

    def _sketch(self, digest: Digest) -> Sketch | None:
        if digest in self.unreadable:
            return None
        try:
            return self._read(digest, Sketch.of)
        except UnreadableImageError:
            return None

    def _make_preview(self, digest: Digest) -> Image.Image:
        return likeness.preview(self._in_full(digest))

    def _decode(self, digest: Digest) -> Image.Image:
        return self._read(digest, likeness.decoded)

    def _read(self, digest: Digest, decode: Callable[[ImageFile], Value]) -> Value:
        """From the first of its files that can be read, since a drive may be away."""
        *others, last = self._files[digest]
        for file in others:
            with suppress(UnreadableImageError):
                return decode(self._view.picture_at(file, digest))
        try:
            return decode(self._view.picture_at(last, digest))
        except UnreadableImageError:
            self.unreadable.add(digest)
            raise


def _with_similar_sketches(
    pictures: _Pictures, digest_at: dict[int, Digest], pairs: Ints
) -> dict[Digest, set[Digest]]:
    """For each picture that may have copies, those that may be."""
    similar: dict[Digest, set[Digest]] = defaultdict(set)

    def sketch_all(digests: list[Digest]) -> None:
        for digest in digests:
            pictures.sketch(digest)

    pool = ThreadPoolExecutor(environment.cores())
    with track("step.comparing_pictures", len(pairs)) as advance, pool:
        for span in spans(len(pairs), _PAIRS_AT_ONCE):
            both = [(digest_at.get(a), digest_at.get(b)) for a, b in pairs[span].tolist()]
            in_doubt = [(a, b) for a, b in both if a and b and a != b]
            list(pool.map(sketch_all, batches(dict.fromkeys(chain(*in_doubt)), 64)))
            for first, second in in_doubt:
                if pictures.rough_alignments(first, second):
                    similar[first].add(second)
                    similar[second].add(first)
            advance(len(both))
    return similar


def _connected(similar: dict[Digest, set[Digest]]) -> list[list[Digest]]:
    """Families of pictures, each of which can be sorted out without the others."""
    families, seen = [], set()
    for start in similar:
        if start in seen:
            continue
        seen.add(start)
        family = [start]
        for member in family:  # It grows meanwhile.
            new = sorted(similar[member] - seen)
            seen.update(new)
            family += new
        families.append(family)
    return families


def _sort_out(
    pictures: _Pictures, similar: dict[Digest, set[Digest]], family: list[Digest]
) -> list[list[Digest]]:
    """Groups of copies, each led by its largest picture.

    A copy of a copy need not be one: a thumbnail may fit two invoices. So each picture is held
    against a group's leader, and one that fits several groups joins none.
    """
    group_of: dict[Digest, _Group] = {}
    for digest in sorted(family, key=pictures.area, reverse=True):
        near = {group_of[other] for other in similar[digest] if other in group_of}
        compared = [(group, pictures.compare(group.leader, digest)) for group in near]
        fitting = [(group, alignment) for group, alignment in compared if alignment]
        if not fitting:
            group_of[digest] = _Group(digest)
        elif len(fitting) == 1:
            [(group, alignment)] = fitting
            if group.admit(digest, alignment, pictures):
                group_of[digest] = group
    return [group.members for digest, group in group_of.items() if digest == group.leader]


class _Group:
    def __init__(self, leader: Digest) -> None:
        self.leader = leader
        self.members = [leader]
        self._uncropped: list[Digest] = []

    def admit(self, digest: Digest, with_leader: Alignment, pictures: _Pictures) -> bool:
        """Take in a copy of the leader, unless it differs from another member.

        It may, where the leader is a crop or a rough copy that has lost what sets them apart.
        Crops of the leader are exempt: two of them need not show the same.
        """
        if not with_leader.is_second_a_crop:
            peers = self._uncropped[:_MOST_PEERS]
            if not all(pictures.compare(peer, digest) for peer in peers):
                return False
            self._uncropped.append(digest)
        self.members.append(digest)
        return True
