"""Recall@1 on Flickr8k against the bytes stored for an item, with no re-scoring.

Everything is fitted to train.csv and scored on test.csv.
"""

import argparse
import logging
from pathlib import Path

import faiss
import numpy as np
from matplotlib.figure import Figure

from benchmarks.lib.figures import save_figure
from benchmarks.lib.reporting import print_table
from benchmarks.lib.scoring import examples_of, float_recalls, recalls_by_score
from hxman import methods

HXMAN_BITS = (32, 64, 128, 256)
UNTRAINED_BITS = (32, 64, 128, 256, 512)
PQ_BYTES = (4, 8, 16, 32, 64, 96)


def by_hamming(image_values, text_values, test):
    """Return Recall@1 in both directions, by the Hamming distance of the values' signs."""
    agreement = np.copysign(1, image_values) @ np.copysign(1, text_values).T
    return recalls_by_score(agreement.T, agreement, test)


def by_method(name, bits, training, test):
    """Return the bytes and the recalls of a hashing method."""
    method = methods.create(name, bits)
    method.learn(training)
    values = method.project_images(test.images), method.project_texts(test.texts)
    return bits // 8, by_hamming(*values, test)


def by_signs(training, test):
    """Return the bytes and the recalls of the centred embeddings' plain signs."""
    images = test.images.pooled - training.images.pooled.mean(axis=0)
    texts = test.texts.pooled - training.texts.pooled.mean(axis=0)
    return images.shape[1] // 8, by_hamming(images, texts, test)


def by_faiss(kind, training, test):
    """Return the same of a faiss index for each modality, whose queries stay real vectors."""
    scores = []
    for fitted, stored, queries in (
        (training.images, test.images, test.texts),
        (training.texts, test.texts, test.images),
    ):
        index = faiss.index_factory(stored.pooled.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
        index.train(fitted.pooled)
        index.add(stored.pooled)
        ranked, ids = index.search(queries.pooled, index.ntotal)
        scores.append(np.take_along_axis(ranked, ids.argsort(axis=1), axis=1))
    return index.sa_code_size(), recalls_by_score(*scores, test)


def draw(curves, floats, file):
    """Draw recall against bytes, in both directions."""
    figure = Figure(figsize=(10.5, 4), layout="constrained")
    sizes = sorted({size for curve in curves.values() for size in curve if size.bit_count() == 1})
    for side, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        for (name, curve), marker in zip(curves.items(), "osD^v", strict=True):
            percentages = [100 * recalls[side] for recalls in curve.values()]
            axes.plot(list(curve), percentages, marker=marker, label=name)
        axes.axhline(100 * floats[side], color="grey", linewidth=1, label="floats, 3,072 bytes")
        axes.set_xscale("log", base=2)
        axes.set_xticks([*sizes, 128], map(str, [*sizes, 128]))
        axes.set(title=("Text to image", "Image to text")[side], xlabel="bytes an item")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set(ylabel="Recall@1, %", ylim=(0, 100))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    save_figure(figure, file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds train.csv and test.csv")
    parser.add_argument("--figure", default="accuracy-per-byte.svg")
    options = parser.parse_args()
    logging.basicConfig(level="INFO", format="%(message)s")

    training, test = (examples_of(options.folder / name) for name in ("train.csv", "test.csv"))
    curves = {
        "HX_MAN": dict(by_method("hxman", bits, training, test) for bits in HXMAN_BITS),
        "untrained codes": dict(by_method("itq", bits, training, test) for bits in UNTRAINED_BITS),
        "plain signs": dict([by_signs(training, test)]),
        # "np" skips polysemous training, which only reorders the centroids.
        "faiss PQ": dict(by_faiss(f"PQ{size}np", training, test) for size in PQ_BYTES),
        # RaBitQ assumes a random rotation, which faiss leaves to the caller.
        "faiss RaBitQ": dict([by_faiss("RR,RaBitQ", training, test)]),
    }
    draw(curves, float_recalls(test), options.figure)
    sizes = sorted({size for curve in curves.values() for size in curve})
    rows = {str(size): [curve.get(size, []) for curve in curves.values()] for size in sizes}
    print_table(["bytes", *curves], rows, ".1%")


if __name__ == "__main__":
    main()
