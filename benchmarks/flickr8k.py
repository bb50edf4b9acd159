"""Recall@1 on Flickr8k in English and Chinese: untrained, and after training on Chinese pairs."""

import argparse
import logging
import tempfile
from pathlib import Path

from common import examples_of, float_recalls, print_table

import hxman


def recalls(file, **options):
    scores = hxman.evaluate(file, **options)
    return [scores[way]["recall@1"] for way in ("text_to_image", "image_to_text")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds test.csv, test-zh.csv and train-zh.csv")
    folder = parser.parse_args().folder
    logging.basicConfig(level="INFO", format="%(message)s")

    files = folder / "test.csv", folder / "test-zh.csv"
    with tempfile.TemporaryDirectory() as scratch:
        hxman.train(folder / "train-zh.csv", model := Path(scratch) / "model")
        rows = {
            "float vectors": [float_recalls(examples_of(file)) for file in files],
            "untrained, best": [recalls(file) for file in files],
            "untrained, hamming": [recalls(file, mode="hamming") for file in files],
            "trained on train-zh.csv, best": [recalls(file, model=model) for file in files],
        }
    print_table(["text to image / image to text", "English", "Chinese"], rows, ".1%")


if __name__ == "__main__":
    main()
