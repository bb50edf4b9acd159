"""The data, and the collections that are made of it once and then kept in a work folder."""

import csv
import tomllib
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.embedding_cache import cached_embeddings
from hxman.encoders.backbone import Backbone
from hxman.sources.pairs import Pairs


class Workspace:
    """Reads the data's tables, and makes collections. `opened` gives one."""

    def __init__(self, data, work, refresh):
        self.data = data
        self.work = work
        self._refresh = refresh
        self._collections = {}

    def rows(self, name):
        """Read one of the data's tables as dictionaries."""
        with (self.data / name).open(newline="", encoding="utf-8") as table:
            return list(csv.DictReader(table))

    def table(self, name, rows):
        """Write dictionaries as a table in the work folder, and return its path."""
        file = self.work / f"{name}.csv"
        with file.open("w", newline="", encoding="utf-8") as out:
            writer = csv.DictWriter(out, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return file

    def collection(self, name, fill):
        """Return a collection. Unless an earlier run has finished it, `fill` is given it first."""
        if name in self._collections:
            return self._collections[name]
        collection = hxman.Collection(self.work / name)
        finished = self.work / f"{name}.finished"
        with FileLock(self.work / f"{name}.lock"):
            if not finished.exists():
                fill(collection)
                finished.touch()
            elif self._refresh:
                collection.add()
        self._collections[name] = collection
        return collection

    def photos(self, name):
        """Return the paths of the photos of one of `stand_ins.PAIRS_FILES`."""
        pairs = Pairs.read(self.data / stand_ins.PAIRS_FILES[name])
        return [str(path) for path in pairs.image_paths().values()]

    def table_of_photos(self, name, paths):
        """Write a table of photos that have no texts."""
        return self.table(name, [{"image": path, "text": ""} for path in paths])

    def add_photos(self, collection, *tables, **options):
        """Index tables of Flickr8k's and MIRFLICKR's photos, from their given embeddings."""
        collection.add(*tables, embeddings=self._given, without=["thumbnails"], **options)

    @cached_property
    def _given(self):
        file = self.work / "given.npz"
        with FileLock(self.work / "given.lock"):
            if not file.exists():
                paths = [path for name in stand_ins.PAIRS_FILES for path in self.photos(name)]
                partial = self.work / "given.partial.npz"
                np.savez(partial, paths=paths, embeddings=stand_ins.real_photos(self.data))
                partial.rename(file)
        return file


@contextmanager
def opened(data, work, refresh=False):
    """Give a workspace. While it is open, no text or picture is encoded that ever was before.

    With `refresh`, each kept collection is brought up to date when a task asks for it.
    """
    data = Path(data).resolve()
    work = Path(work).resolve()
    work.mkdir(parents=True, exist_ok=True)
    with cached_embeddings(work / "embeddings.sqlite") as embeddings:
        has_given_texts = work / "given-texts.finished"
        if not has_given_texts.exists():
            for name in stand_ins.PAIRS_FILES:
                texts, vectors = zip(*stand_ins.texts_of(data, name), strict=True)
                embeddings.put(Backbone.named(), texts, vectors)
            has_given_texts.touch()
        yield Workspace(data, work, refresh)


@cache
def written(name):
    """Read one of the files of model-labelled queries that lie beside this module."""
    return tomllib.loads((Path(__file__).parent / "queries" / f"{name}.toml").read_text("utf-8"))
