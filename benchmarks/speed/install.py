"""From an empty environment to the first search, for each install. Downloads come beforehand."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.lib.command import folders
from benchmarks.lib.reporting import print_header, print_row
from hxman.encoders.backbone import Backbone

ROOT = Path(__file__).parents[2]
PROJECTS = {"hxman-slim": ROOT / "slim", "hxman": ROOT}


def run(*command, **variables):
    """Run a command, and return its seconds and its peak of resident memory in MB."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment | variables, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def main():
    data, work = folders(__doc__)
    Backbone.named()
    wheels = work / "wheels"
    pinned = f"--constraint={ROOT / 'constraints.txt'}"
    run(sys.executable, "-m", "pip", "wheel", "-q", pinned, f"-w{wheels}", *PROJECTS.values())
    print_header("install", "MB", "seconds: install", "index", "search", "in all", "peak MB")
    for name in PROJECTS:
        with tempfile.TemporaryDirectory(dir=work) as scratch:
            programs = Path(scratch) / "venv/bin"
            variables = {"HXMAN_CACHE": f"{scratch}/cache", "HXMAN_COLLECTION": f"{scratch}/c"}
            steps = [
                run(sys.executable, "-m", "venv", programs.parent),
                run(programs / "pip", "install", "-q", "--no-index", f"-f{wheels}", pinned, name),
                run(programs / "hxman", "index", data / "archive/photos", **variables),
                run(programs / "hxman", "search", "a dog", "-k1", **variables),
            ]
            files = [file for file in programs.parent.rglob("*") if file.is_file()]
            size = sum(file.lstat().st_size for file in files) / 1e6
        (create, install, *use), peaks = zip(*steps, strict=True)
        print_row(name, size, create + install, *use, create + install + sum(use), max(peaks))


if __name__ == "__main__":
    main()
