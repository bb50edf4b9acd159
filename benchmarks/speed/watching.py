"""How long a new photo takes to be found under `index --watch`, in a source of 100,000."""

import random
import shutil
import statistics
import subprocess
import sys
import time

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import folders
from benchmarks.lib.reporting import print_header, print_row

ITEMS = 100_000


def waits(collection, folder, photos):
    """Copy each photo into a watched folder, and yield the seconds until it is found."""
    command = [sys.executable, "-m", "hxman", "index", "--watch", "--collection", collection]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if "Watching" in line)
        time.sleep(15)  # Past the rescan with which a watch begins.
        searched = hxman.Collection(collection)
        searched.search("a dog")
        for number, photo in enumerate(photos):
            started = time.perf_counter()
            new = shutil.copyfile(photo, folder / f"new{number}.jpg")
            while searched.search(new.stem, k=1)[0].path != str(new):
                time.sleep(0.25)
            yield time.perf_counter() - started
        run.terminate()
    for new in folder.glob("new*.jpg"):
        new.unlink()
    searched.add()


def in_one_folder(data, work):
    """Return a collection whose photos all lie in one folder, and that folder."""
    collection = work / "flat-collection"
    if not collection.exists():
        (work / "flat").mkdir(exist_ok=True)
        for number in range(ITEMS):
            (work / f"flat/{number}.jpg").touch()
        stand_ins.make(collection, data, work / "flat", ITEMS)
    return collection, work / "flat"


def main():
    data, work = folders(__doc__)
    uncached = sorted((data / "mirflickr/images").glob("**/*.jpg"))
    cases = {
        "1,000": (stand_ins.collection(data, work, ITEMS), work / f"photos-{ITEMS}/007"),
        "100,000": in_one_folder(data, work),
    }
    print_header("files in its folder", "seconds: the first", "median", "slowest")
    for name, case in cases.items():
        seconds = list(waits(*case, random.sample(uncached, 8)))
        print_row(name, seconds[0], statistics.median(seconds), max(seconds))


if __name__ == "__main__":
    main()
