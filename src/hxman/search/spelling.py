"""What a word may stand for when no item has it: the start of a word, a typo, or two words."""

import string
from collections import Counter
from collections.abc import Iterator

from hxman.core.items import Kind
from hxman.index.reader import IndexReader
from hxman.schema.conditions import Condition, all_of, beginning
from hxman.schema.dictionary import is_common_word, is_known_name, words_near
from hxman.schema.terms import of_word
from hxman.schema.word_forms import forms_of, with_any, with_word
from hxman.schema.words import words_in

_SHORTEST_CORRECTED = 4
"""In letters. A shorter word is a step away from too many others."""
_LONGEST_CORRECTED = 24
_SHORTEST_WITH_A_WRONG_LETTER = 5
_SHORTEST_WITH_TWO_TYPOS = 8
_SHORTEST_HALF = 3
_ITEMS_READ = 20
"""A store cannot list its words, so this many items are read to see which word is meant."""


def may_be_a_typo(word: str) -> bool:
    """Tell whether to look for what a word stands for. A beach is never a mistyped peach."""
    if not (word.isascii() and word.isalpha()):
        return False
    if not _SHORTEST_CORRECTED <= len(word) <= _LONGEST_CORRECTED:
        return False
    return not is_common_word(word) and not is_known_name(word)


def words_meant(word: str, kind: Kind, reader: IndexReader) -> list[str]:
    """Return the word or the two words of the collection that an unknown word stands for, if any.

    The smallest change wins. Of equal ones, that which most items have.
    """
    starts_with_it = beginning(of_word(kind, word))
    one_typo = {form for variant in _singular_and_plural(word) for form in _edits(variant)}
    halves = list(_halves(word))
    with_halves = [all_of(*(with_word(kind, half) for half in pair)) for pair in halves]
    completed, corrected, *items_with_halves = reader.store.count(
        [starts_with_it, with_any(kind, one_typo), *with_halves]
    )

    if completed:
        words = _words_of_items(reader, starts_with_it)
        return _commonest([other for other in words if other.startswith(word)])
    if corrected:
        return _commonest_of(one_typo, kind, reader)
    if any(items_with_halves):
        return list(halves[items_with_halves.index(max(items_with_halves))])
    if len(word) >= _SHORTEST_WITH_TWO_TYPOS:
        two_typos = {form for near in words_near(word, 2) for form in forms_of(near)}
        return _commonest_of(two_typos, kind, reader)
    return []


def _singular_and_plural(word: str) -> set[str]:
    if len(word) <= _SHORTEST_WITH_A_WRONG_LETTER:
        return {word}
    return {word, word.removesuffix("s"), word + "s"}


def _edits(word: str) -> Iterator[str]:
    """Yield the word with one typo undone, in every way. People seldom miss the first letter."""
    for position in range(1, len(word) + 1):
        head = word[:position]
        tail = word[position:]
        if len(tail) > 1:
            yield head + tail[1] + tail[0] + tail[2:]
        for letter in string.ascii_lowercase:
            yield head + letter + tail
        if tail and len(word) >= _SHORTEST_WITH_A_WRONG_LETTER:
            yield head + tail[1:]
            for letter in string.ascii_lowercase:
                yield head + letter + tail[1:]


def _halves(word: str) -> Iterator[tuple[str, str]]:
    for position in range(_SHORTEST_HALF, len(word) - _SHORTEST_HALF + 1):
        yield word[:position], word[position:]


def _commonest_of(wanted: set[str], kind: Kind, reader: IndexReader) -> list[str]:
    words = _words_of_items(reader, with_any(kind, wanted))
    return _commonest([word for word in words if word in wanted])


def _words_of_items(reader: IndexReader, condition: Condition) -> list[str]:
    """List the words of the first items that meet a condition, once for each item."""
    words: list[str] = []
    for item in reader.get(reader.store.ids(condition, _ITEMS_READ)):
        words += sorted({word for text in reader.texts_of(item) for word in words_in(text.text)})
    return words


def _commonest(words: list[str]) -> list[str]:
    return [word for word, _ in Counter(words).most_common(1)]
