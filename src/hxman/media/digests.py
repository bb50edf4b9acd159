"""Marks on the digests of files.

A collection and the feature cache reuse a vector while the digest is the same. When a release
sees some kind of file differently, it marks their digests, so only those are encoded again.
"""


def marked(content_digest: str, mark: str) -> str:
    """Return the digest with a mark, such as "hdr"."""
    return f"{mark}+{content_digest}"


def unmarked(content_digest: str) -> str:
    """Return the digest of the bytes alone."""
    return content_digest.rpartition("+")[2]
