"""The backbone's speed on the CPU in each precision, beside plain transformers in float32."""

import argparse
import os
import time

import numpy as np

from hxman.arrays import spans, unit
from hxman.data.images import ImageFile
from hxman.data.pairs import Pairs
from hxman.encoders.backbone import Backbone
from hxman.encoders.encoder import Encoder
from hxman.encoders.runtimes import TorchRuntime

IMAGES, BATCH = 48, 8


def timed(encode, pixels):
    encode(pixels[:BATCH])
    started = time.perf_counter()
    vectors = np.vstack([encode(pixels[span]) for span in spans(len(pixels), BATCH)])
    return len(pixels) / (time.perf_counter() - started), unit(vectors)


def through_hxman(encoder):
    return lambda batch: [item.pooled for item in encoder.encode_images(batch)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", help="a pairs file, whose first images are used")
    paths = list(Pairs.read(parser.parse_args().pairs).image_paths().values())[:IMAGES]
    os.environ["HXMAN_DEVICE"] = "cpu"
    backbone = Backbone.named()
    inputs, plain = Encoder(backbone).inputs, TorchRuntime(backbone.load(), "cpu")
    pixels = np.stack([inputs.resize(ImageFile.read(path).decode(inputs.side)) for path in paths])

    results = {
        "transformers": timed(lambda batch: plain.images(inputs.normalise(batch))[0], pixels)
    }
    for precision in "float32", "int8":
        os.environ["HXMAN_PRECISION"] = precision
        results[precision] = timed(through_hxman(Encoder(backbone, bulk=True)), pixels)
    print("| path | images a second | cosine to transformers: mean | least |\n|---|---|---|---|")
    for name, (rate, vectors) in results.items():
        cosines = (vectors * results["transformers"][1]).sum(axis=1)
        print(f"| {name} | {rate:.1f} | {cosines.mean():.4f} | {cosines.min():.4f} |")


if __name__ == "__main__":
    main()
