"""Content hashes: how an image or a text is recognised, wherever it lies."""

import hashlib


def digest(content: bytes | str) -> str:
    """A 128-bit hash, in hex."""
    if isinstance(content, str):
        content = content.encode(errors="surrogatepass")
    return hashlib.sha256(content).hexdigest()[:32]
