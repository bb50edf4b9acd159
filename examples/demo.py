"""Index some photographs and captions, and search both ways. `make demo` runs this."""

import argparse
import shlex
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import hxman

SAMPLES = [
    "astronaut.png",
    "brick.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "hubble_deep_field.jpg",
    "moon.png",
    "motorcycle_left.png",
    "rocket.jpg",
]
CAPTIONS = Path(__file__).with_name("captions.txt")


def copy_samples(folder: Path) -> Path:
    """Copy the photographs that scikit-image ships into a folder, and return that."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in SAMPLES:
        shutil.copy2(str(files("skimage") / "data" / name), folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="your own folder, in place of the samples")
    parser.add_argument("--work", type=Path, default=Path("demo-output"))
    options = parser.parse_args()
    collection = options.work / ("own-collection" if options.photos else "collection")

    def run(*arguments: object) -> None:
        words = [*map(str, arguments), "--collection", str(collection)]
        print(f"\n$ hxman {shlex.join(words)}", flush=True)
        status = subprocess.run([sys.executable, "-m", "hxman", *words]).returncode
        if status != 0:
            sys.exit(status)

    run("index", options.photos or copy_samples(options.work / "photos"), CAPTIONS)
    run("search", "a cat", "-k", 3)
    run("search", "一杯咖啡", "-k", 3)
    hits = hxman.Collection(collection).search("a person", k=1)
    if hits:
        run("search", "--image", hits[0].path, "-k", 3)


if __name__ == "__main__":
    main()
