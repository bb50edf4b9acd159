"""Makes the map that hxman.encoders.bridge ships with, from sentences of its own.

It takes about five minutes on two cores.
"""

import random
import re
from pathlib import Path

import numpy as np

from hxman.encoders import bridge
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.util.arrays import spans

SENTENCES = 4000
RIDGE, WEIGHT = 0.03, 0.7
"""Chosen on Flickr8k's training captions. The weight is the map's, where the backbone's is 1."""
SLOT = re.compile(r"{(\w+)}")


def sentences():
    """Each in English and in Chinese."""
    text = Path(__file__).with_name("bridge_phrases.txt").read_text("utf-8")
    phrases = {
        name: [one.split("=") for one in re.split(r"[|\n]", listed.strip())]
        for name, listed in re.findall(r"^\[(\w+)]\n([^[]+)", text, re.MULTILINE)
    }
    chance, made = random.Random(0), {}
    while len(made) < SENTENCES:
        forms = chance.choice(phrases["sentence"])
        chosen = {slot: chance.choice(phrases[slot]) for slot in SLOT.findall(forms[0])}
        english, chinese = (
            form.format_map({slot: both[side] for slot, both in chosen.items()})
            for side, form in enumerate(forms)
        )
        made[english] = chinese
    return list(made), list(made.values())


def main():
    english, chinese = sentences()
    wanted = np.tile(
        BatchEncoder(Backbone.named(), keep=True).text_features(english).pooled, (2, 1)
    )
    model, texts = bridge.sentence_model(), english + chinese
    given = np.vstack([model.embed(texts[span]) for span in spans(len(texts), 32)])
    centred = given - given.mean(axis=0)
    products = centred.T @ centred
    ridge = RIDGE * products.diagonal().mean() * np.eye(len(products))
    matrix = np.linalg.solve(products + ridge, centred.T @ wanted)
    bias = wanted.mean(axis=0) - given.mean(axis=0) @ matrix
    np.save(bridge.MAP, (WEIGHT * np.vstack([matrix, bias])).astype(np.float16))


if __name__ == "__main__":
    main()
