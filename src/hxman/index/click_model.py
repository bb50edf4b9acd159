"""What a collection has learned from clicks: which items were chosen for which query."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from typing import TypeAlias

from hxman.core import records
from hxman.messages.errors import DamageError, StoreError
from hxman.schema.word_forms import stems_in
from hxman.store.protocol import Snapshot
from hxman.util.text import STOP_WORDS

FORMAT_VERSION = 1
BLOB_PREFIX = "clicks/"
"""It is followed by the digest of the blob."""

Strengths: TypeAlias = Mapping[str, float]
"""For each key, from 0 to 1, how clearly its item was chosen."""

_LEAST_OVERLAP = 1 / 3
"""The share of their words that two queries must have in common to count as alike."""
_MOST_NEIGHBOURS = 5


def signature_of(query: str) -> str:
    """Return a text that is the same for queries that differ in order, case and inflection."""
    stems = set(stems_in(query))
    content = stems - STOP_WORDS
    return " ".join(sorted(content or stems))  # A query of only stop words keeps them.


@dataclass(frozen=True)
class ClickModel:
    """The clicked keys under each query's signature, and how far they carry to other queries."""

    by_signature: Mapping[str, Strengths]
    reach: float
    """From 0 to 1: how much the clicks of a query count for one that shares some of its words."""

    @staticmethod
    def read(store: Snapshot, name: str) -> "ClickModel":
        """Read the model from the blob with this name."""
        blob = store.blobs([name]).get(name)
        if blob is None:
            raise DamageError
        stored = records.unsealed(blob.decode("latin-1"))
        if stored["format"] > FORMAT_VERSION:
            raise StoreError("changed.by_a_later_release")
        return ClickModel(stored["queries"], stored["reach"])

    def to_bytes(self) -> bytes:
        """Write the model as a blob."""
        stored = {"format": FORMAT_VERSION, "queries": self.by_signature, "reach": self.reach}
        return records.sealed(stored).encode()

    def strengths(self, wordings: Iterable[str]) -> dict[str, float]:
        """Return the keys that were chosen for a query in any of its wordings, or for like ones."""
        strengths: dict[str, float] = {}
        for wording in wordings:
            for signature, trust in self._neighbours(signature_of(wording)).items():
                for key, strength in self.by_signature[signature].items():
                    strengths[key] = max(trust * strength, strengths.get(key, 0))
        return strengths

    def _neighbours(self, signature: str) -> dict[str, float]:
        """A query's own clicks say enough. Without any, those of like queries count in part."""
        if signature in self.by_signature:
            return {signature: 1.0}
        if not self.reach:
            return {}
        stems = signature.split()
        shared = Counter(other for stem in stems for other in self._by_stem.get(stem, ()))
        overlaps = {
            other: count / (len(stems) + len(other.split()) - count)
            for other, count in shared.items()
        }
        nearest = nlargest(_MOST_NEIGHBOURS, overlaps, key=overlaps.__getitem__)
        alike = [other for other in nearest if overlaps[other] >= _LEAST_OVERLAP]
        return {other: self.reach * overlaps[other] ** 2 for other in alike}

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        by_stem = defaultdict(list)
        for signature in self.by_signature:
            for stem in signature.split():
                by_stem[stem].append(signature)
        return by_stem


NO_CLICKS = ClickModel({}, 0)
