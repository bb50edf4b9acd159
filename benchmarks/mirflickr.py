"""HX_MAN on the paper's split of MIRFLICKR-25K: mAP, and what training costs."""

import argparse
import csv
import logging
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import hxman
from hxman.bench import splits
from hxman.data.pairs import Pairs


def write_split(pairs, seed, folder):
    """The split that `hxman bench --split paper` draws, as three pairs files."""
    count, paths, files = len(pairs.rows), pairs.image_paths(), []
    sizes = splits.protocol("paper", count, labels=24)
    split = splits.draw(np.arange(count), np.ones(count, bool), sizes, seed)
    for name, rows in split._asdict().items():
        files.append(folder / f"{name}.csv")
        with files[-1].open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "text", "labels"])
            for row in (pairs.rows[i] for i in rows):
                writer.writerow([paths[row.image], row.text, "|".join(row.labels)])
    return files


def measure(*arguments):
    """Run the command in a process of its own, and return its minutes and peak gigabytes."""
    started = time.monotonic()
    command = [sys.executable, "-m", "hxman", *map(str, arguments)]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("Training failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return (time.monotonic() - started) / 60, usage.ru_maxrss * unit / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", help="the 20,015 pairs, with labels")
    parser.add_argument("--bits", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0, help="of the split and of training")
    options = parser.parse_args()
    logging.basicConfig(level="INFO", format="%(message)s")

    with tempfile.TemporaryDirectory() as name:
        queries, database, training = write_split(
            Pairs.read(options.pairs), options.seed, Path(name)
        )
        # This also fills the feature cache, so that training is timed without encoding.
        scores = {
            "untrained, hamming": hxman.evaluate(
                queries, database=database, bits=options.bits, mode="hamming"
            )
        }
        model = Path(name) / "model"
        minutes, gigabytes = measure(
            "train", training, "--out", model, "--bits", options.bits, "--seed", options.seed
        )
        for mode in "hamming", "best":
            scores[f"HX_MAN, {mode}"] = hxman.evaluate(
                queries, database=database, model=model, mode=mode
            )

    print(f"\nTraining took {minutes:.1f} minutes and {gigabytes:.2f} GB.\n")
    print("| mAP | image to text | text to image |\n|---|---|---|")
    for label, ways in scores.items():
        print(
            f"| {label} | {ways['image_to_text']['map']:.3f} | {ways['text_to_image']['map']:.3f} |"
        )


if __name__ == "__main__":
    main()
