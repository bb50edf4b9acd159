"""Recall@1 of untrained search on a captions file, beside exact search over the float vectors."""

import argparse
import logging

import hxman
from hxman.data.pairs import Pairs
from hxman.encoders.backbone import Backbone
from hxman.metrics.evaluator import score_similarities
from hxman.model.examples import complete_rows, encode_pairs


def float_recalls(file):
    examples = encode_pairs(complete_rows(Pairs.read(file)), Backbone.named()).examples
    cosines, relevance = examples.images.pooled @ examples.texts.pooled.T, examples.relevance()
    return [
        score_similarities(matrix.__getitem__, right, [1]).recall_at[1]
        for matrix, right in ((cosines.T, relevance.reversed()), (cosines, relevance))
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="pairs files, such as flickr8k/test.csv")
    logging.basicConfig(level="INFO", format="%(message)s")
    print("| captions | search | text to image | image to text |\n|---|---|---|---|")
    for file in parser.parse_args().files:
        recalls = {"float": float_recalls(file)}
        for mode in "best", "hamming":
            scores = hxman.evaluate(file, mode=mode)
            recalls[mode] = [scores[way]["recall@1"] for way in ("text_to_image", "image_to_text")]
        for name, (to_image, to_text) in recalls.items():
            print(f"| {file} | {name} | {100 * to_image:.1f} | {100 * to_text:.1f} |")


if __name__ == "__main__":
    main()
