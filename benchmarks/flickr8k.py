"""Recall@1 on Flickr8k's English test captions, with untrained codes."""

import argparse
import logging
from pathlib import Path

from common import examples_of, float_recalls, print_table

import hxman


def recalls(file, **options):
    scores = hxman.evaluate(file, **options)
    return [scores[way]["recall@1"] for way in ("text_to_image", "image_to_text")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds test.csv")
    file = parser.parse_args().folder / "test.csv"
    logging.basicConfig(level="INFO", format="%(message)s")
    rows = {
        "float vectors": [float_recalls(examples_of(file))],
        "untrained, best": [recalls(file)],
        "untrained, hamming": [recalls(file, mode="hamming")],
    }
    print_table(["text to image / image to text", "Recall@1"], rows, ".1%")


if __name__ == "__main__":
    main()
