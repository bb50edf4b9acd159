"""The real command, serving on a free port of loopback."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def served(*collections, **options):
    """Yields the bare address, at which this account needs no token."""
    with served_with_link(*collections, **options) as link:
        yield link.partition("?")[0]


@contextmanager
def served_with_link(*collections, python=sys.executable, flags=(), **popen_options):
    """Yields the link that signs in."""
    named = [f"--collection={collection}" for collection in collections]
    command = [python, "-m", "hxman", "serve", "--port=0", "--quiet", *flags, *named]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen_options) as server:
        try:
            address = server.stdout.readline().split()[2]
            has_a_token = any(flag.startswith("--token") for flag in flags)
            yield address if has_a_token else server.stdout.readline().split()[-1]
        finally:
            server.terminate()
