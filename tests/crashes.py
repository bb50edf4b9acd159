"""Stop the indexer at random moments, and see that nothing is lost.

    python tests/crashes.py 200 SIGKILL SIGINT full

Each run is a fork of this process, so that none of its time goes on imports.
"""

import logging
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from tiny import write_backbone, write_pairs, write_picture

from hxman import Collection, HxmanError, train
from hxman.ingest.changes import Put
from hxman.ingest.writer import IndexWriter

STEPS = "add", "delete", "model"


def in_child(work, stop=None):
    """Returns the exit status. `stop` is given the child's id while it runs."""
    if child := os.fork():
        if stop:
            stop(child)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        work()
        status = 0
    except BaseException as error:
        if stop and isinstance(error, KeyboardInterrupt | HxmanError | OSError):
            status = 0  # The command turns each of these into a sentence.
        else:
            sys.excepthook(*sys.exc_info())
    finally:
        os._exit(status)


def contents(folder):
    collection = Collection(folder)
    return {
        find: [
            (hit.id, hit.path or hit.text, hit.distance, round(hit.score, 4))
            for hit in collection.search("a red square", find=find, k=999, mode="hamming")
        ]
        for find in ("images", "texts")
    }


class Stage:
    """A collection before a step, the step, and what an unbroken run of it gives."""

    def __init__(self, root, step, backbone, model):
        self.root, self.options = root, {"model": model} if step == "model" else {}
        self.sources = [write_pairs(root, range(100, 103 if step == "add" else 170))]
        self.start, self.work, self.log = root / "start", root / "work", root / "log"
        assert not in_child(lambda: Collection(self.start).add(*self.sources, backbone=backbone))
        if step == "add":
            write_pairs(root, range(100, 170))
        if step == "delete":
            write_pairs(root, range(100, 150))
            for n in range(100, 110):
                (root / f"images/{n}.png").unlink()
                write_picture(root / f"images/{n + 10}.png", n + 500)
        self.reset()
        started = time.monotonic()
        assert not in_child(self.index)
        self.seconds = time.monotonic() - started
        self.whole = self.work.rename(root / "whole")

    def reset(self):
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(self.start, self.work)
        self.log.write_text("")

    def index(self):
        """Notes in the log what the store has said is committed."""
        apply = IndexWriter.apply

        def applying(index, changes):
            changes = list(changes)
            retired = apply(index, changes)
            saved = [change.item for change in changes if isinstance(change, Put)]
            with self.log.open("a") as log:
                log.writelines(f"{item.text or item.file}\n" for item in saved if item.listings)
            return retired

        IndexWriter.apply = applying
        Collection(self.work).add(**self.options)

    def break_once(self, how, chance):
        """Returns whether the run was stopped before its end."""
        self.reset()
        ended = self.root / "ended"
        ended.unlink(missing_ok=True)
        room, moment = chance.randrange(33_000, 500_000), chance.uniform(0, self.seconds)

        def run():
            if how == "full":  # No file may grow past this, as if the disk had no more room.
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
            self.index()
            ended.touch()

        def stop(child):
            if how != "full":
                time.sleep(moment)
                os.kill(child, getattr(signal, how))

        assert in_child(run, stop) in (0, -signal.SIGKILL, -signal.SIGINT)
        assert not in_child(self.verify)
        return not ended.exists()

    def verify(self):
        held = {name for hits in contents(self.work).values() for _, name, *_ in hits}
        assert held >= set(self.log.read_text().split("\n")[:-1])
        assert Collection(self.work).check().repaired == 0
        Collection(self.work).add(**self.options)
        assert contents(self.work) == contents(self.whole)


def main(times, *stops):
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        root, os.environ["HXMAN_CACHE"] = Path(scratch).resolve(), f"{scratch}/cache"
        backbone, model = str(root / "backbone"), root / "tiny.model"

        def prepare():
            write_backbone(Path(backbone))
            settings = {"width": 16, "pooled_width": 48, "epochs": 1}
            pairs = write_pairs(root / "pairs", range(30))
            train(pairs, model, backbone=backbone, bits=16, settings=settings)

        assert not in_child(prepare)
        stages = [Stage(root / step, step, backbone, model) for step in STEPS]
        for how in stops:
            stopped = tries = 0
            while stopped < times:
                stopped += stages[stopped % len(stages)].break_once(how, chance)
                assert (tries := tries + 1) < 20 * times, "the runs end before they are stopped"
            print(f"{how}: {times} runs were stopped, and nothing was lost.", flush=True)


if __name__ == "__main__":
    for heavy in "hxman.methods.hxman.network", "hxman.collection", "chardet":
        import_module(heavy)
    logging.getLogger("hxman").setLevel("ERROR")
    main(int(sys.argv[1]), *sys.argv[2:])
