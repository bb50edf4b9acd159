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
# These two were chosen on Flickr8k's training captions.
RIDGE = 0.03  # As a share of the mean variance.
WEIGHT = 0.7  # The map's, where the backbone's own vector has 1.
BATCH_SIZE = 32
SLOT = re.compile(r"{(\w+)}")
SECTION = re.compile(r"^\[(\w+)]\n([^[]+)", re.MULTILINE)


def read_phrases():
    """Read, for each slot's name, its phrases as (English, Chinese)."""
    text = Path(__file__).with_name("bridge_phrases.txt").read_text("utf-8")
    phrases = {}
    for slot, listed in SECTION.findall(text):
        phrases[slot] = [phrase.split("=") for phrase in re.split(r"[|\n]", listed.strip())]
    return phrases


def sentences():
    """Make distinct sentences from the phrases: a list in English, and the same in Chinese."""
    phrases = read_phrases()
    generator = random.Random(0)
    translations = {}
    while len(translations) < SENTENCES:
        english_form, chinese_form = generator.choice(phrases["sentence"])
        english_slots = {}
        chinese_slots = {}
        for slot in SLOT.findall(english_form):
            english_slots[slot], chinese_slots[slot] = generator.choice(phrases[slot])
        english = english_form.format_map(english_slots)
        translations[english] = chinese_form.format_map(chinese_slots)
    return list(translations), list(translations.values())


def main():
    """Regress the backbone's vector of each English sentence on the sentence model's of both."""
    english, chinese = sentences()
    english_vectors = BatchEncoder(Backbone.named(), keep=True).text_features(english).pooled
    targets = np.vstack([english_vectors, english_vectors])
    model = bridge.sentence_model()
    texts = english + chinese
    inputs = np.vstack([model.embed(texts[span]) for span in spans(len(texts), BATCH_SIZE)])

    centred = inputs - inputs.mean(axis=0)
    products = centred.T @ centred
    ridge = RIDGE * products.diagonal().mean() * np.eye(len(products))
    matrix = np.linalg.solve(products + ridge, centred.T @ targets)
    bias = targets.mean(axis=0) - inputs.mean(axis=0) @ matrix
    np.save(bridge.MAP, (WEIGHT * np.vstack([matrix, bias])).astype(np.float16))


if __name__ == "__main__":
    main()
