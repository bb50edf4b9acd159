"""The peak memory of `hxman index`, for 5,000 photos and for 50,000.

The backbone is loaded and run on the first photos. To save hours, the others get embeddings that
were made beforehand. Each photo is a tiny file of its own, which is read, decoded and stored.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.lib import stand_ins
from benchmarks.lib.command import folders
from benchmarks.lib.race import Figure, record
from benchmarks.lib.timing import run_python

FEW = 5000
MANY = 50_000
PHOTOS_A_FOLDER = 500
INDEX = """
import sys, numpy
from hxman.cli import main
from hxman.encoders.encoder import Encoder

embeddings = open(sys.argv.pop(), "rb")
really_encode = Encoder.encode_images
first = []

def encode_images(encoder, pictures):
    if not first:
        first.extend(really_encode(encoder, pictures))
    width = len(first[0].pooled)
    return [first[0]._replace(pooled=numpy.fromfile(embeddings, "f4", width)) for _ in pictures]

Encoder.encode_images = encode_images
main()
"""


def photos(work, count):
    """Return a folder with so many different pictures. It is made once."""
    folder = work / f"tiny-photos-{count}"
    if not folder.exists():
        random = np.random.default_rng(count)
        partial = folder.with_suffix(".partial")
        for number in range(count):
            file = partial / f"{number // PHOTOS_A_FOLDER:03}/IMG_{number:05}.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(256, size=(12, 16, 3), dtype="u1")).save(file)
        partial.rename(folder)
    return folder


def peak_megabytes(work, embeddings, count):
    """Index so many photos into a new collection."""
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        collection = Path(scratch) / "c"
        run = run_python(
            INDEX, "index", photos(work, count), "--collection", collection, embeddings
        )
    assert f"Added {count:,}" in run.output, run.output
    return run.megabytes


def main():
    data, work = folders(__doc__)
    embeddings = work / "embeddings.f4"
    np.vstack([*stand_ins.perturbed(stand_ins.real_photos(data), MANY)]).tofile(embeddings)
    few, many = (peak_megabytes(work, embeddings, count) for count in (FEW, MANY))
    record(work, Figure("Indexing 50,000 photos", "MB", many, "hxman with 5,000", few, 1 / 1.5))


if __name__ == "__main__":
    main()
