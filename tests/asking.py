"""What a collection holds, in forms that compare."""

from pathlib import Path

import cluster


def name_of(url):
    return url.rpartition("/")[2]


def generations_kept(place):
    if isinstance(place, Path):
        return len(list(place.glob("*-image.codes")))
    return len(cluster.ask("GET", f"{name_of(place)}.*"))


def ids(collection, **options):
    return {Path(hit.path).name: hit.id for hit in collection.search("red", k=1000, **options)}


def counts(collection):
    return collection.info()["images"], collection.info()["texts"]


def ranking(collection, **options):
    return [
        (hit.path, hit.score, hit.distance) for hit in collection.search("red", k=999, **options)
    ]
