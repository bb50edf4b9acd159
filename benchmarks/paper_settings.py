"""Validation mAP by epoch of preset paper under several settings. No query is looked at."""

import argparse
import logging

from hxman import methods
from hxman.models.presets import Preset
from hxman.research.bench.task import prepare
from hxman.research.datasets import read_dataset


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("trials", nargs="+", metavar="KEY=VALUE,...")
    parser.add_argument("--backbone", default="microsoft/resnet-50")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--bits", type=int, default=16)
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hxman").setLevel("INFO")

    preset = Preset("paper", options.backbone, options.image_size)
    task = prepare(read_dataset(options.dataset), "paper", 0, preset)
    for trial in options.trials:
        print(trial, flush=True)
        settings = preset.settings("hxman", dict(pair.split("=") for pair in trial.split(",")))
        methods.create("hxman", options.bits, **settings).learn(task.part(task.split.training))


if __name__ == "__main__":
    main()
