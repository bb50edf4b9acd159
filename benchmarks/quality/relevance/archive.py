"""What a family asks of its archive, in English and Chinese. The queries are model-labelled.

A phrasing such as "{scene} in {year}" is filled from one file; slots.py has the slots. The right
answers are all the files with those traits. A slot that begins with "not_" is filled from another
file, and rules out what has its trait. Slots without a text, such as {yesterday}, only test.
"""

import random
import shutil
from datetime import date
from string import Formatter

import numpy as np

from benchmarks.lib import stand_ins
from benchmarks.quality.relevance import family
from benchmarks.quality.relevance.metrics import eight_of_10
from benchmarks.quality.relevance.slots import Slots
from benchmarks.quality.relevance.task import K, Query, Task, equal_gains, file_name, unanswerable
from benchmarks.quality.relevance.workspace import written

_QUERIES_A_PHRASING = 3
_MAX_TRIES = 400
# A negation must rule out this share of the files, or ignoring it would pass too.
_MIN_RULED_OUT = 0.25
_NEGATED = "not_"
# What follows this in a phrasing is given as the option `places`.
_PLACE_OPTION = " --place "


def archive(workspace, split, today=None):
    """The archive's dates count back from today, so each day has a collection of its own."""
    today = today or date.today()
    files = family.files_of(workspace, split, today)
    name = f"archive-{split}-{today}"

    def fill(collection):
        root = workspace.work / f"{name}-files"
        shutil.rmtree(root, ignore_errors=True)
        family.write(files, root)
        given = _given_embeddings(workspace, files, root)
        features = ["videos", "speech"]
        collection.add(root, embeddings=given, with_=features, without=["thumbnails"])

    queries = queries_of(files, split, today)
    return Task("archive", workspace.collection(name, fill), queries, file_name, eight_of_10)


def queries_of(files, split, today):
    """Fill each of a split's phrasings a few times."""
    described = written(f"archive-{split}")
    chance = random.Random(split)
    slots = Slots(described, today, chance)
    asker = _Asker(files, [slots.of(file) for file in files], chance)
    queries = {}
    for kind, phrasings in described["phrasings"].items():
        for phrasing in phrasings:
            for text, right in asker.filled(phrasing).items():
                words, _, place = text.partition(_PLACE_OPTION)
                options = {"places": [place]} if place else {}
                queries.setdefault(text, Query(words, equal_gains(right), kind, options))
    years = {"year_ahead": today.year + 1, "last_year": today.year - 1}
    absent = [text.format(**years) for text in described["absent"]]
    return [*queries.values(), *unanswerable(absent)]


class _Asker:
    """Has one file after another in mind, and asks for it."""

    def __init__(self, files, slots_by_file, chance):
        self._files = files
        self._slots_by_file = slots_by_file
        self._chance = chance

    def filled(self, phrasing):
        """Return a few texts of this phrasing, each with the names of its right files."""
        names = [name for _, name, _, _ in Formatter().parse(phrasing) if name]
        wanted = [name for name in names if not name.startswith(_NEGATED)]
        in_mind = [slots for slots in self._slots_by_file if slots.keys() >= set(wanted)]
        if not in_mind:
            return {}
        queries = {}
        for _ in range(_MAX_TRIES):
            slots = self._chance.choice(in_mind)
            chosen = {name: self._chance.choice(slots[name]) for name in wanted}
            right = self._right_files(chosen, names)
            texts = {name: text for name, (text, _) in chosen.items()}
            if right and _is_fair(texts, right):
                queries[phrasing.format(**texts)] = [file.name for file in right]
            if len(queries) == _QUERIES_A_PHRASING:
                break
        return queries

    def _right_files(self, chosen, names):
        """Return the files that pass the chosen slots. A negated slot is added to those."""
        right = [file for file in self._files if all(test(file) for _, test in chosen.values())]
        for name in names:
            if name.startswith(_NEGATED):
                other = self._slots_by_file[self._files.index(self._chance.choice(right))]
                ways = other.get(name.removeprefix(_NEGATED))
                if not ways:
                    return []
                chosen[name] = _, test = self._chance.choice(ways)
                if sum(bool(test(file)) for file in right) < _MIN_RULED_OUT * len(right):
                    return []
                right = [file for file in right if not test(file)]
        return right


def _is_fair(texts, right):
    """A scene is known only from captions, so a query for one needs ten right files."""
    people = [text for name, text in texts.items() if "person" in name]
    if len(set(people)) < len(people):
        return False
    names_a_scene = any("scene" in name or "thing" in name for name in texts)
    return len(right) >= K or not names_a_scene


def _given_embeddings(workspace, files, root):
    """Write the embeddings of the photos' originals under the names of their copies."""
    originals = {}
    for name in "flickr8k-train", "flickr8k-test":
        vectors = stand_ins.embeddings(workspace.data, name, "images")
        originals |= zip(workspace.photos(name), vectors, strict=True)
    photos = [file for file in files if file.kind == "image"]
    given = root.with_suffix(".npz")
    np.savez(
        given,
        paths=[str(root / photo.folder / photo.name) for photo in photos],
        embeddings=[originals[str(photo.original)] for photo in photos],
    )
    return given
