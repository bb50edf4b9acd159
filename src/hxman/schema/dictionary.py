"""An English dictionary, which tells everyday words from names, and both from typos.

scripts/make_dictionary.py writes it. A name begins with a capital there.
"""

import lzma
from bisect import bisect_left
from functools import cache
from pathlib import Path

WORD_LIST = Path(__file__).with_name("english.txt.xz")


def is_common_word(word: str) -> bool:
    """Tell whether a folded word is an everyday one. "turkey" is, and "berlin" is not."""
    return _is_listed(word)


def is_known_name(word: str) -> bool:
    """Tell whether a folded word is a well-known name. Both "turkey" and "emma" are."""
    return _is_listed(word.capitalize())


def words_near(word: str, typos: int) -> list[str]:
    """List the everyday words with the same first letter that are at most so many typos away."""
    from rapidfuzz import distance, process  # Few queries get this far.

    entries = _sorted_entries()
    start = bisect_left(entries, word[0])
    stop = bisect_left(entries, chr(ord(word[0]) + 1))
    found = process.extract_iter(
        word, entries[start:stop], scorer=distance.OSA.distance, score_cutoff=typos
    )
    return [entry for entry, _, _ in found]


def _is_listed(entry: str) -> bool:
    entries = _sorted_entries()
    position = bisect_left(entries, entry)
    return position < len(entries) and entries[position] == entry


@cache
def _sorted_entries() -> list[str]:
    return lzma.decompress(WORD_LIST.read_bytes()).decode().split()
