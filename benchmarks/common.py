"""What several benchmarks do alike."""

import csv
import json
import tempfile
from pathlib import Path

import numpy as np

import hxman
from hxman.encoders.backbone import Backbone
from hxman.models.examples import complete_rows, encode_pairs
from hxman.models.file import read_model
from hxman.research.metrics.evaluator import score_codes, score_similarities
from hxman.sources.pairs import Pairs


def examples_of(file):
    return encode_pairs(complete_rows(Pairs.read(file)), Backbone.named(), None).examples


def trained(file, rows, **options):
    """The model that `hxman train` makes of some rows of a pairs file."""
    pairs = Pairs.read(file)
    with tempfile.TemporaryDirectory() as scratch:
        with (part := Path(scratch) / "pairs.csv").open("w", newline="", encoding="utf-8") as out:
            lines = [(pairs.root / r.image, r.text, "|".join(r.labels)) for r in pairs.rows[rows]]
            csv.writer(out).writerows([("image", "text", "labels"), *lines])
        hxman.train(part, Path(scratch) / "model", **options)
        return read_model(Path(scratch) / "model")


def recalls_by_score(of_images, of_texts, examples):
    """Recall@1 from each text's scores of the images, and each image's scores of the texts."""
    relevance = examples.relevance()
    return [
        score_similarities(scores.__getitem__, right, [1]).recall_at[1]
        for scores, right in ((of_images, relevance.reversed()), (of_texts, relevance))
    ]


def float_recalls(examples):
    cosines = examples.images.pooled @ examples.texts.pooled.T
    return recalls_by_score(cosines.T, cosines, examples)


def both_ways(method, asked, searched):
    to_texts, to_images = asked.sharing_a_label_with(searched)
    images, texts = method.encode_images, method.encode_texts
    return [
        score_codes(images(asked.images), texts(searched.texts), to_texts).map,
        score_codes(texts(asked.texts), images(searched.images), to_images).map,
    ]


def over_seeds(trial):
    """The mean of three seeds' scores, and their standard deviation."""
    found = np.array([trial(seed) for seed in range(3)])
    return [found.mean(axis=0), found.std(axis=0, ddof=1)]


def print_table(header, rows, number_format):
    """As Markdown. `rows` maps a name to its cells, each a list of numbers."""
    lines = [header, ["---"] * len(header)]
    for name, cells in rows.items():
        lines.append([name, *(" / ".join(format(x, number_format) for x in c) for c in cells)])
    print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def remembered(folder, name, measure):
    """What `measure` gives, kept in a file so that a stopped benchmark goes on from there."""
    if not (file := Path(folder) / f"{name}.json").exists():
        found = json.dumps(measure())
        print(name, found, flush=True)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(found)
    return json.loads(file.read_text())
