"""How well an item's words answer a query's: from 0, for not at all, to 1.

A partial match of common words counts for little, a name tips the balance, and a whole match or a
rare word wins outright. docs/design.md says how the numbers were chosen.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from itertools import chain, islice, pairwise
from typing import NamedTuple

from hxman.core.items import MEDIA, Kind
from hxman.schema.conditions import Condition, Covers, has
from hxman.schema.numbers import misreadings, numbers_asked, numbers_written
from hxman.schema.terms import (
    HAS_WRITING,
    INCIDENTAL,
    KEYED_TEXT,
    PROPER,
    Text,
    of_kind,
    of_number,
    of_proper_word,
    of_waiting,
    of_whole_text,
    of_word,
    pairs_said,
)
from hxman.schema.words import (
    codes_as_typed,
    folded,
    has_digit,
    is_code,
    spaced,
    spellings,
    words_in,
)
from hxman.util.text import STOP_WORDS

_NAME, _OCCURS, _RARE_WORD, _WHOLE, _EXACT = 0.125, 0.25, 0.4, 0.8, 1.0
"""What each kind of match gives."""
_SPELLED_OTHERWISE = 0.4
"""What is left of a match with AB-001, where AB001 was typed and some item has just that."""
_A_GOOD_PART = 0.4
"""The share of the query's weight from which on an item is proposed for its words."""
MOST_OUTSIDE_TIERS = 0.032
"""What a smaller share gives at most."""
_PARTIAL_FROM, _PARTIAL_SLOPE = 0.15, 0.11
_NAMES_COUNT_FROM, _NAMES_COUNT_FULLY, _ALL = 0.3, 0.5, 0.999
"""Shares of the query's weight."""
_SAID, _SECONDS_APART, _A_PHRASE, _ALIKE = 0.5, 15, 4, 0.75
_RARE, _UNCOMMON_SHARE = 10, 0.05
_FEW_WORDS, _MOST_WORDS = 3, 64
_OF_A_STOP_WORD, _TELLING_LETTERS = 0.02, 7
_SUFFIX = re.compile(r"(?<=\w)\.(jpe?g|png|webp|avif|hei[cf]|tiff?|gif|bmp|jxl|psd|dng)\b", re.I)
# A straight quote that is no inch mark, or a pair of curly ones.
_QUOTED = re.compile(r'(?<![0-9A-Za-z])"([^"\s][^"]*)"(?![0-9A-Za-z])|[“„«]([^“„«”»]+)[”“»]')


class Match(NamedTuple):
    strength: float
    found: dict[Text, set[str]]
    """The query's words in each text that has any."""
    start: float | None
    """When they are said, if that is what matches."""


class Tier(NamedTuple):
    """A kind of match. The nearest items that have it are worth a look."""

    condition: Condition
    most: float
    """The strength that its items reach, unless they are in a higher tier too."""


class LexicalScorer:
    def __init__(
        self, query: str, kind: Kind, count: Callable[[Sequence[Condition]], list[int]]
    ) -> None:
        query, self._kind = _SUFFIX.sub("", query), kind
        quoted = ["".join(found) for found in _QUOTED.findall(query)]
        self._whole, self._phrases = spaced(query), [p for p in map(spaced, quoted) if p.strip()]
        asked, required = (
            list(islice(spellings(t), _MOST_WORDS)) for t in (query, " ".join(quoted))
        )
        words = list({word for ways in asked + required for way in ways for word in way})
        kinds = ("text",) if kind == "text" else MEDIA
        states = [*map(of_kind, kinds), *map(of_waiting, kinds)]
        states += [] if kind == "text" else [KEYED_TEXT]
        terms = HAS_WRITING, *states, *(of_word(kind, word) for word in words)
        any_writing, *counts = count([*map(has, terms)])
        self._total = sum(counts[: len(states)])
        self._counts = dict(zip(words, counts[len(states) :], strict=True))
        # A film has nearly any words somewhere, so it is proposed by their order.
        self._pairs = pairs_said(query)[:_MOST_WORDS] if any(counts[1 : len(kinds)]) else []
        self._numbers = _Numbers(query if any_writing and kind != "text" else "", count)
        self._required = self._chosen(required)
        weights = {word: self._weight(word) for word in self._chosen(asked)}
        total = sum(weights.values())
        self._weights = {word: own / total for word, own in weights.items() if self._counts[word]}
        self._rare = {word for word in self._weights if self._counts[word] <= _RARE}
        self._is_short = len(weights) <= _FEW_WORDS
        self._codes = {w: typed for w, typed in codes_as_typed(query).items() if w in self._weights}
        self._literal_codes: set[str] = set()

    def with_its_codes(self) -> Condition | None:
        """The items that have one of the query's codes, in whatever spelling."""
        return has(*(of_word(self._kind, word) for word in self._codes)) if self._codes else None

    def look_for_literal_codes(self, texts: Iterable[Text]) -> None:
        """In the texts of such items. A code that is there as typed leads its other spellings."""
        for text in texts:
            own = folded(text.text)
            self._literal_codes.update(word for word, typed in self._codes.items() if typed in own)

    def required(self) -> list[Condition]:
        """What a store can tell of the phrases in quotes."""
        return [has(of_word(self._kind, word)) for word in self._required]

    def has_phrases(self, texts: Sequence[Text]) -> bool:
        if not self._phrases:
            return True
        own = [spaced(text.text) for text in texts if text.start is None]
        own.append(spaced(" ".join(text.text for text in texts if text.start is not None)))
        return all(any(phrase in text for text in own) for phrase in self._phrases)

    def tiers(self) -> list[Tier]:
        numbers = [Tier(condition, _WHOLE) for condition in self._numbers.tiers]
        if not (weights := self._weights):
            return numbers
        kind, known = self._kind, sum(weights.values())
        covered = tuple((of_word(kind, word), own) for word, own in weights.items())
        least_part = max(_A_GOOD_PART, _ALL * min(weights.values()))
        tiers = []
        if least_part <= known and least_part < _ALL:
            tiers.append(Tier(Covers(covered, least_part), _OCCURS))
        few = [of_word(kind, word) for word in self._rare if self._is_short or is_code(word)]
        if known >= _ALL:
            tiers.append(Tier(Covers(covered, _ALL), _EXACT if self._codes else _WHOLE))
            few.append(of_whole_text(kind, self._whole))
        if few:
            tiers.append(Tier(has(*few), _EXACT))
        proper = [of_proper_word(kind, word) for word in weights]
        tiers.append(Tier(has(*proper), 2 * _NAME + _PARTIAL_SLOPE))
        if in_order := tuple((pair, 1 / len(self._pairs)) for pair in self._pairs):
            tiers += [Tier(Covers(in_order, step), _WHOLE) for step in (0.49, _ALL)]
        return [*tiers, *numbers]

    def match(self, texts: Sequence[Text]) -> Match:
        each = ((t, words_in(t.text) & self._weights.keys()) for t in texts if self._weights)
        found = {text: words for text, words in each if words}
        described = {text: words for text, words in found.items() if text.origin not in INCIDENTAL}
        written = {text: words for text, words in found.items() if text.origin == "writing"}
        said = self._best_moment([text for text in texts if text.start is not None], found)
        strength = self._strength(described)
        if written or said:
            strength = max(strength, self._strength_with(described, written | said))
        if self._has_only_other_spellings(found):
            strength *= _SPELLED_OTHERWISE
        is_said = said and not {*chain(*said.values())} <= {
            *chain(*described.values()),
            *STOP_WORDS,
        }
        is_said = is_said or self._share({*chain(*said.values())}) >= _SAID
        start = next(iter(said)).start if is_said and strength else None
        of_numbers, lines = self._numbers.match([t for t in texts if t.origin == "writing"])
        return Match(max(strength, of_numbers), described | written | said | lines, start)

    def _has_only_other_spellings(self, found: dict[Text, set[str]]) -> bool:
        for word in self._literal_codes:
            texts = [folded(text.text) for text, words in found.items() if word in words]
            if texts and not any(self._codes[word] in text for text in texts):
                return True
        return False

    def _strength_with(
        self, described: dict[Text, set[str]], others: dict[Text, set[str]]
    ) -> float:
        """Many a receipt or a film has the word "cake" in it, and shows none. So words that merely
        occur win outright only as a number or as a phrase, and otherwise lift it into view.
        """
        strength, words = self._strength(described | others), {*chain(*others.values())}
        asked, heard = self._whole.split(), spaced(" ".join(text.text for text in others))
        if _has_but_for_a_slip(asked, heard):
            return max(strength, _RARE_WORD)
        run = _longest_run(asked, heard)
        if len(run) >= _A_PHRASE:
            return max(strength, _OCCURS * (self._share(words) >= _SAID))
        if any(map(is_code, words)) or sum(len(w) > 1 and w not in STOP_WORDS for w in run) > 1:
            return strength
        return min(strength, _OCCURS if words & self._rare - STOP_WORDS else _NAME)

    def _best_moment(
        self, said: Sequence[Text], found: dict[Text, set[str]]
    ) -> dict[Text, set[str]]:
        """Words count together only in one passage, or in two that follow each other."""
        asked = self._whole.split()

        def worth(moment: tuple[Text, ...]) -> float:
            spoken = spaced(" ".join(text.text for text in moment))
            in_order = sum(f" {a} {b} " in spoken for a, b in pairwise(asked)) / max(len(asked), 1)
            return (
                self._share({w for text in moment for w in found[text]})
                + in_order
                - len(moment) / 20
            )

        moments: list[tuple[Text, ...]] = [(text,) for text in said if text in found]
        moments += [
            (a, b) for a, b in pairwise(said) if a in found and b in found and _follows(b, a)
        ]
        return {text: found[text] for text in max(moments, key=worth, default=())}

    def _strength(self, found: dict[Text, set[str]]) -> float:
        words = {word for own in found.values() for word in own}
        if (share := self._share(words)) >= _ALL:
            return _EXACT if any(spaced(text.text) == self._whole for text in found) else _WHOLE
        telling = {text: _telling(text, own) for text, own in found.items()}
        rare = {word for own in telling.values() for word in own} & self._rare
        partial = _PARTIAL_SLOPE * max(share - _PARTIAL_FROM, 0)
        if any(map(is_code, rare)) or (self._is_short and self._share(rare) >= _NAMES_COUNT_FROM):
            return _RARE_WORD + partial
        if names := sum(self._is_named(text, own) for text, own in found.items()):
            return _NAME * min(names, 2) + partial
        few = max(_RARE, _UNCOMMON_SHARE * self._total)
        named = {
            w
            for text, own in telling.items()
            if text.is_name
            for w in own
            if self._counts[w] <= few
        }
        ramp = (self._share(named) - _NAMES_COUNT_FROM) / (_NAMES_COUNT_FULLY - _NAMES_COUNT_FROM)
        return max(partial, _NAME * min(max(ramp, 0), 1) ** 2)

    def _is_named(self, text: Text, words: set[str]) -> bool:
        """Whether the query names this person, or all of this place: a new car is not New York."""
        if text.origin == "person":
            return any(len(word) > 2 or not word.isascii() for word in words)
        return text.origin in PROPER and spaced(text.text) in self._whole

    def _share(self, words: Iterable[str]) -> float:
        return math.fsum(map(self._weights.__getitem__, words))

    def _chosen(self, spelled: list[list[list[str]]]) -> list[str]:
        return [word for ways in spelled for word in self._largest_known(ways)][:_MOST_WORDS]

    def _largest_known(self, ways: list[list[str]]) -> list[str]:
        for way, finer in pairwise(ways):
            known = min(map(self._counts.__getitem__, way))
            if known and (has_digit(way[0]) or known >= min(map(self._counts.__getitem__, finer))):
                return way
        return ways[-1]

    def _weight(self, word: str) -> float:
        count = self._counts[word]
        rarity = math.log(1 + (max(self._total - count, 0) + 0.5) / (count + 0.5))
        if word in STOP_WORDS:  # Among folders' names, even "a" is rare.
            return _OF_A_STOP_WORD * rarity
        # A short word that no item has is most likely as slight, in another language.
        is_slight = not count and word.isascii() and word.isalpha()
        return rarity * (min(max(len(word) - 2, 0.5) / 4, 1) if is_slight else 1)


class _Numbers:
    """A query's numbers, in what a recogniser may have made of them."""

    def __init__(self, query: str, count: Callable[[Sequence[Condition]], list[int]]) -> None:
        self._exact = set(asked := numbers_asked(query))
        self._near = {other for number in asked for other in misreadings(number)}
        self.tiers: list[Condition] = [
            has(*map(of_number, own)) for own in (self._exact, self._near) if own
        ]
        is_all = bool(asked) and asked[0] == spaced(query).replace(" ", "")
        self._of_exact = _WHOLE if is_all else _RARE_WORD + _PARTIAL_SLOPE
        self._of_near = _NAME if asked and count(self.tiers[:1])[0] else _RARE_WORD

    def match(self, lines: Sequence[Text]) -> tuple[float, dict[Text, set[str]]]:
        written = {line: numbers_written([line.text]) for line in lines if self._exact}
        for strength, wanted in (self._of_exact, self._exact), (self._of_near, self._near):
            if found := {line: own & wanted for line, own in written.items() if own & wanted}:
                return strength, found
        return 0, {}


def _longest_run(asked: list[str], spaced_text: str) -> list[str]:
    """Of the query's words, as they follow each other in the text too."""
    best, first = list[str](), 0
    for last in range(1, min(len(asked), _MOST_WORDS) + 1):
        while first < last and f" {' '.join(asked[first:last])} " not in spaced_text:
            first += 1
        best = max(best, asked[first:last], key=len)
    return best


def _has_but_for_a_slip(asked: list[str], spaced_text: str) -> bool:
    """Whether it has the phrase, with one word that a recogniser spelled a little otherwise."""
    own = spaced_text.split()
    missing = [word for word in asked if word not in own]
    if len(missing) != 1 or len({*asked} - STOP_WORDS) < _FEW_WORDS or has_digit(missing[0]):
        return False
    return any(
        f" {' '.join(near if word in missing else word for word in asked)} " in spaced_text
        for near in get_close_matches(missing[0], {*own}, cutoff=_ALIKE)
    )


def _follows(later: Text, earlier: Text) -> bool:
    return 0 <= (later.start or 0) - (earlier.start or 0) <= _SECONDS_APART


def _telling(text: Text, words: set[str]) -> set[str]:
    """A short word tells only with the rest of its text: an old man is not the Old house."""
    if words >= {word for word in spaced(text.text).split() if word.isalpha()} - STOP_WORDS:
        return words - STOP_WORDS
    return {
        word
        for word in words - STOP_WORDS
        if len(word) >= _TELLING_LETTERS or not (word.isascii() and word.isalpha())
    }
