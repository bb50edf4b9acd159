"""Where a query's words stand in order: in a text, or in the passages of a video or a recording."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import TypeAlias

from hxman.schema.texts import Text
from hxman.schema.words import has_digit, spaced
from hxman.search.query_words import MOST_WORDS, QueryWords
from hxman.util.text import STOP_WORDS

WordsFound: TypeAlias = dict[Text, set[str]]
"""The query's words in each text that has any."""

_MOST_SECONDS_APART = 15
"""A sentence may run on into the next passage if that starts within this time."""
_COST_OF_A_PASSAGE = 0.05
"""A share of the query's weight, so that a second passage is taken only if it adds something."""
_FEWEST_WORDS_WITH_A_SLIP = 3
"""Stop words aside. In a shorter phrase, one wrong word makes another phrase."""
_LEAST_LIKENESS_OF_A_SLIP = 0.75
"""By difflib's ratio: about one wrong letter in four."""


def words_among(found: WordsFound) -> set[str]:
    """Return the query's words that any of the texts has."""
    return set[str]().union(*found.values())


def run_together(texts: Iterable[Text]) -> str:
    """Return the words of several texts as one spaced text."""
    return spaced(" ".join(text.text for text in texts))


def contains_phrases(texts: Sequence[Text], phrases: Sequence[str]) -> bool:
    """Tell whether each phrase is in some text. A phrase may run from one passage into the next."""
    searched = [spaced(text.text) for text in texts if text.start is None]
    searched.append(run_together(text for text in texts if text.start is not None))
    return all(any(phrase in text for text in searched) for phrase in phrases)


def longest_run(asked: list[str], spaced_text: str) -> list[str]:
    """Return the most neighbouring words of a query that are neighbours in a text too."""
    longest: list[str] = []
    start = 0
    for stop in range(1, min(len(asked), MOST_WORDS) + 1):
        while start < stop and not _has_in_order(asked[start:stop], spaced_text):
            start += 1
        if stop - start > len(longest):
            longest = asked[start:stop]
    return longest


def has_but_for_a_slip(asked: list[str], spaced_text: str) -> bool:
    """Tell whether a text has the whole query, with one word slightly misheard or misread."""
    present = set(spaced_text.split())
    missing = [word for word in asked if word not in present]
    if len(missing) != 1 or len(set(asked) - STOP_WORDS) < _FEWEST_WORDS_WITH_A_SLIP:
        return False
    [slip] = missing
    if has_digit(slip):
        return False
    for similar in get_close_matches(slip, present, cutoff=_LEAST_LIKENESS_OF_A_SLIP):
        if _has_in_order([similar if word == slip else word for word in asked], spaced_text):
            return True
    return False


def best_moment(query: QueryWords, texts: Sequence[Text], found: WordsFound) -> WordsFound:
    """Choose the passage that fits the query best, or two that follow each other.

    A film has nearly any words somewhere, so those of other passages do not count with these.
    """
    passages = [text for text in texts if text.start is not None]
    moments: list[tuple[Text, ...]] = [(passage,) for passage in passages if passage in found]
    if not moments:
        return {}
    for earlier, later in pairwise(passages):
        if earlier in found and later in found and _follows(later, earlier):
            moments.append((earlier, later))
    asked = query.whole.split()

    def worth(moment: tuple[Text, ...]) -> float:
        share = query.share({word for passage in moment for word in found[passage]})
        spoken = run_together(moment)
        pairs_in_order = sum(_has_in_order(pair, spoken) for pair in pairwise(asked))
        return share + pairs_in_order / max(len(asked), 1) - _COST_OF_A_PASSAGE * len(moment)

    return {passage: found[passage] for passage in max(moments, key=worth)}


def _has_in_order(words: Sequence[str], spaced_text: str) -> bool:
    return f" {' '.join(words)} " in spaced_text


def _follows(later: Text, earlier: Text) -> bool:
    seconds_apart = (later.start or 0) - (earlier.start or 0)
    return 0 <= seconds_apart <= _MOST_SECONDS_APART
