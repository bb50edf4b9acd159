"""Indexing photos, beside the same model through plain transformers; and its cost in recall."""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

import hxman
from benchmarks.lib import matrix_products, stand_ins
from benchmarks.lib.command import folders
from benchmarks.lib.reporting import print_header, print_row
from hxman.encoders.backbone import Backbone
from hxman.encoders.encoder import Encoder
from hxman.search.service import SearchService
from hxman.sources.pairs import Pairs
from hxman.util.arrays import spans, unit

PHOTOS = 96
BATCH = 8
SIZES = {"0.3 MP": (640, 480), "12 MP": (4000, 3000)}


def write_photos(originals, size, folder):
    """Enlarge the photos and add a sensor's grain, so that a file is as large as a camera's."""
    folder.mkdir()
    grain = np.random.default_rng(0).integers(12, size=(*size[::-1], 3), dtype=np.uint8)
    for path in originals:
        pixels = np.asarray(Image.open(path).convert("RGB").resize(size)).clip(0, 244) + grain
        Image.fromarray(pixels).save(folder / path.name, quality=92)
    return folder


def through_transformers(folder):
    """Return the photos a second of the plain way, and its embeddings."""
    model = Backbone.named().load()
    processor = transformers.SiglipImageProcessorPil.from_pretrained(Backbone.named().folder())

    @torch.no_grad()
    def encode(paths):
        inputs = processor([Image.open(path).convert("RGB") for path in paths], return_tensors="pt")
        return model.get_image_features(**inputs).pooler_output.numpy()

    paths = sorted(folder.iterdir())
    encode(paths[:1])
    started = time.perf_counter()
    vectors = np.vstack([encode(paths[span]) for span in spans(len(paths), BATCH)])
    return PHOTOS / (time.perf_counter() - started), unit(vectors)


def through_hxman(folder, *, fast):
    """Return the same for all of `add`, which unlike the other side loads the model too."""
    collection = folder.with_name(f"{folder.name}-{fast}")
    empty = folder.with_name("empty")
    empty.mkdir(exist_ok=True)
    hxman.Collection(collection).add(empty, fast=fast)
    started = time.perf_counter()
    hxman.Collection(collection).add(folder)
    rate = PHOTOS / (time.perf_counter() - started)
    with SearchService(collection).view() as view:
        return rate, view.embeddings("image", [*range(1, PHOTOS + 1)])


def recalls(images, texts):
    """Return Recall@1 in both directions. Flickr8k has five captions an image, in order."""
    cosines = images @ texts.T
    image_of = np.arange(len(texts)) // 5
    to_image = np.mean(cosines.argmax(axis=0) == image_of)
    to_text = np.mean(image_of[cosines.argmax(axis=1)] == np.arange(len(images)))
    return f"{100 * to_image:.1f} / {100 * to_text:.1f}"


def main():
    data, work = folders(__doc__)
    os.environ["HXMAN_DEVICE"] = "cpu"
    paths = list(Pairs.read(data / "flickr8k/test.csv").image_paths().values())
    print_header("photos", "path", "a second", "times faster", "mean cosine to transformers")
    print_row("", "the matrix products alone", matrix_products.photos_a_second(PHOTOS), "", "")
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        for name, size in SIZES.items():
            folder = write_photos(paths[:PHOTOS], size, Path(scratch) / name)
            plain_rate, expected = through_transformers(folder)
            print_row(name, "transformers", plain_rate, "", "")
            for path, fast in ("hxman", False), ("hxman --fast", True):
                rate, vectors = through_hxman(folder, fast=fast)
                print_row(
                    name, path, rate, rate / plain_rate, float((vectors * expected).sum(1).mean())
                )

    reference, texts = (stand_ins.embeddings(data, "flickr8k-test", s) for s in ("images", "texts"))
    print_header("images encoded by", "Recall@1, text to image / image to text")
    print_row("transformers in bf16, as are all the texts", recalls(reference, texts))
    for path, fast in ("hxman", False), ("hxman --fast", True):
        encoder = Encoder(replace(Backbone.named(), fast=fast), bulk=True)
        pixels = [encoder.inputs.resize(Image.open(file).convert("RGB")) for file in paths]
        print_row(path, recalls(np.array([x.pooled for x in encoder.encode_images(pixels)]), texts))


if __name__ == "__main__":
    main()
