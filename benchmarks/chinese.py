"""Recall@1 of Chinese captions on Flickr8k: the backbone alone, with the bridge, and trained.

The images and the backbone's reading of the test captions come from DATA/embeddings.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import stand_ins
from common import float_recalls, print_table
from training import embedded, fitted, recall_gains

from hxman.core.features import Encoded, Features
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.encoders.bridge import bridged
from hxman.sources.pairs import Pairs
from hxman.util.arrays import batches


def captions(data, split, examples):
    """The Chinese file names the English one's images, row for row."""
    chinese, english = (Pairs.read(data / f"flickr8k/{split}{s}.csv").rows for s in ("-zh", ""))
    assert [row.image for row in chinese] == [row.image for row in english]
    assert len(chinese) == len(examples)
    return [row.text for row in chinese]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds flickr8k and embeddings")
    data, backbone = parser.parse_args().data, Backbone.named()
    logging.basicConfig(level="INFO", format="%(message)s")

    test, own = (
        embedded(data, "flickr8k-test"),
        stand_ins.embeddings(data, "flickr8k-test-zh", "texts"),
    )
    each = batches(
        zip(captions(data, "test", test), (Encoded(x, None) for x in own), strict=True), 32
    )
    better = [one.pooled for batch in each for one in bridged(backbone, *zip(*batch, strict=True))]
    alone, test = (replace(test, texts=Features(np.array(x))) for x in (own, better))
    rows = {"the backbone alone": [float_recalls(alone)], "with the bridge": [float_recalls(test)]}
    print_table(["Chinese", "Recall@1"], rows, ".1%")

    taught = embedded(data, "flickr8k-train")
    texts = BatchEncoder(backbone, keep=True).text_features(captions(data, "train", taught))
    model = fitted(replace(taught, texts=Features(texts.pooled)), "itq")
    rows["and trained on train-zh.csv"] = [float_recalls(test) + recall_gains(model, test) / 100]
    print_table(["Chinese", "Recall@1"], rows, ".1%")


if __name__ == "__main__":
    main()
