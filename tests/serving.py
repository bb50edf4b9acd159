"""The real command, serving on a free port of loopback."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def served(*collections, python=sys.executable, flags=()):
    named = [f"--collection={collection}" for collection in collections]
    command = [python, "-m", "hxman", "serve", "--port=0", "--quiet", *flags, *named]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[2].partition("?")[0]
        finally:
            server.terminate()
