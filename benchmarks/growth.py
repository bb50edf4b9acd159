"""Time and memory of the commands, as a collection grows from 100,000 items to a million."""

import shutil
import tempfile
from pathlib import Path

import stand_ins
from timing import folders, print_header, print_row, run_hxman

from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder

SIZES, ADDED = (100_000, 1_000_000), 100


def main():
    data, work = folders(__doc__)
    runs = {}
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        (new := Path(scratch) / "new").mkdir()
        paths = sorted((data / "flickr8k/test").iterdir())[:ADDED]
        # From the cache, so that the encoder's fixed share does not hide what grows.
        BatchEncoder(Backbone.named(), keep=True).image_features(
            [Path(shutil.copy(p, new)) for p in paths]
        )
        for size in SIZES:
            copy = shutil.copytree(stand_ins.collection(data, work, size), f"{scratch}/{size}")
            for name, command, expected in (
                ("open", ["info", "--json"], f'"images": {size}'),
                ("open and search", ["search", "a dog"], ".jpg"),
                ("the same, with --folder", ["search", "a dog", "--folder", "007"], "/007/"),
                ("index an unchanged folder", ["index"], "Added 0, updated 0, removed 0"),
                (f"add a folder of {ADDED} photos", ["index", new], f"Added {ADDED}"),
            ):
                run = run_hxman(*command, "--collection", copy)
                assert expected in run.output
                runs.setdefault(name, []).extend([run.seconds, run.megabytes])
    print_header("", *(f"{size:,}: {unit}" for size in SIZES for unit in ("seconds", "MB")))
    for name, cells in runs.items():
        print_row(name, *cells)


if __name__ == "__main__":
    main()
