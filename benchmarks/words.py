"""What words find, and what they cost a search by scene. All of it goes through real collections.

Flickr8k's and MIRFLICKR's embeddings come from DATA/embeddings; the rest is encoded here.
"""

import csv
import shutil
import tempfile
from pathlib import Path

import cluster
import numpy as np
import stand_ins
from timing import folders, print_header, print_row

import hxman
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.sources.pairs import Pairs

SETS = {"flickr8k-test": "flickr8k/test.csv", "flickr8k-train": "flickr8k/train.csv"}
SETS["mirflickr"] = "mirflickr/pairs.csv"
ROUNDS = 20


class Sets:
    def __init__(self, data, scratch):
        self.data, self.scratch = data, scratch
        self.pairs = {name: Pairs.read(data / file) for name, file in SETS.items()}
        self.photos = {
            name: [*map(str, p.image_paths().values())] for name, p in self.pairs.items()
        }
        embeddings = np.vstack([stand_ins.embeddings(data, name, "images") for name in SETS])
        paths = [path for own in self.photos.values() for path in own]
        np.savez(scratch / "made.npz", paths=paths, embeddings=embeddings)

    def table(self, name, rows):
        with (file := self.scratch / f"{name}.csv").open("w", newline="", encoding="utf-8") as out:
            csv.writer(out).writerows([("image", "text"), *rows])
        return file

    def indexed(self, name, *sources):
        collection = hxman.Collection(self.scratch / name)
        collection.add(*sources, embeddings=self.scratch / "made.npz")
        return collection

    def wordless(self, name):
        return self.table(name, [(path, "") for path in self.photos[name]])

    def captions(self, split="test"):
        """Of 1,000 of Flickr8k's photos, five each: the photo and the text."""
        pairs = self.pairs[f"flickr8k-{split}"]
        return [(str(pairs.root / row.image), row.text) for row in pairs.rows[:5000]]


def recall(collection, asked):
    """Without words, and with them."""

    def share(words):
        firsts = (collection.search(text, k=1, words=words)[0].path for _, text in asked)
        return np.mean([first == own for first, (own, _) in zip(firsts, asked, strict=True)])

    return [f"{share(words):.2%}" for words in (False, True)]


def archive(sets):
    collection = sets.indexed(
        "archive", sets.data / "archive/photos", sets.wordless("flickr8k-test")
    )
    with (sets.data / "archive/queries.csv").open(encoding="utf-8") as file:
        asked = {row["query"]: set(row["first"].split("|")) for row in csv.DictReader(file)}

    def is_right(query, words):
        hits = collection.search(query, k=len(asked[query]), words=words)
        return {Path(hit.path).name for hit in hits} == asked[query]

    return [f"{sum(is_right(q, words) for q in asked)} of {len(asked)}" for words in (False, True)]


def shop(sets):
    pairs, encoder = (
        Pairs.read(sets.data / "shop/test.csv"),
        BatchEncoder(Backbone.named(), keep=True),
    )
    encoder.image_features(list(pairs.image_paths().values()))
    (collection := hxman.Collection(sets.scratch / "shop")).add(pairs.path)
    for name, texts in (
        ("SKU", [row.fields["sku"] for row in pairs.rows]),
        ("title", [row.text for row in pairs.rows]),
    ):
        with stand_ins.known_texts(zip(texts, encoder.text_features(texts).pooled, strict=True)):
            photos = [str(pairs.root / row.image) for row in pairs.rows]
            print_row(
                f"shop, by {name}", *recall(collection, list(zip(photos, texts, strict=True)))
            )


def rounds(sets):
    """Bytes after the last round, for each one after the first."""
    folder, sizes = sets.scratch / "rounds", []
    table = sets.table("rounds", sets.captions()[::5])
    sets.indexed("rounds", table).remove(table)
    for _ in range(ROUNDS):
        sizes.append(sum(file.stat().st_size for file in folder.iterdir()))
        hxman.Collection(folder).add(table)
        hxman.Collection(folder).remove(table)
    return max(sizes) / sizes[0]


def agreement(collection, asked):
    """Of a cluster's top 10, the share that is in the folder's."""
    cluster.ask("DELETE", "bench-words*")
    collection.copy(url := f"{cluster.url()}/bench-words?shards=3")
    filters = {}, {"labels": ["sky"]}, {"folder": "*mirflickr*"}, {"labels": ["people", "female"]}
    shares, there = [], hxman.Collection(url)
    for number, text in enumerate(asked):
        tops = [{h.id for h in c.search(text, **filters[number % 4])} for c in (collection, there)]
        shares.append(len(tops[0] & tops[1]) / max(len(tops[1]), 1) if any(tops) else 1)
    cluster.ask("DELETE", "bench-words*")
    return float(np.mean(shares))


def main():
    data, work = folders(__doc__)
    known = [text for name in SETS for text in stand_ins.texts_of(data, name)]
    scratch = Path(tempfile.mkdtemp(dir=work))
    with stand_ins.known_texts(known):
        sets = Sets(data, scratch)
        captions = sets.captions()
        print_header("Recall@1", "--no-words", "with words")
        print_row("archive", *archive(sets))
        shop(sets)
        for name in "train", "test":  # The weights were chosen on the training photos.
            own = sets.captions(name)
            described = sets.indexed(name, sets.table(name, own[::5]))
            others = [pair for number, pair in enumerate(own) if number % 5]
            print_row(f"one caption as words, {name}", *recall(described, others))
        wordless = map(sets.wordless, ("flickr8k-test", "flickr8k-train"))
        mixed = sets.indexed("mixed", data / SETS["mirflickr"], *wordless)
        print_row("no words, among tagged photos", *recall(mixed, captions))
        print(f"\nOver {ROUNDS} rounds it grows to {rounds(sets):.2f} times the first one's size.")
        if cluster.url():
            tags = [row.text for row in sets.pairs["mirflickr"].rows[::100]]
            share = agreement(mixed, [text for _, text in captions[::25]] + tags)
            print(f"Of a cluster's top 10, {share:.3f} are also the folder's.")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
