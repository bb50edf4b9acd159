"""A text search from a new process, among 100,000 items, beside that query through transformers."""

import compileall
import csv
import json
from pathlib import Path

import numpy as np

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import folders
from benchmarks.lib.race import Figure, record
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.lib.timing import run_hxman, run_python
from hxman.encoders.backbone import Backbone
from hxman.sources.pairs import Pairs

ITEMS = 100_000
QUERY = "two dogs play in the snow"
PLAIN = """import sys, numpy, torch, transformers
transformers.logging.disable_progress_bar()
backbone, vectors, query = sys.argv[1:]
tokenizer = transformers.AutoTokenizer.from_pretrained(backbone)
ids = tokenizer([query], padding="max_length", max_length=64, return_tensors="pt").input_ids
with torch.no_grad():
    text = transformers.AutoModel.from_pretrained(backbone).get_text_features(ids).pooler_output
print(numpy.argsort(numpy.load(vectors, mmap_mode="r") @ -text[0].numpy())[:10].tolist())
"""


def trained_model(data, work):
    """Return a barely trained model of the default size, which is all that counts here."""
    model = work / "trained.model"
    if not model.exists():
        pairs = Pairs.read(data / "flickr8k/train.csv")
        few = work / "few.csv"
        with few.open("w", newline="", encoding="utf-8") as out:
            rows = [(pairs.root / r.image, r.text, r.text[-5]) for r in pairs.rows[:500:5]]
            csv.writer(out).writerows([("image", "text", "labels"), *rows])
        hxman.train(few, model, settings={"epochs": 1})
    return model


def main():
    data, work = folders(__doc__)
    compileall.compile_dir(Path(hxman.__file__).parent, quiet=1)  # As an installation does.
    vectors = work / "vectors.npy"
    np.save(vectors, np.vstack([*stand_ins.perturbed(stand_ins.real_photos(data), ITEMS)]))
    untrained = stand_ins.collection(data, work, ITEMS)
    trained = stand_ins.collection(data, work, ITEMS, trained_model(data, work))
    sides = {
        "transformers": lambda: run_python(PLAIN, Backbone.named().folder(), vectors, QUERY),
        "hxman, untrained": lambda: run_hxman("search", QUERY, "--json", "--collection", untrained),
        "hxman, trained": lambda: run_hxman("search", QUERY, "--json", "--collection", trained),
        "hxman --help": lambda: run_hxman("--help"),
    }
    rounds = [[run() for run in sides.values()] for _ in range(4)][1:]
    runs = [sorted(of_a_side)[1] for of_a_side in zip(*rounds, strict=True)]
    shared = {hit["id"] - 1 for hit in json.loads(runs[1].output)} & {*json.loads(runs[0].output)}
    assert len(shared) >= 7, "the two sides disagree on the top 10"
    print_header("new process", "seconds", "peak MB", "times faster")
    for name, run in zip(sides, runs, strict=True):
        print_row(name, run.seconds, run.megabytes, runs[0].seconds / run.seconds)
    name = "A search from a new process, with a trained model"
    record(work, Figure(name, "s", runs[2].seconds, "transformers", runs[0].seconds, 7))


if __name__ == "__main__":
    main()
